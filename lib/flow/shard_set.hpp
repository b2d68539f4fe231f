// SPDX-License-Identifier: BSD-3-Clause
// The shards that some threads share. Each thread fills them through a filer, and empties them
// through a holder. lib/ring/shard_rings.hpp has the protocol.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include <tutti/reorder_meter.hpp>
#include <tutti/rx_queue.hpp>
#include <tutti/shards.hpp>

#include "lib/flow/inlet.hpp"
#include "lib/stats/counter.hpp"

namespace tutti::flow {

class shard_set {
public:
    /// No thread may be receiving from `queues` now. Throws config_error.
    shard_set(const shard_options& wanted, std::span<const rx_queue> queues, unsigned threads,
              std::optional<std::chrono::nanoseconds> tick = {});
    ~shard_set() { discard(); }

    /// Stands in for the options' `key`. Call it before any filer is made.
    void key_by(key_rule rule) noexcept { fragments_.rule = rule; }

    [[nodiscard]] unsigned size() const noexcept { return options_.shards; }
    [[nodiscard]] bool pinned() const noexcept { return options_.mode == shard_mode::pinned; }
    [[nodiscard]] shard_counters counters(unsigned index) const noexcept;

    /// The packets that all full shards have dropped.
    [[nodiscard]] std::uint64_t dropped() const noexcept;

    /// The packets of that source that wait in a shard, or in all those that any thread could take.
    [[nodiscard]] std::uint32_t waiting(unsigned source, unsigned index) const noexcept;
    [[nodiscard]] std::uint32_t unattended(unsigned source) const noexcept;

    /// If either is true, nothing more will be filed, and the caller can see all that was.
    [[nodiscard]] bool exhausted() const noexcept;
    [[nodiscard]] bool filers_retired() const noexcept;

    /// When the next tick falls due. It is the same moment for every shard and thread.
    [[nodiscard]] std::int64_t tick_after(std::int64_t now) const noexcept;

    /// For a source whose pool has run dry. A shard that has gone unserved for the set's patience
    /// drops some of its oldest packets from there, as `full`, so that the others can receive.
    void shed(unsigned source, std::int64_t now) noexcept;

    /// Frees and counts what waits. No filer or holder may be at work.
    void discard() noexcept;

private:
    friend class filer;
    friend class holder;

    struct source {
        source(rx_queue from, shard_set& set, std::uint32_t budget)
            : queue{std::move(from)},
              rings{set.ready_, set.options_.depth, budget, queue.claimed()},
              in{rings, set.fragments_, set.overflows_, set.options_.depth} {}

        rx_queue queue;
        shard_rings rings;
        inlet in;

        // Whether full shards drop, so that the source's other flows do not. Written by any filer,
        // and only when it changes. Relaxed: a hint, which pairs with nothing.
        std::atomic<bool> overloaded{false};
    };

    struct alignas(ring::cache_line) shard {
        // Written by its holder.
        std::int64_t tick_at_ns = INT64_MAX;
        bool tick_took_turn = false;  // It was let go after a tick, while packets waited.
        unsigned next_source = 0;
        unsigned last_holder = 0;
        std::uint64_t served_when_seen = UINT64_MAX;  // By shed(), and since when.
        std::int64_t seen_at_ns = 0;
        stats::counter served;
        stats::counter moves;
        stats::counter stopped;

        // Written by any filer.
        stats::counter pauses;
    };

    /// For the shard's holder. Frees up to `most` of its packets from there, and returns how many.
    static std::uint32_t free_oldest(source& from, unsigned index, std::uint32_t most) noexcept;

    const shard_options options_;  // With `shards` settled.
    const unsigned threads_;
    const std::optional<std::chrono::nanoseconds> tick_;
    const std::optional<arrival_position> positions_;
    fragment_context fragments_;
    shard_rings::ready_type ready_;
    std::vector<stats::counter> overflows_;  // By shard. Written by any thread.
    std::deque<source> sources_;
    std::vector<shard> shards_;

    // [retired] Release in filer::retire(); pairs with filers_retired().
    std::atomic<unsigned> filers_{0};

    std::vector<std::shared_ptr<const void>> listings_;  // In telemetry.
};

}  // namespace tutti::flow
