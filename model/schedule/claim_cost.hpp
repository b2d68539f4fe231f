// SPDX-License-Identifier: BSD-3-Clause
// What a claim costs, and what each of its packets costs, from the times of whole claims.
//
// A claim of k packets takes `claim + k * packet`. This fits that line to the recent claims by
// least squares, each weighted by 1/k because the variance of a sum grows with its terms. Where the
// times are too noisy, or the sizes too alike, to show the fixed part, it stays near a usual value.
#pragma once

#include <algorithm>
#include <cstdint>

namespace tutti::model {

class claim_cost {
public:
    /// Takes in the time of some claims, each of at least one packet.
    void observe(std::int64_t elapsed_ns, std::uint32_t claims, std::uint32_t packets) noexcept {
        const double n = claims;
        const double k = packets;
        const double expected = n * claim_ns_ + k * packet_ns_;
        const double time = std::min<double>(elapsed_ns, outlier * expected);
        const double error = time - expected;
        samples_ = samples_ * memory + 1;
        claims_ = claims_ * memory + n;
        weights_ = weights_ * memory + n * n / k;
        packets_ = packets_ * memory + k;
        times_ = times_ * memory + time;
        weighted_times_ = weighted_times_ * memory + n * time / k;
        weighted_errors_ = weighted_errors_ * memory + error * error / k;

        // The usual value counts for as many claims as it takes to average the noise down to its
        // own uncertainty.
        const double prior = 0.1 + weighted_errors_ / samples_ / (doubt_ns * doubt_ns);
        const double mean_size = packets_ / claims_;
        const double fitted = (weighted_times_ + prior * usual_ns - times_ / mean_size) /
                              (weights_ + prior - claims_ / mean_size);
        claim_ns_ = std::clamp(fitted, least_ns, std::max(least_ns, times_ / claims_));
        packet_ns_ = std::max((times_ - claims_ * claim_ns_) / packets_, 1.0);
    }

    [[nodiscard]] double claim_ns() const noexcept { return claim_ns_; }
    [[nodiscard]] double packet_ns() const noexcept { return packet_ns_; }
    /// Of a packet with its part of a claim, at the sizes that claims have had of late.
    [[nodiscard]] double mean_ns() const noexcept {
        return packets_ > 0 ? std::max(times_ / packets_, 1.0) : packet_ns_;
    }
    [[nodiscard]] double of(std::uint32_t packets) const noexcept {
        return claim_ns_ + packets * packet_ns_;
    }

private:
    // A contended claim moves two or three cache lines, at 50 to 250 ns each.
    static constexpr double usual_ns = 300;
    static constexpr double doubt_ns = 200;
    static constexpr double least_ns = 50;

    static constexpr double memory = 63.0 / 64;  // About the last 64 timings count.
    static constexpr double outlier = 8;  // A claim that much slower was probably descheduled.

    double claim_ns_ = usual_ns;
    double packet_ns_ = 2'000;  // Until measured: slow enough to be claimed one at a time.

    // Sums over the recent timings.
    double samples_ = 0;
    double claims_ = 0;
    double weights_ = 0;
    double packets_ = 0;
    double times_ = 0;
    double weighted_times_ = 0;
    double weighted_errors_ = 0;
};

}  // namespace tutti::model
