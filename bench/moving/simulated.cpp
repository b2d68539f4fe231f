// SPDX-License-Identifier: BSD-3-Clause
#include "bench/moving/simulated.hpp"

#include "model/simulator.hpp"

namespace tutti::bench {
namespace {

using phases = std::vector<model::traffic::phase>;
using simulation = trial (*)(const workload&, const model::machine&);

std::vector<double> queue_shares(const workload& offered) {
    random_bits random{offered.seed};
    std::vector<double> shares(offered.cores, (1 - offered.skew) / offered.cores);
    for (unsigned heavy = 0; heavy < offered.cores; ++heavy) {
        shares[random.below(offered.cores)] += offered.skew / offered.cores;
    }
    return shares;
}

/// Adds a dwell at that rate, and then enough silence for the threads to serve all of it.
void add_dwell(phases& to, const workload& offered, double rate, unsigned cores) {
    const double dwell = static_cast<double>(offered.dwell.count());
    const double load = rate * offered.work_ns / 1e9 / cores;
    const double start = to.back().start;
    to.back().rate = rate;
    to.push_back({start + dwell, 0});
    to.push_back({start + dwell * (1 + 2 * load), 0});
}

/// A busy thread for each share.
trial run(const workload& offered, const model::machine& host, const phases& rates,
          const std::vector<double>& shares) {
    const auto cores = static_cast<unsigned>(shares.size());
    const model::outcome got = model::simulate(
        {.poll = model::scenario::policy::busy,
         .aim = {.threads = cores, .queues = cores, .slots = ring_slots},
         .offered = {.phases = rates, .weights = shares},
         .work = [&](std::size_t packets, auto&) { return 1.0 * offered.work_ns * packets; },
         .host = host,
         .burst = burst_size,
         .warm_up = 0,
         .duration = rates.back().start,
         .seed = offered.seed});
    return {got.latency.p50, got.latency.p99, got.latency.p99,
            100.0 * (got.offered - got.delivered) / got.offered};
}

trial tutti_team(const workload& offered, const model::machine& host) {
    phases rates{{}};
    add_dwell(rates, offered, offered.rate(), offered.cores);
    return run(offered, host, rates, queue_shares(offered));
}

/// The queues are independent. So one thread plays them all in turn, which pools their latencies.
trial rss(const workload& offered, const model::machine& host) {
    phases rates{{}};
    for (const double share : queue_shares(offered)) {
        add_dwell(rates, offered, share * offered.rate(), 1);
    }
    return run(offered, host, rates, {1});
}

/// The median over rounds of each trial's median.
double usual_ns(const auto& run, workload offered, unsigned rounds) {
    samples medians;
    for (; medians.size() < rounds; ++offered.seed) {
        medians.push_back(run(offered).p50_ns);
    }
    return median(medians);
}

/// Finds by bisection the `cost`, a member of `host`, at which the two latencies agree. It only
/// ever raises it.
fit fit_cost(double& cost, const model::machine& host, simulation simulated, double measured_ns,
             const workload& offered) {
    constexpr double costliest_ns = 512;
    constexpr unsigned placements = 15;
    const auto simulated_ns = [&] {
        return usual_ns([&](const workload& each) { return simulated(each, host); }, offered,
                        placements);
    };
    for (unsigned halvings = 1; halvings <= 8; ++halvings) {
        const double step = costliest_ns / (1U << halvings);
        cost += step;
        cost -= simulated_ns() > measured_ns ? step : 0;
    }
    return {measured_ns, simulated_ns()};
}

}  // namespace

calibration calibrate(const workload& skewed, unsigned rounds) {
    workload even = skewed;
    even.skew = 0;
    calibration found;
    model::machine& host = found.host;
    host.line_transfer = 50;  // Between the nearest of cores.
    found.rss = fit_cost(host.packet_cost, host, rss, usual_ns(measure_rss, even, rounds), even);
    found.tutti = fit_cost(host.line_transfer, host, tutti_team,
                           usual_ns(measure_tutti, skewed, rounds), skewed);
    return found;
}

std::vector<contender> simulated_contenders(const model::machine& host) {
    const auto on_host = [host](simulation simulated) {
        return [=](const workload& offered) { return simulated(offered, host); };
    };
    return {{"Tutti", family::tutti, on_host(tutti_team)}, {"RSS", family::rss, on_host(rss)}};
}

}  // namespace tutti::bench
