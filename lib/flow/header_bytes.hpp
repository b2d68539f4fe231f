// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <algorithm>
#include <span>

#include <rte_mbuf.h>

#include "lib/flow/headers.hpp"

namespace tutti::flow {

inline std::span<const std::byte> first_segment(const rte_mbuf* packet) noexcept {
    return {rte_pktmbuf_mtod(packet, const std::byte*), packet->data_len};
}

/// The start of a packet in one piece: in place if the first segment has it, or else in `room`.
inline std::span<const std::byte> header_bytes(const rte_mbuf* packet, header_room& room) noexcept {
    const std::uint32_t wanted = std::min(packet->pkt_len, max_header_bytes);
    if (const void* start = rte_pktmbuf_read(packet, 0, wanted, room.data())) [[likely]] {
        return {static_cast<const std::byte*>(start), wanted};
    }
    return first_segment(packet);  // A broken chain.
}

}  // namespace tutti::flow
