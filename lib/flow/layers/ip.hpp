// SPDX-License-Identifier: BSD-3-Clause
// The dissector's steps for IP, its extension headers, and ICMP.
#pragma once

#include <cstring>

#include "lib/flow/layers/cursor.hpp"

namespace tutti::flow::steps {

/// Whether an IP header with that length and protocol is proof enough for the guess.
inline bool ip_confirms(const cursor& in, std::uint32_t length, std::uint32_t protocol) noexcept {
    using enum layer;
    constexpr std::array common{
        tcp,        udp,        icmp,       icmpv6,          sctp,
        esp,        gre,        routing,    fragment_header, destination_options,
        ipv4_in_ip, ipv6_in_ip, hop_by_hop, authentication,  shim6};
    const bool too_long_to_state = length == 0 && in.cut_short;
    return (in.fits(length) || too_long_to_state) &&
           (in.doubt != proof::common_ip || std::ranges::count(common, ip_protocol(protocol)) > 0);
}

/// Segmentation offload leaves a length of 0, as does a jumbogram.
inline void end_datagram(cursor& in, std::uint32_t length) noexcept {
    if (length != 0) {
        in.state_length(length);
        in.end = std::min(in.end, in.stated_end);
    }
}

/// Notes that the rest of the datagram is a fragment, and says whether to walk on into it. A
/// quoted one is only named, and not delivered.
inline bool cut_up(cursor& in, std::uint32_t id, std::uint32_t offset, bool more) noexcept {
    if (in.fragments != nullptr && !in.found.quoted) {
        const std::uint32_t bytes = in.stated_end - std::min(in.at, in.stated_end);
        in.fragments->add({in.found, id, offset, bytes, !more});
    }
    in.cut_short = true;
    return offset == 0 && (in.fragments != nullptr || in.found.quoted);
}

inline layer ip_fragment(cursor& in, std::uint32_t id, std::uint32_t offset, bool more) noexcept {
    in.found.fragment = !in.found.quoted;
    return cut_up(in, id, offset, more) ? ip_protocol(in.found.protocol) : layer::nothing;
}

/// The checksum may have been left to a NIC, so a length that is just right will do as well.
inline bool ipv4_confirms(const cursor& in, std::uint32_t header) noexcept {
    if (ip_confirms(in, in.be16(2), in.byte(9))) {
        return true;
    }
    std::uint32_t sum = 0;
    for (std::uint32_t at = 0; at < header; at += 2) {
        sum += in.be16(at);
    }
    const bool too_long = in.at + in.be16(2) > in.stated_end && !in.cut_short;
    return sum % 0xffff == 0 && !(too_long && in.doubt == proof::common_ip);
}

/// RFC 791: until a source route is used up, the true destination is the last address in it.
inline void ipv4_options(cursor& in, std::uint32_t header) noexcept {
    constexpr std::uint32_t no_operation = 1;
    for (std::uint32_t at = 20; at + 3 <= header && in.byte(at) != 0;) {
        const std::uint32_t length = in.byte(at) == no_operation ? 1 : in.byte(at + 1);
        const bool route = in.byte(at) == 131 || in.byte(at) == 137;
        if (route && length >= 7 && at + length <= header && in.byte(at + 2) <= length) {
            in.found.destination.address = in.at + at + length - 4;
        }
        at += length != 0 ? length : header;
    }
}

inline layer ipv4(cursor& in) noexcept {
    const std::uint32_t header = in.has(20) && in.byte(0) >> 4U == 4 ? 4 * (in.byte(0) & 0xfU) : 0;
    if (header < 20 || !in.has(header) || (in.be16(2) != 0 && in.be16(2) < header)) {
        return layer::nothing;
    }
    if (in.doubt != proof::none && !ipv4_confirms(in, header)) {
        return layer::nothing;
    }
    in.note_addresses(in.at, 12, 16, 4, in.byte(9));
    ipv4_options(in, header);
    end_datagram(in, in.be16(2));
    const std::uint32_t id = in.byte(9) << 16U | in.be16(4);
    const std::uint32_t field = in.be16(6);
    const layer next = in.pass(header, ip_protocol(in.byte(9)));
    return (field & 0x3fffU) == 0
               ? next
               : ip_fragment(in, id, 8 * (field & 0x1fffU), (field & 0x2000U) != 0);
}

inline layer ipv6(cursor& in) noexcept {
    if (!in.has(40) || in.byte(0) >> 4U != 6) {
        return layer::nothing;
    }
    const std::uint32_t length = in.be16(4) != 0 ? 40 + in.be16(4) : 0;
    if (in.doubt != proof::none && !ip_confirms(in, length, in.byte(6)) &&
        !(length == 0 && ip_confirms(in, 40, in.byte(6)))) {
        return layer::nothing;
    }
    in.note_addresses(in.at, 8, 24, 16, in.byte(6));
    end_datagram(in, length);
    return in.pass(40, ip_protocol(in.byte(6)));
}

inline layer any_ip(cursor& in) noexcept {
    return in.has(1) && in.byte(0) >> 4U == 4 ? ipv4(in) : ipv6(in);
}

/// A header that begins with the next one's number.
inline layer extension(cursor& in, std::uint32_t length) noexcept {
    if (!in.has(length)) {
        return layer::nothing;
    }
    in.found.protocol = in.byte(0);
    return in.pass(length, ip_protocol(in.byte(0)));
}

/// RFC 8200, section 4. It is 0 unless the header is whole, and in IPv6.
inline std::uint32_t ipv6_extension_length(const cursor& in) noexcept {
    const std::uint32_t length =
        in.found.address_bytes == 16 && in.has(8) ? 8 * (in.byte(1) + 1) : 0;
    return in.has(length) ? length : 0;
}

inline layer ipv6_extension(cursor& in) noexcept {
    const std::uint32_t length = ipv6_extension_length(in);
    return length != 0 ? extension(in, length) : layer::nothing;
}

/// RFC 6275, section 6.3: a mobile host's replies go to the home address that it gives here.
inline layer destination_options(cursor& in) noexcept {
    constexpr std::uint32_t home_address = 201U << 8U | 16U;  // The option's type and length.
    const std::uint32_t length = ipv6_extension_length(in);
    for (std::uint32_t at = 2; at + 18 <= length;
         at += in.byte(at) == 0 ? 1 : 2 + in.byte(at + 1)) {
        if (in.be16(at) == home_address) {
            in.found.source.address = in.at + at + 2;
        }
    }
    return ipv6_extension(in);
}

/// While segments are left, the IPv6 header has only the next hop, and the destination is here.
inline layer routing(cursor& in) noexcept {
    const std::uint32_t length = ipv6_extension_length(in);
    const auto destination = [&](std::uint32_t ends_at, std::uint32_t elided) {
        if (ends_at <= length && ends_at + elided >= 24) {
            in.found.destination.address = in.at + ends_at - 16;
            in.found.destination.elided = elided;
        }
    };
    switch (length != 0 && in.byte(3) != 0 ? in.byte(2) : UINT32_MAX) {
        case 0:  // RFC 2460.
        case 2:  // RFC 6275.
            destination(length, 0);
            break;
        case 3:  // RFC 6554.
            destination(length - (in.byte(5) >> 4U), in.byte(4) & 0xfU);
            break;
        case 4:  // RFC 8754, whose list runs backwards.
            destination(24, 0);
            break;
        default:
            break;
    }
    return ipv6_extension(in);
}

/// With no offset and no more to come, the datagram is whole (RFC 6946).
inline layer fragment_header(cursor& in) noexcept {
    if (in.found.address_bytes != 16 || !in.has(8)) {
        return layer::nothing;
    }
    const std::uint32_t field = in.be16(2);
    const std::uint32_t id = in.be32(4);
    const layer next = extension(in, 8);
    return (field & 0xfff9U) == 0 ? next : ip_fragment(in, id, field & 0xfff8U, (field & 1U) != 0);
}

/// RFC 4302.
inline layer authentication(cursor& in) noexcept {
    return in.has(8) ? extension(in, 4 * (in.byte(1) + 2)) : layer::nothing;
}

/// A quote or a first fragment may end soon after the ports. Returns whether the header is whole.
inline bool ports(cursor& in, std::uint32_t header) noexcept {
    const bool whole = in.has(header);
    const bool in_part =
        in.found.quoted || (in.fragments != nullptr && !in.fragments->all().empty());
    if (whole || (in_part && in.has(4))) {
        in.found.set_ports(in.at);
        in.found.transport = whole && !in.found.quoted ? in.at : 0;
    }
    return whole;
}

/// In a first fragment, only this header has the whole length.
inline void pass_udp(cursor& in) noexcept {
    if (in.be16(4) >= 8) {
        in.state_length(in.be16(4));
    }
    in.at += 8;
}

/// RFC 792 and 4443. An error belongs to the packet that it quotes, if it goes to that packet's
/// sender. No error is sent about another.
inline layer icmp(cursor& in, std::uint32_t address_bytes) noexcept {
    const bool v4 = address_bytes == 4;
    if (!in.follows_quotes || in.found.quoted || in.found.fragment ||
        in.found.address_bytes != address_bytes || !in.has(v4 ? 28 : 48)) {
        return layer::nothing;
    }
    const std::uint32_t type = in.byte(0);
    const bool error = v4 ? (type >= 3 && type <= 5) || type == 11 || type == 12 : type < 128;
    if (!error || in.byte(8) >> 4U != (v4 ? 4 : 6) ||
        std::memcmp(in.frame + in.found.network + (v4 ? 16 : 24), &in.rest()[v4 ? 20 : 16],
                    address_bytes) != 0) {
        return layer::nothing;
    }
    cursor quote = in;
    quote.found.quoted = true;
    quote.at += 8;
    const layer next = any_ip(quote);
    if (quote.found.network != in.found.network) {
        in = quote;
    }
    return next;
}

}  // namespace tutti::flow::steps
