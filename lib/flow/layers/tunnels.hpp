// SPDX-License-Identifier: BSD-3-Clause
// The dissector's steps for tunnels and mirrors. Those over UDP are guesses: they begin at a
// payload of eight bytes or more, and return whether they were right.
#pragma once

#include "lib/flow/layers/ip.hpp"

namespace tutti::flow::steps {

/// RFC 2784 and 2890, the source route of RFC 1701, and PPTP's version 1 (RFC 2637).
inline layer gre(cursor& in) noexcept {
    if (!in.has(4)) {
        return layer::nothing;
    }
    const auto word_if = [&](std::uint32_t flags) { return (in.be16(0) & flags) != 0 ? 4U : 0U; };
    const std::uint32_t version = in.be16(0) & 7U;
    const layer type{in.be16(2)};
    if (version != 0 && (version != 1 || type != layer::ppp)) {
        return layer::nothing;
    }
    std::uint32_t length = 4 + word_if(0xc000) + word_if(0x2000) + word_if(0x1000) +
                           (version == 1 ? word_if(0x0080) : 0);
    for (bool routed = word_if(0x4000) != 0; routed;) {
        if (!in.has(length + 4)) {
            return layer::nothing;
        }
        routed = in.byte(length + 3) != 0;
        length += 4 + in.byte(length + 3);
    }
    // ERSPAN's type I has no sequence number, and no header of its own.
    const bool bare_mirror = type == layer::erspan && word_if(0x1000) == 0;
    return in.enter(length, bare_mirror ? layer::ethernet : type);
}

/// Types II and III, whose versions are 1 and 2. A mirror may cut its frames short.
inline layer erspan(cursor& in) noexcept {
    in.cut_short = true;
    const std::uint32_t version = in.has(12) ? in.byte(0) >> 4U : 0;
    if (version != 2) {
        return version == 1 ? in.pass(8, layer::ethernet) : layer::nothing;
    }
    const std::uint32_t kind = in.byte(10) >> 2U & 0x1fU;
    const bool subheader = (in.byte(11) & 1U) != 0;
    return in.pass(subheader ? 20 : 12, kind == 0   ? layer::ethernet
                                        : kind == 2 ? layer::any_ip
                                                    : layer::nothing);
}

/// Version 2 has a word before the packet, and version 1 has none.
inline layer wccp(cursor& in) noexcept {
    return in.if_so(in.pass_if(proof::packet, 4, layer::any_ip) ||
                    in.pass_if(proof::packet, 0, layer::ipv4));
}

/// NSH and VXLAN-GPE number their payloads alike.
inline layer next_protocol(std::uint32_t number) noexcept {
    using enum layer;
    constexpr std::array carried{nothing, ipv4, ipv6, ethernet, nsh, mpls};
    return number < carried.size() ? carried[number] : nothing;
}

/// RFC 8300: version 0, and a length in words.
inline layer nsh(cursor& in) noexcept {
    const std::uint32_t length = in.has(8) && in.byte(0) >> 6U == 0 ? 4 * (in.byte(1) & 0x3fU) : 0;
    return length >= 8 ? in.pass(length, next_protocol(in.byte(3))) : layer::nothing;
}

/// RFC 3931. After a session's id come a cookie of 0, 4 or 8 bytes and perhaps a sublayer of 4,
/// which only the two ends know of. Session 0 is for control.
inline bool l2tp_session(cursor& in, std::uint32_t id_at) noexcept {
    if (!in.has(id_at + 4) || in.be32(id_at) == 0) {
        return false;
    }
    return std::ranges::any_of(std::array{4U, 8U, 12U, 16U}, [&](std::uint32_t length) {
        return in.enter_if(proof::packet, id_at + length, layer::ethernet) ||
               in.enter_if(proof::common_ip, id_at + length, layer::any_ip) ||
               in.enter_if(proof::packet, id_at + length, layer::ppp);
    });
}

/// RFC 2661: the flags L, S and O add a length, sequence numbers and padding.
inline bool l2tp(cursor& in) noexcept {
    const std::uint32_t flags = in.be16(0);
    if (const std::uint32_t kind = flags & 0x800fU; kind != 2) {  // A data message's version.
        return kind == 3 && l2tp_session(in, 4);
    }
    std::uint32_t length = 6 + ((flags & 0x4000U) != 0 ? 2 : 0) + ((flags & 0x0800U) != 0 ? 4 : 0);
    if ((flags & 0x0200U) != 0) {
        length += 2 + (in.has(length + 2) ? in.be16(length) : 0);
    }
    return in.enter_if(proof::packet, length, layer::ppp);
}

/// The proof that a frame must give, after a header whose reserved bits are or are not all 0.
inline proof after_header(bool exact) noexcept {
    return exact ? proof::frame : proof::packet;
}

/// RFC 7348: the flag of a valid VNI must be set. Extensions use the reserved bits.
inline bool is_vxlan(const cursor& in) noexcept {
    return (in.byte(0) & 0x08U) != 0;
}

inline bool vxlan(cursor& in) noexcept {
    const bool exact = (in.be32(0) == 0x08000000 || in.be16(0) == 0x8800) && in.byte(7) == 0;
    return is_vxlan(in) && in.enter_if(after_header(exact), 8, layer::ethernet);
}

/// Without the flag that says so, its fourth byte names no protocol, and Ethernet follows. Numbers
/// from 0x80 name shims, each of which has a length and the next number.
inline bool vxlan_gpe(cursor& in) noexcept {
    std::uint32_t protocol = (in.byte(0) & 0x04U) != 0 ? in.byte(3) : 3;
    std::uint32_t length = 8;
    for (; protocol >= 0x80 && in.has(length + 4); length += 4 + 4 * in.byte(length + 1)) {
        protocol = in.byte(length + 3);
    }
    const bool exact = in.be16(1) == 0 && in.byte(7) == 0;
    return (in.byte(0) & 0x38U) == 0x08 &&
           in.enter_if(after_header(exact), length, next_protocol(protocol));
}

/// RFC 8926: version 0, and options in words.
inline bool geneve(cursor& in) noexcept {
    const layer type{in.be16(2)};
    const bool exact = type == layer::ethernet && (in.byte(1) & 0x3fU) == 0 && in.byte(7) == 0;
    return in.byte(0) >> 6U == 0 && in.enter_if(after_header(exact), 8 + 4 * in.byte(0), type);
}

/// 3GPP TS 29.281, section 5. It is 0 unless this is a G-PDU of version 1. Any of the flags E, S
/// and PN adds a word. With E, that word and each extension end with the next one's type.
inline std::uint32_t gtp_u_length(const cursor& in) noexcept {
    if (in.byte(0) >> 4U != 3 || in.byte(1) != 0xff) {
        return 0;
    }
    std::uint32_t length = (in.byte(0) & 0x07U) != 0 ? 12 : 8;
    while ((in.byte(0) & 0x04U) != 0 && in.has(length + 1) && in.byte(length - 1) != 0) {
        if (in.byte(length) == 0) {
            return 0;
        }
        length += 4 * in.byte(length);
    }
    return length;
}

/// It carries a packet, or in 5G a frame.
inline bool gtp_u(cursor& in) noexcept {
    const std::uint32_t length = gtp_u_length(in);
    return length != 0 && (in.enter_if(proof::packet, length, layer::any_ip) ||
                           in.enter_if(proof::packet, length, layer::ethernet));
}

/// RFC 7510.
inline bool mpls_in_udp(cursor& in) noexcept {
    return in.enter_if(proof::packet, 0, layer::mpls);
}

/// RFC 8086.
inline bool gre_in_udp(cursor& in) noexcept {
    const bool exact = (in.be16(0) & 0x4fffU) == 0 && layer{in.be16(2)} == layer::ethernet;
    return in.pass_if(after_header(exact), 0, layer::gre);
}

/// RFC 5415, section 4.3: version 0 without DTLS, and no keep-alive. The flag T says that the frame
/// is the radio's own. CAPWAP makes fragments of its own, which must be bound to IEEE 802.11 here.
inline bool capwap(cursor& in) noexcept {
    const std::uint32_t length = 4 * (in.byte(1) >> 3U);
    const std::uint32_t flags = in.be16(2);
    if (in.byte(0) != 0 || length < 8 || !in.has(length) || (flags & 0x08U) != 0) {
        return false;
    }
    const layer inside = (flags & 0x100U) != 0 ? layer::wifi : layer::ethernet;
    if ((flags & 0x80U) == 0) {
        return in.enter_if(proof::packet, length, inside);
    }
    if ((flags >> 9U & 0x1fU) != 1 || in.tunnels >= in.most_tunnels) {
        return false;
    }
    const std::uint32_t id = in.be16(4);
    const std::uint32_t offset = in.be16(6) & 0xfff8U;
    in.at += length;
    if (cut_up(in, id, offset, (flags & 0x40U) == 0) && in.enter_if(proof::packet, 0, inside)) {
        return true;
    }
    in.after_guess = layer::nothing;  // It is CAPWAP, and the walk ends here.
    return true;
}

}  // namespace tutti::flow::steps
