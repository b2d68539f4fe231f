// SPDX-License-Identifier: BSD-3-Clause
// The hand-over of queues between threads.
//
// Threads stand in a circle, and each queue has its home at one of them. A thread is on duty while
// its lease runs: the lease is the time by which it promises to be back. It owns the queues of its
// own home, and of each home that follows, up to the next thread on duty.
//
//     thread     0      1      2      3
//     lease      runs   none   runs   lapsed
//     owner      0      0      2      2
//
// So nobody takes a queue, and nobody gives one. A thread resigns, or stalls until its lease
// lapses, and the thread before it finds that out. When it renews the lease, its queues come home.
//
// Invariants
//   1. Whatever the leases say at one time, each home has exactly one owner, if any lease runs.
//   2. Threads that resign at once never leave fewer on duty than they were told to keep.
//   3. A thread that has seen changes() move sees the lease that moved it. One that has not is
//      wrong only until its tenure ends.
//
// For that long, two threads may own a queue. That is safe, since any thread may claim from any
// queue: ownership only keeps its cache lines and its order in one place. A thread stalled anywhere
// holds up its own queues until its lease lapses, and nobody else's.
#pragma once

#include <cstdint>
#include <memory>

#include "lib/ring/sync.hpp"

namespace tutti::ring {

template <class Sync = native_sync>
class leases {
public:
    /// What one thread owns.
    struct tenure {
        unsigned homes = 0;         ///< Its own, and those that follow.
        std::int64_t until = 0;     ///< When the next thread's lease lapses. Survey again then.
        std::uint32_t changes = 0;  ///< Survey again, too, once changes() is no longer this.
    };

    explicit leases(unsigned threads)
        : threads_{threads}, lines_{std::make_unique<line[]>(threads)} {}

    /// Puts the thread on duty, or keeps it there.
    void renew(unsigned thread, std::int64_t now, std::int64_t until) noexcept {
        const bool was_running = lease_of(thread) > now;
        lines_[thread].until.store(until, relaxed);  // Ordered by [changes].
        if (!was_running) {
            announce();
        }
    }

    /// Takes the thread off duty, unless that would leave fewer than `keep`. Returns whether it
    /// did.
    bool resign(unsigned thread, std::int64_t now, unsigned keep) noexcept {
        const std::int64_t held = lease_of(thread);
        lines_[thread].until.store(0, relaxed);  // Ordered by [resign] and [changes].
        // [resign] Pairs with this same fence on other threads. Without it, the last two could each
        // count the other, and both go (invariant 2).
        Sync::fence(seq_cst);
        const bool spare = on_duty(now) >= keep;
        if (!spare) {
            lines_[thread].until.store(held, relaxed);  // Ordered by [changes].
        }
        announce();
        return spare;
    }

    /// For a thread on duty. It reads one line that another thread still writes.
    [[nodiscard]] tenure survey(unsigned thread, std::int64_t now) const noexcept {
        // [changes] Acquire; pairs with announce(). Without it, we could keep the new count with
        // the old leases, and never look again (invariant 3).
        tenure found{1, 0, changes_.load(acquire)};
        while ((found.until = lease_of((thread + found.homes) % threads_)) <= now &&
               found.homes < threads_) {
            ++found.homes;
        }
        return found;
    }

    [[nodiscard]] unsigned on_duty(std::int64_t now) const noexcept {
        unsigned count = 0;
        for (unsigned thread = 0; thread < threads_; ++thread) {
            count += lease_of(thread) > now ? 1 : 0;
        }
        return count;
    }

    [[nodiscard]] bool runs(unsigned thread, std::int64_t now) const noexcept {
        return lease_of(thread) > now;
    }

    /// Counts the threads that have come on duty or left it. It is cheap enough for every poll.
    [[nodiscard]] std::uint32_t changes() const noexcept {
        return changes_.load(relaxed);  // Relaxed: a hint to survey.
    }

private:
    struct alignas(cache_line) line {
        typename Sync::template atomic<std::int64_t> until{0};  // Written by its own thread.
    };

    [[nodiscard]] std::int64_t lease_of(unsigned thread) const noexcept {
        return lines_[thread].until.load(relaxed);  // Relaxed: no data is read on its strength.
    }

    void announce() noexcept {
        // [changes] Release; pairs with survey().
        changes_.fetch_add(1, release);
    }

    const unsigned threads_;
    const std::unique_ptr<line[]> lines_;
    alignas(cache_line) typename Sync::template atomic<std::uint32_t> changes_{0};
};

}  // namespace tutti::ring
