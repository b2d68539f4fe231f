// SPDX-License-Identifier: BSD-3-Clause
// Whether one thread's loop drains one rte_ring. A dequeue is inlined into the program, so all that
// can be seen is the ring's consumer index, and when it moves.
//
// A move during the loop's turn is put down to the loop, until both of these show otherwise:
//   - The index moves while the thread is inside our call, so another thread drains the ring.
//   - If the ring may have several consumers, the loop must also have taken a turn in which entries
//     waited and none was taken.
#pragma once

#include <cstdint>
#include <utility>

namespace tutti::preload {

struct ring_reading {
    std::uint32_t taken = 0;  ///< The consumer index.
    bool has_entries = false;
    bool single_consumer = false;
};

class ring_witness {
public:
    /// At the end of the loop's turn. Whether the loop seems to have drained the ring in it.
    bool drained(ring_reading now) noexcept {
        const bool moved = std::exchange(taken_, now.taken) != now.taken;
        passed_over_ = passed_over_ || (had_entries_ && !moved);
        return moved && !(others_drain_ && (now.single_consumer || passed_over_));
    }

    /// As the loop's next turn begins.
    void resume(ring_reading now, bool slept) noexcept {
        if (std::exchange(taken_, now.taken) != now.taken) {
            others_drain_ = true;
        } else if (slept && had_entries_ && now.has_entries) {
            forget();  // Whoever drained it does not now, so it may have passed to this loop.
        }
        had_entries_ = now.has_entries;
        if (slept && ++sleeps_ % proof_lasts == 0) {
            forget();
        }
    }

private:
    static constexpr unsigned proof_lasts = 1024;  // In sleeps. A new proof takes microseconds.

    void forget() noexcept { others_drain_ = passed_over_ = false; }

    std::uint32_t taken_ = 0;
    std::uint16_t sleeps_ = 0;
    bool had_entries_ = false;
    bool others_drain_ = false;
    bool passed_over_ = false;
};

}  // namespace tutti::preload
