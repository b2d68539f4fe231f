// SPDX-License-Identifier: BSD-3-Clause
#include <tutti/rx_queue.hpp>

#include <rte_mempool.h>

#include "lib/rx/rx_queue_state.hpp"

namespace tutti {
namespace {

/// For this thread: what other threads have in their caches is of no use to it.
bool is_empty(rte_mempool* pool) noexcept {
    constexpr unsigned usual_refill = 32;  // PMDs allocate this many at once, or none.
    const rte_mempool_cache* cache = rte_mempool_default_cache(pool, rte_lcore_id());
    return (cache == nullptr || cache->len < usual_refill) &&
           rte_mempool_get_ops(pool->ops_index)->get_count(pool) < usual_refill;
}

}  // namespace

rx_queue::rx_queue(std::shared_ptr<rx_driver> driver)
    : state_{std::make_shared<state>(std::move(driver))} {}

batch rx_queue::receive(std::span<rte_mbuf*> room, claim_limit limit) noexcept {
    return state_->driver->receive(room, limit);
}

void rx_queue::suspend() noexcept {
    state_->driver->suspend();
}

void rx_queue::resume() {
    state_->driver->resume();
}

position rx_queue::claimed() const noexcept {
    return state_->driver->claimed();
}

rx_counters rx_queue::counters() const {
    return state_->driver->counters();
}

bool rx_queue::exhausted() const noexcept {
    return state_->driver->exhausted();
}

bool rx_queue::can_wait() const noexcept {
    return state_->driver->can_wait();
}

bool rx_queue::stamps_arrivals() const noexcept {
    return state_->driver->stamps_arrivals();
}

std::uint32_t rx_queue::slots() const noexcept {
    return state_->driver->slots();
}

fold_set rx_queue::folds() const {
    return state_->driver->folds();
}

double rx_queue::peak_rate() const noexcept {
    return state_->driver->peak_rate();
}

std::uint32_t rx_queue::backlog() noexcept {
    return state_->driver->backlog();
}

int rx_queue::descriptor() const noexcept {
    return state_->driver->descriptor();
}

bool rx_queue::arm() noexcept {
    return state_->driver->arm();
}

void rx_queue::disarm() noexcept {
    state_->driver->disarm();
}

std::uint64_t rx_queue::overflowed() const noexcept {
    const rx_counters counts = counters();
    return counts.ring_full + counts.no_buffer;
}

bool rx_queue::has_more() const noexcept {
    return state_->driver->has_more();
}

stall rx_queue::stalled() const noexcept {
    const position at = claimed();
    if (state_->paused_at.load(ring::relaxed) == at) {
        return {stall::open_ticket, at};
    }
    if (rte_mempool* pool = state_->driver->pool(); pool != nullptr && is_empty(pool)) {
        return {stall::empty_pool, at};
    }
    return state_->driver->stalled();
}

}  // namespace tutti
