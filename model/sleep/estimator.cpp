// SPDX-License-Identifier: BSD-3-Clause
#include "model/sleep/estimator.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tutti::model {

using namespace tuning;

std::optional<window> estimator::observe(const observation& seen, const goal& aim,
                                         const plan& followed) noexcept {
    add(seen, followed);
    if (seen.packets > 0) {
        known_.burst_backlog =
            std::max<double>(known_.burst_backlog, std::min(seen.burst_backlog, aim.slots));
    }
    if (!complete(seen, followed)) {
        return std::nullopt;
    }
    known_.age += window_.length;
    learn_wakeups();
    learn_traffic(aim, followed);
    learn_delay(aim, followed);
    learn_idleness(followed);
    return std::exchange(window_, {.uneven = window_.stalls > 0});
}

void estimator::add(const observation& seen, const plan& followed) noexcept {
    // Two threads may report out of order.
    const double elapsed = last_seen_ < 0 ? 0 : std::max<double>(0, seen.now - last_seen_);
    last_seen_ = std::max(last_seen_, seen.now);
    known_.can_block = seen.can_block;
    if (seen.counted && !std::exchange(known_.backlog_known, true)) {
        known_.burst_backlog = 0;  // Until now it was guessed from runs of full polls.
    }
    window_.length += elapsed;
    window_.backlog_area += seen.backlog_area;
    window_.packets += seen.packets;
    window_.surged += seen.surged;
    window_.packet_cost = seen.packets > 0 ? seen.packet_cost : window_.packet_cost;
    window_.batch_squares += seen.batch_squares;
    window_.busy += seen.busy;
    window_.drains += seen.drains;
    window_.drain_squares += seen.drain_squares;
    if (seen.packets > 0) {
        known_.least_cost = std::min(known_.least_cost, 1.0 * seen.busy / seen.packets);
        const bool warm = seen.busy > warm_drain && seen.batch_squares >= warm_claim * seen.packets;
        known_.warm_drains += warm && known_.warm_drains < enough_warm_drains ? 1 : 0;
    }
    if (seen.asked > 0) {
        add_vacation(seen);
        known_.peak_rate = std::max(known_.peak_rate, followed.spin ? 0 : seen.fill_rate);
    }
}

void estimator::add_vacation(const observation& seen) noexcept {
    const double slept = seen.slept;
    const double late = slept - seen.asked;
    window_.vacations += 1;
    window_.vacation_sum += slept;
    window_.vacation_squares += slept * slept;
    if (late < stall) {
        window_.late_sum += late;
        window_.late_squares += late * late;
    } else {
        window_.stalls += 1;
    }
}

/// Little's law needs whole cycles, so a window ends with a drain unless the drain goes on and on.
bool estimator::complete(const observation& seen, const plan& followed) const noexcept {
    if (seen.draining) {
        const double endless = std::max(shortest_window, longest_cycle * followed.vacation);
        return window_.length >= endless * (window_.vacations + 1);
    }
    const bool enough = window_.vacations >= vacations_per_window;
    return window_.length >= (enough ? shortest_window : longest_window);
}

void estimator::learn_wakeups() noexcept {
    // A stall that held up no packet is no reason for the backups to wake more often.
    const double harmful = window_.packets > 0 ? window_.stalls : 0;
    known_.stalls = known_.stalls * fade(window_.length, stall_half_life) + harmful;
    const double count = window_.vacations - window_.stalls;
    if (count > 0) {
        const double mean = window_.late_sum / count;
        known_.lateness = lateness_.add(mean, known_.lateness / 2 + 1 * us);
        if (count > 1) {
            const double spread = std::max(0.0, window_.late_squares - count * mean * mean);
            known_.jitter = jitter_.add(std::sqrt(spread / (count - 1)), known_.lateness);
        }
    }
}

void estimator::learn_traffic(const goal& aim, const plan& followed) noexcept {
    const double rate = window_.packets / window_.length;
    known_.rate = rate_.add(rate, 0);
    known_.load = load_.add(window_.busy / window_.length, 0.25);
    // If the devices cannot count, this window's rate is the only sign of a peak, and all of it may
    // have been on one queue.
    const double one_queue = known_.backlog_known ? known_.rate / aim.queues : rate;
    known_.peak_rate = std::max(known_.peak_rate * fade(window_.length, peak_half_life), one_queue);
    known_.burst_backlog *= fade(window_.length, peak_half_life);
    known_.slow_start =
        followed.block ? first_sleep : std::min(2 * known_.slow_start, 1e3 * second);
}

void estimator::learn_delay(const goal& aim, const plan& followed) noexcept {
    const double reach = aim.target / 4;
    known_.silence = window_.packets == 0 ? known_.silence + window_.length : 0;
    if (window_.packets == 0) {
        // Bursts keep their estimates across a pause. They are forgotten after a second of silence,
        // or sooner if they keep threads spinning.
        if (known_.silence > (followed.spin ? sure_after : longest_pause)) {
            known_.queueing = queueing_.add(0, reach);
            known_.handling = handling_.add(0, reach);
            known_.service = 0;
        }
        return;
    }
    known_.service = window_.packet_cost;
    window_.queueing = queueing(followed);
    known_.handling = handling_.add(window_.handling(), reach);
    if (followed.block || window_.stalls > 0 || window_.uneven) {
        return;  // The backlog did not grow evenly, or grew for a reason that we cannot mend.
    }
    known_.queueing = queueing_.add(window_.queueing, reach);
}

/// The mean wait in this window, beyond the wait for a vacation to end.
/// It is negative where a thread that is still awake takes packets during the owner's vacation.
double estimator::queueing(const plan& followed) const noexcept {
    if (known_.backlog_known) {
        // Little's law. Backlogs are read just before a claim, so they hold half of each batch.
        return window_.backlog_area / window_.packets - window_.handling() / 2 -
               (followed.spin ? 0 : window_.vacation_wait());
    }
    // The devices cannot count. A drain that is longer than the others must have had packets that
    // arrived together, and those waited for each other.
    const double usual = window_.busy / std::max({window_.vacations, window_.drains, 1.0});
    const double clump = window_.drain_squares / std::max(window_.busy, 1.0);
    return std::max(0.0, clump - (followed.block ? 0 : usual) - window_.handling()) / 2;
}

void estimator::learn_idleness(const plan& followed) noexcept {
    const double kept = fade(window_.length, drain_half_life);
    known_.drains = known_.drains * kept + window_.drains;
    recent_vacations_ = recent_vacations_ * kept + window_.vacations;
    recent_time_ = recent_time_ * kept + window_.length;
    known_.drains_per_second = known_.drains / recent_time_ * second;
    recent_packets_ = recent_packets_ * kept + window_.packets;
    recent_surged_ = recent_surged_ * kept + window_.surged;
    const bool was_surging =
        std::exchange(surging_, window_.surged > 0 || window_.busy > window_.length / 2);
    recent_surges_ = recent_surges_ * kept + (window_.surged > 0 && !was_surging ? 1 : 0);
    known_.recent_rate = std::max(known_.rate, recent_packets_ / recent_time_);
    // It takes several surges to make a pattern, since one may be a passing overload.
    known_.mostly_surges = recent_surges_ > 2 && recent_surged_ > recent_packets_ / 2;
    known_.mostly_empty = known_.drains < recent_vacations_ / 2;

    const double beats = window_.length / followed.vacation;
    known_.drains_per_beat =
        std::lerp(window_.drains / beats, known_.drains_per_beat, fade(beats, idle_memory_beats));
}

}  // namespace tutti::model
