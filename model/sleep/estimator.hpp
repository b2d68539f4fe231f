// SPDX-License-Identifier: BSD-3-Clause
// Estimates the traffic and the machine from the threads' observations. It sums those over a window
// of a few milliseconds, and updates the estimates when the window closes. It reads no clock and
// touches no queue. All times are nanoseconds, and rates are packets per nanosecond.
#pragma once

#include <cstdint>
#include <optional>

#include "model/formulas.hpp"
#include "model/sleep/plan.hpp"
#include "model/sleep/robust_mean.hpp"
#include "model/sleep/tuning.hpp"

namespace tutti::model {

/// The weight that a sample still has after `time`.
inline double fade(double time, double half_life) noexcept {
    return std::exp2(-time / half_life);
}

struct estimates {
    double age = 0;  ///< The time observed so far.

    /// How much later than asked a sleep ends. The first guess is usual with a timer slack of 1 ns.
    double lateness = 8'000;
    double jitter = 2'000;  ///< The standard deviation of the lateness.
    double stalls = 0;      ///< The number of recent wake-ups that held packets up for far longer.

    double service = 0;   ///< The work for one packet.
    double handling = 0;  ///< The time from a packet's claim to the end of its batch.
    double queueing = 0;  ///< The part of a packet's wait that vacations do not explain.
    double load = 0;      ///< The mean number of threads that are busy.

    double rate = 0;               ///< The arrival rate over the last few windows.
    double recent_rate = 0;        ///< At least `rate`. It remembers bursts across their pauses.
    double peak_rate = 0;          ///< The highest recent rate on any one queue.
    double burst_backlog = 0;      ///< The highest recent observation::burst_backlog.
    double least_cost = INFINITY;  ///< The least work for one packet that any drain has shown.
    unsigned warm_drains = 0;      ///< Drains that were long enough to show the true cost.
    double slow_start = tuning::first_sleep;  ///< A limit on sleeps, which doubles every window.
    double silence = 0;                       ///< The time since the last packet.
    double drains = 0;                        ///< The number of recent drains that found a packet.
    double drains_per_second = 0;
    double drains_per_beat = 1;
    bool mostly_surges = false;  ///< Most recent packets came in bursts that outran a thread.
    bool mostly_empty = false;   ///< Most wake-ups find nothing.

    bool backlog_known = false;
    bool can_block = false;
};

/// Sums over the observations between two plans.
struct window {
    /// The mean time from a packet's claim to the end of its batch. The window must have packets.
    [[nodiscard]] double handling() const noexcept {
        return busy / packets * batch_squares / packets;
    }

    /// The mean wait for a vacation to end.
    [[nodiscard]] double vacation_wait() const noexcept {
        return vacations > 0 ? model::vacation_wait(vacation_sum, vacation_squares) : 0;
    }

    double length = 0;
    double packets = 0;
    double surged = 0;
    double batch_squares = 0;
    double busy = 0;
    double drains = 0;
    double drain_squares = 0;
    double packet_cost = 0;  ///< As the last thread that had a packet estimates it.
    double backlog_area = 0;
    double vacations = 0;
    double vacation_sum = 0;
    double vacation_squares = 0;
    double late_sum = 0;
    double late_squares = 0;
    double stalls = 0;
    double queueing = 0;  ///< The mean wait beyond that for a wake-up. Set as the window closes.
    bool uneven = true;   ///< It may hold packets from before its start, or from a stall.
};

class estimator {
public:
    /// `followed` is the plan that the thread was following. Returns the window if it has closed.
    std::optional<window> observe(const observation& seen, const goal& aim,
                                  const plan& followed) noexcept;

    [[nodiscard]] const estimates& current() const noexcept { return known_; }

private:
    void add(const observation& seen, const plan& followed) noexcept;
    void add_vacation(const observation& seen) noexcept;
    [[nodiscard]] bool complete(const observation& seen, const plan& followed) const noexcept;
    [[nodiscard]] double queueing(const plan& followed) const noexcept;
    void learn_wakeups() noexcept;
    void learn_traffic(const goal& aim, const plan& followed) noexcept;
    void learn_delay(const goal& aim, const plan& followed) noexcept;
    void learn_idleness(const plan& followed) noexcept;

    estimates known_;
    window window_;
    std::int64_t last_seen_ = -1;

    robust_mean lateness_{known_.lateness};
    robust_mean jitter_{known_.jitter};
    robust_mean queueing_{0};
    robust_mean handling_{0};
    robust_mean load_{0};
    robust_mean rate_{0};
    double recent_vacations_ = 0;
    double recent_packets_ = 0;
    double recent_surged_ = 0;
    double recent_surges_ = 0;
    bool surging_ = false;
    double recent_time_ = 0;
};

}  // namespace tutti::model
