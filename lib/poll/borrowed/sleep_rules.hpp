// SPDX-License-Identifier: BSD-3-Clause
// Decides whether a borrowed loop whose RX queues are all empty may sleep now, and until when. The
// loop is the program's, so it may have other work (own_work.hpp), hold packets for a TX timer
// (tx_timer.hpp), or do its housekeeping once in so many turns (counted_turns.hpp). All of these
// are inferred from its polls and sends. Nothing here reads a clock.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "lib/poll/borrowed/counted_turns.hpp"
#include "lib/poll/borrowed/own_work.hpp"
#include "lib/poll/borrowed/tx_timer.hpp"

namespace tutti {

/// What the rules cannot tell from one thread's polls. Only tutti-run can see rings and RCU.
struct other_work {
    bool drains_a_ring = false;
    bool awaited = false;  ///< A writer waits for it to report a quiescent state.
    double load = 0;       ///< The share of its time that the loop spends on packets.
};

class sleep_rules {
public:
    /// A loop that is only being given turns takes this many between two readings of the clock.
    static constexpr unsigned hurried_turns = 16;

    /// A loop that has been kept awake for this long, with no packets, is reported as never
    /// sleeping.
    static constexpr std::int64_t sleepless_ns = 1'000'000'000;

    /// For a loop that has joined a group of `loops`.
    void restart(std::int64_t max_sleep_ns, unsigned loops) noexcept {
        work_.forget_timing();
        floor_.set(max_sleep_ns, loops);
    }

    void set_neighbours(unsigned loops) noexcept { floor_.set_neighbours(loops); }

    /// Call it at the end of each empty round. If it is true, the loop goes straight on, with no
    /// reading of the clock and no call of may_sleep().
    bool skips(const loop_totals& done) noexcept {
        if (to_skip_ > 0) {
            to_skip_ -= 1;
            return true;
        }
        return work_.is_generating(done) && done.rounds % hurried_turns != 0;
    }

    /// Has the next few rounds skipped, so that they cost about what they would without Tutti.
    void hurry() noexcept {
        to_skip_ = hurried_turns - 1;
        hurried_ = true;
    }

    void stop_hurrying() noexcept { to_skip_ = 0; }

    /// Whether the next round is sure to end without a sleep.
    [[nodiscard]] bool hurries() const noexcept { return to_skip_ > 0; }

    /// Call it at the end of each empty round that is not skipped.
    bool may_sleep(std::int64_t now_ns, const loop_totals& done, other_work seen) noexcept {
        if (std::exchange(hurried_, false)) {
            work_.resume(now_ns, done);
        }
        const awake_for reason = work_.found(now_ns, done, seen.drains_a_ring);
        has_a_ring_ = has_a_ring_ || seen.drains_a_ring;
        note_time_awake(now_ns, done, reason);
        // A busy loop that flushes by counting its turns stays awake too. Sleeping would make its
        // bursts larger and its turns fewer, and so delay the flush.
        const bool holds = flush_.wants_turns(now_ns, done) || (delay_ns() > 0 && seen.load > 0.5);
        const bool runs = !flush_.in_trial() && floor_.wants_turns(now_ns, done);
        if (reason == awake_for::nothing && (holds || runs || seen.awaited)) {
            hurry();
        }
        return reason == awake_for::nothing && !hurried_;
    }

    /// When the sleep must end at the latest. No interrupt wakes a loop for packets that it holds
    /// or for an rte_ring, so a loop with either still wakes on its `beat_ns`.
    std::int64_t due(std::int64_t now_ns, const loop_totals& done, std::int64_t beat_ns) noexcept {
        const std::int64_t timer_ns = timer_.due(now_ns, done);
        const bool keeps_beat = has_a_ring_ || timer_.may_hold() || flush_.in_trial();
        return keeps_beat && beat_ns > 0 ? std::min(timer_ns, now_ns + beat_ns + beat_ns / 4)
                                         : timer_ns;
    }

    /// The part of the target that the loop spends on packets that it has received.
    [[nodiscard]] std::int64_t delay_ns() const noexcept { return flush_.delay_ns(); }

    /// Leaves the time since the last call out of the timing of the loop's turns.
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
    // One round counts for at most this, so that a loop that the program paused is not reported.
    static constexpr std::int64_t longest_round_ns = sleepless_ns / 50;

    void note_time_awake(std::int64_t now_ns, const loop_totals& done, awake_for reason) noexcept {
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
    bool hurried_ = false;
    bool has_a_ring_ = false;

    std::int64_t asked_ns_ = 0;
    std::uint64_t received_ = 0;
    std::int64_t kept_awake_ns_ = 0;
    awake_for reason_ = awake_for::nothing;
};

}  // namespace tutti
