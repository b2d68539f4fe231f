// SPDX-License-Identifier: BSD-3-Clause
// The feedback loop of the adaptive policy. The estimator turns the threads' observations into
// estimates, make_plan() turns those into a plan, and the judge says how well the plans have done.
#pragma once

#include "model/sleep/verdict.hpp"

namespace tutti::model {

class controller {
public:
    explicit controller(const goal& aim) noexcept : goal_{aim} { replan(); }

    /// Returns whether the plan was made anew, which happens about once a millisecond.
    bool observe(const observation& seen) noexcept {
        const auto closed = estimator_.observe(seen, goal_, plan_);
        if (closed) {
            judge_.add(*closed, goal_, estimator_.current(), plan_);
        }
        const bool overrun = !plan_.spin && plan_.vacation > guard(goal_, estimator_.current());
        if (closed || overrun) {
            replan();
        }
        return closed || overrun;
    }

    void set_target(double target, bool p99) noexcept {
        goal_.p99 = p99;
        goal_.target = target;
        judge_ = {};
        replan();
    }

    /// Changes how much of the user's target the plan may spend, and the time allowed for waking
    /// from a block. The verdict is not reset, since the user's target is the same.
    void adjust(double target, double wakeup) noexcept {
        goal_.target = target;
        goal_.wakeup = wakeup;
        replan();
    }

    [[nodiscard]] const plan& current() const noexcept { return plan_; }
    [[nodiscard]] verdict so_far() const noexcept { return judge_.current(goal_, plan_); }
    [[nodiscard]] const goal& aim() const noexcept { return goal_; }

private:
    void replan() noexcept { plan_ = make_plan(goal_, estimator_.current(), plan_); }

    goal goal_;
    estimator estimator_;
    judge judge_;
    plan plan_;
};

}  // namespace tutti::model
