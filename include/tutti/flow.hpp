// SPDX-License-Identifier: BSD-3-Clause
// Which flow a packet belongs to, in either direction and inside tunnels. docs/flows.md lists the
// headers that are understood.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include <tutti/export.h>

struct rte_mbuf;

namespace tutti {

enum class flow_scope : std::uint8_t {
    inner,  ///< The innermost 5-tuple.
    outer,  ///< The outermost 5-tuple.
    hosts,  ///< The innermost two addresses.
};

/// Throws config_error unless `name` is a scope's.
TUTTI_API flow_scope flow_scope_named(std::string_view name);

/// Headers are read no further into a packet than these allow.
inline constexpr unsigned max_tunnels = 4;
inline constexpr unsigned max_header_bytes = 2048;

/// The same bytes for both directions of a flow. It has no padding, so it can be an rte_hash key.
struct flow_key {
    struct endpoint {
        std::array<std::uint8_t, 16> address{};  ///< As on the wire, followed by zeros.
        std::uint16_t port = 0;                  ///< In host order.

        friend auto operator<=>(const endpoint&, const endpoint&) = default;
    };

    std::array<endpoint, 2> ends{};   ///< The lesser first.
    std::uint16_t address_bytes = 0;  ///< 4 for IPv4, 16 for IPv6, 6 for Ethernet, 0 for a runt.
    std::uint16_t protocol = 0;       ///< IP's number for it; 0 in the scope `hosts`.

    friend auto operator<=>(const flow_key&, const flow_key&) = default;
};

/// A packet's key, and where it was found. Offsets count from the start of the packet.
struct packet_flow {
    flow_key key;
    std::uint32_t hash = 0;          ///< Of the key. It may change between releases.
    std::uint16_t network_at = 0;    ///< The header that has the addresses.
    std::uint16_t transport_at = 0;  ///< A whole TCP, UDP or SCTP header after that one, or 0.
    std::uint8_t sender = 0;         ///< Which of the key's ends sent this packet.
    std::uint8_t tunnels = 0;        ///< How many lie around those headers.
    bool fragment = false;           ///< The key then has no ports, even for the first fragment.

    /// The packet is an ICMP error, and has the key of the packet that it quotes, as a reply to
    /// that would. `network_at` is then inside the quote, and `transport_at` is 0.
    bool quoted = false;
};

/// Reads an Ethernet frame, which may be chained. One that is short or malformed has the key of its
/// last whole header. Any thread may call it.
[[nodiscard]] TUTTI_API packet_flow flow_of(const rte_mbuf* packet,
                                            flow_scope scope = flow_scope::inner) noexcept;

}  // namespace tutti
