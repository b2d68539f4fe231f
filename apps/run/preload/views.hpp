// SPDX-License-Identifier: BSD-3-Clause
// The queues of a shared port, as the program sees them. Normally each has a real queue of its own.
// If the program asks for more than the port has, several stand for one real queue, and are called
// its views.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include <rte_epoll.h>
#include <rte_ethdev.h>

#include "apps/run/preload/callbacks.hpp"
#include "lib/poll/borrowed/borrowed_queue.hpp"

namespace tutti::preload {

/// The most queues that a shared port may have, each way: one for each lcore that DPDK can have.
inline constexpr std::uint16_t max_queues = RTE_MAX_LCORE;

class shared_port;

/// As with a real queue, one lcore at a time uses it.
template <class Callback>
struct alignas(ring::cache_line) program_queue {
    /// DPDK rewrites a port's row of rte_eth_fp_ops a word at a time, so a call that races a start
    /// or a stop may bring us a queue that is not ours. Only ours begin with their own address.
    const void* const self = this;

    shared_port* port = nullptr;
    std::uint16_t id = 0;
    std::uint16_t real = 0;             ///< The queue behind it.
    bool deferred = false;              ///< It stays stopped when the port starts.
    callback_list<Callback> callbacks;  ///< Only for a view. DPDK runs those of a real queue.

    /// Clearing it pairs with a call's load inside its read_section, as grace.hpp describes.
    std::atomic<bool> running{false};
};

struct program_rx : program_queue<rte_rx_callback_fn> {
    borrowed_queue paced;

    // What stands in for its interrupt, once the program has asked for that.
    int timer = -1;
    rte_epoll_event timer_event{};
};

using program_tx = program_queue<rte_tx_callback_fn>;

/// One direction of a port.
template <class Queue>
struct program_queues {
    explicit program_queues(shared_port* port) noexcept {
        for (std::uint16_t id = 0; id < max_queues; ++id) {
            all[id].port = port;
            all[id].id = id;
            pointers[id] = &all[id];
        }
    }

    /// View n stands for real queue n modulo their number.
    void resize(std::uint16_t asked, std::uint16_t real) noexcept {
        count = asked;
        real_count = real;
        for (std::uint16_t id = 0; id < count; ++id) {
            all[id].real = id % real;
        }
    }

    [[nodiscard]] bool are_views() const noexcept { return real_count < count; }

    void set_running(bool running) noexcept {
        for (Queue& each : all) {
            each.running.store(running && each.id < count && !each.deferred);
        }
    }

    /// For a port that has been closed.
    void clear() noexcept {
        for (Queue& each : all) {
            each.callbacks.clear();
            each.deferred = false;
        }
    }

    std::uint16_t count = 0;
    std::uint16_t real_count = 0;
    std::array<Queue, max_queues> all;
    std::array<void*, max_queues> pointers{};  ///< To those, for rte_eth_fp_ops.
};

}  // namespace tutti::preload
