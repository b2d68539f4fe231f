// SPDX-License-Identifier: BSD-3-Clause
// Which shards have work, and which are held by a thread. One word has both bits for 32 shards of a
// group, so a thread finds work with one load, and announces a whole claim with one write.
//
//     idle --mark--> ready --take--> held --give--> idle
//                      ^              | mark
//                      +----give-- held and ready
//
// Invariants
//   1. One thread at a time holds a shard, and it sees all that the last holder wrote.
//   2. After a mark, the shard is ready until it is taken, and that holder sees what was marked.
//   3. Marks and gives are writes to the same word, so they need no fence to meet: the marker
//      learns that the shard is free to take, or the holder sees the mark once it has given.
//
// A stalled holder holds up its own shard, and no other.
#pragma once

#include <memory>

#include "lib/ring/shard_layout.hpp"
#include "lib/ring/sync.hpp"

namespace tutti::ring {

template <class Sync = native_sync>
class ready_set {
public:
    explicit ready_set(shard_layout where)
        : layout{std::move(where)}, words_{std::make_unique<word[]>(layout.lines())} {}

    /// Makes `shards` ready. Adds to `roused` those that were idle, of which no thread knows yet.
    void mark(shard_bits shards, shard_bits& roused) noexcept {
        // Each write would wait for its own cache line. This way, several are on their way at once.
        shards.for_each([&](unsigned shard) { __builtin_prefetch(&state_of(shard), 1); });
        while (!shards.empty()) {
            const unsigned line = layout.place_of(shards.first()).line;
            const std::uint32_t some = layout.extract(line, shards);
            // [ready] Release; pairs with take(). Without it, a holder could clear this mark and
            // yet miss the work (invariant 2).
            const std::uint64_t before = words_[line].state.fetch_or(some, release);
            layout.insert(line, some & ~(before | before >> held_shift), roused);
        }
    }

    /// Adds to `found` the shards of that group that are ready and not held.
    void find_takeable(unsigned group, shard_bits& found) const noexcept {
        for (unsigned line = group; line < layout.lines(); line += layout.groups) {
            // Relaxed: take() checks it, and it is no older than our own last mark or give.
            layout.insert(line, takeable_in(words_[line].state.load(relaxed)), found);
        }
    }

    [[nodiscard]] bool is_takeable(unsigned shard) const noexcept {
        // Relaxed: a hint, which take() checks.
        return (takeable_in(state_of(shard).load(relaxed)) & bit_of(shard)) != 0;
    }

    /// False unless the shard was takeable.
    [[nodiscard]] bool take(unsigned shard) noexcept {
        auto& state = state_of(shard);
        const std::uint64_t ready = bit_of(shard);
        // Relaxed: the CAS checks it.
        for (std::uint64_t seen = state.load(relaxed); (takeable_in(seen) & ready) != 0;) {
            const std::uint64_t taken = (seen & ~ready) | ready << held_shift;
            // [held] Acquire; pairs with give() (invariant 1), and with [ready] in mark().
            if (state.compare_exchange_strong(seen, taken, acquire, relaxed)) {
                return true;
            }
        }
        return false;
    }

    /// The shard stays ready if it is `unfinished`. Try to take it again afterwards.
    void give(unsigned shard, bool unfinished) noexcept {
        auto& state = state_of(shard);
        const std::uint64_t ready = bit_of(shard);
        if (unfinished) {
            state.fetch_or(ready, relaxed);  // Ordered by [held].
        }
        // [held] Release; pairs with take().
        state.fetch_and(~(ready << held_shift), release);
    }

    const shard_layout layout;

private:
    static constexpr unsigned held_shift = shard_layout::widest;

    struct alignas(cache_line) word {
        typename Sync::template atomic<std::uint64_t> state{0};  // Written by any thread.
    };

    static std::uint32_t takeable_in(std::uint64_t state) noexcept {
        return static_cast<std::uint32_t>(state & ~(state >> held_shift));
    }

    auto& state_of(unsigned shard) const noexcept {
        return words_[layout.place_of(shard).line].state;
    }

    std::uint64_t bit_of(unsigned shard) const noexcept {
        return std::uint64_t{1} << layout.place_of(shard).index;
    }

    const std::unique_ptr<word[]> words_;
};

}  // namespace tutti::ring
