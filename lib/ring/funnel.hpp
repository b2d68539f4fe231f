// SPDX-License-Identifier: BSD-3-Clause
// Many senders into a sink that only one thread at a time may call, such as a TX queue.
//
// Whoever takes the try-lock passes on what is staged, then its own items. A thread that finds the
// lock taken reserves slots with a CAS, fills them, and leaves them to the holder.
//
// Invariants
//   1. head <= tail <= head + slots. A slot is null unless it has been filled and not passed on.
//   2. A thread's items bypass the stage only if all that it staged before has been passed on.
//   3. No item is stranded: a stager fills, fences and tries the lock, while a holder unlocks,
//      fences and looks again. One of the two sees the other.
//
// A thread stalled inside the sink, or between reserving and filling, holds up what is staged
// behind it. The others go on until the stage is full, and then keep their items.
#pragma once

#include <array>
#include <memory>
#include <utility>

#include "lib/ring/rx_ring.hpp"
#include "lib/ring/sync.hpp"
#include "lib/ring/try_lock.hpp"

namespace tutti::ring {

/// `T` is a pointer, and items are never null. `sink(span)` takes a prefix and returns its length.
template <class T, class Sync = native_sync>
class funnel {
public:
    /// `slots` is a power of two.
    explicit funnel(std::uint32_t slots, position start = 0)
        : slots_{slots}, stage_{std::make_unique<slot[]>(slots)}, head_{start}, tail_{start} {}

    /// Takes a prefix of `items`, to pass on now or later, and returns its length.
    template <class Sink>
    std::uint32_t send(Sink&& sink, std::span<T> items) noexcept {
        std::uint32_t taken = 0;
        bool direct = false;
        if (sending_.take() || relieve()) {
            direct = drain(sink) == outcome::emptied;
            taken = direct ? sink(items) : 0;
            sending_.give();
        }
        if (!direct) {
            taken = stage(items);
        }
        flush(sink);
        return taken;
    }

    /// Passes on what is staged. False if the sink refused some, which another call must retry.
    template <class Sink>
    bool flush(Sink&& sink) noexcept {
        for (;;) {
            // [handover] Pairs with this same fence on other threads (invariant 3).
            Sync::fence(seq_cst);
            // Relaxed: a hint that the fence keeps fresh. drain() reads both again.
            if (slot_at(head_.load(relaxed)).load(relaxed) == nullptr || !sending_.take()) {
                return true;
            }
            const bool refused = drain(sink) == outcome::refused;
            sending_.give();
            if (refused) {
                return false;
            }
        }
    }

    /// Runs `action` in place of the sink, unless the sink is busy. Follow it with flush(): a
    /// sender may have left its items to us.
    template <class Action>
    bool try_exclusive(Action&& action) noexcept {
        if (!sending_.take()) {
            return false;
        }
        action();
        sending_.give();
        return true;
    }

private:
    using slot = typename Sync::template atomic<T>;
    enum class outcome { emptied, unfilled, refused };
    static constexpr std::uint32_t chunk = 32;  // Items per call of the sink: a PMD's usual burst.

    static constexpr std::int64_t crowded = 2 * chunk;
    static constexpr unsigned most_tries = 4096;  // Some microseconds, which a chunk takes at most.

    /// A holder that is falling behind would be kept here for good, away from its own work. So we
    /// stage nothing more while it is seen to move, and take its place. True if we have the lock.
    bool relieve() noexcept {
        // Relaxed, all: hints, on whose strength nothing is read.
        const position end = tail_.load(relaxed);
        position seen = head_.load(relaxed);
        if (distance(seen, end) < crowded) {
            return false;
        }
        for (unsigned tries = 0; tries < most_tries && distance(end, seen) < crowded; ++tries) {
            if (sending_.take()) {
                return true;
            }
            const position now = head_.load(relaxed);
            tries = std::exchange(seen, now) == now ? tries : 0;
        }
        return false;
    }

    std::uint32_t stage(std::span<T> items) noexcept {
        // Relaxed, here and in the CAS: it only picks the slots' owner.
        position first = tail_.load(relaxed);
        std::uint32_t count = 0;
        do {
            // [head] Acquire; pairs with the store in drain(). Without it, the null that empties
            // a slot could land on top of our item.
            count = claimable(first, head_.load(acquire) + slots_, {}, items.size());
        } while (count > 0 &&
                 !tail_.compare_exchange_strong(first, first + count, relaxed, relaxed));
        for (std::uint32_t i = 0; i < count; ++i) {
            // [item] Release; pairs with the acquire in drain(). It publishes what the item holds.
            slot_at(first + i).store(items[i], release);
        }
        return count;
    }

    /// Passes on what was reserved before this call, so that other senders cannot keep us here.
    template <class Sink>
    outcome drain(Sink& sink) noexcept {
        // Relaxed: our own reservations are always visible to us, and only the holder moves head.
        const position end = tail_.load(relaxed);
        position at = head_.load(relaxed);
        while (distance(at, end) > 0) {
            std::array<T, chunk> items;
            std::uint32_t filled = 0;
            for (const std::uint32_t most = claimable(at, end, {}, chunk); filled < most;
                 ++filled) {
                // [item] Acquire; pairs with the store in stage().
                items[filled] = slot_at(at + filled).load(acquire);
                if (items[filled] == nullptr) {
                    break;
                }
            }
            if (filled == 0) {
                return outcome::unfilled;
            }
            const std::uint32_t taken = sink(std::span<T>{items.data(), filled});
            for (std::uint32_t i = 0; i < taken; ++i) {
                slot_at(at++).store(nullptr, relaxed);  // Ordered by [head].
            }
            // [head] Release; pairs with the acquire in stage().
            head_.store(at, release);
            if (taken < filled) {
                return outcome::refused;
            }
        }
        return outcome::emptied;
    }

    slot& slot_at(position at) const noexcept { return stage_[at & (slots_ - 1)]; }

    const std::uint32_t slots_;
    const std::unique_ptr<slot[]> stage_;
    // One line for all three, since every send reads them all.
    alignas(cache_line) try_lock<Sync> sending_;
    typename Sync::template atomic<position> head_;  // Written by the lock's holder.
    typename Sync::template atomic<position> tail_;  // Written by any sender, by CAS.
};

}  // namespace tutti::ring
