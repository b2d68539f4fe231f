// SPDX-License-Identifier: BSD-3-Clause
// Some loops do their housekeeping once in so many turns, and a loop that sleeps at every turn
// takes thousands of times longer to get there. These two give it turns without a sleep.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "lib/poll/borrowed/own_work.hpp"

namespace tutti {

/// For housekeeping that cannot be seen: a run of turns in each `max_sleep`.
class turn_floor {
public:
    /// How often grout, for one, reports a quiescent state.
    static constexpr std::uint64_t run_rounds = 256;

    /// A run may take one part in this many of a core. Where turns are slow, runs are cut short.
    static constexpr std::int64_t cpu_share = 64;

    /// Loops that share a poller share that part too. With a `max_sleep_ns` of 0 there are no runs.
    void set(std::int64_t max_sleep_ns, unsigned loops) noexcept {
        period_ns_ = max_sleep_ns;
        cost_factor_ = cpu_share * loops;
        due_ns_ = 0;
    }

    /// Loops that share a watcher get two such parts among them.
    void set_neighbours(unsigned loops) noexcept {
        cost_factor_ = std::max(cpu_share, cpu_share * loops / 2);
    }

    /// Whether the loop should take more turns before it sleeps.
    bool wants_turns(std::int64_t now_ns, const loop_totals& done) noexcept {
        if (!running_ && period_ns_ > 0 && now_ns + last_sleep_ns_ >= due_ns_) {
            running_ = true;
            began_ns_ = now_ns;
            last_round_ = done.rounds + run_rounds;
        }
        const std::int64_t cost_ns = running_ ? (now_ns - began_ns_) * cost_factor_ : 0;
        if (running_ && (done.rounds >= last_round_ || cost_ns >= period_ns_)) {
            running_ = false;
            // One preemption in a run must not hold off the next for long.
            due_ns_ = began_ns_ + std::clamp(cost_ns, period_ns_, 4 * period_ns_);
        }
        return running_;
    }

    /// A run comes early if one more sleep like this would make it late.
    void slept(std::int64_t time_ns) noexcept {
        last_sleep_ns_ = std::min(time_ns, period_ns_ / 4);
    }

private:
    std::int64_t period_ns_ = 0;
    std::int64_t cost_factor_ = cpu_share;
    std::int64_t due_ns_ = 0;
    std::int64_t began_ns_ = 0;
    std::int64_t last_sleep_ns_ = 0;
    std::uint64_t last_round_ = 0;
    bool running_ = false;
};

/// For a loop that sends what it holds once in so many turns, as DPDK's event TX adapter does. It
/// stays awake while it holds packets. It then takes most of the turns to its next flush before it
/// sleeps, or the packets that it wakes to would wait for all of them.
///
/// A loop with a TX timer looks the same at first, and may sleep. A trial of two holds tells them
/// apart: the first is timed with the loop awake, and the second begins with a sleep of twice that
/// time. A timer then goes off in the first turn, where a count has hardly moved. Trials thin out
/// for as long as they agree.
class counted_flush {
public:
    /// Four times the TX adapter's count. Packets that are held for longer were probably dropped.
    static constexpr std::uint64_t most_rounds = 4096;

    /// Call it at the end of each empty round. Whether the loop should take more turns.
    bool wants_turns(std::int64_t now_ns, const loop_totals& done) noexcept {
        const std::uint64_t received = done.received - done_.received;
        const std::uint64_t sent = done.sent - done_.sent;
        const bool on_waking = done.sends_on_waking != done_.sends_on_waking;
        done_ = done;
        const bool flushed = held_ > 0 && sent >= std::min(held_, received + 1);
        sends_late_ = sends_late_ || (held_ > 0 && sent > received);
        held_ += received - std::min(held_ + received, sent);
        if (hold_ != hold::none && (flushed || done.rounds - first_round_ >= most_rounds)) {
            end(now_ns, flushed, on_waking, sent >= loop_totals::full_burst && !on_waking);
        }
        if (sent > received && sent < loop_totals::full_burst) {
            note_flush();
        }
        if (hold_ == hold::none && held_ > 0 && sends_late_) {
            begin(now_ns);
        }
        if (hold_ == hold::trial_asleep && now_ns >= since_ns_ + 2 * longest_ns_) {
            hold_ = hold::trial_woken;
        }
        if (hold_ == hold::none) {
            return counts_ && done.polls - flushed_at_ < period_ - period_ / 8;
        }
        return hold_ != hold::asleep && hold_ != hold::trial_asleep;
    }

    /// How long packets usually wait for the count, once the loop has received them.
    [[nodiscard]] std::int64_t delay_ns() const noexcept { return counts_ ? usual_ns_ : 0; }

    /// Any run of turns would spoil it.
    [[nodiscard]] bool in_trial() const noexcept { return hold_ == hold::trial_asleep; }

private:
    enum class hold : std::uint8_t { none, asleep, awake, trial_timed, trial_asleep, trial_woken };

    static constexpr int most_agreed = 9;  // Then there is a trial in 512 holds.
    static constexpr std::int64_t longest_trial_ns = 1'000'000;

    void begin(std::int64_t now_ns) noexcept {
        since_ns_ = now_ns;
        first_round_ = done_.rounds;
        if (std::exchange(timed_, false)) {
            hold_ = hold::trial_asleep;
        } else if (holds_to_trial_ == 0) {
            hold_ = hold::trial_timed;
        } else {
            holds_to_trial_ -= 1;
            hold_ = counts_ ? hold::awake : hold::asleep;
        }
    }

    /// Flushes that find nothing to send are not seen, so the period is the least recent gap.
    void note_flush() noexcept {
        const std::uint64_t gap = done_.polls - std::exchange(flushed_at_, done_.polls);
        if (gap <= most_rounds) {
            period_ = period_ > 0 ? std::min(gap, period_ + period_ / 8 + 1) : gap;
        }
    }

    void end(std::int64_t now_ns, bool flushed, bool on_waking, bool unclear) noexcept {
        const hold was = std::exchange(hold_, hold::none);
        if (!flushed) {
            held_ = 0;
        } else if (was == hold::awake || was == hold::trial_timed) {
            longest_ns_ = std::min(std::max(longest_ns_, now_ns - since_ns_), longest_trial_ns);
            usual_ns_ += (std::min(now_ns - since_ns_, longest_ns_) - usual_ns_) / 8;
        }
        if (was == hold::asleep || was == hold::awake) {
            return;
        }
        if (unclear) {
            holds_to_trial_ = 1U << agreed_;
        } else if (was == hold::trial_timed && flushed) {
            timed_ = true;
        } else {
            conclude(flushed && !on_waking);
        }
    }

    void conclude(bool counts) noexcept {
        agreed_ = std::exchange(counts_, counts) == counts ? std::min(agreed_ + 1, most_agreed) : 0;
        holds_to_trial_ = (1U << agreed_) - 1;
        longest_ns_ = counts ? longest_ns_ / 2 : longest_ns_;
    }

    loop_totals done_;
    std::uint64_t held_ = 0;  // Received, and not seen to leave.
    bool sends_late_ = false;

    hold hold_ = hold::none;
    std::int64_t since_ns_ = 0;
    std::uint64_t first_round_ = 0;
    std::int64_t longest_ns_ = 0;   // Of recent holds that the loop spent awake.
    std::int64_t usual_ns_ = 0;     // Likewise.
    std::uint64_t flushed_at_ = 0;  // In polls, as is the next.
    std::uint64_t period_ = 0;

    bool timed_ = false;  // The first half of a trial is done.
    bool counts_ = true;  // What the last trial found.
    int agreed_ = 0;
    unsigned holds_to_trial_ = 0;
};

}  // namespace tutti
