// SPDX-License-Identifier: BSD-3-Clause
// The commonest walks, as one straight line of the dissector's own steps. Flattened into its
// caller, it keeps the cursor in registers, and takes a third of the time. The fuzzer compares the
// two.
#pragma once

#include "lib/flow/dissector.hpp"

namespace tutti::flow {

/// To the ports of TCP or UDP, if they come straight after IP.
inline bool reach_ports(cursor& in, layer next) noexcept {
    if (next == layer::ipv4) [[likely]] {
        next = steps::ipv4(in);
    } else {
        next = next == layer::ipv6 ? steps::ipv6(in) : layer::nothing;
    }
    return next == layer::udp ? steps::ports(in, 8) : next == layer::tcp && steps::ports(in, 20);
}

inline layer pass_ethernet(cursor& in) noexcept {
    const layer next = steps::ethernet(in);
    return next == layer::vlan ? steps::tag(in, 4) : next;
}

inline bool may_be_tunnel(const cursor& in) noexcept {
    return ip_protocol(in.found.protocol) == layer::udp &&
           (tunnel_at(in.be16(0)) != nullptr || tunnel_at(in.be16(2)) != nullptr);
}

/// For TCP and UDP, also in one VXLAN or GTP-U. If it returns true, `in` has found what dissect()
/// would. If not, `in` is of no use. It may be given only a frame's first segment.
inline bool take_shortcut(cursor& in, bool tunnels) noexcept {
    if (!reach_ports(in, pass_ethernet(in))) [[unlikely]] {
        return false;
    }
    if (!may_be_tunnel(in) || !tunnels) [[likely]] {
        return true;
    }
    const udp_tunnel* tunnel = tunnel_at(in.be16(2));
    steps::pass_udp(in);
    if (tunnel == nullptr || !in.has(8)) {
        return false;
    }
    in.tunnels = 1;
    in.doubt = proof::packet;
    layer next = layer::nothing;
    if (tunnel->guess == steps::vxlan && steps::is_vxlan(in)) {
        in.at += 8;
        next = pass_ethernet(in);
    } else if (const std::uint32_t length =
                   tunnel->guess == steps::gtp_u ? steps::gtp_u_length(in) : 0;
               length != 0 && in.has(length + 1)) {
        next = in.pass(length, in.byte(length) >> 4U == 4 ? layer::ipv4 : layer::ipv6);
    }
    return reach_ports(in, next) && !may_be_tunnel(in);
}

}  // namespace tutti::flow
