// SPDX-License-Identifier: BSD-3-Clause
// Runs one thread's policy (model/sleep/policy.hpp) on the real clock, queues and kernel.
#include <sched.h>

#include <variant>

#include <tutti/placement.hpp>
#include <tutti/poller.hpp>

#include "lib/base/clock.hpp"
#include "lib/poll/poller_state.hpp"
#include "lib/poll/power.hpp"
#include "lib/poll/prompt_wakeups.hpp"
#include "lib/poll/stall_watch.hpp"
#include "lib/poll/timers_ahead.hpp"
#include "model/schedule/schedule.hpp"

namespace tutti {
namespace {

using any_policy = std::variant<model::schedule<>, model::metronome_policy<>>;
using kind = model::step::kind;

/// With more threads than CPUs, a thread with this many empty rounds in a row lets another run:
/// that one may have been preempted with packets in hand. It is some microseconds of polling.
constexpr unsigned yield_after = 64;

constexpr unsigned none = ~0U;

}  // namespace

struct alignas(ring::cache_line) pacer::state {
    state(poller::state& shared, unsigned thread)
        : shared{shared},
          counts{shared.by_thread[thread]},
          calls{shared.room.calls(thread)},
          policy{shared.options.policy == poll_policy::metronome
                     ? any_policy{std::in_place_index<1>, shared.metronome, thread}
                     : any_policy{std::in_place_index<0>, shared.crew, thread, now()}},
          exclusive{shared.queues.any_exclusive()},
          crowded{shared.options.threads > allowed_cpus().size()},
          looked_back_at{counts.own.get() + counts.helped.get()} {
        if (shared.options.policy != poll_policy::busy) {
            prompt.emplace();
        }
        if (shared.crew.aim.costly_timer) {
            timers.emplace();
        }
        counts.cpu.store(sched_getcpu(), ring::relaxed);
        if (const auto cpu = poll::own_cpu();
            cpu && shared.options.policy == poll_policy::adaptive) {
            shallow.emplace("/", *cpu, shared.longest_wakeup());
        }
    }

    /// The least index that is free, or else the last. The pacer's end gives it back.
    static unsigned take_index(poller::state& shared) noexcept {
        for (unsigned index = 0;; ++index) {
            std::atomic<unsigned>& pacers = shared.by_thread[index].pacers;
            // [pacers] Acquire; pairs with ~pacer().
            if (pacers.fetch_add(1, ring::acquire) == 0 || index + 1 == shared.by_thread.size()) {
                return index;
            }
            pacers.fetch_sub(1, ring::relaxed);  // Relaxed: we have written nothing there.
        }
    }

    // The policy's host.
    static std::int64_t now() noexcept { return now_ns(); }
    model::queue_depth depth(unsigned queue) noexcept {
        const model::queue_depth found = shared.queues.depth(queue);
        const bool hidden =
            stalls.hides(found.packets, [&] { return shared.queues.stalled(queue); });
        return hidden ? model::queue_depth{} : found;
    }
    bool has_more(unsigned queue) const noexcept { return shared.queues.has_more(queue); }
    bool can_block() const noexcept { return shared.queues.all_have_descriptors(); }
    void wake(unsigned thread) noexcept { shared.room.wake_thread(thread); }

    /// As std::visit, less the exception that it throws for a state that cannot arise here.
    template <class Visitor>
    auto with_policy(Visitor visit) noexcept {
        auto* usual = std::get_if<0>(&policy);
        return usual != nullptr ? visit(*usual) : visit(*std::get_if<1>(&policy));
    }

    [[gnu::noinline]] void wait(model::step step) noexcept {
        const std::int64_t began = now();
        const std::int64_t longest = shared.options.max_sleep.count();
        const std::int64_t latest = std::min(wake_by_ns, longest > 0 ? began + longest : INT64_MAX);
        look_back(began);
        with_policy([&](auto& chosen) {
            [[maybe_unused]] bool timed_out = sleep(chosen, step, latest);
            if constexpr (requires { chosen.sleeps_on(*this); }) {
                while (timed_out && now() < latest && chosen.sleeps_on(*this)) {
                    timed_out = sleep(chosen, chosen.next(*this), latest);
                }
            }
        });
    }

    /// True if nothing cut it short.
    bool sleep(auto& chosen, model::step step, std::int64_t latest) noexcept {
        using outcome = poll::waiting_room::outcome;
        step.until = std::min(step.until, latest);
        if (timers && step.then != 0) {
            timers->set(step.until, step.then);
        }
        const outcome result = step.what == kind::block ? shared.room.block(step.until, calls)
                                                        : shared.room.sleep(step.until, calls);
        chosen.woke(*this, result == outcome::timed_out ? step.until : model::roused);
        if (result != outcome::skipped) {
            counts.wakeups.add(1);
            idle_rounds = 0;
        }
        return result == outcome::timed_out;
    }

    /// Says what the user should know, now that the thread has nothing better to do.
    void look_back(std::int64_t now) noexcept {
        shared.say.stalled(stalls.idled(now, [&] { return shared.queues.stalled(); }));
        if (shared.options.policy == poll_policy::adaptive) {
            const model::verdict so_far = shared.crew.plans.so_far();
            shared.say.spinning(so_far.out_of_reach, shared.crew.plans.target());
            if (so_far.guarded) {
                shared.say.guarded(shared.crew.aim);
            }
        }
        // A ring that overflowed has made for a drain of at least its own size.
        const std::uint64_t packets = counts.own.get() + counts.helped.get();
        const std::uint64_t drained = packets - std::exchange(looked_back_at, packets);
        if (drained >= shared.queues.smallest_ring() / 2 &&
            shared.options.policy != poll_policy::busy) {
            shared.say.suspect_loss(now);
        }
    }

    [[gnu::noinline]] void idled() noexcept {
        idle_rounds = 0;
        look_back(now());
        if (crowded) {
            sched_yield();
        }
    }

    void give_queue() noexcept {
        if (held != none) {
            shared.queues.give(std::exchange(held, none));
        }
    }

    poller::state& shared;
    poller::state::thread_stats& counts;
    poll::waiting_room::calls_seen calls;  // Taken before the policy answers the calls so far.
    any_policy policy;
    const bool exclusive;
    const bool crowded;
    unsigned held = none;
    unsigned idle_rounds = 0;
    bool helps = false;            // In the poll that is under way.
    std::uint64_t looked_back_at;  // In packets.
    std::int64_t wake_by_ns = INT64_MAX;
    poll::stall_watch stalls;
    std::optional<poll::prompt_wakeups> prompt;
    std::optional<poll::shallow_idle> shallow;
    std::optional<poll::timers_ahead> timers;
};

pacer::pacer(poller& shared)
    : state_{std::make_unique<state>(*shared.state_, state::take_index(*shared.state_))} {}

pacer::pacer(poller& shared, unsigned index)
    : state_{std::make_unique<state>(*shared.state_, index % shared.state_->options.threads)} {
    state_->counts.pacers.fetch_add(1, ring::acquire);  // [pacers]
}

pacer::~pacer() {
    state_->give_queue();
    state_->with_policy([&](auto& policy) { policy.leave(*state_); });
    state_->shared.room.wake_all();  // So that another takes its queues.
    state_->shared.say.settle();
    // [pacers] Release; pairs with the next pacer's constructor.
    state_->counts.pacers.fetch_sub(1, ring::release);
}

turn pacer::choose() noexcept {
    state& self = *state_;
    self.give_queue();  // In case the loop has skipped pace().
    const model::step step = self.with_policy([&](auto& policy) { return policy.next(self); });
    if (step.what != kind::poll) [[unlikely]] {
        if (step.what != kind::pause) {
            self.wait(step);
        } else if (++self.idle_rounds >= yield_after) {
            self.idled();
        }
        return {};
    }
    self.helps = step.helps;
    if (self.exclusive) {
        if (!self.shared.queues.take(step.queue)) {
            pace(0);  // Another thread is seeing to it.
            return {};
        }
        self.held = step.queue;
    }
    return {step.queue, step.most, step.helps, self.exclusive ? 0 : step.streak};
}

void pacer::pace(std::size_t received) noexcept {
    pace(received, 0);
}

void pacer::pace(std::size_t received, std::size_t room) noexcept {
    state& self = *state_;
    self.give_queue();
    if (received > 0) {
        self.stalls.progressed();
        self.idle_rounds = 0;
        (std::exchange(self.helps, false) ? self.counts.helped : self.counts.own).add(received);
    }
    const model::poll_result brought{static_cast<std::uint32_t>(received),
                                     static_cast<std::uint32_t>(room)};
    self.with_policy([&](auto& policy) { policy.polled(self, brought); });
}

void pacer::pace_streak(std::uint32_t polls, std::uint32_t each) noexcept {
    state& self = *state_;
    if (auto* usual = std::get_if<0>(&self.policy); usual != nullptr && polls > 0) {
        self.stalls.progressed();
        self.idle_rounds = 0;
        self.counts.own.add(std::uint64_t{polls} * each);
        usual->repeated(polls, each);
    }
}

void pacer::wake_by(std::chrono::steady_clock::time_point time) noexcept {
    state_->wake_by_ns = std::chrono::nanoseconds{time.time_since_epoch()}.count();
}

}  // namespace tutti
