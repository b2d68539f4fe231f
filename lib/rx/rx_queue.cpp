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
    : state_{std::make_shared<state>(std::move(driver))}, driver_{state_->driver.get()} {}

void rx_queue::suspend() noexcept {
    driver_->suspend();
}

void rx_queue::resume() {
    driver_->resume();
}

position rx_queue::claimed() const noexcept {
    return driver_->claimed();
}

rx_counters rx_queue::counters() const {
    return driver_->counters();
}

bool rx_queue::exhausted() const noexcept {
    return driver_->exhausted();
}

bool rx_queue::can_wait() const noexcept {
    return driver_->can_wait();
}

bool rx_queue::stamps_arrivals() const noexcept {
    return driver_->stamps_arrivals();
}

std::uint32_t rx_queue::slots() const noexcept {
    return driver_->slots();
}

fold_set rx_queue::folds() const {
    return state_->driver->folds();
}

double rx_queue::peak_rate() const noexcept {
    return driver_->peak_rate();
}

std::uint32_t rx_queue::backlog() noexcept {
    return driver_->backlog();
}

int rx_queue::descriptor() const noexcept {
    return driver_->descriptor();
}

bool rx_queue::arm() noexcept {
    return driver_->arm();
}

void rx_queue::disarm() noexcept {
    driver_->disarm();
}

std::uint64_t rx_queue::overflowed() const noexcept {
    const rx_counters counts = counters();
    return counts.ring_full + counts.no_buffer;
}

bool rx_queue::has_more() const noexcept {
    return driver_->has_more();
}

stall rx_queue::stalled() const noexcept {
    const position at = claimed();
    if (state_->paused_at.load(ring::relaxed) == at) {
        return {stall::open_ticket, at};
    }
    if (rte_mempool* pool = driver_->pool(); pool != nullptr && is_empty(pool)) {
        return {stall::empty_pool, at};
    }
    return driver_->stalled();
}

}  // namespace tutti
