// SPDX-License-Identifier: BSD-3-Clause
// Prints SIMULATED rates of balanced shards for 2 to 64 cores. Nothing here is measured.
#include <algorithm>
#include <cstdio>

#include "model/shard_simulator.hpp"

namespace {

using namespace tutti::model;

/// Over several hashes, since heavy flows may or may not meet.
double median_mpps(shard_scenario scenario, double (*rate)(const shard_scenario&)) {
    std::vector<double> rates;
    for (scenario.seed = 1; scenario.seed <= 3; ++scenario.seed) {
        rates.push_back(rate(scenario) / 1e6);
    }
    std::ranges::sort(rates);
    return rates[1];
}

void print_row(shard_scenario scenario, const char* flows) {
    std::printf("%7.0f %6s %6u %7.1f", scenario.costs.work, flows, scenario.threads,
                median_mpps(scenario, rss_rate));
    for (const intake through : {intake::rss, intake::tunnel, intake::one_queue}) {
        shard_scenario far = scenario;
        far.through = scenario.through = through;
        far.costs.line = 200;
        far.costs.read = 80;
        std::printf(" %7.1f %7.1f", median_mpps(scenario, simulate_shards),
                    median_mpps(far, simulate_shards));
    }
    std::puts("");
}

}  // namespace

int main() {
    std::puts(
        "Simulated Mpps, with 4,096 flows, through a PMD. Shards have a queue for each thread, "
        "the\n"
        "same with every flow in one tunnel, or one queue. `far` cores share no cache.\n"
        "work_ns  flows  cores     rss  shards     far  tunnel     far     one     far");
    for (const double work : {100, 1000}) {
        for (const bool zipf : {false, true}) {
            shard_scenario scenario{.costs = {.work = work}, .serial_receive = true};
            for (unsigned rank = 1; rank <= 4096; ++rank) {
                scenario.weights.push_back(zipf ? 1.0 / rank : 1);
            }
            for (scenario.threads = 2; scenario.threads <= 64; scenario.threads *= 2) {
                scenario.shards = std::min(8 * scenario.threads, 256U);
                scenario.packets = std::max(40'000U, 2'000 * scenario.threads);
                print_row(scenario, zipf ? "zipf" : "even");
            }
        }
    }
}
