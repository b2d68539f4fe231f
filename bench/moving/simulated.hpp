// SPDX-License-Identifier: BSD-3-Clause
// Tutti and RSS on more cores than the machine has. The simulator runs Tutti's own schedule, and
// RSS needs none. It has no model of a rewritten table or of event_dsw, so those are left out.
//
// Its queues have fixed shares. So a trial is one dwell: the heavy flows fall on queues at random,
// and stay there. Queues begin empty, which favours RSS, whose backlog would outlast the dwell.
#pragma once

#include "bench/moving/contenders.hpp"
#include "model/machine.hpp"

namespace tutti::bench {

/// A median latency on two cores, and how near the simulator came to it.
struct fit {
    double measured_ns = 0;
    double simulated_ns = 0;
};

struct calibration {
    model::machine host;
    fit rss;    ///< On even flows. It sets the cost of receiving a packet.
    fit tutti;  ///< On heavy flows. It sets the cost of moving a cache line.
};

/// Measures a workload of two cores, and fits the simulator's costs to it.
calibration calibrate(const workload& skewed, unsigned rounds);

std::vector<contender> simulated_contenders(const model::machine& host);

}  // namespace tutti::bench
