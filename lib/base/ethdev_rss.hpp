// SPDX-License-Identifier: BSD-3-Clause
// Giving an ethdev port a symmetric RSS key, and finding out where such a key puts each flow.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include <rte_ethdev.h>

#include "lib/base/ethdev_queue.hpp"
#include "lib/base/symmetric_rss.hpp"

namespace tutti::symmetric_rss {

/// DPDK takes a key to be this long where the PMD does not say.
inline std::uint8_t key_bytes(const rte_eth_dev_info& info) noexcept {
    return info.hash_key_size > 0 ? info.hash_key_size : 40;
}

using key_room = std::array<std::uint8_t, 256>;

/// DPDK keeps a pointer to a port's key, and PMDs read it at each start.
inline constinit key_room usual_bytes = []() noexcept {
    key_room bytes{};
    for (std::size_t at = 0; at < bytes.size(); ++at) {
        bytes[at] = at % 2 == 0 ? usual_key >> 8U : usual_key & 0xffU;
    }
    return bytes;
}();

inline void choose(rte_eth_rss_conf& conf, const rte_eth_dev_info& info) noexcept {
    conf.rss_key = usual_bytes.data();
    conf.rss_key_len = key_bytes(info);
}

/// The 16 bits that the port's key repeats, if it does. Not every PMD can tell its key, so one that
/// was given ours is believed to use it.
inline std::optional<std::uint16_t> key_of(std::uint16_t port, const rte_eth_dev_info& info) {
    key_room key{};
    rte_eth_rss_conf conf{.rss_key = key.data(), .rss_key_len = key_bytes(info)};
    constexpr std::size_t bytes_used = 40;  // By the longest tuple, IPv6's.
    if (rte_eth_dev_rss_hash_conf_get(port, &conf) == 0 && conf.rss_hf != 0 && key != key_room{} &&
        std::equal(key.begin() + 2, key.begin() + bytes_used, key.begin())) {
        return key[0] << 8U | key[1];
    }
    const bool is_ours =
        ethdev_configuration(port).rx_adv_conf.rss_conf.rss_key == usual_bytes.data();
    return is_ours ? std::optional{usual_key} : std::nullopt;
}

/// The queue for each value of the hash's low bits. A PMD that tells of no queue but the first is
/// taken to deal them out in turn, as nearly all do.
inline std::vector<std::uint16_t> redirection_table(std::uint16_t port,
                                                    const rte_eth_dev_info& info) {
    constexpr std::size_t group = RTE_ETH_RETA_GROUP_SIZE;
    std::vector<std::uint16_t> queues(info.reta_size > 0 ? info.reta_size : 128);
    std::vector<rte_eth_rss_reta_entry64> given((queues.size() + group - 1) / group, {UINT64_MAX});
    const bool known =
        info.reta_size > 0 && rte_eth_dev_rss_reta_query(port, given.data(), info.reta_size) == 0 &&
        std::ranges::any_of(given, [](auto& some) { return std::ranges::max(some.reta) > 0; });
    for (std::size_t at = 0; at < queues.size(); ++at) {
        queues[at] = known ? given[at / group].reta[at % group] : at % info.nb_rx_queues;
    }
    return queues;
}

/// As rx_driver::folds(). It asks the PMD.
inline fold_set folds_of(std::uint16_t port, std::uint16_t queue) {
    rte_eth_dev_info info{};
    const bool has_several = rte_eth_dev_info_get(port, &info) == 0 && info.nb_rx_queues > 1;
    const std::optional key = has_several ? key_of(port, info) : std::nullopt;
    if (!key) {
        return {};
    }
    const std::vector table = redirection_table(port, info);
    return folds_where([&](std::uint32_t hash) { return table[hash % table.size()] == queue; },
                       *key);
}

}  // namespace tutti::symmetric_rss
