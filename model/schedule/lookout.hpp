// SPDX-License-Identifier: BSD-3-Clause
// Many threads that idle like one, where each must serve its own queues. lib/ring/watch_post.hpp
// has the protocol.
//
// Each thread follows its own plan and schedule. When those would block on an RX interrupt, the
// thread entrusts its queues to the watcher instead, which looks at them on its own beat and wakes
// the thread whose queues have packets. If nobody watches, or only on too slow a beat, the thread
// takes the post and keeps its beat. A watcher with work of its own passes the post on.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "lib/ring/watch_post.hpp"
#include "model/sleep/tuning.hpp"

namespace tutti::model {

/// What the threads share. The atomics are relaxed and pair with nothing: each is a hint.
struct watch {
    static constexpr unsigned most_seats = 256;

    /// For whoever has that seat's queues in hand.
    struct alignas(ring::cache_line) sleeper {
        std::int64_t beat = 0;       ///< That its thread would keep by itself.
        std::int64_t called_at = 0;  ///< When the watcher found packets for it, or 0.
    };

    ring::watch_post<most_seats> post;
    std::array<sleeper, most_seats> sleepers;
    std::atomic<unsigned> seats{0};     ///< Those from here on have never been used.
    std::atomic<std::int64_t> beat{0};  ///< The watcher's.
    std::atomic<double> relay{0};       ///< The median time from a call until that thread runs.
    std::atomic<std::int64_t> relayed_at{0};
};

/// One thread's side. Its `host` has `bool has_packets(seat)`, which is asked during a visit, and
/// `wake(seat)`.
class lookout {
public:
    lookout(watch& all, unsigned seat) noexcept : all_{all}, seat_{seat} {}

    [[nodiscard]] bool watches() const noexcept { return watches_; }

    [[nodiscard]] unsigned seats() const noexcept { return all_.seats.load(ring::relaxed); }

    /// Returns whether the thread may rely on the watcher. Either way, take_back() comes next.
    [[nodiscard]] bool entrust(std::int64_t now) noexcept {
        all_.sleepers[seat_] = {.beat = beat_};
        relied_ = all_.post.entrust(seat_, now) &&
                  all_.beat.load(ring::relaxed) <= tuning::watch_slack * beat_;
        return relied_;
    }

    /// False during a visit. The thread comes back as the watcher if it has none to rely on.
    [[nodiscard]] bool take_back(std::int64_t now) noexcept {
        if (!all_.post.take_back(seat_)) {
            return false;
        }
        if (const std::int64_t called_at = all_.sleepers[seat_].called_at; called_at != 0) {
            const double step =
                now - called_at > relay(now) ? tuning::relay_step : -tuning::relay_step;
            all_.relay.store(relay(now) + step, ring::relaxed);
            all_.relayed_at.store(now, ring::relaxed);
        }
        if (!relied_ || !all_.post.is_held(now)) {
            all_.beat.store(beat_, ring::relaxed);
            all_.post.take(seat_, back_by(now));
            watches_ = true;
        }
        return true;
    }

    /// Call it at the end of each empty round, with the packets so far and the plan's beat.
    void idled(auto& host, std::int64_t now, std::uint64_t packets, std::int64_t beat) noexcept {
        const std::int64_t away = now - std::exchange(left_at_, now);
        if (const std::uint64_t taken = packets - std::exchange(packets_, packets); taken > 0) {
            packet_cost_ = std::max(1.0 * away / taken, packet_cost_ / 2);
        }
        beat_ = beat > 0 ? beat : beat_;
        if (watches_ && away > beat_) {
            pass_on(host);
        } else if (watches_ && now >= next_look_) {
            look(host, now);
        }
    }

    /// The thread has slept since idled(), and goes back to its loop.
    void woke(std::int64_t now) noexcept {
        left_at_ = now;
        next_look_ = 0;
    }

    /// Call it while watches(), after each poll that has brought packets.
    void received(auto& host, std::uint64_t packets) noexcept {
        if ((packets - packets_) * packet_cost_ > tuning::watchers_work * beat_) {
            pass_on(host);
        }
    }

    /// To the sleeper that needs the shortest beat.
    void pass_on(auto& host) noexcept {
        if (!std::exchange(watches_, false) || !all_.post.leave(seat_, left_at_)) {
            return;
        }
        std::pair heir{INT64_MAX, seat_};
        for_each_seat([&](unsigned seat) {
            all_.post.visit(seat, [&] { heir = std::min(heir, {all_.sleepers[seat].beat, seat}); });
        });
        if (heir.second != seat_) {
            host.wake(heir.second);
        }
    }

    /// The part of the target that this thread's plan must leave for sleepers to wake in.
    [[nodiscard]] double owed(std::int64_t now) const noexcept { return watches_ ? relay(now) : 0; }

    /// What a thread's ring and target must allow for, if it is to rely on a watcher.
    [[nodiscard]] double wakeup(std::int64_t now) const noexcept {
        return std::max(relay(now) / tuning::most_deducted, tuning::least_relay);
    }

    /// Sleepers wake by themselves so that one soon replaces a watcher that has stalled. Where they
    /// must wake within `longest` anyway, they do so together, and those on one CPU share a timer.
    [[nodiscard]] std::int64_t wake_by(std::int64_t now, std::int64_t longest) const noexcept {
        const bool in_turn = longest == 0 || longest > tuning::relief_pitch;
        const std::int64_t round = in_turn ? tuning::relief_pitch * seats() : longest;
        const std::int64_t phase = in_turn ? tuning::relief_pitch * seat_ : 0;
        return watches_ ? INT64_MAX : now + round - (now + phase) % round;
    }

private:
    void look(auto& host, std::int64_t now) noexcept {
        if (!all_.post.renew(seat_, back_by(now))) {
            return pass_on(host);
        }
        all_.beat.store(beat_, ring::relaxed);
        next_look_ = now + tuning::check_period;
        for_each_seat([&](unsigned seat) {
            bool call = false;
            all_.post.visit(seat, [&] {
                std::int64_t& called_at = all_.sleepers[seat].called_at;
                call = called_at == 0 && host.has_packets(seat);
                called_at = call ? now : called_at;
            });
            if (call) {
                host.wake(seat);
            }
        });
    }

    void for_each_seat(auto visit) const noexcept {
        for (unsigned seat = 0, end = seats(); seat < end; ++seat) {
            visit(seat);
        }
    }

    [[nodiscard]] std::int64_t back_by(std::int64_t now) const noexcept {
        return now + 2 * beat_ + static_cast<std::int64_t>(tuning::stall);
    }

    [[nodiscard]] double relay(std::int64_t now) const noexcept {
        const bool recent = now - all_.relayed_at.load(ring::relaxed) < tuning::longest_pause;
        return recent ? all_.relay.load(ring::relaxed) : 0;
    }

    watch& all_;
    const unsigned seat_;
    bool watches_ = false;
    bool relied_ = false;
    std::int64_t beat_ = 0;
    std::int64_t left_at_ = 0;  // For the thread's own loop.
    std::int64_t next_look_ = 0;
    std::uint64_t packets_ = 0;
    double packet_cost_ = tuning::stall;  // Until one has been timed.
};

}  // namespace tutti::model
