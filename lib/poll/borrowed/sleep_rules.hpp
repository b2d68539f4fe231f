// SPDX-License-Identifier: BSD-3-Clause
// Whether a borrowed loop whose RX queues are all empty may sleep now. It has no clock of its own.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "lib/poll/borrowed/counted_turns.hpp"
#include "lib/poll/borrowed/own_work.hpp"
#include "lib/poll/borrowed/tx_timer.hpp"

namespace tutti {

/// What the rules cannot tell from one thread's polls. Only tutti-run can see the first two.
struct other_work {
    bool drains_a_ring = false;
    bool awaited = false;  ///< A writer waits for it to report a quiescent state.
    double load = 0;
};

class sleep_rules {
public:
    /// While a loop only needs turns, it takes this many between two looks at the clock.
    static constexpr unsigned stride = 16;

    /// A loop that has been kept awake for this long, with no packets, is not about to sleep.
    static constexpr std::int64_t sleepless_ns = 1'000'000'000;

    /// For a loop that has joined a group of `loops`.
    void restart(std::int64_t max_sleep_ns, unsigned loops) noexcept {
        work_.forget_timing();
        floor_.set(max_sleep_ns, loops);
    }

    void set_neighbours(unsigned loops) noexcept { floor_.set_neighbours(loops); }

    /// Ask it first, at the end of each empty round. If it holds, the loop goes straight on.
    bool skips(const loop_totals& done) noexcept {
        if (to_skip_ > 0) {
            to_skip_ -= 1;
            return true;
        }
        return work_.is_generating(done) && done.rounds % stride != 0;
    }

    /// For a loop that is not to sleep yet. Its turns should cost about what they would without us.
    void hurry() noexcept {
        to_skip_ = stride - 1;
        strode_ = true;
    }

    void stop_hurrying() noexcept { to_skip_ = 0; }

    /// Whether the next round is sure to end without a sleep.
    [[nodiscard]] bool hurries() const noexcept { return to_skip_ > 0; }

    /// Ask it otherwise.
    bool may_sleep(std::int64_t now_ns, const loop_totals& done, other_work seen) noexcept {
        if (std::exchange(strode_, false)) {
            work_.resume(now_ns, done);
        }
        const awake_for reason = work_.found(now_ns, done, seen.drains_a_ring);
        has_a_ring_ = has_a_ring_ || seen.drains_a_ring;
        tally(now_ns, done, reason);
        // A sleep makes for larger bursts and so for fewer turns, which a busy loop is short of.
        const bool holds = flush_.wants_turns(now_ns, done) || (delay_ns() > 0 && seen.load > 0.5);
        const bool runs = !flush_.in_trial() && floor_.wants_turns(now_ns, done);
        if (reason == awake_for::nothing && (holds || runs || seen.awaited)) {
            hurry();
        }
        return reason == awake_for::nothing && !strode_;
    }

    /// When the sleep must end at the latest. Nothing wakes a blocked loop for a packet that it
    /// holds, or for an rte_ring, so with those it keeps its `beat_ns`.
    std::int64_t due(std::int64_t now_ns, const loop_totals& done, std::int64_t beat_ns) noexcept {
        const std::int64_t timer_ns = timer_.due(now_ns, done);
        const bool keeps_beat = has_a_ring_ || timer_.may_hold() || flush_.in_trial();
        return keeps_beat && beat_ns > 0 ? std::min(timer_ns, now_ns + beat_ns + beat_ns / 4)
                                         : timer_ns;
    }

    /// The part of the target that the loop spends on packets that it has received.
    [[nodiscard]] std::int64_t delay_ns() const noexcept { return flush_.delay_ns(); }

    /// What has passed since the last question was not the loop's own time.
    void resume(std::int64_t now_ns, const loop_totals& done) noexcept {
        work_.resume(now_ns, done);
    }

    void woke(std::int64_t now_ns, const loop_totals& done) noexcept {
        work_.resume(now_ns, done);
        timer_.woke(now_ns);
        floor_.slept(now_ns - std::exchange(asked_ns_, now_ns));
    }

    /// Why the loop cannot be put to sleep, if that has become clear.
    [[nodiscard]] awake_for sleepless() const noexcept {
        return kept_awake_ns_ >= sleepless_ns ? reason_ : awake_for::nothing;
    }

private:
    // A loop that the program has paused does not add all that time at once.
    static constexpr std::int64_t longest_round_ns = sleepless_ns / 50;

    void tally(std::int64_t now_ns, const loop_totals& done, awake_for reason) noexcept {
        const std::int64_t round_ns = now_ns - std::exchange(asked_ns_, now_ns);
        const bool had_packets = std::exchange(received_, done.received) != done.received;
        if (reason == awake_for::nothing) {
            kept_awake_ns_ = 0;
        } else if (!had_packets) {
            kept_awake_ns_ += std::min(round_ns, longest_round_ns);
            reason_ = reason;
        }
    }

    own_work work_;
    tx_timer timer_;
    turn_floor floor_;
    counted_flush flush_;
    unsigned to_skip_ = 0;
    bool strode_ = false;
    bool has_a_ring_ = false;

    std::int64_t asked_ns_ = 0;
    std::uint64_t received_ = 0;
    std::int64_t kept_awake_ns_ = 0;
    awake_for reason_ = awake_for::nothing;
};

}  // namespace tutti
