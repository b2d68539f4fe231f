// SPDX-License-Identifier: BSD-3-Clause
// Ports that Tutti sets up, and sources that need no NIC. Programs include <tutti/tutti.h>.
#ifndef TUTTI_C_DEVICE_H
#define TUTTI_C_DEVICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <tutti/c/queues.h>
#include <tutti/export.h>

#ifdef __cplusplus
extern "C" {
#endif

struct rte_mempool;

struct tutti_device;

struct tutti_device_options {
    size_t size;
    uint32_t rx_slots;         ///< Per queue; 4096.
    uint32_t tx_slots;         ///< 1024.
    uint32_t rx_queues;        ///< 1.
    uint32_t tx_queues;        ///< At most this many; 1.
    uint32_t max_frame_bytes;  ///< The device's own limit.
    uint32_t flags;            ///< Any of the following.
};

#define TUTTI_DEVICE_NO_RX 0x1U
#define TUTTI_DEVICE_NO_TX 0x2U
#define TUTTI_DEVICE_NOT_PROMISCUOUS 0x4U
#define TUTTI_DEVICE_INTERRUPTS 0x8U
#define TUTTI_DEVICE_SYMMETRIC_RSS 0x10U  ///< For a team that goes by flow.
#define TUTTI_DEVICE_FAST_FREE 0x20U      ///< Each packet sent is one unshared mbuf of the pool.

struct tutti_replay_options {
    size_t size;
    double rate;           ///< Packets a second. A capture has its own timing by default.
    uint64_t count;        ///< The most packets; no limit.
    uint64_t duration_ns;  ///< No limit.
    uint64_t loops;        ///< Of a capture, or TUTTI_NO_LIMIT; 1.
    uint32_t slots;        ///< A power of two; 4096.
    uint32_t saturate;     ///< Nonzero keeps the queue full instead, and drops nothing.
};

/// Each makes a stopped device, which `pool` must outlive. `name` is "ethdev:PORT", "intel:PORT",
/// "af_xdp:INTERFACE" or "af_packet:INTERFACE". The synthetic source is Poisson UDP.
TUTTI_API int tutti_device_open(const char* name, struct rte_mempool* pool,
                                const struct tutti_device_options* options,
                                struct tutti_device** out);
TUTTI_API int tutti_device_open_capture(const char* path, struct rte_mempool* pool,
                                        const struct tutti_replay_options* options,
                                        struct tutti_device** out);
TUTTI_API int tutti_device_open_synth(struct rte_mempool* pool,
                                      const struct tutti_replay_options* options,
                                      struct tutti_device** out);
TUTTI_API void tutti_device_close(struct tutti_device* device);

/// No thread may be using the device's queues during these.
TUTTI_API int tutti_device_start(struct tutti_device* device);
TUTTI_API void tutti_device_stop(struct tutti_device* device);

/// NULL past the last. They belong to the device: do not free them.
TUTTI_API struct tutti_rx_queue* tutti_device_rx_queue(struct tutti_device* device, unsigned index);
TUTTI_API struct tutti_tx_queue* tutti_device_tx_queue(struct tutti_device* device, unsigned index);

enum tutti_link_state {
    TUTTI_LINK_UP,
    TUTTI_LINK_DOWN,  ///< No packets for now; it may come back.
    TUTTI_LINK_GONE,  ///< Deleted, reset or failed for good.
};

struct tutti_link_status {
    size_t size;
    enum tutti_link_state state;
    char cause[252];  ///< One line for the user, unless the link is up.
};

/// These ask the device, so they are not for the data path. One thread at a time.
TUTTI_API int tutti_device_link_get(struct tutti_device* device, struct tutti_link_status* out);
TUTTI_API int tutti_device_address_get(const struct tutti_device* device, uint8_t out[6]);

#ifdef __cplusplus
}
#endif

#endif
