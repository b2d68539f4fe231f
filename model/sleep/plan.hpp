// SPDX-License-Identifier: BSD-3-Clause
// The plan: how many threads are awake, how long they sleep, and how far one may fall behind. It is
// a pure function of the goal, the estimates and the last plan. All times are nanoseconds.
//
// Latency is the wait for a vacation to end, plus what the queue would add if nobody slept. The
// estimator measures the second, and the plan spends the rest of the target on sleep.
#pragma once

#include <cstdint>
#include <string_view>

#include "model/sleep/goal.hpp"

namespace tutti::model {

struct estimates;

/// What sets the time between drains.
enum class sleep_limit : std::uint8_t {
    target,
    work,
    ring_guard,
    max_sleep,
    blocking,
    spinning,
    load
};

std::string_view name_of(sleep_limit limit) noexcept;
std::string_view explain(sleep_limit limit) noexcept;

struct plan {
    sleep_limit limit = sleep_limit::target;
    bool spin = false;          ///< Do not sleep at all.
    bool probes = false;        ///< While it spins, the rings allow for a trial sleep.
    bool block = false;         ///< Wait on the queues' descriptors instead of the clock.
    bool blind = true;          ///< The devices have shown no backlog.
    unsigned awake = 1;         ///< Threads that stay on duty. A call for help may add more.
    std::int64_t sleep = 0;     ///< The mean sleep to ask for.
    std::int64_t longest = 0;   ///< The most that any one sleep may be.
    std::int64_t vacation = 0;  ///< The beat: what the mean sleep comes to, with its lateness.
    double load = 0;            ///< In threads.

    bool shares_all = false;  ///< Every queue asks for help all the time.
    bool all_poll = false;    ///< Every thread polls every queue on a beat of its own.
    unsigned helpers = 0;     ///< That each queue then calls when its owner wakes.
    double call_above = 0;    ///< A thread with more work waiting calls another on duty.
    double surge = 0;         ///< So may one whose drain has been more work than this.
    double ask_above = 0;     ///< A queue with more work waiting asks for help.
    std::uint32_t alarm = 0;  ///< A ring that is fuller does both.
    std::int64_t grace = 0;   ///< A thread that is later than this loses its queues.
    std::int64_t soon = 0;    ///< Help that is needed again within this time is kept for longer.
    std::int64_t watch = 0;   ///< The longest time between two looks by the backups.
};

[[nodiscard]] plan make_plan(const goal& aim, const estimates& known, const plan& last) noexcept;

/// The longest vacation that the peak rate allows.
[[nodiscard]] double guard(const goal& aim, const estimates& known) noexcept;

}  // namespace tutti::model
