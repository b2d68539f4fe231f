// SPDX-License-Identifier: BSD-3-Clause
// A view is what the program takes for a queue, where several of those stand for one real queue.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

#include <rte_ethdev.h>

#include <tutti/fair_share.hpp>

#include "apps/run/preload/callbacks.hpp"
#include "lib/ring/try_lock.hpp"

namespace tutti::preload {

/// The most queues that a program may ask for, each way: one for each lcore that DPDK can have.
inline constexpr std::uint16_t max_views = RTE_MAX_LCORE;

class shared_port;

/// As with a real queue, one lcore at a time uses it.
template <class Callback>
struct alignas(ring::cache_line) view {
    shared_port* port = nullptr;
    std::uint16_t id = 0;
    std::uint16_t real = 0;  ///< The queue behind it.
    bool deferred = false;   ///< It stays stopped when the port starts.
    callback_list<Callback> callbacks;

    /// Relaxed. For a port's stop, `polling` orders it; as in DPDK, nothing else does.
    std::atomic<bool> running{false};
};

struct rx_view : view<rte_rx_callback_fn> {
    ring::try_lock<> polling;         ///< Some programs stop a port while their lcores poll it.
    std::optional<fair_share> share;  ///< Made when the port first starts.
    std::size_t asked = 1;            ///< The size of its last claim.
};

using tx_view = view<rte_tx_callback_fn>;

/// One direction of a port.
template <class View>
struct view_set {
    explicit view_set(shared_port* port) noexcept {
        for (std::uint16_t id = 0; id < max_views; ++id) {
            views[id].port = port;
            views[id].id = id;
            pointers[id] = &views[id];
        }
    }

    /// Views take the real queues in turn.
    void resize(std::uint16_t view_count, std::uint16_t real_count) noexcept {
        count = view_count;
        real_queues = view_count > 0 ? real_count : 0;
        models.fill(max_views);
        for (std::uint16_t id = 0; id < count; ++id) {
            views[id].real = id % real_count;
        }
    }

    void set_running(bool running) noexcept {
        for (View& each : views) {
            each.running.store(running && !each.deferred, ring::relaxed);
        }
    }

    std::uint16_t count = 0;  ///< 0 if the program's queues are the real ones.
    std::uint16_t real_queues = 0;
    std::array<std::uint16_t, max_views> models{};  ///< By real queue: its lowest view so far.
    std::array<View, max_views> views;
    std::array<void*, max_views> pointers{};  ///< To the views, for rte_eth_fp_ops.
};

}  // namespace tutti::preload
