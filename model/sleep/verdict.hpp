// SPDX-License-Identifier: BSD-3-Clause
// Judges from the policy's own estimates whether the target is being met, and if not, why. Every
// packet has one vote, so a busy second outweighs an idle minute.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "model/sleep/estimator.hpp"

namespace tutti::model {

/// What held late packets up.
enum class delay : std::uint8_t {
    wakeups,  ///< Threads ran later than they asked to.
    work,     ///< Their own work, and that of the packets just ahead.
    load,     ///< A backlog that the threads could not clear.
};

struct alignas(8) verdict {
    sleep_limit usual_limit = sleep_limit::target;
    bool target_met = true;
    delay cause = delay::wakeups;
    bool out_of_reach = false;  ///< Threads spin, because no sleep can meet the target.
    bool guarded = false;       ///< The ring guard has long been cutting the sleeps short.
};

class judge {
public:
    /// Takes in a window that was spent under `followed`.
    void add(const window& closed, const goal& aim, const estimates& known,
             const plan& followed) noexcept {
        const bool unbroken = closed.packets > 0 && closed.drains + closed.vacations == 0;
        const sleep_limit limit = unbroken ? sleep_limit::load : followed.limit;
        note_spinning(limit, closed.length);
        guarded_for_ = limit == sleep_limit::ring_guard ? guarded_for_ + closed.length : 0;

        const double kept = fade(closed.length, tuning::verdict_half_life);
        std::ranges::for_each(by_limit_, [&](double& votes) { votes *= kept; });
        std::ranges::for_each(late_, [&](double& votes) { votes *= kept; });
        // Time breaks the tie on a silent link.
        by_limit_[static_cast<int>(limit)] += closed.packets + closed.length / tuning::second;
        on_time_ *= kept;
        if (closed.packets > 0) {
            count_late(closed, aim, known, limit);
        }
    }

    [[nodiscard]] verdict current(const goal& aim, const plan& now) const noexcept {
        const auto* const usual = std::ranges::max_element(by_limit_);
        const double late = late_[0] + late_[1] + late_[2];
        return {.usual_limit =
                    *usual > 0 ? static_cast<sleep_limit>(usual - by_limit_.data()) : now.limit,
                .target_met = late <= (aim.p99 ? 0.01 : 0.5) * (late + on_time_),
                .cause = static_cast<delay>(std::ranges::max_element(late_) - late_.data()),
                .out_of_reach = out_of_reach_ || (aim.target < tuning::shortest_sleep / 2),
                .guarded = (guarded_for_ > tuning::sure_after)};
    }

private:
    void note_spinning(sleep_limit limit, double length) noexcept {
        const bool spins = limit == sleep_limit::spinning;
        contrary_ = spins == out_of_reach_ ? 0 : contrary_ + length;
        if (contrary_ >= (spins ? tuning::sure_after : tuning::longest_pause)) {
            out_of_reach_ = spins;
            contrary_ = 0;
        }
    }

    void count_late(const window& closed, const goal& aim, const estimates& known,
                    sleep_limit limit) noexcept {
        const double wait = limit == sleep_limit::blocking   ? known.lateness
                            : limit == sleep_limit::spinning ? 0
                                                             : closed.vacation_wait();
        const double beyond = closed.handling() + closed.queueing;
        const double allowed = tuning::tolerance * aim.target;
        // For a tail, the waits are taken to be spread evenly up to twice their mean.
        const double share = limit == sleep_limit::load && !known.backlog_known ? 1
                             : aim.p99 && wait > 0
                                 ? std::clamp(1 - (allowed - beyond) / (2 * wait), 0.0, 1.0)
                                 : (wait + beyond > allowed ? 1 : 0);
        const delay cause = limit == sleep_limit::load                     ? delay::load
                            : closed.stalls > 0 || beyond < aim.target / 4 ? delay::wakeups
                                                                           : delay::work;
        // Packets that a long stall kept out of this window were late too.
        late_[static_cast<int>(cause)] +=
            share * std::max(closed.packets, known.rate * closed.length);
        on_time_ += (1 - share) * closed.packets;
    }

    std::array<double, static_cast<int>(sleep_limit::load) + 1> by_limit_{};
    std::array<double, 3> late_{};  // By delay.
    double on_time_ = 0;
    bool out_of_reach_ = false;
    double guarded_for_ = 0;
    double contrary_ = 0;  // For how long the plan has disagreed with out_of_reach_.
};

}  // namespace tutti::model
