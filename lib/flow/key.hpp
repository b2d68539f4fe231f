// SPDX-License-Identifier: BSD-3-Clause
// Keys and hashes, from the headers that the dissector finds.
#pragma once

#include <endian.h>

#include <bit>
#include <cstring>

#include "lib/flow/key_rule.hpp"
#include "lib/flow/shortcut.hpp"

namespace tutti::flow {

/// A frame, and the part of its headers that counts.
class tuple {
public:
    tuple(const std::byte* frame, const headers& found, key_rule rule = {}) noexcept
        : frame_{frame}, found_{found} {
        rule.narrow(found_);
    }

    /// The same for both directions. It costs less than the key, which has to be copied out.
    [[nodiscard]] std::uint32_t hash() const noexcept {
        const std::uint64_t from = digest(found_.source);
        const std::uint64_t to = digest(found_.destination);
        return combine(std::min(from, to), std::max(from, to));
    }

    /// The XOR of the 16-bit words of its addresses and ports. See symmetric_rss.hpp.
    [[nodiscard]] std::uint16_t fold() const noexcept {
        std::uint64_t words = address_words(found_.source) ^ address_words(found_.destination);
        words ^= words >> 32U;
        return be16toh(static_cast<std::uint16_t>(words ^ words >> 16U)) ^ port(found_.source) ^
               port(found_.destination);
    }

    /// Differs between the directions.
    [[nodiscard]] std::uint32_t one_way_hash() const noexcept {
        return combine(digest(found_.source), digest(found_.destination));
    }

    /// A name for the datagram with that id, from this source to this destination.
    [[nodiscard]] std::uint64_t datagram(std::uint32_t id, std::uint64_t seed) const noexcept {
        return mix(mix(mix(seed ^ digest(found_.source)) ^ digest(found_.destination)) ^ id);
    }

    [[nodiscard]] packet_flow describe() const noexcept {
        const flow_key::endpoint from = endpoint(found_.source);
        const flow_key::endpoint to = endpoint(found_.destination);
        const bool swapped = to < from;
        return {.key = {{swapped ? to : from, swapped ? from : to},
                        static_cast<std::uint16_t>(found_.address_bytes),
                        static_cast<std::uint16_t>(found_.protocol)},
                .hash = hash(),
                .network_at = static_cast<std::uint16_t>(found_.network),
                .transport_at = static_cast<std::uint16_t>(found_.transport),
                .sender = swapped,
                .tunnels = static_cast<std::uint8_t>(found_.tunnels),
                .fragment = found_.fragment,
                .quoted = found_.quoted};
    }

private:
    static constexpr std::uint64_t golden = 0x9e3779b97f4a7c15U;  // 2^64 over the golden ratio.

    [[nodiscard]] flow_key::endpoint endpoint(headers::end end) const noexcept {
        flow_key::endpoint made{.port = port(end)};
        if (found_.address_bytes == 16) {
            made.address = ipv6_address(end);
        } else {
            std::copy_n(frame_ + end.address, found_.address_bytes,
                        reinterpret_cast<std::byte*>(made.address.data()));
        }
        return made;
    }

    [[nodiscard]] std::array<std::uint8_t, 16> ipv6_address(headers::end end) const noexcept {
        auto address = load<std::array<std::uint8_t, 16>>(end.address);
        if (end.elided != 0) [[unlikely]] {
            std::memcpy(address.data(), frame_ + found_.network + 24, end.elided & 0xfU);
        }
        return address;
    }

    /// An endpoint in one word. Only IPv6 has to be hashed to fit.
    [[nodiscard]] std::uint64_t digest(headers::end end) const noexcept {
        std::uint64_t address = 0;
        if (found_.address_bytes == 4) [[likely]] {
            address = load<std::uint32_t>(end.address);
        } else if (found_.address_bytes == 16) {
            const auto halves = std::bit_cast<std::array<std::uint64_t, 2>>(ipv6_address(end));
            address = mix(mix(halves[0]) ^ halves[1]);
        } else if (found_.address_bytes == 6) {
            address = std::uint64_t{load<std::uint16_t>(end.address)} << 32U |
                      load<std::uint32_t>(end.address + 2);
        }
        return address << 16U | port(end);
    }

    /// Four words that have the same XOR as an IP address's own.
    [[nodiscard]] std::uint64_t address_words(headers::end end) const noexcept {
        if (found_.address_bytes != 16) [[likely]] {
            return found_.address_bytes != 0 ? load<std::uint32_t>(end.address) : 0;
        }
        const auto halves = std::bit_cast<std::array<std::uint64_t, 2>>(ipv6_address(end));
        return halves[0] ^ halves[1];
    }

    [[nodiscard]] std::uint32_t combine(std::uint64_t one, std::uint64_t other) const noexcept {
        return static_cast<std::uint32_t>(mix((one * golden + other) * golden + found_.protocol));
    }

    /// Each bit reaches every other, and no two values give the same result.
    static std::uint64_t mix(std::uint64_t bits) noexcept {
        bits = (bits ^ bits >> 32U) * golden;
        bits = (bits ^ bits >> 29U) * golden;
        return bits ^ bits >> 32U;
    }

    [[nodiscard]] std::uint16_t port(headers::end end) const noexcept {
        return end.port == 0
                   ? 0
                   : load<std::uint8_t>(end.port) << 8U | load<std::uint8_t>(end.port + 1);
    }

    template <class Word>
    [[nodiscard]] Word load(std::uint32_t at) const noexcept {
        Word word{};
        std::memcpy(&word, frame_ + at, sizeof word);
        return word;
    }

    const std::byte* frame_;
    headers found_;
};

/// The key of a frame taken by itself, in which a fragment has no ports.
inline tuple tuple_of(std::span<const std::byte> frame, flow_scope scope) noexcept {
    const key_rule rule = key_rule::of(scope);
    return {frame.data(), dissect(frame, {.tunnels = rule.tunnels}), rule};
}

/// What a NIC's RSS sees of the frame. It is blind to what tunnels and errors carry.
[[gnu::flatten]] inline tuple rss_tuple(std::span<const std::byte> frame) noexcept {
    cursor in{frame};
    return {frame.data(), take_shortcut(in, false)
                              ? in.found
                              : dissect(frame, {.tunnels = false, .quotes = false})};
}

}  // namespace tutti::flow
