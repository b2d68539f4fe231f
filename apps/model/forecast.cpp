// SPDX-License-Identifier: BSD-3-Clause
#include "apps/model/forecast.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include <fmt/core.h>

#include "apps/common/units.hpp"

namespace tutti::app {
namespace {

using model::outcome;
using model::scenario;

constexpr double ms = 1e6;
constexpr std::uint32_t smallest_ring = 64;
constexpr std::uint32_t largest_ring = 1U << 24U;

bool is_adaptive(const scenario& setup) {
    return setup.poll == scenario::policy::adaptive;
}

/// Long enough for some thousands of waits, and short enough to answer within a second or so.
void choose_duration(scenario& setup, double rate) {
    constexpr double most_packets = 3e6;
    constexpr double most_wakeups = 3e5;
    const bool bursts = setup.offered.form == model::traffic::shape::burst;
    const double clumps = rate / (bursts ? model::traffic::burst_packets : 1);
    const double sleep = usual_beat(setup);
    const double wanted = std::max({500 * ms, 2000 * sleep, 2000 / clumps * 1e9});
    const double affordable = std::min(most_packets / rate * 1e9,
                                       most_wakeups * std::max(sleep, 1e4) / setup.aim.threads);
    setup.duration = std::clamp(std::min(wanted, affordable), 10 * ms, 600'000 * ms);
    setup.warm_up = std::min(std::max(20 * ms, 20 * sleep), setup.duration);
}

double achieved(const scenario& setup, const outcome& run) {
    return setup.aim.p99 ? run.latency.p99 : run.latency.typical;
}

std::optional<std::uint32_t> find_ring(scenario setup) {
    setup.aim.slots = largest_ring;
    const std::uint32_t deepest = simulate(setup).deepest_backlog;
    // The guard keeps half of the ring in hand.
    const std::uint32_t least = std::max(smallest_ring, is_adaptive(setup) ? 2 * deepest : deepest);
    for (setup.aim.slots = std::bit_ceil(least); setup.aim.slots <= largest_ring;
         setup.aim.slots *= 2) {
        const outcome run = simulate(setup);
        if (run.dropped == 0 && run.limit != model::sleep_limit::ring_guard) {
            return setup.aim.slots;
        }
    }
    return std::nullopt;
}

std::string advise(scenario setup, const forecast& answer) {
    const std::string ring = answer.ring_needed ? fmt::format("--ring {}", *answer.ring_needed)
                                                : std::string{"a lower rate"};
    if (answer.run.dropped > 0) {
        return fmt::format("a ring of {} slots loses packets; it needs {}", setup.aim.slots, ring);
    }
    if (!answer.target_met) {
        setup.poll = scenario::policy::busy;
        const double best = achieved(setup, simulate(setup));
        return fmt::format("the target {}: threads that never sleep reach {}",
                           best > setup.aim.target ? "cannot be met" : "is missed, to save CPU",
                           format_time(best));
    }
    if (answer.run.limit == model::sleep_limit::ring_guard) {
        return fmt::format("the ring guard cuts sleeps short; {} would save CPU", ring);
    }
    return answer.run.limit == model::sleep_limit::spinning ? std::string{explain(answer.run.limit)}
                                                            : "";
}

}  // namespace

double usual_beat(const scenario& setup) {
    return is_adaptive(setup)                      ? (setup.aim.p99 ? 1 : 2) * setup.aim.target
           : setup.poll == scenario::policy::fixed ? setup.sleep
                                                   : setup.vacation;
}

forecast predict(scenario setup, double rate, double mean_work_ns) {
    setup.offered.phases = {{0, rate}};
    // As a generator does, the described traffic knows its own peak.
    const bool steady = setup.offered.form == model::traffic::shape::poisson ||
                        setup.offered.form == model::traffic::shape::constant;
    setup.aim.link_rate = steady ? rate / setup.aim.queues : setup.aim.link_rate;
    choose_duration(setup, rate);
    const double service =
        mean_work_ns + setup.host.packet_cost + setup.host.poll_cost / setup.burst;
    forecast answer{.rate = rate,
                    .target = is_adaptive(setup) ? setup.aim.target : 0,
                    .load = rate * service / 1e9,
                    .run = simulate(setup)};

    // Metronome lets one thread at a time drain a queue.
    const bool exclusive = setup.poll == scenario::policy::metronome;
    const unsigned servers = exclusive ? setup.aim.queues : setup.aim.threads;
    if (answer.load >= servers) {
        answer.target_met = false;
        answer.advice = fmt::format(
            "the rate cannot be kept up with any ring: it is the work of {:.2f} threads, so it "
            "needs at least {:.0f}{}",
            answer.load, std::floor(answer.load) + 1, exclusive ? " queues" : "");
        return answer;
    }
    const bool quick = !is_adaptive(setup) ||
                       achieved(setup, answer.run) <= model::tuning::tolerance * answer.target;
    answer.target_met = quick && answer.run.dropped == 0;
    answer.ring_needed = find_ring(setup);
    answer.advice = advise(setup, answer);
    return answer;
}

}  // namespace tutti::app
