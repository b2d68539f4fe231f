// SPDX-License-Identifier: BSD-3-Clause
// The whole loop. Programs include <tutti/tutti.h>.
#ifndef TUTTI_C_WORKER_H
#define TUTTI_C_WORKER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <tutti/c/device.h>
#include <tutti/c/flow.h>
#include <tutti/c/poll.h>
#include <tutti/c/queues.h>
#include <tutti/export.h>

#ifdef __cplusplus
extern "C" {
#endif

// Teams and their workers:
//
//     for (const struct tutti_burst* got; (got = tutti_worker_receive(worker)) != NULL;) {
//         tutti_worker_send(worker, got->source, got->packets, process(got->packets, got->count));
//     }

struct tutti_team;
struct tutti_worker;

/// Where a team sends. With neither a queue nor a device, packets count as sent and are freed.
struct tutti_destination {
    size_t size;
    struct tutti_tx_queue* queue;
    struct tutti_device* device;  ///< For all its TX queues.
    uint64_t patience_ns;         ///< With a queue that takes nothing, or TUTTI_NO_LIMIT; 50 ms.
    uint64_t exclusive;           ///< Nonzero if nothing outside the team uses the queues.
};

/// Sees packets that are in order, one call at a time. It may change their bytes, and may drop them
/// with tutti_step_drop().
typedef void (*tutti_step_fn)(unsigned source, struct rte_mbuf* const* packets, unsigned count,
                              void* argument);

/// Inside a step, given `&packets[i]`: frees that packet, and sets the entry to NULL. The team
/// counts it as dropped.
TUTTI_API void tutti_step_drop(struct rte_mbuf* const* entry);

struct tutti_team_options {
    size_t size;
    struct tutti_rx_queue* const* sources;
    const struct tutti_destination* destinations;
    const unsigned* cpus;  ///< tutti_team_launch() pins its threads to these in turn.
    uint32_t source_count;
    uint32_t destination_count;
    uint32_t cpu_count;
    uint32_t threads;                       ///< As suits the machine.
    const struct tutti_poll_options* poll;  ///< Its `threads` is ignored.
    uint32_t burst;                         ///< 32.
    uint32_t window;                        ///< Of an ordered team; 4096.
    uint64_t tick_ns;                       ///< How often a worker gets an empty burst; never.
    uint64_t drain_ns;                      ///< After the stop; 100 ms.
    uint64_t flags;                         ///< Any of the following.
    const struct tutti_destination* tap;    ///< Also gets each packet that was sent; none.

    tutti_step_fn in_order;  ///< Sees an ordered source's packets just before they leave.
    void* argument;          ///< For `in_order` and `admit`.

    /// Bursts then come from shards, and it is each shard that gets the ticks.
    const struct tutti_shard_options* by_flow;

    /// Sees the packets of all the sources before any worker does. The sources then act as one
    /// queue, whose order an ordered team keeps, and so do shards.
    tutti_step_fn admit;
};

#define TUTTI_TEAM_ORDERED 0x1U
#define TUTTI_TEAM_NO_LATENCY 0x2U
#define TUTTI_TEAM_WHOLE_BURSTS 0x4U
#define TUTTI_TEAM_NO_STAND_ASIDE 0x8U

struct tutti_team_stats {
    size_t size;
    uint64_t received;  ///< The sum of the next five, if the program keeps and makes no packet.
    uint64_t sent;
    uint64_t consumed;
    uint64_t dropped;
    uint64_t tx_full;
    uint64_t no_buffer;
    uint64_t tap_full;
    uint64_t window_full;
    uint64_t shard_full;  ///< These two were dropped in shards, and never received.
    uint64_t stopped;
    uint64_t helped;         ///< Claimed from a source that the worker did not own.
    uint64_t admit_dropped;  ///< These two are part of `dropped`.
    uint64_t in_order_dropped;
};

struct tutti_latency {
    size_t size;
    uint64_t packets;  ///< If it is 0, so are the rest.
    double mean_ns;
    double typical_ns;
    double p50_ns;
    double p90_ns;
    double p99_ns;
    double p999_ns;
    double max_ns;
};

/// The worker owns it, until its next receive. The program owns the packets.
struct tutti_burst {
    struct rte_mbuf** packets;
    unsigned count;   ///< 0 in a tick.
    unsigned source;  ///< An index into the team's sources.
    struct tutti_ticket ticket;
    unsigned shard;  ///< Held by this worker until its next receive.
};

TUTTI_API int tutti_team_create(const struct tutti_team_options* options, struct tutti_team** out);
TUTTI_API void tutti_team_free(struct tutti_team* team);

/// Each calls `body` with a worker on all the team's threads, new ones or lcores, and waits.
typedef void (*tutti_worker_fn)(struct tutti_worker* worker, void* argument);
TUTTI_API int tutti_team_launch(struct tutti_team* team, tutti_worker_fn body, void* argument);
TUTTI_API int tutti_team_launch_on_lcores(struct tutti_team* team, tutti_worker_fn body,
                                          void* argument);

/// Every worker drains, then ends. Safe in a signal handler.
TUTTI_API void tutti_team_stop(struct tutti_team* team);
TUTTI_API unsigned tutti_team_threads(const struct tutti_team* team);
TUTTI_API int tutti_team_stats_get(const struct tutti_team* team, struct tutti_team_stats* out);
TUTTI_API int tutti_team_latency_get(const struct tutti_team* team, struct tutti_latency* out);

/// 0 unless the team goes by flow.
TUTTI_API unsigned tutti_team_shards(const struct tutti_team* team);
TUTTI_API int tutti_team_shard_stats_get(const struct tutti_team* team, unsigned shard,
                                         struct tutti_shard_stats* out);

/// It belongs to the team: do not free it.
TUTTI_API struct tutti_poller* tutti_team_poller(struct tutti_team* team);

/// For a thread that the program starts itself. Create, use and free it on that thread.
TUTTI_API int tutti_worker_create(struct tutti_team* team, struct tutti_worker** out);
TUTTI_API void tutti_worker_free(struct tutti_worker* worker);

/// Waits for a burst or a tick. NULL once the team has stopped and drained, or its sources ended.
TUTTI_API const struct tutti_burst* tutti_worker_receive(struct tutti_worker* worker);

/// Each takes the packets. The last two free them, and only `consume` measures their latency.
TUTTI_API void tutti_worker_send(struct tutti_worker* worker, unsigned destination,
                                 struct rte_mbuf** packets, unsigned count);
TUTTI_API void tutti_worker_consume(struct tutti_worker* worker, struct rte_mbuf** packets,
                                    unsigned count);
TUTTI_API void tutti_worker_drop(struct tutti_worker* worker, struct rte_mbuf** packets,
                                 unsigned count);

/// For a program that is about to block outside tutti_worker_receive().
TUTTI_API void tutti_worker_flush(struct tutti_worker* worker);
TUTTI_API unsigned tutti_worker_index(const struct tutti_worker* worker);

// Letting Tutti own the threads and the loop

/// Several threads call it at once. To drop or keep a packet, set its entry to NULL and take it.
typedef void (*tutti_handler_fn)(struct rte_mbuf** packets, unsigned count, void* argument);

/// Ends runs. Requesting it is not safe in a signal handler; tutti_team_stop() is.
struct tutti_stop;
TUTTI_API int tutti_stop_create(struct tutti_stop** out);
TUTTI_API void tutti_stop_request(struct tutti_stop* stop);
TUTTI_API void tutti_stop_free(struct tutti_stop* stop);

struct tutti_run_options {
    size_t size;
    struct tutti_tx_queue* to;              ///< Without it, packets are freed.
    struct tutti_stop* stop;                ///< Without it, the run ends only with its queue.
    const struct tutti_poll_options* poll;  ///< Its `threads` is ignored.
    const unsigned* cpus;                   ///< Threads are pinned to these in turn.
    uint32_t cpu_count;
    uint32_t threads;  ///< As suits the machine.
    uint32_t burst;    ///< 32.
    uint32_t ordered;  ///< Nonzero sends packets in the order of their arrival.
    uint64_t tick_ns;  ///< By flow: how often each shard has a call with no packets; never.
};

struct tutti_run_result {
    size_t size;
    uint64_t received;  ///< The sum of the next four.
    uint64_t forwarded;
    uint64_t taken;
    uint64_t tx_full;
    uint64_t failed;       ///< Only a handler in C++, by throwing.
    uint64_t shard_drops;  ///< Dropped in shards, and never received.
};

/// Drains `queue` on threads of its own, and returns when it is over. `out` may be NULL.
TUTTI_API int tutti_run(struct tutti_rx_queue* queue, tutti_handler_fn handler, void* argument,
                        const struct tutti_run_options* options, struct tutti_run_result* out);

/// As tutti_run(), with one call at a time for each shard, in arrival order.
typedef void (*tutti_shard_handler_fn)(struct rte_mbuf** packets, unsigned count, unsigned shard,
                                       void* argument);
TUTTI_API int tutti_run_by_flow(struct tutti_rx_queue* queue, tutti_shard_handler_fn handler,
                                void* argument, const struct tutti_shard_options* shards,
                                const struct tutti_run_options* options,
                                struct tutti_run_result* out);

#ifdef __cplusplus
}
#endif

#endif
