// SPDX-License-Identifier: BSD-3-Clause
// The options that tune a poll policy, which tutti-fwd and tutti-run have in common.
#pragma once

#include <tutti/poller.hpp>

#include "apps/common/command_line.hpp"
#include "apps/common/units.hpp"

namespace tutti::app {

// clang-format off
inline constexpr option sleep_options[] = {
    {"Sleeping", "--target", "T", "50us", "adaptive: the mean latency to hold"},
    {"Sleeping", "--target-p99", "T", "", "adaptive: the 99th percentile to hold instead"},
    {"Sleeping", "--peak-rate", "PPS|line", "", "adaptive: the fastest that traffic can start, to guard the ring against"},
    {"Sleeping", "--vacation", "T", "10us", "metronome: the target vacation"},
    {"Sleeping", "--long-sleep", "T", "500us", "metronome: the sleep after losing the lock"},
    {"Sleeping", "--sleep", "T", "50us", "fixed: the length of each sleep"},
};
// clang-format on

/// The one policy that an option of that table tunes. Its help begins with the name.
inline poll_policy policy_of(const option& row) {
    const std::string_view help = row.help;
    return poll_policy_named(help.substr(0, help.find(':')));
}

/// A peak rate of "line" comes back as 0, which has the poller ask the queues.
inline poll_options read_sleep_options(const command_line& in, poll_policy policy) {
    const auto time = [&](const char* name) { return parse_sleep_time(name, in.text(name)); };
    in.exclusive("--target", "--target-p99");
    const bool p99 = in.has("--target-p99");
    const bool has_peak = in.has("--peak-rate") && in.text("--peak-rate") != "line";
    return {.policy = policy,
            .target = time(p99 ? "--target-p99" : "--target"),
            .measure = p99 ? latency_measure::p99 : latency_measure::mean,
            .peak_rate = has_peak ? parse_rate("--peak-rate", in.text("--peak-rate")) : 0,
            .vacation = time("--vacation"),
            .long_sleep = time("--long-sleep"),
            .sleep = time("--sleep")};
}

}  // namespace tutti::app
