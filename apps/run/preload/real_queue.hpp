// SPDX-License-Identifier: BSD-3-Clause
// A real RX queue of a shared port, which any of the port's lcores may claim from.
#pragma once

#include <atomic>
#include <memory>

#include <rte_ethdev.h>

#include <tutti/rx_queue.hpp>

#include "apps/run/preload/rx_setups.hpp"
#include "lib/ring/sync.hpp"

namespace tutti::preload {

using fp_ops = struct rte_eth_fp_ops;  // The table has the same name as its rows.

/// It looks empty while it is stopped. If a secondary process could be the one that polls it, it
/// also looks empty until an lcore of this process has. Use it only inside a read_section.
class real_queue final : public rx_driver {
public:
    /// `pmd` is a lasting copy of the port's row of rte_eth_fp_ops. Throws as intel::adopt() does.
    real_queue(ethdev_queue at, const fp_ops& pmd, const rx_setups& setups);

    /// Call it whenever the program polls this queue, or a view of it.
    void polled_here() noexcept {
        if (!polled_here_.load(ring::relaxed)) [[unlikely]] {
            polled_here_.store(true, ring::relaxed);
        }
    }

    /// Waits for the claims under way, and frees what was pulled but not claimed.
    void suspend() noexcept override;
    void resume() override;

    batch receive(std::span<rte_mbuf*> room, claim_limit limit) noexcept override {
        return is_open() ? ring_->receive(room, limit) : batch{{}, {claimed(), 0}};
    }

    std::uint32_t backlog() noexcept override { return is_open() ? ring_->backlog() : 0; }
    bool has_more() const noexcept override { return is_open() && ring_->has_more(); }
    stall stalled() const noexcept override { return is_open() ? ring_->stalled() : stall{}; }
    int descriptor() const noexcept override { return ring_->descriptor(); }
    bool arm() noexcept override { return is_open() && ring_->arm(); }
    void disarm() noexcept override {
        if (is_open()) {
            ring_->disarm();
        }
    }

    position claimed() const noexcept override { return ring_->claimed(); }
    std::uint32_t slots() const noexcept override { return ring_->slots(); }
    rte_mempool* pool() const noexcept override { return ring_->pool(); }
    fold_set folds() const override { return ring_->folds(); }
    rx_counters counters() override { return ring_->counters(); }

private:
    [[nodiscard]] bool is_open() const noexcept {
        return started_.load() && polled_here_.load(ring::relaxed);
    }

    // The store in suspend() pairs with is_open(), as grace.hpp describes.
    std::atomic<bool> started_;
    std::atomic<bool> polled_here_;  // Relaxed: it publishes nothing.
    const bool native_;
    const bool our_interrupt_;
    const std::shared_ptr<rx_driver> ring_;
};

}  // namespace tutti::preload
