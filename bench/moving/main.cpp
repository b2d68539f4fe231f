// SPDX-License-Identifier: BSD-3-Clause
// Latency while heavy flows come and go: a Tutti team on two RSS queues, beside the other ways of
// evening out two busy threads. In each round every contender gets the same packets.
//
// A contender's figure is the median over rounds of each trial's p99, with the machine's stalls
// taken out as stopwatch.hpp says. Trials are short and begin with empty queues, which favours the
// peers.
#include <algorithm>
#include <cmath>

#include <fmt/core.h>
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <nlohmann/json.hpp>

#include "apps/common/eal.hpp"
#include "bench/moving/contenders.hpp"
#include "bench/moving/simulated.hpp"

namespace tutti::bench {
namespace {

using std::chrono::milliseconds;

struct settings {
    unsigned rounds = 9;
    unsigned replays = 5;
    unsigned seed = 1;
    unsigned work_ns = 1000;
    unsigned duration_ms = 40;
    std::vector<unsigned> loads_percent{70};
    std::vector<unsigned> skews_percent{60};
    std::vector<unsigned> dwells_ms{1, 5, 20};
    std::vector<unsigned> simulated_cores;
    bool json = false;
};

struct score {
    contender who;
    samples p50_us{};
    samples p99_us{};
    samples plain_p99_us{};
    samples loss_percent{};
};

/// The median, and its 95% interval by the sign test. That takes six rounds; fewer give the range.
std::string described(samples values, int decimals) {
    std::ranges::sort(values);
    const auto rounds = static_cast<double>(values.size());
    std::size_t beyond = 0;  // Fewer lie on one side of the median 2.5% of the time at most.
    double chance = std::pow(0.5, rounds);
    double sum = chance;
    while (sum <= 0.025) {
        ++beyond;
        chance *= (rounds + 1 - static_cast<double>(beyond)) / static_cast<double>(beyond);
        sum += chance;
    }
    const std::size_t trim = std::max<std::size_t>(beyond, 1) - 1;
    return fmt::format(fmt::runtime(beyond > 0 ? "{0:.{3}f} [{1:.{3}f}, {2:.{3}f}]"
                                               : "{0:.{3}f} ({1:.{3}f} to {2:.{3}f})"),
                       median(values), values[trim], values[values.size() - 1 - trim], decimals);
}

/// Every other round runs backward.
std::vector<score> measure(const std::vector<contender>& field, workload offered, unsigned rounds) {
    std::vector<score> scores(field.size());
    std::ranges::transform(field, scores.begin(),
                           [](const contender& each) { return score{each}; });
    for (unsigned round = 0; round < rounds; ++round, ++offered.seed) {
        for (std::size_t turn = 0; turn < scores.size(); ++turn) {
            score& next = scores[offered.seed % 2 == 1 ? turn : scores.size() - 1 - turn];
            const trial got = next.who.run(offered);
            next.p50_us.push_back(got.p50_ns / 1e3);
            next.p99_us.push_back(got.p99_ns / 1e3);
            next.plain_p99_us.push_back(got.plain_p99_ns / 1e3);
            next.loss_percent.push_back(got.loss_percent);
        }
    }
    return scores;
}

/// Within each round, against the one of that family whose median is lowest.
void compare(const score& ours, const std::vector<score>& scores, family peers) {
    const score& best = *std::ranges::min_element(scores, {}, [&](const score& each) {
        return each.who.family == peers ? median(each.p99_us) : INFINITY;
    });
    if (best.who.family != peers) {
        return;
    }
    const auto ratios = [&](samples score::*figure) {
        samples each((ours.*figure).size());
        std::ranges::transform(ours.*figure, best.*figure, each.begin(), std::divides{});
        return described(each, 2);
    };
    fmt::print("  {:<48} {:<26} {}\n", ours.who.name + " / " + best.who.name,
               ratios(&score::p99_us), ratios(&score::plain_p99_us));
}

void report(const std::vector<score>& scores) {
    constexpr auto row = "  {:<24} {:<23} {:<26} {:<28} {:.4}\n";
    fmt::print(row, "Microseconds", "Median", "p99", "p99, with stalls", "Lost");
    for (const score& each : scores) {
        fmt::print(row, each.who.name, described(each.p50_us, 1), described(each.p99_us, 1),
                   described(each.plain_p99_us, 1),
                   fmt::format("{:.0f}%", std::ceil(std::ranges::max(each.loss_percent))));
    }
    fmt::print("p99, over that of the best peer of each kind\n");
    for (const family peers :
         {family::rss, family::ovs, family::dsw_atomic, family::dsw_parallel}) {
        compare(scores[0], scores, peers);
    }
    compare(scores[1], scores, family::dsw_atomic);  // Both keep each flow's order.
}

/// Every load, skew and dwell that is wanted.
void sweep(const settings& wanted, const std::vector<contender>& field, unsigned cores) {
    for (const unsigned skew : wanted.skews_percent) {
        for (const unsigned load : wanted.loads_percent) {
            for (const unsigned dwell : wanted.dwells_ms) {
                const workload offered{
                    cores,          load / 100.0,        skew / 100.0,
                    wanted.work_ns, milliseconds{dwell}, milliseconds{wanted.duration_ms},
                    wanted.seed,    wanted.replays};
                const std::vector<score> scores = measure(field, offered, wanted.rounds);
                if (wanted.json) {
                    nlohmann::json line{
                        {"cores", cores}, {"skew", skew}, {"load", load}, {"dwell_ms", dwell}};
                    for (const score& each : scores) {
                        // JSON has no infinity, which is the p99 of a trial that lost over 1%.
                        line["p99_us"][each.who.name] = std::min(median(each.p99_us), 1e9);
                    }
                    fmt::print("{}\n", line.dump());
                } else {
                    fmt::print(
                        "\n{} {} cores at {}% load; {}% in heavy flows that last {} ms; {} "
                        "rounds\n",
                        wanted.simulated_cores.empty() ? "Measured on" : "SIMULATED:", cores, load,
                        skew, dwell, wanted.rounds);
                    report(scores);
                }
                std::fflush(stdout);
            }
        }
    }
}

void simulate(const settings& wanted) {
    const calibration found = calibrate({.work_ns = wanted.work_ns,
                                         .dwell = milliseconds{wanted.dwells_ms[0]},
                                         .duration = milliseconds{wanted.duration_ms},
                                         .replays = wanted.replays},
                                        wanted.rounds);
    const nlohmann::ordered_json figures{{"packet_ns", std::round(found.host.packet_cost)},
                                         {"line_ns", std::round(found.host.line_transfer)},
                                         {"rss_measured_us", found.rss.measured_ns / 1e3},
                                         {"rss_simulated_us", found.rss.simulated_ns / 1e3},
                                         {"tutti_measured_us", found.tutti.measured_ns / 1e3},
                                         {"tutti_simulated_us", found.tutti.simulated_ns / 1e3}};
    fmt::print("{}{}\n", wanted.json ? "" : "Calibrated on two cores: ", figures.dump());
    for (const unsigned cores : wanted.simulated_cores) {
        sweep(wanted, simulated_contenders(found.host), cores);
    }
}

int run(int argc, char** argv) {
    settings wanted;
    CLI::App cli{"Latency on two busy threads, while heavy flows come and go."};
    const auto add = [&](const char* name, auto& value, unsigned least, unsigned most,
                         const char* help) {
        cli.add_option(name, value, help)->check(CLI::Range(least, most))->capture_default_str();
    };
    add("--rounds", wanted.rounds, 1, 999, "Trials of each contender");
    add("--replays", wanted.replays, 1, 99, "Of the same packets in a trial, to take stalls out");
    add("--seed", wanted.seed, 1, 1'000'000, "Of the first round's packets");
    add("--load", wanted.loads_percent, 1, 100, "The work, in percent of all threads; one or more");
    add("--skew", wanted.skews_percent, 0, 99, "Percent of packets in heavy flows; one or more");
    add("--work", wanted.work_ns, 200, 100'000, "Nanoseconds for each packet");
    add("--duration", wanted.duration_ms, 10, 500, "Milliseconds of one trial");
    add("--dwell", wanted.dwells_ms, 1, 2000, "Milliseconds that a heavy flow lasts; one or more");
    add("--simulate", wanted.simulated_cores, 2, 64, "Simulate this many cores; one or more");
    cli.add_flag("--json", wanted.json, "Print a line of JSON for each setting");
    CLI11_PARSE(cli, argc, argv);

    const app::eal eal{{}, 256U << 20U};
    if (wanted.simulated_cores.empty()) {
        sweep(wanted, measured_contenders(), threads);
    } else {
        simulate(wanted);
    }
    return 0;
}

}  // namespace
}  // namespace tutti::bench

int main(int argc, char** argv) {
    try {
        return tutti::bench::run(argc, argv);
    } catch (const std::exception& error) {
        std::fprintf(stderr, "bench-moving: %s\n", error.what());
        return 1;
    }
}
