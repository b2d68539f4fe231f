// SPDX-License-Identifier: BSD-3-Clause
// The controller and its small parts, on a clock that the test moves.
#include "model/sleep/controller.hpp"

#include <gtest/gtest.h>

namespace tutti::model {
namespace {

constexpr std::int64_t us = 1'000;
constexpr std::int64_t ms = 1'000'000;

/// One thread that follows the plan, under a steady flow of packets.
struct rig {
    explicit rig(const goal& aim) : control{on_a_slow_link(aim)} {}

    static goal on_a_slow_link(goal aim) {
        aim.link_rate = 1e6;
        return aim;
    }

    void beat(std::int64_t late) {
        const std::int64_t asked = control.current().sleep;
        const double gathered = per_ns * (asked + late);
        const auto packets = static_cast<std::uint32_t>(gathered / (1 - per_ns * service));
        const std::int64_t cycle = asked + late + packets * service;
        now += cycle;
        control.observe({.now = now,
                         .packets = packets,
                         .batch_squares = packets,
                         .busy = packets * service,
                         .packet_cost = static_cast<double>(service),
                         .backlog_area = std::floor(gathered) * cycle / 2,
                         .asked = asked,
                         .slept = asked + late,
                         .fill_rate = std::floor(gathered) / (asked + late),
                         .drains = packets > 0 ? 1U : 0U,
                         .counted = gathered >= 1,
                         .can_block = can_block});
    }

    const plan& run(std::int64_t time) {
        for (const std::int64_t end = now + time; now < end;) {
            beat(lateness);
        }
        return control.current();
    }

    controller control;
    std::int64_t now = 0;
    double per_ns = 1e-3;
    std::int64_t service = 100;
    std::int64_t lateness = 10 * us;
    bool can_block = false;
};

TEST(controller, sleeps_less_by_as_much_as_the_kernel_is_late) {
    for (const std::int64_t lateness : {2 * us, 10 * us, 60 * us}) {
        rig test{{}};
        test.lateness = lateness;
        EXPECT_NEAR(test.run(50 * ms).sleep + lateness, 95 * us, 3 * us);
        EXPECT_EQ(test.control.current().limit, sleep_limit::target);
    }
}

TEST(controller, is_unmoved_by_rare_stalls) {
    rig test{{.slots = 65536}};
    const std::int64_t calm = test.run(50 * ms).sleep;
    for (int stalls = 0; stalls < 20; ++stalls) {
        test.beat(5 * ms);
        EXPECT_NEAR(test.control.current().sleep, calm, 3 * us);
        test.run(3 * ms);
    }
    EXPECT_FALSE(test.control.so_far().out_of_reach);
}

TEST(controller, watches_closely_while_stalls_are_frequent) {
    rig test{{.threads = 2, .slots = 65536}};
    const std::int64_t relaxed = test.run(50 * ms).backup_period;
    for (int stalls = 0; stalls < 10; ++stalls) {
        test.beat(2 * ms);
        test.run(2 * ms);
    }
    EXPECT_LT(test.control.current().backup_period, relaxed / 8);
    EXPECT_GT(test.run(500 * ms).backup_period, relaxed / 2);
}

TEST(controller, guards_the_ring_before_the_target_and_forgets_a_peak_slowly) {
    rig test{{.target = 5 * ms, .peak_rate = 1, .slots = 1024}};
    const auto longest = [&](std::int64_t time) { return test.run(time).sleep * 1.2 + 10 * us; };
    EXPECT_NEAR(longest(100 * ms), 512 * us, 10 * us);
    EXPECT_EQ(test.control.so_far().usual_limit, sleep_limit::ring_guard);
    test.per_ns /= 100;
    EXPECT_LT(longest(500 * ms), 600 * us);
    EXPECT_GT(longest(15'000 * ms), 3 * ms);
}

TEST(controller, guards_against_a_stated_peak_that_it_has_never_seen) {
    rig test{{.target = 5 * ms, .peak_rate = 10e6, .slots = 4096}};
    test.per_ns = 0;
    EXPECT_NEAR(test.run(100 * ms).sleep * 1.2 + 10 * us, 204.8 * us, 1 * us);
    EXPECT_EQ(test.control.current().limit, sleep_limit::ring_guard);
}

TEST(controller, keeps_the_longest_dithered_sleep_within_max_sleep) {
    rig test{{.target = 5 * ms, .max_sleep = 1 * ms}};
    EXPECT_NEAR(test.run(100 * ms).sleep * 1.2, 1 * ms, 1 * us);
    EXPECT_EQ(test.control.current().limit, sleep_limit::max_sleep);
}

TEST(controller, spins_only_while_lateness_leaves_no_room) {
    rig test{{.target = 20 * us}};
    test.lateness = 60 * us;
    EXPECT_TRUE(test.run(20 * ms).spin);
    EXPECT_FALSE(test.control.so_far().out_of_reach) << "it may yet be a bad moment";
    test.run(60 * ms);
    EXPECT_TRUE(test.control.so_far().out_of_reach);
    test.lateness = 5 * us;
    EXPECT_FALSE(test.run(20 * ms).spin);
    test.run(1'100 * ms);
    EXPECT_FALSE(test.control.so_far().out_of_reach) << "the notice is taken back";
}

TEST(controller, blocks_only_when_idle_and_able_and_the_target_allows_a_cold_start) {
    rig test{{}};
    test.per_ns = 0;
    EXPECT_FALSE(test.run(50 * ms).block);
    test.can_block = true;
    EXPECT_TRUE(test.run(50 * ms).block);
    test.per_ns = 1e-3;
    EXPECT_FALSE(test.run(10 * ms).block);
    test.control.set_target(15 * us, false);
    test.per_ns = 0;
    EXPECT_FALSE(test.run(50 * ms).block);
}

TEST(controller, remembers_slow_packets_across_a_pause_but_not_a_silence) {
    for (const bool p99 : {false, true}) {
        rig test{{.target = 100 * us, .p99 = p99}};
        test.per_ns = 0;
        const std::int64_t at_rest = test.run(50 * ms).sleep;
        test.per_ns = 3e-5;
        test.service = 20 * us;
        test.run(50 * ms);
        test.per_ns = 0;
        EXPECT_LT(test.run(500 * ms).sleep, 0.9 * at_rest);
        EXPECT_NEAR(test.run(4000 * ms).sleep, at_rest, 2 * us);
    }
}

TEST(controller, forgets_soon_what_keeps_it_spinning) {
    rig test{{.target = 20 * us}};
    test.service = 19 * us;
    test.per_ns = 4.5e-5;
    for (int drains = 0; drains < 2'000; ++drains) {
        test.now += 20 * us;
        test.control.observe(
            {.now = test.now, .packets = 1, .batch_squares = 1, .busy = 19 * us, .drains = 1});
    }
    EXPECT_TRUE(test.control.current().spin);
    test.per_ns = 0;
    EXPECT_FALSE(test.run(80 * ms).spin);
}

TEST(controller, takes_a_new_target_at_once) {
    rig test{{}};
    test.run(50 * ms);
    test.control.set_target(200 * us, false);
    EXPECT_NEAR(test.control.current().vacation, 380 * us, 10 * us);
}

}  // namespace
}  // namespace tutti::model
