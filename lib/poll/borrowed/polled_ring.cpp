// SPDX-License-Identifier: BSD-3-Clause
#include "lib/poll/borrowed/polled_ring.hpp"

namespace tutti {
namespace {

visibility visibility_of(std::uint16_t port, bool can_tell, const queue_terms& terms) noexcept {
    // A loop that waits for its own interrupts would do so while it was the watcher.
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

polled_ring::polled_ring(std::uint16_t port, std::uint16_t queue, const queue_terms& terms)
    : port_{port},
      queue_{queue},
      slots_{ethdev_slots(port, queue, terms.slots)},
      can_tell_{ethdev_look(port, queue, may_count_) >= 0},
      visible_{visibility_of(port, can_tell_, terms)} {
    if (terms.our_interrupt) {
        interrupt_.emplace(port, queue);
    }
}

std::uint64_t polled_ring::overflowed() const noexcept {
    return is_running(port_) ? ethdev_losses(port_) : 0;
}

std::uint32_t polled_ring::backlog() noexcept {
    return may_count_ ? ethdev_backlog(port_, queue_) : 0;
}

/// It receives below the queue's callbacks, which then run when the loop's own call returns.
sighting polled_ring::look(std::span<rte_mbuf*> room) noexcept {
    if (can_tell_ || !is_running(port_)) {
        return {ethdev_look(port_, queue_, may_count_) > 0};
    }
    const auto& row = rte_eth_fp_ops[port_];
    const std::size_t received = row.rx_pkt_burst(row.rxq.data[queue_], room.data(), room.size());
    return {received > 0, received};
}

void polled_ring::disarm() noexcept {
    if (interrupt_) {
        interrupt_->disarm();
    }
}

}  // namespace tutti
