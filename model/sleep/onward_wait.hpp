// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstddef>

namespace tutti::model {

/// The mean time that packets wait after they are received, as for another thread to wake. That
/// part of the latency target is not the poller's to spend. Times are in nanoseconds.
///
/// Every access is relaxed and pairs with nothing: two threads at once lose at most one sample.
class onward_wait {
public:
    /// Takes in the wait of some packets, and has the planner deduct the mean from its target.
    void charge(auto& plans, double wait, std::size_t packets) noexcept {
        if (plans.all_poll()) {
            // The packets waited for the thread's own beat, which the plan has already allowed for.
            plans.deduct(0);
        } else if (wait > 0 || !plans.p99()) {  // The tail is made of packets that did wait.
            const double mean = note(wait, packets, plans.target(), plans.deducted());
            plans.deduct(std::min(mean, plans.target() / 2));
        }
    }

private:
    /// Returns what to deduct: `deducted` again, unless the mean has moved.
    double note(double wait, std::size_t packets, double target, double deducted) noexcept {
        const double mean =
            std::lerp(mean_.load(std::memory_order_relaxed), std::min(wait, stall * target),
                      std::min<double>(packets, most_weight) / memory_packets);
        mean_.store(mean, std::memory_order_relaxed);
        return std::abs(mean - deducted) < least_step * target ? deducted : mean;
    }

    static constexpr double memory_packets = 4096;
    static constexpr double most_weight = 32;  // So that no one hand-off sways the mean.
    static constexpr double stall = 2;  // In targets. Shorter sleeps would not mend a longer wait.
    static constexpr double least_step = 0.02;  // A new target makes the policy plan afresh.

    std::atomic<double> mean_{0};
};

}  // namespace tutti::model
