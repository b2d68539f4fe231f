// SPDX-License-Identifier: BSD-3-Clause
#include <tutti/placement.hpp>

#include <sched.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <span>

#include <tutti/error.hpp>

#include "lib/poll/topology.hpp"

namespace tutti {
namespace {

/// Room for the most CPUs that Linux can be built for. One cpu_set_t holds only 1,024.
using cpu_mask = std::array<cpu_set_t, 8>;
constexpr unsigned max_cpus = 8 * sizeof(cpu_mask);

std::vector<unsigned> read_affinity() {
    cpu_mask mask{};
    sched_getaffinity(0, sizeof mask, mask.data());
    std::vector<unsigned> cpus;
    for (unsigned cpu = 0; cpu < max_cpus; ++cpu) {
        if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) {
            cpus.push_back(cpu);
        }
    }
    return cpus.empty() ? std::vector{0U} : cpus;
}

[[gnu::constructor]] void read_affinity_before_main() {
    allowed_cpus();
}

std::string counted(std::size_t count, const std::string& noun) {
    return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

struct thread_count {
    std::size_t threads;
    std::string why;
};

thread_count count_threads(const placement_options& options) {
    if (options.threads > 0) {
        return {options.threads, "as asked"};
    }
    if (!options.cpus.empty()) {
        return {options.cpus.size(), "one for each CPU given"};
    }
    thread_count least{options.allowed.size(), "one for each allowed CPU"};
    const auto bound = [&](std::size_t threads, const char* why) {
        if (std::max<std::size_t>(threads, 1) < least.threads) {
            least = {std::max<std::size_t>(threads, 1), why};
        }
    };
    std::set<unsigned> cores;
    std::set<unsigned> local_cores;
    for (const unsigned cpu : options.allowed) {
        cores.insert(poll::core_of(options.root, cpu));
        if (poll::on_node(options.root, cpu, options.numa_node)) {
            local_cores.insert(poll::core_of(options.root, cpu));
        }
    }
    bound(cores.size(), "one for each physical core");
    if (options.pin && !local_cores.empty()) {
        bound(local_cores.size(), "one for each physical core on the port's NUMA node");
    }
    if (const auto quota = poll::cpu_quota(options.root)) {
        bound(static_cast<std::size_t>(*quota), "to stay within the cgroup's CPU quota");
    }
    bound(std::max(options.most_threads, options.sources),
          options.sources > options.most_threads ? "one for each RX queue" : "the most by default");
    return least;
}

struct candidate {
    unsigned sibling;  // How many better CPUs share its core.
    bool remote;
    unsigned cpu;

    auto operator<=>(const candidate&) const = default;
};

/// The allowed CPUs, best first. A core on another node beats half of a core on this one.
std::vector<candidate> rank_cpus(const placement_options& options) {
    std::vector<candidate> ranked;
    std::map<unsigned, unsigned> used;
    for (const unsigned cpu : options.allowed) {
        const bool remote =
            options.numa_node >= 0 && !poll::on_node(options.root, cpu, options.numa_node);
        ranked.push_back({used[poll::core_of(options.root, cpu)]++, remote, cpu});
    }
    std::sort(ranked.begin(), ranked.end());
    return ranked;
}

std::string pinned_to(const std::vector<unsigned>& cpus) {
    std::string text = cpus.size() == 1 ? "pinned to CPU " : "pinned to CPUs ";
    for (const unsigned cpu : cpus) {
        text += std::to_string(cpu) + ",";
    }
    text.pop_back();
    return text;
}

std::string pin_by_topology(const placement_options& options, placement& plan) {
    std::vector<candidate> best = rank_cpus(options);
    best.resize(plan.threads);
    for (const candidate& each : best) {
        plan.cpus.push_back(each.cpu);
    }
    std::string text = pinned_to(plan.cpus);
    text += best.back().sibling == 0 ? ", a physical core each" : ", some sharing a physical core";
    if (options.numa_node >= 0) {
        const bool remote = std::any_of(best.begin(), best.end(), [](auto c) { return c.remote; });
        text += (remote ? ", not all on NUMA node " : ", on NUMA node ") +
                std::to_string(options.numa_node);
    }
    return text;
}

std::string choose_cpus(const placement_options& options, placement& plan) {
    if (!options.cpus.empty()) {
        for (unsigned thread = 0; thread < plan.threads; ++thread) {
            plan.cpus.push_back(options.cpus[thread % options.cpus.size()]);
        }
        return pinned_to(plan.cpus) + ", as asked";
    }
    if (options.pin && plan.threads <= options.allowed.size()) {
        return pin_by_topology(options, plan);
    }
    return "not pinned, on " + counted(options.allowed.size(), "allowed CPU");
}

}  // namespace

const std::vector<unsigned>& allowed_cpus() {
    static const std::vector<unsigned> cpus = read_affinity();
    return cpus;
}

placement plan_placement(const placement_options& options) {
    if (options.allowed.empty()) {
        throw config_error("no CPU is allowed; leave placement_options::allowed at its default");
    }
    const auto [threads, why] = count_threads(options);
    placement plan{.threads = static_cast<unsigned>(threads), .allowed = options.allowed};
    plan.reason = counted(threads, "thread") + " (" + why + "), " + choose_cpus(options, plan);
    return plan;
}

bool place_thread(const placement& plan, unsigned index) noexcept {
    const std::span cpus = plan.cpus.empty() ? std::span{plan.allowed}
                                             : std::span{&plan.cpus[index % plan.cpus.size()], 1};
    cpu_mask mask{};
    for (const unsigned cpu : cpus) {
        CPU_SET_S(cpu, sizeof mask, mask.data());
    }
    return sched_setaffinity(0, sizeof mask, mask.data()) == 0;
}

}  // namespace tutti
