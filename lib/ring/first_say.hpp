// SPDX-License-Identifier: BSD-3-Clause
// A small value that begins as a guess, and that the first thread to need it settles for good.
//
// Invariant: every thread that finds it settled, or settles it, gets the same value.
//
// Every access is relaxed, since the value publishes nothing else. A stalled thread holds up
// nobody.
#pragma once

#include <cstdint>

#include "lib/ring/sync.hpp"

namespace tutti::ring {

template <class Sync = native_sync>
class first_say {
public:
    /// Below 32,768. No other thread may be using it yet.
    void guess(std::uint16_t value) noexcept { word_.store(value | unsettled, relaxed); }

    /// If it is not yet settled, this proposes `choose(guess)`. It then calls `won(guess, chosen)`
    /// if no other thread was first.
    template <class Choose, class Won>
    [[nodiscard]] std::uint16_t get(Choose choose, Won won) noexcept {
        std::uint16_t seen = word_.load(relaxed);
        if ((seen & unsettled) == 0) [[likely]] {
            return seen;
        }
        const std::uint16_t guessed = seen & ~unsettled;
        const std::uint16_t chosen = choose(guessed);
        if (!word_.compare_exchange_strong(seen, chosen, relaxed, relaxed)) {
            return seen;
        }
        won(guessed, chosen);
        return chosen;
    }

private:
    static constexpr std::uint16_t unsettled = 0x8000;

    typename Sync::template atomic<std::uint16_t> word_{unsettled};
};

}  // namespace tutti::ring
