// SPDX-License-Identifier: BSD-3-Clause
// The simulator's ways of sharing, where a formula or a bound gives the answer.
#include <gtest/gtest.h>

#include "model/formulas.hpp"
#include "model/simulator.hpp"

namespace tutti::model {
namespace {

constexpr double work_ns = 10'000;
constexpr std::uint32_t flows = 1024;

/// Busy threads with a queue each, on which only the work takes time. Flow 0 is the elephant.
scenario with_flows(sharing share, unsigned threads, double load, double elephant_share = 0) {
    scenario setup{.poll = scenario::policy::busy,
                   .aim = {.threads = threads, .queues = threads, .slots = 256},
                   .share = share,
                   .offered = {.phases = {{0, load * threads * 1e9 / work_ns}}},
                   .work = [](std::size_t packets, auto&) { return work_ns * packets; },
                   .duration = 500e6};
    setup.offered.label_of = [=, shards = setup.shard_count(),
                              random = random_bits{7}](double /*time*/) mutable {
        const std::uint32_t flow = random.uniform() <= elephant_share ? 0 : random.below(flows);
        return packet_label{flow, static_cast<std::uint16_t>(flow % threads),
                            static_cast<std::uint16_t>(flow % shards)};
    };
    return setup;
}

/// In threads.
double work_done(const scenario& setup, const outcome& run) {
    return run.delivered * work_ns / (setup.warm_up + setup.duration);
}

TEST(modes, rss_is_so_many_queues_with_one_server_each) {
    scenario setup = with_flows(sharing::rss, 4, 0.7);
    setup.burst = 1;
    const outcome run = simulate(setup);
    const double expected = work_ns + mg1_wait(0.7 / work_ns, work_ns, work_ns * work_ns);
    EXPECT_NEAR(run.latency.mean, expected, 0.05 * expected);
    EXPECT_EQ(run.helped + run.reordered, 0U);
}

TEST(modes, one_flow_gets_every_thread_unless_it_must_keep_to_one) {
    for (const sharing share :
         {sharing::team, sharing::ordered, sharing::balanced, sharing::pinned, sharing::rss}) {
        const scenario setup = with_flows(share, 4, 0.75, 1);
        const outcome run = simulate(setup);
        const bool shared = share == sharing::team || share == sharing::ordered;
        EXPECT_NEAR(work_done(setup, run), shared ? 3 : 1, 0.05) << static_cast<int>(share);
        EXPECT_EQ(run.reordered > 0, share == sharing::team) << static_cast<int>(share);
        EXPECT_EQ(run.dropped > 0, !shared) << static_cast<int>(share);
    }
}

TEST(modes, only_balanced_shards_move_an_elephants_neighbours_away) {
    // The elephant needs 0.8 threads, and the other flows of its queue 0.5.
    for (const sharing share : {sharing::balanced, sharing::pinned, sharing::rss}) {
        const scenario setup = with_flows(share, 4, 0.7, 0.8 / 2.8);
        const outcome run = simulate(setup);
        EXPECT_NEAR(work_done(setup, run), share == sharing::balanced ? 2.8 : 2.5, 0.05);
        EXPECT_EQ(run.reordered, 0U);
    }
}

}  // namespace
}  // namespace tutti::model
