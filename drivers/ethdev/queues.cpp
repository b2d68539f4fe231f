// SPDX-License-Identifier: BSD-3-Clause
#include "drivers/ethdev/queues.hpp"

namespace tutti::ethdev {

port_drops::port_drops(std::uint16_t port, std::uint16_t queue) noexcept
    : port_{port}, reports_{queue == 0}, drops_without_mbuf_{quirks_of(port).drops_without_mbuf} {
    rte_eth_stats_get(port_, &base_);
}

rx_counters port_drops::read() const noexcept {
    rte_eth_stats now{};
    if (!reports_ || rte_eth_stats_get(port_, &now) != 0) {
        return {};
    }
    // A count below its base has been reset by the application.
    const auto since = [](std::uint64_t base, std::uint64_t n) { return n >= base ? n - base : n; };
    return {.ring_full = since(base_.imissed, now.imissed),
            .no_buffer = drops_without_mbuf_ ? since(base_.rx_nombuf, now.rx_nombuf) : 0,
            .bad_frame = since(base_.ierrors, now.ierrors)};
}

/// The offload may be set for the port, or for the queue alone.
bool pmd_tx::ignores_references() const noexcept {
    rte_eth_txq_info own{};
    const std::uint64_t offloads =
        ethdev_configuration(port_).txmode.offloads |
        (rte_eth_tx_queue_info_get(port_, queue_, &own) == 0 ? own.conf.offloads : 0);
    return (offloads & RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE) != 0;
}

}  // namespace tutti::ethdev
