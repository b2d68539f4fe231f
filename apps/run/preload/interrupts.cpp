// SPDX-License-Identifier: BSD-3-Clause
// RX interrupts. A real queue keeps its own. But a view has none, and under --by-flow a queue's
// packets arrive on other queues too. So there a timer also ends the program's wait, about when a
// sleep would have ended.
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <rte_epoll.h>

#include "apps/run/preload/interpose.hpp"
#include "apps/run/preload/ports.hpp"
#include "apps/run/preload/process.hpp"
#include "lib/base/clock.hpp"

namespace tutti::preload {
namespace {

/// Null if the queue's own interrupt tells of all its packets.
program_rx* timed_queue(std::uint16_t port, std::uint16_t queue) noexcept {
    shared_port* found = shared(port);
    const bool timed = found != nullptr && queue < found->rx.count &&
                       (found->rx.are_views() || (wanted().by_flow && found->rx.count > 1));
    return timed ? &found->rx.all[queue] : nullptr;
}

bool is_view(const program_rx* queue) noexcept {
    return queue != nullptr && queue->port->rx.are_views();
}

/// It is made at the first use, and kept for good.
int timer_of(program_rx& queue) noexcept {
    if (queue.timer < 0) {
        queue.timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    }
    return queue.timer;
}

/// It repeats, for programs that enable an interrupt once and wait for it many times.
int set_timer(program_rx* queue, std::chrono::nanoseconds period) noexcept {
    const itimerspec times{to_timespec(period.count()), to_timespec(period.count())};
    return queue == nullptr || timerfd_settime(timer_of(*queue), 0, &times, nullptr) == 0 ? 0
                                                                                          : -errno;
}

void clear_timer(int timer, void* /*unused*/) {
    std::uint64_t expiries = 0;
    [[maybe_unused]] const ssize_t length = read(timer, &expiries, sizeof expiries);
}

int control_timer(program_rx& queue, int epoll, int action, void* data) noexcept {
    rte_epoll_event& event = queue.timer_event;
    const bool adds = action == RTE_INTR_EVENT_ADD;
    if (adds == (event.status != RTE_EPOLL_INVALID)) {
        return adds ? 0 : -EPERM;  // As DPDK answers for an interrupt.
    }
    if (adds) {
        event.epdata = {.event = EPOLLIN, .data = data, .cb_fun = clear_timer};
    }
    return rte_epoll_ctl(epoll, adds ? EPOLL_CTL_ADD : EPOLL_CTL_DEL, timer_of(queue), &event);
}

}  // namespace

INTERPOSED int rte_eth_dev_rx_intr_enable(std::uint16_t port, std::uint16_t queue) {
    program_rx* timed = timed_queue(port, queue);
    // A packet waits for half a period, on average.
    const int failed =
        set_timer(timed, std::min(2 * wanted().poll.target, wanted().poll.max_sleep));
    return is_view(timed) ? failed : REAL(rte_eth_dev_rx_intr_enable, port, queue);
}

INTERPOSED int rte_eth_dev_rx_intr_disable(std::uint16_t port, std::uint16_t queue) {
    program_rx* timed = timed_queue(port, queue);
    const int failed = set_timer(timed, {});
    return is_view(timed) ? failed : REAL(rte_eth_dev_rx_intr_disable, port, queue);
}

INTERPOSED int rte_eth_dev_rx_intr_ctl_q(std::uint16_t port, std::uint16_t queue, int epoll,
                                         int action, void* data) {
    program_rx* timed = timed_queue(port, queue);
    const int failed =
        is_view(timed) ? 0 : REAL(rte_eth_dev_rx_intr_ctl_q, port, queue, epoll, action, data);
    return failed != 0 || timed == nullptr ? failed : control_timer(*timed, epoll, action, data);
}

INTERPOSED int rte_eth_dev_rx_intr_ctl(std::uint16_t port, int epoll, int action, void* data) {
    int failed = is_view(timed_queue(port, 0))
                     ? 0
                     : REAL(rte_eth_dev_rx_intr_ctl, port, epoll, action, data);
    for (std::uint16_t queue = 0; failed == 0 && timed_queue(port, queue) != nullptr; ++queue) {
        failed = control_timer(*timed_queue(port, queue), epoll, action, data);
    }
    return failed;
}

INTERPOSED int rte_eth_dev_rx_intr_ctl_q_get_fd(std::uint16_t port, std::uint16_t queue) {
    program_rx* timed = timed_queue(port, queue);
    return timed != nullptr ? timer_of(*timed)
                            : REAL(rte_eth_dev_rx_intr_ctl_q_get_fd, port, queue);
}

/// Many PMDs lack it, so programs expect -ENOTSUP.
INTERPOSED int rte_eth_get_monitor_addr(std::uint16_t port, std::uint16_t queue,
                                        rte_power_monitor_cond* condition) {
    return timed_queue(port, queue) != nullptr || (wanted().native && shared(port) != nullptr)
               ? -ENOTSUP
               : REAL(rte_eth_get_monitor_addr, port, queue, condition);
}

}  // namespace tutti::preload
