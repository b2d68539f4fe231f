// SPDX-License-Identifier: BSD-3-Clause
// What one thread does next, under the adaptive, busy and fixed policies. next() is the whole
// choice.
//
// A round is one poll of each queue that the thread owns (duty.hpp). If those bring next to
// nothing, it ends with one claim from a queue that asks for help (help.hpp). Rounds repeat until
// one is empty, or a few in a row bring only a trickle. That ends the drain, and the thread then
// rests as the plan says (sleep/plan.hpp).
//
// A poll reads no clock. Every so many packets the thread makes a check instead: it renews its
// lease, looks at its backlog, calls for help if it is behind, and reports to the planner.
#pragma once

#include <tuple>

#include "model/schedule/drain_meter.hpp"
#include "model/schedule/help.hpp"
#include "model/sleep/sleeper.hpp"

namespace tutti::model {

template <class Sync = ring::native_sync>
class schedule {
public:
    schedule(crew<Sync>& all, unsigned thread, std::int64_t now)
        : crew_{all},
          plan_{controller{all.aim}.current()},
          duty_{all, thread, now},
          help_{all, thread},
          meter_{all.aim.threads, now},
          sleeper_{all.aim, thread} {
        duty_.join();
        std::ignore = help_.answer();  // A call from before its time would block later ones.
        renew_lease(now);
    }

    step next(policy_host auto& host) noexcept {
        if (resting_) {
            return rest(host.now());
        }
        for (;; round_ = {}) {
            if (meter_.check_due() || duty_.has_changed()) [[unlikely]] {
                check(host);
            }
            const std::span own = duty_.queues();
            if (round_.polls < own.size()) {
                return claim(host, own[round_.polls].index, &own[round_.polls]);
            }
            if (round_.polls == own.size() && is_small_round()) {
                if (const auto asking = help_.find(duty_.homes())) {
                    return claim(host, *asking, nullptr);
                }
            }
            if (round_.packets == 0 || is_trickle(host)) {
                return end_round(host);
            }
        }
    }

    void polled(policy_host auto& host, poll_result brought) noexcept {
        if (!std::exchange(chosen_, false)) [[unlikely]] {
            begin_unchosen_poll(host, brought.packets);
        }
        const bool full = meter_.add(brought);
        round_.polls += 1;
        round_.packets += brought.packets;
        round_.full |= full;
        got_packets_ = brought.packets > 0;
        const bool emptied = !full && !host.has_more(queue_);
        if (own_ != nullptr) {
            help_.polled(*own_, brought.packets, emptied);
        } else {
            has_helped_ |= got_packets_;
        }
        if (shares_) {
            meter_.size.finished(brought.packets, emptied);
        }
        drained_ += brought.packets;
        if (drained_ > surge_) [[unlikely]] {
            meter_.seen.surged += brought.packets;
            // Far more has come than the plan expected. A thread that covers for others wakes one
            // now, since its next check may be too late, and may find a device that cannot count.
            if (drained_ - brought.packets <= surge_ && duty_.homes() > 1) {
                help_.call_next(host);
            }
        }
    }

    /// Full polls that were made on the strength of a step's streak.
    void repeated(std::uint32_t polls, std::uint32_t each) noexcept {
        meter_.add_full(polls, each);
        own_->run += polls * each;
        drained_ += polls * each;
        meter_.seen.surged += drained_ > surge_ ? polls * each : 0;
        if (shares_) {
            meter_.size.finished(polls * each, false);
        }
    }

    void woke(policy_host auto& host, std::int64_t deadline) noexcept {
        const std::int64_t now = host.now();
        if (help_.answer()) {
            duty_.answer_call(now, plan_);
        } else if (!duty_.is_on() && crew_.leases.on_duty(now) > 0) {
            crew_.plans.consult(nullptr, plan_);
            if (!plan_.all_poll) {
                return;  // Taking over would move the work to a core with cold caches.
            }
        }
        duty_.join();
        begin_drain(now);
        const bool same_queues = !renew_lease(now);
        const sleeper::vacation ended = sleeper_.woke(now, deadline);
        const queue_depth depth =
            help_.look(host, duty_.queues(), plan_, meter_.packet_cost(), plan_.helpers);
        meter_.woke(host.now(), same_queues ? ended : sleeper::vacation{}, depth);
        meter_.seen.can_block = host.can_block();
    }

    /// Wake the other threads afterwards, so that one takes its queues.
    void leave(policy_host auto& host) noexcept { duty_.leave(host.now()); }

private:
    struct round {
        unsigned polls = 0;
        std::uint32_t packets = 0;
        bool full = false;  // Some poll was.
    };

    /// A claim from a queue that is shared leaves the others their part. Any other claim stops at
    /// the size whose filling shows that the queue needs help.
    step claim(policy_host auto& host, unsigned queue, own_queue* own) noexcept {
        chosen_ = true;
        queue_ = queue;
        own_ = own;
        shares_ = own == nullptr || own->asks;
        if (shares_) {
            shared_ = queue;
            helped_ = own == nullptr;
        }
        const auto backlog = [&] { return host.depth(queue).packets; };
        const std::uint32_t most = shares_ ? meter_.size.next(backlog) : help_.most_alone();
        return {step::kind::poll, own == nullptr, queue, most, streak()};
    }

    /// How many packets full polls can bring before this schedule would choose any differently. The
    /// exception is a thread's other queues, which are made to wait for a little work in each
    /// round.
    [[nodiscard]] std::uint32_t streak() const noexcept {
        if (own_ == nullptr || own_->run == 0) {
            return 0;  // A helper looks at the ask each time, and most polls are not full.
        }
        const std::size_t queues = duty_.queues().size();
        return std::min<std::uint64_t>(
            {meter_.until_check(), drained_ <= surge_ ? surge_ - drained_ : UINT32_MAX,
             shares_ ? meter_.size.until_resize() : help_.until_ask(*own_),
             queues > 1 ? meter_.little() / queues : UINT32_MAX});
    }

    /// A loop that is not ours polls whenever it likes, and each of its polls is a whole round.
    void begin_unchosen_poll(policy_host auto& host, std::uint32_t packets) noexcept {
        if (resting_ && packets > 0) {
            begin_drain(host.now());
        } else if (meter_.check_due()) {
            check(host);
        }
        own_ = !duty_.queues().empty() ? duty_.queues().data() : nullptr;
        shares_ = false;
        round_ = {.polls = static_cast<unsigned>(duty_.queues().size())};
    }

    /// Where a round takes longer than the gap between packets, it is never empty. The more queues
    /// it has, the more packets gather behind it.
    [[nodiscard]] bool is_small_round() const noexcept {
        return !round_.full && meter_.is_little(round_.packets / (1 + round_.polls / 4));
    }

    bool is_trickle(policy_host auto& host) noexcept {
        // One small round may be only the end of a staged burst, or of a lap of the ring.
        small_rounds_ =
            is_small_round() && crew_.aim.rule != sleep_rule::never ? small_rounds_ + 1 : 0;
        return small_rounds_ > 0 && small_rounds_ % tuning::small_rounds == 0 &&
               std::ranges::none_of(duty_.queues(),
                                    [&](const own_queue& own) { return waits(host, own.index); });
    }

    bool waits(policy_host auto& host, unsigned queue) noexcept {
        return host.has_more(queue) || !meter_.is_little(host.depth(queue).packets);
    }

    step end_round(policy_host auto& host) noexcept {
        round_ = {};
        const bool holds_packets = std::exchange(got_packets_, false);
        const std::int64_t now = host.now();
        meter_.mark(now);
        if (plan_.spin ? !meter_.check_due(now) : lingers(host, now)) {
            return {};
        }
        if (meter_.drained(now, plan_, help_.take_longest_run())) {
            sleeper_.found_packets();
        }
        if (upkeep(now)) {
            return {};  // It has inherited queues, and has yet to poll them.
        }
        duty_.resign_if_spare(now, plan_, meter_.work_so_far());
        resting_ = true;
        // The loop gets a turn first, to send what it holds. With pinned shards it also looks for
        // packets that another thread has handed it, which wakes no thread that is on duty.
        return holds_packets || crew_.aim.hands_over ? step{} : rest(now);
    }

    /// A shared queue looks empty while another thread is inside its PMD, so its owner makes sure.
    /// A helper stays until the ask is withdrawn. After a long drain it stays a moment more, since
    /// the owner may only be trying how fast it is alone.
    bool lingers(policy_host auto& host, std::int64_t now) noexcept {
        // A trickle on a helper's own queue must not keep it waiting on another's.
        last_help_ = std::exchange(has_helped_, false) ? now : last_help_;
        const std::int64_t last = helped_ ? last_help_ : meter_.last_packet();
        if (shared_ == none || now - last > tuning::longest_linger) {
            return false;
        }
        if (!helped_ || crew_.aim.rule == sleep_rule::fixed || plan_.all_poll) {
            return waits(host, shared_);
        }
        return crew_.board.asked_by(shared_) > 0 || now - meter_.began() > tuning::trial_period / 2;
    }

    step rest(std::int64_t now) noexcept {
        if (!duty_.is_on()) {
            return sleeper_.sleep_as_backup(now, plan_);
        }
        const step chosen = sleeper_.sleep(now, plan_, duty_.owns_all());
        if (chosen.what == step::kind::pause) {
            begin_drain(now);
        } else {
            help_.rest(plan_.all_poll ? std::span<own_queue>{} : duty_.queues());
            duty_.promise(now, chosen.until + plan_.grace);
        }
        return chosen;
    }

    void begin_drain(std::int64_t now) noexcept {
        resting_ = false;
        drained_ = 0;
        surge_ = 1 + static_cast<std::uint64_t>(plan_.surge / meter_.packet_cost());
        round_ = {};
        small_rounds_ = 0;
        shared_ = none;
        last_help_ = now;
        meter_.begin(now);
    }

    [[gnu::noinline]] void check(policy_host auto& host) noexcept {
        const std::int64_t now = host.now();
        meter_.mark(now);
        if (crew_.aim.rule != sleep_rule::never) {
            meter_.saw(now, help_.look(host, duty_.queues(), plan_, meter_.packet_cost(), 0),
                       plan_);
        }
        upkeep(now);
    }

    /// Returns whether the thread's queues have changed.
    bool upkeep(std::int64_t now) noexcept {
        help_.try_alone(duty_.queues(), meter_.time_since_check(now), meter_.packet_cost());
        meter_.report(now, !plan_.spin,
                      [&](const observation& seen) { return crew_.plans.consult(&seen, plan_); });
        return renew_lease(now);
    }

    bool renew_lease(std::int64_t now) noexcept {
        help_.follow(plan_, meter_.packet_cost());
        const std::int64_t period = meter_.plan_check(now, plan_, crew_.aim, help_.is_on_trial());
        const double claim =
            std::min(help_.most_alone(), tuning::usual_burst) * meter_.packet_cost();
        duty_.promise(now, now + 2 * period + static_cast<std::int64_t>(claim) + plan_.grace);
        const bool changed = duty_.survey(now);
        own_ = changed ? nullptr : own_;
        help_.post(duty_.queues(), now, plan_);
        return changed;
    }

    static constexpr unsigned none = ~0U;

    crew<Sync>& crew_;
    round round_;
    bool resting_ = false;
    bool got_packets_ = false;  // In the last poll, so the loop needs a turn before a sleep.

    // The poll that next() last chose.
    bool chosen_ = false;  // It has yet to be reported.
    unsigned queue_ = 0;
    bool shares_ = false;       // Other threads are claiming from that queue too.
    own_queue* own_ = nullptr;  // Null if the queue is another thread's.

    // This drain.
    unsigned shared_ = none;   // The last queue that the thread has shared.
    bool helped_ = false;      // That queue was another thread's.
    bool has_helped_ = false;  // Help has brought packets since last_help_.
    std::int64_t last_help_ = 0;
    std::uint64_t drained_ = 0;         // Packets in this drain.
    std::uint64_t surge_ = UINT64_MAX;  // More than these are a surge.
    unsigned small_rounds_ = 0;

    plan plan_;
    duty<Sync> duty_;
    help<Sync> help_;
    drain_meter meter_;
    sleeper sleeper_;
};

}  // namespace tutti::model
