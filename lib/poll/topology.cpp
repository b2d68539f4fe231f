// SPDX-License-Identifier: BSD-3-Clause
#include "lib/poll/topology.hpp"

#include <algorithm>
#include <fstream>
#include <string>
#include <vector>

namespace tutti::poll {
namespace {

namespace fs = std::filesystem;

/// No limit is written "max" in version 2, and -1 in version 1.
std::optional<double> quota_in(const fs::path& group) {
    double quota = 0;
    double period = 0;
    if (!(std::ifstream{group / "cpu.max"} >> quota >> period)) {
        std::ifstream{group / "cpu.cfs_quota_us"} >> quota;
        std::ifstream{group / "cpu.cfs_period_us"} >> period;
    }
    return quota > 0 && period > 0 ? std::optional{quota / period} : std::nullopt;
}

/// The folders of this process's cgroup and of those above it.
std::vector<fs::path> cpu_groups(const fs::path& root) {
    std::vector<fs::path> folders;
    std::ifstream groups{root / "proc/self/cgroup"};
    // Each line is "ID:CONTROLLERS:PATH", with no controllers in version 2.
    for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                            std::getline(groups, controllers, ':') &&
                                            std::getline(groups, path);) {
        if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) {
            continue;
        }
        // The top counts too: a container sees its own group there, whatever the path says.
        for (fs::path group = fs::path{path}.relative_path();; group = group.parent_path()) {
            folders.push_back(root / "sys/fs/cgroup" / controllers / group);
            if (group.empty()) {
                break;
            }
        }
    }
    return folders;
}

}  // namespace

fs::path cpu_folder(const fs::path& root, unsigned cpu) {
    return root / "sys/devices/system/cpu" / ("cpu" + std::to_string(cpu));
}

unsigned core_of(const fs::path& root, unsigned cpu) {
    unsigned lowest = 0;
    std::ifstream siblings{cpu_folder(root, cpu) / "topology/thread_siblings_list"};
    return siblings >> lowest ? lowest : cpu;
}

bool on_node(const fs::path& root, unsigned cpu, int node) {
    std::error_code ignored;
    return fs::exists(cpu_folder(root, cpu) / ("node" + std::to_string(node)), ignored);
}

std::optional<double> cpu_quota(const fs::path& root) {
    std::optional<double> tightest;
    for (const fs::path& group : cpu_groups(root)) {
        if (const auto quota = quota_in(group)) {
            tightest = std::min(*quota, tightest.value_or(*quota));
        }
    }
    return tightest;
}

std::uint64_t throttlings(const fs::path& root) {
    std::uint64_t sum = 0;
    for (const fs::path& group : cpu_groups(root)) {
        std::ifstream stat{group / "cpu.stat"};
        std::string key;
        for (std::uint64_t value = 0; stat >> key >> value;) {
            sum += key == "nr_throttled" ? value : 0;
        }
    }
    return sum;
}

}  // namespace tutti::poll
