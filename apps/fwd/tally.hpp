// SPDX-License-Identifier: BSD-3-Clause
// The counts of a run at one moment, or between two.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "apps/fwd/forwarder.hpp"

namespace tutti::fwd {

struct port_counts {
    static port_counts of(port& each);

    std::uint64_t received = 0;
    std::uint64_t dropped = 0;
    std::uint64_t sent = 0;
    std::uint64_t unsent = 0;
};

struct tally {
    /// Reads every counter. Once the threads have ended, `offered` is `forwarded` plus the drops.
    static tally take(forwarder& run);

    [[nodiscard]] tally since(const tally& earlier) const;
    [[nodiscard]] std::uint64_t all_dropped() const;
    [[nodiscard]] double seconds() const { return static_cast<double>(wall_ns) / 1e9; }
    [[nodiscard]] double cores(std::int64_t used_ns) const {
        return static_cast<double>(used_ns) / wall_ns;
    }

    std::int64_t wall_ns = 0;
    std::int64_t process_cpu_ns = 0;
    std::uint64_t offered = 0;
    std::uint64_t received = 0;
    std::uint64_t helped = 0;
    std::uint64_t forwarded = 0;
    std::uint64_t reordered = 0;
    std::map<std::string, std::uint64_t> dropped;  ///< By cause.
    std::vector<thread_packets> threads;
    latency_totals latency;
    poll_status polling;
};

}  // namespace tutti::fwd
