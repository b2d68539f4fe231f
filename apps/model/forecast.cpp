// SPDX-License-Identifier: BSD-3-Clause
#include "apps/model/forecast.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include <fmt/core.h>

#include "apps/common/units.hpp"
#include "model/formulas.hpp"

namespace tutti::app {
namespace {

using model::outcome;
using model::scenario;
using model::sharing;

constexpr double ms = 1e6;
constexpr std::uint32_t smallest_ring = 64;
constexpr std::uint32_t usual_ring = 4096;      // Every fast NIC allows this, and many no more.
constexpr std::uint32_t slots_in_port = 32768;  // tutti-fwd gives a port's queues no more in all.

bool is_adaptive(const scenario& setup) {
    return setup.poll == scenario::policy::adaptive;
}

/// Long enough for some thousands of waits and for a whole capture, if that can be simulated within
/// a second or so. Each arrival makes every idle thread look, so more threads take longer.
void choose_duration(scenario& setup, double rate) {
    const std::size_t recorded = setup.offered.gaps ? setup.offered.gaps->size() : 0;
    const double most_packets = 3e6 / (1 + setup.aim.threads / 4.0);
    const double most_wakeups = recorded > 0 ? 2e6 : 3e5;
    const bool bursts = setup.offered.form == model::traffic::shape::burst;
    const double clumps = rate / (bursts ? model::traffic::burst_packets : 1);
    const double link = bursts || recorded > 0 ? model::tuning::assumed_link : rate;
    const double guard =
        model::ring_guard(setup.aim.slots, std::max(setup.aim.peak_rate, link) / 1e9);
    const double sleep = std::min(usual_beat(setup), guard);
    const double wanted =
        std::max({500 * ms, 2000 * sleep, 2000 / clumps * 1e9, recorded / rate * 1e9});
    const double affordable = std::min(most_packets / rate * 1e9,
                                       most_wakeups * std::max(sleep, 1e4) / setup.aim.threads);
    setup.duration = std::clamp(std::min(wanted, affordable), 10 * ms, 600'000 * ms);
    setup.warm_up = std::min(std::max(20 * ms, 20 * sleep), setup.duration);
}

/// Metronome lets one thread at a time drain a queue.
bool drains_alone(const scenario& setup) {
    return setup.poll == scenario::policy::metronome;
}

bool is_overloaded(const forecast& answer) {
    const model::goal& aim = answer.setup.aim;
    return answer.load >= (drains_alone(answer.setup) ? aim.queues : aim.threads);
}

/// A backlog that only grows would fill any ring, in a longer run.
bool falls_behind(const outcome& run) {
    const std::size_t quarter = run.timeline.size() / 4;
    return run.waiting > usual_ring / 4 && run.mean_between(3 * quarter, 4 * quarter) >
                                               1.5 * run.mean_between(quarter, 2 * quarter);
}

std::uint32_t largest_ring(const scenario& setup) {
    return std::max(usual_ring, std::bit_floor(slots_in_port / setup.aim.queues));
}

bool has_room(const outcome& run) {
    return run.dropped == 0 && run.limit != model::sleep_limit::ring_guard && !falls_behind(run);
}

std::optional<std::uint32_t> find_ring(const forecast& answer) {
    scenario setup = answer.setup;
    const std::uint32_t largest = largest_ring(setup);
    const auto with_ring = [&](std::uint32_t slots) {
        setup.aim.slots = slots;
        return slots == answer.setup.aim.slots ? answer.run : simulate(setup);
    };
    const outcome roomy = has_room(answer.run) ? answer.run : with_ring(largest);
    if (!has_room(roomy)) {
        return std::nullopt;
    }
    // The guard keeps half of the ring in hand.
    const std::uint32_t least = roomy.deepest_backlog * (is_adaptive(setup) ? 2 : 1);
    std::uint32_t slots = std::bit_ceil(std::clamp(least, smallest_ring, largest));
    while (slots <= largest && !has_room(with_ring(slots))) {
        slots *= 2;
    }
    return slots <= largest ? std::optional{slots} : std::nullopt;
}

std::string ring_option(std::uint32_t slots) {
    return fmt::format("--ring {}{}", slots, slots > usual_ring ? ", if the NIC allows it," : "");
}

/// For packets that are lost although the threads could do the work between them.
std::string remedy_for_loss(const scenario& setup) {
    if (setup.aim.threads > 1 && setup.share == sharing::rss) {
        return "a queue gets more than its one thread can serve, so let the threads help one "
               "another, by leaving out --share rss";
    }
    if (setup.aim.threads > 1 && goes_by_flow(setup.share)) {
        return "a shard gets more than its one thread can serve, so use --ordered instead if the "
               "program lets two threads work on one flow, or make each packet cheaper";
    }
    return setup.aim.queues < setup.aim.threads ? "use more queues or more threads"
                                                : "use more threads";
}

std::string advice_for(const forecast& answer) {
    scenario setup = answer.setup;
    const outcome& run = answer.run;
    if (is_overloaded(answer)) {
        return fmt::format(
            "the rate cannot be kept up with any ring: it is the work of {:.2f} threads, so it "
            "needs at least {:.0f}{}",
            answer.load, std::floor(answer.load) + 1, drains_alone(setup) ? " queues" : "");
    }
    if (run.dropped > 0 && answer.ring_needed) {
        return fmt::format("a ring of {} slots loses packets, and {} would not", setup.aim.slots,
                           ring_option(*answer.ring_needed));
    }
    if (run.dropped > 0 || falls_behind(run)) {
        return "no ring that a NIC has would hold the backlog: " + remedy_for_loss(setup);
    }
    if (!answer.target_met()) {
        setup.poll = scenario::policy::busy;
        // Spinning is slow to simulate, and one rare packet is then served much like the next.
        setup.duration = std::min(setup.duration, std::max(200 * ms, 10e9 / answer.rate));
        setup.warm_up = std::min(setup.warm_up, 20 * ms);
        const double best = forecast{.setup = setup, .run = simulate(setup)}.latency();
        return fmt::format("the target {}: threads that never sleep reach {}",
                           best > setup.aim.target ? "cannot be met" : "is missed, to save CPU",
                           format_time(best));
    }
    if (run.limit == model::sleep_limit::ring_guard) {
        return answer.ring_needed
                   ? fmt::format("the ring guard cuts sleeps short; {} would save CPU",
                                 ring_option(*answer.ring_needed))
                   : "the ring guard cuts sleeps short, in any ring that a NIC has";
    }
    return run.limit == model::sleep_limit::spinning ? std::string{explain(run.limit)} : "";
}

}  // namespace

bool forecast::target_met() const {
    const bool quick = target == 0 || latency() <= model::tuning::tolerance * target;
    return quick && run.dropped == 0 && !is_overloaded(*this) && !falls_behind(run);
}

forecast predict(const question& asked, scenario setup, double rate) {
    asked.load.offer(setup, rate);
    scenario timed = asked.asked;  // So that every mode is offered the same packets.
    timed.aim.target = setup.aim.target;
    timed.offered = setup.offered;
    choose_duration(timed, rate);
    setup.duration = timed.duration;
    setup.warm_up = timed.warm_up;
    const model::machine& host = setup.host;
    const double service = asked.mean_work_ns + host.packet_cost + host.poll_cost / setup.burst;
    return {.setup = setup,
            .rate = rate,
            .target = is_adaptive(setup) ? setup.aim.target : 0,
            .load = rate * service / 1e9,
            .run = simulate(setup)};
}

void advise(forecast& answer) {
    answer.ring_needed = is_overloaded(answer) ? std::nullopt : find_ring(answer);
    answer.advice = advice_for(answer);
}

}  // namespace tutti::app
