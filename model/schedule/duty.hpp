// SPDX-License-Identifier: BSD-3-Clause
// Which queues one thread owns. lib/ring/leases.hpp has the protocol.
//
// A thread comes on duty when it is called for help, or when it finds that nobody is. It resigns
// once more threads are on duty than the plan wants awake, and is then a backup.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "lib/ring/help_board.hpp"
#include "lib/ring/leases.hpp"
#include "model/sleep/planner.hpp"

namespace tutti::model {

/// What the threads of one poller share.
template <class Sync = ring::native_sync>
struct crew {
    explicit crew(const goal& aim)
        : aim{aim}, leases{aim.threads}, board{aim.queues, aim.threads}, plans{aim} {}

    [[nodiscard]] unsigned home_of(unsigned queue) const noexcept { return queue % aim.threads; }

    const goal aim;
    ring::leases<Sync> leases;
    ring::help_board<Sync> board;
    alignas(ring::cache_line) planner<Sync> plans;
};

/// Something that is kept up for longer each time that it is needed again soon after it ended.
struct persistence {
    void needed(std::int64_t now, const plan& wanted) noexcept {
        length = now - ended < wanted.recall_window
                     ? std::min(4 * length + wanted.recall_window, tuning::longest_stay)
                     : 0;
        until = now + length;
    }

    std::int64_t ended = 0;
    std::int64_t length = 0;
    std::int64_t until = 0;
};

/// A queue, as its owner knows it.
struct own_queue {
    unsigned index = 0;
    bool asks = false;        ///< For help.
    bool asked = false;       ///< At the last check.
    bool stands = false;      ///< The ask does, even when the queue is empty.
    unsigned alarms = 0;      ///< Since it was last empty.
    std::uint32_t depth = 0;  ///< At the last look, if it has not been empty since.
    std::uint64_t run = 0;    ///< Packets that the owner has taken since it was last empty.
    std::uint64_t tried = 0;  ///< The run at the last trial without help.
    persistence standing;
};

template <class Sync>
class duty {
public:
    duty(crew<Sync>& all, unsigned thread, std::int64_t now)
        : crew_{all}, thread_{thread}, work_at_{now} {
        queues_.reserve(all.aim.queues);
    }

    /// Those of its own home come first, and then each later home's.
    [[nodiscard]] std::span<own_queue> queues() noexcept { return queues_; }
    [[nodiscard]] std::span<const own_queue> queues() const noexcept { return queues_; }
    [[nodiscard]] bool owns_all() const noexcept { return queues_.size() == crew_.aim.queues; }
    [[nodiscard]] unsigned homes() const noexcept { return tenure_.homes; }
    [[nodiscard]] bool is_on() const noexcept { return on_; }
    [[nodiscard]] bool has_changed() const noexcept {
        return crew_.leases.changes() != tenure_.changes && on_;
    }

    /// It takes effect with the next promise() and survey().
    void join() noexcept { on_ = true; }

    /// The plan knows only the total load, and not how it falls on the queues. So a thread that is
    /// called back soon after it resigned stays for longer each time.
    void answer_call(std::int64_t now, const plan& wanted) noexcept {
        if (!on_) {
            stay_.needed(now, wanted);
            work_at_ = now;
        }
        join();
    }

    /// To be back by that time.
    void promise(std::int64_t now, std::int64_t until) noexcept {
        if (on_) {
            crew_.leases.renew(thread_, now, until);
        }
    }

    /// Returns whether queues() has changed.
    bool survey(std::int64_t now) noexcept {
        if (!on_ || (now < tenure_.until && !has_changed())) {
            return false;
        }
        const unsigned before = std::exchange(tenure_, crew_.leases.survey(thread_, now)).homes;
        // A thread that wakes early shortens its lease, and tells nobody.
        tenure_.until = std::min(tenure_.until, now + tuning::longest_check);
        if (tenure_.homes == before) {
            return false;
        }
        queues_.clear();
        for (unsigned home = thread_; home < thread_ + tenure_.homes; ++home) {
            for (unsigned queue = crew_.home_of(home); queue < crew_.aim.queues;
                 queue += crew_.aim.threads) {
                queues_.push_back({queue});
            }
        }
        return true;
    }

    /// A thread with no queue has nothing to wake for. It is called when it is needed. Any other
    /// resigns only if it is less than half as busy as a thread may be, so that its work fits
    /// beside as much again.
    void resign_if_spare(std::int64_t now, const plan& wanted, double work) noexcept {
        const bool idle = queues_.empty() && !wanted.spin;
        if (!on_ || crew_.aim.rule != sleep_rule::adaptive || owns_all() || wanted.all_poll ||
            (now < stay_.until && !idle)) {
            return;
        }
        stay_.until = now + wanted.recall_window;
        const double load = (work - std::exchange(work_, work)) /
                            static_cast<double>(now - std::exchange(work_at_, now) + 1);
        const unsigned keep = idle ? 1 : wanted.awake;
        if ((idle || 2 * load < tuning::load_per_thread) && crew_.leases.on_duty(now) > keep &&
            crew_.leases.resign(thread_, now, keep)) {
            on_ = false;
            stay_.ended = now;
            tenure_ = {};
            queues_.clear();
        }
    }

    void leave(std::int64_t now) noexcept { crew_.leases.resign(thread_, now, 0); }

private:
    crew<Sync>& crew_;
    const unsigned thread_;
    bool on_ = false;
    typename ring::leases<Sync>::tenure tenure_;
    std::vector<own_queue> queues_;
    persistence stay_;
    double work_ = 0;  // That the thread had done when it last thought of resigning.
    std::int64_t work_at_;
};

}  // namespace tutti::model
