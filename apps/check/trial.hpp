// SPDX-License-Identifier: BSD-3-Clause
// Native claims on a live port, with each descriptor also shown to the PMD.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include <tutti/device.hpp>

#include "drivers/intel/shadow.hpp"

namespace tutti::check {

inline constexpr std::uint32_t ring_slots = 512;

struct findings {
    std::uint64_t compared = 0;
    std::uint64_t different = 0;
    std::uint64_t flags_seen = 0;       ///< Of all the mbufs together.
    std::vector<std::string> examples;  ///< The first few differences, each with its descriptor.
    rx_counters counts;
};

class trial {
public:
    /// Configures the port, starts it and adopts its queue. Throws what that throws.
    trial(std::uint16_t port, rte_mempool* pool);

    [[nodiscard]] const intel::ring_site& site() const noexcept { return site_; }
    [[nodiscard]] link_status link() { return device_.link(); }

    /// Receives until it has claimed `frames`, or for `time_limit`. It sends nothing.
    findings run(std::uint64_t frames, std::chrono::nanoseconds time_limit);

private:
    void compare_one_claim(findings& found);

    device device_;
    const intel::ring_site site_;
    intel::shadow_queue pmd_;
    rx_queue queue_;
};

}  // namespace tutti::check
