// SPDX-License-Identifier: BSD-3-Clause
#include "tests/model/sweep.hpp"

#include <utility>

#include <gtest/gtest.h>

namespace tutti::model {
namespace {

constexpr std::uint64_t seeds = 600;

/// Bursts share too few waits for a bound to hold in every run, and so do rare packets.
bool is_steady(const scenario& setup) {
    return setup.offered.form != traffic::shape::burst && setup.offered.phases[0].rate > 200;
}

outcome never_sleeping(scenario setup) {
    setup.poll = scenario::policy::busy;
    return simulate(setup);
}

TEST(sweep, steady_traffic_meets_its_target_and_loses_nothing_that_spinning_would_keep) {
    for (std::uint64_t seed = 1; seed <= seeds; ++seed) {
        const auto [setup, load, name] = draw_scenario(seed);
        if (!is_steady(setup)) {
            continue;
        }
        const outcome run = simulate(setup);
        const double latency = latency_of(setup, run);
        if (latency > 1.1 * setup.aim.target) {
            const double best = latency_of(setup, never_sleeping(setup));
            const double slack = setup.aim.p99 ? 1.2 : 1.1;  // A tail is modelled, not measured.
            EXPECT_LT(latency, slack * std::max(setup.aim.target, best) + 0.1 * best) << name;
        }
        if (run.dropped > 0 && setup.host.preemptions_per_second == 0) {
            EXPECT_GT(never_sleeping(setup).dropped, 0) << name;
        }
        if (latency < 0.9 * setup.aim.target && setup.shows_backlog && !run.target_met) {
            // The verdict covers the warm-up too, whose few late packets can be most of a tail.
            scenario whole = setup;
            whole.duration += std::exchange(whole.warm_up, 0);
            EXPECT_TRUE(setup.aim.p99) << name;
            EXPECT_GT(latency_of(whole, simulate(whole)), 0.8 * setup.aim.target) << name;
        }
    }
}

TEST(sweep, many_queues_and_a_tight_target_cost_little_more_than_sleeps_tuned_by_hand) {
    for (std::uint64_t seed = 1; seed <= seeds; ++seed) {
        const drawn_scenario drawn = draw_scenario(seed);
        const goal& aim = drawn.setup.aim;
        if (is_steady(drawn.setup) && aim.queues == 8 && aim.target <= (aim.p99 ? 100e3 : 30e3)) {
            // Without a count, it must spin through drains that might have filled a ring.
            const double most = drawn.setup.shows_backlog ? 1.5 : 1.6;
            EXPECT_LT(simulate(drawn.setup).cpu_cores, most * cpu_needed(drawn, aim.target) + 0.02)
                << drawn.name;
        }
    }
}

TEST(sweep, bursts_that_miss_a_mean_target_are_reported) {
    unsigned missed = 0;
    for (std::uint64_t seed = 1; seed <= seeds; ++seed) {
        const auto [setup, load, name] = draw_scenario(seed);
        if (!is_steady(setup) && !setup.aim.p99 && setup.offered.phases[0].rate > 3'000) {
            const outcome run = simulate(setup);
            if (run.latency.typical > 1.3 * setup.aim.target) {
                ++missed;
                EXPECT_FALSE(run.target_met) << name;
            }
        }
    }
    EXPECT_GT(missed, 10);
}

}  // namespace
}  // namespace tutti::model
