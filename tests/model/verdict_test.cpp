// SPDX-License-Identifier: BSD-3-Clause
// Traffic that the adaptive policy cannot, or should not, serve within its target.
#include <bitset>

#include <gtest/gtest.h>

#include "model/simulator.hpp"

namespace tutti::model {
namespace {

using enum traffic::shape;

constexpr double us = 1e3;
constexpr double ms = 1e6;

scenario offering(traffic::shape form, double rate, double work) {
    return {.aim = {.threads = 2},
            .offered = {form, {{0, rate}}},
            .work = [work](std::size_t packets, auto&) { return work * packets; },
            .duration = 2'000 * ms};
}

TEST(sparse, slow_lone_packets_cost_little_more_than_silence) {
    for (const bool p99 : {false, true}) {
        for (const double rate : {10.0, 200.0}) {
            for (const double work : {30 * us, 80 * us}) {
                scenario setup = offering(constant, 0, work);
                setup.aim.p99 = p99;
                setup.shows_backlog = false;
                const double idle = simulate(setup).cpu_cores;
                setup.offered.phases = {{0, rate}};
                const outcome run = simulate(setup);
                EXPECT_LT(run.cpu_cores - rate * work / 1e9, 1.1 * idle) << rate << " of " << work;
                EXPECT_FALSE(run.out_of_reach);
                EXPECT_FALSE(run.target_met);
                EXPECT_EQ(run.limit, sleep_limit::work);
            }
        }
    }
}

TEST(sparse, threads_do_not_spin_to_save_a_sliver_of_a_long_latency) {
    scenario setup = offering(burst, 50e3, 4 * us);
    const outcome run = simulate(setup);
    setup.poll = scenario::policy::busy;
    EXPECT_LT(run.latency.mean, 1.1 * simulate(setup).latency.mean);
    EXPECT_LT(run.cpu_cores, 1);
}

TEST(verdict, rare_bursts_of_slow_packets_miss_for_their_work) {
    for (const bool counts : {true, false}) {
        scenario setup = offering(burst, 1e3, 1 * us);
        setup.shows_backlog = counts;
        const outcome run = simulate(setup);
        EXPECT_GT(run.latency.mean, 75 * us);
        EXPECT_FALSE(run.target_met);
        EXPECT_EQ(run.cause, delay::work);
    }
}

TEST(verdict, a_few_very_slow_packets_miss_a_tail_target) {
    scenario setup = offering(poisson, 10e3, 0);
    setup.aim = {.target = 200 * us, .p99 = true, .threads = 2};
    setup.work = [](std::size_t packets, random_bits& random) {
        double sum = 0;
        for (; packets > 0; --packets) {
            sum += random.uniform() < 0.02 ? 500 * us : 100;
        }
        return sum;
    };
    const outcome run = simulate(setup);
    EXPECT_GT(run.latency.p99, 500 * us);
    EXPECT_FALSE(run.target_met);
    EXPECT_EQ(run.cause, delay::work);
}

TEST(verdict, overload_is_load_and_not_a_target_to_raise) {
    scenario setup = offering(constant, 1e6, 10 * us);
    setup.aim.threads = 4;
    setup.host.preemptions_per_second = 330;  // Each has a CPU for half of the time.
    setup.host.preemption = 3 * ms;
    const outcome run = simulate(setup);
    EXPECT_EQ(run.limit, sleep_limit::load);
    EXPECT_EQ(run.cause, delay::load);
    EXPECT_FALSE(run.target_met);
    EXPECT_FALSE(run.out_of_reach);
}

TEST(verdict, a_thread_that_is_stopped_most_of_the_time_misses) {
    scenario setup = offering(poisson, 1e6, 100);
    setup.aim.threads = 1;
    setup.host.preemptions_per_second = 30;
    setup.host.preemption = 70 * ms;
    EXPECT_FALSE(simulate(setup).target_met);
    setup.host.preemption = 1 * ms;
    EXPECT_TRUE(simulate(setup).target_met);
}

TEST(verdict, a_short_flood_outweighs_a_long_calm) {
    scenario setup = offering(constant, 100, 1 * us);
    EXPECT_TRUE(simulate(setup).target_met);
    setup.offered.phases = {{0, 100}, {500 * ms, 3e6}, {520 * ms, 100}};
    const outcome run = simulate(setup);
    EXPECT_FALSE(run.target_met);
    EXPECT_EQ(run.limit, sleep_limit::load);
}

TEST(silence, a_start_at_any_rate_that_spinning_sustains_loses_nothing) {
    for (const std::uint32_t slots : {64, 256, 512, 1024, 4096}) {
        for (const double work : {40.0, 300.0, 3 * us}) {
            for (unsigned variant = 0; variant < 16; ++variant) {
                const std::bitset<4> with{variant};
                const double rate = std::min(0.95e9 / (work + 4), tuning::assumed_link);
                scenario setup = offering(constant, 0, work);
                setup.aim = {.target = with[0] ? 5 * ms : 50 * us, .slots = slots};
                setup.has_interrupt = with[1];
                setup.shows_backlog = with[2];
                setup.offered.phases = {{0, with[3] ? 1e3 : 0}, {20 * ms, rate}};
                setup.duration = 1 * ms + 4 * slots * work;
                EXPECT_EQ(simulate(setup).dropped, 0) << slots << ' ' << work << ' ' << with;
            }
        }
    }
}

TEST(silence, a_program_that_is_slow_sleeps_for_longer) {
    scenario setup = offering(constant, 0, 1 * us);
    setup.aim = {.slots = 512};
    setup.offered.phases = {{0, 1e3}};
    setup.duration = 100 * ms;
    EXPECT_EQ(simulate(setup).limit, sleep_limit::ring_guard) << "lone packets show nothing";
    setup.offered.phases = {{0, 0.9e6}, {5 * ms, 1e3}};
    EXPECT_NEAR(simulate(setup).mean_vacation, 95 * us, 10 * us);
}

TEST(silence, bursts_that_nearly_fill_the_ring_under_spinning_are_lost_from_only_once) {
    for (const bool counts : {true, false}) {
        scenario setup = offering(constant, 0, 500);
        setup.aim = {.slots = 1024};
        setup.shows_backlog = counts;
        setup.offered.phases = {{0, 1.8e6}, {5 * ms, 0}};
        for (int burst = 10; burst < 60; ++burst) {
            const double start = 2 * ms * burst;
            setup.offered.phases.insert(setup.offered.phases.end(),
                                        {{start, 10e6}, {start + 122 * us, 0}});
        }
        setup.duration = 100 * ms;
        EXPECT_LT(simulate(setup).dropped, 200) << counts;
    }
}

TEST(silence, a_source_that_blocks_survives_a_start_at_any_rate) {
    for (const double pause : {900 * ms, 1'000 * ms, 1'100 * ms}) {
        scenario setup = offering(constant, 0, 50);
        setup.aim.target = 50 * ms;
        setup.has_interrupt = true;
        setup.offered.phases = {{0, 0}, {pause, 8e6}, {pause + 200 * ms, 0}};
        EXPECT_EQ(simulate(setup).dropped, 0);
    }
}

TEST(silence, a_stated_peak_replaces_the_links) {
    scenario setup = offering(poisson, 1e3, 100);
    setup.aim.target = 10 * ms;
    EXPECT_EQ(simulate(setup).limit, sleep_limit::ring_guard);
    setup.aim.peak_rate = 10e3;
    EXPECT_NEAR(simulate(setup).latency.mean, 10 * ms, 1.5 * ms);
}

}  // namespace
}  // namespace tutti::model
