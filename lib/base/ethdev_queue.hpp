// SPDX-License-Identifier: BSD-3-Clause
// What an ethdev RX queue tells of itself: its size, pool, backlog, losses and peak rate.
#pragma once

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>

#include <rte_dev.h>
#include <rte_devargs.h>
#include <rte_ethdev.h>

#include <tutti/error.hpp>

#include "lib/base/pmd_quirks.hpp"

namespace tutti {

/// Throws config_error unless the program has set that queue up. `use` is what it is wanted for.
inline void require_queue(std::uint16_t port, std::uint16_t queue, bool rx, const char* use) {
    const std::string direction = rx ? "RX" : "TX";
    rte_eth_dev_info device{};
    if (rte_eth_dev_is_valid_port(port) == 0 || rte_eth_dev_info_get(port, &device) != 0) {
        throw config_error("DPDK has no port " + std::to_string(port) +
                           "; give the EAL a device with -a or --vdev");
    }
    if (const unsigned count = rx ? device.nb_rx_queues : device.nb_tx_queues; queue >= count) {
        throw config_error("port " + std::to_string(port) + " has no " + direction + " queue " +
                           std::to_string(queue) + ": it is configured with " +
                           std::to_string(count) + "; set the queue up before " + use + " it");
    }
    // DPDK looks for the queue before it looks whether the PMD can describe it.
    rte_eth_rxq_info rx_info{};
    rte_eth_txq_info tx_info{};
    if ((rx ? rte_eth_rx_queue_info_get(port, queue, &rx_info)
            : rte_eth_tx_queue_info_get(port, queue, &tx_info)) == -EINVAL) {
        throw config_error(direction + " queue " + std::to_string(queue) + " of port " +
                           std::to_string(port) + " was never set up; call rte_eth_" +
                           (rx ? "rx" : "tx") + "_queue_setup() before " + use + " it");
    }
}

/// All zero if there is no such port.
inline rte_eth_conf ethdev_configuration(std::uint16_t port) noexcept {
    rte_eth_conf conf{};
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"  // Experimental in DPDK 22.11.
    return rte_eth_dev_conf_get(port, &conf) == 0 ? conf : rte_eth_conf{};
#pragma GCC diagnostic pop
}

/// What follows the device's name in its -a or --vdev option.
inline std::string_view ethdev_arguments(std::uint16_t port) noexcept {
    rte_eth_dev_info info{};
    const bool has_device = rte_eth_dev_info_get(port, &info) == 0 && info.device != nullptr;
    const rte_devargs* const given = has_device ? rte_dev_devargs(info.device) : nullptr;
    return given != nullptr && given->args != nullptr ? given->args : "";
}

/// The number that `arguments` give for `key`, or 0.
inline std::uint32_t number_in(std::string_view arguments, std::string_view key) noexcept {
    std::uint32_t number = 0;
    while (!arguments.empty()) {
        const std::string_view pair = arguments.substr(0, arguments.find(','));
        if (pair.starts_with(key) && pair.substr(key.size()).starts_with('=')) {
            std::from_chars(pair.data() + key.size() + 1, pair.data() + pair.size(), number);
        }
        arguments.remove_prefix(std::min(pair.size() + 1, arguments.size()));
    }
    return number;
}

/// What a ring is taken to hold where neither its PMD nor its set-up call is known to say.
inline constexpr std::uint32_t assumed_slots = 1024;

/// By port: the room of the rings that a net_ring port was made from, if that was seen, or else 0.
inline std::array<std::uint32_t, RTE_MAX_ETHPORTS> given_slots{};

/// The queue's descriptors. Where the PMD does not say, as most virtual ones do not, it is the
/// least of what was `asked` for and what the PMD is known to use.
inline std::uint32_t ethdev_slots(std::uint16_t port, std::uint16_t queue,
                                  std::uint32_t asked = assumed_slots) noexcept {
    if (rte_eth_rxq_info info{};
        rte_eth_rx_queue_info_get(port, queue, &info) == 0 && info.nb_desc > 0) {
        return info.nb_desc;
    }
    if (port < given_slots.size() && given_slots[port] > 0) {
        return given_slots[port];
    }
    const hidden_ring ring = quirks_of(port).ring;
    if (const std::uint32_t given = number_in(ethdev_arguments(port), ring.argument); given > 0) {
        return std::min(asked, ring.is_exponent ? 1U << std::min(given, 31U) : given);
    }
    return ring.slots > 0 ? std::min(asked, ring.slots) : asked;
}

inline rte_mempool* ethdev_pool(std::uint16_t port, std::uint16_t queue,
                                rte_mempool* fallback) noexcept {
    rte_eth_rxq_info info{};
    return rte_eth_rx_queue_info_get(port, queue, &info) == 0 && info.mp != nullptr ? info.mp
                                                                                    : fallback;
}

/// Whether rte_eth_rx_queue_count() is as safe on that port as a receive is.
inline bool ethdev_may_count(std::uint16_t port) noexcept {
    return !quirks_of(port).count_is_unguarded;
}

/// 0 where the PMD does not say. Ask ethdev_may_count() at set-up. Like a receive, it is for one
/// thread at a time.
inline std::uint32_t ethdev_backlog(std::uint16_t port, std::uint16_t queue) noexcept {
    return static_cast<std::uint32_t>(std::max(rte_eth_rx_queue_count(port, queue), 0));
}

/// Positive if a packet waits, and negative if the PMD cannot tell, as virtio and ENA cannot.
inline int ethdev_look(std::uint16_t port, std::uint16_t queue, bool may_count) noexcept {
    const int status = rte_eth_rx_descriptor_status(port, queue, 0);
    if (status >= 0) {
        return status == RTE_ETH_RX_DESC_DONE ? 1 : 0;
    }
    return may_count ? rte_eth_rx_queue_count(port, queue) : -ENOTSUP;
}

/// Every packet that reached the port and will never be received. It asks the PMD.
inline std::uint64_t ethdev_losses(std::uint16_t port) noexcept {
    rte_eth_stats counts{};
    if (rte_eth_stats_get(port, &counts) != 0) {
        return 0;
    }
    return counts.imissed + counts.ierrors +
           (quirks_of(port).drops_without_mbuf ? counts.rx_nombuf : 0);
}

/// The packets a second of a link that is full of the shortest frames, which take 84 bytes each.
constexpr double peak_rate_of(std::uint32_t megabits) noexcept {
    return megabits * 1e6 / (84 * 8);
}

/// The kernel spends half a microsecond or more on each packet that it puts in a ring.
inline constexpr double kernel_peak_rate = 2e6;

/// In Mb/s, or 0 if the port does not say. A link that is down may come up at its fastest.
inline std::uint32_t ethdev_speed(std::uint16_t port) noexcept {
    if (rte_eth_link link{};
        rte_eth_link_get_nowait(port, &link) == 0 && link.link_status == RTE_ETH_LINK_UP &&
        link.link_speed != RTE_ETH_SPEED_NUM_NONE && link.link_speed != RTE_ETH_SPEED_NUM_UNKNOWN) {
        return link.link_speed;
    }
    rte_eth_dev_info info{};
    const std::uint32_t offered = rte_eth_dev_info_get(port, &info) == 0 ? info.speed_capa : 0;
    for (const std::uint32_t megabits : {400'000, 200'000, 100'000, 56'000, 50'000, 40'000, 25'000,
                                         20'000, 10'000, 5'000, 2'500, 1'000, 100}) {
        if ((offered & rte_eth_speed_bitflag(megabits, RTE_ETH_LINK_FULL_DUPLEX)) != 0) {
            return megabits;
        }
    }
    return 0;
}

/// The most packets a second that a queue of the port can be offered, or 0 if that is unknown. It
/// asks the PMD.
inline double ethdev_peak_rate(std::uint16_t port) noexcept {
    return quirks_of(port).fed_by_kernel ? kernel_peak_rate : peak_rate_of(ethdev_speed(port));
}

}  // namespace tutti
