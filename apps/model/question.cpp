// SPDX-License-Identifier: BSD-3-Clause
#include "apps/model/question.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include <fmt/core.h>

#include <tutti/error.hpp>
#include <tutti/placement.hpp>
#include <tutti/shards.hpp>

#include "apps/common/units.hpp"
#include "apps/common/work.hpp"
#include "apps/model/probe.hpp"

namespace tutti::app {
namespace {

using model::scenario;
using model::sharing;

constexpr std::size_t most_points = 200;

double simulable_rate(std::string_view name, std::string_view value) {
    const double rate = parse_rate(name, value);
    if (rate < 1 || rate > 1e9) {
        throw config_error(std::string{name} + " " + app::quoted(value) +
                           " is out of range; give from 1 to 1000M packets a second");
    }
    return rate;
}

/// In nanoseconds, and at most a minute.
double positive_time(const command_line& given, const char* name) {
    return static_cast<double>(parse_sleep_time(name, given.text(name)).count());
}

synth_options read_synth(const command_line& given) {
    using enum arrivals;
    synth_options synth{
        .pattern = given.choice<arrivals>(
            "--synth", {{"poisson", poisson}, {"constant", constant}, {"burst", burst}}),
        .flows = static_cast<std::uint32_t>(given.count("--flows", 1, 1U << 20U)),
        .seed = given.count("--seed", 0, UINT64_MAX)};
    given.only_if(synth.pattern == poisson, {"--heavy"}, "with --synth poisson");
    if (given.has("--heavy")) {
        synth.heavy = {.flows = static_cast<std::uint32_t>(given.count("--heavy", 1, 64)),
                       .share = given.number("--heavy-share", 0.01, 0.99),
                       .dwell = given.time("--dwell")};
    }
    if (given.has("--tunnel")) {
        synth.tunnel = given.choice<synth_tunnel>(
            "--tunnel", {{"vxlan", synth_tunnel::vxlan}, {"gtp-u", synth_tunnel::gtp_u}});
    }
    if (given.has("--zipf")) {
        const double exponent = given.number("--zipf", 0, 10);
        while (synth.weights.size() < synth.flows) {
            synth.weights.push_back(std::pow(synth.weights.size() + 1, -exponent));
        }
    }
    return synth;
}

load read_load(const command_line& given) {
    given.only_if(!given.has("--replay"), {"--synth", "--flows", "--zipf", "--heavy", "--tunnel"},
                  "without --replay");
    given.only_if(given.has("--heavy"), {"--heavy-share", "--dwell"}, "with --heavy");
    const flow_scope key = flow_scope_named(given.text("--flow-key"));
    return given.has("--replay") ? load{given.path("--replay"), key} : load{read_synth(given), key};
}

/// Refuses a rate at which the generator cannot make that traffic.
void check_rate(const synth_options& synth, double rate) {
    if (synth.pattern == arrivals::burst && rate > 10e6) {
        throw config_error(
            "--rate " + format_rate(rate) +
            " is above the 10M of a burst itself; use a lower one, or --synth poisson");
    }
    const double gap = 1e9 * synth.heavy.flows / (rate * synth.heavy.share);
    if (const double dwell = synth.heavy.dwell.count(); dwell < gap || dwell > 86400e9) {
        throw config_error(fmt::format(
            "--dwell {} is outside {}, the gap between a heavy flow's packets, to a day; change "
            "the dwell or the rate",
            format_time(dwell), format_time(gap)));
    }
}

std::vector<double> read_rates(const command_line& given, const load& offered) {
    if (given.has("--replay") && !given.has("--rate")) {
        return {offered.mean_rate()};
    }
    std::vector<double> rates = sweep(given, "--rate", simulable_rate);
    if (const std::optional<synth_options>& synth = offered.synth()) {
        std::ranges::for_each(rates, [&](double rate) { check_rate(*synth, rate); });
    }
    return rates;
}

std::vector<double> read_targets(const command_line& given) {
    given.exclusive("--target", "--target-p99");
    return sweep(given, given.has("--target-p99") ? "--target-p99" : "--target",
                 [](std::string_view name, std::string_view value) {
                     return static_cast<double>(parse_sleep_time(name, value).count());
                 });
}

sharing read_sharing(const command_line& given) {
    const bool rss = given.choice<bool>("--share", {{"corec", false}, {"rss", true}});
    given.only_if(!rss && !given.has("--ordered"), {"--by-flow"},
                  "with --share corec, and without --ordered");
    given.only_if(given.has("--by-flow"), {"--shards", "--flow-key"}, "with --by-flow");
    if (given.has("--by-flow")) {
        return given.choice<sharing>(
            "--by-flow", {{"balanced", sharing::balanced}, {"pinned", sharing::pinned}});
    }
    return rss ? sharing::rss : given.has("--ordered") ? sharing::ordered : sharing::team;
}

double read_peak_rate(const command_line& given) {
    if (!given.has("--peak-rate")) {
        return 0;
    }
    const std::string& text = given.text("--peak-rate");
    return text == "line" ? model::tuning::assumed_link : parse_rate("--peak-rate", text);
}

/// As in tutti-fwd, threads and queues each have a default that follows the other.
model::goal read_goal(const command_line& given, sharing share) {
    const unsigned queues = given.has("--rxq") ? given.count("--rxq", 1, scenario::max_threads) : 0;
    const unsigned threads = given.has("--threads")
                                 ? given.count("--threads", 1, scenario::max_threads)
                             : share == sharing::rss && queues > 0 ? queues
                                                                   : plan_placement().threads;
    const model::goal aim{
        .p99 = given.has("--target-p99"),
        .peak_rate = read_peak_rate(given),
        .threads = threads,
        .queues = queues > 0              ? queues
                  : share == sharing::rss ? threads
                                          : 1,
        .slots = static_cast<std::uint32_t>(given.count("--ring", 64, 1U << 20U))};
    if (!std::has_single_bit(aim.slots)) {
        throw config_error("--ring " + std::to_string(aim.slots) + " is not a power of two; try " +
                           std::to_string(std::bit_ceil(aim.slots)));
    }
    return aim;
}

scenario read_scenario(const command_line& given, const work& cost) {
    scenario setup;
    using enum scenario::policy;
    setup.poll = given.choice<scenario::policy>(
        "--poll",
        {{"adaptive", adaptive}, {"busy", busy}, {"fixed", fixed}, {"metronome", metronome}});
    setup.share = read_sharing(given);
    setup.aim = read_goal(given, setup.share);
    setup.shards = given.has("--shards") ? given.count("--shards", 1, max_shards) : 0;
    setup.sleep = std::llround(positive_time(given, "--sleep"));
    setup.vacation = std::llround(positive_time(given, "--vacation"));
    setup.long_sleep = std::llround(positive_time(given, "--long-sleep"));
    setup.work = [cost](std::size_t packets, auto& random) {
        return cost.draw_ns(packets, random);
    };
    setup.burst = given.count("--burst", 1, 256);
    setup.seed = given.count("--seed", 0, UINT64_MAX);
    return setup;
}

/// Puts the costs that the user gives in place of the others.
void read_costs(const command_line& given, model::machine& host) {
    const auto time = [&](const char* name) {
        return parse_time(name, given.text(name)).count() == 0 ? 0 : positive_time(given, name);
    };
    const auto time_or = [&](const char* name, double otherwise) {
        return given.has(name) ? time(name) : otherwise;
    };
    host.poll_cost =
        given.has("--poll-cost") ? positive_time(given, "--poll-cost") : host.poll_cost;
    host.packet_cost = time_or("--packet-cost", host.packet_cost);
    host.rouse_cost = time_or("--rouse-cost", host.rouse_cost);
    host.rouse_delay = host.rouse_cost;  // The sleeper starts to wake when the call is over.
    host.line_transfer = time_or("--line-transfer", host.line_transfer);
    host.timer_saving = time_or("--timer-saving", given.has("--wake-cost") ? 0 : host.timer_saving);
    host.preemption = time("--preempt-for");
    if (given.has("--preempt-every")) {
        host.preemptions_per_second = 1e9 / std::max(positive_time(given, "--preempt-every"), 1e3);
    }
    for (model::wakeup& each : host.wakeups) {
        each.cost = time_or("--wake-cost", each.cost);
        each.lateness = time_or("--lateness", each.lateness);
        each.jitter = given.has("--lateness") ? each.lateness / 4 : each.jitter;
    }
}

}  // namespace

double usual_beat(const scenario& setup) {
    return setup.poll == scenario::policy::adaptive ? (setup.aim.p99 ? 1 : 2) * setup.aim.target
           : setup.poll == scenario::policy::fixed  ? setup.sleep
                                                    : setup.vacation;
}

question::question(const command_line& given)
    : load{read_load(given)},
      rates{read_rates(given, load)},
      targets{read_targets(given)},
      timed_here{!given.has("--wake-cost") || !given.has("--lateness")},
      given_costs{repeat(given, {"--wake-cost", "--lateness", "--timer-saving", "--rouse-cost",
                                 "--packet-cost", "--poll-cost", "--line-transfer"})},
      traffic_options{(load.synth() ? " --synth " + given.text("--synth") : "") +
                      repeat(given, {"--replay", "--rate", "--flows", "--zipf", "--heavy",
                                     "--heavy-share", "--dwell", "--tunnel", "--seed", "--work"})},
      ring_options{repeat(given, {"--ring", "--burst"})},
      shard_options{repeat(given, {"--flow-key"})},
      poll_options{repeat(given, {"--poll", "--target", "--target-p99", "--peak-rate", "--sleep",
                                  "--vacation", "--long-sleep"})} {
    if (rates.size() * targets.size() > most_points) {
        throw config_error("a sweep of " + std::to_string(rates.size() * targets.size()) +
                           " points is too large; the most is 200");
    }
    const work cost = work::parse(given.text("--work"));
    mean_work_ns = cost.mean_ns();
    asked = read_scenario(given, cost);
    nic_queues = given.has("--rxq") ? asked.aim.queues : asked.aim.threads;
    model::check(asked);

    targets.resize(asked.poll == scenario::policy::adaptive ? targets.size() : 1);
    std::vector<double> beats;
    for (const double target : targets) {
        asked.aim.target = target;
        beats.push_back(usual_beat(asked));
    }
    asked.host = timed_here ? measure_machine(beats) : assumed_machine();
    read_costs(given, asked.host);
}

}  // namespace tutti::app
