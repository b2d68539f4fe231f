// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <algorithm>
#include <numeric>
#include <string>

#include <tutti/error.hpp>
#include <tutti/replay.hpp>

#include "apps/common/units.hpp"
#include "lib/capture/reader.hpp"
#include "lib/capture/timeline.hpp"
#include "model/traffic.hpp"

namespace tutti::app {

/// The timing of a capture's first million packets, as tutti-fwd would replay it.
inline model::traffic recorded_traffic(const std::string& path) {
    constexpr std::size_t most_packets = 1'000'000;
    capture::reader file{path};
    capture::timeline clock;
    auto gaps = std::make_shared<std::vector<double>>();
    while (const auto packet = gaps->size() < most_packets ? file.next() : std::nullopt) {
        gaps->push_back(
            std::min(clock.advance(packet->unix_ns).gap_ns, capture_options{}.max_gap.count()));
    }
    const double length = std::accumulate(gaps->begin(), gaps->end(), 0.0);
    if (length == 0) {
        throw config_error("--replay " + app::quoted(path) +
                           " has no timing to model, since it lacks two packets with different "
                           "stamps; use --synth");
    }
    const double mean = length / (gaps->size() - 1);
    gaps->front() = mean;  // Between two loops.
    std::ranges::for_each(*gaps, [&](double& gap) { gap /= mean; });
    return {.form = model::traffic::shape::recorded, .phases = {{0, 1e9 / mean}}, .gaps = gaps};
}

}  // namespace tutti::app
