// SPDX-License-Identifier: BSD-3-Clause
#include "model/simulator.hpp"

#include <algorithm>
#include <deque>
#include <numeric>
#include <random>
#include <stdexcept>
#include <string>

#include "model/schedule/schedule.hpp"
#include "model/simulated_sync.hpp"
#include "model/sleep/metronome.hpp"

namespace tutti::model {
namespace {

constexpr double ms = 1e6;
constexpr double second = 1e9;

template <class T>
double quantile(std::vector<T>& samples, double share) {
    if (samples.empty()) {
        return 0;
    }
    const auto at = samples.begin() + static_cast<std::ptrdiff_t>(share * (samples.size() - 1));
    std::nth_element(samples.begin(), at, samples.end());
    return *at;
}

struct device_ring {
    /// A claim whose packets are still being worked on, and have not been overtaken.
    struct in_hand {
        double done;
        std::size_t packets;
    };

    std::deque<double> arrivals;
    std::vector<in_hand> claims;
    simulated_line cursor;
    std::uint64_t last_claimer = 0;
};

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
};

/// The rings, the threads and the clock: the host of every policy.
class world {
public:
    explicit world(const scenario& setup)
        : setup_{setup},
          end_{setup.warm_up + setup.duration},
          arrivals_{setup.offered, setup.seed},
          random_{~setup.seed},
          rings_(setup.aim.queues),
          threads_(setup.aim.threads),
          pick_{setup.offered.weights.begin(), setup.offered.weights.end()},
          awake_{setup.aim.threads} {
        acting = {};
        result_.timeline.resize(static_cast<std::size_t>(end_ / ms) + 1);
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
        rings_[queue].cursor.read();
        const std::uint32_t packets = setup_.shows_backlog ? rings_[queue].arrivals.size() : 0;
        return {packets, packets};
    }

    void wake(unsigned index) noexcept {
        thread& theirs = threads_[index];
        if (theirs.state == thread::doing::sleeping || theirs.state == thread::doing::blocked) {
            theirs.deadline = roused;
            leave_sleep(theirs);
            acting.owed += setup_.host.rouse_cost;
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

    outcome finish();

private:
    unsigned next_queue() {
        const bool even = setup_.offered.weights.empty();
        return rings_.size() == 1 ? 0 : even ? random_.below(rings_.size()) : pick_(random_);
    }

    void admit() {
        for (; arrivals_.next() <= now_; arrivals_.advance()) {
            auto& slots = rings_[next_queue()].arrivals;
            ++result_.offered;
            last_news_ = arrivals_.next();
            if (slots.size() == setup_.aim.slots) {
                ++result_.dropped;
            } else {
                slots.push_back(arrivals_.next());
                result_.deepest_backlog =
                    std::max<std::uint32_t>(result_.deepest_backlog, slots.size());
            }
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
        if (acting.stirred) {
            stir();
        }
    }

    /// As in the worker, the policy hears of a claim before its packets are worked on.
    template <class Policy>
    void poll(thread& self, Policy& policy, const step& chosen) {
        device_ring& from = rings_[chosen.queue];
        const std::uint32_t room = std::min(setup_.burst, setup_.fair_claims ? chosen.most : ~0U);
        const auto received = std::min<std::uint32_t>(from.arrivals.size(), room);
        received > 0 ? pass_lines(from) : from.cursor.read();
        policy.polled(*this, {received, room});
        if (received == 0) {
            return spend(self, setup_.host.poll_cost);
        }
        self.idle_rounds = 0;
        spend(self, setup_.host.poll_cost + setup_.work(received, random_) +
                        setup_.host.packet_cost * received);
        result_.helped += chosen.helps ? received : 0;
        std::erase_if(from.claims, [&](const device_ring::in_hand& earlier) {
            result_.reordered += earlier.done > self.due ? earlier.packets : 0;
            return earlier.done > self.due || earlier.done < now_;
        });
        from.claims.push_back({self.due, received});
        for (std::size_t taken = 0; taken < received; ++taken) {
            deliver(self, from.arrivals.front());
            from.arrivals.pop_front();
        }
    }

    /// A claim needs the cursor's line, and the lines of the slots and counters that another wrote.
    static void pass_lines(device_ring& from) noexcept {
        constexpr double other_lines = 2;
        from.cursor.write();
        if (std::exchange(from.last_claimer, acting.bit) != acting.bit) {
            acting.owed += other_lines * acting.line_transfer;
        }
    }

    void spend(thread& self, double time) noexcept {
        charge(time + acting.owed);
        self.due = despite_preemption(self, now_ + time + acting.owed);
    }

    /// A thread that is spinning skips the rounds that must find nothing.
    void end_round(thread& self) noexcept {
        constexpr double longest_skip = 5'000;
        spend(self, setup_.host.poll_cost / 4);
        const double until = std::min(arrivals_.next(), now_ + longest_skip);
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

    void deliver(const thread& self, double arrived) {
        const double latency = self.due - arrived;
        moment& slice = result_.timeline[static_cast<std::size_t>(std::min(self.due, end_) / ms)];
        slice.packets += 1;
        slice.latency_sum += latency;
        slice.threads |= std::uint64_t{1} << (&self - threads_.data());
        ++result_.delivered;
        if (measuring()) {
            latencies_.push_back(static_cast<float>(latency));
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
            const double packet = waiting() > 0 ? now_ : arrivals_.next();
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

    [[nodiscard]] std::size_t waiting() const noexcept {
        return std::accumulate(
            rings_.begin(), rings_.end(), std::size_t{0},
            [](std::size_t sum, const device_ring& each) { return sum + each.arrivals.size(); });
    }

    [[nodiscard]] bool measuring() const noexcept { return now_ >= setup_.warm_up; }
    void charge(double cpu) noexcept { cpu_ += measuring() ? std::min(cpu, end_ - now_) : 0; }

    const scenario& setup_;
    const double end_;
    double now_ = 0;
    double last_news_ = 0;  // An arrival, or an ask.
    arrival_process arrivals_;
    random_bits random_;
    std::vector<device_ring> rings_;
    std::vector<thread> threads_;
    std::discrete_distribution<unsigned> pick_;

    outcome result_;
    std::vector<float> latencies_;
    double cpu_ = 0;
    double wakeups_ = 0;
    unsigned awake_;
    double vacation_began_ = 0;
    double vacations_ = 0;
    double vacation_sum_ = 0;
};

outcome world::finish() {
    std::vector<double> windows;
    for (auto from = static_cast<std::size_t>(setup_.warm_up / ms); from * ms < end_; from += 10) {
        if (const double mean = result_.mean_between(from, from + 10); mean > 0) {
            windows.push_back(mean);
        }
    }
    const double sum = std::accumulate(latencies_.begin(), latencies_.end(), 0.0);
    result_.latency = {.mean = latencies_.empty() ? 0 : sum / latencies_.size(),
                       .typical = quantile(windows, 0.5),
                       .p50 = quantile(latencies_, 0.5),
                       .p90 = quantile(latencies_, 0.9),
                       .p99 = quantile(latencies_, 0.99),
                       .p999 = quantile(latencies_, 0.999),
                       .max = quantile(latencies_, 1)};
    result_.waiting = waiting();
    result_.cpu_cores = cpu_ / setup_.duration;
    result_.wakeups_per_second = wakeups_ / setup_.duration * second;
    result_.mean_vacation = vacations_ > 0 ? vacation_sum_ / vacations_ : 0;
    return std::move(result_);
}

template <class Make>
auto one_for_each_thread(const scenario& setup, Make make) {
    std::vector<decltype(make(0U))> policies;
    for (unsigned index = 0; index < setup.aim.threads; ++index) {
        policies.push_back(make(index));
    }
    return policies;
}

outcome run_metronome(const scenario& setup) {
    world host{setup};
    metronome_shared<simulated_sync> team{setup.aim.threads, setup.aim.queues, setup.vacation,
                                          setup.long_sleep};
    auto policies = one_for_each_thread(setup, [&](unsigned index) {
        return metronome_policy{team, index};
    });
    host.run(policies);
    return host.finish();
}

outcome run_schedule(const scenario& setup) {
    world host{setup};
    goal aim = setup.aim;
    aim.rule = setup.poll == scenario::policy::busy    ? sleep_rule::never
               : setup.poll == scenario::policy::fixed ? sleep_rule::fixed
                                                       : sleep_rule::adaptive;
    aim.fixed_sleep = static_cast<double>(setup.sleep);
    aim.costly_timer = setup.host.timer_saving > 0;
    crew<simulated_sync> team{aim};
    auto policies = one_for_each_thread(setup, [&](unsigned index) {
        return schedule{team, index, host.now()};
    });
    if (setup.retarget_at != never) {
        host.run(policies, setup.retarget_at);
        team.plans.set_target(setup.new_target, aim.p99);
        for (unsigned index = 0; index < aim.threads; ++index) {
            host.wake(index);
        }
    }
    host.run(policies);
    outcome result = host.finish();
    const verdict judged = team.plans.so_far();
    result.limit = judged.usual_limit;
    result.out_of_reach = judged.out_of_reach;
    result.target_met = judged.target_met;
    result.cause = judged.cause;
    return result;
}

void check(const scenario& setup) {
    if (setup.aim.threads == 0 || setup.aim.threads > scenario::max_threads) {
        throw std::invalid_argument(std::to_string(setup.aim.threads) +
                                    " threads cannot be simulated; use 1 to 64");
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
}

}  // namespace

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
