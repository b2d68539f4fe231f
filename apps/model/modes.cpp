// SPDX-License-Identifier: BSD-3-Clause
#include "apps/model/modes.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <future>

#include <fmt/core.h>

namespace tutti::app {
namespace {

using model::scenario;
using model::sharing;

struct kind {
    std::string_view name;
    sharing share;
    promise keeps;
    std::string_view option;
    std::string_view in_program;
    bool spins = false;
    bool one_queue = false;
};

/// Of two modes that do as well as each other, the earlier is preferred.
constexpr std::array kinds{
    kind{"stock RSS", sharing::rss, promise::exclusion, " --share rss", "leave it as it is", true},
    kind{"RSS with sleep", sharing::rss, promise::exclusion, " --share rss",
         "start it with tutti-run"},
    kind{"home queues", sharing::team, promise::none, "",
         "start it with tutti-run --share, or give a team every queue"},
    kind{"ordered", sharing::ordered, promise::order, " --ordered",
         "give a team every queue, and set team_options::ordered"},
    kind{"by flow, balanced", sharing::balanced, promise::exclusion, " --by-flow balanced",
         "give a team every queue, and set team_options::by_flow"},
    kind{"by flow, pinned", sharing::pinned, promise::exclusion, " --by-flow pinned",
         "start it with tutti-run --by-flow, or give a team pinned shards"},
    kind{"one shared queue", sharing::team, promise::none, "",
         "configure one RX queue, and give it to a team", false, true},
    kind{"one queue, ordered", sharing::ordered, promise::order, " --ordered",
         "configure one RX queue, and give it to a team with team_options::ordered", false, true},
};

scenario setup_of(const kind& each, const question& asked) {
    scenario setup = asked.asked;
    const bool is_named = each.share == setup.share;
    setup.poll = each.spins ? scenario::policy::busy : setup.poll;
    // Without --rxq, --by-flow names a team on one queue.
    const bool has_its_queues = is_named && goes_by_flow(each.share);
    setup.aim.queues = each.one_queue ? 1 : has_its_queues ? setup.aim.queues : asked.nic_queues;
    if (each.share == sharing::rss) {
        setup.aim.threads = std::min(setup.aim.threads, setup.aim.queues);
    }
    setup.shards = is_named ? setup.shards : 0;
    setup.share = each.share;
    return setup;
}

std::string options_of(const kind& each, const scenario& setup, const question& asked) {
    return fmt::format("--threads {} --rxq {}{}{}{}{}{}", setup.aim.threads, setup.aim.queues,
                       each.option,
                       setup.shards > 0 ? fmt::format(" --shards {}", setup.shards) : "",
                       goes_by_flow(each.share) ? asked.shard_options : "", asked.ring_options,
                       each.spins ? " --poll busy" : asked.poll_options);
}

bool same_mode(const scenario& one, const scenario& other) {
    return one.share == other.share && one.poll == other.poll && one.aim.queues == other.aim.queues;
}

/// Whether the mode is worth a row of its own.
bool is_offered(const kind& each, const scenario& setup, const question& asked) {
    if (each.one_queue) {
        // The simulator does not know how fast one queue of a NIC is, but any can fill 10 Gbit/s.
        return asked.rates.front() <= model::tuning::assumed_link || asked.nic_queues == 1 ||
               same_mode(setup, asked.asked);
    }
    if (each.share == sharing::rss) {
        return each.spins || setup.poll != scenario::policy::busy;
    }
    return goes_by_flow(each.share) || setup.aim.queues > 1;
}

std::vector<mode> list_modes(const question& asked) {
    std::vector<mode> modes;
    for (const kind& each : kinds) {
        if (const scenario setup = setup_of(each, asked); is_offered(each, setup, asked)) {
            modes.push_back({.name = each.name,
                             .keeps = each.keeps,
                             .in_program = each.in_program,
                             .options = options_of(each, setup, asked),
                             .asked = same_mode(setup, asked.asked),
                             .answer = {.setup = setup}});
        }
    }
    return modes;
}

/// Keeps the modes whose figure is within `factor` of the least, or else is `good_enough`.
void keep_near_best(std::vector<mode*>& left, const std::function<double(const forecast&)>& figure,
                    double factor, double good_enough) {
    const auto of = [&](const mode* each) { return figure(each->answer); };
    const double bound = std::max(factor * of(std::ranges::min(left, {}, of)), good_enough);
    std::erase_if(left, [&](const mode* each) { return of(each) > bound; });
}

/// Loss comes first, then latency and its tail, then CPU. Order comes last, unless so much of it is
/// lost that TCP would notice. No choice rests on less than the error of the simulation.
mode* choose(std::vector<mode*> left, const scenario& asked) {
    constexpr double tail_in_targets = 4;  // A vacation is two, and the drain after it may be too.
    const double target = asked.poll == scenario::policy::adaptive ? asked.aim.target : 0;
    const auto tail = [](const forecast& each) { return each.run.latency.p99; };
    keep_near_best(left, &forecast::loss, 1.1, 0);
    keep_near_best(left, &forecast::latency, 1.2, model::tuning::tolerance * target);
    keep_near_best(left, tail, 1.5, tail_in_targets * target);
    keep_near_best(left, &forecast::reordered, 1, 0.01);
    keep_near_best(
        left, [](const forecast& each) { return each.run.cpu_cores; }, 1.1, 0);
    keep_near_best(left, &forecast::reordered, 1, 1e-4);
    return left.front();
}

void rank(std::vector<mode>& modes, const scenario& asked) {
    std::vector<mode*> left(modes.size());
    std::ranges::transform(modes, left.begin(), [](mode& each) { return &each; });
    for (unsigned place = 1; !left.empty(); ++place) {
        mode* best = choose(left, asked);
        best->rank = place;
        std::erase(left, best);
    }
}

/// Calls `change` for each mode, side by side.
void for_all(std::vector<mode>& modes, const std::function<void(mode&)>& change) {
    std::vector<std::future<void>> running(modes.size());
    std::ranges::transform(modes, running.begin(), [&](mode& each) {
        return std::async(std::launch::async, change, std::ref(each));
    });
    std::ranges::for_each(running, &std::future<void>::get);
}

}  // namespace

promise needed_by(const question& asked) {
    const sharing share = asked.asked.share;
    return goes_by_flow(share)         ? promise::exclusion
           : share == sharing::ordered ? promise::order
                                       : promise::none;
}

const mode& best_of(std::span<const mode> modes, promise needed) {
    return *std::ranges::min_element(modes, {}, [&](const mode& each) {
        return std::pair{each.keeps < needed, each.rank};
    });
}

std::vector<mode> compare_modes(const question& asked) {
    std::vector<mode> modes = list_modes(asked);
    for_all(modes, [&](mode& each) {
        each.answer = predict(asked, each.answer.setup, asked.rates.front());
    });
    rank(modes, asked.asked);
    const mode* recommended = &best_of(modes, needed_by(asked));
    for_all(modes, [&](mode& each) {
        if (each.asked || &each == recommended) {
            advise(each.answer);
        }
    });
    return modes;
}

}  // namespace tutti::app
