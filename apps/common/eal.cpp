// SPDX-License-Identifier: BSD-3-Clause
#include "apps/common/eal.hpp"

#include <sched.h>

#include <algorithm>
#include <cstdio>

#include <rte_dev.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_lcore.h>
#include <rte_log.h>

#include <tutti/error.hpp>

#include "apps/common/log.hpp"
#include "apps/common/output_trap.hpp"

namespace tutti::app {
namespace {

using strings = std::vector<std::string>;

std::vector<unsigned> members(const cpu_set_t& set) {
    std::vector<unsigned> cpus;
    for (unsigned cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
        if (CPU_ISSET(cpu, &set)) {
            cpus.push_back(cpu);
        }
    }
    return cpus;
}

/// The EAL starts even if a virtual device fails to probe. It may add some of its own.
bool named_vdevs_probed(const strings& arguments) {
    rte_dev_iterator each{};
    const rte_device* device = nullptr;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"  // Experimental in DPDK 22.11.
    RTE_DEV_FOREACH(device, "bus=vdev", &each) {
        const auto names_it = [&](const std::string& argument) {
            return argument.find(rte_dev_name(device)) != std::string::npos;
        };
        if (rte_dev_is_probed(device) == 0 && std::ranges::any_of(arguments, names_it)) {
            return false;
        }
    }
#pragma GCC diagnostic pop
    return true;
}

/// Returns why it failed, or nothing.
std::string init(strings& arguments, const eal_options& options) {
    std::vector<char*> argv;
    for (std::string& argument : arguments) {
        argv.push_back(argument.data());
    }
    argv.push_back(nullptr);
    const auto run = [&] {
        if (rte_eal_init(static_cast<int>(arguments.size()), argv.data()) < 0) {
            return false;
        }
        const bool complete = named_vdevs_probed(arguments);
        rte_errno = complete ? 0 : ENODEV;
        return complete;
    };
    rte_openlog_stream(stderr);
    if (options.verbose()) {
        return run() ? "" : rte_strerror(rte_errno);
    }
    const output_trap trap{options};
    if (!run()) {
        return trap.first_line();
    }
    hide_dpdk_log();
    return {};
}

}  // namespace

eal::eal(const std::vector<std::string>& given, std::uint64_t memory_bytes) {
    const eal_options options{given};
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);  // Now, before the EAL narrows it to one CPU.
    arguments_ = options.completed(memory_bytes, members(allowed).front());
    const std::string cause = init(arguments_, options);
    sched_setaffinity(0, sizeof allowed, &allowed);
    if (!cause.empty() && given.empty()) {
        throw device_error("DPDK did not start (" + cause +
                           "); see more with: --log-level=debug --");
    }
    if (!cause.empty()) {
        throw config_error(options.refusal(cause));
    }
    if (options.names_lcores()) {
        unsigned lcore = 0;
        RTE_LCORE_FOREACH(lcore) {
            lcore_cpus_.push_back(members(rte_lcore_cpuset(lcore)));
        }
    }
}

bool eal::names_lcores(const std::vector<std::string>& options) {
    return eal_options{options}.names_lcores();
}

unsigned eal::lcores() noexcept {
    unsigned count = 0;
    unsigned lcore = 0;
    RTE_LCORE_FOREACH(lcore) {
        ++count;
    }
    return count;
}

eal::~eal() {
    // Ports are closed first, as testpmd does, or the EAL frees a failsafe port's member twice. The
    // highest goes first, so that a bond is closed before its members.
    for (std::uint16_t port = RTE_MAX_ETHPORTS; port-- > 0;) {
        if (rte_eth_find_next_owned_by(port, RTE_ETH_DEV_NO_OWNER) == port) {
            rte_eth_dev_close(port);
        }
    }
    rte_eal_cleanup();
}

}  // namespace tutti::app
