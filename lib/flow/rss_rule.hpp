// SPDX-License-Identifier: BSD-3-Clause
// The flow key that keeps together what a program's RSS configuration would.
#pragma once

#include <rte_ethdev.h>

#include "lib/flow/key_rule.hpp"

namespace tutti::flow {

/// Ports count only for the protocols that `rss_hf` names. With no IP in it, the key is `inner`.
inline key_rule rule_for_rss(const rte_eth_conf& conf) noexcept {
    const bool on = (conf.rxmode.mq_mode & RTE_ETH_MQ_RX_RSS_FLAG) != 0;
    const std::uint64_t rss_hf = on ? conf.rx_adv_conf.rss_conf.rss_hf : 0;
    using rule = key_rule;
    if ((rss_hf & (RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP | RTE_ETH_RSS_SCTP)) == 0) {
        return {};
    }
    rule made{.tunnels = (rss_hf & RTE_ETH_RSS_LEVEL_MASK) != RTE_ETH_RSS_LEVEL_OUTERMOST,
              .by_ports = 0};
    const bool source = (rss_hf & RTE_ETH_RSS_L3_SRC_ONLY) != 0;
    if (source != ((rss_hf & RTE_ETH_RSS_L3_DST_ONLY) != 0)) {  // In DPDK, both mean neither.
        made.addresses = source ? rule::ends::source : rule::ends::destination;
        return made;
    }
    const auto name = [&](rule::kind kind, std::uint64_t any, std::uint64_t in_ipv4) {
        made.by_ports |= ((rss_hf & in_ipv4) != 0 ? kind : 0) |
                         ((rss_hf & any & ~in_ipv4) != 0 ? kind << rule::ipv6_shift : 0);
    };
    name(rule::tcp, RTE_ETH_RSS_TCP, RTE_ETH_RSS_NONFRAG_IPV4_TCP);
    name(rule::udp, RTE_ETH_RSS_UDP, RTE_ETH_RSS_NONFRAG_IPV4_UDP);
    name(rule::sctp, RTE_ETH_RSS_SCTP, RTE_ETH_RSS_NONFRAG_IPV4_SCTP);
    return made;
}

}  // namespace tutti::flow
