// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include <tutti/driver.hpp>

namespace tutti {

/// One queue of a DPDK port that the application configures and starts itself.
struct ethdev_queue {
    std::uint16_t port = 0;
    std::uint16_t queue = 0;
};

struct rx_options {
    /// Threads claim the NIC's own descriptors, as with "intel:PORT". The port must have started,
    /// and nothing may have received from the queue since. Destroy the queue before its pool.
    bool native = false;
};

/// A receive queue that any number of threads drain at once. Copies refer to the same queue.
class TUTTI_API rx_queue final : public pollable {
public:
    /// Shares a queue that has been set up. From now on nothing else may receive from it.
    explicit rx_queue(ethdev_queue source);

    /// If `native` is refused, it throws config_error or device_error with the cause, and leaves
    /// the queue as it was, to be shared without.
    rx_queue(ethdev_queue source, const rx_options& options);
    explicit rx_queue(std::shared_ptr<rx_driver> driver);

    /// Claims up to `room.size()` packets and puts them in `room`; the caller then owns them.
    /// Any thread may call it, and it never waits. It may come back empty while packets wait, but
    /// only if another thread is inside this call, backlog() or arm().
    [[nodiscard]] batch receive(std::span<rte_mbuf*> room, claim_limit limit = {}) noexcept {
        return driver_->receive(room, limit);
    }

    /// For an ethdev_queue, while no thread is using it. Call suspend() before the port stops: it
    /// gives up the queue's mbufs, and counts the packets that waited. Call resume() once the port
    /// has started again; it throws as the constructor does. A native queue is empty from a stop
    /// until resume().
    void suspend() noexcept;
    void resume();

    [[nodiscard]] position claimed() const noexcept;
    [[nodiscard]] rx_counters counters() const;
    [[nodiscard]] bool exhausted() const noexcept;
    [[nodiscard]] bool can_wait() const noexcept;
    [[nodiscard]] bool stamps_arrivals() const noexcept;
    [[nodiscard]] fold_set folds() const;

    [[nodiscard]] std::uint32_t slots() const noexcept override;
    [[nodiscard]] double peak_rate() const noexcept override;
    [[nodiscard]] std::uint32_t backlog() noexcept override;
    [[nodiscard]] int descriptor() const noexcept override;
    [[nodiscard]] bool arm() noexcept override;
    void disarm() noexcept override;
    [[nodiscard]] std::uint64_t overflowed() const noexcept override;
    [[nodiscard]] bool has_more() const noexcept override;
    [[nodiscard]] stall stalled() const noexcept override;

    /// Whether both refer to the same queue.
    bool operator==(const rx_queue& other) const noexcept { return state_ == other.state_; }

private:
    friend class sequencer;
    struct state;
    std::shared_ptr<state> state_;
    rx_driver* driver_;  // The state's, kept here so that a claim is one call.
};

}  // namespace tutti
