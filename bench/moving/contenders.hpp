// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "bench/moving/traffic.hpp"

namespace tutti::bench {

using samples = std::vector<double>;  // One for each round.

inline double median(samples values) {
    std::ranges::sort(values);
    return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

inline double quantile(samples values, double share) {
    const auto at = values.begin() + static_cast<std::ptrdiff_t>(share * (values.size() - 1));
    std::ranges::nth_element(values, at);
    return *at;
}

struct trial {
    double p50_ns = 0;
    double p99_ns = 0;
    double plain_p99_ns = 0;  ///< With the machine's stalls in it (stopwatch.hpp).
    double loss_percent = 0;
};

/// Those that Tutti is held against as one group, of which the best counts.
enum class family { tutti, rss, ovs, dsw_atomic, dsw_parallel };

struct contender {
    std::string name;
    bench::family family;
    std::function<trial(const workload& offered)> run;
};

/// On two CPUs. The first is a Tutti team with its default options, but for busy polling.
std::vector<contender> measured_contenders();

trial measure_tutti(const workload& offered);
trial measure_rss(const workload& offered);

}  // namespace tutti::bench
