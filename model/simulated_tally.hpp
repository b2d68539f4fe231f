// SPDX-License-Identifier: BSD-3-Clause
// What becomes of a simulation's packets. All times are nanoseconds.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "model/simulator.hpp"

namespace tutti::model {

struct simulated_packet {
    double arrived = 0;
    std::uint32_t number = 0;  ///< In the order of arrival.
    packet_label label;
};

class simulated_tally {
public:
    explicit simulated_tally(const scenario& setup) : warm_up_{setup.warm_up} {
        counts.timeline.resize(static_cast<std::size_t>((warm_up_ + setup.duration) / ms) + 1);
    }

    /// The packets leave, sent by the thread that has that bit.
    void deliver(std::span<const simulated_packet> packets, double now, std::uint64_t thread_bit) {
        moment& slice = counts.timeline[static_cast<std::size_t>(now / ms)];
        for (const simulated_packet& each : packets) {
            slice.packets += 1;
            slice.latency_sum += now - each.arrived;
            slice.threads |= thread_bit;
            check_order(each);
            if (now >= warm_up_) {
                latencies_.push_back(static_cast<float>(now - each.arrived));
            }
        }
        counts.delivered += packets.size();
    }

    outcome finish() {
        std::vector<double> windows;
        for (auto from = static_cast<std::size_t>(warm_up_ / ms); from + 1 < counts.timeline.size();
             from += 10) {
            if (const double mean = counts.mean_between(from, from + 10); mean > 0) {
                windows.push_back(mean);
            }
        }
        const double sum = std::accumulate(latencies_.begin(), latencies_.end(), 0.0);
        counts.latency = {.mean = latencies_.empty() ? 0 : sum / latencies_.size(),
                          .typical = quantile(windows, 0.5),
                          .p50 = quantile(latencies_, 0.5),
                          .p90 = quantile(latencies_, 0.9),
                          .p99 = quantile(latencies_, 0.99),
                          .p999 = quantile(latencies_, 0.999),
                          .max = quantile(latencies_, 1)};
        return std::move(counts);
    }

    outcome counts;

private:
    static constexpr double ms = 1e6;

    template <class T>
    static double quantile(std::vector<T>& samples, double share) {
        if (samples.empty()) {
            return 0;
        }
        const auto at = samples.begin() + static_cast<std::ptrdiff_t>(share * (samples.size() - 1));
        std::nth_element(samples.begin(), at, samples.end());
        return *at;
    }

    void check_order(const simulated_packet& packet) {
        latest_.resize(std::max<std::size_t>(latest_.size(), packet.label.flow + 1));
        std::uint32_t& latest = latest_[packet.label.flow];
        counts.reordered += packet.number < latest ? 1 : 0;
        latest = std::max(latest, packet.number);
    }

    const double warm_up_;
    std::vector<float> latencies_;
    std::vector<std::uint32_t> latest_;  // By flow: the highest number that has left.
};

}  // namespace tutti::model
