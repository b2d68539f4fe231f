// SPDX-License-Identifier: BSD-3-Clause
// Programs such as l2fwd keep a part-filled burst until a timer is due, and a whole sleep would
// then come on top of those packets' wait. This learns the timer's delay, and ends the sleep in
// time.
//
// A program shows that it has such a timer by sending more than it has received since it woke. One
// that drops or consumes its packets never does, and sleeps as before.
#pragma once

#include <algorithm>
#include <cstdint>

#include "lib/poll/borrowed/own_work.hpp"

namespace tutti {

class tx_timer {
public:
    static constexpr std::int64_t never = INT64_MAX;

    /// Call it before each sleep. Returns when the loop should have its next turn at the latest.
    std::int64_t due(std::int64_t now_ns, const loop_totals& done) noexcept {
        account(now_ns, done.received - done_.received, done.sent - done_.sent);
        done_ = done;
        if (hold_ == hold::first_try && now_ns >= since_ns_ + delay_ns_) {
            hold_ = hold::retrying;
        }
        if (hold_ == hold::retrying && now_ns > since_ns_ + 3 * delay_ns_) {
            hold_ = hold::given_up;
            trust_ = std::max(trust_ - 1, 0);
            first_holds_ = std::max(first_holds_ - 1, 0);
        }
        due_ns_ = hold_ == hold::first_try  ? since_ns_ + delay_ns_
                  : hold_ == hold::retrying ? now_ns + delay_ns_ / 4
                                            : never;
        return due_ns_ = trust_ > 0 ? due_ns_ : never;
    }

    /// Whether the loop may be holding packets for a timer. That is assumed until several holds in
    /// a row have ended with nothing sent.
    [[nodiscard]] bool may_hold() const noexcept {
        return hold_ != hold::none && hold_ != hold::given_up && trust_ + first_holds_ > 0;
    }

    void woke(std::int64_t now_ns) noexcept { woke_ns_ = now_ns; }

private:
    enum class hold : std::uint8_t {
        none,
        first_try,  ///< The loop will be woken when the timer should be due.
        retrying,   ///< It sent nothing then, and is woken at shorter gaps.
        given_up,   ///< The packets were probably dropped.
        next_beat,  ///< They came during a shortened sleep. Not every sleep may be shortened.
    };

    static constexpr int full_trust = 8;  // Holds in a row that may end with nothing sent.
    static constexpr std::int64_t shortest_delay_ns = 10'000;

    void account(std::int64_t now_ns, std::uint64_t received, std::uint64_t sent) noexcept {
        const bool flushed = held_ > 0 && (sent > received || (trust_ > 0 && sent >= held_));
        if (flushed) {
            trust_ = sent > received ? full_trust : trust_;
            learn(woke_ns_ - since_ns_);
        } else if (hold_ == hold::given_up && received > 0) {
            held_ = 0;
        }
        const bool fresh = flushed || held_ == 0;
        held_ += received;
        held_ -= std::min(held_, sent);
        if (held_ == 0) {
            hold_ = hold::none;
        } else if (fresh || hold_ == hold::next_beat) {
            hold_ = flushed && woke_ns_ >= due_ns_ ? hold::next_beat : hold::first_try;
            since_ns_ = now_ns;
        }
    }

    /// The delay creeps down for as long as it is enough, and jumps up when it is not.
    void learn(std::int64_t took_ns) noexcept {
        const std::int64_t most = hold_ == hold::first_try   ? delay_ns_ - delay_ns_ / 128
                                  : hold_ == hold::next_beat ? delay_ns_
                                                             : 2 * delay_ns_;
        delay_ns_ = std::max(std::min(took_ns, most), shortest_delay_ns);
    }

    loop_totals done_;
    std::uint64_t held_ = 0;  // Received, and not seen to leave.
    hold hold_ = hold::none;
    int trust_ = 0;                    // Above 0 while the loop is believed to have a timer.
    int first_holds_ = full_trust;     // Holds left in which it may yet show one.
    std::int64_t delay_ns_ = 100'000;  // That of DPDK's examples, until it is learnt.
    std::int64_t since_ns_ = 0;
    std::int64_t due_ns_ = never;
    std::int64_t woke_ns_ = 0;
};

}  // namespace tutti
