// SPDX-License-Identifier: BSD-3-Clause
// A process for each race. It starts with fresh pools, and never has to stop a port: DPDK 22.11's
// ice PMD crashes if it is stopped after it has sent with AVX-512.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "bench/nic/contender.hpp"

namespace tutti::bench {

using measurement = std::function<std::vector<double>(std::span<contender* const>)>;

/// Starts the EAL and a port for each setup in a child process, and returns what it measures there.
std::vector<double> on_fresh_ports(const course& shared, const std::vector<setup>& setups,
                                   const measurement& measure);

}  // namespace tutti::bench
