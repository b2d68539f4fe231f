// SPDX-License-Identifier: BSD-3-Clause
// What the clock NIC reports: loss, latency and order, worked out after the run. No DPDK.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "apps/lab/nic/clocked_ring.hpp"
#include "lib/stats/histogram.hpp"

namespace tutti::lab {

/// What became of some of the packets.
struct tally {
    std::uint64_t offered = 0;
    std::uint64_t sent = 0;
    std::int64_t latency_ns = 0;  ///< The sum over those sent.
    std::int64_t last_sent_ns = 0;

    [[nodiscard]] double mean_ns() const noexcept { return sent > 0 ? 1.0 * latency_ns / sent : 0; }
};

struct outcome {
    static constexpr std::int64_t window_ns = 10'000'000;  // As in tutti-fwd's report.

    /// Takes in the next queue.
    void add(const clocked_ring& ring);

    /// The median of the windows' mean latencies, which a stall of the machine does not move.
    [[nodiscard]] double typical_ns() const;

    [[nodiscard]] std::string json() const;

    tally all;
    std::vector<tally> queues;
    std::vector<tally> windows;  ///< By the time of arrival.
    stats::histogram latencies_ns;
    std::uint64_t missed = 0;
    std::uint64_t reordered = 0;  ///< Sent after a later arrival of the same flow (RFC 4737).

    // The port fills in the rest.
    std::uint64_t no_mbuf = 0;
    std::uint64_t strays = 0;
    std::uint64_t overlaps = 0;
    double cpu_cores = 0;
    std::uint64_t wakeups = 0;
};

}  // namespace tutti::lab
