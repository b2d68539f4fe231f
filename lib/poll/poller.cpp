// SPDX-License-Identifier: BSD-3-Clause
#include <tutti/poller.hpp>

#include <array>
#include <cmath>
#include <string>

#include <tutti/error.hpp>
#include <tutti/placement.hpp>

#include "lib/base/clock.hpp"
#include "lib/poll/diagnosis.hpp"
#include "lib/poll/option_checks.hpp"
#include "lib/poll/poller_state.hpp"
#include "lib/poll/power.hpp"
#include "lib/poll/steering.hpp"
#include "lib/poll/telemetry.hpp"
#include "lib/poll/timers_ahead.hpp"
#include "lib/poll/topology.hpp"

namespace tutti {
namespace {

using std::chrono::nanoseconds;

constexpr std::array<std::string_view, 4> policy_names{"adaptive", "busy", "fixed", "metronome"};

model::goal goal_of(const poll_options& options, const poll::queue_set& queues) {
    using enum model::sleep_rule;
    return {.rule = options.policy == poll_policy::adaptive ? adaptive
                    : options.policy == poll_policy::busy   ? never
                                                            : fixed,
            .target = static_cast<double>(options.target.count()),
            .p99 = options.measure == latency_measure::p99,
            .peak_rate = options.peak_rate,
            .link_rate = queues.link_rate(),
            .max_sleep = static_cast<double>(options.max_sleep.count()),
            .fixed_sleep = static_cast<double>(options.sleep.count()),
            .threads = options.threads,
            .queues = queues.size(),
            .slots = queues.smallest_ring(),
            .costly_timer = options.policy == poll_policy::adaptive && poll::timer_is_costly(),
            .stand_aside = options.stand_aside,
            .hands_over = options.hands_over};
}

}  // namespace

poll_policy poll_policy_named(std::string_view name) {
    const auto* found = std::find(policy_names.begin(), policy_names.end(), name);
    if (found == policy_names.end()) {
        throw config_error("'" + std::string{name} +
                           "' is not a poll policy; use adaptive, busy, fixed or metronome");
    }
    return static_cast<poll_policy>(found - policy_names.begin());
}

std::string_view name_of(poll_policy policy) noexcept {
    const auto index = static_cast<std::size_t>(policy);
    return index < policy_names.size() ? policy_names[index] : "unknown";
}

poller::state::state(const poll_options& chosen, const std::vector<pollable*>& watched)
    : options{poll::checked(chosen, watched.size())},
      queues{watched, options.threads},
      metronome{options.threads, queues.size(), options.vacation.count(),
                options.long_sleep.count()},
      crew{goal_of(options, queues)},
      room{queues, options.threads},
      by_thread(options.threads) {}

std::uint64_t poller::state::sum_of(stats::counter thread_stats::*count) const noexcept {
    std::uint64_t sum = 0;
    for (const thread_stats& each : by_thread) {
        sum += (each.*count).get();
    }
    return sum;
}

poller::state::baseline poller::state::counts() const {
    return {sum_of(&thread_stats::own) + sum_of(&thread_stats::helped), queues.overflowed(),
            poll::throttlings("/")};
}

/// The longest that a CPU may take to leave an idle state: half of the target, or a quarter of the
/// time in which a ring can fill, whichever is less.
std::chrono::microseconds poller::state::longest_wakeup() const noexcept {
    const double peak = options.peak_rate > 0 ? options.peak_rate : crew.aim.link_rate;
    const double most_us = std::min(crew.plans.target() / 2e3, 1e6 * crew.aim.slots / peak / 4);
    return std::chrono::microseconds{std::llround(most_us)};
}

poll::power_saving poller::state::power_saving() const {
    poll::power_saving worst;
    for (const thread_stats& each : by_thread) {
        if (const int cpu = each.cpu.load(ring::relaxed); cpu >= 0) {
            worst.wakes_late |= poll::exit_latency("/", cpu) > longest_wakeup();
            worst.speed = std::min(worst.speed, poll::governed_speed("/", cpu));
        }
    }
    return worst;
}

std::string poller::state::why_lost() {
    const std::lock_guard held{judging};
    if (queues.overflowed() <= since.overflowed) {
        return {};
    }
    const std::string lost = "packets were lost, because a ring filled ";
    if (crew.plans.so_far().usual_limit == model::sleep_limit::load) {
        return lost + "under more load than the threads could clear; add threads or CPUs";
    }
    return lost + "in a burst, or while its thread was held up; give it more slots" +
           (options.peak_rate > 0 ? ", or state a higher peak rate" : "");
}

void poller::state::judge(poll_status& status) {
    const std::lock_guard held{judging};
    const baseline now{status.own + status.helped, queues.overflowed()};
    const double lost = now.overflowed - std::min(since.overflowed, now.overflowed);
    poll::findings found{.estimated = crew.plans.so_far(),
                         .seen = evidence ? evidence() : poll_evidence{},
                         .lost_share = lost / std::max(lost + (now.packets - since.packets), 1.0),
                         .throttled = [&] { return poll::throttlings("/") > since.throttlings; },
                         .threads = options.threads,
                         .cpus = static_cast<unsigned>(allowed_cpus().size()),
                         .power = [this] { return power_saving(); }};
    status.latency = found.seen.latency;
    if (retargeted) {
        found.seen.latency.reset();  // These include the packets of earlier targets.
        found.seen.lost_share = 0;
    }
    if (options.policy == poll_policy::adaptive) {
        poll::diagnose(found, status);
    }
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): callers pass a braced list.
poller::poller(const poll_options& options, std::vector<pollable*> queues)
    : state_{std::make_unique<state>(options, queues)} {
    if (options.policy == poll_policy::adaptive) {
        state_->say.spinning(state_->crew.plans.so_far().out_of_reach, state_->crew.plans.target());
        state_->steering = poll::steer(*this);
    }
    state_->listing = telemetry::list_poller(*this, options);
}

poller::~poller() {
    // Telemetry's thread reaches the poller through state_, so it is cut off first.
    state_->listing.reset();
    state_->steering.reset();
}

void poller::wake() noexcept {
    state_->room.wake_all();
}

void poller::wake_thread(unsigned index) noexcept {
    const unsigned thread = index % state_->options.threads;
    // [resign] Pairs with the fence in leases::resign(), after which that thread looks once more.
    ring::native_sync::fence(ring::seq_cst);
    if (!state_->crew.plans.all_poll() || !state_->crew.leases.runs(thread, now_ns())) {
        state_->room.wake_thread(thread);
    }
}

void poller::stop() noexcept {
    state_->room.close();
}

void poller::set_target(nanoseconds target) {
    set_target(target, state_->crew.plans.p99() ? latency_measure::p99 : latency_measure::mean);
}

void poller::set_target(nanoseconds target, latency_measure measure) {
    poll::check_target(target);
    const std::lock_guard held{state_->judging};
    state_->since = state_->counts();
    state_->retargeted = true;
    state_->crew.plans.set_target(static_cast<double>(target.count()),
                                  measure == latency_measure::p99);
    wake();
}

void poller::check_against(std::function<poll_evidence()> measure) {
    const std::lock_guard held{state_->judging};
    state_->evidence = std::move(measure);
}

void poller::waited(nanoseconds time, std::size_t packets) noexcept {
    state_->onward.charge(state_->crew.plans, static_cast<double>(time.count()), packets);
}

poll_status poller::status() const noexcept {
    const poll_options& options = state_->options;
    poll_status status{.wakeups = state_->sum_of(&state::thread_stats::wakeups),
                       .paced_by = name_of(options.policy),
                       .own = state_->sum_of(&state::thread_stats::own),
                       .helped = state_->sum_of(&state::thread_stats::helped)};
    switch (options.policy) {
        case poll_policy::adaptive:
            status.load = state_->crew.plans.load();
            status.beat = nanoseconds{state_->crew.plans.vacation()};
            status.target = nanoseconds{std::llround(state_->crew.plans.target())};
            status.measure =
                state_->crew.plans.p99() ? latency_measure::p99 : latency_measure::mean;
            break;
        case poll_policy::busy:
            status.reason = "threads never slept";
            break;
        case poll_policy::fixed:
            status.beat = options.sleep;
            status.reason = "each thread slept for a fixed time after each drain";
            break;
        case poll_policy::metronome:
            for (const auto& queue : state_->metronome.queues) {
                status.load += queue.load.load(ring::relaxed);
            }
            status.beat = options.vacation;
            status.reason = "threads raced for each queue, and aimed at a mean vacation";
            break;
    }
    try {
        state_->judge(status);
    } catch (const std::exception&) {
        status.reason = "there was no memory to judge the run with";
    }
    return status;
}

}  // namespace tutti
