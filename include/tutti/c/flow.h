// SPDX-License-Identifier: BSD-3-Clause
// Flow keys and shards. Programs include <tutti/tutti.h>.
#ifndef TUTTI_C_FLOW_H
#define TUTTI_C_FLOW_H

#include <stddef.h>
#include <stdint.h>

#include <tutti/export.h>

#ifdef __cplusplus
extern "C" {
#endif

struct rte_mbuf;

enum tutti_flow_scope {
    TUTTI_FLOW_INNER,  ///< The innermost 5-tuple.
    TUTTI_FLOW_OUTER,  ///< The outermost 5-tuple.
    TUTTI_FLOW_HOSTS,  ///< The innermost two addresses.
};

/// The same bytes for both directions of a flow. It has no padding, and will not grow.
struct tutti_flow_key {
    struct {
        uint8_t address[16];  ///< As on the wire, followed by zeros.
        uint16_t port;        ///< In host order.
    } ends[2];                ///< The lesser first.
    uint16_t address_bytes;   ///< 4 for IPv4, 16 for IPv6, 6 for Ethernet, 0 for a runt.
    uint16_t protocol;
};

struct tutti_packet_flow {
    size_t size;
    struct tutti_flow_key key;
    uint32_t hash;
    uint32_t network_at;    ///< The offset of the header that has the addresses.
    uint32_t transport_at;  ///< Of a whole TCP, UDP or SCTP header after that one, or 0.
    uint32_t sender;        ///< Which of the key's ends sent this packet.
    uint32_t tunnels;       ///< How many lie around those headers.
    uint32_t fragment;      ///< Nonzero for a fragment, whose key has no ports.
    uint32_t quoted;        ///< Nonzero for an ICMP error, which has the key of what it quotes.
};

/// Fails only if `out` is NULL or its size is not set.
TUTTI_API int tutti_flow_of(const struct rte_mbuf* packet, enum tutti_flow_scope scope,
                            struct tutti_packet_flow* out);

enum tutti_shard_mode {
    TUTTI_SHARDS_BALANCED,  ///< Any thread serves a shard, its last one for choice.
    TUTTI_SHARDS_PINNED,    ///< Worker n serves shard n, and no other.
};

struct tutti_shard_options {
    size_t size;
    uint32_t mode;    ///< A tutti_shard_mode.
    uint32_t shards;  ///< 8 for each thread if balanced, and 1 if pinned.
    uint32_t key;     ///< A tutti_flow_scope.
    uint32_t depth;   ///< The most packets of one source in one shard; 1024.

    /// A full shard pauses claims until its source's ring is three quarters full, or nobody has
    /// served it for this long; for ever.
    uint64_t patience_ns;
    uint64_t drop_when_full;  ///< Nonzero stands for no patience at all.

    /// Stands in for the hash of `key`. The shard is hash % shards.
    uint32_t (*hash)(const struct rte_mbuf* packet, unsigned source, void* argument);
    void* argument;

    uint64_t always_pause;  ///< Nonzero keeps claims paused however full the source's ring is.
};

struct tutti_shard_stats {
    size_t size;
    uint64_t served;
    uint64_t waiting;
    uint64_t full;
    uint64_t stopped;
    uint64_t pauses;
    uint64_t moves;
};

#ifdef __cplusplus
}
#endif

#endif
