// SPDX-License-Identifier: BSD-3-Clause
#include "lib/poll/timers_ahead.hpp"

#include <sys/timerfd.h>

#include <algorithm>

#include "lib/base/clock.hpp"

namespace tutti::poll {
namespace {

unique_fd make_timer() noexcept {
    return unique_fd{timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)};
}

void set_timer(const unique_fd& timer, std::int64_t deadline) noexcept {
    const itimerspec once{.it_value = to_timespec(deadline)};
    timerfd_settime(timer.get(), TFD_TIMER_ABSTIME, &once, nullptr);
}

std::int64_t time_setting(const unique_fd& timer, std::int64_t from_now) noexcept {
    const std::int64_t began = now_ns();
    set_timer(timer, began + from_now);
    return now_ns() - began;
}

/// Setting a timer writes to the hardware only if it becomes the CPU's earliest. So the cost of
/// that write is the difference between setting a near deadline and a distant one.
bool measure_timer() noexcept {
    constexpr std::int64_t soon = 10'000;
    constexpr std::int64_t distant = 60'000'000'000;
    constexpr std::size_t rounds = 9;
    const unique_fd timer = make_timer();
    std::array<std::int64_t, rounds> with_write{};
    std::array<std::int64_t, rounds> without{};
    for (std::size_t round = 0; round < rounds; ++round) {
        const std::int64_t began = now_ns();
        with_write[round] = time_setting(timer, soon);
        set_timer(timer, began + distant);
        without[round] = time_setting(timer, distant);
        // Rounds are spaced, so that some other timer that is about to fire can spoil only one.
        while (now_ns() < began + soon) {
        }
    }
    std::ranges::sort(with_write);
    std::ranges::sort(without);
    const std::int64_t call = without[rounds / 2];
    return with_write[rounds / 2] - call > 2 * call;
}

}  // namespace

bool timer_is_costly() noexcept {
    static const bool costly = measure_timer();
    return costly;
}

timers_ahead::timers_ahead() noexcept : timers_{make_timer(), make_timer()} {}

void timers_ahead::set(std::int64_t beat, std::int64_t next) noexcept {
    if (due_ == next) {
        return;  // The same sleep, resumed.
    }
    if (due_ != beat) {
        set_timer(timers_[last_], beat);
    }
    last_ ^= 1U;
    due_ = next;
    set_timer(timers_[last_], next);
}

}  // namespace tutti::poll
