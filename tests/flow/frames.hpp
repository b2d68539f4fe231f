// SPDX-License-Identifier: BSD-3-Clause
// Frames built from the inside out: each function wraps what it is given in one more header.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace tutti::test::frames {

using bytes = std::string;

inline bytes u8(unsigned value) {
    return {static_cast<char>(value)};
}

inline bytes u16(unsigned value) {
    return u8(value >> 8U) + u8(value);
}

inline bytes zeros(std::size_t count) {
    return bytes(count, '\0');  // NOLINT(modernize-return-braced-init-list): that is two bytes.
}

/// Which way a frame goes. Hosts are small numbers, and `ids` stands for all that differs by
/// direction: tags, labels, keys and the outer source port.
struct way {
    [[nodiscard]] way back() const { return {to, from, ids + 1}; }
    [[nodiscard]] way outside() const { return {from + 100, to + 100, ids}; }

    unsigned from = 1;
    unsigned to = 2;
    unsigned ids = 7;
};

inline bytes ethernet(way w, unsigned type, const bytes& inside) {
    return u8(2) + zeros(4) + u8(w.to) + u8(2) + zeros(4) + u8(w.from) + u16(type) + inside;
}

inline bytes ipv4(way w, unsigned protocol, const bytes& inside, unsigned fragment = 0,
                  unsigned option_words = 0) {
    return u8(0x45 + option_words) + u8(0) + u16(20 + 4 * option_words + inside.size()) +
           u16(w.ids) + u16(fragment) + u8(64) + u8(protocol) + u16(0) + u16(0x0a00) + u16(w.from) +
           u16(0x0a00) + u16(w.to) + bytes(4 * option_words, '\1') + inside;
}

inline bytes ipv6(way w, unsigned next, const bytes& inside) {
    const auto address = [](unsigned host) { return u16(0xfd00) + zeros(12) + u16(host); };
    return u16(0x6000) + u16(w.ids) + u16(inside.size()) + u8(next) + u8(64) + address(w.from) +
           address(w.to) + inside;
}

inline bytes udp(unsigned from, unsigned to, const bytes& inside) {
    return u16(from) + u16(to) + u16(8 + inside.size()) + u16(0) + inside;
}

/// Each host's port is 1000 more than its number.
inline bytes tcp(way w) {
    return u16(1000 + w.from) + u16(1000 + w.to) + zeros(8) + u16(0x5010) + zeros(6);
}

inline bytes over_ip(way w, unsigned protocol, const bytes& inside) {
    return ethernet(w.outside(), 0x0800, ipv4(w.outside(), protocol, inside));
}

inline bytes over_udp(way w, unsigned port, const bytes& inside) {
    return over_ip(w, 17, udp(50000 + w.ids, port, inside));
}

inline bytes vxlan(way w, const bytes& frame) {
    return over_udp(w, 4789, u8(0x08) + zeros(4) + u16(w.ids) + u8(0) + frame);
}

/// An IP packet as fragments that carry `step` bytes each. One of IPv6 has no extension headers.
inline std::vector<bytes> cut_up(const bytes& packet, unsigned id, std::size_t step) {
    const bool v4 = (packet[0] & 0xf0) == 0x40;
    const std::size_t header = v4 ? 20 : 40;
    std::vector<bytes> pieces;
    for (std::size_t at = 0; header + at < packet.size(); at += step) {
        const bytes part = packet.substr(header + at, step);
        const bool more = header + at + step < packet.size();
        bytes head = packet.substr(0, header);
        if (v4) {
            head.replace(2, 6, u16(20 + part.size()) + u16(id) + u16((more ? 0x2000 : 0) | at / 8));
        } else {
            head.replace(4, 3, u16(8 + part.size()) + u8(44));
            head += packet.substr(6, 1) + u8(0) + u16(at | (more ? 1 : 0)) + zeros(2) + u16(id);
        }
        pieces.push_back(head + part);
    }
    return pieces;
}

inline std::span<const std::byte> view(const bytes& frame) {
    return std::as_bytes(std::span{frame});
}

}  // namespace tutti::test::frames
