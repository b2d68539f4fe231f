// SPDX-License-Identifier: BSD-3-Clause
// The way from one source's hashed claims into its shard_rings.
//
// Fragments must be sorted in arrival order, so every claim first takes its turn here. Packets then
// get new tickets for the rings, in the order that they come out. A fragment that is held gets its
// ticket when it is let go, and by whichever thread lets it go.
//
// Invariants
//   1. Each of the source's positions becomes one position of the rings. So the rings' limit holds
//      for claims as it is, with room for the fragments that are held, and the rings have filed as
//      far as the source has been claimed only when nothing is held.
//   2. Without fragments, tickets reach the rings in order, and none is parked there.
//
// A thread stalled before its turn, or in it, holds up all later claims, as order demands.
#pragma once

#include <span>

#include "lib/flow/fragment_sorter.hpp"
#include "lib/flow/header_bytes.hpp"
#include "lib/ring/shard_rings.hpp"
#include "lib/stats/counter.hpp"

namespace tutti::flow {

using shard_rings = ring::shard_rings<rte_mbuf*>;
using shard_bits = shard_rings::bits;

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
          std::uint32_t depth);

    /// The position that claims must not reach. See shard_rings::limit.
    template <class WaitsFor>
    [[nodiscard]] position limit(WaitsFor waits_for) const noexcept {
        const position for_turns = turns_.limit();
        const position for_rings = rings_.limit(waits_for);
        return ring::distance(for_turns, for_rings) < 0 ? for_rings : for_turns;
    }

    /// Every ticket with a span must come here once. Another thread may be left to finish it.
    void file(ticket claim, std::span<entry> entries, bool has_fragments,
              shard_bits& roused) noexcept;

    /// Every position before this one has had its turn.
    [[nodiscard]] position sorted() const noexcept { return turns_.limit() - depth_; }

    [[nodiscard]] bool holds_fragments() const noexcept { return sorter_.held() > 0; }

    /// See fragment_sorter::release.
    void release(std::int64_t until_ns, shard_bits& roused) noexcept;

private:
    class outflow;

    struct bytes_of {
        auto operator()(const rte_mbuf* packet, header_room& room) const noexcept {
            return header_bytes(packet, room);
        }
    };

    /// Derived, so that the count lies in the window's last cache line, which each turn writes.
    struct turn_window : ring::order_window<entry> {
        turn_window(std::uint32_t size, position start)
            : order_window{size, start}, issued{start} {}

        std::atomic<position> issued;  // The rings' next position.
    };

    void sort(std::span<entry> batch, shard_bits& roused) noexcept;
    void pass_on(std::span<entry> entries, std::uint32_t span, shard_bits& roused) noexcept;

    shard_rings& rings_;
    const std::span<stats::counter> overflows_;
    const std::uint32_t depth_;
    turn_window turns_;
    fragment_sorter<rte_mbuf, bytes_of> sorter_;
};

}  // namespace tutti::flow
