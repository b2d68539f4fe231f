// SPDX-License-Identifier: BSD-3-Clause
// A port under --share or --by-flow.
//
// rte_eth_rx_burst() and its kin are inlined into the program, where they call through the port's
// row of rte_eth_fp_ops. While the port runs, that row points here, and we call the PMD through a
// copy of the row as it was.
//
// The rule for a start and a stop, of the port or of one queue:
//   1. Each of the program's calls does its work in a read_section, and only if its queue is
//      running. It sleeps outside that section, and touches only what is never freed.
//   2. A start makes all that a call needs, and then marks the queues as running.
//   3. A stop marks them as stopped, waits for the sections under way, and only then frees packets.
//      If it comes from a signal handler that has interrupted a section, the freeing is left to the
//      next call that configures, starts or closes the port.
// So a stop is safe beside lcores that are inside our calls, or asleep in them. A call that begins
// while DPDK itself rewrites the row is as unsafe as it is without us.
#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "apps/run/preload/shared_rx.hpp"
#include "apps/run/preload/shared_tx.hpp"
#include "apps/run/preload/views.hpp"

namespace tutti::preload {

/// Make one with `new`, and never destroy it.
class shared_port {
public:
    shared_port(std::uint16_t id, const rx_setups& setups) : id_{id}, setups_{setups} {}

    /// Takes over the data path of the port, which has just started.
    void start();

    /// Sends what is staged, and frees what was never claimed. Polls are answered with nothing
    /// until DPDK's own stop replaces the row.
    void stop() noexcept;

    /// Frees the packets that a stop from a signal handler had to leave, if there are any.
    void finish_stop() noexcept;

    /// Before DPDK closes it.
    void close() noexcept;

    [[nodiscard]] bool started() const noexcept { return started_.load(); }

    /// These take the place of rte_eth_rx_queue_setup() and rte_eth_dev_rx_queue_start() and
    /// _stop(). `set_up` does the part that an unshared port has too. The last two need a started
    /// port.
    int set_up_rx(std::uint16_t queue, const rx_setup& given, const std::function<int()>& set_up);
    int start_rx_queue(std::uint16_t queue);
    int stop_rx_queue(std::uint16_t queue);

    /// The packets that full shards have dropped. Any thread may call these.
    [[nodiscard]] std::uint64_t missed() const noexcept;
    void reset_missed() noexcept;

    program_queues<program_rx> rx{this};
    program_queues<program_tx> tx{this};

private:
    struct data_path;

    void redirect() noexcept;
    void open_rx();
    void reopen_rx();
    void replace_rx(std::unique_ptr<shared_rx> made) noexcept;
    void halt() noexcept;
    [[nodiscard]] std::uint64_t ever_missed() const noexcept;

    const std::uint16_t id_;
    const rx_setups& setups_;
    fp_ops pmd_{};

    // These two outlive a stop, so that their counters can still be read. The exchange of
    // `receiving_` and the clearing of `started_` pair with the loads inside a read_section
    // (grace.hpp).
    std::atomic<shared_rx*> receiving_{nullptr};
    std::unique_ptr<shared_tx> sending_;  // Null if the TX queues are real.
    std::atomic<bool> started_{false};
    bool holds_packets_ = false;

    std::atomic<std::uint64_t> missed_at_reset_{0};  // Relaxed: it publishes nothing.
};

}  // namespace tutti::preload
