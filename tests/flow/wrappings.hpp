// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <functional>

#include "tests/flow/frames.hpp"

namespace tutti::test::frames {

/// One way to carry an IP packet, whose EtherType is `type`, in an Ethernet frame.
struct wrapping {
    const char* name;
    unsigned tunnels;
    std::function<bytes(way, unsigned type, const bytes& packet)> wrap;
};

inline std::vector<wrapping> common_wrappings() {
    using ip = const bytes&;
    const auto label = [](way w, bool last) { return u16(w.ids) + u8(last ? 1 : 0) + u8(64); };
    const auto gtp = [](way w, unsigned flags, ip rest) {
        return over_udp(w, 2152,
                        u8(flags) + u8(255) + u16(rest.size()) + zeros(2) + u16(w.ids) + rest);
    };
    const auto in_ip = [](unsigned type) { return type == 0x0800 ? 4U : 41U; };
    return {
        {"plain", 0, ethernet},
        {"vlan", 0,
         [](way w, unsigned t, ip p) { return ethernet(w, 0x8100, u16(w.ids) + u16(t) + p); }},
        {"qinq", 0,
         [](way w, unsigned t, ip p) {
             return ethernet(w, 0x88a8, u16(w.ids) + u16(0x8100) + u16(5) + u16(t) + p);
         }},
        {"mpls", 0,
         [=](way w, unsigned, ip p) {
             return ethernet(w, 0x8847, label(w, false) + label(w, true) + p);
         }},
        {"pppoe", 0,
         [](way w, unsigned t, ip p) {
             return ethernet(
                 w, 0x8864,
                 u16(0x1100) + u16(w.ids) + u16(p.size() + 2) + u16(t == 0x0800 ? 0x21 : 0x57) + p);
         }},
        {"pseudowire", 1,
         [=](way w, unsigned t, ip p) {
             return ethernet(w.outside(), 0x8847, label(w, true) + zeros(4) + ethernet(w, t, p));
         }},
        {"mpls in udp", 1,
         [=](way w, unsigned, ip p) { return over_udp(w, 6635, label(w, true) + p); }},
        {"mpls in ip", 1,
         [=](way w, unsigned, ip p) { return over_ip(w, 137, label(w, true) + p); }},
        {"vxlan", 1, [](way w, unsigned t, ip p) { return vxlan(w, ethernet(w, t, p)); }},
        {"vxlan-gpe", 1,
         [](way w, unsigned t, ip p) {
             return over_udp(w, 4790, u8(0x0c) + zeros(2) + u8(t == 0x0800 ? 1 : 2) + zeros(4) + p);
         }},
        {"geneve with options", 1,
         [](way w, unsigned t, ip p) {
             return over_udp(
                 w, 6081, u16(0x0300) + u16(0x6558) + u16(w.ids) + zeros(14) + ethernet(w, t, p));
         }},
        {"gre", 1, [](way w, unsigned t, ip p) { return over_ip(w, 47, u16(0) + u16(t) + p); }},
        {"gre with every field", 1,
         [](way w, unsigned t, ip p) {
             return over_ip(w, 47, u16(0xb000) + u16(t) + zeros(6) + u16(w.ids) + zeros(4) + p);
         }},
        {"nvgre", 1,
         [](way w, unsigned t, ip p) {
             return over_ip(w, 47,
                            u16(0x2000) + u16(0x6558) + zeros(2) + u16(w.ids) + ethernet(w, t, p));
         }},
        {"ip in ipv4", 1, [=](way w, unsigned t, ip p) { return over_ip(w, in_ip(t), p); }},
        {"ip in segment routing", 1,
         [=](way w, unsigned t, ip p) {
             return ethernet(w, 0x86dd,
                             ipv6(w.outside(), 43, u8(in_ip(t)) + u8(2) + u8(4) + zeros(21) + p));
         }},
        {"gtp-u", 1, [=](way w, unsigned, ip p) { return gtp(w, 0x30, p); }},
        // Without the flag E, the next extension's type is to be ignored.
        {"gtp-u with a sequence number", 1,
         [=](way w, unsigned, ip p) { return gtp(w, 0x32, u16(w.ids) + u16(0x85) + p); }},
        {"gtp-u with extensions", 1,
         [=](way w, unsigned, ip p) {
             return gtp(w, 0x34,
                        zeros(3) + u8(0x40) + u8(1) + zeros(2) + u8(0x85) + u8(2) + zeros(7) + p);
         }},
        {"gtp-u in vxlan", 2,
         [=](way w, unsigned, ip p) { return vxlan(w.outside(), gtp(w, 0x30, p)); }},
    };
}

/// What switches and mirrors add.
inline std::vector<wrapping> switch_wrappings() {
    using ip = const bytes&;
    const auto tag = [](const char* name, unsigned type, std::size_t length) {
        return wrapping{name, 0, [=](way w, unsigned t, ip p) {
                            return ethernet(w, type, zeros(length - 1) + u8(w.ids) + u16(t) + p);
                        }};
    };
    const auto bridge = [](const char* name, unsigned type, std::size_t length) {
        return wrapping{name, 0, [=](way w, unsigned t, ip p) {
                            return ethernet(w.outside(), type,
                                            zeros(length - 1) + u8(w.ids) + ethernet(w, t, p));
                        }};
    };
    // Each direction is mirrored by a switch of its own.
    const auto mirror = [](const char* name, const bytes& header, bool with_frame = true) {
        return wrapping{
            name, 1, [=](way w, unsigned t, ip p) {
                return over_ip({w.ids, 9}, 47, header + (with_frame ? ethernet(w, t, p) : p));
            }};
    };
    const auto wire = [](const char* name, unsigned first_byte, const bytes& control_word) {
        return wrapping{name, 1, [=](way w, unsigned t, ip p) {
                            return ethernet(w.outside(), 0x8847,
                                            u16(w.ids) + u16(0x140) + control_word +
                                                u8(first_byte) + ethernet(w, t, p).substr(1));
                        }};
    };
    const bytes type_3 = u16(0x1000) + u16(0x22eb) + zeros(4) + u16(0x2000) + zeros(8);
    return {
        tag("vn-tag", 0x8926, 4),
        tag("e-tag", 0x893f, 6),
        tag("ttag", 0x8988, 6),
        bridge("fabricpath", 0x8903, 2),
        bridge("pbb", 0x88e7, 4),
        {"snap", 0,
         [](way w, unsigned t, ip p) {
             return ethernet(w, 8 + p.size(), u16(0xaaaa) + u8(3) + zeros(3) + u16(t) + p);
         }},
        {"mpls with a trailer", 0,
         [](way w, unsigned, ip p) {
             return ethernet(w, 0x8847, u16(w.ids) + u16(0x140) + p + zeros(12));
         }},
        wire("pseudowire with a sequence number", 2, zeros(2) + u16(77)),
        wire("bare pseudowire to 00", 0x00, ""),
        wire("bare pseudowire to 45", 0x45, ""),
        wire("bare pseudowire to 60", 0x60, ""),
        mirror("erspan 1", u16(0) + u16(0x88be)),
        mirror("erspan 2", u16(0x1000) + u16(0x88be) + zeros(4) + u16(0x1000) + zeros(6)),
        mirror("erspan 3", type_3 + u16(0)),
        mirror("erspan 3 with a subheader", type_3 + u16(1) + u8(0x0c) + zeros(7)),
        mirror("erspan 3 of ip", type_3 + u16(2 << 10), false),
    };
}

/// Access and service tunnels. Those with a client reply from their port.
inline std::vector<wrapping> access_wrappings() {
    using ip = const bytes&;
    const auto ppp = [](unsigned type, ip p) { return u8(type == 0x0800 ? 0x21 : 0x57) + p; };
    const auto framed = [=](unsigned type, ip p) { return u16(0xff03) + u8(0) + ppp(type, p); };
    const auto session = [](way w, unsigned port, ip rest) {
        return over_ip(w, 17, w.from < w.to ? udp(40000, port, rest) : udp(port, 40000, rest));
    };
    const auto nsh = [](unsigned type, ip p) {
        return u16(0x0fc6) + u8(1) + u8(type == 0x0800 ? 1 : 2) + u16(0) + u16(0x1ff) + zeros(16) +
               p;
    };
    const auto radio = [=](const char* name, const bytes& control, std::size_t more) {
        return wrapping{name, 1, [=](way w, unsigned t, ip p) {
                            return session(w, 5247,
                                           u16(0x10) + u16(0x0300) + zeros(4) + control +
                                               zeros(22 + more) + u16(0xaaaa) + u8(3) + zeros(3) +
                                               u16(t) + p);
                        }};
    };
    return {
        {"pppoe, compressed one way", 0,
         [=](way w, unsigned t, ip p) {
             const bytes inside = zeros(w.ids % 2) + ppp(t, p);
             return ethernet(w, 0x8864, u16(0x1100) + u16(1) + u16(inside.size()) + inside);
         }},
        {"mpls in pppoe", 0,
         [](way w, unsigned, ip p) {
             return ethernet(w, 0x8864,
                             u16(0x1100) + u16(1) + u16(p.size() + 6) + u16(0x281) + u16(w.ids) +
                                 u16(0x140) + p);
         }},
        {"l2tp", 1,
         [=](way w, unsigned t, ip p) {
             return session(w, 1701, u16(2) + u16(1) + u16(w.ids) + framed(t, p));
         }},
        {"l2tp with every field", 1,
         [=](way w, unsigned t, ip p) {
             return session(w, 1701,
                            u16(0x4a02) + u16(18 + p.size()) + u16(1) + u16(w.ids) + zeros(4) +
                                u16(3) + zeros(3) + ppp(t, p));
         }},
        {"l2tpv3", 1,
         [=](way w, unsigned t, ip p) {
             return session(w, 1701, u16(3) + zeros(4) + u16(w.ids) + ethernet(w, t, p));
         }},
        {"l2tpv3 in ip with a cookie", 1,
         [](way w, unsigned t, ip p) {
             return over_ip(w, 115,
                            zeros(2) + u16(w.ids) + "a cookie" + zeros(4) + ethernet(w, t, p));
         }},
        {"pptp", 1,
         [=](way w, unsigned t, ip p) {
             const bool acknowledges = w.ids % 2 == 0;
             return over_ip(w, 47,
                            u16(acknowledges ? 0x3081 : 0x3001) + u16(0x880b) + u16(p.size() + 4) +
                                u16(w.ids) + zeros(acknowledges ? 8 : 4) + framed(t, p));
         }},
        {"capwap", 1,
         [=](way w, unsigned t, ip p) {
             return session(w, 5247, u16(0x10) + u16(0x0200) + zeros(4) + ethernet(w, t, p));
         }},
        radio("capwap of 802.11", u16(0x0801), 0),
        radio("capwap of 802.11 with qos, swapped", u16(0x0188), 2),
        {"gre in udp", 1,
         [](way w, unsigned t, ip p) { return over_udp(w, 4754, u16(0) + u16(t) + p); }},
        {"gre with a route", 1,
         [](way w, unsigned t, ip p) {
             return over_ip(w, 47,
                            u16(0x4000) + u16(t) + zeros(4) + u16(0x0800) + u16(4) + zeros(8) + p);
         }},
        {"wccp 2", 1,
         [](way w, unsigned, ip p) { return over_ip(w, 47, u16(0) + u16(0x883e) + zeros(4) + p); }},
        {"nsh", 0,
         [=](way w, unsigned t, ip p) { return ethernet(w.outside(), 0x894f, nsh(t, p)); }},
        {"nsh in vxlan-gpe", 1,
         [=](way w, unsigned t, ip p) {
             return over_udp(w, 4790, u16(0x0c00) + u16(4) + zeros(4) + nsh(t, p));
         }},
        {"vxlan-gpe with a shim", 1,
         [](way w, unsigned t, ip p) {
             return over_udp(w, 4790,
                             u16(0x0c00) + u16(0x81) + zeros(4) + u16(1) + u16(3) + zeros(4) +
                                 ethernet(w, t, p));
         }},
        {"vxlan with a policy", 1,
         [](way w, unsigned t, ip p) {
             return over_udp(w, 8472, u16(0x8840) + u16(w.ids) + zeros(4) + ethernet(w, t, p));
         }},
        {"ethernet in gtp-u", 1,
         [](way w, unsigned t, ip p) {
             return over_udp(w, 2152,
                             u16(0x30ff) + u16(14 + p.size()) + zeros(4) + ethernet(w, t, p));
         }},
        {"etherip", 1,
         [](way w, unsigned t, ip p) { return over_ip(w, 97, u16(0x3000) + ethernet(w, t, p)); }},
        {"ethernet in ipv6", 1,
         [](way w, unsigned t, ip p) {
             return ethernet(w, 0x86dd, ipv6(w.outside(), 143, ethernet(w, t, p)));
         }},
    };
}

inline std::vector<wrapping> wrappings() {
    std::vector<wrapping> all;
    for (const auto& some : {common_wrappings(), switch_wrappings(), access_wrappings()}) {
        all.insert(all.end(), some.begin(), some.end());
    }
    return all;
}

}  // namespace tutti::test::frames
