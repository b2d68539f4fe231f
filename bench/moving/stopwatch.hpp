// SPDX-License-Identifier: BSD-3-Clause
// Each packet's latency, with the machine's stalls told apart from a contender's own delays.
//
// A virtual machine can stop each core hundreds of times a second, for tens of microseconds or
// more. That delays well over 1% of packets, so it sets every good contender's p99, however short
// the trial. But a stall hits other packets each time, while an overloaded queue hits the same
// ones. So the same packets are replayed, and each is given the lower quartile of its latencies:
// the second lowest of five. That also hides a contender's own delays if they come by chance, so
// the plain p99 is kept beside it.
#pragma once

#include <cmath>

#include <rte_mbuf.h>

#include <tutti/arrival.hpp>

#include "bench/moving/contenders.hpp"
#include "lib/base/clock.hpp"

namespace tutti::bench {

/// Nanoseconds, by each packet's number. A packet that was lost has infinity.
using latencies = std::vector<double>;

/// Where packets end: a TX queue that times them and frees them.
class alignas(128) stopwatch final : public tx_driver {
public:
    explicit stopwatch(std::size_t packets) : laps_(packets) {}

    std::uint32_t transmit(std::span<rte_mbuf*> packets) noexcept override {
        const std::int64_t now = now_ns();
        for (const rte_mbuf* packet : packets) {
            laps_[count_++] = {packet->hash.rss / buckets,
                               static_cast<float>(now - arrival_.get(packet))};
        }
        rte_pktmbuf_free_bulk(packets.data(), packets.size());
        return packets.size();
    }

    void copy_to(latencies& all) const {
        for (const lap& each : std::span{laps_}.first(count_)) {
            all[each.number] = each.ns;
        }
    }

private:
    struct lap {
        std::uint32_t number;
        float ns;
    };

    const arrival_time arrival_;
    std::vector<lap> laps_;
    std::size_t count_ = 0;
};

inline trial summary_of(const std::vector<latencies>& replays) {
    latencies steady(replays[0].size());
    samples across(replays.size());
    for (std::size_t number = 0; number < steady.size(); ++number) {
        std::ranges::transform(replays, across.begin(), [&](auto& one) { return one[number]; });
        steady[number] = quantile(across, 0.25);
    }
    double lost = 0;
    for (std::size_t at = 0; at < replays.size(); ++at) {
        across[at] = quantile(replays[at], 0.99);
        lost += static_cast<double>(std::ranges::count(replays[at], INFINITY));
    }
    return {quantile(steady, 0.5), quantile(steady, 0.99), median(across),
            100 * lost / static_cast<double>(steady.size() * replays.size())};
}

}  // namespace tutti::bench
