// SPDX-License-Identifier: BSD-3-Clause
// Timing how fast one or two threads empty a ring.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "bench/nic/contender.hpp"

namespace tutti::bench {

/// A contender's rate in each heat, in Mpps.
using rates = std::vector<double>;

/// Starts a port for each setup, and runs them in turn, heat after heat, with `work_ns` spent on
/// each packet.
std::vector<rates> race(const course& shared, const std::vector<setup>& setups,
                        std::int64_t work_ns = 0);

double median(rates all);

/// The median over the heats, so that drift in the machine's speed cancels.
double ratio(const rates& of, const rates& to);

}  // namespace tutti::bench
