// SPDX-License-Identifier: BSD-3-Clause
// Shares one controller among the threads, behind a try-lock. A thread that does not get the lock
// keeps its counts for later and goes on with its last copy of the plan. So a thread that stalls
// with the lock holds up only the estimates.
#pragma once

#include <algorithm>
#include <atomic>
#include <utility>

#include "lib/ring/try_lock.hpp"
#include "model/sleep/controller.hpp"

namespace tutti::model {

/// The atomics are relaxed and pair with nothing: none of them publishes other data.
template <class Sync = ring::native_sync>
class planner {
public:
    explicit planner(const goal& aim) noexcept
        : adaptive_{aim.rule == sleep_rule::adaptive},
          controller_{aim},
          followed_{aim.target},
          target_{aim.target},
          p99_{aim.p99} {
        publish();
    }

    /// Hands `seen`, if any, to the controller and updates `mine`. False if another thread has it.
    bool consult(const observation* seen, plan& mine) noexcept {
        if (!adaptive_ || !lock_.take()) {
            return !adaptive_;  // The other rules have one plan for good.
        }
        const double before = std::exchange(followed_, target());
        const bool retargeted = before != followed_ || p99() != controller_.aim().p99;
        if (retargeted) {
            controller_.set_target(followed_, p99());
        }
        const double left =
            std::max(followed_ - deducted(), followed_ * (1 - tuning::most_deducted));
        const double wakeup = wakeup_.load(relaxed);
        const bool adjusted =
            left != controller_.aim().target || wakeup != controller_.aim().wakeup;
        if (adjusted) {
            controller_.adjust(left, wakeup);
        }
        if ((seen != nullptr && controller_.observe(*seen)) || retargeted || adjusted) {
            publish();
        }
        mine = controller_.current();
        lock_.give();
        return true;
    }

    void set_target(double target, bool p99) noexcept {
        p99_.store(p99, relaxed);
        target_.store(target, relaxed);
    }

    /// Takes this much off the target, up to a point, for a wait that comes after the drain.
    void deduct(double wait) noexcept {
        if (wait != deducted()) {
            deducted_.store(wait, relaxed);
        }
    }

    void set_wakeup(double time) noexcept { wakeup_.store(time, relaxed); }

    [[nodiscard]] double target() const noexcept { return target_.load(relaxed); }
    [[nodiscard]] double deducted() const noexcept { return deducted_.load(relaxed); }
    [[nodiscard]] bool p99() const noexcept { return p99_.load(relaxed); }
    [[nodiscard]] double load() const noexcept { return load_.load(relaxed); }
    [[nodiscard]] std::int64_t vacation() const noexcept { return vacation_.load(relaxed); }
    [[nodiscard]] bool spins() const noexcept { return adaptive_ && vacation() == 0; }
    [[nodiscard]] bool blocks() const noexcept { return blocks_.load(relaxed); }
    [[nodiscard]] bool all_poll() const noexcept { return all_poll_.load(relaxed); }
    [[nodiscard]] verdict so_far() const noexcept { return verdict_.load(relaxed); }

private:
    static constexpr auto relaxed = std::memory_order_relaxed;

    void publish() noexcept {
        const plan& now = controller_.current();
        load_.store(now.load, relaxed);
        vacation_.store(now.spin ? 0 : now.vacation, relaxed);
        blocks_.store(now.block, relaxed);
        all_poll_.store(now.all_poll, relaxed);
        verdict_.store(controller_.so_far(), relaxed);
    }

    const bool adaptive_;
    ring::try_lock<Sync> lock_;
    controller controller_;       // Under the lock.
    double followed_;             // Under the lock: the user's target, as last seen.
    std::atomic<double> target_;  // This and the next three are written by any thread.
    std::atomic<double> deducted_{0};
    std::atomic<double> wakeup_{0};
    std::atomic<bool> p99_;
    std::atomic<double> load_;  // This and the rest are written under the lock.
    std::atomic<std::int64_t> vacation_;
    std::atomic<bool> blocks_;
    std::atomic<bool> all_poll_;
    std::atomic<verdict> verdict_;
    static_assert(std::atomic<verdict>::is_always_lock_free);
};

}  // namespace tutti::model
