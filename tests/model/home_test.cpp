// SPDX-License-Identifier: BSD-3-Clause
// Home queues in the simulator, beside RSS: the same queues, each with a thread that never helps.
#include <gtest/gtest.h>

#include "model/simulator.hpp"

namespace tutti::model {
namespace {

constexpr double us = 1e3;
constexpr double ms = 1e6;
constexpr double near = 50;  // For a cache line to move between cores.
constexpr double far = 240;
constexpr auto busy = scenario::policy::busy;
constexpr auto adaptive = scenario::policy::adaptive;

struct load_case {
    scenario::policy poll = busy;
    unsigned threads = 2;
    unsigned queues = threads;
    double work = 1 * us;
    bool exponential = false;
    double load = 0.7;  // Of all the threads.
    double line = near;
    bool one_flow = false;
    double packets = 60'000;

    [[nodiscard]] scenario setup() const {
        const double gap = work / load / threads;
        scenario made{.poll = poll, .aim = {.threads = threads, .queues = queues}};
        made.offered.phases = {{0, 1e9 / gap}};
        made.offered.weights.resize(one_flow ? queues : 0);
        if (one_flow) {
            made.offered.weights.back() = 1;
        }
        made.work = [*this](std::size_t count, random_bits& random) {
            double sum = exponential ? 0 : work * count;
            for (; exponential && count > 0; --count) {
                sum += random.exponential(work);
            }
            return sum;
        };
        made.host.line_transfer = line;
        made.duration = packets * gap;
        made.warm_up = poll == busy ? made.duration / 4 : 30 * ms;
        return made;
    }

    [[nodiscard]] outcome run() const { return simulate(setup()); }

    /// Hashed Poisson traffic makes independent queues, so one of them stands for all.
    [[nodiscard]] load_case rss() const {
        return {poll, 1,     1,      work, exponential, load * (one_flow ? threads : 1),
                line, false, packets};
    }

    /// Packets a second, while it is measured.
    [[nodiscard]] double rate(double from_ms, double to_ms) const {
        scenario made = setup();
        made.warm_up = to_ms * ms;  // No latency is kept.
        made.duration = 1;
        const outcome result = simulate(made);
        double sum = 0;
        for (auto at = static_cast<std::size_t>(from_ms); at < to_ms; ++at) {
            sum += result.timeline[at].packets;
        }
        return sum / (to_ms - from_ms) * 1e3;
    }
};

std::ostream& operator<<(std::ostream& out, const load_case& c) {
    return out << c.threads << " threads, " << c.queues << " queues, "
               << (c.exponential ? "exp:" : "fixed:") << c.work << "ns, load " << c.load << ", "
               << c.line << " ns a line";
}

TEST(home, even_traffic_is_served_no_later_than_by_rss) {
    for (const unsigned threads : {2U, 8U}) {
        for (const double work : {200.0, 1 * us, 5 * us}) {
            for (const double load : {0.3, 0.6, 0.85}) {
                for (const bool exponential : {false, true}) {
                    const load_case c{busy, threads, threads, work, exponential, load};
                    const latency_summary ours = c.run().latency;
                    const latency_summary rss = c.rss().run().latency;
                    const double bound = work < 1 * us ? 1.2 : 1.05;
                    EXPECT_LE(ours.p50, std::max(bound * rss.p50, work < 1 * us ? rss.p50 + us : 0))
                        << c;
                    EXPECT_LE(ours.p90, bound * rss.p90) << c;
                }
            }
        }
    }
}

TEST(home, slow_packets_keep_the_gain_of_one_queue) {
    const load_case c{.work = 5 * us, .exponential = true, .load = 0.8, .packets = 200'000};
    EXPECT_LT(c.run().latency.p50, 0.6 * c.rss().run().latency.p50);
    EXPECT_LT(c.run().latency.p90, 0.6 * c.rss().run().latency.p90);
}

TEST(home, even_traffic_keeps_the_rate_of_rss_on_many_cores) {
    for (const unsigned threads : {16U, 64U}) {
        for (const double work : {25.0, 100.0, 1 * us}) {
            for (const auto poll : {busy, adaptive}) {
                const load_case c{poll, threads, threads, work, false, 1.05, far};
                const double ratio = c.rate(1, 2) / (threads * c.rss().rate(1, 2));
                std::cout << c << ": " << ratio << " of RSS\n";
                EXPECT_GT(ratio, 0.95) << c;
            }
        }
    }
}

TEST(home, one_flow_gets_every_thread) {
    for (const unsigned threads : {2U, 16U}) {
        for (const auto poll : {busy, adaptive}) {
            const load_case c{.poll = poll, .threads = threads, .load = 1.05, .one_flow = true};
            EXPECT_GT(c.rate(5, 15), 0.95 * threads * c.rss().rate(5, 15)) << c;
        }
    }
}

TEST(home, one_flow_gets_its_target_and_loses_nothing) {
    for (const unsigned threads : {2U, 8U}) {
        for (const double load : {0.3, 0.55, 0.75}) {
            for (const double work : {200.0, 1 * us, 4 * us}) {
                const load_case c{adaptive, threads, threads, work,   false,
                                  load,     near,    true,    300'000};
                const outcome run = c.run();
                EXPECT_LT(run.latency.typical, 55 * us) << c;
                EXPECT_EQ(run.dropped, 0U) << c;
            }
        }
    }
}

TEST(home, what_rss_serves_within_the_target_stays_in_order) {
    for (const auto& [threads, queues] : {std::pair{2U, 2U}, {2U, 8U}, {16U, 16U}, {8U, 3U}}) {
        for (const double work : {200.0, 1 * us, 5 * us}) {
            for (const double load : {0.02, 0.3, 0.5, 0.7, 0.85}) {
                for (const bool exponential : {false, true}) {
                    const double used = std::min(1.0, 1.0 * queues / threads);
                    load_case c{adaptive, threads, queues, work, exponential, load};
                    c.packets = std::min(50 * ms * load * threads / work, 200'000.0);
                    if (c.rss().run().latency.typical > 50 * us) {
                        continue;
                    }
                    c.load *= used;
                    const outcome run = c.run();
                    EXPECT_LT(run.reordered, 0.005 * run.delivered) << c;
                    EXPECT_LT(run.latency.typical, 55 * us) << c;
                }
            }
        }
    }
}

TEST(home, uneven_queues_do_not_make_threads_come_and_go) {
    // The plan wants three threads awake, and no three can take these queues.
    scenario setup = load_case{adaptive, 4, 4, 1 * us, false, 0.6, near, false, 1e6}.setup();
    const outcome run = simulate(setup);
    EXPECT_LT(run.reordered, 0.001 * run.delivered);
    EXPECT_LT(run.latency.p99, 200 * us);
}

TEST(home, a_step_from_silence_on_every_queue_loses_nothing) {
    for (const bool counts : {true, false}) {
        for (const double work : {100.0, 1 * us}) {
            for (const std::uint32_t slots : {1024, 4096}) {
                scenario setup = load_case{adaptive, 16, 16, work, false, 0.9}.setup();
                setup.aim.slots = slots;
                setup.shows_backlog = counts;
                setup.offered.phases = {{0, 1e3}, {30 * ms, setup.offered.phases[0].rate}};
                setup.duration = 2 * slots * work;
                EXPECT_EQ(simulate(setup).dropped, 0U) << counts << ' ' << work << ' ' << slots;
            }
        }
    }
}

TEST(home, a_light_load_wakes_one_thread_however_many_there_are) {
    for (const unsigned threads : {1U, 16U, 64U}) {
        const outcome run = load_case{adaptive, threads, threads, 100, false, 0.01 / threads}.run();
        EXPECT_LT(run.wakeups_per_second, 11'500) << threads;
        EXPECT_NEAR(run.latency.typical, 50 * us, 5 * us) << threads;
        EXPECT_EQ(run.helped + run.reordered, 0U) << threads;
    }
}

TEST(home, an_owner_that_stalls_loses_no_packet_and_alone_it_would) {
    for (const auto poll : {busy, adaptive}) {
        scenario setup = load_case{poll, 4, 4, 1 * us, false, 0.2, near, false, 400'000}.setup();
        setup.aim.slots = 1024;
        setup.host.preemptions_per_second = 4;
        setup.host.preemption = 10 * ms;
        EXPECT_EQ(simulate(setup).dropped, 0U);
        setup.aim.threads = 1;
        EXPECT_GT(simulate(setup).dropped, 0U);
    }
}

TEST(far_cores, help_that_costs_more_than_it_adds_is_sent_away) {
    for (const unsigned queues : {1U, 2U}) {
        const load_case c{busy, 2, queues, 8, false, 0.6, far, true};
        EXPECT_GT(c.rate(8, 40), 0.95 * c.rss().rate(1, 3)) << c;
        scenario always = c.setup();
        always.aim.stand_aside = false;
        EXPECT_GT(simulate(always).dropped, 0.3 * c.packets) << "the help must really do harm";
    }
}

TEST(far_cores, many_threads_on_one_flow_never_fall_below_a_few) {
    for (const double work : {25.0, 100.0}) {
        const load_case few{busy, 4, 4, work, false, 1, far, true};
        const double least = 0.95 * few.rate(2, 4);
        for (const unsigned threads : {16U, 64U}) {
            const load_case many{busy, threads, threads, work, false, 6.0 / threads, far, true};
            const double rate = many.rate(2, 4);
            std::cout << many << ": " << rate / many.rss().rate(1, 2) << " of RSS\n";
            EXPECT_GT(rate, least) << many;
        }
    }
}

}  // namespace
}  // namespace tutti::model
