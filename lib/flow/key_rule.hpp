// SPDX-License-Identifier: BSD-3-Clause
// Which of a frame's headers make up its key.
#pragma once

#include "lib/flow/headers.hpp"

namespace tutti::flow {

/// A flow_scope, or the finer choice that a NIC's RSS offers.
struct key_rule {
    /// Kinds of packet, as bits. Those of IPv6 lie `ipv6_shift` higher.
    enum kind : std::uint8_t { tcp = 1, udp = 2, sctp = 4, other = 8, every_kind = 0xff };
    static constexpr unsigned ipv6_shift = 4;

    enum class ends : std::uint8_t { both, source, destination };

    static constexpr key_rule of(flow_scope scope) noexcept {
        return {
            .tunnels = scope != flow_scope::outer,
            .by_ports = scope == flow_scope::hosts ? std::uint8_t{0} : std::uint8_t{every_kind}};
    }

    /// Takes out what does not count.
    void narrow(headers& found) const noexcept {
        if (by_ports == every_kind) [[likely]] {
            return;
        }
        const unsigned bit = found.protocol == 6     ? tcp
                             : found.protocol == 17  ? udp
                             : found.protocol == 132 ? sctp
                                                     : other;
        if ((by_ports & bit << (found.address_bytes == 16 ? ipv6_shift : 0)) == 0) {
            found.protocol = found.source.port = found.destination.port = 0;
        }
        if (addresses == ends::source) {
            found.destination = found.source;
        } else if (addresses == ends::destination) {
            found.source = found.destination;
        }
    }

    bool tunnels = true;
    std::uint8_t by_ports = every_kind;  ///< The kinds whose protocol and ports count.
    ends addresses = ends::both;         ///< With one end alone, `by_ports` must be 0.
};

}  // namespace tutti::flow
