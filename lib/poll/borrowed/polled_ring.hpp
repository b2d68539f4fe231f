// SPDX-License-Identifier: BSD-3-Clause
// An ethdev RX queue that the program's loop polls without asking us.
#pragma once

#include <optional>

#include <tutti/ethdev_watch.hpp>

#include "lib/base/ethdev_queue.hpp"
#include "lib/poll/borrowed/borrowed_queue.hpp"

namespace tutti {

/// What is known of how the program treats a queue.
struct queue_terms {
    std::uint32_t slots = assumed_slots;  ///< Believed only if the PMD does not say.
    bool stops_seen = false;              ///< The queue is detached before it stops.
    bool closes_seen = true;              ///< The queue is detached before its port closes.
    bool our_interrupt = false;  ///< tutti-run, not the program, turned its RX interrupt on.
};

class polled_ring final : public borrowed_ring {
public:
    /// This calls the PMD to describe the queue. Later calls ask it only for the backlog and the
    /// losses.
    polled_ring(std::uint16_t port, std::uint16_t queue, const rte_eth_rxtx_callback* ours,
                const queue_terms& terms);

    std::uint32_t slots() const noexcept override { return slots_; }
    double peak_rate() const noexcept override { return peak_rate_; }
    bool concurrent() const noexcept override { return false; }
    std::uint64_t overflowed() const noexcept override;
    std::uint64_t overflowed_so_far() const noexcept override;
    std::uint32_t backlog() noexcept override;

    visibility visible() const noexcept override { return visible_; }
    sighting look(std::span<rte_mbuf*> room) noexcept override;

    int descriptor() const noexcept override { return interrupt_ ? interrupt_->descriptor() : -1; }
    bool arm() noexcept override { return interrupt_ && interrupt_->arm(); }
    void disarm() noexcept override;

private:
    const std::uint16_t port_;
    const std::uint16_t queue_;
    const rte_eth_rxtx_callback* const callback_;
    const bool closes_seen_;
    mutable std::atomic<std::uint64_t> losses_;  // As last read. Relaxed: a value alone.
    const std::uint32_t slots_;
    const double peak_rate_ = ethdev_peak_rate(port_);
    const bool may_count_ = ethdev_may_count(port_);
    const bool can_tell_;  // The PMD can say whether a packet waits, without receiving it.
    const visibility visible_;
    std::optional<ethdev_watch> interrupt_;
};

/// Whether the port's row of rte_eth_fp_ops is a PMD's. It is safe at any time.
bool is_running(std::uint16_t port) noexcept;

}  // namespace tutti
