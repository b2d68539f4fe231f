// SPDX-License-Identifier: BSD-3-Clause
// Turns the plan into one thread's sleeps.
#pragma once

#include <random>
#include <utility>

#include "model/sleep/policy.hpp"
#include "model/sleep/wakeup_ahead.hpp"

namespace tutti::model {

class sleeper {
public:
    /// A timed sleep on duty that ran to its end, or zeros.
    struct vacation {
        std::int64_t asked = 0;
        std::int64_t slept = 0;
    };

    sleeper(const goal& aim, unsigned thread) noexcept
        : aim_{aim}, thread_{thread}, random_{thread + 1} {}

    /// For a thread on duty. A block waits on every queue, so only the owner of them all blocks.
    step sleep(std::int64_t now, const plan& wanted, bool owns_all) noexcept {
        const std::optional<std::int64_t> chosen = ahead_.take(now, wanted);
        // A descriptor that signals without packets, as on a dead link, must not make us spin.
        if (wanted.block && owns_all && !std::exchange(false_alarm_, false)) {
            blocked_ = true;
            return {.what = step::kind::block, .until = now + tuning::longest_block};
        }
        if (wanted.spin && !(wanted.probes && probe_due(now))) {
            return {};
        }
        began_ = now;
        if (wanted.spin || aim_.rule == sleep_rule::fixed) {
            return step::sleep(now + wanted.sleep);
        }
        probe_gap_ = tuning::first_probe;
        const std::int64_t until =
            chosen.value_or(now + std::llround(wanted.sleep * (1 + dither * draw())));
        if (aim_.costly_timer) {
            ahead_.choose(until, wanted.sleep, draw());
        }
        return {.what = step::kind::sleep, .until = until, .then = ahead_.announced()};
    }

    /// Backups wake in turn to check the leases. Two turns fall in each backup period, because a
    /// thread that is on duty leaves its turn unused.
    [[nodiscard]] step sleep_as_backup(std::int64_t now, const plan& wanted) const noexcept {
        const std::int64_t pitch = wanted.backup_period / 2;
        const std::int64_t round = pitch * aim_.threads;
        return step::sleep(now + round - (now + pitch * thread_) % round);
    }

    vacation woke(std::int64_t now, std::int64_t deadline) noexcept {
        false_alarm_ = std::exchange(blocked_, false) && deadline == roused;
        const std::int64_t began = std::exchange(began_, 0);
        return began > 0 && deadline > began ? vacation{deadline - began, now - began} : vacation{};
    }

    /// The drain since woke() has found a packet.
    void found_packets() noexcept { false_alarm_ = false; }

private:
    /// A uniform random number between -1 and 1.
    double draw() noexcept { return 2.0 * random_() / std::minstd_rand::max() - 1; }

    /// Now and then a spinner sleeps, to learn whether the machine still wakes it as late.
    bool probe_due(std::int64_t now) noexcept {
        if (now - probed_at_ < probe_gap_) {
            return false;
        }
        probed_at_ = now;
        probe_gap_ = std::min(probe_gap_ + probe_gap_ / 4, tuning::rarest_probe);
        return true;
    }

    const goal& aim_;
    const unsigned thread_;
    std::minstd_rand random_;
    wakeup_ahead ahead_;
    std::int64_t began_ = 0;  // When the current vacation began.
    std::int64_t probed_at_ = 0;
    std::int64_t probe_gap_ = tuning::first_probe;
    bool blocked_ = false;
    bool false_alarm_ = false;
};

}  // namespace tutti::model
