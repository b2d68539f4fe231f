// SPDX-License-Identifier: BSD-3-Clause
// The clock NIC's settings, which are words of the form KEY=VALUE in TUTTI_NIC. No DPDK.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "apps/lab/nic/traffic.hpp"

namespace tutti::lab {

inline constexpr std::uint16_t most_queues = 128;

struct settings {
    /// Throws config_error.
    static settings parse(const std::string& words);

    traffic offered;

    /// The silence between the program's first poll and the start of the traffic.
    std::chrono::nanoseconds delay = std::chrono::milliseconds{20};

    // What the PMD can do.
    bool count = true;
    bool ring_info = true;
    bool interrupts = false;
    std::uint16_t queues = most_queues;

    bool quick_start = false;
    std::string out;  ///< Where the report goes, if not to standard output.
};

}  // namespace tutti::lab
