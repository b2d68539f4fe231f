// SPDX-License-Identifier: BSD-3-Clause
#include "lib/poll/diagnosis.hpp"

#include <filesystem>
#include <fstream>

#include <gtest/gtest.h>

#include "lib/poll/topology.hpp"

namespace tutti::poll {
namespace {

using namespace std::chrono_literals;
using model::delay;

poll_status judged(findings found, latency_measure measure = latency_measure::mean) {
    found.throttled = found.throttled ? found.throttled : [] { return false; };
    poll_status status{.target = 50us, .measure = measure};
    diagnose(found, status);
    EXPECT_EQ(status.cause.empty(), status.target_met);
    EXPECT_EQ(status.remedy.empty(), status.target_met);
    EXPECT_TRUE(status.target_met || status.paced_by != "target");
    return status;
}

constexpr model::verdict missed(delay cause) {
    return {.target_met = false, .cause = cause};
}

TEST(diagnosis, measured_latency_overrules_the_estimate) {
    const auto measured = [](double typical, double p50, double p99) {
        return poll_evidence{latency_summary{.typical_ns = typical, .p50_ns = p50, .p99_ns = p99}};
    };
    EXPECT_TRUE(judged({missed(delay::work), measured(54e3, 54e3, 1e6)}).target_met);
    EXPECT_FALSE(judged({{}, measured(56e3, 50e3, 1e6)}).target_met);
    EXPECT_FALSE(judged({{}, measured(50e3, 900e3, 1e6)}).target_met) << "a flood in a long calm";
    EXPECT_FALSE(judged({{}, measured(9e3, 9e3, 56e3)}, latency_measure::p99).target_met);
    EXPECT_TRUE(judged({{}, measured(9e3, 9e3, 54e3)}, latency_measure::p99).target_met);
    EXPECT_FALSE(judged({missed(delay::work)}).target_met);
    EXPECT_TRUE(judged({}).target_met);
}

TEST(diagnosis, each_cause_is_named) {
    EXPECT_EQ(judged({missed(delay::work)}).cause, "work");
    EXPECT_EQ(judged({missed(delay::wakeups)}).cause, "cpus");
    EXPECT_EQ(judged({missed(delay::load), {.transmit_stuck = true}}).cause, "transmit");
    EXPECT_EQ(judged({.lost_share = 0.67, .throttled = [] { return true; }}).cause, "throttled");
    EXPECT_EQ(judged({.seen = {.transmit_stuck = true, .lost_share = 0.8}}).cause, "transmit");
    EXPECT_TRUE(judged({.throttled = [] { return true; }}).target_met) << "it did no harm";
}

TEST(diagnosis, power_saving_is_named_only_where_it_explains_the_miss) {
    const auto deep = [] { return power_saving{.wakes_late = true}; };
    EXPECT_EQ(judged({.estimated = missed(delay::wakeups), .power = deep}).cause, "idle states");
    EXPECT_EQ(judged({.estimated = missed(delay::work), .power = deep}).cause, "work");
    EXPECT_TRUE(judged({.power = deep}).target_met);

    const auto slow = [] { return power_saving{.speed = 0.3}; };
    const auto took = [](double ns) { return poll_evidence{latency_summary{.typical_ns = ns}}; };
    const auto work = missed(delay::work);
    EXPECT_EQ(judged({.estimated = work, .seen = took(90e3), .power = slow}).cause, "governor");
    EXPECT_EQ(judged({.estimated = work, .seen = took(900e3), .power = slow}).cause, "work");
    EXPECT_EQ(judged({.estimated = missed(delay::load), .power = slow}).cause, "load");
}

TEST(diagnosis, overload_asks_for_threads_only_where_there_are_cpus_for_them) {
    const poll_status crowded = judged({.estimated = missed(delay::load), .threads = 4, .cpus = 2});
    EXPECT_EQ(crowded.paced_by, "load");
    EXPECT_TRUE(crowded.remedy.starts_with("add CPUs"));
    EXPECT_TRUE(
        judged({.estimated = missed(delay::load), .cpus = 2}).remedy.starts_with("add threads"));
}

TEST(diagnosis, throttling_is_read_from_the_cgroup_and_those_above_it) {
    const std::filesystem::path root =
        testing::TempDir() + "tutti-cgroup-" + std::to_string(getpid());
    std::filesystem::create_directories(root / "proc/self");
    std::filesystem::create_directories(root / "sys/fs/cgroup/pod/app");
    std::ofstream{root / "proc/self/cgroup"} << "0::/pod/app\n";
    EXPECT_EQ(throttlings(root), 0);
    std::ofstream{root / "sys/fs/cgroup/pod/cpu.stat"} << "nr_periods 90\nnr_throttled 7\n";
    EXPECT_EQ(throttlings(root), 7);
    std::filesystem::remove_all(root);
}

}  // namespace
}  // namespace tutti::poll
