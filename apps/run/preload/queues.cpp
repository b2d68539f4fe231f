// SPDX-License-Identifier: BSD-3-Clause
// The calls that name a queue. On a port with too few real queues, they name a view (views.hpp).
#include <rte_version.h>

#include "apps/run/preload/interpose.hpp"
#include "apps/run/preload/ports.hpp"

namespace tutti::preload {
namespace {

constexpr auto rx = &shared_port::rx;
constexpr auto tx = &shared_port::tx;

/// Null if there is no such view. DPDK then answers, for a real queue or for none.
template <class Queue>
Queue* find_view(program_queues<Queue> shared_port::*direction, std::uint16_t port,
                 std::uint16_t queue) noexcept {
    shared_port* found = shared(port);
    program_queues<Queue>* queues = found != nullptr ? &(found->*direction) : nullptr;
    return queues != nullptr && queues->are_views() && queue < queues->count ? &queues->all[queue]
                                                                             : nullptr;
}

template <class Direction>
std::uint16_t real_id(Direction direction, std::uint16_t port, std::uint16_t queue) noexcept {
    const auto* view = find_view(direction, port, queue);
    return view != nullptr ? view->real : queue;
}

/// The port, if it is shared, has started, and has that RX queue.
shared_port* running_with(std::uint16_t port, std::uint16_t queue) noexcept {
    shared_port* found = shared(port);
    return found != nullptr && found->started() && queue < found->rx.count ? found : nullptr;
}

int set_running(program_tx& view, bool running) noexcept {
    if (running && !view.port->started()) {
        return -EINVAL;
    }
    view.running.store(running);
    return 0;
}

template <class Queue>
std::uint8_t state_of(const Queue& view) noexcept {
    return view.running.load() ? RTE_ETH_QUEUE_STATE_STARTED : RTE_ETH_QUEUE_STATE_STOPPED;
}

}  // namespace

/// A real queue takes the settings of its lowest view.
INTERPOSED int rte_eth_tx_queue_setup(std::uint16_t port, std::uint16_t queue, std::uint16_t slots,
                                      unsigned socket, const rte_eth_txconf* conf) {
    program_tx* view = find_view(tx, port, queue);
    if (view == nullptr) {
        const auto kept = conf != nullptr ? std::optional{*conf} : std::nullopt;
        return guarded([&] {
            return set_up_tx(port, queue, [=] {
                return REAL(rte_eth_tx_queue_setup, port, queue, slots, socket,
                            kept ? &*kept : nullptr);
            });
        });
    }
    rte_eth_txconf real = conf != nullptr ? *conf : rte_eth_txconf{};
    real.offloads &= ~RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE;
    view->deferred = std::exchange(real.tx_deferred_start, 0) != 0;
    if (view->id != view->real) {
        return 0;
    }
    return view->port->started()  // Then the other views are using it.
               ? -EBUSY
               : REAL(rte_eth_tx_queue_setup, port, queue, slots, socket, conf ? &real : nullptr);
}

INTERPOSED int rte_eth_dev_rx_queue_start(std::uint16_t port, std::uint16_t queue) {
    shared_port* found = running_with(port, queue);
    return found ? guarded([&] { return found->start_rx_queue(queue); })
                 : start_plain_queue(port, queue);
}

INTERPOSED int rte_eth_dev_rx_queue_stop(std::uint16_t port, std::uint16_t queue) {
    shared_port* found = running_with(port, queue);
    return found ? guarded([&] { return found->stop_rx_queue(queue); })
                 : stop_plain_queue(port, real_id(rx, port, queue));
}

INTERPOSED int rte_eth_dev_tx_queue_start(std::uint16_t port, std::uint16_t queue) {
    auto* view = find_view(tx, port, queue);
    return view ? set_running(*view, true) : REAL(rte_eth_dev_tx_queue_start, port, queue);
}

INTERPOSED int rte_eth_dev_tx_queue_stop(std::uint16_t port, std::uint16_t queue) {
    auto* view = find_view(tx, port, queue);
    return view ? set_running(*view, false) : REAL(rte_eth_dev_tx_queue_stop, port, queue);
}

INTERPOSED int rte_eth_rx_queue_info_get(std::uint16_t port, std::uint16_t queue,
                                         rte_eth_rxq_info* info) {
    const auto* view = find_view(rx, port, queue);
    const int result = REAL(rte_eth_rx_queue_info_get, port, view ? view->real : queue, info);
    if (result == 0 && view != nullptr) {
        info->queue_state = state_of(*view);
        info->conf.rx_deferred_start = view->deferred;
    }
    return result;
}

INTERPOSED int rte_eth_tx_queue_info_get(std::uint16_t port, std::uint16_t queue,
                                         rte_eth_txq_info* info) {
    const auto* view = find_view(tx, port, queue);
    const int result = REAL(rte_eth_tx_queue_info_get, port, view ? view->real : queue, info);
    if (result == 0 && view != nullptr) {
        info->queue_state = state_of(*view);
        info->conf.tx_deferred_start = view->deferred;
    }
    return result;
}

INTERPOSED const rte_eth_rxtx_callback* rte_eth_add_rx_callback(std::uint16_t port,
                                                                std::uint16_t queue,
                                                                rte_rx_callback_fn call,
                                                                void* with) {
    auto* view = find_view(rx, port, queue);
    return view ? view->callbacks.add(call, with, false)
                : REAL(rte_eth_add_rx_callback, port, queue, call, with);
}

INTERPOSED const rte_eth_rxtx_callback* rte_eth_add_first_rx_callback(std::uint16_t port,
                                                                      std::uint16_t queue,
                                                                      rte_rx_callback_fn call,
                                                                      void* with) {
    auto* view = find_view(rx, port, queue);
    return view ? view->callbacks.add(call, with, true)
                : REAL(rte_eth_add_first_rx_callback, port, queue, call, with);
}

INTERPOSED const rte_eth_rxtx_callback* rte_eth_add_tx_callback(std::uint16_t port,
                                                                std::uint16_t queue,
                                                                rte_tx_callback_fn call,
                                                                void* with) {
    auto* view = find_view(tx, port, queue);
    return view ? view->callbacks.add(call, with, false)
                : REAL(rte_eth_add_tx_callback, port, queue, call, with);
}

INTERPOSED int rte_eth_remove_rx_callback(std::uint16_t port, std::uint16_t queue,
                                          const rte_eth_rxtx_callback* added) {
    auto* view = find_view(rx, port, queue);
    return view ? view->callbacks.remove(added)
                : REAL(rte_eth_remove_rx_callback, port, queue, added);
}

INTERPOSED int rte_eth_remove_tx_callback(std::uint16_t port, std::uint16_t queue,
                                          const rte_eth_rxtx_callback* added) {
    auto* view = find_view(tx, port, queue);
    return view ? view->callbacks.remove(added)
                : REAL(rte_eth_remove_tx_callback, port, queue, added);
}

// What these read or set belongs to the real queue, and so to every view.
#define ON_REAL_QUEUE(direction, function, type)                                      \
    INTERPOSED int function(std::uint16_t port, std::uint16_t queue, type argument) { \
        const std::uint16_t target = real_id(direction, port, queue);                 \
        return REAL(function, port, target, argument);                                \
    }

ON_REAL_QUEUE(rx, rte_eth_rx_burst_mode_get, rte_eth_burst_mode*)
ON_REAL_QUEUE(tx, rte_eth_tx_burst_mode_get, rte_eth_burst_mode*)
ON_REAL_QUEUE(rx, rte_eth_dev_set_vlan_strip_on_queue, int)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"  // Since DPDK 25.11.
ON_REAL_QUEUE(rx, rte_eth_dev_set_rx_queue_stats_mapping, std::uint8_t)
ON_REAL_QUEUE(tx, rte_eth_dev_set_tx_queue_stats_mapping, std::uint8_t)
#pragma GCC diagnostic pop

#if RTE_VERSION >= RTE_VERSION_NUM(23, 7, 0, 0)
INTERPOSED int rte_eth_rx_queue_is_valid(std::uint16_t port, std::uint16_t queue) {
    const std::uint16_t target = real_id(rx, port, queue);
    return REAL(rte_eth_rx_queue_is_valid, port, target);
}

INTERPOSED int rte_eth_tx_queue_is_valid(std::uint16_t port, std::uint16_t queue) {
    const std::uint16_t target = real_id(tx, port, queue);
    return REAL(rte_eth_tx_queue_is_valid, port, target);
}
#endif

// These make sense only for a queue that one lcore has to itself. Many PMDs lack them too, so
// programs expect -ENOTSUP.

INTERPOSED int rte_eth_tx_done_cleanup(std::uint16_t port, std::uint16_t queue,
                                       std::uint32_t most) {
    return find_view(tx, port, queue) ? -ENOTSUP : REAL(rte_eth_tx_done_cleanup, port, queue, most);
}

INTERPOSED int rte_eth_set_queue_rate_limit(std::uint16_t port, std::uint16_t queue,
                                            std::uint32_t rate) {
    return find_view(tx, port, queue) ? -ENOTSUP
                                      : REAL(rte_eth_set_queue_rate_limit, port, queue, rate);
}

}  // namespace tutti::preload
