// SPDX-License-Identifier: BSD-3-Clause
// The call for help.
//
// A queue's owner posts how many helpers the queue asks for, and idle threads read the board in
// place of the queues. One word holds eight queues, and is written only when an ask changes, so
// every core keeps a copy. A sleeping thread reads nothing, so the owner also calls it, and wakes
// it.
//
// Invariants
//   1. Posting for one queue never changes the ask of another.
//   2. A thread that answers a call sees what the caller had posted.
//   3. Each call that returns true is answered once. Until then, calls to that thread return false,
//      so it costs one wake-up however many owners want it.
//
// A caller stalled before it wakes the thread delays that thread until its sleep ends by itself.
// An owner stalled with an ask posted goes on being helped.
#pragma once

#include <cstdint>
#include <memory>

#include "lib/ring/sync.hpp"

namespace tutti::ring {

template <class Sync = native_sync>
class help_board {
public:
    static constexpr unsigned everyone = 0xff;  ///< The most helpers that an ask can name.
    static constexpr unsigned none = ~0U;

    help_board(unsigned queues, unsigned threads)
        : queues_{queues},
          words_{std::make_unique<word[]>(queues / queues_in_word + 1)},
          bells_{std::make_unique<bell[]>(threads)} {}

    /// With no helpers, it withdraws the ask.
    void post(unsigned queue, unsigned helpers) noexcept {
        auto& asks = words_[queue / queues_in_word].asks;
        // Relaxed, both: an ask publishes no data, and [call] orders it for a sleeper.
        for (std::uint64_t seen = asks.load(relaxed); ask_in(seen, queue) != helpers;) {
            const std::uint64_t flip = std::uint64_t{ask_in(seen, queue) ^ helpers} << shift(queue);
            if (asks.compare_exchange_strong(seen, seen ^ flip, relaxed, relaxed)) {
                return;
            }
        }
    }

    [[nodiscard]] unsigned asked_by(unsigned queue) const noexcept {
        return ask_in(word_of(queue), queue);
    }

    /// The first queue from `first` on, round the circle, whose ask `suits(queue, helpers)`.
    template <class Suits>
    [[nodiscard]] unsigned find(unsigned first, Suits suits) const noexcept {
        const unsigned found = find_between(first, queues_, suits);
        return found != none ? found : find_between(0, first, suits);
    }

    /// If it returns true, the caller must wake that thread.
    [[nodiscard]] bool call(unsigned thread) noexcept {
        // [call] Release; pairs with answer(). Without it, the thread could wake, see no ask, and
        // sleep again (invariant 2).
        return !bells_[thread].rung.exchange(true, release);
    }

    /// For a thread that has woken. Returns whether it was called.
    [[nodiscard]] bool answer(unsigned thread) noexcept {
        // [call] Acquire; pairs with call().
        return bells_[thread].rung.exchange(false, acquire);
    }

private:
    static constexpr unsigned queues_in_word = 8;

    struct alignas(cache_line) word {
        typename Sync::template atomic<std::uint64_t> asks{0};  // Written by owners, by CAS.
    };

    struct alignas(cache_line) bell {
        typename Sync::template atomic<bool> rung{false};
    };

    static unsigned shift(unsigned queue) noexcept { return queue % queues_in_word * 8; }
    static unsigned ask_in(std::uint64_t asks, unsigned queue) noexcept {
        return asks >> shift(queue) & everyone;
    }

    [[nodiscard]] std::uint64_t word_of(unsigned queue) const noexcept {
        return words_[queue / queues_in_word].asks.load(relaxed);  // Relaxed: as in post().
    }

    template <class Suits>
    unsigned find_between(unsigned queue, unsigned end, Suits& suits) const noexcept {
        while (queue < end) {
            const std::uint64_t asks = word_of(queue);
            if (const unsigned helpers = ask_in(asks, queue);
                helpers > 0 && suits(queue, helpers)) {
                return queue;
            }
            queue += asks == 0 ? queues_in_word - queue % queues_in_word : 1;
        }
        return none;
    }

    const unsigned queues_;
    const std::unique_ptr<word[]> words_;
    const std::unique_ptr<bell[]> bells_;
};

}  // namespace tutti::ring
