// SPDX-License-Identifier: BSD-3-Clause
#include "lib/flow/shard_set.hpp"

#include <algorithm>
#include <bit>
#include <random>
#include <string>
#include <utility>

#include <rte_mbuf.h>

#include <tutti/error.hpp>

#include "lib/base/clock.hpp"
#include "lib/base/telemetry.hpp"

namespace tutti::flow {
namespace {

using std::to_string;

static_assert(max_shards == shard_bits::size);

// Two heavy flows then seldom meet in one shard, and a claim still gives each shard a burst.
constexpr unsigned shards_for_each_thread = 8;
constexpr std::uint32_t max_depth = 1U << 16U;

struct shard_kind {
    static constexpr const char* name = "shard";
    static constexpr const char* subject = "shard";
};

shard_options settled(shard_options options, unsigned threads) {
    const bool pinned = options.mode == shard_mode::pinned;
    if (options.mode > shard_mode::pinned || options.key > flow_scope::hosts) {
        throw config_error("shard mode " + to_string(static_cast<int>(options.mode)) +
                           " or flow key " + to_string(static_cast<int>(options.key)) +
                           " does not exist; use balanced or pinned, and inner, outer or hosts");
    }
    if (options.shards == 0) {
        options.shards = pinned ? threads : std::min(shards_for_each_thread * threads, max_shards);
    }
    if (pinned && options.shards != threads) {
        throw config_error(to_string(options.shards) + " shards cannot be pinned to " +
                           to_string(threads) +
                           " threads, one to each; leave the count out, or use balanced");
    }
    if (options.shards > max_shards) {
        throw config_error(to_string(options.shards) + " shards are past the limit of " +
                           to_string(max_shards) + "; use fewer");
    }
    if (!std::has_single_bit(options.depth) || options.depth > max_depth) {
        throw config_error("a shard depth of " + to_string(options.depth) +
                           " is not a power of two up to " + to_string(max_depth) + "; try 1024");
    }
    if (options.patience.count() < 0) {
        throw config_error("a shard's patience of " + to_string(options.patience.count()) +
                           "ns is negative; use 0 to drop at once");
    }
    return options;
}

/// With no homes to go by, groups still keep the sources' threads off each other's cache lines.
ring::shard_layout layout_for(const homes& chosen, unsigned shards, unsigned threads,
                              unsigned sources) {
    return {shards,
            chosen.groups() > 1 ? chosen.groups() : std::gcd(std::gcd(shards, threads), sources)};
}

/// Only a shard that some thread holds can fill, so a depth for each thread needs no enforcing.
std::uint32_t budget_for(std::uint32_t depth, unsigned threads, unsigned sources) noexcept {
    const unsigned depths = shard_depths(threads, sources);
    return depths < threads ? depths * depth : UINT32_MAX;
}

std::uint64_t random_seed() {
    std::random_device entropy;
    return std::uniform_int_distribution<std::uint64_t>{}(entropy);
}

telemetry::listing list(const shard_set& set, unsigned index) {
    return telemetry::table<shard_kind>::add([&set, index](telemetry::reply& out) {
        const shard_counters counts = set.counters(index);
        out.add("index", index);
        out.add("mode", std::string{set.pinned() ? "pinned" : "balanced"});
        out.add("served", counts.served);
        out.add("waiting", counts.waiting);
        out.add("full", counts.full);
        out.add("stopped", counts.stopped);
        out.add("pauses", counts.pauses);
        out.add("moves", counts.moves);
    });
}

}  // namespace

shard_set::shard_set(const shard_options& wanted, std::span<const rx_queue> queues,
                     unsigned threads, std::optional<std::chrono::nanoseconds> tick)
    : options_{settled(wanted, threads)},
      threads_{threads},
      tick_{tick},
      positions_{wanted.stamp_positions ? std::optional{arrival_position{}} : std::nullopt},
      fragments_{key_rule::of(options_.key), random_seed(), datagram_table{},
                 options_.hash ? homes{} : homes{queues, std::gcd(size(), threads)}},
      ready_{layout_for(fragments_.homes, size(), threads, queues.size())},
      overflows_(size()),
      shards_(size()) {
    for (const rx_queue& queue : queues) {
        sources_.emplace_back(queue, *this, budget_for(options_.depth, threads, queues.size()));
    }
    for (unsigned index = 0; index < size(); ++index) {
        shards_[index].tick_at_ns = tick_after(now_ns());
        shards_[index].last_holder = index % threads;
        listings_.push_back(list(*this, index));
    }
}

shard_counters shard_set::counters(unsigned index) const noexcept {
    const shard& own = shards_[index];
    shard_counters counts{.served = own.served.get(),
                          .full = overflows_[index].get(),
                          .stopped = own.stopped.get(),
                          .pauses = own.pauses.get(),
                          .moves = own.moves.get()};
    for (const source& each : sources_) {
        counts.waiting += each.rings.waiting(index);
    }
    return counts;
}

std::uint64_t shard_set::dropped() const noexcept {
    std::uint64_t packets = 0;
    for (const stats::counter& each : overflows_) {
        packets += each.get();
    }
    return packets;
}

std::uint32_t shard_set::waiting(unsigned source, unsigned index) const noexcept {
    return sources_[source].rings.waiting(index);
}

std::uint32_t shard_set::unattended(unsigned source) const noexcept {
    std::uint32_t packets = 0;
    for (unsigned index = 0; index < size(); ++index) {
        // In this order, or it would read the cache lines of groups that the source does not feed.
        const std::uint32_t some = waiting(source, index);
        packets += some > 0 && ready_.is_takeable(index) ? some : 0;
    }
    return packets;
}

bool shard_set::exhausted() const noexcept {
    return std::ranges::all_of(sources_, [](const source& each) {
        return each.queue.exhausted() && each.rings.filed() == each.queue.claimed() &&
               each.rings.held_back() == 0;
    });
}

bool shard_set::filers_retired() const noexcept {
    return filers_.load(ring::acquire) == 0;
}

std::int64_t shard_set::tick_after(std::int64_t now) const noexcept {
    const std::int64_t period = tick_ ? std::max<std::int64_t>(tick_->count(), 1) : INT64_MAX;
    return now - now % period + period;
}

std::uint32_t shard_set::free_oldest(source& from, unsigned index, std::uint32_t most) noexcept {
    const std::uint32_t count = std::min(from.rings.readable(index), most);
    for (std::uint32_t freed = 0; freed < count; ++freed) {
        rte_mbuf* packet = nullptr;
        from.rings.read(index, {&packet, 1});
        rte_pktmbuf_free(packet);
    }
    return count;
}

void shard_set::shed(unsigned source, std::int64_t now) noexcept {
    constexpr std::uint32_t enough_to_refill = 64;
    for (unsigned index = 0; index < size(); ++index) {
        if (waiting(source, index) == 0 || !ready_.take(index)) {
            continue;
        }
        shard& own = shards_[index];
        if (std::exchange(own.served_when_seen, own.served.get()) != own.served.get()) {
            own.seen_at_ns = now;
        } else if (now - own.seen_at_ns >= options_.patience.count()) {
            overflows_[index].add_shared(free_oldest(sources_[source], index, enough_to_refill));
        }
        ready_.give(index, true);
    }
}

void shard_set::discard() noexcept {
    for (source& each : sources_) {
        for (unsigned index = 0; index < size(); ++index) {
            shards_[index].stopped.add(free_oldest(each, index, max_depth));
        }
    }
}

}  // namespace tutti::flow
