// SPDX-License-Identifier: BSD-3-Clause
#include <tutti/placement.hpp>

#include <sched.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <thread>

#include <gtest/gtest.h>

namespace tutti {
namespace {

namespace fs = std::filesystem;
using cpus = std::vector<unsigned>;

/// The sysfs of two nodes with three cores each. CPUs 2N and 2N+1 are the halves of core N.
class placement_test : public testing::Test {
protected:
    placement_test() {
        options.root = testing::TempDir() + "tutti-sysfs-XXXXXX";
        EXPECT_NE(mkdtemp(options.root.data()), nullptr);
        options.allowed.resize(12);
        std::iota(options.allowed.begin(), options.allowed.end(), 0);
        for (const unsigned cpu : options.allowed) {
            const std::string folder = "sys/devices/system/cpu/cpu" + std::to_string(cpu);
            write(folder + "/topology/thread_siblings_list",
                  std::to_string(cpu & ~1U) + "-" + std::to_string(cpu | 1U));
            write(folder + "/node" + std::to_string(cpu / 6), "");
        }
        options.most_threads = 64;
    }

    ~placement_test() override { fs::remove_all(options.root); }

    void write(const std::string& name, const std::string& line) const {
        const fs::path path = fs::path{options.root} / name;
        fs::create_directories(path.parent_path());
        std::ofstream{path} << line << '\n';
    }

    placement_options options;
};

TEST_F(placement_test, defaults_to_the_tightest_bound_and_names_it) {
    EXPECT_EQ(plan_placement(options).reason,
              "6 threads (one for each physical core), not pinned, on 12 allowed CPUs");
    options.most_threads = 4;
    EXPECT_EQ(plan_placement(options).threads, 4);
    options.allowed = {0, 2};
    EXPECT_EQ(plan_placement(options).reason,
              "2 threads (one for each allowed CPU), not pinned, on 2 allowed CPUs");
}

TEST_F(placement_test, many_sources_get_a_thread_each_as_far_as_there_are_cores) {
    options.most_threads = placement_options{}.most_threads;
    options.sources = 5;
    EXPECT_EQ(plan_placement(options).reason,
              "5 threads (one for each RX queue), not pinned, on 12 allowed CPUs");
    options.sources = 32;
    EXPECT_EQ(plan_placement(options).threads, 6);
}

TEST_F(placement_test, keeps_within_a_quota_on_any_group_above) {
    write("proc/self/cgroup", "0::/pods/ours");
    write("sys/fs/cgroup/pods/ours/cpu.max", "max 100000");
    EXPECT_EQ(plan_placement(options).threads, 6);
    write("sys/fs/cgroup/pods/cpu.max", "250000 100000");
    EXPECT_EQ(plan_placement(options).threads, 2);
    write("sys/fs/cgroup/cpu.max", "20000 100000");
    EXPECT_EQ(plan_placement(options).reason,
              "1 thread (to stay within the cgroup's CPU quota), not pinned, on 12 allowed CPUs");
}

TEST_F(placement_test, reads_a_version_1_quota) {
    write("proc/self/cgroup", "4:cpuset:/\n3:cpu,cpuacct:/docker/1f\n0::/");
    write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000");
    write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1");
    EXPECT_EQ(plan_placement(options).threads, 6);
    write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "300000");
    EXPECT_EQ(plan_placement(options).threads, 3);
}

TEST_F(placement_test, pins_to_whole_cores_on_the_ports_node_first) {
    options.pin = true;
    options.numa_node = 1;
    options.threads = 3;
    EXPECT_EQ(plan_placement(options).reason,
              "3 threads (as asked), pinned to CPUs 6,8,10, a physical core each, on NUMA node 1");
    options.threads = 7;
    EXPECT_EQ(plan_placement(options).cpus, (cpus{6, 8, 10, 0, 2, 4, 7}));
    options.threads = 13;
    EXPECT_EQ(plan_placement(options).cpus, cpus{});
}

TEST_F(placement_test, pins_no_more_by_default_than_the_ports_node_has_cores) {
    options.pin = true;
    options.numa_node = 1;
    EXPECT_EQ(plan_placement(options).cpus, (cpus{6, 8, 10}));
    options.allowed = {0, 1, 2};
    EXPECT_EQ(plan_placement(options).cpus, (cpus{0, 2}));
}

TEST_F(placement_test, the_users_choice_wins) {
    write("proc/self/cgroup", "0::/");
    write("sys/fs/cgroup/cpu.max", "100000 100000");
    options.cpus = {1, 0};
    options.numa_node = 1;
    EXPECT_EQ(plan_placement(options).cpus, (cpus{1, 0}));
    options.threads = 3;
    EXPECT_EQ(plan_placement(options).cpus, (cpus{1, 0, 1}));
}

TEST_F(placement_test, does_without_sysfs) {
    options.root += "/missing";
    options.pin = true;
    options.allowed = {3, 5};
    EXPECT_EQ(plan_placement(options).cpus, (cpus{3, 5}));
    options.root = fs::path{options.root}.parent_path();
}

TEST(place_thread, pins_a_thread_and_frees_one_that_inherited_a_single_cpu) {
    const auto usable = [] {
        cpu_set_t mask{};
        sched_getaffinity(0, sizeof mask, &mask);
        return static_cast<std::size_t>(CPU_COUNT(&mask));
    };
    std::thread{[&] {
        ASSERT_TRUE(place_thread(plan_placement({.cpus = {allowed_cpus().back()}}), 0));
        EXPECT_EQ(usable(), 1);
        EXPECT_EQ(sched_getcpu(), allowed_cpus().back());
        EXPECT_FALSE(place_thread(plan_placement({.cpus = {1U << 20U}}), 0));
        ASSERT_TRUE(place_thread(plan_placement(), 0));
        EXPECT_EQ(usable(), allowed_cpus().size());
    }}.join();
}

}  // namespace
}  // namespace tutti
