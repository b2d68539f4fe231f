// SPDX-License-Identifier: BSD-3-Clause
// Whether a borrowed loop whose RX queues are empty has work of another kind, and so must not
// sleep.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

namespace tutti {

/// What a loop has done since it began.
struct loop_totals {
    static constexpr std::uint64_t full_burst = 32;  ///< No loop holds back this many.

    void add_sent(std::uint64_t packets) noexcept {
        sent += packets;
        sends_on_waking += polls < first_turn_ends && packets - 1 < full_burst - 1 ? 1 : 0;
    }

    /// The turn after a sleep is allowed two polls for each queue, since one poll of a shared queue
    /// may count as two.
    void add_sleep(std::uint64_t queues) noexcept {
        sleeps += 1;
        first_turn_ends = polls + 2 * queues;
    }

    std::uint64_t polls = 0;
    std::uint64_t received = 0;
    std::uint64_t sent = 0;
    std::uint64_t rounds = 0;  ///< Rounds in which every queue was empty.
    std::uint64_t sleeps = 0;
    std::uint64_t sends_on_waking = 0;  ///< Sends of a partial burst in the turn after a sleep.
    std::uint64_t first_turn_ends = 0;  ///< The value of `polls` at which that turn ends.
};

enum class awake_for : std::uint8_t { nothing, sending, a_ring, long_turns };

class own_work {
public:
    /// A generator or a ring may pause between bursts. Staying up for this long bridges any pause
    /// that is shorter than the default beat.
    static constexpr std::int64_t linger_ns = 100'000;

    /// Whether the loop has sent twice with nothing received in between, which a forwarder never
    /// does. Call it at the end of each empty round, before found(), since it needs no clock.
    bool is_generating(const loop_totals& done) noexcept {
        if (done.sent == done_.sent ||
            std::exchange(received_by_last_send_, done.received) != done.received) {
            return false;
        }
        done_.sent = done.sent;
        return generated_ = true;
    }

    /// Why the loop must stay awake, if it must. `drained` says that it has just taken something
    /// from an rte_ring.
    awake_for found(std::int64_t now_ns, const loop_totals& done, bool drained) noexcept {
        const loop_totals before = std::exchange(done_, done);
        const bool slow = took_long(now_ns - std::exchange(began_ns_, now_ns), before);
        if (const bool generated = std::exchange(generated_, false); generated || drained) {
            awake_until_ns_ = now_ns + linger_ns;
            lingers_for_ = drained ? awake_for::a_ring : awake_for::sending;
        }
        return now_ns < awake_until_ns_   ? lingers_for_
               : done.sent != before.sent ? awake_for::sending
               : slow                     ? awake_for::long_turns
                                          : awake_for::nothing;
    }

    /// Restarts the timing of the round, because the loop has slept or has skipped some calls.
    void resume(std::int64_t now_ns, const loop_totals& done) noexcept {
        began_ns_ = now_ns;
        done_.polls = done.polls;
    }

    /// The loop's queues have changed, and with them the time of an empty poll.
    void forget_timing() noexcept { empty_poll_ns_ = slowest_empty_poll_ns; }

private:
    // Even a PMD that makes a system call is faster.
    static constexpr std::int64_t slowest_empty_poll_ns = 3'000;
    // A change of clock speed, a busy hyperthread and a cache miss together explain less than this.
    static constexpr std::int64_t slow_factor = 3;
    static constexpr std::int64_t slow_margin_ns = 200;

    bool took_long(std::int64_t elapsed_ns, const loop_totals& before) noexcept {
        const auto polls = static_cast<std::int64_t>(done_.polls - before.polls);
        if (done_.received != before.received || polls == 0) {
            return false;
        }
        empty_poll_ns_ = std::min(empty_poll_ns_, elapsed_ns / polls);
        return elapsed_ns > slow_factor * empty_poll_ns_ * polls + slow_margin_ns;
    }

    loop_totals done_;
    bool generated_ = false;
    std::uint64_t received_by_last_send_ = 0;
    awake_for lingers_for_ = awake_for::nothing;
    std::int64_t began_ns_ = 0;
    std::int64_t awake_until_ns_ = 0;
    std::int64_t empty_poll_ns_ = slowest_empty_poll_ns;  // The least seen.
};

}  // namespace tutti
