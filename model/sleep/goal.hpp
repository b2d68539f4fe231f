// SPDX-License-Identifier: BSD-3-Clause
// What the plan is asked for, and all that it is told. All times are nanoseconds.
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
    double link_rate = tuning::assumed_link;  ///< The most that its link can bring.
    double max_sleep = 0;                     ///< 0 for no limit.
    double wakeup = 0;  ///< What a block must allow for, where that is measured.
    double fixed_sleep = 50'000;
    unsigned threads = 1;
    unsigned queues = 1;
    std::uint32_t slots = 4096;  ///< Of the smallest ring.
    bool dear_timer = false;     ///< It pays to choose each wake-up ahead (sleeper.hpp).
    bool stand_aside = true;     ///< Helpers that slow a queue down are sent away (help.hpp).
    bool hands_over = false;  ///< Whoever receives a packet, one particular thread must serve it.
};

/// What one thread has seen of its own queues since its last report. It holds no arrival time.
struct observation {
    std::int64_t now = 0;
    std::uint64_t packets = 0;
    std::uint64_t surged = 0;  ///< Those that a drain took once it was far longer than usual.
    std::uint64_t batch_squares = 0;  ///< The sum, over claims, of the square of the packets.
    std::int64_t busy = 0;            ///< Time spent on packets.
    double packet_cost = 0;           ///< The thread's estimate (claim_cost.hpp).
    double backlog_area = 0;          ///< The backlog, integrated over time.
    std::int64_t asked = 0;           ///< The sleep before this drain, or 0.
    std::int64_t slept = 0;           ///< How long it really took.
    double gathered = 0;              ///< The rate at which the fullest ring filled meanwhile.
    std::uint32_t outrun =
        0;  ///< The deepest backlog of a late wake-up, or of a burst that outran it.
    std::uint32_t drains = 0;  ///< Drains that found a packet, and ended.
    double drain_squares = 0;  ///< The sum of the squares of their lengths.
    bool draining = false;     ///< The report comes from the middle of a drain.
    bool counted = false;      ///< A device has shown its backlog.
    bool can_block = false;    ///< Every queue has a descriptor to wait on.
};

}  // namespace tutti::model
