// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <tutti/latency_meter.hpp>

#include "bench/moving/traffic.hpp"

namespace tutti::bench {

struct trial {
    latency_summary latency;
    double loss_percent = 0;
};

/// Those that Tutti is held against as one group, of which the best counts.
enum class family { tutti, steering, dsw_atomic, dsw_parallel };

struct contender {
    std::string name;
    bench::family family;
    std::function<trial(const traffic& offered, std::int64_t work_ns)> run;
};

/// The first is a Tutti team with its default options, but for busy polling.
std::vector<contender> contenders();

}  // namespace tutti::bench
