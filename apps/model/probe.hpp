// SPDX-License-Identifier: BSD-3-Clause
// Timing this machine, with the real poller on a generated queue.
#pragma once

#include <vector>

#include "model/machine.hpp"

namespace tutti::app {

/// Takes about a second, and starts the EAL, so call it once. Wake-ups are timed after the usual
/// lengths of sleep, and after those of `beats` that are unlike them.
model::machine measure_machine(const std::vector<double>& beats);

/// For a machine that is not this one: round figures for a server's core.
inline model::machine assumed_machine() {
    return {.poll_cost = 300,
            .packet_cost = 50,
            .line_transfer = 50,
            .ticket_cost = 20,
            .flow_cost = 10,
            .shard_cost = 60};
}

}  // namespace tutti::app
