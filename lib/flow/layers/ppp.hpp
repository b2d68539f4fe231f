// SPDX-License-Identifier: BSD-3-Clause
// PPP's header, which both the dissector and the capture reader meet.
#pragma once

#include <cstddef>
#include <span>

#include "lib/flow/layers/layer.hpp"

namespace tutti::flow {

struct ppp_header {
    std::uint32_t bytes = 0;
    layer carried = layer::nothing;  ///< An EtherType.
};

/// RFC 1661, sections 6.5 and 6.6: the address and control bytes may be left out, and so may a
/// protocol's first byte if that is 0. Only a protocol's last byte is odd.
inline ppp_header read_ppp(std::span<const std::byte> frame) noexcept {
    const auto byte = [&](std::size_t at) {
        return at < frame.size() ? std::to_integer<std::uint32_t>(frame[at]) : 0;
    };
    const std::uint32_t at = byte(0) == 0xff && byte(1) == 0x03 ? 2 : 0;
    const bool compressed = byte(at) % 2 == 1;
    const std::uint32_t bytes = at + (compressed ? 1 : 2);
    switch (compressed ? byte(at) : byte(at) << 8U | byte(at + 1)) {
        case 0x0021:
            return {bytes, layer::ipv4};
        case 0x0057:
            return {bytes, layer::ipv6};
        case 0x0281:
            return {bytes, layer::mpls};
        case 0x0283:
            return {bytes, layer::mpls_upstream};
        case 0x0031:  // RFC 3518: flags, and the kind of the bridged frame.
            return byte(bytes + 1) == 1 ? ppp_header{bytes + 2, layer::ethernet} : ppp_header{};
        default:
            return {};
    }
}

}  // namespace tutti::flow
