// SPDX-License-Identifier: BSD-3-Clause
// The EAL's options: those that the user gave, and those that this machine needs besides.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tutti::app {

struct eal_options {
    [[nodiscard]] bool names_lcores() const;

    /// Whether the user wants to see DPDK's own output.
    [[nodiscard]] bool verbose() const;

    /// The whole argv for rte_eal_init(). Without hugepages it asks for `memory_bytes`, and unless
    /// the user has named lcores it puts one on `first_cpu`.
    [[nodiscard]] std::vector<std::string> completed(std::uint64_t memory_bytes,
                                                     unsigned first_cpu) const;

    /// The message for the user, if DPDK has refused them for that `cause`.
    [[nodiscard]] std::string refusal(const std::string& cause) const;

    std::vector<std::string> given;
};

}  // namespace tutti::app
