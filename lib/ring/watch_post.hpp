// SPDX-License-Identifier: BSD-3-Clause
// One thread watches the queues of those that sleep, where no packet may change threads.
//
// Each thread has a seat. Its queues are its own, at no cost, until it entrusts them as it goes to
// sleep. From then until it takes them back, another thread may visit them. One word names the
// thread that holds the post, and the time by which that promises to look again.
//
// Invariants
//   1. A seat's queues are in one thread's hands at a time, and each sees what the last one wrote.
//   2. A thread that entrusts its queues while the watcher leaves either finds the post vacant, or
//      is found by that watcher's visits. So one of the two can see to it that somebody watches.
//
// A watcher that stalls holds the post only until its time has passed. If it stalls in a visit, it
// keeps that one seat's thread waiting.
#pragma once

#include <array>
#include <cstdint>
#include <tuple>

#include "lib/ring/try_lock.hpp"

namespace tutti::ring {

template <unsigned Seats, class Sync = native_sync>
class watch_post {
public:
    watch_post() noexcept {
        for (seat_lock& each : seats_) {
            std::ignore = each.take();
        }
    }

    /// Returns whether another thread holds the post. Either way, take_back() comes next.
    [[nodiscard]] bool entrust(unsigned seat, std::int64_t now) noexcept {
        seats_[seat].give();
        // [vacancy] Pairs with the fence in leave() (invariant 2).
        Sync::fence(seq_cst);
        return is_held(now);
    }

    /// False during a visit.
    [[nodiscard]] bool take_back(unsigned seat) noexcept { return seats_[seat].take(); }

    /// Calls `look()` if that seat's queues are entrusted, and returns whether it did.
    template <class Look>
    bool visit(unsigned seat, Look look) noexcept {
        if (!seats_[seat].take()) {
            return false;
        }
        look();
        seats_[seat].give();
        return true;
    }

    [[nodiscard]] bool is_held(std::int64_t now) const noexcept {
        return (post_.load(relaxed) & ~seat_bits) > now;  // Relaxed: [vacancy] or [lock] orders it.
    }

    /// Whoever held the post finds that out when it next renews.
    void take(unsigned seat, std::int64_t until) noexcept {
        post_.exchange((until & ~seat_bits) | seat, relaxed);  // Relaxed: it publishes nothing.
    }

    /// False if another thread has taken the post since.
    [[nodiscard]] bool renew(unsigned seat, std::int64_t until) noexcept {
        // Relaxed, both: as in take().
        std::int64_t seen = post_.load(relaxed);
        return (seen & seat_bits) == seat &&
               post_.compare_exchange_strong(seen, (until & ~seat_bits) | seat, relaxed, relaxed);
    }

    /// A watcher ends with this, even if it has lost the post: its visit may have hidden a seat
    /// from the next one. If it returns true, the caller must wake a thread that it can visit, if
    /// any.
    [[nodiscard]] bool leave(unsigned seat, std::int64_t now) noexcept {
        std::ignore = renew(seat, 0);
        // [vacancy] Pairs with the fence in entrust(), and with this one on another thread.
        Sync::fence(seq_cst);
        return !is_held(now);
    }

private:
    static constexpr std::int64_t seat_bits = 0x3ff;  // In place of a time's last microsecond.
    static_assert(Seats <= seat_bits + 1);

    struct alignas(cache_line) seat_lock : try_lock<Sync> {};

    std::array<seat_lock, Seats> seats_;
    alignas(cache_line) typename Sync::template atomic<std::int64_t> post_{0};
};

}  // namespace tutti::ring
