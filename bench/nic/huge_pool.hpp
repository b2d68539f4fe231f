// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <sys/mman.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>

#include <rte_mempool.h>

namespace tutti::bench {

/// Lays an empty pool out as in hugepages, for which the kernel's transparent ones stand in.
/// Without hugepages DPDK starts each mbuf on a page, where all the headers share a set of the
/// cache. Returns what rte_mempool_populate_default() would.
inline int populate_in_hugepages(rte_mempool* pool) {
    constexpr std::size_t huge_page = 2U << 20U;
    const std::size_t each = pool->header_size + pool->elt_size + pool->trailer_size;
    const std::size_t bytes = RTE_ALIGN_CEIL(pool->size * each, huge_page);
    auto* const memory = static_cast<char*>(std::aligned_alloc(huge_page, bytes));
    if (memory == nullptr || madvise(memory, bytes, MADV_HUGEPAGE) != 0) {
        std::free(memory);
        return -ENOMEM;
    }
    pool->flags |= RTE_MEMPOOL_F_NO_IOVA_CONTIG;
    return rte_mempool_populate_iova(pool, memory, reinterpret_cast<std::uintptr_t>(memory), bytes,
                                     nullptr, nullptr);
}

}  // namespace tutti::bench
