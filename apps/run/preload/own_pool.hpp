// SPDX-License-Identifier: BSD-3-Clause
// A queue gives the program mbufs of the pool that it was set up with, whichever queue received
// them. A program sizes each pool for what one lcore holds, and would run dry if several held the
// mbufs of one. So a packet that crosses from another pool is copied.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include <rte_mbuf.h>

#include <tutti/driver.hpp>

namespace tutti::preload {

/// For the one lcore that polls the queue.
class own_pool {
public:
    /// With no pool, packets pass as they are.
    explicit own_pool(rte_mempool* pool) noexcept : pool_{pool} {}
    own_pool(const own_pool&) = delete;
    own_pool& operator=(const own_pool&) = delete;

    /// Turns packets from a queue with the pool `from` into this one's, and returns how many are
    /// ready. If this pool is empty the rest wait here, as they would have waited in the ring.
    std::size_t adopt(std::span<rte_mbuf*> packets, const rte_mempool* from) noexcept {
        if (from == pool_ || from == nullptr || pool_ == nullptr) [[likely]] {
            return packets.size();
        }
        const std::size_t ready = copy(packets, packets);
        waiting_ = std::span{room_}.first(packets.size() - ready);
        std::ranges::copy(packets.subspan(ready), waiting_.begin());
        return ready;
    }

    /// While any wait, call resume() in place of a claim.
    [[nodiscard]] std::size_t waiting() const noexcept { return waiting_.size(); }

    std::size_t resume(std::span<rte_mbuf*> room) noexcept {
        const std::size_t ready = copy(waiting_.first(std::min(room.size(), waiting())), room);
        waiting_ = waiting_.subspan(ready);
        return ready;
    }

    /// Frees those that wait, and returns their number.
    std::size_t discard() noexcept {
        rte_pktmbuf_free_bulk(waiting_.data(), waiting_.size());
        return std::exchange(waiting_, {}).size();
    }

private:
    std::size_t copy(std::span<rte_mbuf*> packets, std::span<rte_mbuf*> into) noexcept {
        for (std::size_t done = 0; done < packets.size(); ++done) {
            rte_mbuf* const made = rte_pktmbuf_pkt_len(packets[done]) > 0  // Or DPDK refuses.
                                       ? rte_pktmbuf_copy(packets[done], pool_, 0, UINT32_MAX)
                                       : rte_pktmbuf_alloc(pool_);
            if (made == nullptr) {
                return done;
            }
            rte_pktmbuf_free(packets[done]);
            into[done] = made;
        }
        return packets.size();
    }

    rte_mempool* const pool_;
    std::span<rte_mbuf*> waiting_;
    std::array<rte_mbuf*, max_burst> room_{};
};

}  // namespace tutti::preload
