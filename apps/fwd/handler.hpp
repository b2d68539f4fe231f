// SPDX-License-Identifier: BSD-3-Clause
// What one thread does with each burst: --work, then --mode, then out.
#pragma once

#include <random>
#include <span>

#include <tutti/reorder_meter.hpp>
#include <tutti/worker.hpp>

#include "apps/fwd/topology.hpp"

namespace tutti::fwd {

/// Written by one thread, and read by the supervisor. Relaxed, and they pair with nothing.
struct alignas(128) thread_counts {
    l3::drop_counts not_routed{};
    std::atomic<std::uint64_t> reordered{0};
    std::atomic<std::int64_t> cpu_ns{0};  ///< Set when the thread ends.
};

class handler {
public:
    /// `sources` are those of the worker's team, in its order. `reordering` may be null.
    handler(const options& wanted, const topology& devices, std::span<source* const> sources,
            reorder_meter* reordering, unsigned thread, thread_counts& counts);

    void operator()(worker& self, const burst& got) noexcept {
        const source& from = *sources_[got.source];
        if (plain_) [[likely]] {
            count_reordered(self, got, got.packets);
            self.send(from.exit, got.packets);
        } else {
            process(self, got, from);
        }
    }

private:
    void count_reordered(worker& self, const burst& got, std::span<rte_mbuf*> sent) noexcept {
        if (reordering_ == nullptr) {
            return;
        }
        if (const auto late = reordering_->sent(self.index(), got.ticket, sent, got.source)) {
            counts_.reordered.fetch_add(late, std::memory_order_relaxed);
        }
    }

    void process(worker& self, const burst& got, const source& from) noexcept;
    void spend(std::size_t packets) noexcept;
    std::span<rte_mbuf*> apply_mode(worker& self, std::span<rte_mbuf*> packets,
                                    const source& from) noexcept;

    const std::span<source* const> sources_;
    const topology& devices_;
    reorder_meter* const reordering_;
    thread_counts& counts_;
    const forwarding mode_;
    const app::work work_;
    const bool works_ = work_.mean_ns() > 0;
    const bool stamps_;  // Positions, for a check of the order further on. Shards stamp their own.
    const bool plain_ = mode_ == forwarding::io && !works_ && !stamps_;
    const double ticks_per_ns_;
    const arrival_position position_;
    std::mt19937_64 random_;
};

}  // namespace tutti::fwd
