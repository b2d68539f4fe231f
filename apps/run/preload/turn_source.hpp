// SPDX-License-Identifier: BSD-3-Clause
// Which real queue one of the program's queues claims from next.
//
// Its pacer decides. But the lcore sleeps elsewhere, and the pacer knows nothing of that. It would
// take the sleep for the cost of the next packet, and it keeps its queues until its lease lapses,
// which may be several beats later. So after a sleep the pacer is first told of an empty round. And
// before an lcore finds the port idle, it polls the queues that nobody has looked at for a while.
#pragma once

#include <atomic>
#include <span>
#include <utility>

#include <tutti/driver.hpp>
#include <tutti/poller.hpp>

#include "lib/base/clock.hpp"
#include "lib/poll/borrowed/loop.hpp"

namespace tutti::preload {

/// When a real queue's own lcore last found the port idle. Relaxed: a hint, which pairs with
/// nothing.
struct alignas(ring::cache_line) last_look {
    static constexpr std::int64_t busy = INT64_MAX;  ///< It has had packets since.

    std::atomic<std::int64_t> at_ns{0};
};

class turn_source {
public:
    /// `looks` has an entry for each real queue.
    turn_source(poller& homes, unsigned index, std::span<last_look> looks)
        : pace{homes, index}, looks_{looks}, own_{index < looks.size() ? &looks[index] : nullptr} {}

    /// False when the port is idle. Report each poll to `pace`.
    [[nodiscard]] turn next() noexcept {
        if (const std::uint64_t sleeps = sleeps_so_far();
            std::exchange(sleeps_, sleeps) != sleeps) {
            wake_pacer();
        }
        if (unswept_ == 0) [[likely]] {
            const turn chosen = pace.choose();
            if (chosen || idle_rounds_++ % sweep_period != 0) {
                return chosen;
            }
            begin_sweep();
        }
        return sweep();
    }

    [[nodiscard]] bool has_a_real_queue() const noexcept { return own_ != nullptr; }

    void found_packets() noexcept {
        idle_rounds_ = 0;
        if (own_ != nullptr && own_->at_ns.load(ring::relaxed) != last_look::busy) {
            own_->at_ns.store(last_look::busy, ring::relaxed);
        }
    }

    pacer pace;

private:
    // An lcore that spins looks again in far less time than makes it seem asleep.
    static constexpr unsigned sweep_period = 32;  // In idle rounds.
    static constexpr std::int64_t asleep_after_ns = 10'000;

    void wake_pacer() noexcept {
        while (pace.choose()) {
            pace.pace(0);
        }
        idle_rounds_ = 0;
    }

    void begin_sweep() noexcept {
        began_ns_ = now_ns();
        unswept_ = looks_.size() + 1;
        if (own_ != nullptr) {
            own_->at_ns.store(began_ns_, ring::relaxed);
        }
    }

    turn sweep() noexcept {
        while (--unswept_ > 0) {
            if (looks_[unswept_ - 1].at_ns.load(ring::relaxed) < began_ns_ - asleep_after_ns) {
                swept_any_ = true;
                return {unswept_ - 1, max_burst};
            }
        }
        // A poll that the pacer did not choose is a round to it, which this ends.
        return std::exchange(swept_any_, false) ? pace.choose() : turn{};
    }

    const std::span<last_look> looks_;
    last_look* const own_;  // Null for a view that is not its real queue's first.
    std::uint64_t sleeps_ = 0;
    unsigned idle_rounds_ = 0;
    unsigned unswept_ = 0;  // One more than the queues that the sweep has yet to consider.
    bool swept_any_ = false;
    std::int64_t began_ns_ = 0;
};

}  // namespace tutti::preload
