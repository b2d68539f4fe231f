// SPDX-License-Identifier: BSD-3-Clause
// Receive: read the kernel's descriptors, then claim them. The frames are already in mbufs.
#pragma once

#include <array>
#include <atomic>
#include <span>

#include <tutti/driver.hpp>

#include "drivers/af_xdp/checksum_probe.hpp"
#include "drivers/af_xdp/program.hpp"
#include "drivers/af_xdp/socket.hpp"
#include "lib/ring/read_claim.hpp"

namespace tutti::af_xdp {

/// The RX and fill rings, as the one ring that read_claim sees. Each buffer in the fill ring
/// becomes one RX descriptor, so both count the same positions, and arming a slot is lending a
/// buffer. Neither ring can overflow, since no more than `slots` are lent and unclaimed.
///
/// It uses the rings' indices directly: libxdp's accessors cache them for a single thread.
class rx_slots {
public:
    using entry = xdp_desc;

    rx_slots(const umem& memory, std::uint32_t slots)
        : memory_{memory}, slots_{slots}, lent_{memory} {}

    void open(socket& bound, position origin) noexcept {
        socket_ = &bound;
        origin_ = released_ = origin;
    }

    /// Forgets the socket. Of the buffers that were lent, those before `claimed` have new owners.
    void close(position claimed) noexcept {
        release(claimed);
        socket_ = nullptr;
    }

    void reclaim() noexcept { lent_.reclaim(memory_); }

    [[nodiscard]] socket* bound() const noexcept { return socket_; }
    [[nodiscard]] const umem& memory() const noexcept { return memory_; }

    std::uint32_t ready(position first, std::uint32_t most) const noexcept {
        if (most == 0) {
            return 0;
        }
        // Acquire; pairs with the kernel's release. Without it we could read half a descriptor.
        const std::uint32_t produced = std::atomic_ref{*socket_->rx.producer}.load(ring::acquire);
        return std::clamp<std::int64_t>(static_cast<std::int32_t>(produced - index(first)), 0,
                                        most);
    }

    void read(position first, std::span<entry> out) const noexcept {
        for (entry& copy : out) {
            // Volatile: if another thread has claimed it, the kernel may be writing it again.
            const volatile xdp_desc& descriptor = descriptor_at(first++);
            copy.addr = descriptor.addr;
            copy.len = descriptor.len;
        }
    }

    std::uint32_t arm(position first, std::uint32_t count) noexcept {
        release(first + count - slots_);  // Even with the pool empty, or poll() stays readable.
        std::array<void*, 64> mbufs;
        std::uint32_t armed = 0;
        // Bulk allocation is all or nothing, so ask for less as the pool runs out.
        for (std::uint32_t step = mbufs.size(); armed < count && step > 0;) {
            step = std::min(step, count - armed);
            if (rte_mempool_get_bulk(memory_.pool(), mbufs.data(), step) != 0) {
                step /= 2;
                continue;
            }
            for (void* mbuf : std::span{mbufs}.first(step)) {
                const std::uint64_t chunk = memory_.chunk_of(static_cast<rte_mbuf*>(mbuf));
                *xsk_ring_prod__fill_addr(&socket_->fill, index(first + armed++)) = chunk;
                lent_.flip(chunk);
            }
        }
        return armed;
    }

    void publish(position posted) const noexcept {
        // Release; pairs with the kernel's acquire. It publishes the buffers' addresses.
        std::atomic_ref{*socket_->fill.producer}.store(index(posted), ring::release);
    }

    /// Whether the kernel knows that all before `claimed` has been consumed.
    [[nodiscard]] bool has_released(position claimed) const noexcept {
        // Relaxed: a stale value only keeps the caller from blocking.
        return std::atomic_ref{*socket_->rx.consumer}.load(ring::relaxed) == index(claimed);
    }

    /// In zero-copy mode, a NIC that ran out of buffers sleeps until it is told of more.
    void wake_if_asked() const noexcept {
        // Relaxed: the flag guards no data, and each empty poll looks again.
        if (std::atomic_ref{*socket_->fill.flags}.load(ring::relaxed) & XDP_RING_NEED_WAKEUP) {
            recv(socket_->fd(), nullptr, 0, MSG_DONTWAIT);
        }
    }

private:
    std::uint32_t index(position at) const noexcept { return at - origin_; }

    const xdp_desc& descriptor_at(position at) const noexcept {
        return *xsk_ring_cons__rx_desc(&socket_->rx, index(at));
    }

    /// The refiller keeps the ledger, so that a claim writes nothing but its CAS.
    void release(position claimed) noexcept {
        for (; released_ != claimed; ++released_) {
            lent_.flip(xsk_umem__extract_addr(descriptor_at(released_).addr));
        }
        // Release; pairs with the kernel's read of it. It passes [claimed] on to the producer.
        std::atomic_ref{*socket_->rx.consumer}.store(index(claimed), ring::release);
    }

    const umem memory_;
    const std::uint32_t slots_;
    socket* socket_ = nullptr;  // Null while stopped. These two are written by open() and close().
    position origin_ = 0;
    alignas(ring::cache_line) position released_ = 0;  // These two are written by the refiller.
    ledger lent_;
};

class rx final : public rx_driver {
public:
    rx(const umem& memory, std::uint32_t queue, std::uint32_t slots, std::uint32_t max_frame_bytes)
        : queue_{queue},
          slots_{slots},
          refill_batch_{std::min(32U, slots / 4)},
          max_frame_bytes_{max_frame_bytes},
          ring_{memory, slots},
          claims_{slots, 0} {}

    /// Both must last until stop().
    void start(socket& bound, const program& steering, double peak_rate) noexcept {
        peak_rate_ = peak_rate;
        program_ = &steering;
        ring_.open(bound, claimed());
        claims_.refill(ring_, 1);
    }

    /// Call reclaim() once the socket is closed.
    void stop() noexcept {
        if (ring_.bound() == nullptr) {
            return;
        }
        earlier_.stopped += backlog();
        earlier_ = counters();
        ring_.close(claimed());
        claims_.restart(0);
    }

    void reclaim() noexcept { ring_.reclaim(); }

    batch receive(std::span<rte_mbuf*> room, claim_limit limit) noexcept override {
        std::array<xdp_desc, max_burst> entries;
        const ticket claim = take(entries, room, limit);
        // The mbufs have been away for a lap of the ring. Refilling first gives them time to load.
        if (ring_.bound() != nullptr &&
            (claims_.refill(ring_, refill_batch_) > 0 || claim.span == 0)) {
            ring_.wake_if_asked();
        }
        for (std::uint32_t i = 0; i < claim.span; ++i) {
            describe(*room[i], entries[i]);
        }
        if (claim.span > 0 && probe_.wants_more()) {
            probe_.inspect({rte_pktmbuf_mtod(room[0], const std::uint8_t*), room[0]->data_len});
        }
        return {room.first(claim.span), claim};
    }

    position claimed() const noexcept override { return claims_.claimed(); }

    rx_counters counters() override {
        rx_counters counts = earlier_;
        counts.received = claimed();
        if (const socket* bound = ring_.bound()) {
            const xdp_statistics kernel = bound->statistics();
            counts.ring_full += kernel.rx_dropped + kernel.rx_ring_full;
            counts.oversize += program_->oversize(queue_);
        }
        return counts;
    }

    rte_mempool* pool() const noexcept override { return ring_.memory().pool(); }
    std::uint32_t slots() const noexcept override { return slots_; }
    double peak_rate() const noexcept override { return peak_rate_; }

    std::uint32_t backlog() noexcept override {
        return ring_.bound() != nullptr ? ring_.ready(claimed(), slots_) : 0;
    }

    int descriptor() const noexcept override {
        return ring_.bound() != nullptr ? ring_.bound()->fd() : -1;
    }

    /// The socket is readable while the kernel's indices differ. If it has no buffer at all, it
    /// would never turn readable, and nobody would come back to refill it.
    bool arm() noexcept override {
        if (ring_.bound() == nullptr) {
            return false;
        }
        claims_.refill(ring_, 1);
        const position next = claimed();
        return ring_.has_released(next) && ring::distance(next, claims_.posted()) > 0 &&
               ring_.ready(next, 1) == 0;
    }

    bool saw_unfinished() noexcept { return probe_.found(); }
    std::uint32_t max_frame_bytes() const noexcept { return max_frame_bytes_; }

private:
    /// Claims descriptors into `entries`, and puts their mbufs in `room`, untouched.
    ticket take(std::span<xdp_desc> entries, std::span<rte_mbuf*> room,
                claim_limit limit) noexcept {
        const ticket claim =
            claims_.claim(ring_, entries.first(std::min(room.size(), entries.size())), limit);
        for (std::uint32_t i = 0; i < claim.span; ++i) {
            room[i] = ring_.memory().mbuf_of(xsk_umem__extract_addr(entries[i].addr));
            rte_mbuf_prefetch_part1(room[i]);
            rte_mbuf_prefetch_part2(room[i]);
        }
        return claim;
    }

    /// An mbuf straight from the pool is unchained and has one owner, but is otherwise stale.
    static void describe(rte_mbuf& packet, const xdp_desc& entry) noexcept {
        packet.data_off = xsk_umem__extract_offset(entry.addr);
        packet.port = RTE_MBUF_PORT_INVALID;
        packet.ol_flags = 0;
        packet.packet_type = RTE_PTYPE_UNKNOWN;
        packet.pkt_len = packet.data_len = entry.len;
    }

    const std::uint32_t queue_;
    const std::uint32_t slots_;
    double peak_rate_ = 0;
    const std::uint32_t refill_batch_;  // Spreads the lock's cost, and keeps few slots idle.
    const std::uint32_t max_frame_bytes_;
    const program* program_ = nullptr;
    rx_counters earlier_;  // What closed sockets had counted. Written by stop().
    checksum_probe probe_;
    rx_slots ring_;
    ring::read_claim<> claims_;
};

}  // namespace tutti::af_xdp
