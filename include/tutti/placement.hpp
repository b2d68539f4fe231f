// SPDX-License-Identifier: BSD-3-Clause
// How many threads to run, and where.
#pragma once

#include <string>
#include <vector>

#include <tutti/export.h>

namespace tutti {

/// The CPUs that the process could use when it started, before rte_eal_init() narrowed them.
TUTTI_API const std::vector<unsigned>& allowed_cpus();

struct placement_options {
    unsigned threads = 0;        ///< The user's choice. 0 suits the machine, or `cpus`.
    std::vector<unsigned> cpus;  ///< The user's choice. Threads are pinned to these in turn.
    int numa_node = -1;          ///< The port's, as from rte_eth_dev_socket_id(); -1 if unknown.
    unsigned most_threads = 4;   ///< Bounds the default, unless there are more `sources`.
    bool pin = false;            ///< Choose a CPU for each thread, even without `cpus`.
    unsigned sources = 1;  ///< The RX queues to be served. Each can keep a thread of its own busy.

    std::vector<unsigned> allowed = allowed_cpus();
    std::string root = "/";  ///< Where to find proc/ and sys/.
};

struct placement {
    unsigned threads = 1;
    std::vector<unsigned> cpus;     ///< One for each thread, or none if they are not pinned.
    std::vector<unsigned> allowed;  ///< Where unpinned threads may run.
    std::string reason;             ///< What was chosen and why, as a line to log.
};

/// By default there are no more threads than allowed CPUs, physical cores or whole CPUs of the
/// cgroup's quota. Pinned threads go to distinct physical cores, those on `numa_node` first.
TUTTI_API placement plan_placement(const placement_options& options = {});

/// Moves the calling thread to the place of thread `index`. An unpinned thread needs it too, or it
/// inherits the one CPU of the EAL's main lcore. False if the kernel refuses; the thread then
/// stays.
TUTTI_API bool place_thread(const placement& plan, unsigned index) noexcept;

}  // namespace tutti
