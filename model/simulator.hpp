// SPDX-License-Identifier: BSD-3-Clause
// A seeded discrete-event simulation of threads that drain rings. The schedule and the plan
// are the ones that ship; the clock, the kernel, the rings and the shards are simulated, and each
// thread has a core to itself. All times are nanoseconds.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

#include "model/machine.hpp"
#include "model/random.hpp"
#include "model/sleep/verdict.hpp"
#include "model/traffic.hpp"

namespace tutti::model {

/// How the threads divide the packets.
enum class sharing {
    team,      ///< They are one team, and each queue has its home at one of them.
    ordered,   ///< The same, and each queue's packets leave in the order of their arrival.
    balanced,  ///< The team goes by flow, and any thread serves any shard.
    pinned,    ///< The team goes by flow, and thread n serves shard n.
    rss,       ///< Each thread is a team of its own, so none helps another.
};

constexpr bool goes_by_flow(sharing share) {
    return share == sharing::balanced || share == sharing::pinned;
}

struct scenario {
    enum class policy { adaptive, busy, fixed, metronome };
    static constexpr unsigned max_threads = 64;

    policy poll = policy::adaptive;
    goal aim;                           ///< Its threads, queues and slots hold for every policy.
    std::int64_t sleep = 50'000;        ///< fixed
    std::int64_t vacation = 10'000;     ///< metronome
    std::int64_t long_sleep = 500'000;  ///< metronome

    sharing share = sharing::team;
    unsigned shards = 0;  ///< As in shard_options. The traffic's labels name them.

    double retarget_at = never;  ///< When the target changes to `new_target`.
    double new_target = 0;

    traffic offered;
    std::function<double(std::size_t packets, random_bits&)> work = [](std::size_t packets, auto&) {
        return 100.0 * packets;
    };

    machine host;
    unsigned burst = 32;
    bool fair_claims = true;    ///< Size claims as the schedule says.
    bool shows_backlog = true;  ///< The device tells how many packets wait.
    bool has_interrupt = false;

    double warm_up = 20e6;  ///< Left out of all but the timeline and the counts of packets.
    double duration = 200e6;
    std::uint64_t seed = 1;

    [[nodiscard]] unsigned shard_count() const {
        const unsigned usual = share == sharing::pinned ? aim.threads : 8 * aim.threads;
        return shards > 0 ? shards : std::min(usual, 256U);
    }
};

/// One millisecond of a run. A packet counts where it is done with.
struct moment {
    std::uint64_t packets = 0;
    double latency_sum = 0;
    std::uint64_t threads = 0;  ///< A bit for each that had a packet.
};

struct latency_summary {
    double mean = 0;
    double typical = 0;  ///< The median of the means of 10 ms windows.
    double p50 = 0;
    double p90 = 0;
    double p99 = 0;
    double p999 = 0;
    double max = 0;
};

struct outcome {
    std::uint64_t offered = 0;  ///< Delivered, dropped, or still on its way at the end.
    std::uint64_t delivered = 0;
    std::uint64_t dropped = 0;
    std::uint64_t waiting = 0;
    std::uint64_t helped = 0;           ///< Claimed by a thread that did not own their queue.
    std::uint64_t reordered = 0;        ///< Delivered after a later packet of their flow.
    std::uint32_t deepest_backlog = 0;  ///< In any one ring.

    latency_summary latency;
    double cpu_cores = 0;
    double wakeups_per_second = 0;
    double mean_vacation = 0;  ///< Of the stretches in which no thread was awake.

    // The adaptive policy's own verdict.
    sleep_limit limit = sleep_limit::target;
    bool out_of_reach = false;
    bool target_met = true;
    delay cause = delay::wakeups;

    std::vector<moment> timeline;

    /// The mean latency of the packets done with from one millisecond up to another.
    [[nodiscard]] double mean_between(std::size_t from_ms, std::size_t to_ms) const;
};

/// Throws std::invalid_argument for a scenario that cannot be simulated.
void check(const scenario& setup);

/// The same scenario always has the same outcome. Throws as check() does.
outcome simulate(const scenario& setup);

}  // namespace tutti::model
