// SPDX-License-Identifier: BSD-3-Clause
// The sleep policy of Open vSwitch's pmd-sleep-max.
#pragma once

#include <sys/prctl.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

namespace tutti::peers {

/// A burst of 16 or more ends sleeping. After any smaller one, the thread sleeps, 1 us longer each
/// time, up to the cap.
class ramp {
public:
    explicit ramp(std::chrono::nanoseconds cap) noexcept : cap_{cap} {}

    /// How long to sleep after a burst of `packets`.
    std::chrono::nanoseconds after(std::size_t packets) noexcept {
        const auto sleep = packets >= 16 ? std::chrono::nanoseconds{0} : length_;
        length_ = packets >= 16 ? sleep : std::min(length_ + std::chrono::microseconds{1}, cap_);
        return sleep;
    }

private:
    const std::chrono::nanoseconds cap_;
    std::chrono::nanoseconds length_{0};
};

/// The ramp for a thread that polls its queues in turn. It goes by the largest burst of the round.
class ramp_sleeper {
public:
    ramp_sleeper(std::chrono::nanoseconds cap, std::size_t queues) noexcept
        : ramp_{cap}, queues_{queues} {}

    /// Gives the calling thread the same timer slack as Tutti's own policies have.
    static void shorten_timer_slack() noexcept { prctl(PR_SET_TIMERSLACK, 1UL); }

    void received(std::size_t packets) noexcept { largest_ = std::max(largest_, packets); }

    /// Returns whether it slept, having called `flush` first.
    template <class Flush>
    bool sleep_after_poll(Flush flush) noexcept {
        if (++polls_ % queues_ != 0) {
            return false;
        }
        const auto sleep = ramp_.after(std::exchange(largest_, 0));
        if (sleep.count() > 0) {
            flush();
            std::this_thread::sleep_for(sleep);
        }
        return sleep.count() > 0;
    }

private:
    ramp ramp_;
    const std::size_t queues_;
    std::size_t polls_ = 0;
    std::size_t largest_ = 0;
};

}  // namespace tutti::peers
