// SPDX-License-Identifier: BSD-3-Clause
// Packet memory for queues that threads share.
#pragma once

#include <cstdint>

#include <tutti/export.h>

struct rte_mempool;

namespace tutti {

struct pool_options {
    std::uint32_t buffers = 8191;  ///< What rings and the application can hold, caches apart.
    std::uint32_t threads = 4;     ///< The pool grows by what this many threads' caches can hold.
    int socket = -1;               ///< NUMA node, or -1 for any.

    /// The longest frame that fits one mbuf, from 64 to 65,407. Longer ones are chained.
    std::uint32_t buffer_bytes = 2048;

    /// Keeps each mbuf inside 4 kB, on hugepages too. af_xdp's zero-copy mode needs that.
    bool page_each = false;
};

/// An mbuf pool that a descheduled thread cannot block, unlike DPDK's default, which is an
/// rte_ring. It uses another handler only if the EAL's options or the platform name one. Queues
/// work with any pktmbuf pool; this one is a convenience.
class TUTTI_API packet_pool {
public:
    explicit packet_pool(const pool_options& options = {});
    packet_pool(const packet_pool&) = delete;
    packet_pool& operator=(const packet_pool&) = delete;

    /// If mbufs are out and an ethdev port could hold them, the memory stays until the EAL's end.
    ~packet_pool();

    [[nodiscard]] rte_mempool* get() const noexcept { return pool_; }

    /// The memory that the EAL needs for such a pool.
    [[nodiscard]] static std::uint64_t bytes_needed(const pool_options& options) noexcept;

private:
    rte_mempool* pool_;
};

/// Makes the calling thread known to the EAL while it lives, which gives it a cache in each pool.
/// It does nothing on an lcore, or if the EAL has no id left: the thread then works uncached.
class TUTTI_API eal_thread {
public:
    eal_thread() noexcept;
    eal_thread(const eal_thread&) = delete;
    eal_thread& operator=(const eal_thread&) = delete;
    ~eal_thread();

private:
    bool registered_;
};

}  // namespace tutti
