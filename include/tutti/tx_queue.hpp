// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include <tutti/driver.hpp>
#include <tutti/rx_queue.hpp>

namespace tutti {

struct tx_counters {
    std::uint64_t sent = 0;       ///< Taken by the device.
    std::uint64_t rejected = 0;   ///< Discarded by the driver as impossible to send.
    std::uint64_t discarded = 0;  ///< Still staged when discard() was called.
};

/// A transmit queue that any number of threads send on at once. A thread that finds another
/// inside the device stages its packets for that one to send. Each thread's order is kept.
class TUTTI_API tx_queue {
public:
    /// The most packets that can be staged.
    static constexpr std::uint32_t staging_slots = 1024;

    /// Shares a queue that has been set up. From now on nothing else may send on it.
    explicit tx_queue(ethdev_queue destination);

    /// `name` is how telemetry shows it.
    explicit tx_queue(std::shared_ptr<tx_driver> driver, std::string name = {});
    tx_queue(tx_queue&&) noexcept;
    tx_queue& operator=(tx_queue&&) noexcept;
    ~tx_queue();

    /// Takes a prefix of `packets` and returns its length, as rte_eth_tx_burst does. The caller
    /// keeps the rest. Any thread may call it, and it never waits.
    [[nodiscard]] std::uint32_t send(std::span<rte_mbuf*> packets) noexcept;

    /// As send(), with no atomic operation, for a queue that only one thread sends on and flushes.
    [[nodiscard]] std::uint32_t send_alone(std::span<rte_mbuf*> packets) noexcept;

    /// Sends what is staged. Call it before sleeping: false means that packets are left, and that
    /// the caller should try again soon. Any thread may call it, and it never waits.
    bool flush() noexcept;

    /// Frees what is staged, and counts it. No other thread may be using the queue.
    void discard() noexcept;

    /// Any thread may call it. Exact when no thread is sending.
    [[nodiscard]] tx_counters counters() const noexcept;

    /// As in tx_driver. If so, nothing else may hold a reference to a packet that it is sent.
    [[nodiscard]] bool ignores_references() const noexcept;

private:
    struct state;
    std::unique_ptr<state> state_;
};

}  // namespace tutti
