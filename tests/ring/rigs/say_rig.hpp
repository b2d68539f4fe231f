// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include "lib/ring/first_say.hpp"
#include "tests/ring/rigs/rig.hpp"

namespace tutti::test {

/// Each thread proposes its own number, twice. One must win once, and all must get its number.
template <class Sync, class Say = ring::first_say<Sync>>
class say_rig {
public:
    explicit say_rig(const shape& /*unused*/) { say_.guess(guess); }

    bool step(unsigned thread) noexcept {
        const std::uint16_t got = say_.get([&](auto /*guessed*/) { return thread; },
                                           [&](auto guessed, auto /*chosen*/) {
                                               Sync::require(guessed == guess, "a lost guess");
                                               winners_ += 1;
                                           });
        // The checker switches threads only at atomic operations, so these need none.
        settled_ = settled_ == guess ? got : settled_;
        Sync::require(got == settled_ && got != guess, "two threads disagree");
        steps_[thread] += 1;
        return true;
    }

    [[nodiscard]] bool finished(unsigned thread) const noexcept { return steps_[thread] == 2; }
    void verify() const noexcept { Sync::require(winners_ == 1, "it was not settled once"); }

private:
    static constexpr std::uint16_t guess = 99;

    Say say_;
    std::uint16_t settled_ = guess;
    unsigned winners_ = 0;
    std::array<unsigned, most_workers + 1> steps_{};
};

}  // namespace tutti::test
