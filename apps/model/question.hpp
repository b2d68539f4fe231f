// SPDX-License-Identifier: BSD-3-Clause
// What the user has asked tutti-model.
#pragma once

#include <string>
#include <vector>

#include "apps/model/load.hpp"
#include "apps/model/options.hpp"
#include "model/simulator.hpp"

namespace tutti::app {

struct question {
    /// Throws config_error. It times this machine, unless the options describe another.
    explicit question(const command_line& given);

    app::load load;
    double mean_work_ns = 0;
    std::vector<double> rates;
    std::vector<double> targets;

    /// The mode that the options name. It lacks only a target and the traffic.
    model::scenario asked;
    unsigned nic_queues = 1;  ///< For the modes that the options do not name.

    bool timed_here = false;  ///< Otherwise the costs that were not given are assumed.

    // Options to repeat, each with a space before it.
    std::string given_costs;
    std::string traffic_options;
    std::string ring_options;
    std::string shard_options;
    std::string poll_options;
};

/// About how long its threads sleep.
double usual_beat(const model::scenario& setup);

}  // namespace tutti::app
