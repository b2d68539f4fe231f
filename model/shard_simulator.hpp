// SPDX-License-Identifier: BSD-3-Clause
// Balanced shards on full queues, for more cores than are at hand. Threads follow the worker's
// rules. They take turns at three things: a queue, its filing, and each word of ready shards.
#pragma once

#include <cstdint>
#include <vector>

namespace tutti::model {

/// In nanoseconds. The defaults are from a profile of two cores that share a cache.
struct shard_costs {
    double line = 35;     ///< To fetch a cache line that another core wrote.
    double receive = 15;  ///< For each packet, as are the rest.
    double hash = 6;
    double file = 3;
    double read = 15;  ///< With its mbuf's move between cores, and its freeing.
    double work = 1'000;
};

enum class intake : std::uint8_t {
    one_queue,
    rss,     ///< A queue for each thread, which gets the flows of that thread's shards.
    tunnel,  ///< The same queues, of which one gets every flow.
};

struct shard_scenario {
    intake through = intake::one_queue;
    unsigned threads = 2;
    unsigned shards = 16;
    std::uint32_t depth = 1024;
    std::vector<double> weights;  ///< Each flow's share of the packets.
    shard_costs costs;
    bool serial_receive = false;  ///< As through a PMD. Otherwise only the claim takes turns.
    std::uint64_t packets = 60'000;
    std::uint64_t seed = 1;
};

/// Packets a second.
double simulate_shards(const shard_scenario& scenario);

/// For comparison, by formula: with a queue for each thread, the rate that fills the busiest.
double rss_rate(const shard_scenario& scenario);

}  // namespace tutti::model
