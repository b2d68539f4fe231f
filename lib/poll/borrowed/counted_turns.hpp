// SPDX-License-Identifier: BSD-3-Clause
// Some loops do their housekeeping once in so many turns, and a loop that sleeps at every turn
// takes thousands of times longer to get there. These two classes give such a loop turns without a
// sleep.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "lib/poll/borrowed/own_work.hpp"

namespace tutti {

/// For housekeeping that Tutti cannot see. Once in each `max_sleep`, the loop gets a run of turns
/// with no sleep between them.
class turn_floor {
public:
    /// The length of a run. grout, for one, reports an RCU quiescent state once in this many turns.
    static constexpr std::uint64_t run_rounds = 256;

    /// Runs may use one part in this many of a core, so they are cut short where turns are slow.
    static constexpr std::int64_t cpu_share = 64;

    /// Loops that share a poller share that CPU budget. A `max_sleep_ns` of 0 turns the runs off.
    void set(std::int64_t max_sleep_ns, unsigned loops) noexcept {
        period_ns_ = max_sleep_ns;
        cost_factor_ = cpu_share * loops;
        due_ns_ = 0;
    }

    /// Loops that share a watcher get twice that budget among them all.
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

/// For a loop that sends what it has buffered once in so many turns, as DPDK's event TX adapter
/// does. A hold is the time from a receive until those packets are sent. The loop stays awake
/// during a hold. Afterwards it takes most of the turns up to its next flush before it sleeps, or
/// the packets that it next wakes to would have to wait for all of those turns.
///
/// A loop with a TX timer looks the same at first, and may sleep. A trial of two holds tells them
/// apart. The first hold is timed with the loop awake, and the second begins with a sleep of twice
/// that time. A timer then fires in the first turn after the sleep, whereas a count of turns has
/// hardly moved. Trials become rarer for as long as they give the same answer.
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

    /// Whether the loop is to sleep for a trial, which a run of turn_floor's would spoil.
    [[nodiscard]] bool in_trial() const noexcept { return hold_ == hold::trial_asleep; }

private:
    enum class hold : std::uint8_t { none, asleep, awake, trial_timed, trial_asleep, trial_woken };

    static constexpr int most_agreed = 9;  // After that, one hold in 512 begins a trial.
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
    std::int64_t longest_ns_ = 0;   // The longest recent hold that the loop spent awake.
    std::int64_t usual_ns_ = 0;     // The mean of those holds.
    std::uint64_t flushed_at_ = 0;  // The count of polls at the last flush.
    std::uint64_t period_ = 0;      // Polls from one flush to the next.

    bool timed_ = false;  // The first half of a trial is done.
    bool counts_ = true;  // The last trial found that the loop counts turns.
    int agreed_ = 0;      // Trials in a row that have found the same.
    unsigned holds_to_trial_ = 0;
};

}  // namespace tutti
