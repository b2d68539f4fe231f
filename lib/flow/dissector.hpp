// SPDX-License-Identifier: BSD-3-Clause
// Walks a frame's headers to those that name its flow. The two tables here list all that it knows.
// layers/cursor.hpp has the rules of the walk, and the rest of that folder has the steps.
#pragma once

#include <utility>

#include "lib/flow/layers/ip.hpp"
#include "lib/flow/layers/link.hpp"
#include "lib/flow/layers/tunnels.hpp"

namespace tutti::flow {

struct udp_tunnel {
    std::uint16_t port = 0;
    bool (*guess)(cursor&) noexcept = nullptr;
    bool replies_from_it = false;  ///< Most tunnels send to their port in both directions.
};

inline constexpr std::array udp_tunnels{
    udp_tunnel{1701, steps::l2tp, true}, udp_tunnel{2152, steps::gtp_u},
    udp_tunnel{4754, steps::gre_in_udp}, udp_tunnel{4789, steps::vxlan},
    udp_tunnel{4790, steps::vxlan_gpe},  udp_tunnel{5247, steps::capwap, true},
    udp_tunnel{6081, steps::geneve},     udp_tunnel{6635, steps::mpls_in_udp},
    udp_tunnel{8472, steps::vxlan},  // Linux's default, from before 4789 was assigned.
};

/// Null for most ports.
inline const udp_tunnel* tunnel_at(std::uint32_t port) noexcept {
    static constexpr auto by_low_bits = [] {
        std::array<udp_tunnel, 32> rows{};
        rows[0].port = 1;  // So that port 0 matches no empty row.
        for (const udp_tunnel& each : udp_tunnels) {
            rows[each.port % rows.size()] = each;
        }
        return rows;
    }();
    static_assert(std::ranges::all_of(udp_tunnels,
                                      [](const udp_tunnel& each) {
                                          return by_low_bits[each.port % by_low_bits.size()].port ==
                                                 each.port;
                                      }),
                  "two ports share a row, so add more rows");
    const udp_tunnel& row = by_low_bits[port % by_low_bits.size()];
    return row.port == port ? &row : nullptr;
}

inline layer steps_after_udp(cursor& in) noexcept {
    const udp_tunnel* from = tunnel_at(in.be16(0));
    const udp_tunnel* to = tunnel_at(in.be16(2));
    steps::pass_udp(in);
    return in.if_so(in.has(8) &&
                    ((to != nullptr && to->guess(in)) ||
                     (from != nullptr && from != to && from->replies_from_it && from->guess(in))));
}

inline layer step(cursor& in, layer next) noexcept {
    using enum layer;
    // clang-format off
    switch (next) {
        case ethernet:            return steps::ethernet(in);
        case vlan:
        case qinq:
        case early_qinq:
        case other_early_qinq:    return steps::tag(in, 4);
        case vn_tag:              return steps::tag(in, 6);
        case e_tag:                                                 // IEEE 802.1BR.
        case t_tag:               return steps::tag(in, 8);
        case fabric_path:         return in.pass(2, ethernet);
        case backbone_bridge:     return in.pass(4, ethernet);      // IEEE 802.1ah.
        case jumbo_llc:           return steps::llc(in);
        case wifi:                return steps::wifi(in);
        case pppoe:               return steps::pppoe(in);
        case ppp:                 return steps::ppp(in);
        case mpls:
        case mpls_upstream:       return steps::mpls(in);
        case arp:
        case reverse_arp:         return steps::arp(in);

        case ipv4:                return steps::ipv4(in);
        case ipv6:                return steps::ipv6(in);
        case any_ip:              return steps::any_ip(in);
        case hop_by_hop:
        case shim6:               return steps::ipv6_extension(in);
        case destination_options: return steps::destination_options(in);
        case routing:             return steps::routing(in);
        case fragment_header:     return steps::fragment_header(in);
        case authentication:      return steps::authentication(in);
        case icmp:                return steps::icmp(in, 4);
        case icmpv6:              return steps::icmp(in, 16);

        case tcp:                 return steps::ports(in, 20), nothing;
        case sctp:                return steps::ports(in, 12), nothing;
        case udp:                 return steps::ports(in, 8) ? steps_after_udp(in) : nothing;

        case ipv4_in_ip:          return in.enter(0, ipv4);
        case ipv6_in_ip:          return in.enter(0, ipv6);
        case mpls_in_ip:          return in.enter(0, mpls);
        case nsh_in_ip:           return in.enter(0, nsh);
        case ethernet_in_ip:      return in.enter(0, ethernet);     // RFC 8986.
        case ether_ip:            return in.enter(2, ethernet);     // RFC 3378.
        case l2tp_in_ip:          return in.if_so(steps::l2tp_session(in, 0));
        case gre:                 return steps::gre(in);
        case erspan:
        case erspan_3:            return steps::erspan(in);
        case wccp:                return steps::wccp(in);
        case nsh:                 return steps::nsh(in);

        default:                  return steps::other(in, next);
    }
    // clang-format on
}

[[gnu::noinline]] inline void walk(cursor& in) noexcept {
    for (layer next = layer::ethernet; next != layer::nothing;) {
        next = in.take_step(next);
    }
    if (in.found.quoted) {  // An error travels as a reply would.
        std::swap(in.found.source, in.found.destination);
    }
}

/// How far a walk goes.
struct reach {
    bool tunnels = true;
    bool quotes = true;
};

/// With `fragments`, a first fragment is read as its whole datagram would be. Without, the walk
/// ends at any fragment.
inline headers dissect(std::span<const std::byte> frame, reach far,
                       fragment_list* fragments = nullptr) noexcept {
    cursor in{frame};
    in.fragments = fragments;
    in.most_tunnels = far.tunnels ? max_tunnels : 0;
    in.follows_quotes = far.quotes;
    walk(in);
    return in.found;
}

}  // namespace tutti::flow
