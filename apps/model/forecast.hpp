// SPDX-License-Identifier: BSD-3-Clause
// What one mode does at one rate and one target, and what would mend it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "apps/model/question.hpp"
#include "model/simulator.hpp"

namespace tutti::app {

struct forecast {
    model::scenario setup;
    double rate = 0;
    double target = 0;  ///< Nanoseconds; 0 for a policy that has none.
    double load = 0;    ///< The packets' own cost, in threads.
    model::outcome run;

    // These two are left to advise().

    /// The smallest ring that loses nothing and cuts no sleep short, if a NIC can have it.
    std::optional<std::uint32_t> ring_needed;
    std::string advice;  ///< Empty if there is nothing to mend.

    // Each is a share of the packets.
    [[nodiscard]] double loss() const { return run.dropped / std::max<double>(run.offered, 1); }
    [[nodiscard]] double reordered() const {
        return run.reordered / std::max<double>(run.delivered, 1);
    }

    /// The latency that a target is for.
    [[nodiscard]] double latency() const {
        return setup.aim.p99 ? run.latency.p99 : run.latency.typical;
    }

    /// The latency is within 10% of the target, and the threads keep up and lose nothing.
    [[nodiscard]] bool target_met() const;
};

/// Simulates `setup` on the question's load at a steady `rate`, for as long as a stable answer
/// takes. The question must outlive the forecast.
forecast predict(const question& asked, model::scenario setup, double rate);

/// Fills in the ring and the advice, which takes a few more simulations.
void advise(forecast& answer);

}  // namespace tutti::app
