// SPDX-License-Identifier: BSD-3-Clause
#include "apps/run/preload/shared_tx.hpp"

#include <algorithm>
#include <string>

namespace tutti::preload {
namespace {

/// Outlasts a thread that is descheduled inside the PMD.
constexpr std::chrono::seconds longest_wait{1};

constexpr std::chrono::milliseconds longest_drain{10};

}  // namespace

/// The PMD's TX queue, through the row of rte_eth_fp_ops that the PMD filled in.
class shared_tx::pmd_queue final : public tx_driver {
public:
    pmd_queue(const fp_ops& row, std::uint16_t queue) noexcept : row_{row}, queue_{queue} {}

    std::uint32_t transmit(std::span<rte_mbuf*> packets) noexcept override {
        const auto taken = row_.tx_pkt_burst(row_.txq.data[queue_], packets.data(), packets.size());
        if (const bool refused = taken < packets.size(); refused != full()) {
            full_.store(refused, ring::relaxed);
        }
        return taken;
    }

    /// Whether the PMD refused packets when last called.
    [[nodiscard]] bool full() const noexcept { return full_.load(ring::relaxed); }

private:
    const fp_ops& row_;
    const std::uint16_t queue_;
    std::atomic<bool> full_{false};  // Relaxed: a hint, which pairs with nothing.
};

shared_tx::shared_tx(std::uint16_t port, const fp_ops& pmd,
                     const program_queues<program_tx>& views) {
    for (std::uint16_t queue = 0; queue < views.real_count; ++queue) {
        const auto ring = std::make_shared<pmd_queue>(pmd, queue);
        const std::string name = "ethdev:" + std::to_string(port) + '/' + std::to_string(queue);
        real_.push_back({ring, tx_queue{ring, name}, queue + views.real_count >= views.count});
    }
    for (const program_tx& view : std::span{views.all}.first(views.count)) {
        senders_.emplace_back(real_[view.real].queue, longest_wait, real_[view.real].one_view);
    }
}

std::size_t shared_tx::send(const program_tx& view, std::span<rte_mbuf*> packets) noexcept {
    return senders_[view.id].send(packets, [&] {
        return !real_[view.real].ring->full() && view.running.load(ring::relaxed);
    });
}

bool shared_tx::flush() noexcept {
    const auto has_left = [](real_tx& out) { return !out.one_view && !out.queue.flush(); };
    return std::ranges::count_if(real_, has_left) == 0;
}

std::uint64_t shared_tx::drain() noexcept {
    std::uint64_t unsent = 0;
    for (real_tx& out : real_) {
        patient_queue{out.queue, longest_drain, false}.flush_patiently();
        out.queue.discard();
        unsent += out.queue.counters().discarded;
    }
    return unsent;
}

}  // namespace tutti::preload
