// SPDX-License-Identifier: BSD-3-Clause
// The adaptive policy as a whole, in the simulator.
#include <bit>
#include <bitset>
#include <utility>

#include <gtest/gtest.h>

#include "model/simulator.hpp"
#include "model/sleep/wakeup_ahead.hpp"

namespace tutti::model {
namespace {

using enum traffic::shape;

constexpr double us = 1e3;
constexpr double ms = 1e6;
constexpr double capacity = 7.5e6;  // Of one thread, at 130 ns a packet and 100 ns a poll.

scenario two_threads(double rate, double target, traffic::shape form = poisson) {
    scenario setup;
    setup.aim = {.target = target, .link_rate = 1e6, .threads = 2, .slots = 16384};
    setup.offered = {form, {{0, rate}}};
    setup.host.wakeups = {{190 * us, 7 * us, 6.5 * us, 2 * us},
                          {250 * us, 8 * us, 13 * us, 4 * us},
                          {1 * ms, 13 * us, 26 * us, 8 * us}};
    setup.host.poll_cost = 100;
    setup.host.packet_cost = 30;
    setup.duration =
        std::clamp(100'000 / (rate + 1) * 1e9, std::min(500 * target, 250 * ms), 1000 * ms);
    return setup;
}

scenario with_slow_packets(scenario setup) {
    setup.work = [](std::size_t packets, auto& random) {
        double sum = 0;
        for (; packets > 0; --packets) {
            sum += random.exponential(5 * us);
        }
        return sum;
    };
    return setup;
}

std::string name_of(const scenario& setup) {
    return (testing::Message{} << setup.offered.phases[0].rate << " pps, " << setup.aim.target
                               << " ns, shape " << static_cast<int>(setup.offered.form) << ", "
                               << setup.aim.threads << " threads, " << setup.aim.queues
                               << " queues")
        .GetString();
}

outcome expect_on_target(const scenario& setup, double lowest = 0.9) {
    SCOPED_TRACE(name_of(setup));
    outcome run = simulate(setup);
    const double latency = setup.aim.p99 ? run.latency.p99 : run.latency.typical;
    EXPECT_LE(latency, 1.1 * setup.aim.target);
    EXPECT_GE(latency, lowest * setup.aim.target);
    EXPECT_EQ(run.dropped, 0);
    EXPECT_FALSE(run.out_of_reach);
    return run;
}

TEST(adaptive, holds_a_mean_target_at_any_load) {
    for (const auto form : {poisson, constant, burst}) {
        for (const double target : {50 * us, 100 * us, 500 * us}) {
            for (const double rate : {10e3, 100e3, 1e6, 0.6 * capacity}) {
                expect_on_target(two_threads(rate, target, form), form == burst ? 0.5 : 0.9);
            }
        }
    }
}

TEST(adaptive, holds_a_p99_target) {
    for (const double target : {50 * us, 500 * us}) {
        for (const double rate : {100e3, 0.6 * capacity}) {
            for (const unsigned queues : {1U, 16U}) {
                scenario setup = two_threads(rate, target);
                setup.aim.p99 = true;
                setup.aim.queues = queues;
                expect_on_target(setup, queues == 1 ? 0.9 : 0.65);
            }
        }
    }
}

TEST(adaptive, allows_for_the_queueing_of_slow_packets) {
    for (const double load : {0.5, 0.8, 1.6}) {
        scenario setup = with_slow_packets(two_threads(load / 5e-6, 50 * us));
        expect_on_target(setup, load < 0.6 ? 0.9 : load < 1 ? 0.8 : 0.7);
        setup.aim.p99 = true;
        setup.aim.target = 150 * us;
        expect_on_target(setup, load < 1 ? 0.8 : 0.7);
    }
}

TEST(adaptive, costs_the_same_with_fewer_or_more_threads_than_queues) {
    for (const unsigned queues : {1U, 4U, 16U}) {
        for (const unsigned threads : {1U, 3U, 64U}) {
            scenario setup = two_threads(1e6, 50 * us);
            setup.aim.queues = queues;
            setup.aim.threads = threads;
            EXPECT_LT(expect_on_target(setup).wakeups_per_second, 10'000);
        }
    }
}

TEST(adaptive, uses_as_many_of_many_threads_as_the_load_needs) {
    for (const unsigned queues : {1U, 16U}) {
        scenario setup = two_threads(4 * capacity, 50 * us);
        setup.aim.threads = 16;
        setup.aim.queues = queues;
        setup.duration = 20 * ms;
        EXPECT_LT(expect_on_target(setup, 0).cpu_cores, 5);
    }
}

TEST(adaptive, needs_no_backlog_from_the_device) {
    for (const double rate : {100e3, 0.6 * capacity, 1.5 * capacity}) {
        scenario setup = two_threads(rate, 50 * us, constant);
        setup.shows_backlog = false;
        expect_on_target(setup, rate < capacity ? 0.8 : 0);  // Long drains call a helper.
    }
}

TEST(adaptive, gives_up_no_throughput_under_overload) {
    for (const unsigned burst_size : {1U, 32U}) {
        scenario setup = two_threads(2.5 * capacity, 50 * us);
        setup.shows_backlog = false;
        setup.burst = burst_size;
        const outcome run = simulate(setup);
        EXPECT_EQ(run.limit, sleep_limit::load);
        setup.poll = scenario::policy::busy;
        EXPECT_GT(run.delivered, 0.97 * simulate(setup).delivered);
    }
}

TEST(adaptive, is_near_the_floor_and_cheaper_than_metronome) {
    scenario setup = two_threads(100e3, 50 * us);
    const outcome adaptive = simulate(setup);
    setup.poll = scenario::policy::metronome;
    setup.vacation = 69'000;
    const outcome metronome = simulate(setup);
    setup.poll = scenario::policy::fixed;
    setup.aim.threads = 1;
    setup.sleep = 87'000;
    const outcome fixed = simulate(setup);
    EXPECT_NEAR(metronome.latency.mean, adaptive.latency.mean, 3 * us);
    EXPECT_NEAR(fixed.latency.mean, adaptive.latency.mean, 1 * us);
    EXPECT_LT(adaptive.cpu_cores, 0.87 * metronome.cpu_cores);
    EXPECT_LT(adaptive.cpu_cores, 1.07 * fixed.cpu_cores);
}

/// A virtual machine on which each write to the timer takes 12 us.
scenario with_costly_timer(scenario setup) {
    setup.host.wakeups = {{0, 25 * us, 25 * us, 6 * us}};
    setup.host.timer_saving = 12 * us;
    return setup;
}

TEST(adaptive, holds_its_targets_with_timers_set_ahead_and_never_pays_for_them) {
    for (const auto form : {poisson, constant, burst}) {
        for (const double target : {50 * us, 500 * us}) {
            for (const double rate : {10e3, 1e6, 0.6 * capacity}) {
                scenario setup = with_costly_timer(two_threads(rate, target, form));
                const outcome ahead = expect_on_target(setup, form == burst ? 0.5 : 0.9);
                setup.host.timer_saving = 0;
                // The two draw different dithers, which moves a bursty run by up to 3%.
                EXPECT_LT(ahead.cpu_cores, 1.04 * simulate(setup).cpu_cores) << name_of(setup);
            }
        }
    }
    scenario tail = with_costly_timer(two_threads(100e3, 200 * us));
    tail.aim.p99 = true;
    expect_on_target(tail);
}

TEST(adaptive, sets_most_timers_ahead_under_light_load) {
    scenario setup = with_costly_timer(two_threads(100e3, 50 * us));
    const outcome ahead = simulate(setup);
    setup.host.timer_saving = 0;
    EXPECT_LT(ahead.cpu_cores, 0.68 * simulate(setup).cpu_cores);
}

TEST(wakeup_ahead, never_offers_a_sleep_longer_than_the_plan_allows) {
    constexpr std::int64_t sleep = 100'000;
    constexpr plan wanted{.sleep = sleep, .longest = 120'000, .vacation = sleep};
    wakeup_ahead ahead;
    std::int64_t beat = 1'000'000;
    const auto drain_for = [&](std::int64_t turnaround) {
        beat += 2 * sleep;
        ahead.choose(beat, sleep, 1);
        return ahead.take(beat + turnaround, wanted);
    };
    EXPECT_FALSE(drain_for(30'000)) << "it has yet to see that its guesses hold";
    for (int round = 0; round < 200; ++round) {
        drain_for(30'000);
    }
    const auto usual = drain_for(30'000);
    EXPECT_NEAR(usual.value_or(0), beat + 30'000 + 115'000, 300);
    EXPECT_FALSE(drain_for(20'000));
    EXPECT_FALSE(drain_for(100'000)) << "too little of the sleep is left";
    EXPECT_FALSE(ahead.take(beat, wanted)) << "a choice is used once";
}

TEST(adaptive, rides_out_a_step_from_1_to_150_percent_of_a_thread) {
    for (std::uint64_t seed = 1; seed <= 5; ++seed) {
        scenario setup = two_threads(1, 50 * us);
        setup.aim.slots = 4096;
        setup.offered.phases = {
            {0, 0.01 * capacity}, {50 * ms, 1.5 * capacity}, {70 * ms, 0.01 * capacity}};
        setup.duration = 100 * ms;
        setup.seed = seed;
        const outcome run = simulate(setup);
        EXPECT_EQ(run.dropped, 0);
        EXPECT_EQ(std::popcount(run.timeline[50].threads), 2);
        EXPECT_NEAR(run.mean_between(79, 84), 0.95 * 50 * us, 5 * us) << "seed " << seed;
    }
}

TEST(adaptive, a_team_goes_back_to_sleep_when_its_traffic_stops) {
    for (const unsigned queues : {1U, 2U, 16U}) {
        for (unsigned variant = 0; variant < 32; ++variant) {
            const std::bitset<5> with{variant};
            scenario setup = two_threads(1, 50 * us);
            setup = with[0] ? with_slow_packets(setup) : setup;
            setup.aim.queues = queues;
            setup.aim.threads = with[1] ? 5 : 2;
            setup.aim.p99 = with[2];
            setup.shows_backlog = with[3];
            setup.has_interrupt = with[4];
            setup.offered.phases = {{0, with[0] ? 500e3 : 2.5 * capacity}, {3 * ms, 0}};
            setup.warm_up = 400 * ms;
            setup.duration = 20 * ms;
            // Threads resign slowly, so all may still wake for each drain. None may spin.
            EXPECT_LT(simulate(setup).cpu_cores, 0.15 * setup.aim.threads)
                << name_of(setup) << ", variant " << with;
        }
    }
}

TEST(adaptive, an_overload_leaves_no_lasting_cost) {
    struct shape {
        unsigned threads;
        unsigned queues;
        double work;
        double load;  // Afterwards, in threads.
        bool has_interrupt;
    };
    for (const shape each : {shape{3, 8, 4 * us, 0.02, true}, shape{2, 8, 4 * us, 0.6, false}}) {
        scenario setup = two_threads(each.load / each.work * 1e9, 50 * us, constant);
        setup.aim.threads = each.threads;
        setup.aim.queues = each.queues;
        setup.work = [each](std::size_t packets, auto&) { return each.work * packets; };
        setup.has_interrupt = each.has_interrupt;
        setup.duration = 50 * ms;
        const double usual = simulate(setup).cpu_cores;

        const double overload = 1.5 * each.threads / each.work * 1e9;
        setup.offered.phases = {{0, overload}, {20 * ms, setup.offered.phases[0].rate}};
        setup.warm_up = 2000 * ms;
        EXPECT_LT(simulate(setup).cpu_cores, 1.1 * usual + 0.01) << name_of(setup);
    }
}

TEST(adaptive, a_burst_does_not_overflow_a_ring_that_is_guarded) {
    scenario setup = two_threads(1, 2 * ms);
    setup.aim.slots = 1024;
    setup.offered.phases = {{0, 1e3}, {200 * ms, 5e6}, {210 * ms, 1e3}};
    setup.duration = 200 * ms;
    EXPECT_GT(simulate(setup).dropped, 0) << "it is faster than the link is said to be";
    setup.aim.peak_rate = 5e6;
    const outcome run = simulate(setup);
    EXPECT_EQ(run.dropped, 0);
    EXPECT_EQ(run.limit, sleep_limit::ring_guard);
}

TEST(adaptive, learns_the_rate_before_it_takes_long_sleeps) {
    scenario setup = two_threads(1e6, 50 * ms);
    setup.aim.slots = 1024;
    EXPECT_EQ(simulate(setup).dropped, 0);
}

TEST(adaptive, a_backup_covers_a_preempted_thread) {
    scenario setup = two_threads(1e6, 50 * us);
    setup.aim.slots = 4096;
    setup.host.preemptions_per_second = 10;
    setup.host.preemption = 6 * ms;
    setup.duration = 500 * ms;
    setup.aim.threads = 3;
    EXPECT_LT(expect_on_target(setup).cpu_cores, 0.25);
    setup.aim.threads = 1;
    EXPECT_GT(simulate(setup).dropped, 0);
}

TEST(adaptive, backups_stay_relaxed_through_stalls_on_an_idle_link) {
    scenario setup = two_threads(0, 50 * us);
    setup.host.preemptions_per_second = 100;
    setup.host.preemption = 500 * us;
    EXPECT_LT(simulate(setup).wakeups_per_second, 10'200);
}

TEST(adaptive, stops_waking_when_idle_and_starts_again) {
    scenario setup = two_threads(0, 50 * us);
    setup.has_interrupt = true;
    const outcome silent = simulate(setup);
    EXPECT_EQ(silent.limit, sleep_limit::blocking);
    EXPECT_LT(silent.wakeups_per_second, 10);

    setup.offered.phases = {{0, 100}, {500 * ms, 100e3}};
    const outcome run = simulate(setup);
    EXPECT_LT(run.mean_between(100, 500), 30 * us);
    EXPECT_NEAR(run.mean_between(600, 1000), 50 * us, 5 * us);
    EXPECT_LT(run.wakeups_per_second, 6'500);
}

TEST(adaptive, blocks_on_a_silent_link_even_where_a_cold_wakeup_would_miss_the_target) {
    scenario setup = with_costly_timer(two_threads(0, 50 * us));
    setup.has_interrupt = true;
    setup.offered.phases = {{0, 2}};
    EXPECT_LT(simulate(setup).cpu_cores, 0.003);

    setup.offered.phases = {{0, 1000}};
    EXPECT_EQ(simulate(setup).limit, sleep_limit::target) << "real traffic gets its beat";

    setup.offered.phases = {{0, 100e3}, {100 * ms, 0}};
    setup.warm_up = 220 * ms;
    EXPECT_LT(simulate(setup).cpu_cores, 0.003);
}

TEST(adaptive, does_not_spin_on_a_quiet_link_for_the_odd_slow_packet) {
    scenario setup = two_threads(50, 50 * us);
    setup.work = [](std::size_t packets, auto&) { return 80 * us * packets; };
    setup.has_interrupt = true;
    const outcome run = simulate(setup);
    EXPECT_LT(run.cpu_cores, 0.01);
    EXPECT_FALSE(run.out_of_reach);
}

TEST(adaptive, spins_one_thread_for_a_target_too_small_to_sleep_for) {
    const outcome run = simulate(two_threads(300e3, 3 * us));
    EXPECT_EQ(run.limit, sleep_limit::spinning);
    EXPECT_TRUE(run.out_of_reach);
    EXPECT_LT(run.latency.mean, 1 * us);
    EXPECT_NEAR(run.cpu_cores, 1, 0.05);
}

TEST(adaptive, follows_a_target_that_changes) {
    scenario setup = two_threads(500e3, 500 * us);
    setup.retarget_at = 100 * ms;
    setup.new_target = 50 * us;
    const outcome run = simulate(setup);
    EXPECT_NEAR(run.mean_between(40, 100), 500 * us, 50 * us);
    EXPECT_LT(run.mean_between(101, 110), 55 * us);
    EXPECT_NEAR(run.mean_between(110, 200), 50 * us, 5 * us);
}

}  // namespace
}  // namespace tutti::model
