// SPDX-License-Identifier: BSD-3-Clause
#include "lib/flow/holder.hpp"

#include <algorithm>
#include <utility>

#include <rte_mbuf.h>

#include "lib/base/clock.hpp"

namespace tutti::flow {
namespace {

/// For packets that another core has claimed. They are fetched for writing, since this core will
/// free them and use them again, which would otherwise cost each line a second round trip.
void fetch(std::span<rte_mbuf*> packets) noexcept {
    constexpr unsigned line = RTE_CACHE_LINE_MIN_SIZE;
    const auto two_lines = [](const void* from) {
        __builtin_prefetch(from, 1);
        __builtin_prefetch(static_cast<const char*>(from) + line, 1);
    };
    std::ranges::for_each(packets, two_lines);
    for (const rte_mbuf* packet : packets) {
        two_lines(rte_pktmbuf_mtod(packet, const void*));
    }
}

}  // namespace

holder::holder(shard_set& set, unsigned thread) : set_{set}, thread_{thread} {
    for (unsigned shard = 0; shard < set.size(); ++shard) {
        if (!set.pinned() || shard == thread) {
            allowed_.add(shard);
        }
    }
    for (const shard_set::source& each : set.sources_) {
        no_strays_at_.push_back(each.rings.filed() - 1);
    }
}

void holder::follow(unsigned source, bool brought_packets, const shard_bits& roused) noexcept {
    constexpr unsigned claims_between_looks = 16;
    if (set_.pinned()) {
        return;
    }
    const unsigned groups = set_.ready_.layout.groups;
    to_try_.add(roused);
    set_.ready_.find_takeable(source < groups ? source : source % groups, to_try_);
    if (groups > 1 && (!brought_packets || ++claims_ % claims_between_looks == 0)) {
        find_strays(source);
    }
}

/// Whoever rouses a shard tries it, but that thread may have stalled or left. This reads only the
/// source's own rings, which no other core writes unless packets do cross over.
void holder::find_strays(unsigned source) noexcept {
    const shard_rings& rings = set_.sources_[source].rings;
    const position filed = rings.filed();
    if (std::exchange(no_strays_at_[source], filed) == filed) {
        return;
    }
    for (unsigned shard = 0; shard < set_.size(); ++shard) {
        if (rings.waiting(shard) > 0) {
            to_try_.add(shard);
            no_strays_at_[source] = filed - 1;
        }
    }
}

std::optional<holder::portion> holder::next(std::span<rte_mbuf*> room) noexcept {
    while (shard_ == none || !find_packets()) {
        give();
        if (!take()) {
            return std::nullopt;
        }
        if (tick_due()) {
            return portion{{}, 0, shard_};
        }
    }
    const std::span packets = room.first(std::min<std::size_t>(room.size(), unread_));
    set_.sources_[source_].rings.read(shard_, packets);
    if (set_.threads_ > 1 && !is_at_home()) {
        fetch(packets);
    }
    unread_ -= packets.size();
    set_.shards_[shard_].served.add(packets.size());
    return portion{packets, source_, shard_};
}

/// Whether the packets that it is reading were most likely claimed by this thread.
bool holder::is_at_home() const noexcept {
    return set_.ready_.layout.groups == set_.threads_ && source_ % set_.threads_ == thread_;
}

/// It goes on where the last holder stopped, so that turns which are cut short starve no source.
bool holder::find_packets() noexcept {
    unsigned& next = set_.shards_[shard_].next_source;
    const std::size_t sources = set_.sources_.size();
    for (; unread_ == 0 && sources_seen_ < sources; ++sources_seen_) {
        source_ = std::exchange(next, next + 1 < sources ? next + 1 : 0);
        unread_ = set_.sources_[source_].rings.readable(shard_);
    }
    return unread_ > 0;
}

bool holder::has_packets() const noexcept {
    return std::ranges::any_of(set_.sources_,
                               [&](const auto& each) { return each.rings.readable(shard_) > 0; });
}

void holder::give() noexcept {
    if (shard_ == none) {
        return;
    }
    const bool cut_short = unread_ > 0 || sources_seen_ < set_.sources_.size();
    const bool unfinished = cut_short && has_packets();
    set_.shards_[shard_].tick_took_turn = unfinished && sources_seen_ == 0;
    to_try_.add(shard_);  // It may have been marked meanwhile.
    set_.ready_.give(std::exchange(shard_, none), unfinished);
    sources_seen_ = unread_ = 0;
}

bool holder::take() noexcept {
    for (unsigned own = thread_; own < set_.size(); own += set_.threads_) {
        const unsigned shard = next_own_;
        next_own_ = shard + set_.threads_ < set_.size() ? shard + set_.threads_ : thread_;
        if (try_take(shard)) {
            return true;
        }
    }
    while (!to_try_.empty()) {
        if (try_take(to_try_.first())) {
            return true;
        }
    }
    return false;
}

bool holder::try_take(unsigned shard) noexcept {
    to_try_.remove(shard);
    if (!set_.ready_.take(shard)) {
        return false;
    }
    shard_ = shard;
    if (shard_set::shard& taken = set_.shards_[shard]; taken.last_holder != thread_) {
        taken.last_holder = thread_;
        taken.moves.add(1);
    }
    return true;
}

bool holder::tick_due() noexcept {
    shard_set::shard& own = set_.shards_[shard_];
    if (!set_.tick_ || std::exchange(own.tick_took_turn, false)) {
        return false;
    }
    const std::int64_t now = now_ns();
    if (now < own.tick_at_ns) {
        return false;
    }
    own.tick_at_ns = set_.tick_after(now);
    return true;
}

void holder::mark_all() noexcept {
    shard_bits roused;
    set_.ready_.mark(allowed_, roused);
    try_all();
}

}  // namespace tutti::flow
