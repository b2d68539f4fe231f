// SPDX-License-Identifier: BSD-3-Clause
#include "lib/poll/borrowed/polled_ring.hpp"

namespace tutti {
namespace {

visibility visibility_of(std::uint16_t port, bool can_tell, const queue_terms& terms) noexcept {
    // A loop that waits for RX interrupts itself would make a bad watcher, so it takes no part.
    const bool waits_itself = ethdev_configuration(port).intr_conf.rxq != 0 && !terms.our_interrupt;
    return quirks_of(port).bound_to_thread || waits_itself ? visibility::never
           : can_tell && terms.stops_seen                  ? visibility::always
                                                           : visibility::in_its_call;
}

}  // namespace

/// A port that is not running has one empty array for the callbacks of both directions.
bool is_running(std::uint16_t port) noexcept {
    const auto& row = rte_eth_fp_ops[port];
    return __atomic_load_n(&row.rxq.clbk, __ATOMIC_RELAXED) !=  // Relaxed, both: only a hint.
           __atomic_load_n(&row.txq.clbk, __ATOMIC_RELAXED);
}

polled_ring::polled_ring(std::uint16_t port, std::uint16_t queue, const rte_eth_rxtx_callback* ours,
                         const queue_terms& terms)
    : port_{port},
      queue_{queue},
      callback_{ours},
      closes_seen_{terms.closes_seen},
      losses_{closes_seen_ ? 0 : ethdev_losses(port)},
      slots_{ethdev_slots(port, queue, terms.slots)},
      can_tell_{!quirks_of(port).count_is_partial && ethdev_look(port, queue, may_count_) >= 0},
      visible_{visibility_of(port, can_tell_, terms)} {
    if (terms.our_interrupt) {
        interrupt_.emplace(port, queue);
    }
}

std::uint64_t polled_ring::overflowed() const noexcept {
    if (is_running(port_)) {
        losses_.store(ethdev_losses(port_), ring::relaxed);
    }
    return losses_.load(ring::relaxed);
}

/// Pollers are rebuilt as loops end, which is just when a program closes its ports. So the PMD is
/// asked only if a close would be seen in time.
std::uint64_t polled_ring::overflowed_so_far() const noexcept {
    return closes_seen_ ? overflowed() : losses_.load(ring::relaxed);
}

std::uint32_t polled_ring::backlog() noexcept {
    return may_count_ ? ethdev_backlog(port_, queue_) : 0;
}

/// If the PMD cannot say whether a packet waits, this calls its burst function directly. The
/// queue's callbacks then see those packets when the loop's own call returns. A callback that has
/// been put ahead of ours, as by a capture, would miss them, so in that case the loop is woken to
/// look for itself.
sighting polled_ring::look(std::span<rte_mbuf*> room) noexcept {
    if (can_tell_ || !is_running(port_)) {
        return {ethdev_look(port_, queue_, may_count_) > 0};
    }
    const auto& row = rte_eth_fp_ops[port_];
    // Relaxed: it is only compared.
    if (__atomic_load_n(&row.rxq.clbk[queue_], __ATOMIC_RELAXED) != callback_) {
        return {true};
    }
    const std::size_t received = row.rx_pkt_burst(row.rxq.data[queue_], room.data(), room.size());
    return {received > 0, received};
}

void polled_ring::disarm() noexcept {
    if (interrupt_) {
        interrupt_->disarm();
    }
}

}  // namespace tutti
