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
    bool probes = false;        ///< Spinning threads may try a sleep, to measure lateness again.
    bool block = false;         ///< Wait on the queues' descriptors instead of the clock.
    bool uncounted = true;      ///< No device has shown that it can count its backlog.
    unsigned awake = 1;         ///< Threads that stay on duty. A call for help may add more.
    std::int64_t sleep = 0;     ///< The mean sleep to ask for.
    std::int64_t longest = 0;   ///< The most that any one sleep may be.
    std::int64_t vacation = 0;  ///< The beat: the mean sleep, plus its lateness.
    double load = 0;            ///< The mean number of threads that are busy.

    // When threads help each other. "Work" is packets times the cost of one, so it is a time.
    bool shares_all = false;  ///< Every queue asks for help all the time.
    bool all_poll = false;    ///< Every thread polls every queue on a beat of its own.
    unsigned helpers = 0;     ///< Helpers that an owner calls for each queue whenever it wakes.
    double call_above = 0;    ///< A thread with more work waiting calls another thread on duty.
    double surge = 0;         ///< It may also do so once one drain has been more work than this.
    double ask_above = 0;     ///< A queue with more work waiting asks for help.
    std::uint32_t alarm = 0;  ///< More packets than this in a ring cause both a call and an ask.
    std::int64_t grace = 0;   ///< A thread that is late by more than this loses its queues.
    std::int64_t recall_window = 0;  ///< Help that is needed again this soon is kept for longer.
    std::int64_t backup_period = 0;  ///< Some backup checks the leases at least this often.
};

[[nodiscard]] plan make_plan(const goal& aim, const estimates& known, const plan& last) noexcept;

/// The ring guard: the longest vacation in which the peak rate cannot overflow a ring.
[[nodiscard]] double guard(const goal& aim, const estimates& known) noexcept;

}  // namespace tutti::model
