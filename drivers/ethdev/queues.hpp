// SPDX-License-Identifier: BSD-3-Clause
// The rings of any DPDK port, through its own PMD.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <utility>

#include <tutti/rx_queue.hpp>

#include "lib/base/ethdev_queue.hpp"
#include "lib/base/ethdev_rss.hpp"
#include "lib/base/rx_interrupt.hpp"
#include "lib/ring/staged_intake.hpp"
#include "lib/stats/counter.hpp"

namespace tutti::ethdev {

/// Vector PMDs round a request down, to nothing if it is small, so each is a multiple of this.
inline constexpr std::uint32_t pmd_burst = 32;

/// The drops that a port has counted since this was made. A port counts them for all its queues
/// together, so its queue 0 reports them.
class port_drops {
public:
    port_drops(std::uint16_t port, std::uint16_t queue) noexcept;

    /// Only `ring_full`, `no_buffer` and `bad_frame` are set.
    [[nodiscard]] rx_counters read() const noexcept;

private:
    std::uint16_t port_;
    bool reports_;
    bool drops_without_mbuf_;
    rte_eth_stats base_{};
};

/// A PMD's RX queue, reached as any program reaches it.
struct pmd_rx {
    std::uint32_t receive(std::span<rte_mbuf*> room) const noexcept {
        return rte_eth_rx_burst(at.port, at.queue, room.data(), room.size());
    }

    [[nodiscard]] std::uint32_t backlog() const noexcept {
        return ethdev_backlog(at.port, at.queue);
    }

    ethdev_queue at;
};

/// Packets pass through untouched, with their chains, flags, dynamic fields and RX callbacks.
/// `Pmd` is a parameter for tutti-run, which has taken over the port's entry in rte_eth_fp_ops.
template <class Pmd = pmd_rx>
class shared_rx final : public rx_driver {
public:
    /// `slots` and `pool` are believed only if the PMD does not say.
    shared_rx(Pmd pmd, std::uint32_t slots, rte_mempool* pool)
        : pmd_{pmd},
          slots_{ethdev_slots(pmd.at.port, pmd.at.queue, slots)},
          pool_{ethdev_pool(pmd.at.port, pmd.at.queue, pool)},
          may_count_{ethdev_may_count(pmd.at.port)},
          drops_{pmd.at.port, pmd.at.queue},
          interrupt_{pmd.at.port, pmd.at.queue} {}

    ~shared_rx() override { suspend(); }

    [[gnu::flatten]] batch receive(std::span<rte_mbuf*> room, claim_limit limit) noexcept override {
        const ticket claim =
            intake_.claim([this](std::span<rte_mbuf*> burst) { return pull(burst); },
                          room.first(std::min<std::size_t>(room.size(), max_burst)), limit);
        return {room.first(claim.span), claim};
    }

    position claimed() const noexcept override { return intake_.claimed(); }
    std::uint32_t slots() const noexcept override { return slots_; }
    double peak_rate() const noexcept override { return peak_rate_; }
    rte_mempool* pool() const noexcept override { return pool_; }
    fold_set folds() const override { return symmetric_rss::folds_of(pmd_.at.port, pmd_.at.queue); }

    rx_counters counters() override {
        rx_counters counts = drops_.read();
        counts.stopped = stopped_.get();
        counts.received = claimed();
        return counts;
    }

    std::uint32_t backlog() noexcept override {
        std::uint32_t unstaged = 0;
        intake_.try_exclusive([&] { unstaged = early_.size() + backlog_in_device(); });
        return unstaged + intake_.backlog();
    }

    bool has_more() const noexcept override { return last_pull_full_.load(ring::relaxed); }

    int descriptor() const noexcept override { return interrupt_.descriptor(); }
    void disarm() noexcept override { interrupt_.disarm(); }

    /// It looks at the ring by receiving, which is the one look that every PMD has.
    bool arm() noexcept override {
        const auto is_empty = [this] {
            early_ = std::span{early_room_}.first(pmd_.receive(early_room_));
            return early_.empty();
        };
        bool armed = false;
        intake_.try_exclusive(
            [&] { armed = intake_.backlog() == 0 && early_.empty() && interrupt_.arm(is_empty); });
        return armed;
    }

    void resume() override {
        interrupt_.discover();
        peak_rate_ = ethdev_peak_rate(pmd_.at.port);
    }

    void suspend() noexcept override {
        interrupt_.forget();
        std::array<rte_mbuf*, pmd_burst> staged;
        for (const std::span left :
             {std::span{staged}.first(intake_.withdraw(staged)), std::exchange(early_, {})}) {
            rte_pktmbuf_free_bulk(left.data(), left.size());
            stopped_.add(left.size());
        }
        counted_ = {};
        last_pull_full_.store(false, ring::relaxed);
    }

private:
    std::uint32_t pull(std::span<rte_mbuf*> burst) noexcept {
        if (!early_.empty()) [[unlikely]] {
            return std::ranges::copy(std::exchange(early_, {}), burst.begin()).out - burst.begin();
        }
        const std::uint32_t pulled = pmd_.receive(burst);
        if (const bool full = pulled >= pmd_burst; full != has_more()) {
            last_pull_full_.store(full, ring::relaxed);
        }
        // The count is of descriptors. Chains and filters make fewer packets, so some may be left.
        if (pulled == 0 && counted_.span > 0) {
            counted_ = {};
        }
        return pulled;
    }

    /// Most PMDs count by walking the ring, and claims wait meanwhile. So a long count is made
    /// again only once half of it has been claimed, and costs each packet two steps at most.
    std::uint32_t backlog_in_device() noexcept {
        constexpr std::uint32_t short_walk = 4 * pmd_burst;
        if (counted_.span <= short_walk || claimed() - counted_.first >= counted_.span / 2) {
            counted_ = {claimed(), may_count_ ? pmd_.backlog() : 0};
        }
        return ring::claimable(claimed(), counted_.end(), {}, counted_.span);
    }

    const Pmd pmd_;
    const std::uint32_t slots_;
    rte_mempool* const pool_;
    const bool may_count_;
    const port_drops drops_;
    rx_interrupt interrupt_;
    double peak_rate_ = 0;
    stats::counter stopped_;

    // Under the intake's lock.
    std::span<rte_mbuf*> early_;  // What arm() received, which the next pull takes.
    std::array<rte_mbuf*, pmd_burst> early_room_{};
    ticket counted_;  // The positions that were in the device when it last counted.

    // A hint, which pairs with nothing. Written only when it changes, so every core keeps a copy.
    alignas(ring::cache_line) std::atomic<bool> last_pull_full_{false};

    ring::staged_intake<rte_mbuf*, pmd_burst> intake_;
};

class pmd_tx final : public tx_driver {
public:
    pmd_tx(std::uint16_t port, std::uint16_t queue) noexcept : port_{port}, queue_{queue} {}

    std::uint32_t transmit(std::span<rte_mbuf*> packets) noexcept override {
        return rte_eth_tx_burst(port_, queue_, packets.data(), packets.size());
    }

    bool ignores_references() const noexcept override;

private:
    const std::uint16_t port_;
    const std::uint16_t queue_;
};

}  // namespace tutti::ethdev
