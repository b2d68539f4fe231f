// SPDX-License-Identifier: BSD-3-Clause
#include <tutti/pool.hpp>

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <span>
#include <string>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_lcore.h>
#include <rte_mbuf.h>
#include <rte_mbuf_pool_ops.h>

#include <tutti/error.hpp>

namespace tutti {
namespace {

// Eight bursts, so that a thread which frees about as much as it allocates stays off the pool.
constexpr std::uint32_t cache_size = 256;
constexpr std::uint64_t max_buffers = 1U << 24U;

constexpr std::uint32_t least_buffer_bytes = 64;
constexpr std::uint32_t most_buffer_bytes = UINT16_MAX - RTE_PKTMBUF_HEADROOM;
constexpr std::uint64_t small_page = 4096;

/// One mbuf and its buffer.
std::uint32_t element_bytes(const pool_options& options) noexcept {
    return sizeof(rte_mbuf) + RTE_PKTMBUF_HEADROOM + options.buffer_bytes;
}

/// The small pages that an element covers, with the mempool's own header and padding.
std::uint64_t pages_each(const pool_options& options) noexcept {
    return (rte_mempool_calc_obj_size(element_bytes(options), 0, nullptr) - 1) / small_page + 1;
}

std::uint64_t total_buffers(const pool_options& options) noexcept {
    // A cache can run to twice its size. The thread that sets things up has one too.
    return options.buffers + (options.threads + std::uint64_t{1}) * 2 * cache_size;
}

/// Places one mbuf in each page, each a cache line further in than the last. DPDK would start them
/// all at their page's first byte, where a whole burst's headers compete for one set of the cache.
int populate_staggered(rte_mempool* pool, unsigned most, void* memory, rte_iova_t iova,
                       std::size_t bytes, rte_mempool_populate_obj_cb_t* add, void* argument) {
    constexpr std::size_t page = small_page;
    const std::size_t object = pool->header_size + pool->elt_size + pool->trailer_size;
    const auto start = reinterpret_cast<std::uintptr_t>(memory);
    unsigned placed = 0;
    for (std::size_t at = 0, room = 0; at < bytes && placed < most; at += room) {
        room = std::min(page - (start + at) % page, bytes - at);
        if (room >= object) {
            const std::size_t places = (room - object) / RTE_CACHE_LINE_SIZE + 1;
            const std::size_t offset = at + placed % places * RTE_CACHE_LINE_SIZE;
            placed += rte_mempool_op_populate_default(pool, 1, static_cast<char*>(memory) + offset,
                                                      iova == RTE_BAD_IOVA ? iova : iova + offset,
                                                      object, add, argument);
        }
    }
    return static_cast<int>(placed);
}

ssize_t size_staggered(const rte_mempool*, std::uint32_t count, std::uint32_t, std::size_t* least,
                       std::size_t* alignment) {
    *least = *alignment = small_page;
    return static_cast<ssize_t>(count * small_page);
}

/// The lock-free stack, with one mbuf in each small page.
const char* staggered_handler() {
    static const char* const name = [] {
        const std::span known{rte_mempool_ops_table.ops, rte_mempool_ops_table.num_ops};
        const auto stack = std::ranges::find_if(known, [](const rte_mempool_ops& ops) {
            return std::strcmp(ops.name, "lf_stack") == 0;
        });
        if (stack == known.end()) {
            return "lf_stack";
        }
        rte_mempool_ops staggered = *stack;
        std::snprintf(staggered.name, sizeof staggered.name, "tutti_lf_stack");
        staggered.calc_mem_size = size_staggered;
        staggered.populate = populate_staggered;
        return rte_mempool_register_ops(&staggered) >= 0 ? "tutti_lf_stack" : "lf_stack";
    }();
    return name;
}

/// DPDK 22.11's af_xdp PMD takes a pool's length to be the sum of its mbufs, and silently receives
/// nothing if there are gaps. Where devices use virtual addresses, an mbuf may cross a page.
bool must_be_packed() {
    std::uint16_t port = 0;
    RTE_ETH_FOREACH_DEV(port) {
        if (rte_eth_dev_info info{}; rte_eth_dev_info_get(port, &info) == 0 &&
                                     std::strcmp(info.driver_name, "net_af_xdp") == 0) {
            return rte_eal_iova_mode() == RTE_IOVA_VA;
        }
    }
    return false;
}

/// The user may name a handler with --mbuf-pool-ops-name. A platform such as cnxk or DPAA names its
/// own, because its NICs take buffers from no other.
bool handler_is_prescribed() {
    return rte_mbuf_user_mempool_ops() != nullptr || rte_mbuf_platform_mempool_ops() != nullptr;
}

/// rte_pktmbuf_pool_create_by_ops, which takes no flags. A null `handler` is DPDK's default.
rte_mempool* create(const pool_options& options, const char* handler, unsigned flags) {
    static std::atomic<unsigned> pools{0};  // Relaxed, and pairs with nothing: it only names them.
    // Processes that share DPDK's memory share its names too.
    const std::string name = "tutti_" + std::to_string(getpid()) + '_' +
                             std::to_string(pools.fetch_add(1, std::memory_order_relaxed));
    rte_mempool* pool = rte_mempool_create_empty(
        name.c_str(), total_buffers(options), element_bytes(options), cache_size,
        sizeof(rte_pktmbuf_pool_private), options.socket, flags);
    if (pool == nullptr) {
        return nullptr;
    }
    rte_pktmbuf_pool_init(pool, nullptr);
    int result = rte_mempool_set_ops_byname(
        pool, handler != nullptr ? handler : rte_mbuf_best_mempool_ops(), nullptr);
    result = result < 0 ? result : rte_mempool_populate_default(pool);
    if (result < 0) {
        rte_mempool_free(pool);
        rte_errno = -result;
        return nullptr;
    }
    rte_mempool_obj_iter(pool, rte_pktmbuf_init, nullptr);
    return pool;
}

}  // namespace

packet_pool::packet_pool(const pool_options& options) {
    const std::string size = "a pool of " + std::to_string(total_buffers(options)) + " mbufs";
    if (total_buffers(options) > max_buffers) {
        throw config_error(size + " is past the limit of " + std::to_string(max_buffers) +
                           "; use fewer or smaller rings");
    }
    if (options.buffer_bytes < least_buffer_bytes || options.buffer_bytes > most_buffer_bytes) {
        throw config_error("a buffer of " + std::to_string(options.buffer_bytes) +
                           " bytes is outside " + std::to_string(least_buffer_bytes) + " to " +
                           std::to_string(most_buffer_bytes) +
                           ", which an mbuf can have; try 2048, or 9216 for jumbo frames");
    }
    const unsigned flags = must_be_packed() ? RTE_MEMPOOL_F_NO_IOVA_CONTIG : 0;
    const bool pages_are_small = rte_eal_has_hugepages() == 0 && getpagesize() == small_page;
    const bool staggered =
        flags == 0 && pages_each(options) == 1 && (options.page_each || pages_are_small);
    const char* const own = staggered ? staggered_handler() : "lf_stack";
    const char* const handler = handler_is_prescribed() ? nullptr : own;
    pool_ = create(options, handler, flags);
    if (pool_ == nullptr && handler != nullptr && rte_errno != ENOMEM) {
        pool_ = create(options, nullptr, flags);  // This DPDK lacks the lock-free handler.
    }
    if (pool_ == nullptr) {
        throw device_error(size + " could not be made (" + rte_strerror(rte_errno) +
                           "): it needs " + std::to_string((bytes_needed(options) >> 20U) + 1) +
                           " MB; give the EAL more memory with -m, or use smaller rings");
    }
}

packet_pool::~packet_pool() {
    // Some PMDs, such as virtio, free their mbufs only as the port closes, in rte_eal_cleanup.
    if (rte_eth_dev_count_total() == 0 || rte_mempool_full(pool_) != 0) {
        rte_mempool_free(pool_);
    }
}

std::uint64_t packet_pool::bytes_needed(const pool_options& options) noexcept {
    // Where memory is addressed physically in 4 kB pages, each mbuf takes whole pages.
    constexpr std::uint64_t bookkeeping = 2U << 20U;
    return total_buffers(options) * (pages_each(options) * small_page + 2 * sizeof(void*)) +
           bookkeeping;
}

eal_thread::eal_thread() noexcept
    : registered_{rte_lcore_id() == LCORE_ID_ANY && rte_thread_register() == 0} {}

eal_thread::~eal_thread() {
    if (!registered_) {
        return;
    }
    // The next thread may get another id, and would never see what this one left in its caches.
    rte_mempool_walk(
        [](rte_mempool* pool, void*) {
            if (rte_mempool_cache* cache = rte_mempool_default_cache(pool, rte_lcore_id())) {
                rte_mempool_cache_flush(cache, pool);
            }
        },
        nullptr);
    rte_thread_unregister();
}

}  // namespace tutti
