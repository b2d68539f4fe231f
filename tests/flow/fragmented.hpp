// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <functional>

#include "tests/flow/frames.hpp"

namespace tutti::test::frames {

/// One way to cut up a TCP segment that has `length` bytes of data. With none, it stays whole.
struct cutting {
    const char* name;
    std::function<std::vector<bytes>(way, unsigned id, std::size_t length)> make;
};

inline std::vector<cutting> cuttings() {
    using pieces = std::vector<bytes>;
    const auto v4 = [](way w, std::size_t length) { return ipv4(w, 6, tcp(w) + zeros(length)); };
    const auto v6 = [](way w, std::size_t length) { return ipv6(w, 6, tcp(w) + zeros(length)); };
    const auto framed = [](way w, unsigned type, pieces all) {
        for (bytes& each : all) {
            each = ethernet(w, type, each);
        }
        return all;
    };
    // All flows share one tunnel.
    const auto ends = [](way w) { return w.from < w.to ? way{900, 901} : way{901, 900}; };
    const auto gtp = [=](way w, const bytes& packet) {
        return ipv4(ends(w), 17,
                    udp(2152, 2152, u16(0x30ff) + u16(packet.size()) + zeros(4) + packet));
    };
    return {
        {"ipv4", [=](way w, unsigned id,
                     std::size_t n) { return framed(w, 0x0800, cut_up(v4(w, n), id, 128)); }},
        {"ipv6", [=](way w, unsigned id,
                     std::size_t n) { return framed(w, 0x86dd, cut_up(v6(w, n), id, 128)); }},
        {"ipv4 inside its tcp header",
         [=](way w, unsigned id, std::size_t n) {
             return framed(w, 0x0800, cut_up(v4(w, 0), id, n > 0 ? 8 : 24));
         }},
        {"a tunnel",
         [=](way w, unsigned id, std::size_t n) {
             return framed(w, 0x0800, cut_up(gtp(w, v6(w, n)), id, 128));
         }},
        {"what a tunnel carries",
         [=](way w, unsigned id, std::size_t n) {
             pieces all = cut_up(v4(w, n), id, 128);
             for (bytes& each : all) {
                 each = gtp(w, each);
             }
             return framed(w, 0x0800, all);
         }},
        {"a tunnel and what it carries",
         [=](way w, unsigned id, std::size_t n) {
             pieces all;
             for (const bytes& inner : cut_up(v4(w, n), id, 160)) {
                 const pieces outer = cut_up(gtp(w, inner), 8 * id + all.size(), 128);
                 all.insert(all.end(), outer.begin(), outer.end());
             }
             return framed(w, 0x0800, all);
         }},
        {"capwap",
         [=](way w, unsigned id, std::size_t n) {
             const bytes frame = ethernet(w, 0x0800, v4(w, n));
             pieces all;
             for (std::size_t at = 0; at < frame.size(); at += 128) {
                 const unsigned flags = n == 0 ? 0 : at + 128 < frame.size() ? 0x80 : 0xc0;
                 const bytes header = u16(0x10) + u16(0x0200 | flags) + u16(id) + u16(at);
                 all.push_back(ipv4(ends(w), 17, udp(5247, 5247, header + frame.substr(at, 128))));
             }
             return framed(w, 0x0800, all);
         }},
    };
}

/// A later fragment whose first never comes.
inline bytes lone_fragment(unsigned sender, unsigned id) {
    return ethernet({}, 0x0800, ipv4({sender, 999, id}, 17, zeros(32), 9));
}

}  // namespace tutti::test::frames
