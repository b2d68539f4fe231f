// SPDX-License-Identifier: BSD-3-Clause
// An ethdev RX queue's interrupt, as a descriptor that a poller can block on.
//
// A PMD over a kernel device has nothing to enable, and its descriptor is readable while packets
// wait. Any other must be enabled, and its descriptor is not ours to read: mlx5 counts the events
// that it reads itself, and vhost's is an epoll that no read clears. So that one is watched for
// edges, through an epoll of our own.
#pragma once

#include <sys/epoll.h>
#include <sys/stat.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>

#include "lib/base/ethdev_queue.hpp"
#include "lib/base/unique_fd.hpp"

namespace tutti {

class rx_interrupt {
public:
    rx_interrupt(std::uint16_t port, std::uint16_t queue) noexcept : port_{port}, queue_{queue} {}

    /// Call it after the port starts.
    void discover() noexcept {
        forget();
        const pmd_quirks quirks = quirks_of(port_);
        const interrupt_use use = quirks.interrupts;
        if (use == interrupt_use::never || ethdev_configuration(port_).intr_conf.rxq == 0) {
            return;
        }
        const int masked = rte_eth_dev_rx_intr_disable(port_, queue_);  // -EAGAIN: no event yet.
        // DPDK logs an error if it is asked for a descriptor that is not there.
        if ((masked == -ENOTSUP && !quirks.fed_by_kernel) || pmd_descriptor() < 0) {
            return;
        }
        if (masked == -ENOTSUP) {
            kind_ = kind::level;
        } else if ((masked == 0 || masked == -EAGAIN) &&
                   is_uio() == (use == interrupt_use::uio_only)) {
            edges_ = unique_fd{epoll_create1(EPOLL_CLOEXEC)};
            kind_ = edges_.get() >= 0 ? kind::maskable : kind::none;
        }
    }

    void forget() noexcept { kind_ = kind::none; }

    /// Whether arm() will look at the ring.
    [[nodiscard]] bool needs_a_look() const noexcept { return kind_ == kind::maskable; }

    [[nodiscard]] int descriptor() const noexcept {
        return kind_ == kind::none ? -1 : kind_ == kind::level ? pmd_descriptor() : edges_.get();
    }

    /// Enables it, then asks `is_empty()` about the ring. True if the caller may block.
    template <class Look>
    [[nodiscard]] bool arm(Look is_empty) const noexcept {
        if (kind_ != kind::maskable) {
            return kind_ == kind::level;
        }
        // Each time, because a restart of the port makes the PMD's descriptors anew.
        epoll_event edge{.events = EPOLLIN | EPOLLET};
        if ((epoll_ctl(edges_.get(), EPOLL_CTL_ADD, pmd_descriptor(), &edge) != 0 &&
             errno != EEXIST) ||
            !change_mask(rte_eth_dev_rx_intr_enable)) {
            return false;
        }
        rte_mb();  // A packet that the look misses must find the interrupt enabled.
        if (is_empty()) {
            return true;
        }
        disarm();
        return false;
    }

    /// If another thread is changing the port's mask, the interrupt stays enabled. That costs one
    /// needless wake-up.
    void disarm() const noexcept {
        if (kind_ == kind::maskable) {
            // First, so that an event which the PMD misses still ends the next wait.
            epoll_event seen{};
            epoll_wait(edges_.get(), &seen, 1, 0);
            change_mask(rte_eth_dev_rx_intr_disable);
        }
    }

private:
    enum class kind : std::uint8_t { none, level, maskable };

    [[nodiscard]] int pmd_descriptor() const noexcept {
        return rte_eth_dev_rx_intr_ctl_q_get_fd(port_, queue_);
    }

    [[nodiscard]] bool is_uio() const noexcept {
        struct stat file {};
        return fstat(pmd_descriptor(), &file) == 0 && S_ISCHR(file.st_mode);
    }

    /// One thread at a time for each port, since ixgbe keeps a single mask for all its queues.
    bool change_mask(int (*change)(std::uint16_t, std::uint16_t)) const noexcept {
        static std::array<std::atomic_flag, RTE_MAX_ETHPORTS> changing;
        // Acquire; pairs with the release below, so the PMD sees the mask as it was last left.
        if (changing[port_].test_and_set(std::memory_order_acquire)) {
            return false;
        }
        const bool changed = change(port_, queue_) == 0;
        changing[port_].clear(std::memory_order_release);
        return changed;
    }

    std::uint16_t port_;
    std::uint16_t queue_;
    kind kind_ = kind::none;
    unique_fd edges_;
};

}  // namespace tutti
