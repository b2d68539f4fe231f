// SPDX-License-Identifier: BSD-3-Clause
// What happens in each turn of a source's shard_rings: fragments are sorted, and packets are put
// into their shards or dropped.
#pragma once

#include <span>

#include "lib/flow/fragment_sorter.hpp"
#include "lib/flow/header_bytes.hpp"
#include "lib/ring/shard_rings.hpp"
#include "lib/stats/counter.hpp"

namespace tutti::flow {

using shard_rings = ring::shard_rings<rte_mbuf*>;
using ring::shard_bits;

/// Any thread may make these calls. They add to `roused` as ready_set::mark does.
class inlet {
public:
    using entry = shard_rings::entry;

    /// The shard of a fragment that has yet to be sorted.
    static constexpr std::uint32_t unsorted = UINT32_MAX;

    /// Leaves the hash in the mbuf too.
    static entry entry_for(rte_mbuf* packet, std::uint32_t hash, unsigned shards) noexcept {
        packet->hash.rss = hash;
        packet->ol_flags |= RTE_MBUF_F_RX_RSS_HASH;
        const bool power_of_two = (shards & (shards - 1)) == 0;  // It spares a division.
        return {packet, power_of_two ? hash & (shards - 1) : hash % shards};
    }

    /// `overflows` has a count for each shard, of the packets that did not fit.
    inlet(shard_rings& rings, fragment_context& fragments, std::span<stats::counter> overflows,
          std::uint32_t depth)
        : rings_{rings},
          overflows_{overflows},
          sorter_{fragments, shard_rings::most_held_back(depth)} {}

    /// Every ticket with a span must come here once. Another thread may be left to finish it.
    void file(ticket claim, std::span<entry> entries, bool has_fragments,
              shard_bits& roused) noexcept;

    /// See fragment_sorter::release. False if another thread is in a turn.
    bool try_release(std::int64_t until_ns, shard_bits& roused) noexcept;

private:
    struct bytes_of {
        auto operator()(const rte_mbuf* packet, header_room& room) const noexcept {
            return header_bytes(packet, room);
        }
    };

    void put_or_drop(entry each, auto& put) noexcept;
    auto sorted_into(auto& put) noexcept;
    std::uint32_t sort(std::span<entry> batch, auto put) noexcept;
    auto sift() noexcept;

    shard_rings& rings_;
    const std::span<stats::counter> overflows_;
    fragment_sorter<rte_mbuf, bytes_of> sorter_;
};

}  // namespace tutti::flow
