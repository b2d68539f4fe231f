// SPDX-License-Identifier: BSD-3-Clause
// Restoring arrival order with no thread of its own.
//
// A finished batch is parked in the slot of its ticket's first position. Whoever finishes the
// oldest ticket takes the try-lock and delivers the finished prefix.
//
// Invariants
//   1. Every position before `next` has been delivered, in order, one batch at a time.
//   2. Claims stay below limit(), so open tickets never share a slot, and parking cannot fail.
//   3. No batch is stranded: a parker parks, fences and tries the lock, while a holder unlocks,
//      fences and looks again. One of the two sees the other.
//
// A thread stalled with an open ticket, or inside a delivery, holds up all later deliveries, as
// order demands. The others go on until the window is full.
#pragma once

#include <memory>

#include "lib/ring/rx_ring.hpp"
#include "lib/ring/sync.hpp"
#include "lib/ring/try_lock.hpp"

namespace tutti::ring {

/// A ticket completes with at most `span` items, and one `extra` that stands for any more.
/// `deliver(items, extra)` is given both.
template <class T, class Sync = native_sync>
class order_window {
public:
    /// `size` is a power of two.
    explicit order_window(std::uint32_t size, position start = 0)
        : size_{size},
          slots_{std::make_unique<slot[]>(size)},
          items_{std::make_unique<plain<T>[]>(2 * std::size_t{size})},
          next_{start} {}

    /// The position that claims must not reach.
    [[nodiscard]] position limit() const noexcept {
        // [next] Acquire; pairs with advance(). Without it, we could park in a slot that is still
        // being delivered (invariant 2).
        return next_.load(acquire) + size_;
    }

    template <class Deliver>
    void complete(Deliver&& deliver, ticket claim, std::span<T> items, T extra = {}) noexcept {
        // Relaxed: once `next` is at our ticket, only we can move it. [lock] orders the rest.
        if (next_.load(relaxed) == claim.first && delivering_.take()) {
            deliver(items, extra);
            advance(claim.end());
            delivering_.give();
        } else {
            park(claim, items, extra);
        }
        drain_if_due(deliver);
    }

    /// Calls `act()` between two deliveries, unless one is under way. Returns whether it did.
    template <class Deliver, class Act>
    bool try_between(Deliver&& deliver, Act act) noexcept {
        if (!delivering_.take()) {
            return false;
        }
        act();
        delivering_.give();
        drain_if_due(deliver);
        return true;
    }

    /// Delivers all that is parked, passing over open tickets. No other thread may be using the
    /// window, and it is of no use afterwards.
    template <class Deliver>
    void abandon(Deliver&& deliver) noexcept {
        // Relaxed: there is nobody to pair with.
        for (const position end = limit(); distance(next_.load(relaxed), end) > 0;) {
            drain(deliver);
            advance(next_.load(relaxed) + 1);
        }
    }

private:
    template <class U>
    using plain = typename Sync::template plain<U>;

    struct slot {
        typename Sync::template atomic<std::uint32_t> span{0};  // 0 while nothing is parked.
        plain<std::uint32_t> count{};
        plain<T> extra{};
    };

    void park(ticket claim, std::span<T> items, T extra) noexcept {
        slot& parked = slot_at(claim.first);
        std::copy(items.begin(), items.end(), items_at(claim.first));
        parked.count = static_cast<std::uint32_t>(items.size());
        parked.extra = extra;
        // [parked] Release; pairs with the acquire in drain(). It publishes the batch.
        parked.span.store(claim.span, release);
    }

    /// For a thread that has just parked a batch, or given up the lock.
    template <class Deliver>
    void drain_if_due(Deliver& deliver) noexcept {
        for (;;) {
            // [handover] Pairs with this same fence on other threads (invariant 3).
            Sync::fence(seq_cst);
            // Relaxed: a hint that the fence keeps fresh. drain() reads both again.
            if (slot_at(next_.load(relaxed)).span.load(relaxed) == 0 || !delivering_.take()) {
                return;
            }
            drain(deliver);
            delivering_.give();
        }
    }

    template <class Deliver>
    void drain(Deliver& deliver) noexcept {
        // Relaxed: only the lock's holder writes it.
        for (position at = next_.load(relaxed);;) {
            slot& parked = slot_at(at);
            // [parked] Acquire; pairs with park().
            const std::uint32_t span = parked.span.load(acquire);
            if (span == 0) {
                return;
            }
            const std::uint32_t count = parked.count;
            const T extra = parked.extra;
            deliver(std::span<plain<T>>{items_at(at), count}, extra);
            parked.span.store(0, relaxed);  // Ordered by [next].
            at += span;
            advance(at);
        }
    }

    void advance(position to) noexcept {
        // [next] Release; pairs with limit().
        next_.store(to, release);
    }

    slot& slot_at(position at) const noexcept { return slots_[at & (size_ - 1)]; }

    /// A batch that straddles the end runs on into the second half, so it stays contiguous.
    plain<T>* items_at(position at) const noexcept { return &items_[at & (size_ - 1)]; }

    const std::uint32_t size_;
    const std::unique_ptr<slot[]> slots_;
    const std::unique_ptr<plain<T>[]> items_;
    // One line for both, since a delivery writes both.
    alignas(cache_line) try_lock<Sync> delivering_;
    typename Sync::template atomic<position> next_;  // Written by the lock's holder.
};

}  // namespace tutti::ring
