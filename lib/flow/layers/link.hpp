// SPDX-License-Identifier: BSD-3-Clause
// The dissector's steps below IP.
#pragma once

#include "lib/flow/layers/cursor.hpp"
#include "lib/flow/layers/ppp.hpp"

namespace tutti::flow::steps {

inline layer ethernet(cursor& in) noexcept {
    if (!in.has(14)) {
        return layer::nothing;
    }
    in.ethernet_at = in.at;
    if (in.doubt == proof::none) {
        in.note_frame();
    }
    in.trailer = 64;  // Padding, a checksum, and the stamps that packet brokers add.
    return in.pass(14, layer{in.be16(12)});
}

/// A switch's tag, which ends with an EtherType.
inline layer tag(cursor& in, std::uint32_t length) noexcept {
    return in.has(length) ? in.pass(length, layer{in.be16(length - 2)}) : layer::nothing;
}

/// RFC 1042, and the other prefix that IEEE 802.1H gives an EtherType. Nothing else is known.
inline layer llc(cursor& in) noexcept {
    const bool snap =
        in.has(8) && in.be32(0) == 0xaaaa0300 && (in.be16(4) == 0x0000 || in.be16(4) == 0x00f8);
    return snap ? tag(in, 8) : layer::nothing;
}

/// RFC 826, for IPv4 over Ethernet.
inline layer arp(cursor& in) noexcept {
    if (in.has(8) && in.be32(0) == 0x00010800 && in.be16(4) == 0x0604 && in.doubt != proof::none) {
        in.note_frame();
    }
    return layer::nothing;
}

/// What has no step of its own. A likely frame has LLC, whose two service access points are mostly
/// the same, or an EtherType from the two blocks that hold nearly all in use.
inline layer other(cursor& in, layer type) noexcept {
    const bool is_length = type <= layer::longest_802_3;
    if (const layer next = is_length ? llc(in) : layer::nothing; next != layer::nothing) {
        return next;
    }
    const bool likely = is_length ? in.has(3) && in.byte(0) == in.byte(1) &&
                                        in.fits(static_cast<std::uint32_t>(type))
                                  : type >= layer{0x8800} && type < layer{0x8a00};
    if (likely && in.doubt == proof::frame) {
        in.note_frame();
    }
    return layer::nothing;
}

inline layer ppp(cursor& in) noexcept {
    const ppp_header header = read_ppp(in.rest());
    return in.pass(header.bytes, header.carried);
}

/// RFC 2516: version 1, type 1, and the code of a session's data.
inline layer pppoe(cursor& in) noexcept {
    if (!in.has(6) || in.be16(0) != 0x1100) {
        return layer::nothing;
    }
    const bool control = read_ppp(in.rest().subspan(6)).carried == layer::nothing;
    return control ? other(in, layer::pppoe) : in.pass(6, layer::ppp);
}

/// RFC 3032. The stack does not say what it carries: IP, or a pseudowire's Ethernet, with or
/// without a control word (RFC 4448). An Ethernet address can begin as any of them does, so the
/// guesses that need the most proof come first.
inline layer mpls(cursor& in) noexcept {
    if (!in.has(5)) {
        return layer::nothing;
    }
    if (const bool bottom = (in.byte(2) & 1U) != 0; !bottom) {
        return in.pass(4, layer::mpls);
    }
    const bool control_word = in.byte(4) >> 4U == 0;
    const proof of_ip = in.doubt == proof::none ? proof::packet : proof::common_ip;
    return in.if_so(
        (control_word && in.enter_if(proof::packet, 8, layer::ethernet)) ||
        in.enter_if(proof::packet, 4, layer::ethernet) || in.pass_if(of_ip, 4, layer::any_ip) ||
        (in.has(6) && in.be16(4) == 0 && in.enter_if(proof::frame, 8, layer::ethernet)));
}

/// An IEEE 802.11 data frame in the clear. Some access points swap its first two bytes.
inline layer wifi(cursor& in) noexcept {
    for (const std::uint32_t first : {0, 1}) {
        if (!in.has(24) || (in.byte(first) & 0x7fU) != 0x08) {
            continue;
        }
        const bool qos = (in.byte(first) & 0x80U) != 0;
        const std::uint32_t flags = in.byte(1 - first);
        const std::uint32_t fourth_address = (flags & 0x03U) == 0x03 ? 6 : 0;
        const std::uint32_t controls = !qos ? 0 : (flags & 0x80U) != 0 ? 6 : 2;
        if (in.pass_if(proof::packet, 24 + fourth_address + controls, layer::jumbo_llc)) {
            return in.after_guess;
        }
    }
    return layer::nothing;
}

}  // namespace tutti::flow::steps
