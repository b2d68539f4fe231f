// SPDX-License-Identifier: BSD-3-Clause
#include "apps/lab/nic/queues.hpp"

#include <sched.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <cerrno>

#include "apps/common/clock.hpp"

namespace tutti::lab {

std::int64_t traffic_clock::poll_ns() noexcept {
    if (std::int64_t zero = zero_ns(); zero == unset) {
        zero_ns_.compare_exchange_strong(zero, app::clock_ns() + delay_ns_,
                                         std::memory_order_relaxed);
    }
    return now_ns();
}

std::int64_t traffic_clock::now_ns() const noexcept {
    return app::clock_ns() - zero_ns();
}

void rx_queue::spinlock::lock() noexcept {
    for (unsigned tries = 1; !try_lock(); ++tries) {
        if (tries % 1024 == 0) {
            sched_yield();  // The holder may be waiting for this CPU.
        }
    }
}

rx_queue::rx_queue(std::uint16_t port, std::uint16_t id, std::vector<arrival> trace,
                   std::span<const flow_frame> frames, std::uint64_t ol_flags, traffic_clock& clock)
    : ring_{std::move(trace)},
      port_{port},
      id_{id},
      frames_{frames},
      ol_flags_{ol_flags},
      clock_{clock},
      timer_{timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC)} {}

bool rx_queue::start(std::uint32_t slots, rte_mempool* pool) {
    std::vector<rte_mbuf*> mbufs(slots);
    if (pool == nullptr || rte_pktmbuf_alloc_bulk(pool, mbufs.data(), slots) != 0) {
        return false;
    }
    const std::lock_guard alone{lock_};
    in_slots_ = std::move(mbufs);
    pool_ = pool;
    ring_.start(slots, clock_.now_ns());
    return true;
}

void rx_queue::stop() noexcept {
    const std::lock_guard alone{lock_};
    ring_.stop(clock_.now_ns());
    rte_pktmbuf_free_bulk(in_slots_.data(), in_slots_.size());
    in_slots_.clear();
}

/// Takes only as many packets as the pool has mbufs for. The others stay in the ring.
std::span<rte_mbuf*> rx_queue::allocate(std::span<rte_mbuf*> wanted) noexcept {
    if (wanted.empty() || rte_pktmbuf_alloc_bulk(pool_, wanted.data(), wanted.size()) == 0) {
        return wanted;
    }
    for (std::size_t got = 0; got < wanted.size(); ++got) {
        wanted[got] = rte_pktmbuf_alloc(pool_);
        if (wanted[got] == nullptr) {
            no_mbuf_.add(1);
            return wanted.first(got);
        }
    }
    return wanted;
}

std::uint16_t rx_queue::receive(std::span<rte_mbuf*> packets) noexcept {
    const std::lock_guard watched{watch_};
    const std::lock_guard alone{lock_};
    const std::size_t waiting = ring_.advance(clock_.poll_ns());
    packets = allocate(packets.first(std::min(packets.size(), waiting)));
    for (rte_mbuf* packet : packets) {
        const std::uint32_t number = ring_.take();
        frames_[ring_.trace()[number].flow].write(*packet, {number, id_});
        packet->port = port_;
        packet->ol_flags |= ol_flags_;
    }
    return packets.size();
}

std::uint32_t rx_queue::count() noexcept {
    const std::lock_guard alone{lock_};
    return ring_.advance(clock_.poll_ns());
}

const clocked_ring& rx_queue::ring() noexcept {
    // Whoever holds the lock is bringing the ring up to date already.
    if (const std::unique_lock alone{lock_, std::try_to_lock}) {
        ring_.advance(clock_.now_ns());
    }
    return ring_;
}

int rx_queue::descriptor_status(std::uint16_t offset) noexcept {
    if (offset >= in_slots_.size()) {
        return -EINVAL;
    }
    return offset < count() ? RTE_ETH_RX_DESC_DONE : RTE_ETH_RX_DESC_AVAIL;
}

int rx_queue::enable_interrupt(bool enable) noexcept {
    constexpr std::int64_t second = 1'000'000'000;
    itimerspec when{};
    if (enable) {
        const std::lock_guard alone{lock_};
        ring_.advance(clock_.poll_ns());
        if (const auto ready_ns = ring_.ready_ns()) {
            const std::int64_t at = clock_.zero_ns() + *ready_ns;
            when.it_value = {at / second, at % second};
        }
    }
    return timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &when, nullptr) == 0 ? 0 : -errno;
}

int rx_queue::watch_interrupt(int epoll_fd, int operation, void* data) noexcept {
    const bool add = operation == RTE_INTR_EVENT_ADD;
    if (add && event_.status != RTE_EPOLL_INVALID) {
        return 0;  // As in ethdev, a second addition is no error.
    }
    if (add) {
        event_.epdata = {.event = EPOLLIN | EPOLLET, .data = data};
    }
    const int change = add ? EPOLL_CTL_ADD : EPOLL_CTL_DEL;
    return rte_epoll_ctl(epoll_fd, change, timer_.get(), &event_) == 0 ? 0 : -EPERM;
}

tx_queue::tx_queue(std::deque<rx_queue>& sources, const traffic_clock& clock) : clock_{clock} {
    for (rx_queue& source : sources) {
        sources_.push_back(&source);
    }
}

std::uint16_t tx_queue::transmit(std::span<rte_mbuf*> packets) noexcept {
    const std::lock_guard watched{watch_};
    if (packets.empty()) {
        return 0;
    }
    // Packets leave a nanosecond apart, which records their order within a burst.
    last_ns_ = std::max(last_ns_, clock_.now_ns());
    for (const rte_mbuf* packet : packets) {
        const std::optional<label> which = flow_frame::label_of(*packet);
        if (!which || which->queue >= sources_.size() ||
            !sources_[which->queue]->depart(which->number, ++last_ns_)) {
            strays_.add(1);
        }
    }
    sent_.add(packets.size());
    rte_pktmbuf_free_bulk(packets.data(), packets.size());
    return packets.size();
}

}  // namespace tutti::lab
