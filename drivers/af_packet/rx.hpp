// SPDX-License-Identifier: BSD-3-Clause
// Receive: claim frames in the kernel's ring, copy them to mbufs, and mark them done.
#pragma once

#include <linux/if_ether.h>

#include <array>
#include <cstring>
#include <ctime>
#include <memory>
#include <span>

#include <rte_mbuf.h>

#include <tutti/arrival.hpp>
#include <tutti/driver.hpp>

#include "drivers/af_packet/frame_ring.hpp"
#include "lib/base/ethdev_queue.hpp"
#include "lib/ring/claim_mark.hpp"
#include "lib/stats/counter.hpp"

namespace tutti::af_packet {

/// The ring as claim_mark sees it. A slot's status word is its done bit.
struct rx_slots {
    using entry = tpacket2_hdr*;

    tpacket2_hdr& at(position where) const noexcept { return (*frames)[where - origin]; }

    std::uint32_t ready(position first, std::uint32_t most) const noexcept {
        std::uint32_t count = 0;
        // Acquire; pairs with the kernel's write barrier. Without it we could read half a frame.
        while (count < most &&
               (status_of(at(first + count)).load(ring::acquire) & TP_STATUS_USER) != 0) {
            ++count;
        }
        return count;
    }

    void read(position first, std::span<entry> out) const noexcept {
        for (entry& slot : out) {
            slot = &at(first++);
            rte_prefetch0(reinterpret_cast<std::byte*>(slot) + slot->tp_mac);
        }
    }

    std::uint32_t arm(position first, std::uint32_t count) const noexcept {
        for (std::uint32_t i = 0; i < count; ++i) {
            // Release; pairs with the kernel's read of it. It passes [mark] on to the producer.
            status_of(at(first + i)).store(TP_STATUS_KERNEL, ring::release);
        }
        return count;
    }

    void publish(position) const noexcept {}  // The kernel has no tail: it reads the status words.

    std::unique_ptr<frame_ring> frames;  // Null while stopped.
    position origin = 0;                 // The position of the ring's first frame.
};

/// What to add to the kernel's stamps, which are wall-clock times, to get CLOCK_MONOTONIC. The
/// coarse clocks move together at each tick, so they give it exactly, and cheaply enough to ask for
/// each claim: the wall clock can be stepped at any time.
inline std::int64_t wall_to_monotonic_ns() noexcept {
    const auto read = [](clockid_t clock) {
        timespec now{};
        clock_gettime(clock, &now);
        return now.tv_sec * std::int64_t{1'000'000'000} + now.tv_nsec;
    };
    for (;;) {
        const std::int64_t monotonic = read(CLOCK_MONOTONIC_COARSE);
        const std::int64_t wall = read(CLOCK_REALTIME_COARSE);
        if (read(CLOCK_MONOTONIC_COARSE) == monotonic) {
            return monotonic - wall;
        }
    }
}

class rx final : public rx_driver {
public:
    rx(rte_mempool* pool, std::uint32_t slots)
        : pool_{pool}, slots_{slots}, retire_batch_{std::min(32U, slots / 4)}, claims_{slots, 0} {}

    void start(std::unique_ptr<frame_ring> frames, std::uint32_t max_frame_bytes) noexcept {
        ring_ = {std::move(frames), claims_.claimed()};
        max_frame_bytes_ = max_frame_bytes;
        claims_.restart(slots_);
    }

    void stop() noexcept {
        stopped_.add(backlog());
        claims_.restart(0);
        collect_kernel_drops();
        ring_.frames.reset();
    }

    batch receive(std::span<rte_mbuf*> room, claim_limit limit) noexcept override {
        const ticket claim =
            claims_.claim(ring_, std::min<std::size_t>(room.size(), max_burst), limit);
        const std::uint32_t copied = claim.span > 0 ? copy(claim, room.data()) : 0;
        claims_.mark(claim);
        if (ring_.frames) {
            claims_.retire(ring_, retire_batch_);
        }
        return {room.first(copied), claim};
    }

    position claimed() const noexcept override { return claims_.claimed(); }
    bool stamps_arrivals() const noexcept override { return true; }

    rx_counters counters() override {
        collect_kernel_drops();
        rx_counters counts{.oversize = oversize_.get(), .no_buffer = no_buffer_.get()};
        counts.received = claimed() - counts.dropped();
        counts.ring_full = ring_full_.get();  // These two were never claimed.
        counts.stopped = stopped_.get();
        return counts;
    }

    rte_mempool* pool() const noexcept override { return pool_; }
    std::uint32_t slots() const noexcept override { return slots_; }
    double peak_rate() const noexcept override { return kernel_peak_rate; }
    std::uint32_t backlog() noexcept override { return claims_.backlog(ring_); }
    int descriptor() const noexcept override { return ring_.frames ? ring_.frames->fd() : -1; }

    /// The socket is readable for as long as the newest frame has not been given back.
    bool arm() noexcept override {
        if (!ring_.frames) {
            return false;
        }
        claims_.retire(ring_, 1);
        return claims_.unarmed() == 0 && ring_.ready(claimed(), 1) == 0;
    }

    /// An interface that goes down leaves an error on the socket, which polls as ready until read.
    void disarm() noexcept override {
        if (ring_.frames && ring_.ready(claimed(), 1) == 0) {
            int error = 0;
            socklen_t size = sizeof error;
            getsockopt(descriptor(), SOL_SOCKET, SO_ERROR, &error, &size);
        }
    }

    bool saw_unfinished() const noexcept { return unfinished_.load(ring::relaxed); }
    std::uint32_t max_frame_bytes() const noexcept { return max_frame_bytes_; }

private:
    std::uint32_t copy(ticket claim, rte_mbuf** out) noexcept {
        std::array<tpacket2_hdr*, max_burst> slots;
        ring_.read(claim.first, {slots.data(), claim.span});
        // Bulk allocation is all or nothing, so the pool's last few mbufs are taken singly.
        const bool allocated = rte_pktmbuf_alloc_bulk(pool_, out, claim.span) == 0;
        const std::int64_t to_monotonic = wall_to_monotonic_ns();
        std::uint32_t copied = 0;
        for (std::uint32_t i = 0; i < claim.span; ++i) {
            rte_mbuf* packet = allocated ? out[i] : rte_pktmbuf_alloc(pool_);
            if (stats::counter* cause = fill(packet, *slots[i])) {
                cause->add_shared(1);
                rte_pktmbuf_free(packet);
                continue;
            }
            arrival_.set(packet, slots[i]->tp_sec * std::int64_t{1'000'000'000} +
                                     slots[i]->tp_nsec + to_monotonic);
            out[copied++] = packet;
        }
        return copied;
    }

    /// Returns the count that the frame is to be dropped under, or null if it is in `packet`.
    stats::counter* fill(rte_mbuf* packet, tpacket2_hdr& slot) noexcept {
        // Relaxed: ready() has acquired this value.
        const std::uint32_t status = status_of(slot).load(ring::relaxed);
        if ((status & TP_STATUS_CSUMNOTREADY) != 0 && !saw_unfinished()) {
            unfinished_.store(true, ring::relaxed);
        }
        std::span frame{reinterpret_cast<std::byte*>(&slot) + slot.tp_mac, slot.tp_snaplen};
        if ((status & TP_STATUS_VLAN_VALID) != 0) {
            frame = restore_tag(frame, slot.tp_vlan_tpid, slot.tp_vlan_tci);
        }
        if (slot.tp_snaplen < slot.tp_len || frame.size() > max_frame_bytes_) {
            return &oversize_;
        }
        return packet != nullptr && append(packet, frame) ? nullptr : &no_buffer_;
    }

    /// The kernel moves a frame's outer tag to the slot's header. This puts it back in place, over
    /// padding that comes before the frame.
    static std::span<std::byte> restore_tag(std::span<std::byte> frame, std::uint16_t tpid,
                                            std::uint16_t tci) noexcept {
        const std::array tag{rte_cpu_to_be_16(tpid), rte_cpu_to_be_16(tci)};
        std::byte* start = frame.data() - sizeof tag;
        std::memmove(start, frame.data(), 2 * ETH_ALEN);
        std::memcpy(start + 2 * ETH_ALEN, tag.data(), sizeof tag);
        return {start, frame.size() + sizeof tag};
    }

    /// Chains on as many mbufs as the frame needs. False if the pool runs out.
    bool append(rte_mbuf* packet, std::span<const std::byte> frame) const noexcept {
        packet->pkt_len = frame.size();
        for (rte_mbuf* last = packet;; last = last->next, ++packet->nb_segs) {
            last->data_len = std::min<std::size_t>(frame.size(), rte_pktmbuf_tailroom(last));
            std::memcpy(rte_pktmbuf_mtod(last, void*), frame.data(), last->data_len);
            frame = frame.subspan(last->data_len);
            if (frame.empty()) {
                return true;
            }
            last->next = rte_pktmbuf_alloc(pool_);
            if (last->next == nullptr) {
                return false;
            }
        }
    }

    /// Reading the kernel's count resets it.
    void collect_kernel_drops() noexcept {
        tpacket_stats kernel{};
        socklen_t size = sizeof kernel;
        if (getsockopt(descriptor(), SOL_PACKET, PACKET_STATISTICS, &kernel, &size) == 0) {
            ring_full_.add_shared(kernel.tp_drops);
        }
    }

    rte_mempool* const pool_;
    const std::uint32_t slots_;
    const std::uint32_t retire_batch_;  // Spreads the lock's cost, and keeps few slots idle.
    const arrival_time arrival_;
    // These two are written only by start() and stop().
    std::uint32_t max_frame_bytes_ = 0;
    rx_slots ring_;
    std::atomic<bool> unfinished_{false};  // Relaxed, and pairs with nothing: it only warns.
    ring::claim_mark<> claims_;
    stats::counter ring_full_;  // Any thread writes these three.
    stats::counter oversize_;
    stats::counter no_buffer_;
    stats::counter stopped_;  // Written by stop().
};

}  // namespace tutti::af_packet
