// SPDX-License-Identifier: BSD-3-Clause
#include "lib/flow/filer.hpp"

#include <utility>

#include <rte_mbuf.h>

#include "lib/base/clock.hpp"
#include "lib/flow/header_bytes.hpp"
#include "lib/flow/key.hpp"

namespace tutti::flow {
namespace {

// Many PMDs give no more at once, and one such burst would leave each shard a packet or two.
constexpr std::uint32_t pmd_burst = 32;

// A packet is hashed in about a tenth of the time that a header takes to come from memory.
constexpr std::size_t prefetch_ahead = 8;

}  // namespace

filer::filer(shard_set& set) : set_{set} {
    for (const shard_set::source& each : set.sources_) {
        views_.push_back({each.rings.filed(), std::vector<sighting>(set.size())});
    }
    set.filers_.fetch_add(1, ring::relaxed);  // Relaxed: it publishes nothing.
}

void filer::retire() noexcept {
    if (!std::exchange(retired_, true)) {
        set_.filers_.fetch_sub(1, ring::release);  // [retired]
    }
}

filer::outcome filer::claim(unsigned source, std::uint32_t most) noexcept {
    most = std::min(most, most_claimed);
    auto& [queue, rings] = set_.sources_[source];
    view& known = views_[source];
    if (ring::distance(queue.claimed(), known.limit) < most_claimed) {
        renew_limit(rings, known);
    }
    outcome result;
    ticket last;
    do {
        const batch got = queue.receive(std::span{room_}.first(most - result.claimed), known.limit);
        last = got.ticket;
        if (last.span > 0) {
            file(got, source, result.roused);
            result.claimed += last.span;
        }
    } while (last.span >= pmd_burst && result.claimed < most);

    result.paused = result.claimed == 0 && ring::distance(last.first, known.limit) <= 0;
    if (!std::exchange(known.paused, result.paused) && result.paused &&
        rings.waiting(known.fullest) > 0) {
        set_.shards_[known.fullest].pauses.add_shared(1);
    }
    return result;
}

void filer::renew_limit(const shard_rings& rings, view& known) const noexcept {
    const std::int64_t now = now_ns();
    std::uint32_t most = 0;
    known.limit = rings.limit([&](unsigned shard, std::uint32_t head, std::uint32_t waiting) {
        sighting& last = known.heads[shard];
        if (last.head != head || last.since_ns == 0) {
            last = {head, now};
        }
        const bool waits = now - last.since_ns < set_.options_.patience.count();
        if (waits && waiting > most) {
            most = waiting;
            known.fullest = shard;
        }
        return waits;
    });
}

void filer::file(batch claim, unsigned source, shard_bits& roused) noexcept {
    if (set_.positions_) {
        set_.positions_->stamp(claim.packets, claim.ticket.first, source);
    }
    hash(claim.packets, source);
    set_.sources_[source].rings.file(claim.ticket, {entries_.data(), claim.packets.size()}, roused,
                                     [&](shard_rings::entry lost) {
                                         rte_pktmbuf_free(lost.item);
                                         set_.shards_[lost.shard].full.add_shared(1);
                                     });
}

void filer::hash(std::span<rte_mbuf*> packets, unsigned source) noexcept {
    const shard_options& options = set_.options_;
    header_room room;
    for (std::size_t i = 0; i < packets.size(); ++i) {
        if (i + prefetch_ahead < packets.size()) {
            rte_prefetch0(rte_pktmbuf_mtod(packets[i + prefetch_ahead], void*));
        }
        rte_mbuf* packet = packets[i];
        const std::uint32_t hash = options.hash
                                       ? options.hash(packet, source)
                                       : tuple{header_bytes(packet, room), options.key}.hash();
        packet->hash.rss = hash;
        packet->ol_flags |= RTE_MBUF_F_RX_RSS_HASH;
        entries_[i] = {packet, hash % options.shards};
    }
}

}  // namespace tutti::flow
