// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include <tutti/pollable.hpp>

#include "lib/ring/try_lock.hpp"
#include "model/sleep/policy.hpp"

namespace tutti::poll {

/// A poller's queues. One that is not concurrent() is used by one thread at a time, for its
/// backlog and its interrupt as well: few PMDs allow those beside a receive.
class queue_set {
public:
    /// Throws config_error.
    queue_set(const std::vector<pollable*>& queues, unsigned threads);

    [[nodiscard]] unsigned size() const noexcept { return entries_.size(); }
    [[nodiscard]] std::uint32_t smallest_ring() const noexcept { return smallest_ring_; }
    [[nodiscard]] double link_rate() const noexcept { return link_rate_; }
    [[nodiscard]] bool any_exclusive() const noexcept { return any_exclusive_; }
    [[nodiscard]] bool all_have_descriptors() const noexcept;
    [[nodiscard]] int descriptor(unsigned index) const noexcept {
        return entries_[index].queue->descriptor();
    }

    /// False if the queue is another thread's for now.
    [[nodiscard]] bool take(unsigned index) noexcept {
        return !entries_[index].exclusive || entries_[index].lock.take();
    }

    void give(unsigned index) noexcept {
        if (entries_[index].exclusive) {
            entries_[index].lock.give();
        }
    }

    [[nodiscard]] model::queue_depth depth(unsigned index) noexcept;
    [[nodiscard]] bool has_more(unsigned index) const noexcept {
        return !entries_[index].exclusive && entries_[index].queue->has_more();
    }

    [[nodiscard]] std::uint64_t overflowed() const noexcept;

    /// That of the first queue that has one.
    [[nodiscard]] stall stalled() const noexcept;
    [[nodiscard]] stall stalled(unsigned index) const noexcept {
        return entries_[index].queue->stalled();
    }

    /// A queue stays taken from a successful arm() until disarm().
    [[nodiscard]] bool arm(unsigned index) noexcept;
    void disarm(unsigned index) noexcept;

private:
    struct alignas(ring::cache_line) entry {
        pollable* queue = nullptr;
        std::uint32_t slots = 0;
        bool exclusive = false;
        ring::try_lock<> lock;
        // The last backlog read from an exclusive queue. Relaxed: an estimate, and nothing more.
        std::atomic<std::uint32_t> backlog{0};
    };

    static std::uint32_t backlog_of(entry& each) noexcept;

    std::vector<entry> entries_;
    std::uint32_t smallest_ring_ = UINT32_MAX;
    double link_rate_ = 0;  // Of the queue that can fill soonest, as if it had the smallest ring.
    bool any_exclusive_ = false;
};

}  // namespace tutti::poll
