// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <functional>

#include "tests/flow/frames.hpp"

namespace tutti::test::frames {

/// One way to write a TCP segment as an IP packet.
struct segment {
    const char* name;
    unsigned type;
    std::function<bytes(way)> make;
};

inline std::vector<segment> segments() {
    const auto extension = [](unsigned next, unsigned length) { return u8(next) + u8(length); };
    const auto host6 = [](unsigned host) { return ipv6({.to = host}, 0, "").substr(24); };
    const auto host4 = [](unsigned host) { return ipv4({.to = host}, 0, "").substr(16); };
    const auto hop = [](way w) { return way{w.from, 50 + w.ids, w.ids}; };
    const auto routed = [=](way w, unsigned words, unsigned type, const bytes& rest) {
        return ipv6(hop(w), 43, extension(6, words) + u8(type) + u8(1) + rest + tcp(w));
    };
    return {
        {"ipv4", 0x0800, [](way w) { return ipv4(w, 6, tcp(w)); }},
        {"ipv4 with options", 0x0800, [](way w) { return ipv4(w, 6, tcp(w), 0x4000, 3); }},
        {"ipv6", 0x86dd, [](way w) { return ipv6(w, 6, tcp(w)); }},
        // Hop-by-hop, a fragment that is the whole, authentication, and destination options.
        {"ipv6 with extensions", 0x86dd,
         [=](way w) {
             return ipv6(w, 0,
                         extension(44, 1) + zeros(14) + extension(51, 0) + zeros(6) +
                             extension(60, 4) + zeros(22) + extension(6, 0) + zeros(6) + tcp(w));
         }},
        {"ipv4 with a source route", 0x0800,
         [=](way w) {
             const bytes route = u8(1) + u8(131) + u8(11) + u8(4) + host4(40) + host4(w.to);
             return ipv4(hop(w), 6, tcp(w), 0, 3).replace(20, 12, route);
         }},
        {"ipv6 with long options", 0x86dd,
         [=](way w) { return ipv6(w, 60, extension(6, 99) + zeros(798) + tcp(w)); }},
        {"ipv6 with shim6", 0x86dd,
         [=](way w) { return ipv6(w, 140, extension(6, 0) + u8(0x80) + zeros(5) + tcp(w)); }},
        {"ipv6 with a source route", 0x86dd,
         [=](way w) { return routed(w, 4, 0, zeros(4) + host6(40) + host6(w.to)); }},
        {"ipv6 to a mobile host", 0x86dd,
         [=](way w) { return routed(w, 2, 2, zeros(4) + host6(w.to)); }},
        {"ipv6 from a mobile host", 0x86dd,
         [=](way w) {
             const bytes home = u16(0x0102) + zeros(2) + u8(201) + u8(16) + host6(w.from);
             return ipv6({60 + w.ids, w.to}, 60, extension(6, 2) + home + tcp(w));
         }},
        {"ipv6 with an rpl route", 0x86dd,
         [=](way w) { return routed(w, 1, 3, u16(0xee60) + zeros(2) + u16(w.to) + zeros(6)); }},
        {"ipv6 with segments left", 0x86dd,
         [=](way w) {
             return routed(w, 4, 4, u8(1) + zeros(3) + host6(w.to) + host6(50 + w.ids));
         }},
        {"ipv6 with its route used up", 0x86dd,
         [=](way w) { return ipv6(w, 43, extension(6, 2) + zeros(6) + host6(40) + tcp(w)); }},
    };
}

}  // namespace tutti::test::frames
