// SPDX-License-Identifier: BSD-3-Clause
// Turns claimed slots of a timed_ring into mbufs.
//
// The copy that stands in for a NIC's DMA is made by the claiming thread, after its claim, into
// buffers from its own cache. It takes the buffers first, so that with the pool empty packets wait
// in the ring, as they would for a NIC.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>

#include <rte_mbuf.h>

#include <tutti/arrival.hpp>

#include "drivers/replay/timed_ring.hpp"
#include "lib/ring/read_claim.hpp"

namespace tutti::replay {

/// Fills `head` with a frame of any length, padded, and chained where it does not fit. False if the
/// pool ran out.
bool copy_frame(rte_mbuf* head, const frame& from) noexcept;

/// `Protocol` is a parameter so that other ways of sharing can be measured on the same ring.
template <feed Feed, class Protocol = ring::read_claim<>>
class queue final : public rx_driver {
public:
    queue(Feed feed, const replay_options& options, const fold_set& folds = {})
        : folds_{std::make_unique<fold_set>(folds)},
          pool_{options.pool},
          data_room_{
              static_cast<std::uint32_t>(rte_pktmbuf_data_room_size(pool_) - RTE_PKTMBUF_HEADROOM)},
          refill_batch_{std::clamp(options.slots / 16, 1U, 256U)},
          peak_rate_{options.saturate ? 0 : feed.peak_rate(options.slots / 2)},
          ring_{std::move(feed), options},
          protocol_{options.slots, 0} {}

    batch receive(std::span<rte_mbuf*> room, claim_limit limit) noexcept override {
        if (!ring_.running()) {
            return {{}, {claimed(), 0}};
        }
        // Before the claim, or its packets would wait for the refill while later ones overtook
        // them.
        protocol_.refill(ring_, refill_batch_);
        std::array<scheduled, max_burst> packets;
        with_buffers ring{*this, room.data()};
        const ticket claim = protocol_.claim(
            ring, std::span{packets}.first(std::min(room.size(), packets.size())), limit);
        if (ring.held > claim.span) {
            rte_mempool_put_bulk(pool_, reinterpret_cast<void**>(&room[claim.span]),
                                 ring.held - claim.span);
        }
        // An idle ring is armed almost to the last slot, ready for a burst. A small one cannot
        // spare a claim's slots for as long as its packets are being handled.
        if (claim.span == 0 || claim.span > refill_batch_) {
            protocol_.refill(ring_, idle_refill_batch_);
        }
        return {deliver(std::span{packets}.first(claim.span), room), claim};
    }

    position claimed() const noexcept override { return protocol_.claimed(); }
    bool exhausted() const noexcept override {
        return ring_.has_end() && ring_.ended_at(claimed());
    }
    bool can_wait() const noexcept override { return ring_.saturated(); }
    bool stamps_arrivals() const noexcept override { return !ring_.saturated(); }
    rte_mempool* pool() const noexcept override { return pool_; }
    fold_set folds() const override { return *folds_; }
    std::uint32_t slots() const noexcept override { return ring_.slots(); }
    double peak_rate() const noexcept override { return peak_rate_; }
    std::uint32_t backlog() noexcept override { return protocol_.backlog(ring_); }

    rx_counters counters() override {
        rx_counters counts{.oversize = oversize_.get(),
                           .unsupported = unsupported_.get(),
                           .no_buffer = no_buffer_.get()};
        counts.received = claimed() - std::min(claimed(), counts.dropped());
        counts.ring_full = ring_.overflowed();
        return counts;
    }

    void prime() noexcept { protocol_.refill(ring_, 1); }
    void start() noexcept { ring_.start(); }
    void stop() noexcept { ring_.stop(); }

private:
    /// The ring as one claim sees it: a slot is ready only if we hold a buffer for it.
    struct with_buffers {
        using entry = scheduled;

        std::uint32_t ready(position at, std::uint32_t most) noexcept {
            const std::uint32_t due = owner.ring_.ready(at, most);
            for (std::uint32_t more = due - std::min(due, held); more > 0; more /= 2) {
                if (rte_mempool_get_bulk(owner.pool_, reinterpret_cast<void**>(buffers + held),
                                         more) == 0) {
                    held += more;
                    break;
                }
            }
            return std::min(due, held);
        }

        void read(position at, std::span<scheduled> out) noexcept { owner.ring_.read(at, out); }
        std::uint32_t arm(position at, std::uint32_t n) noexcept { return owner.ring_.arm(at, n); }
        void publish(position /*posted*/) noexcept {}

        queue& owner;
        rte_mbuf** buffers;
        std::uint32_t held = 0;
    };

    std::span<rte_mbuf*> deliver(std::span<scheduled> packets, std::span<rte_mbuf*> room) noexcept {
        if (packets.empty()) {
            return {};
        }
        std::size_t kept = 0;
        for (std::size_t i = 0; i < packets.size(); ++i) {
            rte_mbuf* buffer = room[i];
            if (fill(buffer, packets[i])) [[likely]] {
                room[kept++] = buffer;
            } else {
                rte_pktmbuf_free(buffer);
            }
        }
        ring_.source().close(packets);
        return room.first(kept);
    }

    bool fill(rte_mbuf* buffer, scheduled packet) noexcept {
        const frame from = ring_.source().open(packet.token);
        rte_pktmbuf_reset(buffer);
        if (from.verdict != verdict::carry) [[unlikely]] {
            (from.verdict == verdict::oversize ? oversize_ : unsupported_).add_shared(1);
            return false;
        }
        auto* data = rte_pktmbuf_mtod(buffer, std::byte*);
        if (from.bytes.size() == from.length && from.length <= data_room_) [[likely]] {
            buffer->pkt_len = buffer->data_len = from.length;
            copy(data, from.bytes);
        } else if (!copy_frame(buffer, from)) {
            no_buffer_.add_shared(1);
            return false;
        }
        if constexpr (requires { ring_.source().sign(packet.token, data); }) {
            ring_.source().sign(packet.token, data);
        }
        buffer->hash.rss = from.flow_hash;
        buffer->ol_flags |= RTE_MBUF_F_RX_RSS_HASH;
        arrival_.set(buffer, ring_.origin_ns() + packet.due_ns);
        return true;
    }

    /// The smallest frames are copied inline, as two halves that may overlap.
    static void copy(std::byte* to, std::span<const std::byte> from) noexcept {
        constexpr std::size_t half = 32;
        if (from.size() >= half && from.size() <= 2 * half) {
            std::memcpy(to, from.data(), half);
            std::memcpy(to + from.size() - half, from.last(half).data(), half);
        } else {
            std::memcpy(to, from.data(), from.size());
        }
    }

    const std::unique_ptr<const fold_set> folds_;
    rte_mempool* const pool_;
    const std::uint32_t data_room_;
    // Refills come in batches, as a PMD's do: each moves several cache lines between cores.
    const std::uint32_t refill_batch_;
    const std::uint32_t idle_refill_batch_ = std::max(refill_batch_ / 8, 1U);
    const double peak_rate_;  // A burst of under half of the ring cannot fill it, however fast.
    const arrival_time arrival_;
    timed_ring<Feed> ring_;
    Protocol protocol_;
    alignas(ring::cache_line) stats::counter oversize_;  // These three are written by any consumer.
    stats::counter unsupported_;
    stats::counter no_buffer_;
};

}  // namespace tutti::replay
