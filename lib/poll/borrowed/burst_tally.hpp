// SPDX-License-Identifier: BSD-3-Clause
// A program picks its own burst size, and with very cheap packets, telling a pacer of each burst
// costs a tenth of the rate. So full bursts that follow each other closely are reported as one.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace tutti {

class burst_tally {
public:
    struct report {
        std::size_t received = 0;
        std::size_t asked = 0;
    };

    /// The longest time between two reports. A pacer that is silent for twice this loses its
    /// queues.
    static constexpr std::int64_t longest_gap_ns = 24'000;

    /// Returns whether it is time to take() a report. It calls `now_ns()` now and then.
    template <class Clock>
    bool add(std::size_t received, std::size_t asked, Clock now_ns) noexcept {
        sum_.received += received;
        sum_.asked += asked;
        if (received < asked) {
            per_report_ = 1;
            bursts_ = 0;
            return true;
        }
        if (++bursts_ >= (per_report_ > 1 ? per_report_ : first_timing)) {
            retime(now_ns());
        }
        return per_report_ == 1 || bursts_ == 0;
    }

    [[nodiscard]] report take() noexcept {
        return {std::exchange(sum_.received, 0), std::exchange(sum_.asked, 0)};
    }

    [[nodiscard]] bool empty() const noexcept { return sum_.asked == 0; }

private:
    static constexpr std::int64_t first_timing = 16;  // In bursts.
    static constexpr std::int64_t most_per_report = 64;

    void retime(std::int64_t now_ns) noexcept {
        const std::int64_t each_ns = (now_ns - std::exchange(timed_ns_, now_ns)) / bursts_;
        per_report_ = std::clamp<std::int64_t>(longest_gap_ns / (each_ns + 1), 1, most_per_report);
        bursts_ = 0;
    }

    report sum_;
    std::int64_t per_report_ = 1;  // In bursts.
    std::int64_t bursts_ = 0;      // Since the last timing.
    std::int64_t timed_ns_ = 0;
};

}  // namespace tutti
