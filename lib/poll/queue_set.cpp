// SPDX-License-Identifier: BSD-3-Clause
#include "lib/poll/queue_set.hpp"

#include <algorithm>
#include <string>

#include <tutti/error.hpp>

#include "model/sleep/tuning.hpp"

namespace tutti::poll {

queue_set::queue_set(const std::vector<pollable*>& queues, unsigned threads)
    : entries_(queues.size()) {
    if (queues.empty()) {
        throw config_error("a poller was given 0 queues; give it at least one");
    }
    for (std::size_t index = 0; index < queues.size(); ++index) {
        entry& each = entries_[index];
        each.queue = queues[index];
        each.slots = each.queue == nullptr ? 0 : each.queue->slots();
        if (each.slots == 0) {
            throw config_error("the poller's queue " + std::to_string(index) +
                               " is null or has 0 slots; set it up before the poller");
        }
        each.exclusive = threads > 1 && !each.queue->concurrent();
        any_exclusive_ = any_exclusive_ || each.exclusive;
        smallest_ring_ = std::min(smallest_ring_, each.slots);
    }
    for (const entry& each : entries_) {
        const double rate = each.queue->peak_rate();
        const double known = rate > 0 ? rate : model::tuning::assumed_link;
        link_rate_ = std::max(link_rate_, known * smallest_ring_ / each.slots);
    }
}

bool queue_set::all_have_descriptors() const noexcept {
    return std::all_of(entries_.begin(), entries_.end(),
                       [](const entry& each) { return each.queue->descriptor() >= 0; });
}

std::uint32_t queue_set::backlog_of(entry& each) noexcept {
    if (!each.exclusive) {
        return each.queue->backlog();
    }
    if (each.lock.take()) {
        each.backlog.store(each.queue->backlog(), ring::relaxed);
        each.lock.give();
    }
    return each.backlog.load(ring::relaxed);
}

model::queue_depth queue_set::depth(unsigned index) noexcept {
    const std::uint32_t packets = backlog_of(entries_[index]);
    const std::uint64_t fill = std::uint64_t{packets} * smallest_ring_ / entries_[index].slots;
    return {packets, static_cast<std::uint32_t>(fill)};
}

std::uint64_t queue_set::overflowed() const noexcept {
    std::uint64_t sum = 0;
    for (const entry& each : entries_) {
        sum += each.queue->overflowed();
    }
    return sum;
}

stall queue_set::stalled() const noexcept {
    for (const entry& each : entries_) {
        if (const stall found = each.queue->stalled(); found.why != stall::none) {
            return found;
        }
    }
    return {};
}

bool queue_set::arm(unsigned index) noexcept {
    if (!take(index)) {
        return false;
    }
    const bool armed = entries_[index].queue->arm();
    if (!armed) {
        give(index);
    }
    return armed;
}

void queue_set::disarm(unsigned index) noexcept {
    entries_[index].queue->disarm();
    give(index);
}

}  // namespace tutti::poll
