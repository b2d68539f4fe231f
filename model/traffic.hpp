// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <memory>
#include <vector>

#include "model/random.hpp"

namespace tutti::model {

inline constexpr double never = std::numeric_limits<double>::infinity();

/// A packet's flow, and where the hashes of its headers send it.
struct packet_label {
    std::uint32_t flow = 0;  ///< Flows are numbered from 0.
    std::uint16_t queue = 0;
    std::uint16_t shard = 0;
};

struct traffic {
    enum class shape { poisson, constant, burst, recorded };

    /// From `start` nanoseconds on, the mean rate is `rate` packets a second.
    struct phase {
        double start = 0;
        double rate = 0;
    };

    static constexpr unsigned burst_packets = 256;
    static constexpr double burst_spacing = 100;

    shape form = shape::poisson;
    std::vector<phase> phases{{0, 100e3}};  ///< In order, the first from 0.

    std::vector<double> weights;  ///< Of the queues, if their shares are not even.

    /// recorded: the gaps between packets, over their mean. They repeat.
    std::shared_ptr<const std::vector<double>> gaps;

    /// Labels each packet in turn, given the time of its arrival. Every run starts with a new copy
    /// of it. Without it, each queue has one flow, and `weights` picks among them at random.
    std::function<packet_label(double time)> label_of;
};

/// The arrival times of some traffic, in order.
class arrival_process {
public:
    arrival_process(const traffic& offered, std::uint64_t seed) : offered_{offered}, random_{seed} {
        advance();
    }

    [[nodiscard]] double next() const noexcept { return next_; }

    void advance() noexcept {
        if (offered_.form == traffic::shape::recorded) {
            next_ = next_event((*offered_.gaps)[sent_++ % offered_.gaps->size()]);
        } else if (offered_.form != traffic::shape::burst) {
            next_ = next_event(1);
        } else if (sent_++ % traffic::burst_packets == 0) {
            // Bursts that overlap queue up on the wire.
            next_ = std::max(next_event(traffic::burst_packets), next_ + traffic::burst_spacing);
        } else {
            next_ += traffic::burst_spacing;
        }
    }

private:
    /// Uses up one gap's worth of packets, at whatever rates hold on the way.
    double next_event(double packets) noexcept {
        const bool random =
            offered_.form == traffic::shape::poisson || offered_.form == traffic::shape::burst;
        double left = random ? random_.exponential(packets) : packets;
        for (; phase_ < offered_.phases.size(); ++phase_) {
            const double per_ns = offered_.phases[phase_].rate / 1e9;
            const bool last = phase_ + 1 == offered_.phases.size();
            const double end = last ? never : offered_.phases[phase_ + 1].start;
            if (per_ns > 0 && event_ + left / per_ns < end) {
                return event_ += left / per_ns;
            }
            left -= last ? 0 : (end - event_) * per_ns;
            event_ = end;
        }
        return never;
    }

    const traffic& offered_;
    random_bits random_;
    std::size_t phase_ = 0;
    std::size_t sent_ = 0;
    double event_ = 0;
    double next_ = 0;
};

}  // namespace tutti::model
