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

// How often held fragments are looked at. One whose first came from another source waits this long.
constexpr std::int64_t revisit_after_ns = 500'000;

/// It is -1 for a fragment.
[[gnu::noinline]] std::int64_t hash_unless_fragment(const rte_mbuf* packet,
                                                    const fragment_context& by) noexcept {
    header_room room;
    const std::span frame = header_bytes(packet, room);
    fragment_list fragments;
    const headers found = dissect(frame, {by.rule.tunnels}, &fragments);
    return fragments.all().empty() ? std::int64_t{by.homes.hash({frame.data(), found, by.rule})}
                                   : -1;
}

}  // namespace

filer::filer(shard_set& set) : set_{set} {
    for (const shard_set::source& each : set.sources_) {
        views_.push_back({each.rings.filed(), std::vector<sighting>(set.size())});
    }
    set.filers_.fetch_add(1, ring::relaxed);  // Relaxed: it publishes nothing.
}

void filer::retire() noexcept {
    if (std::exchange(retired_, true)) {
        return;
    }
    shard_bits roused;
    for (shard_set::source& each : set_.sources_) {
        // A thread that is in a turn instead has yet to come here, or will go round again.
        while (each.rings.held_back() > 0 && each.in.try_release(never, roused)) {
        }
    }
    set_.filers_.fetch_sub(1, ring::release);  // [retired]
}

filer::outcome filer::claim(unsigned source, std::uint32_t most) noexcept {
    most = std::min(most, most_claimed);
    shard_set::source& from = set_.sources_[source];
    view& known = views_[source];
    if (const position next = from.queue.claimed();
        ring::distance(next, known.limit) < most_claimed) {
        renew_limit(from, known);
        // Each claim that is filed makes room for one of its own size. So if claims were cut to
        // fit, they would only ever get smaller while many threads wait to file.
        if (ring::distance(next, known.limit) < most && from.rings.filed() != next) {
            known.limit = from.rings.filed();
        }
    }
    const std::int64_t began_ns = known.revisit_at_ns != never ? now_ns() : 0;
    outcome result;
    ticket last;
    do {
        const batch got =
            from.queue.receive(std::span{room_}.first(most - result.claimed), known.limit);
        last = got.ticket;
        if (last.span > 0) {
            file(got, source, result.roused);
            result.claimed += last.span;
        }
    } while (last.span >= pmd_burst && result.claimed < most);

    if (began_ns >= known.revisit_at_ns) [[unlikely]] {
        // Only a source that has run dry shows that a first fragment has not come.
        if (result.claimed < most && ring::distance(last.end(), known.limit) > 0 &&
            !from.queue.has_more() && from.rings.filed() == from.queue.claimed()) {
            from.in.try_release(began_ns, result.roused);
        }
        plan_revisit(source);
    } else if (known.revisit_at_ns == never && from.rings.held_back() > 0) [[unlikely]] {
        plan_revisit(source);
    }

    result.paused = result.claimed == 0 && ring::distance(last.first, known.limit) <= 0;
    if (!std::exchange(known.paused, result.paused) && result.paused &&
        from.rings.waiting(known.fullest) > 0) {
        set_.shards_[known.fullest].pauses.add_shared(1);
    }
    return result;
}

void filer::plan_revisit(unsigned source) noexcept {
    const bool holds = set_.sources_[source].rings.held_back() > 0;
    views_[source].revisit_at_ns = holds ? now_ns() + revisit_after_ns : never;
    revisit_at_ns_ = views_[source_to_revisit()].revisit_at_ns;
}

unsigned filer::source_to_revisit() const noexcept {
    return std::ranges::min_element(views_, {}, &view::revisit_at_ns) - views_.begin();
}

/// A pause harms nobody while the source's ring has room, and so a burst loses nothing that RSS
/// would keep. Once a shard has dropped, it goes on dropping until it is half empty. Otherwise the
/// other flows would wait behind a nearly full ring for as long as the overload lasts.
void filer::renew_limit(shard_set::source& from, view& known) const noexcept {
    const bool overloaded = from.overloaded.load(ring::relaxed);
    const bool half_full = set_limit(from, known, !overloaded);
    if (overloaded && !half_full) {
        from.overloaded.store(false, ring::relaxed);
        set_limit(from, known, true);
    } else if (!overloaded && half_full && !set_.options_.always_pause &&
               ring::distance(from.queue.claimed(), known.limit) < pmd_burst &&
               !from.queue.can_wait() && from.queue.backlog() >= from.queue.slots() / 4 * 3) {
        from.overloaded.store(true, ring::relaxed);
        set_limit(from, known, false);
    }
}

/// Returns whether less than half a depth is free, in the budget or in a shard whose patience is
/// not over.
bool filer::set_limit(shard_set::source& from, view& known, bool pauses) const noexcept {
    const std::int64_t now = now_ns();
    std::uint32_t most = 0;
    const auto allowed =
        from.rings.allow([&](unsigned shard, std::uint32_t head, std::uint32_t waiting) {
            sighting& last = known.heads[shard];
            if (last.head != head || last.since_ns == 0) {
                last = {head, now};
            }
            const bool waits = now - last.since_ns < set_.options_.patience.count();
            if (waits && waiting > most) {
                most = waiting;
                known.fullest = shard;
            }
            return waits && pauses;
        });
    known.limit = allowed.limit;
    return most > set_.options_.depth / 2 || allowed.spare < set_.options_.depth / 2;
}

void filer::file(batch claim, unsigned source, shard_bits& roused) noexcept {
    if (set_.positions_) {
        set_.positions_->stamp(claim.packets, claim.ticket.first, source);
    }
    const bool has_fragments = hash(claim.packets, source);
    set_.sources_[source].in.file(claim.ticket, {entries_.data(), claim.packets.size()},
                                  has_fragments, roused);
}

/// Returns whether it left any to be sorted.
[[gnu::flatten]] bool filer::hash(std::span<rte_mbuf*> packets, unsigned source) noexcept {
    const shard_options& options = set_.options_;
    const fragment_context& by = set_.fragments_;
    const key_rule rule = by.rule;
    bool has_fragments = false;
    for (std::size_t i = 0; i < packets.size(); ++i) {
        if (i + prefetch_ahead < packets.size()) {
            rte_prefetch0(rte_pktmbuf_mtod(packets[i + prefetch_ahead], void*));
        }
        rte_mbuf* packet = packets[i];
        if (options.hash) {
            entries_[i] = inlet::entry_for(packet, options.hash(packet, source), options.shards);
        } else if (cursor in{first_segment(packet)}; take_shortcut(in, rule.tunnels)) [[likely]] {
            const unsigned seen_by = in.found.tunnels == 0 ? source : homes::unseen;
            entries_[i] = inlet::entry_for(
                packet, by.homes.hash({in.frame, in.found, rule}, seen_by), options.shards);
        } else if (const std::int64_t hash = hash_unless_fragment(packet, by); hash >= 0) {
            entries_[i] = inlet::entry_for(packet, hash, options.shards);
        } else {
            entries_[i] = {packet, inlet::unsorted};
            has_fragments = true;
        }
    }
    return has_fragments;
}

}  // namespace tutti::flow
