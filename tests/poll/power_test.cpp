// SPDX-License-Identifier: BSD-3-Clause
// Idle states and governors, on a sysfs that is made up.
#include "lib/poll/power.hpp"

#include <unistd.h>

#include <fstream>

#include <gtest/gtest.h>

#include "lib/poll/topology.hpp"

namespace tutti::poll {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr unsigned cpu = 3;
constexpr const char* limit = "power/pm_qos_resume_latency_us";

/// A CPU whose states take 2, 33 and 290 us to leave.
struct power : testing::Test {
    power() {
        int state = 0;
        for (const char* latency : {"2", "33", "290"}) {
            write("cpuidle/state" + std::to_string(state) + "/disable", "0");
            write("cpuidle/state" + std::to_string(state++) + "/latency", latency);
        }
        write(limit, "0");
    }

    ~power() override { fs::remove_all(root); }

    void write(const std::string& name, const char* word) const {
        fs::create_directories((cpu_folder(root, cpu) / name).parent_path());
        std::ofstream{cpu_folder(root, cpu) / name} << word << '\n';
    }

    const fs::path root = testing::TempDir() + "tutti-power-" + std::to_string(getpid());
};

TEST_F(power, the_deepest_state_is_one_that_is_enabled_and_allowed) {
    EXPECT_EQ(exit_latency(root, cpu), 290us);
    write("cpuidle/state2/disable", "1");
    EXPECT_EQ(exit_latency(root, cpu), 33us);
    write(limit, "10");
    EXPECT_EQ(exit_latency(root, cpu), 2us);
    write(limit, "n/a");
    EXPECT_EQ(exit_latency(root, cpu), 0us);
    EXPECT_EQ(exit_latency(root, cpu + 1), 0us) << "as on a virtual machine";
}

TEST_F(power, a_limit_lasts_as_long_as_its_thread_and_gives_back_what_it_found) {
    write(limit, "100");
    {
        const shallow_idle held{root, cpu, 25us};
        EXPECT_EQ(exit_latency(root, cpu), 2us);
        { const shallow_idle second{root, cpu, 25us}; }
        EXPECT_EQ(exit_latency(root, cpu), 2us);
    }
    EXPECT_EQ(exit_latency(root, cpu), 33us);
}

TEST_F(power, two_limits_on_one_cpu_may_end_in_either_order) {
    std::optional<shallow_idle> first{std::in_place, root, cpu, 50us};
    std::optional<shallow_idle> second{std::in_place, root, cpu, 25us};
    first.reset();
    second.reset();
    EXPECT_EQ(exit_latency(root, cpu), 290us);
}

TEST_F(power, a_stricter_limit_is_left_alone) {
    write(limit, "n/a");
    const shallow_idle held{root, cpu, 50us};
    EXPECT_EQ(exit_latency(root, cpu), 0us);
}

TEST_F(power, an_exit_gives_back_the_limit_of_a_thread_that_still_runs) {
    const auto exits = [&] {
        const shallow_idle held{root, cpu, 25us};
        std::exit(exit_latency(root, cpu).count());
    };
    EXPECT_EXIT(exits(), testing::ExitedWithCode(2), "");
    EXPECT_EQ(exit_latency(root, cpu), 290us);
}

TEST_F(power, a_governor_is_seen_by_the_frequency_that_it_has_chosen) {
    EXPECT_EQ(governed_speed(root, cpu), 1);
    write("cpufreq/scaling_cur_freq", "800000");
    write("cpufreq/scaling_max_freq", "3200000");
    write("cpufreq/scaling_governor", "ondemand");
    EXPECT_EQ(governed_speed(root, cpu), 0.25);
    write("cpufreq/scaling_governor", "performance");
    EXPECT_EQ(governed_speed(root, cpu), 1);
}

}  // namespace
}  // namespace tutti::poll
