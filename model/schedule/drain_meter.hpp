// SPDX-License-Identifier: BSD-3-Clause
// One thread's counts and timings. They give it its costs, and the planner its observations.
#pragma once

#include <algorithm>
#include <utility>

#include "model/schedule/claim_size.hpp"
#include "model/sleep/sleeper.hpp"

namespace tutti::model {

class drain_meter {
public:
    drain_meter(unsigned threads, std::int64_t now) noexcept : size{threads} { begin(now); }

    /// Returns whether the poll was full. A loop that does not say what room it has is taken to
    /// have room for its largest poll.
    bool add(poll_result brought) noexcept {
        const std::uint32_t packets = brought.packets;
        packets_ += packets;
        claims_ += packets > 0 ? 1 : 0;
        seen.batch_squares += std::uint64_t{packets} * packets;
        largest_ = std::max(largest_, packets);
        const std::uint32_t room = brought.room > 0 ? brought.room : largest_;
        return packets > 0 && packets >= std::min(room, tuning::usual_burst);
    }

    void add_full(std::uint32_t polls, std::uint32_t each) noexcept {
        packets_ += polls * each;
        claims_ += polls;
        seen.batch_squares += std::uint64_t{polls} * each * each;
    }

    [[nodiscard]] std::uint32_t until_check() const noexcept {
        return check_at_ - std::min(packets_, check_at_);
    }

    [[nodiscard]] bool check_due() const noexcept { return packets_ >= check_at_; }
    [[nodiscard]] bool check_due(std::int64_t now) const noexcept {
        return now - checked_at_ >= tuning::check_period;
    }

    /// For each packet.
    [[nodiscard]] double time_since_check(std::int64_t now) const noexcept {
        return packets_ > 0 ? static_cast<double>(now - checked_at_) / packets_ : 0;
    }

    [[nodiscard]] double packet_cost() const noexcept { return packet_cost_; }
    [[nodiscard]] std::uint32_t little() const noexcept {
        return static_cast<std::uint32_t>(tuning::little_work / packet_cost_);
    }

    [[nodiscard]] bool is_little(std::uint32_t packets) const noexcept {
        return packets * packet_cost_ < tuning::little_work;
    }

    /// Less the claims, which keep a thread busy however little they bring.
    [[nodiscard]] double work_so_far() const noexcept { return work_so_far_; }
    [[nodiscard]] std::int64_t began() const noexcept { return began_; }
    [[nodiscard]] std::int64_t last_packet() const noexcept { return last_packet_; }

    void begin(std::int64_t now) noexcept {
        began_ = marked_at_ = checked_at_ = last_packet_ = now;
    }

    /// The time since the last mark was busy if a packet came in it.
    void mark(std::int64_t now) noexcept {
        if (std::exchange(marked_packets_, packets_) != packets_) {
            busy_ += now - marked_at_;
            last_packet_ = now;
        }
        marked_at_ = now;
    }

    /// A drain begins. Unless it follows a whole vacation, its backlog did not grow evenly.
    void woke(std::int64_t now, sleeper::vacation ended, queue_depth depth) noexcept {
        looked_at_ = ended.asked > 0 ? looked_at_ : now;
        if (ended.asked == 0) {  // It was woken for these packets, so they have only just come.
            last_poll_after_ = std::max(last_poll_after_, now - tuning::longest_linger);
        }
        add_backlog(now, depth.packets);
        // A thread that had spun would have been spared a late wake-up, so that counts as a burst.
        woke_late_ = ended.slept - ended.asked > tuning::stall;
        note_depth(now, depth.fill, 1);
        if (ended.asked > 0) {
            seen.asked = ended.asked;
            seen.slept = ended.slept;
            // The thread may have been preempted after its last poll, while packets gathered.
            seen.fill_rate = depth.fill / static_cast<double>(now - last_poll_after_);
            sightings_ += (sighted_ = depth.packets > 0) ? 1 : 0;
            seen.counted |=
                depth.fill > tuning::usual_burst || sightings_ >= tuning::sure_sightings;
            largest_ = 0;
        }
    }

    /// In the middle of a drain.
    void saw(std::int64_t now, queue_depth depth, const plan& followed) noexcept {
        add_backlog(now, depth.packets);
        note_depth(now, depth.fill, 1);
        seen.draining = true;
        seen.counted |= depth.fill > tuning::usual_burst;
        if (now - began_ > tuning::endless_drain * followed.vacation) {
            largest_ = tuning::usual_burst;  // It may have been a trickle from its start.
        }
    }

    /// Returns whether the drain found a packet.
    bool drained(std::int64_t now, const plan& followed, std::uint32_t longest_run) noexcept {
        // Where a device cannot count, a whole run of full polls may have waited at once.
        note_depth(now, followed.uncounted && !seen.counted ? longest_run : 0, 2);
        add_backlog(now, 0);
        sightings_ = std::exchange(sighted_, false) || last_packet_ == began_ ? sightings_ : 0;
        seen.draining = false;
        seen.drains += last_packet_ > began_ ? 1 : 0;
        seen.drain_squares += std::pow(last_packet_ - began_, 2);
        last_poll_after_ = checked_at_;
        woke_late_ = false;
        return last_packet_ > began_;
    }

    /// Takes in the claims since the last check. `consult(observation)` is false if it must wait.
    template <class Consult>
    void report(std::int64_t now, bool sleeps, Consult consult) noexcept {
        if (packets_ > 0) {
            size.timed(busy_, claims_, packets_);
            packet_cost_ = size.cost().mean_ns();
            work_so_far_ += packets_ * size.cost().packet_ns();
        }
        seen.now = now;
        seen.packets += std::exchange(packets_, 0);
        seen.busy += std::exchange(busy_, 0);
        seen.packet_cost = size.cost().packet_ns();
        claims_ = marked_packets_ = 0;
        // Threads that do not sleep would otherwise pass the planner's cache lines at every check.
        const bool due = now - reported_at_ >= tuning::longest_check || (!seen.draining && sleeps);
        if (due && consult(seen)) {
            seen = {.can_block = seen.can_block};
            reported_at_ = now;
        }
    }

    /// Checks thin out in a long drain, but come well before a ring can fill. Returns the time
    /// until the next one.
    std::int64_t plan_check(std::int64_t now, const plan& followed, const goal& aim,
                            bool soon) noexcept {
        const std::int64_t thinned = soon ? 0 : std::max(now - began_, followed.vacation) / 8;
        const double period = std::clamp(thinned, tuning::check_period, tuning::longest_check);
        const double share = aim.threads == 1 ? 1 : aim.rule == sleep_rule::never ? 4 : 8;
        const double packets = std::clamp(aim.slots / share, tuning::check_period / packet_cost_,
                                          period / packet_cost_);
        checked_at_ = now;
        check_at_ = packets_ + 1 + static_cast<std::uint32_t>(packets);
        return std::max(tuning::check_period, static_cast<std::int64_t>(packets * packet_cost_));
    }

    claim_size size;
    observation seen;

private:
    /// A backlog that is more work than the time it took to gather came from a burst, and not from
    /// a stall of this thread.
    void note_depth(std::int64_t now, std::uint32_t packets, double doubt) noexcept {
        if (woke_late_ ||
            doubt * packets * packet_cost_ > static_cast<double>(now - last_poll_after_)) {
            seen.burst_backlog = std::max(seen.burst_backlog, packets);
        }
    }

    void add_backlog(std::int64_t now, std::uint32_t packets) noexcept {
        const double mean = (std::exchange(backlog_, packets) + packets) / 2.0;
        seen.backlog_area += mean * static_cast<double>(now - std::exchange(looked_at_, now));
    }

    // Since the last report.
    std::uint32_t packets_ = 0;
    std::uint32_t claims_ = 0;
    std::uint32_t marked_packets_ = 0;
    std::int64_t busy_ = 0;

    std::uint32_t check_at_ = 0;  // In packets_.
    bool woke_late_ = false;
    bool sighted_ = false;    // This drain began with a backlog in view.
    unsigned sightings_ = 0;  // Such drains, since one found packets without that.
    std::uint32_t largest_ = 0;
    std::uint32_t backlog_ = 0;
    double packet_cost_ = size.cost().mean_ns();

    double work_so_far_ = 0;
    std::int64_t began_ = 0;
    std::int64_t marked_at_ = 0;
    std::int64_t checked_at_ = 0;
    std::int64_t looked_at_ = 0;
    std::int64_t reported_at_ = 0;
    std::int64_t last_packet_ = 0;
    std::int64_t last_poll_after_ = 0;
};

}  // namespace tutti::model
