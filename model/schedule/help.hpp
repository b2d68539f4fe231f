// SPDX-License-Identifier: BSD-3-Clause
// When one thread asks for help, and whom it helps. lib/ring/help_board.hpp has the protocol.
//
// An owner that is behind first calls back the threads whose queues it holds, which keeps the order
// of each queue. Help by claims reorders, so a queue asks for it only when it is further behind,
// and only until it is next empty. If it keeps asking, its order is lost anyway, and
// the ask stands for a while. The plan may also have every ask stand, as a lone queue's does.
//
// An ask names a number of helpers, who are the threads that follow the queue's home. With very
// cheap packets, passing cache lines can cost more than a helper adds. That depends on the device
// and on where the cores are. So the owner of a queue that stays full works alone for a moment now
// and then, and compares. The cheapest packets get no help until their queue has stayed full.
#pragma once

#include <cmath>
#include <optional>

#include "model/schedule/duty.hpp"
#include "model/sleep/policy.hpp"

namespace tutti::model {

template <class Sync>
class help {
public:
    help(crew<Sync>& all, unsigned thread) noexcept
        : crew_{all}, thread_{thread}, others_{all.aim.threads - 1} {}

    /// Turns the plan's times into packets.
    void follow(const plan& wanted, double packet_cost) noexcept {
        const double cheapness = tuning::worth_moving / packet_cost;
        const double work = std::max(wanted.ask_above, tuning::least_ask * cheapness * cheapness);
        const double packets = std::clamp<double>(work / packet_cost, 1, wanted.alarm);
        most_alone_ = others_ > 0 ? static_cast<std::uint32_t>(packets) : whole_burst;
        run_to_ask_ = wanted.uncounted ? most_alone_ * runs_in_backlog(wanted) : UINT64_MAX;
    }

    /// The largest claim from a queue that does not ask.
    [[nodiscard]] std::uint32_t most_alone() const noexcept { return most_alone_; }

    /// How many more packets in a row would make that queue ask.
    [[nodiscard]] std::uint64_t until_ask(const own_queue& own) const noexcept {
        return run_to_ask_ - std::min(own.run, run_to_ask_);
    }

    /// Brings the board up to date. An ask that the last owner left becomes this one's to withdraw.
    void post(std::span<own_queue> queues, std::int64_t now, const plan& wanted) noexcept {
        helpers_ = wanted.all_poll ? others_ : helpers_;
        for (own_queue& own : queues) {
            if (std::exchange(own.asked, own.asks)) {
                own.standing.ended = now;
            } else if (own.asks) {
                own.standing.needed(now, wanted);
            }
            own.stands = wanted.shares_all || now < own.standing.until;
            set_ask(own, own.asks || own.stands || crew_.board.asked_by(own.index) > 0);
        }
    }

    /// Under the adaptive rule, helpers sleep when the owner does.
    void rest(std::span<own_queue> queues) noexcept {
        for (own_queue& own : queues) {
            if (own.asks && crew_.aim.rule == sleep_rule::adaptive) {
                set_ask(own, false);
            }
        }
    }

    void polled(own_queue& own, std::uint32_t packets, bool emptied) noexcept {
        own.run += packets;
        if (emptied) {
            longest_run_ = std::max(longest_run_, own.run);
            own.run = own.tried = own.alarms = own.depth = 0;
        }
        if (own.asks ? emptied && !own.stands : own.run >= run_to_ask_) [[unlikely]] {
            set_ask(own, !emptied);
        }
    }

    /// Since the last call.
    std::uint32_t take_longest_run() noexcept {
        return std::min<std::uint64_t>(std::exchange(longest_run_, 0), UINT32_MAX);
    }

    /// Looks at the thread's own queues, and asks or calls `at_least` helpers for each. Returns
    /// their total backlog, and the fill of the fullest.
    queue_depth look(policy_host auto& host, std::span<own_queue> queues, const plan& wanted,
                     double packet_cost, unsigned at_least) noexcept {
        // Where a device cannot count, a queue's backlog is guessed from how long the thread has
        // been busy, with that queue or with its others.
        std::uint64_t runs = 0;
        for (const own_queue& own : queues) {
            runs += wanted.uncounted ? own.run : 0;
        }
        queue_depth all;
        double kept = 0;  // The work on the queues that stay with this thread.
        for (own_queue& own : queues) {
            const queue_depth depth = host.depth(own.index);
            all = {all.packets + depth.packets, std::max(all.fill, depth.fill)};
            const double guess = own.run > 0 ? 1.0 * runs / runs_in_backlog(wanted) : 0;
            const double work = std::max<double>(depth.packets, guess) * packet_cost;
            const double alarm = std::max<double>(depth.fill, guess) / wanted.alarm;
            // A full burst is all the warning that a device with no count gives.
            const bool unknown = wanted.uncounted && own.run >= tuning::usual_burst;
            const std::uint32_t before = std::exchange(own.depth, depth.packets);
            const bool grows =
                before > 0 && work - before * packet_cost > tuning::check_period / 4.0;
            const bool too_much = kept + work > wanted.call_above || alarm > 1 || unknown || grows;
            if (kept > 0 && work > 0 && too_much && call(host, crew_.home_of(own.index))) {
                kept = 0;  // That thread takes this queue, and those that follow.
            }
            kept += work;
            const double each = own.stands ? wanted.call_above : wanted.ask_above;
            call_helpers(host, own, std::clamp<double>(work / each, at_least, others_), alarm > 1);
        }
        return all;
    }

    /// Decides how many helpers this thread's asks name, and begins and judges the trials without
    /// them. Call it at each check, with the time for each packet since the last one.
    ///
    /// A burst's work surely pays for `sure` helpers' claims. Where that is not all of them, the
    /// trials decide. Their verdict, `paying_`, keeps a fraction, so that it can creep back up.
    void try_alone(std::span<own_queue> queues, double pace, double packet_cost) noexcept {
        const bool behind = std::ranges::any_of(
            queues, [](const own_queue& own) { return own.run > 2 * tuning::usual_burst; });
        if (const double with_help = std::exchange(pace_with_help_, 0); with_help > 0 && pace > 0) {
            judge(with_help, pace);
            cost_alone_ = pace;
        } else if (behind && pace > 0) {
            cost_alone_ =
                helpers_ == 0 ? std::lerp(cost_alone_, pace, 0.25) : std::min(cost_alone_, pace);
        }
        // Contention can make a cheap packet look several times costlier, but only up to a point.
        const bool may_be_cheap = packet_cost < tuning::costliest_claim / 4;
        cost_alone_ = may_be_cheap ? std::min(cost_alone_, packet_cost) : packet_cost;
        const double sure = tuning::usual_burst * cost_alone_ / tuning::costliest_claim;
        const bool doubtful = crew_.aim.stand_aside && (may_be_cheap || sure < others_);
        const double hoped = sure < 1 && !has_tried_ ? tuning::helpers_at_first : paying_;
        const double allowed = doubtful ? std::min(std::max(hoped, sure), others_ + 0.9) : others_;
        for (own_queue& own : queues) {
            if ((own.run - own.tried) * packet_cost > tuning::trial_period) {
                own.tried = own.run;
                has_tried_ = true;
                pace_with_help_ = doubtful && others_ > 0 ? pace : 0;
                paying_ = doubtful ? allowed : paying_;
            }
        }
        helpers_ = is_on_trial() ? 0 : static_cast<unsigned>(allowed);
    }

    [[nodiscard]] bool is_on_trial() const noexcept { return pace_with_help_ > 0; }

    /// A queue that asks for this thread, which owns that many homes. Several take turns.
    [[nodiscard]] std::optional<unsigned> find(unsigned homes) noexcept {
        const unsigned threads = others_ + 1;
        const unsigned found = crew_.board.find(next_, [&](unsigned queue, unsigned helpers) {
            const unsigned ahead = (crew_.home_of(queue) + threads - thread_) % threads;
            return ahead >= homes &&
                   (threads - ahead <= helpers || helpers == crew_.board.everyone);
        });
        next_ = found + 1;
        return found != crew_.board.none ? std::optional{found} : std::nullopt;
    }

    /// Wakes the next thread, which takes its own queues or helps, and may wake the one after it.
    void call_next(policy_host auto& host) noexcept { call(host, (thread_ + 1) % (others_ + 1)); }

    /// For a thread that has woken. Returns whether it was called.
    [[nodiscard]] bool answer() noexcept { return crew_.board.answer(thread_); }

private:
    /// Where a device cannot count, the length of a run stands in for its backlog. A run that
    /// follows a sleep is several times the backlog that it began with.
    static std::uint64_t runs_in_backlog(const plan& wanted) noexcept {
        return wanted.spin ? 1 : tuning::run_per_backlog;
    }

    void set_ask(own_queue& own, bool asks) noexcept {
        own.asks = asks && others_ > 0;
        crew_.board.post(own.index, own.asks ? std::min(helpers_, crew_.board.everyone) : 0);
    }

    /// It calls `needed` at every look, since a helper sleeps whenever it finds the queue empty. An
    /// alarming ring gets one more each time.
    void call_helpers(policy_host auto& host, own_queue& own, unsigned needed,
                      bool alarm) noexcept {
        if (needed == 0 && !alarm) {
            return;
        }
        set_ask(own, true);
        const unsigned home = crew_.home_of(own.index);
        const auto call_nth = [&](unsigned nth) {
            call(host, (home + nth + (home == thread_ ? 1 : 0)) % (others_ + 1));
        };
        for (unsigned nth = 0; nth < std::min(needed, helpers_); ++nth) {
            call_nth(nth);
        }
        if (alarm && needed < helpers_) {
            call_nth(needed + own.alarms++ % (helpers_ - needed));
        }
    }

    /// False if that is this very thread.
    bool call(policy_host auto& host, unsigned thread) noexcept {
        if (thread != thread_ && crew_.board.call(thread)) {
            host.wake(thread);
        }
        return thread != thread_;
    }

    /// The helpers pay if, all together, they slow each packet by less than its own time.
    void judge(double with_help, double alone) noexcept {
        const bool pays = std::floor(paying_) * (with_help - alone) < alone;
        paying_ *= !pays         ? 1 / tuning::helpers_step
                   : paying_ < 1 ? tuning::helpers_retry
                                 : tuning::helpers_step;
        paying_ = std::min(paying_, others_ + 0.9);
    }

    crew<Sync>& crew_;
    const unsigned thread_;
    const unsigned others_;
    std::uint32_t most_alone_ = whole_burst;
    std::uint64_t run_to_ask_ = UINT64_MAX;
    std::uint64_t longest_run_ = 0;
    unsigned next_ = 0;              // Where find() goes on.
    unsigned helpers_ = others_;     // That this thread's asks name.
    double paying_ = others_ + 0.9;  // Helpers, by the trials.
    bool has_tried_ = false;
    double cost_alone_ = tuning::costliest_claim;  // Of a packet.
    double pace_with_help_ = 0;                    // During a trial.
};

}  // namespace tutti::model
