// SPDX-License-Identifier: BSD-3-Clause
// The clock NIC from its first start on: its queues, their traffic, and the report at its end.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "apps/lab/nic/outcome.hpp"
#include "apps/lab/nic/queues.hpp"
#include "apps/lab/nic/settings.hpp"

namespace tutti::lab {

/// What the program gave to rte_eth_rx_queue_setup.
struct ring_setup {
    std::uint16_t slots = 0;
    rte_mempool* pool = nullptr;
};

/// It must never be destroyed, since its thread and the lcores may outlive main().
class port {
public:
    /// Spreads the traffic over the RX queues by `rss`, and starts the thread that will report.
    port(std::uint16_t id, const settings& wanted, std::uint16_t rx_queues,
         const rte_eth_rss_conf& rss);

    /// Takes over the port's row of rte_eth_fp_ops. Returns false if a pool cannot fill its ring.
    bool start(std::span<const ring_setup> rings);
    void stop() noexcept;

    /// The counts since the first start.
    rte_eth_stats stats();

    [[nodiscard]] std::uint16_t id() const noexcept { return id_; }
    std::deque<rx_queue>& rx() noexcept { return rx_; }

private:
    void install_burst_functions() noexcept;
    void watch_traffic(outcome& seen);
    void wait_for_stragglers();
    void report();

    const std::uint16_t id_;
    const settings& wanted_;
    traffic_clock clock_;
    std::vector<flow_frame> frames_;
    std::deque<rx_queue> rx_;
    std::deque<tx_queue> tx_;
    std::vector<void*> rx_data_;
    std::vector<void*> tx_data_;
};

}  // namespace tutti::lab
