// SPDX-License-Identifier: BSD-3-Clause
// The clock NIC's data path: what a PMD's burst functions and RX interrupts do.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <mutex>
#include <span>
#include <vector>

#include <rte_interrupts.h>
#include <rte_spinlock.h>

#include "apps/lab/nic/clocked_ring.hpp"
#include "apps/lab/nic/frames.hpp"
#include "lib/base/unique_fd.hpp"
#include "lib/stats/counter.hpp"

namespace tutti::lab {

/// Time as the traffic counts it. Zero comes a delay after the program's first poll, so a program
/// that is slow to start loses nothing by that.
class traffic_clock {
public:
    static constexpr std::int64_t unset = INT64_MAX;

    explicit traffic_clock(std::chrono::nanoseconds delay) noexcept : delay_ns_{delay.count()} {}

    /// For a poll. The first sets the clock going.
    std::int64_t poll_ns() noexcept;

    /// It is negative until the traffic starts.
    [[nodiscard]] std::int64_t now_ns() const noexcept;

    /// When zero is, by CLOCK_MONOTONIC.
    [[nodiscard]] std::int64_t zero_ns() const noexcept {
        return zero_ns_.load(std::memory_order_relaxed);
    }

private:
    const std::int64_t delay_ns_;
    std::atomic<std::int64_t> zero_ns_{unset};  // Relaxed: it is set once, and publishes nothing.
};

/// Counts the times that two threads were in one queue's burst function, which a real PMD does not
/// survive. It is exact when there were none.
class overlap_watch {
public:
    void lock() noexcept {
        if (inside_.get() != 0) {
            overlaps_.add_shared(1);
        }
        inside_.set(1);
    }
    void unlock() noexcept { inside_.set(0); }

    [[nodiscard]] std::uint64_t overlaps() const noexcept { return overlaps_.get(); }

private:
    stats::counter inside_;
    stats::counter overlaps_;
};

class rx_queue {
public:
    rx_queue(std::uint16_t port, std::uint16_t id, std::vector<arrival> trace,
             std::span<const flow_frame> frames, std::uint64_t ol_flags, traffic_clock& clock);

    /// Takes an mbuf for each slot, as a PMD does. Returns false if the pool has too few.
    bool start(std::uint32_t slots, rte_mempool* pool);
    void stop() noexcept;

    std::uint16_t receive(std::span<rte_mbuf*> packets) noexcept;
    std::uint32_t count() noexcept;
    int descriptor_status(std::uint16_t offset) noexcept;

    /// The interrupt is a timer, which is set for the next packet while it is enabled.
    [[nodiscard]] int interrupt_fd() const noexcept { return timer_.get(); }
    int enable_interrupt(bool enable) noexcept;
    int watch_interrupt(int epoll_fd, int operation, void* data) noexcept;

    /// For any thread, which may then read the ring's counts. It never waits for a poll.
    const clocked_ring& ring() noexcept;

    /// For any thread. Returns false unless that is a packet which had yet to be sent.
    bool depart(std::uint32_t number, std::int64_t now_ns) noexcept {
        return number < ring_.trace().size() && ring_.depart(number, now_ns);
    }

    [[nodiscard]] std::uint64_t no_mbuf() const noexcept { return no_mbuf_.get(); }
    [[nodiscard]] std::uint64_t overlaps() const noexcept { return watch_.overlaps(); }

private:
    /// A count or a reading of statistics may come from any thread, and moves the ring on too.
    struct spinlock {
        bool try_lock() noexcept { return rte_spinlock_trylock(&held) != 0; }
        void lock() noexcept;
        void unlock() noexcept { rte_spinlock_unlock(&held); }
        rte_spinlock_t held{};
    };

    std::span<rte_mbuf*> allocate(std::span<rte_mbuf*> wanted) noexcept;

    clocked_ring ring_;
    spinlock lock_;
    overlap_watch watch_;
    stats::counter no_mbuf_;
    const std::uint16_t port_;
    const std::uint16_t id_;
    const std::span<const flow_frame> frames_;
    const std::uint64_t ol_flags_;
    traffic_clock& clock_;
    rte_mempool* pool_ = nullptr;
    std::vector<rte_mbuf*> in_slots_;  // Only held: each packet gets the mbuf that would refill.
    const unique_fd timer_;
    rte_epoll_event event_{};
};

/// It is never full, and frees each packet at once.
class alignas(RTE_CACHE_LINE_SIZE) tx_queue {
public:
    tx_queue(std::deque<rx_queue>& sources, const traffic_clock& clock);

    std::uint16_t transmit(std::span<rte_mbuf*> packets) noexcept;

    [[nodiscard]] std::uint64_t sent() const noexcept { return sent_.get(); }

    /// Of those, the packets that were not the NIC's own, or had been sent before.
    [[nodiscard]] std::uint64_t strays() const noexcept { return strays_.get(); }
    [[nodiscard]] std::uint64_t overlaps() const noexcept { return watch_.overlaps(); }

private:
    std::vector<rx_queue*> sources_;
    const traffic_clock& clock_;
    std::int64_t last_ns_ = INT64_MIN;
    overlap_watch watch_;
    stats::counter sent_;
    stats::counter strays_;
};

}  // namespace tutti::lab
