// SPDX-License-Identifier: BSD-3-Clause
// What sysfs and the cgroups say of the CPUs. A file that is missing imposes no limit.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace tutti::poll {

std::filesystem::path cpu_folder(const std::filesystem::path& root, unsigned cpu);

/// Names the physical core of `cpu` by the lowest CPU on it.
unsigned core_of(const std::filesystem::path& root, unsigned cpu);

bool on_node(const std::filesystem::path& root, unsigned cpu, int node);

/// The tightest CPU quota on this process's cgroup or any above it, in CPUs; version 1 or 2.
std::optional<double> cpu_quota(const std::filesystem::path& root);

/// How often the cgroup has been stopped for using up that quota.
std::uint64_t throttlings(const std::filesystem::path& root);

}  // namespace tutti::poll
