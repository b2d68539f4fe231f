// SPDX-License-Identifier: BSD-3-Clause
#include "model/sleep/plan.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "model/formulas.hpp"
#include "model/sleep/estimator.hpp"

namespace tutti::model {
namespace {

using namespace tuning;

/// How many threads the packets need. The measured load can overstate that, because polls that
/// bring few packets keep any number of threads busy.
double work_of(const estimates& known) noexcept {
    return std::min(known.load, known.rate * known.service);
}

/// The rate that a ring must be ready for when a sleep begins.
double peak_of(const goal& aim, const estimates& known) noexcept {
    const double possible = aim.peak_rate > 0 ? aim.peak_rate : aim.link_rate;
    // A rate that one thread cannot serve is not guarded against: it overflows stock DPDK too.
    const double served =
        1 / (known.warm_drains >= enough_warm_drains ? known.least_cost : cheapest_packet);
    return std::max(known.peak_rate, std::min(possible / second, served));
}

bool shares_all(const goal& aim, const estimates& known) noexcept {
    return aim.queues == 1 || work_of(known) > aim.queues;
}

/// A packet waits for half a vacation on average, so the vacation is twice what handling and
/// queueing leave of the target.
double sleep_for_mean(const goal& aim, const estimates& known, unsigned awake) noexcept {
    // Packets that come in rare clumps all share one wait, so a second holds few samples, and their
    // mean strays far. Aim lower, so that it is within the tolerance at two standard deviations.
    const double waits = known.drains_per_second;
    const double strays = known.mostly_empty ? tolerance / (1 + 2 / std::sqrt(waits)) : 1;
    const double caution = waits >= 1 ? std::clamp(strays, 0.75, usual_aim) : 1;
    // Most packets of a surge also wait for other threads to wake, so leave them half the target.
    const bool surges = aim.threads > awake && known.mostly_surges;
    const double share = surges ? 0.5 : caution - busy_caution * std::min(known.load, 1.0);
    const double left = share * aim.target - known.handling;
    // Queueing is negative where threads wake at different times, and so shorten each other's
    // vacations. A lone thread cannot do that, so it is given almost no credit for it.
    const double queueing = std::max(known.queueing, -left / (awake > 1 ? 2 : 32));
    return 2 * (left - queueing) / dither_inflation - known.lateness;
}

/// The unluckiest packets wait for a whole vacation, so the vacation is what handling and a margin
/// for queueing leave of the target.
double sleep_for_p99(const goal& aim, const estimates& known, unsigned awake) noexcept {
    const double queueing = std::max(0.0, known.queueing);
    // In M/M/N, this is the mean wait of the packets that have to wait. Shared queues are served by
    // all who are awake and one called in, and others by their owners.
    const double idle = shares_all(aim, known)
                            ? (std::min(awake + 1, aim.threads) - known.load) / aim.queues
                            : 1 - known.load / awake;
    const double contended = known.service / std::max(idle, 0.1);
    const double tail = std::max(queueing, contended) + known.jitter;
    const double margin = std::max(queueing, p99_margin(aim.target, tail));
    const double left = aim.target - known.handling - margin;
    // The last of a thread's queues also waits for what the others have gathered.
    const double others = 1 - 1 / std::ceil(1.0 * aim.queues / awake);
    const double vacation = left / (1 + others * std::min(known.load / awake, 1.0));
    return (vacation - known.lateness) / dither_p99;
}

double sleep_for_target(const goal& aim, const estimates& known, unsigned awake) noexcept {
    return (aim.p99 ? sleep_for_p99 : sleep_for_mean)(aim, known, awake);
}

/// The beat that meets the target if packets take no time.
double beat_at_rest(const goal& aim, const estimates& known) noexcept {
    const estimates at_rest{.lateness = known.lateness, .jitter = known.jitter};
    return std::max(sleep_for_target(aim, at_rest, 1) + known.lateness, 1.0);
}

/// The least sleep that is worth its CPU. Shorter ones would add many wake-ups for each packet, or
/// take only a small share off the latency.
double shortest_worthwhile(const goal& aim, const estimates& known, unsigned awake) noexcept {
    const double at_rest = beat_at_rest(aim, known);
    const double wakeup_budget = 1 / at_rest + wakeups_per_packet * known.recent_rate;
    const double anyway = std::max(aim.target, known.handling + known.queueing);
    const double beat = std::max(awake / wakeup_budget, (aim.p99 ? 1 : 2) * least_wait * anyway);
    return std::min(beat, at_rest) - known.lateness;
}

/// A thread blocks when few beats find a packet, if the ring and the target outlast its wake-up.
bool should_block(const goal& aim, const estimates& known, bool blocking) noexcept {
    const bool sparse = known.drains_per_beat < (blocking ? unblock_above : block_below);
    const bool silent = known.drains < stray_drains || known.silence > long_silence;
    const double wakeup = aim.wakeup > 0 ? aim.wakeup : cold_wakeup * known.lateness;
    return known.can_block && sparse && guard(aim, known) > wakeup &&
           aim.target > wakeup / (silent ? cold_wakeup : 1);
}

/// Starts from the sleep that the target allows, and cuts it to the ring guard and to max_sleep.
void size_sleep(const goal& aim, const estimates& known, plan& next) noexcept {
    const double wanted = sleep_for_target(aim, known, next.awake);
    double sleep = std::max(wanted, shortest_worthwhile(aim, known, next.awake));
    next.limit = sleep < shortest_sleep ? sleep_limit::spinning
                 : sleep > wanted       ? sleep_limit::work
                                        : sleep_limit::target;
    // A p99 target has room for the dither and no more. A mean target allows a wider spread.
    double ceiling = aim.p99 ? sleep * (1 + dither) : 2 * sleep;
    const auto cap = [&](double longest, sleep_limit cause) {
        ceiling = std::min(ceiling, longest);
        if (longest / (1 + dither) < sleep) {
            sleep = longest / (1 + dither);
            next.limit = cause;
        }
    };
    // A ring that does not outlast a late wake-up allows no sleep at all.
    const double safe = guard(aim, known);
    cap(safe < 2 * known.lateness ? 0 : safe - known.lateness, sleep_limit::ring_guard);
    next.probes = safe >= 2 * estimates{}.lateness;
    if (aim.max_sleep > 0) {
        cap(aim.max_sleep, sleep_limit::max_sleep);
    }
    next.spin = sleep < shortest_sleep;
    next.block = !next.spin && next.awake == 1 && should_block(aim, known, next.block);
    if (next.block) {
        next.limit = sleep_limit::blocking;
    } else {
        cap(known.slow_start * (1 + dither), next.limit);
    }
    next.sleep = static_cast<std::int64_t>(std::max(sleep, shortest_sleep));
    next.longest = std::llround(std::max(ceiling, next.sleep * (1 + dither)));
    next.vacation = next.sleep + static_cast<std::int64_t>(known.lateness);
}

/// For threads that hand packets to each other. Waking a thread for each hand-over costs more than
/// having it keep a beat of its own, unless few beats would bring it a packet. Under load, though,
/// it must be woken at once for what it is handed.
bool should_all_poll(const goal& aim, const estimates& known, bool do_now) noexcept {
    const double each_beat = known.recent_rate * beat_at_rest(aim, known) / aim.threads;
    return aim.hands_over && aim.threads > 1 && work_of(known) < load_per_thread / 2 &&
           each_beat > (do_now ? block_below : unblock_above);
}

/// How often some backup wakes to see whether the threads on duty have kept their leases.
std::int64_t backup_period(const goal& aim, const estimates& known, const plan& next) noexcept {
    const double beat = std::max<double>(next.vacation, shortest_backup_beat);
    const double beats = known.stalls > frequent_stalls ? close_backup_beats : relaxed_backup_beats;
    // A backup that looks when the ring is three quarters full still saves every packet.
    const double rate = std::max(known.peak_rate, least_backup_rate / second);
    const double in_time = 1.5 * ring_guard(aim.slots, rate) - next.vacation - next.grace;
    const double wanted =
        next.block ? idle_backup_period : std::max(2 * beat, std::min(beats * beat, in_time));
    // Backups take turns at multiples of this period, so it must not change with every plan.
    const bool close_enough = next.backup_period <= wanted && next.backup_period > 0.7 * wanted;
    return close_enough ? next.backup_period : static_cast<std::int64_t>(0.9 * wanted);
}

/// A sleep makes packets wait for up to a beat by design, so only a longer wait needs help.
void size_help(const goal& aim, const estimates& known, plan& next) noexcept {
    const bool adaptive = aim.rule == sleep_rule::adaptive;
    const double beat = next.spin ? 0 : next.vacation;
    const double usual_wait = adaptive ? std::max(beat, aim.target / (aim.p99 ? 2 : 1)) : beat;
    next.shares_all = next.all_poll || shares_all(aim, known);
    next.helpers =
        next.shares_all && adaptive && !next.all_poll ? (next.awake - 1) / aim.queues : 0;
    next.call_above = call_beats * usual_wait + known.lateness;
    next.ask_above = std::max(ask_beats * usual_wait, least_ask);
    // If the devices cannot count, steady load cannot be told from bursts. A lower load is then
    // assumed, so that a long drain counts as a surge sooner.
    const double load =
        std::min(known.load / next.awake, next.uncounted ? 1.0 / 3 : load_per_thread);
    next.surge =
        adaptive ? std::max<double>(usual_wait * std::max(0.5, 2 * load / (1 - load)), check_period)
                 : second;
    next.recall_window = std::llround(recall_beats * usual_wait);
    // A quarter of the ring is alarming, unless every drain is meant to find that much, or it is
    // only a burst or two.
    const double usual = std::max(1.5 * known.rate / aim.queues * next.vacation, 2.0 * usual_burst);
    next.alarm = 1 + std::clamp(usual, 0.25 * aim.slots, 0.6 * aim.slots);
    const double late = std::min(ask_beats * usual_wait, guard(aim, known) / 2);
    next.grace = check_period + std::llround(late + (next.spin ? 0 : known.lateness));
}

}  // namespace

std::string_view name_of(sleep_limit limit) noexcept {
    constexpr std::array names{"target",   "work",     "ring guard", "max sleep",
                               "blocking", "spinning", "load"};
    return names[static_cast<int>(limit)];
}

std::string_view explain(sleep_limit limit) noexcept {
    constexpr std::array reasons{
        "sleeps were as long as the latency target allows",
        "the packets' own work took most of the target, and shorter sleeps would have cost much "
        "CPU "
        "for little gain",
        "sleeps were cut short so that the peak rate fills at most half of the ring; a larger "
        "ring, "
        "or a lower peak rate, would save CPU",
        "sleeps were cut short by the limit on one sleep",
        "drains were rarer than beats, so a thread waited for packets in the kernel",
        "the target is below what sleeping can reach here, so threads spun",
        "the traffic left no time to sleep"};
    return reasons[static_cast<int>(limit)];
}

double guard(const goal& aim, const estimates& known) noexcept {
    const double peak = peak_of(aim, known);
    // A burst that outruns the thread needs some of the ring, even if nobody sleeps.
    return std::min(ring_guard(aim.slots, peak), (aim.slots - known.burst_backlog) / peak);
}

plan make_plan(const goal& aim, const estimates& known, const plan& last) noexcept {
    plan next = last;
    next.load = known.load;
    next.uncounted = !known.backlog_known;
    if (aim.rule == sleep_rule::adaptive) {
        next.awake =
            std::min(1 + static_cast<unsigned>(work_of(known) / load_per_thread), aim.threads);
        size_sleep(aim, known, next);
        next.all_poll = !next.block && should_all_poll(aim, known, next.all_poll);
        // If a ring can fill before a called thread wakes, every thread must stay on duty.
        next.awake = ring_guard(aim.slots, peak_of(aim, known)) < estimates{}.lateness ? aim.threads
                                                                                       : next.awake;
    } else {
        next.awake = aim.threads;
        next.spin = aim.rule == sleep_rule::never;
        next.vacation = next.sleep = next.spin ? 0 : std::llround(aim.fixed_sleep);
    }
    size_help(aim, known, next);
    next.backup_period = backup_period(aim, known, next);
    return next;
}

}  // namespace tutti::model
