// SPDX-License-Identifier: BSD-3-Clause
// A NIC's ring with the clock as its producer.
//
// Arming a slot gives it the feed's next packet, and the slot is complete once the clock passes
// that packet's due time. So there is no producer thread, and a slow receiver cannot slow the
// offered load. A packet that is already overdue when a slot frees up found the ring full, and is
// dropped, as a NIC would have dropped it.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <utility>

#include <tutti/replay.hpp>

#include "drivers/replay/feed.hpp"
#include "lib/base/clock.hpp"
#include "lib/ring/sync.hpp"
#include "lib/stats/counter.hpp"

namespace tutti::replay {

/// Satisfies ring::rx_ring. Its slots are relaxed atomics because a scan may race with arm(); the
/// claim protocol's [posted] and [claimed] order them.
template <feed Feed>
class timed_ring {
public:
    using entry = scheduled;

    timed_ring(Feed feed, const replay_options& options)
        : mask_{options.slots - 1},
          saturate_{options.saturate},
          last_ns_{options.duration.count() > 0
                       ? std::min<std::int64_t>(options.duration.count(), never)
                       : never},
          clock_{options.clock != nullptr ? options.clock : now_ns},
          slots_{std::make_unique<slot[]>(options.slots)},
          feed_{std::move(feed)} {}

    std::uint32_t ready(position at, std::uint32_t most) const noexcept {
        if (saturate_ || most == 0) {
            return most;
        }
        const std::int64_t now = elapsed_ns();
        std::uint32_t count = 0;
        while (count < most && slot_at(at + count).due_ns.load(ring::relaxed) <= now) {
            ++count;
        }
        return count;
    }

    void read(position at, std::span<scheduled> out) const noexcept {
        for (scheduled& packet : out) {
            const slot& from = slot_at(at++);
            packet = {from.due_ns.load(ring::relaxed), from.token.load(ring::relaxed)};
        }
    }

    std::uint32_t arm(position at, std::uint32_t most) noexcept {
        if (end_.load(ring::relaxed) != endless) {
            return 0;
        }
        if (!saturate_) {
            overflowed_.add(feed_.skip_before(std::min(elapsed_ns(), last_ns_ + 1)));
        }
        bool timed_out = saturate_ && last_ns_ != never && elapsed_ns() > last_ns_;
        std::uint32_t armed = 0;
        bool starved = false;
        while (armed < most && !starved && !timed_out) {
            std::array<scheduled, 64> next;
            const auto wanted =
                std::span{next}.first(std::min<std::size_t>(most - armed, next.size()));
            const auto given = wanted.first(feed_.next(wanted));
            const std::uint32_t in_time = store(at + armed, given);
            armed += in_time;
            timed_out = in_time < given.size();
            starved = given.size() < wanted.size();
        }
        // A feed with nothing to give must not keep the run going past its time.
        timed_out = timed_out || (starved && last_ns_ != never && elapsed_ns() > last_ns_);
        if (timed_out || (starved && feed_.ended())) {
            lingers_ = timed_out;
            // [end] Release; pairs with ended_at(), which reads lingers_.
            end_.store(at + armed, std::memory_order_release);
        }
        return armed;
    }

    void publish(position /*posted*/) const noexcept {}

    /// Asking this first spares a look at the claims' cache line. Relaxed: ended_at() reads it
    /// again.
    [[nodiscard]] bool has_end() const noexcept { return end_.load(ring::relaxed) != endless; }

    /// Whether the run is over once `claimed` is reached. One cut short by its duration lasts it.
    [[nodiscard]] bool ended_at(position claimed) const noexcept {
        // [end] Acquire; pairs with arm().
        return end_.load(std::memory_order_acquire) == claimed &&
               (!lingers_ || elapsed_ns() >= last_ns_);
    }

    /// The ring's time stands still while it is stopped. No thread may be using it during these.
    void start() noexcept {
        origin_ns_ = clock_() - stopped_at_ns_;
        running_ = true;
    }

    void stop() noexcept {
        stopped_at_ns_ = elapsed_ns();
        running_ = false;
    }

    [[nodiscard]] bool running() const noexcept { return running_; }
    [[nodiscard]] bool saturated() const noexcept { return saturate_; }
    [[nodiscard]] std::uint32_t slots() const noexcept { return mask_ + 1; }
    [[nodiscard]] std::int64_t origin_ns() const noexcept { return origin_ns_; }
    [[nodiscard]] std::uint64_t overflowed() const noexcept { return overflowed_.get(); }
    [[nodiscard]] Feed& source() noexcept { return feed_; }

private:
    struct slot {
        std::atomic<std::int64_t> due_ns;
        std::atomic<std::uint64_t> token;
    };

    static constexpr std::int64_t never = INT64_MAX - 1;
    static constexpr position endless = UINT64_MAX;

    slot& slot_at(position at) const noexcept { return slots_[at & mask_]; }

    std::int64_t elapsed_ns() const noexcept {
        return running_ ? clock_() - origin_ns_ : stopped_at_ns_;
    }

    /// Stores the packets that are due within the run, and returns how many those are.
    std::uint32_t store(position at, std::span<scheduled> packets) noexcept {
        std::size_t in_time = packets.size();
        while (!saturate_ && in_time > 0 && packets[in_time - 1].due_ns > last_ns_) {
            --in_time;
        }
        for (const scheduled& packet : packets.first(in_time)) {
            slot& to = slot_at(at++);
            to.due_ns.store(packet.due_ns, ring::relaxed);
            to.token.store(packet.token, ring::relaxed);
        }
        if (in_time < packets.size()) {
            feed_.close(packets.subspan(in_time));
        }
        return in_time;
    }

    // Fixed while the ring runs, but for the one store that ends it.
    const std::uint32_t mask_;
    const bool saturate_;
    const std::int64_t last_ns_;
    std::int64_t (*const clock_)() noexcept;
    const std::unique_ptr<slot[]> slots_;
    bool running_ = false;
    std::int64_t origin_ns_ = 0;
    std::int64_t stopped_at_ns_ = 0;
    std::atomic<position> end_{endless};
    bool lingers_ = false;

    // Written by the refiller. A feed keeps what open() reads on a line apart from its cursor.
    alignas(ring::cache_line) stats::counter overflowed_;
    alignas(ring::cache_line) Feed feed_;
};

}  // namespace tutti::replay
