// SPDX-License-Identifier: BSD-3-Clause
// Pools, and threads that are no lcores. Programs include <tutti/tutti.h>.
#ifndef TUTTI_C_THREADS_H
#define TUTTI_C_THREADS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <tutti/export.h>

#ifdef __cplusplus
extern "C" {
#endif

struct rte_mempool;

struct tutti_pool;

struct tutti_pool_options {
    size_t size;
    uint32_t buffers;       ///< What rings and the program can hold, caches apart; 8191.
    uint32_t threads;       ///< How many have caches; 4.
    uint32_t buffer_bytes;  ///< The longest frame that fits one mbuf; 2048.
    uint32_t numa_node;     ///< TUTTI_NUMA_NODE(n); any.
    uint64_t flags;         ///< Any of the following.
};

/// Keeps each mbuf inside 4 kB, which af_xdp's zero-copy mode needs.
#define TUTTI_POOL_PAGE_EACH 0x1U

/// For an option that names a NUMA node, where 0 must stand for none. It takes SOCKET_ID_ANY too.
#define TUTTI_NUMA_NODE(n) ((uint32_t)((n) + 1))

/// An mbuf pool that a descheduled thread cannot block.
TUTTI_API int tutti_pool_create(const struct tutti_pool_options* options, struct tutti_pool** out);
TUTTI_API void tutti_pool_free(struct tutti_pool* pool);
TUTTI_API struct rte_mempool* tutti_pool_get(const struct tutti_pool* pool);

/// Gives the calling thread mempool caches, if it is no lcore. Free it on that thread.
struct tutti_eal_thread;
TUTTI_API int tutti_eal_thread_create(struct tutti_eal_thread** out);
TUTTI_API void tutti_eal_thread_free(struct tutti_eal_thread* thread);

/// How many threads to run, and where.
struct tutti_placement;

struct tutti_placement_options {
    size_t size;
    const unsigned* cpus;  ///< Threads are pinned to these in turn.
    uint32_t cpu_count;
    uint32_t threads;       ///< As suits the machine, or `cpus`.
    uint32_t most_threads;  ///< Bounds that default; 4.
    uint32_t numa_node;     ///< The port's, as TUTTI_NUMA_NODE(n); unknown.
    uint64_t pin;           ///< Nonzero chooses a CPU for each thread, even without `cpus`.
    uint32_t sources;       ///< The RX queues to be served. More than `most_threads` raise it.
};

TUTTI_API int tutti_placement_create(const struct tutti_placement_options* options,
                                     struct tutti_placement** out);
TUTTI_API void tutti_placement_free(struct tutti_placement* plan);
TUTTI_API unsigned tutti_placement_threads(const struct tutti_placement* plan);

/// What was chosen and why, as a line to log. It lives as long as the plan.
TUTTI_API const char* tutti_placement_reason(const struct tutti_placement* plan);

/// Moves the calling thread to the place of thread `index`. False if the kernel refuses.
TUTTI_API bool tutti_place_thread(const struct tutti_placement* plan, unsigned index);

#ifdef __cplusplus
}
#endif

#endif
