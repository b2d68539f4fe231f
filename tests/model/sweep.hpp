// SPDX-License-Identifier: BSD-3-Clause
// Seeded scenarios that mix every condition that the adaptive policy has to meet.
#pragma once

#include <sstream>
#include <string>

#include "model/simulator.hpp"

namespace tutti::model {

struct drawn_scenario {
    scenario setup;
    double load = 0;  ///< Of the packets' own cost, in threads.
    std::string name;
};

inline drawn_scenario draw_scenario(std::uint64_t seed) {
    random_bits random{seed * 0x9e3779b97f4a7c15};
    const auto one_of = [&]<class T>(std::initializer_list<T> values) {
        return values.begin()[random.below(values.size())];
    };
    scenario setup{.seed = seed};
    setup.aim = {.target = one_of({30e3, 50e3, 50e3, 100e3, 500e3}),
                 .p99 = random.below(4) == 0,
                 .threads = one_of({1U, 2U, 2U, 4U, 8U}),
                 .queues = one_of({1U, 1U, 2U, 8U}),
                 .slots = one_of({1024U, 4096U, 16384U})};
    setup.aim.target *= setup.aim.p99 ? 2 : 1;
    setup.shows_backlog = random.below(4) > 0;
    setup.has_interrupt = random.below(3) == 0;
    const bool costly_timer = random.below(3) == 0;
    setup.host = {.wakeups = {costly_timer ? wakeup{0, 20e3, 18e3, 5e3} : wakeup{0, 7e3, 7e3, 2e3}},
                  .timer_saving = costly_timer ? 10e3 : 0,
                  .poll_cost = one_of({30.0, 100.0}),
                  .packet_cost = 30,
                  .preemptions_per_second = one_of({0.0, 0.0, 5.0}),
                  .preemption = 300e3};
    const double work = one_of({50.0, 200.0, 1e3, 4e3});
    const bool varies = random.below(2) == 0;
    setup.work = [=](std::size_t packets, random_bits& bits) {
        double sum = 0;
        for (; packets > 0; --packets) {
            sum += varies ? bits.exponential(work) : work;
        }
        return sum;
    };
    const double load = one_of({0.0002, 0.002, 0.02, 0.2, 0.6, 0.6 * setup.aim.threads});
    const double rate = std::min(load / (work + 35) * 1e9, 8e6);
    setup.aim.link_rate = std::max(1e6, rate / setup.aim.queues);
    using enum traffic::shape;
    setup.offered = {one_of({poisson, poisson, constant, burst}), {{0, rate}}};
    setup.warm_up = 50e6;
    setup.duration = std::clamp(1e5 / rate * 1e9, 50e6, 500e6);

    std::ostringstream name;
    name << "seed " << seed << ": " << rate << " pps of shape "
         << static_cast<int>(setup.offered.form) << ", " << (varies ? "exp " : "") << work
         << " ns, " << (setup.aim.p99 ? "p99 " : "") << setup.aim.target << " ns, "
         << setup.aim.threads << " threads, " << setup.aim.queues << " queues of "
         << setup.aim.slots << (setup.shows_backlog ? "" : ", no count")
         << (setup.has_interrupt ? ", interrupt" : "") << (costly_timer ? ", costly timer" : "");
    return {setup, rate * (work + 30) / 1e9, name.str()};
}

inline double latency_of(const scenario& setup, const outcome& run) {
    return setup.aim.p99 ? run.latency.p99 : run.latency.typical;
}

/// The least CPU with which fixed sleeps reach `latency`, if they are tuned by hand for this very
/// traffic, or else threads that spin.
inline double cpu_needed(const drawn_scenario& drawn, double latency) {
    scenario tuned = drawn.setup;
    double least = tuned.aim.threads;
    for (tuned.aim.threads = 1 + static_cast<unsigned>(drawn.load);
         tuned.aim.threads <= std::min<double>(drawn.setup.aim.threads, drawn.load + 3);
         ++tuned.aim.threads) {
        tuned.poll = scenario::policy::fixed;
        for (tuned.sleep = std::llround(2 * latency * tuned.aim.threads); tuned.sleep > 0;
             tuned.sleep = tuned.sleep * 7 / 10 - 1'000) {
            const outcome run = simulate(tuned);
            if (run.cpu_cores >= least || (latency_of(tuned, run) <= latency && run.dropped == 0)) {
                least = std::min(least, run.cpu_cores);
                break;
            }
        }
        tuned.poll = scenario::policy::busy;
        if (tuned.aim.threads < least && latency_of(tuned, simulate(tuned)) <= latency) {
            least = tuned.aim.threads;
        }
    }
    return least;
}

}  // namespace tutti::model
