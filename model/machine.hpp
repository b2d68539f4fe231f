// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace tutti::model {

/// What one wake-up takes, in nanoseconds.
struct wakeup {
    double after = 0;     ///< The length of the sleep that the rest was measured for.
    double cost = 0;      ///< CPU time.
    double lateness = 0;  ///< The mean time from the deadline until the thread runs.
    double jitter = 0;    ///< The part of that mean which varies, exponentially.
};

/// What the simulator knows of a machine. All times are nanoseconds.
struct machine {
    /// By rising `after`. A core that has idled longer is costlier and slower to wake.
    std::vector<wakeup> wakeups{{0, 7'000, 7'000, 2'000}};

    double timer_saving = 0;    ///< The part of a wake-up's cost that a timer set ahead saves.
    double poll_cost = 60;      ///< Of one call to receive, whatever it brings.
    double packet_cost = 0;     ///< Of receiving and sending one packet, beside the work on it.
    double line_transfer = 0;   ///< Of moving a cache line between cores: 50 near, 240 far.
    double rouse_cost = 2'000;  ///< Of waking another thread.
    double rouse_delay = 0;     ///< How much later that thread runs than after a timer.
    double ticket_cost = 0;     ///< Of putting one claim back in order.
    double flow_cost = 0;       ///< Of hashing one packet and passing it through a shard.
    double shard_cost = 0;      ///< Of taking one burst from a shard.

    double preemptions_per_second = 0;  ///< Of each thread, at random.
    double preemption = 0;              ///< How long each lasts.

    [[nodiscard]] wakeup wakeup_after(double sleep) const {
        const auto above = std::find_if(wakeups.begin(), wakeups.end(),
                                        [&](const wakeup& each) { return each.after > sleep; });
        if (above == wakeups.begin() || above == wakeups.end()) {
            return above == wakeups.end() ? wakeups.back() : wakeups.front();
        }
        const wakeup& below = *(above - 1);
        const double share = (sleep - below.after) / (above->after - below.after);
        return {sleep, std::lerp(below.cost, above->cost, share),
                std::lerp(below.lateness, above->lateness, share),
                std::lerp(below.jitter, above->jitter, share)};
    }
};

}  // namespace tutti::model
