// SPDX-License-Identifier: BSD-3-Clause
// The ways to receive from an emulated NIC under its stock PMD, and to send on it.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <rte_ethdev.h>
#include <rte_spinlock.h>

#include <tutti/placement.hpp>
#include <tutti/worker.hpp>

#include "bench/nic/traffic.hpp"
#include "tests/nic/bus.hpp"

namespace tutti::bench {

inline const placement& two_cores() {
    static const placement places = plan_placement({.threads = 2, .pin = true});
    return places;
}

enum class method : std::uint8_t {
    pmd,       ///< The PMD's own calls, on a queue for each thread.
    spinlock,  ///< The same, on one queue, behind a lock.
    queue,     ///< rx_queue and tx_queue.
    worker,    ///< tutti::worker, with its default options but for busy polling.
};

/// What all the contenders of a race have in common.
struct course {
    std::string kind;  ///< Of NIC.
    std::uint16_t burst = 32;
    std::uint16_t frame_bytes = 64;  ///< With the CRC.
    bool forwards = false;           ///< Packets are sent untouched, instead of read and freed.
    bool small_pages = false;        ///< Tutti's pool, instead of DPDK's default in hugepages.
};

struct setup {
    method how = method::pmd;
    bool native = false;
    std::uint16_t simd_bits = 512;
    std::uint16_t threads = 1;
    std::uint16_t queues = 1;
    bool fast_free = false;  ///< The TX offload, which testpmd turns on where a port has it.
};

/// A started port, with no RX offload. It is left running.
class contender {
public:
    contender(emulated::nic& nic, rte_mempool* pool, course all, const setup& own);

    std::uint32_t offer(std::uint32_t count) { return traffic_.offer(nic_, count, own.queues); }
    [[nodiscard]] bool is_last(const rte_mbuf& packet) const noexcept {
        return traffic_.is_last(packet);
    }

    /// A round's last claim may have found another thread refilling. An empty poll makes up for it.
    void poll_for_nothing() {
        for (rx_queue& queue : rx_) {
            std::ignore = queue.receive({});
        }
    }

    /// The NIC sends what waits, and returns how many frames that was.
    std::uint32_t transmit() { return nic_.transmit_unread(); }

    template <method How>
    std::span<rte_mbuf*> receive(unsigned thread, std::span<rte_mbuf*> room) {
        if constexpr (How == method::pmd) {
            return room.first(rte_eth_rx_burst(port_, thread, room.data(), room.size()));
        } else if constexpr (How == method::spinlock) {
            rte_spinlock_lock(&lock_);
            const std::size_t count = rte_eth_rx_burst(port_, 0, room.data(), room.size());
            rte_spinlock_unlock(&lock_);
            return room.first(count);
        } else if constexpr (How == method::worker) {
            std::optional<worker>& mine = workers_[thread];
            return (mine ? *mine : mine.emplace(*team_, thread)).receive().packets;
        } else {
            return rx_[thread < own.queues ? thread : 0].receive(room).packets;
        }
    }

    /// A round fits the TX ring, so the race fails if a packet is refused.
    template <method How>
    void send(unsigned thread, std::span<rte_mbuf*> packets) {
        if constexpr (How == method::worker) {
            workers_[thread]->send(0, packets);
        } else if constexpr (How == method::queue) {
            std::ignore = tx_[thread].send_alone(packets);
        } else {
            rte_eth_tx_burst(port_, thread, packets.data(), packets.size());
        }
    }

    [[nodiscard]] bool is_locked() noexcept { return rte_spinlock_is_locked(&lock_) != 0; }

    const course shared;
    const setup own;

private:
    void start_port(rte_mempool* pool);
    void form_team();

    emulated::nic& nic_;
    std::uint16_t port_ = 0;
    std::vector<rx_queue> rx_;
    std::vector<tx_queue> tx_;
    std::optional<team> team_;
    std::array<std::optional<worker>, 2> workers_;
    alignas(128) rte_spinlock_t lock_ = RTE_SPINLOCK_INITIALIZER;
    traffic traffic_{shared.frame_bytes};
};

}  // namespace tutti::bench
