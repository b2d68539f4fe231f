// SPDX-License-Identifier: BSD-3-Clause
// How many packets one thread's next claim should take.
//
// A claim costs c, and each packet s. Adding a packet to a claim of k makes those k wait s longer.
// Leaving it for a claim of its own spends c more, which delays each of the m packets that this
// thread will serve before the queue is next empty. The total wait is least where
//
//     k (k - 1) / 2 = m c / s
//
// so claims grow with the square root of the backlog: one slow packet at a time while threads keep
// up, and full bursts under overload. Packets that have yet to arrive count in m too. They are
// taken to be as many as the thread has served since it last saw the queue empty, which also sizes
// the claims on a device that cannot tell its backlog.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "model/schedule/claim_cost.hpp"

namespace tutti::model {

class claim_size {
public:
    explicit claim_size(unsigned threads) noexcept : threads_{threads} {}

    /// The size of the next claim, up to `room`. It calls `backlog()` now and then.
    template <class Backlog>
    std::uint32_t next(std::uint32_t room, Backlog backlog) noexcept {
        if (least_ >= room || served_ == 0) {
            return std::min(least_, room);
        }
        if (work_ns_ >= probe_at_ns_) {
            // The longer a queue has been busy, the less its backlog adds to what is known.
            probe_at_ns_ = work_ns_ + std::max(sampling_ns, served_ * cost_.packet_ns() / 2);
            share_ = static_cast<double>(backlog()) / threads_;
        }
        const double best = 0.5 + std::sqrt(0.25 + 2 * (share_ + served_) * ratio_);
        return static_cast<std::uint32_t>(std::clamp<double>(best, least_, room));
    }

    /// Reports what that claim brought, and whether it left the queue empty.
    void finished(std::uint32_t packets, bool emptied) noexcept {
        served_ = emptied ? 0 : served_ + packets;
        share_ = emptied ? 0 : share_;
        probe_at_ns_ = emptied ? std::min(probe_at_ns_, work_ns_ + sampling_ns) : probe_at_ns_;
        work_ns_ += packets > 0 ? cost_.of(packets) : 0;
    }

    [[nodiscard]] bool wants_timing() const noexcept { return work_ns_ >= time_at_ns_; }

    [[nodiscard]] const claim_cost& cost() const noexcept { return cost_; }

    /// Takes in the time from before some claims until their packets were processed.
    void timed(std::int64_t elapsed_ns, std::uint32_t claims, std::uint32_t packets) noexcept {
        cost_.observe(elapsed_ns, claims, packets);
        time_at_ns_ = work_ns_ + sampling_ns;
        ratio_ = cost_.claim_ns() / cost_.packet_ns();
        least_ = static_cast<std::uint32_t>(1 + least_work * ratio_);
    }

private:
    // A timing or a look at the backlog costs about 100 ns, so each comes once in this much work.
    static constexpr double sampling_ns = 16'000;
    // Packets worth fewer claims than this are not worth leaving to another thread.
    static constexpr double least_work = 3;

    unsigned threads_;
    std::uint32_t least_ = 1;
    double served_ = 0;  // Since the queue was last empty.
    double share_ = 0;   // Of the backlog.
    double work_ns_ = 0;
    double probe_at_ns_ = 0;
    double time_at_ns_ = 0;
    claim_cost cost_;
    double ratio_ = cost_.claim_ns() / cost_.packet_ns();
};

}  // namespace tutti::model
