// SPDX-License-Identifier: BSD-3-Clause
// Sleeping between drains. Programs include <tutti/tutti.h>.
#ifndef TUTTI_C_POLL_H
#define TUTTI_C_POLL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <tutti/c/queues.h>
#include <tutti/export.h>

#ifdef __cplusplus
extern "C" {
#endif

enum tutti_poll_policy {
    TUTTI_POLL_ADAPTIVE,
    TUTTI_POLL_BUSY,
    TUTTI_POLL_FIXED,
    TUTTI_POLL_METRONOME,
};

/// For `max_sleep_ns`.
#define TUTTI_NO_LIMIT UINT64_MAX

struct tutti_poll_options {
    size_t size;
    enum tutti_poll_policy policy;
    unsigned threads;        ///< How many pacers will share the poller; 1.
    uint64_t target_ns;      ///< adaptive: the mean wait; 50 us.
    uint64_t target_p99_ns;  ///< adaptive: the 99th percentile, instead.
    double peak_rate;        ///< adaptive: packets a second on one queue, if above those seen.
    uint64_t vacation_ns;    ///< metronome: 10 us.
    uint64_t long_sleep_ns;  ///< metronome: 500 us.
    uint64_t sleep_ns;       ///< fixed: 50 us.
    uint64_t max_sleep_ns;   ///< The longest that a call may sleep; 1 ms.
};

struct tutti_poll_status {
    size_t size;
    uint64_t wakeups;
    double load;  ///< The estimated work, in threads.
    uint64_t beat_ns;
    char paced_by[32];
    uint64_t target_ns;
    uint64_t target_met;  ///< 0 or 1, as poll_status::target_met.
    char cause[16];       ///< If it is 0, a word or two for why, such as "work" or "load".
    char remedy[128];
};

/// Makes threads that poll this ethdev queue sleep inside rte_eth_rx_burst(), when every attached
/// queue that they poll is empty.
TUTTI_API int tutti_poll_attach(uint16_t port, uint16_t queue,
                                const struct tutti_poll_options* options);

/// Undoes tutti_poll_attach(), before the port is closed or reconfigured. Threads may be polling
/// the queue. On return Tutti no longer touches it, though a thread that is asleep in it sleeps on
/// until its time is up. The RX callback stays in place, and does nothing.
TUTTI_API int tutti_poll_detach(uint16_t port, uint16_t queue);

/// Decides when the threads that drain `queues` sleep. The queues must outlive it.
struct tutti_poller;
TUTTI_API int tutti_poller_create(struct tutti_rx_queue* const* queues, unsigned count,
                                  const struct tutti_poll_options* options,
                                  struct tutti_poller** out);
TUTTI_API void tutti_poller_free(struct tutti_poller* poller);

/// Anything that a poller can watch.
struct tutti_pollable;

/// For a source of your own. Each callback gets `argument`, and may be NULL.
struct tutti_pollable_options {
    size_t size;
    void* argument;
    uint32_t slots;       ///< How many packets it can hold before it drops. Required.
    uint32_t one_thread;  ///< Nonzero if threads must take turns at it.
    uint32_t (*backlog)(void* argument);  ///< An estimate of the packets that wait.

    /// To block when idle, give the first two. `arm` asks for the descriptor to turn readable at
    /// the next arrival, then returns whether the source is still empty.
    int (*descriptor)(void* argument);
    bool (*arm)(void* argument);
    void (*disarm)(void* argument);
};

TUTTI_API int tutti_pollable_create(const struct tutti_pollable_options* options,
                                    struct tutti_pollable** out);

/// For a queue of a started port, which the program reads with rte_eth_rx_burst().
TUTTI_API int tutti_pollable_create_ethdev(uint16_t port, uint16_t queue,
                                           struct tutti_pollable** out);
TUTTI_API void tutti_pollable_free(struct tutti_pollable* source);

/// The queue itself: do not free the result.
TUTTI_API struct tutti_pollable* tutti_rx_queue_pollable(struct tutti_rx_queue* queue);

/// As tutti_poller_create(), for any mix of sources.
TUTTI_API int tutti_poller_create_for(struct tutti_pollable* const* sources, unsigned count,
                                      const struct tutti_poll_options* options,
                                      struct tutti_poller** out);

/// These two end every sleep, the second for good. Both are safe in a signal handler.
TUTTI_API void tutti_poller_wake(struct tutti_poller* poller);
TUTTI_API void tutti_poller_stop(struct tutti_poller* poller);
TUTTI_API int tutti_poller_set_target(struct tutti_poller* poller, uint64_t target_ns);
TUTTI_API int tutti_poller_status_get(const struct tutti_poller* poller,
                                      struct tutti_poll_status* out);

/// One thread's side of a poller. Create, use and free it on that thread.
struct tutti_pacer;
TUTTI_API int tutti_pacer_create(struct tutti_poller* poller, struct tutti_pacer** out);
TUTTI_API void tutti_pacer_free(struct tutti_pacer* pacer);

/// The index of the queue to poll, or -EAGAIN if the thread has slept or is about to.
TUTTI_API int tutti_pacer_next(struct tutti_pacer* pacer);

/// Reports what that poll brought.
TUTTI_API void tutti_pacer_pace(struct tutti_pacer* pacer, unsigned received);

/// No sleep lasts past this time of CLOCK_MONOTONIC, until another is set.
TUTTI_API void tutti_pacer_wake_by(struct tutti_pacer* pacer, uint64_t time_ns);

#ifdef __cplusplus
}
#endif

#endif
