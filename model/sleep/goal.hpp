// SPDX-License-Identifier: BSD-3-Clause
// The inputs of the plan: the goal, which the user sets, and the observations, which the threads
// report. All times are nanoseconds.
#pragma once

#include <cstdint>

#include "model/sleep/tuning.hpp"

namespace tutti::model {

enum class sleep_rule : std::uint8_t { adaptive, never, fixed };

struct goal {
    sleep_rule rule = sleep_rule::adaptive;
    double target = 50'000;
    bool p99 = false;      ///< The target is for the 99th percentile, not the mean.
    double peak_rate = 0;  ///< Packets a second that one queue may start at, if the user has said.
    double link_rate = tuning::assumed_link;  ///< Packets a second that its link can bring.
    double max_sleep = 0;                     ///< 0 for no limit.
    double wakeup = 0;  ///< The measured time to wake from a block, or 0 to have it estimated.
    double fixed_sleep = 50'000;
    unsigned threads = 1;
    unsigned queues = 1;
    std::uint32_t slots = 4096;  ///< The size of the smallest ring.
    bool costly_timer = false;   ///< It pays to set each timer ahead (wakeup_ahead.hpp).
    bool stand_aside = true;     ///< Helpers that slow a queue down are sent away (help.hpp).
    bool hands_over = false;  ///< Whoever receives a packet, one particular thread must serve it.
};

/// What one thread has seen of its own queues since its last report. It holds no arrival times,
/// because most devices give none.
struct observation {
    std::int64_t now = 0;
    std::uint64_t packets = 0;
    std::uint64_t surged = 0;         ///< Packets that drains took after outlasting plan::surge.
    std::uint64_t batch_squares = 0;  ///< The sum of the squares of the claims' sizes.
    std::int64_t busy = 0;            ///< Time spent on packets.
    double packet_cost = 0;   ///< The thread's estimate of the time for one (claim_cost.hpp).
    double backlog_area = 0;  ///< The backlog, integrated over time.
    std::int64_t asked = 0;   ///< The sleep that the thread asked for before this drain, or 0.
    std::int64_t slept = 0;   ///< How long that sleep really took.
    double fill_rate = 0;     ///< The rate at which the fullest ring filled during it.
    /// The deepest backlog that was left by a late wake-up, or by a burst that came faster than the
    /// thread could serve it.
    std::uint32_t burst_backlog = 0;
    std::uint32_t drains = 0;  ///< Drains that found a packet, and ended.
    double drain_squares = 0;  ///< The sum of the squares of their lengths.
    bool draining = false;     ///< The report comes from the middle of a drain.
    bool counted = false;      ///< A device has shown that it can count its backlog.
    bool can_block = false;    ///< Every queue has a descriptor to wait on.
};

}  // namespace tutti::model
