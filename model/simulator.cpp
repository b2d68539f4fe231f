// SPDX-License-Identifier: BSD-3-Clause
#include "model/simulator.hpp"

#include <algorithm>
#include <bit>
#include <deque>
#include <stdexcept>
#include <string>

#include "model/schedule/schedule.hpp"
#include "model/simulated_intake.hpp"
#include "model/sleep/metronome.hpp"
#include "model/sleep/onward_wait.hpp"

namespace tutti::model {
namespace {

constexpr double second = 1e9;

struct thread {
    enum class doing { working, idling, sleeping, blocked, waking };

    doing state = doing::working;
    double due = 0;  // When it next acts.
    double round_began = 0;
    double asleep_since = 0;
    double next_preemption = never;
    std::int64_t deadline = roused;  // Of this sleep.
    std::int64_t timer_ahead = 0;    // The deadline that it has announced.
    bool timer_was_set = false;      // For this sleep.
    bool called = false;             // While it was awake, so that its next sleep is skipped.
    unsigned idle_rounds = 0;
    double handed_at = never;  // When another thread last filled its pinned shard.
};

/// Under RSS each thread is a team. Its queue n is then the nth of those whose home it is.
unsigned teams_in(const scenario& setup) {
    return setup.share == sharing::rss ? setup.aim.threads : 1;
}

/// The threads, the kernel and the clock: the host of every policy.
class world {
public:
    explicit world(const scenario& setup)
        : setup_{setup},
          end_{setup.warm_up + setup.duration},
          arrivals_{setup.offered, setup.seed},
          random_{~setup.seed},
          tally_{setup},
          intake_{setup, tally_, random_},
          threads_(setup.aim.threads),
          awake_{setup.aim.threads} {
        acting = {};
        for (thread& each : threads_) {
            each.due = random_.uniform() * 1000;
            each.next_preemption = preemption_after(0);
        }
    }

    // A policy's clock starts well above 0, as a real one does.
    [[nodiscard]] std::int64_t now() const noexcept { return std::llround(now_ + second); }
    [[nodiscard]] bool can_block() const noexcept { return setup_.has_interrupt; }

    [[nodiscard]] static bool has_more(unsigned /*queue*/) noexcept { return false; }

    [[nodiscard]] queue_depth depth(unsigned queue) const noexcept {
        const std::uint32_t packets = intake_.backlog(ring_of(queue));
        return {packets, packets};
    }

    void wake(unsigned index) noexcept {
        thread& theirs = threads_[index];
        if (theirs.state == thread::doing::sleeping || theirs.state == thread::doing::blocked) {
            theirs.deadline = roused;
            acting.owed += setup_.host.rouse_cost;
            leave_sleep(theirs);
            theirs.due += setup_.host.rouse_delay;
        } else {
            theirs.called = theirs.state != thread::doing::waking;
        }
    }

    /// Runs until `until`, or the end. There is one policy for each thread.
    template <class Policy>
    void run(std::vector<Policy>& policies, double until = never) {
        for (;;) {
            const auto first = std::min_element(threads_.begin(), threads_.end(),
                                                [](auto& a, auto& b) { return a.due < b.due; });
            now_ = std::min({first->due, until, end_});
            admit();
            if (now_ < first->due) {
                return;
            }
            act(*first, policies[first - threads_.begin()]);
        }
    }

    outcome finish() {
        outcome result = tally_.finish();
        result.waiting = result.offered - result.delivered - result.dropped;
        result.cpu_cores = cpu_ / setup_.duration;
        result.wakeups_per_second = wakeups_ / setup_.duration * second;
        result.mean_vacation = vacations_ > 0 ? vacation_sum_ / vacations_ : 0;
        return result;
    }

    /// Set it if the team has pinned shards.
    crew<simulated_sync>* pinned_team = nullptr;

private:
    [[nodiscard]] static unsigned actor() noexcept { return std::countr_zero(acting.bit); }

    /// The ring that the acting thread's team knows by that number.
    [[nodiscard]] unsigned ring_of(unsigned queue) const noexcept {
        return queue * teams_ + actor() % teams_;
    }

    void admit() {
        for (; arrivals_.next() <= now_; arrivals_.advance()) {
            last_news_ = arrivals_.next();
            intake_.arrive(last_news_);
        }
    }

    template <class Policy>
    void act(thread& self, Policy& policy) {
        if (self.state == thread::doing::sleeping || self.state == thread::doing::blocked) {
            return leave_sleep(self);
        }
        acting = {std::uint64_t{1} << (&self - threads_.data()), now_, setup_.host.line_transfer};
        if (self.state == thread::doing::waking) {
            count_wakeup();
            policy.woke(*this, self.deadline);
        }
        hand_over(intake_.complete(actor()) & ~acting.bit);
        if (!serve_shard(self)) {
            follow(self, policy);
        }
        if (acting.stirred) {
            stir();
        }
    }

    /// As poller::wake_thread(), it leaves a thread that keeps a beat of its own asleep.
    void hand_over(std::uint64_t to_threads) noexcept {
        for (; to_threads != 0; to_threads &= to_threads - 1) {
            const unsigned index = std::countr_zero(to_threads);
            threads_[index].handed_at = now_;
            if (pinned_team == nullptr || !pinned_team->plans.all_poll() ||
                !pinned_team->leases.runs(index, now())) {
                wake(index);
            }
        }
    }

    /// As in the worker, a thread asks its policy only when no shard has anything for it.
    bool serve_shard(thread& self) {
        const std::optional burst = intake_.take(actor());
        if (burst) {
            const double handed_at = std::exchange(self.handed_at, never);
            if (pinned_team != nullptr) {
                onward_.charge(pinned_team->plans, std::max(0.0, now_ - handed_at),
                               burst->brought.packets);
            }
            self.state = thread::doing::working;
            self.idle_rounds = 0;
            spend(self, burst->time);
        }
        return burst.has_value();
    }

    template <class Policy>
    void follow(thread& self, Policy& policy) {
        step next = policy.next(*this);
        if (std::exchange(self.state, thread::doing::working) == thread::doing::idling) {
            // The last of the rounds that it skipped, so that it knows them to have been idle.
            for (; next.what == step::kind::poll; next = policy.next(*this)) {
                policy.polled(*this, {0, setup_.burst});
            }
            acting.owed = 0;
            next = next.what == step::kind::pause ? policy.next(*this) : next;
        }
        if (next.what == step::kind::poll) {
            poll(self, policy, next);
        } else if (next.what == step::kind::pause) {
            end_round(self);
        } else {
            enter_sleep(self, next);
        }
    }

    /// As in the worker, the policy hears of a claim before its packets are worked on.
    template <class Policy>
    void poll(thread& self, Policy& policy, const step& chosen) {
        const simulated_intake::task claim = intake_.claim(
            actor(), ring_of(chosen.queue), setup_.fair_claims ? chosen.most : whole_burst);
        policy.polled(*this, claim.brought);
        self.idle_rounds = claim.brought.packets > 0 ? 0 : self.idle_rounds;
        tally_.counts.helped += chosen.helps ? claim.brought.packets : 0;
        spend(self, claim.time);
    }

    void spend(thread& self, double time) noexcept {
        charge(time + acting.owed);
        self.due = despite_preemption(self, now_ + time + acting.owed);
    }

    /// A spinner renews its lease and its plan, unless it is stock RSS's, which needs neither.
    [[nodiscard]] double longest_skip() const noexcept {
        const bool stock = setup_.share == sharing::rss && setup_.poll == scenario::policy::busy;
        return !stock ? 5'000 : measuring() ? end_ - now_ : setup_.warm_up - now_;
    }

    /// A thread that is spinning skips the rounds that must find nothing.
    void end_round(thread& self) noexcept {
        spend(self, setup_.host.poll_cost / 4);
        const double until = std::min(arrivals_.next(), now_ + longest_skip());
        const bool no_news = last_news_ <= std::exchange(self.round_began, now_);
        if (++self.idle_rounds > 1 && no_news && until > self.due) {
            charge(until - self.due);
            self.round_began = self.due = until;
            self.state = thread::doing::idling;
        }
    }

    void stir() noexcept {
        last_news_ = now_;
        for (thread& each : threads_) {
            if (each.state == thread::doing::idling && each.due > now_ + acting.owed) {
                charge(now_ + acting.owed - each.due);
                each.round_began = each.due = now_ + acting.owed;
            }
        }
    }

    void enter_sleep(thread& self, const step& next) {
        if (std::exchange(self.called, false)) {
            self.deadline = roused;
            self.state = thread::doing::waking;
            wakeups_ -= measuring() ? 1 : 0;
            --awake_;
            return;
        }
        const double longest = setup_.aim.max_sleep > 0 ? setup_.aim.max_sleep : never;
        self.due = std::clamp(next.until - second, now_, now_ + longest);
        self.state = thread::doing::sleeping;
        self.deadline = std::llround(self.due + second);
        charge(acting.owed);
        const std::int64_t announced = std::exchange(self.timer_ahead, next.then);
        self.timer_was_set = announced == next.until;
        if (announced != 0 && announced < now()) {
            charge(setup_.host.timer_saving);  // It fired in vain, and the kernel set the next.
        }
        if (next.what == step::kind::block) {
            const double packet = intake_.rings_are_empty() ? arrivals_.next() : now_;
            self.state = thread::doing::blocked;
            self.deadline = packet < self.due ? roused : self.deadline;
            self.due = std::min(self.due, packet);
        }
        self.asleep_since = now_;
        self.idle_rounds = 0;
        if (--awake_ == 0) {
            vacation_began_ = now_;
        }
    }

    void leave_sleep(thread& self) noexcept {
        const wakeup took = setup_.host.wakeup_after(now_ - self.asleep_since);
        const double late = took.lateness - took.jitter + random_.exponential(took.jitter);
        charge(std::max(0.0, took.cost - (self.timer_was_set ? setup_.host.timer_saving : 0)));
        self.state = thread::doing::waking;
        self.due = despite_preemption(self, now_ + late);
    }

    void count_wakeup() noexcept {
        wakeups_ += measuring() ? 1 : 0;
        if (awake_++ == 0 && measuring()) {
            vacations_ += 1;
            vacation_sum_ += now_ - vacation_began_;
        }
    }

    double preemption_after(double time) noexcept {
        const double rate = setup_.host.preemptions_per_second;
        return rate > 0 ? time + random_.exponential(second / rate) : never;
    }

    /// When something that would end at `done` really ends. A preemption that began during a sleep
    /// delays the wake-up by what is left of it.
    double despite_preemption(thread& self, double done) noexcept {
        while (self.next_preemption < done) {
            const double over = self.next_preemption + setup_.host.preemption;
            done += std::max(0.0, over - std::max(self.next_preemption, now_));
            self.next_preemption = preemption_after(over);
        }
        return done;
    }

    [[nodiscard]] bool measuring() const noexcept { return now_ >= setup_.warm_up; }
    void charge(double cpu) noexcept { cpu_ += measuring() ? std::min(cpu, end_ - now_) : 0; }

    const scenario& setup_;
    const unsigned teams_ = teams_in(setup_);
    const double end_;
    double now_ = 0;
    double last_news_ = 0;  // An arrival, or an ask.
    arrival_process arrivals_;
    random_bits random_;
    simulated_tally tally_;
    simulated_intake intake_;
    std::vector<thread> threads_;
    onward_wait onward_;

    double cpu_ = 0;
    double wakeups_ = 0;
    unsigned awake_;
    double vacation_began_ = 0;
    double vacations_ = 0;
    double vacation_sum_ = 0;
};

/// What the nth team is asked for.
goal goal_of(const scenario& setup, unsigned nth) {
    const unsigned teams = teams_in(setup);
    goal aim = setup.aim;
    aim.threads /= teams;
    aim.queues = (aim.queues - nth + teams - 1) / teams;
    aim.rule = setup.poll == scenario::policy::busy    ? sleep_rule::never
               : setup.poll == scenario::policy::fixed ? sleep_rule::fixed
                                                       : sleep_rule::adaptive;
    aim.fixed_sleep = static_cast<double>(setup.sleep);
    aim.costly_timer = setup.host.timer_saving > 0;
    aim.hands_over |= setup.share == sharing::pinned;
    return aim;
}

outcome run_metronome(const scenario& setup) {
    world host{setup};
    std::deque<metronome_shared<simulated_sync>> teams;
    std::vector<metronome_policy<simulated_sync>> policies;
    while (teams.size() < teams_in(setup)) {
        const goal aim = goal_of(setup, teams.size());
        auto& team = teams.emplace_back(aim.threads, aim.queues, setup.vacation, setup.long_sleep);
        for (unsigned index = 0; index < aim.threads; ++index) {
            policies.emplace_back(team, index);
        }
    }
    host.run(policies);
    return host.finish();
}

outcome run_schedule(const scenario& setup) {
    world host{setup};
    std::deque<crew<simulated_sync>> teams;
    std::vector<schedule<simulated_sync>> policies;
    while (teams.size() < teams_in(setup)) {
        auto& team = teams.emplace_back(goal_of(setup, teams.size()));
        for (unsigned index = 0; index < team.aim.threads; ++index) {
            policies.emplace_back(team, index, host.now());
        }
    }
    host.pinned_team = setup.share == sharing::pinned ? &teams.front() : nullptr;
    if (setup.retarget_at != never) {
        host.run(policies, setup.retarget_at);
        for (auto& team : teams) {
            team.plans.set_target(setup.new_target, setup.aim.p99);
        }
        for (unsigned index = 0; index < setup.aim.threads; ++index) {
            host.wake(index);
        }
    }
    host.run(policies);
    outcome result = host.finish();
    const auto load_of = [](const auto& team) { return team.plans.load(); };
    const verdict judged = std::ranges::max_element(teams, {}, load_of)->plans.so_far();
    result.limit = judged.usual_limit;
    result.out_of_reach = judged.out_of_reach;
    result.target_met = judged.target_met;
    result.cause = judged.cause;
    return result;
}

}  // namespace

void check(const scenario& setup) {
    const std::string threads = std::to_string(setup.aim.threads);
    if (setup.aim.threads == 0 || setup.aim.threads > scenario::max_threads) {
        throw std::invalid_argument(threads + " threads cannot be simulated; use 1 to 64");
    }
    if (setup.aim.queues == 0 || setup.aim.slots == 0 || setup.burst == 0 ||
        setup.host.wakeups.empty() || setup.duration <= 0) {
        throw std::invalid_argument(
            "a simulation needs queues, slots, a burst, the cost of a "
            "wake-up and a duration, and one of them is 0");
    }
    if (const auto& weights = setup.offered.weights;
        !weights.empty() && weights.size() != setup.aim.queues) {
        throw std::invalid_argument("the traffic has weights, so give one for each queue");
    }
    if (setup.poll == scenario::policy::metronome && setup.aim.threads < setup.aim.queues) {
        throw std::invalid_argument("metronome needs a thread for each queue; add threads");
    }
    if (setup.share == sharing::rss && setup.aim.threads > setup.aim.queues) {
        throw std::invalid_argument("RSS needs a queue for each of its " + threads +
                                    " threads; add queues, or use fewer threads");
    }
    if (setup.share == sharing::pinned && setup.shard_count() != setup.aim.threads) {
        throw std::invalid_argument(std::to_string(setup.shards) + " shards cannot be pinned to " +
                                    threads + " threads, one to each; leave the count out");
    }
}

double outcome::mean_between(std::size_t from_ms, std::size_t to_ms) const {
    moment sum;
    for (std::size_t at = from_ms; at < std::min(to_ms, timeline.size()); ++at) {
        sum.packets += timeline[at].packets;
        sum.latency_sum += timeline[at].latency_sum;
    }
    return sum.packets == 0 ? 0 : sum.latency_sum / sum.packets;
}

outcome simulate(const scenario& setup) {
    check(setup);
    return setup.poll == scenario::policy::metronome ? run_metronome(setup) : run_schedule(setup);
}

}  // namespace tutti::model
