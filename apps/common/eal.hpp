// SPDX-License-Identifier: BSD-3-Clause
// Starting DPDK without privilege, hugepages or a page of log.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tutti::app {

/// The process's EAL. There can be only one, once.
class eal {
public:
    /// Starts it with the options that the user has `given`, and those that this machine needs
    /// besides. Without hugepages it gets `memory_bytes`. The calling thread keeps its CPUs.
    /// DPDK's log is hidden, but for Tutti's lines, unless the options include --log-level.
    eal(const std::vector<std::string>& given, std::uint64_t memory_bytes);
    eal(const eal&) = delete;
    eal& operator=(const eal&) = delete;
    ~eal();

    /// The CPUs of each lcore that the options named; empty if they named none.
    [[nodiscard]] const std::vector<std::vector<unsigned>>& lcore_cpus() const {
        return lcore_cpus_;
    }

    [[nodiscard]] static bool names_lcores(const std::vector<std::string>& options);

    /// How many lcores can be launched on, the main one included.
    [[nodiscard]] static unsigned lcores() noexcept;

private:
    std::vector<std::string> arguments_;  // DPDK keeps pointers into them.
    std::vector<std::vector<unsigned>> lcore_cpus_;
};

}  // namespace tutti::app
