// SPDX-License-Identifier: BSD-3-Clause
// Choosing each wake-up one drain early, so that its timer can be set ahead
// (lib/poll/timers_ahead.hpp).
//
// The next sleep starts when the coming drain ends, which has to be guessed. A wake-up that turns
// out too near or too far is dropped, so guessing never breaks the ring guard or a tail target.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>

#include "model/formulas.hpp"
#include "model/sleep/plan.hpp"
#include "model/sleep/tuning.hpp"

namespace tutti::model {

class wakeup_ahead {
public:
    /// Chooses the wake-up that follows `wakeup`, from the mean sleep and a `draw` between -1
    /// and 1.
    void choose(std::int64_t wakeup, std::int64_t sleep, double draw) noexcept {
        after_ = wakeup;
        chosen_ = wakeup + std::llround(turnaround_ + sleep * (1 + own_dither * draw));
    }

    /// The chosen time, for which a timer should be set now. It is 0 while most choices turn out
    /// wrong, because their timers would then cost more than they save.
    [[nodiscard]] std::int64_t announced() const noexcept {
        return kept_ > worthwhile ? chosen_ : 0;
    }

    /// Uses the choice up. Returns it if it was announced, and suits a sleep that starts `now`.
    std::optional<std::int64_t> take(std::int64_t now, const plan& wanted) noexcept {
        if (chosen_ == 0) {
            return std::nullopt;
        }
        const std::int64_t left = chosen_ - now;
        // How far off a guess may be. Samples are clipped to it too, so that one stall does not
        // spoil the next guesses.
        const double reach = wanted.vacation / 2.0;
        const bool suits = std::abs(left - wanted.sleep) <= reach &&
                           left >= tuning::shortest_sleep && left <= wanted.longest;
        const auto taken = suits && announced() != 0 ? std::optional{chosen_} : std::nullopt;
        turnaround_ += gain * std::clamp(now - after_ - turnaround_, -reach, reach);
        kept_ = std::lerp(kept_, suits ? 1 : 0, gain);
        chosen_ = 0;
        return taken;
    }

private:
    static constexpr double own_dither = 0.75 * dither;  // The rest is room for a wrong guess.
    static constexpr double worthwhile = 0.5;  // A dropped choice can cost what a kept one saves.
    static constexpr double gain = 1.0 / 16;

    std::int64_t after_ = 0;
    std::int64_t chosen_ = 0;
    double turnaround_ = 0;  // From a wake-up to the end of its drain.
    double kept_ = 0;        // The share of recent choices that suited.
};

}  // namespace tutti::model
