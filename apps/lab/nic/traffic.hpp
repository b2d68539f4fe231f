// SPDX-License-Identifier: BSD-3-Clause
// The packets that the clock NIC is offered: when each arrives, and of which flow. No DPDK.
#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <vector>

namespace tutti::lab {

/// Every frame is the shortest that Ethernet has. The link adds a CRC, a preamble and a gap.
inline constexpr unsigned frame_bytes = 60;
inline constexpr unsigned bits_on_link = (frame_bytes + 24) * 8;

struct traffic {
    double rate = 100e3;  ///< Packets a second, while it is on.
    double base = 0;      ///< The same, while it is off.
    bool poisson = true;  ///< Otherwise packets are evenly spaced.

    /// It starts off, and then alternates. With no time off, it is always on. Each time off varies
    /// by a tenth either way, so that it cannot stay in step with a sleeper.
    std::chrono::nanoseconds on{0};
    std::chrono::nanoseconds off{0};

    std::chrono::nanoseconds duration = std::chrono::seconds{1};
    unsigned flows = 1024;
    double zipf = 0;  ///< The nth flow gets a share of 1/n^zipf.
    unsigned link_mbps = 10'000;
    std::uint64_t seed = 1;

    /// About how many packets there will be.
    [[nodiscard]] double packets() const noexcept;
};

struct arrival {
    std::int64_t ns : 48;  ///< From the start of the traffic.
    std::uint64_t flow : 16;
};

/// Each queue's packets, in order. They are the same packets however the flows are spread.
std::vector<std::vector<arrival>> arrivals_by_queue(const traffic& offered, unsigned queues,
                                                    std::span<const std::uint16_t> queue_of_flow);

}  // namespace tutti::lab
