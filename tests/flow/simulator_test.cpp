// SPDX-License-Identifier: BSD-3-Clause
// The simulator of shards, where a bound gives the answer.
#include <gtest/gtest.h>

#include "model/shard_simulator.hpp"

namespace tutti::model {
namespace {

shard_scenario even_flows(unsigned threads, const shard_costs& costs) {
    return {.threads = threads,
            .shards = 8 * threads,
            .weights = std::vector<double>(4096, 1),
            .costs = costs,
            .packets = 50'000};
}

constexpr shard_costs only_work{0, 0, 0, 0, 0, 1'000};

TEST(shard_simulator, with_no_other_cost_every_thread_works_all_the_time) {
    for (const unsigned threads : {1, 4, 16}) {
        EXPECT_NEAR(simulate_shards(even_flows(threads, only_work)) / 1e6, threads, 0.02 * threads);
    }
}

TEST(shard_simulator, an_elephant_gets_one_thread_and_holds_the_rest_to_its_pace) {
    shard_scenario scenario = even_flows(8, only_work);
    scenario.weights.push_back(4096);
    EXPECT_NEAR(simulate_shards(scenario) / 1e6, 1.9, 0.15);
    EXPECT_LT(rss_rate(scenario) / 1e6, 1.85) << "its thread has an eighth of the others too";
}

TEST(shard_simulator, what_threads_take_turns_at_caps_the_rate) {
    shard_scenario scenario = even_flows(32, {.line = 1, .receive = 100, .work = 100});
    EXPECT_GT(simulate_shards(scenario) / 1e6, 30);
    scenario.serial_receive = true;
    EXPECT_NEAR(simulate_shards(scenario) / 1e6, 10, 0.3);
}

TEST(shard_simulator, nothing_collapses_on_64_cores_that_share_no_cache) {
    for (const intake through : {intake::rss, intake::tunnel, intake::one_queue}) {
        const auto rate = [&](unsigned threads) {
            shard_scenario scenario = even_flows(threads, {.line = 200, .read = 80, .work = 100});
            scenario.through = through;
            scenario.shards = std::min(scenario.shards, 256U);
            return simulate_shards(scenario);
        };
        EXPECT_GT(rate(64), rate(8) * (through == intake::rss ? 6 : 0.9));
    }
}

}  // namespace
}  // namespace tutti::model
