// SPDX-License-Identifier: BSD-3-Clause
// Latency while heavy flows come and go: a Tutti team on two RSS queues, beside the other ways of
// evening out two busy threads. In each round every contender gets the same packets.
#include <algorithm>
#include <cmath>

#include <fmt/core.h>
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "apps/common/eal.hpp"
#include "bench/moving/contenders.hpp"

namespace tutti::bench {
namespace {

using std::chrono::milliseconds;

struct settings {
    unsigned rounds = 9;
    unsigned load_percent = 70;
    unsigned work_ns = 1000;
    unsigned duration_ms = 200;
    std::vector<unsigned> dwells_ms{1, 5, 20};
};

using samples = std::vector<double>;  // One for each round.

struct score {
    contender who;
    samples p50_us{};
    samples p99_us{};
    samples loss_percent{};
};

double median(samples values) {
    std::ranges::sort(values);
    return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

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
std::vector<score> measure(const settings& wanted, milliseconds dwell) {
    std::vector<score> scores;
    for (const contender& each : contenders()) {
        scores.push_back({each});
    }
    const double rate = wanted.load_percent / 100.0 * threads * 1e9 / wanted.work_ns;
    for (unsigned round = 0; round < wanted.rounds; ++round) {
        const traffic offered{rate, dwell, milliseconds{wanted.duration_ms}, round + 1};
        for (std::size_t turn = 0; turn < scores.size(); ++turn) {
            score& next = scores[round % 2 == 0 ? turn : scores.size() - 1 - turn];
            const trial got = next.who.run(offered, wanted.work_ns);
            next.p50_us.push_back(got.latency.p50_ns / 1e3);
            next.p99_us.push_back(got.latency.p99_ns / 1e3);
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
    samples ratios(ours.p99_us.size());
    std::ranges::transform(ours.p99_us, best.p99_us, ratios.begin(), std::divides{});
    fmt::print("  {:<44}{}\n", ours.who.name + " / " + best.who.name, described(ratios, 2));
}

void report(const std::vector<score>& scores) {
    fmt::print("  {:<24} {:<26} {:<30} {}\n", "", "Median (us)", "p99 (us)", "Most lost (%)");
    for (const score& each : scores) {
        fmt::print("  {:<24} {:<26} {:<30} {:.2f}\n", each.who.name, described(each.p50_us, 1),
                   described(each.p99_us, 1), std::ranges::max(each.loss_percent));
    }
    fmt::print("p99, over that of the best peer of each kind\n");
    compare(scores[0], scores, family::steering);
    compare(scores[0], scores, family::dsw_atomic);
    compare(scores[0], scores, family::dsw_parallel);
    compare(scores[1], scores, family::dsw_atomic);  // Both keep each flow's order.
    std::fflush(stdout);
}

int run(int argc, char** argv) {
    settings wanted;
    CLI::App cli{"Latency on two busy threads, while heavy flows come and go."};
    const auto add = [&](const char* name, auto& value, unsigned least, unsigned most,
                         const char* help) {
        cli.add_option(name, value, help)->check(CLI::Range(least, most))->capture_default_str();
    };
    add("--rounds", wanted.rounds, 1, 999, "Trials of each contender");
    add("--load", wanted.load_percent, 1, 100, "The work, in percent of both threads");
    add("--work", wanted.work_ns, 200, 100'000, "Nanoseconds for each packet");
    add("--duration", wanted.duration_ms, 10, 2000, "Milliseconds of one trial");
    add("--dwell", wanted.dwells_ms, 1, 2000, "Milliseconds that a heavy flow lasts; one or more");
    CLI11_PARSE(cli, argc, argv);

    const app::eal eal{{}, 256U << 20U};
    for (const unsigned dwell_ms : wanted.dwells_ms) {
        fmt::print("\nHeavy flows that last {} ms, at {}% load and {} ns a packet; {} rounds\n",
                   dwell_ms, wanted.load_percent, wanted.work_ns, wanted.rounds);
        report(measure(wanted, milliseconds{dwell_ms}));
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
