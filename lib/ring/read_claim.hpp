// SPDX-License-Identifier: BSD-3-Clause
// Read, then claim: the protocol for rings whose slots hand over a buffer.
//
//      claimed                        posted                 claimed + slots
//         | complete | with the producer |  free: to be armed  |
//
// A consumer copies complete entries to its own stack, then wins them with one CAS on `claimed`.
// The slots are free at that instant. Arming them again is a separate step, behind a try-lock.
//
// Invariants
//   1. claimed <= posted <= claimed + slots.
//   2. A scan never passes `posted`, so a done mark left from the last lap is never believed.
//   3. Refill rewrites only the slots of positions below `claimed`. So a CAS that succeeds proves
//      that the copy was not disturbed, and one that fails throws the copy away.
//
// A thread stalled in claim(), or after it, holds up nobody. One stalled inside refill()'s lock
// holds up arming: the others go on until they have claimed all that was posted.
#pragma once

#include <utility>

#include "lib/ring/rx_ring.hpp"
#include "lib/ring/sync.hpp"
#include "lib/ring/try_lock.hpp"

namespace tutti::ring {

template <class Sync = native_sync>
class read_claim {
public:
    /// The first `armed` positions from `start` are already with the producer.
    read_claim(std::uint32_t slots, std::uint32_t armed, position start = 0) noexcept
        : slots_{slots}, claimed_{start}, posted_{start + armed} {}

    /// Wins up to `room.size()` entries and leaves them in `room`. Lock-free.
    template <rx_ring Ring>
    ticket claim(Ring& ring, std::span<typename Ring::entry> room,
                 claim_limit limit = {}) noexcept {
        // A stale `first` may be more than a lap behind `posted`.
        const std::size_t most = std::min<std::size_t>(room.size(), slots_);
        // Relaxed: the CAS checks this value, and [posted] orders the reads of the slots.
        position first = claimed_.load(relaxed);
        for (;;) {
            const std::uint32_t count = ring.ready(first, claimable(first, posted(), limit, most));
            // If `first` was claimed meanwhile, its slots say nothing about what waits now, and a
            // copy of them would be wasted. A scan is where a claim misses the cache, so most races
            // are lost by this point.
            if (const position scanned = std::exchange(first, claimed()); first != scanned) {
                continue;
            }
            if (count == 0) {
                return {first, 0};
            }
            ring.read(first, room.first(count));
            // [claimed] Release; pairs with the acquire in refill(). Without it, our reads could
            // see the slots as the next lap leaves them (invariant 3).
            if (claimed_.compare_exchange_strong(first, first + count, release, relaxed)) {
                return {first, count};
            }
        }
    }

    /// Arms the free slots if there are at least `batch`, and no other thread is doing so. Call it
    /// with every claim, an empty one too, or a ring that filled up could stay unarmed for good.
    template <rx_ring Ring>
    std::uint32_t refill(Ring& ring, std::uint32_t batch) noexcept {
        if (distance(posted_.load(relaxed), claimed() + slots_) < batch || !refilling_.take()) {
            return 0;  // Relaxed: a hint. The values are read again under the lock.
        }
        // Relaxed: only the lock's holder writes it.
        const position from = posted_.load(relaxed);
        // [claimed] Acquire; pairs with the CAS in claim().
        const position end = claimed_.load(acquire) + slots_;
        const std::uint32_t armed = ring.arm(from, claimable(from, end, {}, slots_));
        if (armed > 0) {
            // [posted] Release; pairs with posted(). Without it, a scan could see the new bound
            // with the last lap's done marks (invariant 2).
            posted_.store(from + armed, release);
            ring.publish(from + armed);
        }
        refilling_.give();
        return armed;
    }

    /// An estimate of the entries that wait.
    template <rx_ring Ring>
    std::uint32_t backlog(Ring& ring) const noexcept {
        const position first = claimed();
        return complete_run(ring, first, claimable(first, posted(), {}, slots_));
    }

    /// Starts again at the present position. No other thread may be using the ring.
    void restart(std::uint32_t armed) noexcept {
        posted_.store(claimed() + armed, relaxed);  // Relaxed: there is nobody to pair with.
    }

    [[nodiscard]] position claimed() const noexcept {
        return claimed_.load(relaxed);  // Relaxed: no data is read on the strength of it.
    }

    [[nodiscard]] position posted() const noexcept {
        // [posted] Acquire; pairs with the store in refill().
        return posted_.load(acquire);
    }

private:
    using cursor = typename Sync::template atomic<position>;

    const std::uint32_t slots_;

    // One line for all three: a claim reads both cursors, and its winner is the next to refill.
    alignas(cache_line) cursor claimed_;  // Written by any consumer, by CAS.
    cursor posted_;                       // Written by the refiller.
    try_lock<Sync> refilling_;
};

static_assert(sizeof(read_claim<>) == 2 * cache_line, "a claim moves one line of the protocol's");

}  // namespace tutti::ring
