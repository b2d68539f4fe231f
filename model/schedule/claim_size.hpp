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
#include "model/sleep/tuning.hpp"

namespace tutti::model {

class claim_size {
public:
    explicit claim_size(unsigned threads) noexcept : threads_{threads} {}

    /// The size of the next claim. It calls `backlog()` now and then.
    template <class Backlog>
    std::uint32_t next(Backlog backlog) noexcept {
        if (served_ >= resize_at_) [[unlikely]] {
            resize(backlog);
        }
        return size_;
    }

    /// Reports what that claim brought, and whether it left the queue empty.
    void finished(std::uint32_t packets, bool emptied) noexcept {
        served_ += packets;
        packets_ += packets;
        if (emptied) {
            served_ = share_ = 0;
            size_ = least_;
            resize_at_ = 1;
            look_at_ = std::min(look_at_, packets_ + sampling_);
        }
    }

    [[nodiscard]] std::uint64_t until_resize() const noexcept {
        return resize_at_ - std::min(served_, resize_at_);
    }

    [[nodiscard]] bool wants_timing() const noexcept { return packets_ >= time_at_; }
    [[nodiscard]] const claim_cost& cost() const noexcept { return cost_; }

    /// Takes in the time from before some claims until their packets were processed.
    void timed(std::int64_t elapsed_ns, std::uint32_t claims, std::uint32_t packets) noexcept {
        cost_.observe(elapsed_ns, claims, packets);
        ratio_ = cost_.claim_ns() / cost_.packet_ns();
        least_ = static_cast<std::uint32_t>(1 + least_work * ratio_);
        sampling_ = static_cast<std::uint64_t>(tuning::check_period / cost_.mean_ns());
        time_at_ = packets_ + sampling_;
        resize_at_ = 0;
    }

private:
    // Packets worth fewer claims than this are not worth leaving to another thread.
    static constexpr double least_work = 3;

    /// The longer a queue has been busy, the less a claim or a look adds to what is known.
    template <class Backlog>
    void resize(Backlog backlog) noexcept {
        if (served_ > 0 && packets_ >= look_at_ && size_ < tuning::usual_burst) {
            look_at_ = packets_ + std::max(sampling_, served_ / 2);
            share_ = backlog() / threads_;
        }
        const double best = 0.5 + std::sqrt(0.25 + 2.0 * (share_ + served_) * ratio_);
        size_ = static_cast<std::uint32_t>(std::clamp<double>(best, least_, INT32_MAX));
        resize_at_ = served_ + served_ / 8 + 1;
    }

    // All of these count packets.
    std::uint32_t size_ = 1;
    std::uint32_t least_ = 1;
    std::uint64_t served_ = 0;  // Since the queue was last empty.
    std::uint64_t resize_at_ = 1;
    std::uint64_t share_ = 0;  // Of the backlog.
    std::uint64_t packets_ = 0;
    std::uint64_t sampling_ = 0;  // Between two timings, or two looks at the backlog.
    std::uint64_t look_at_ = 0;
    std::uint64_t time_at_ = 0;

    unsigned threads_;
    claim_cost cost_;
    double ratio_ = cost_.claim_ns() / cost_.packet_ns();
};

}  // namespace tutti::model
