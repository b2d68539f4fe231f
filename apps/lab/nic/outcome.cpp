// SPDX-License-Identifier: BSD-3-Clause
#include "apps/lab/nic/outcome.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace tutti::lab {
namespace {

void count(tally& part, arrival packet, std::optional<std::int64_t> sent_ns) {
    ++part.offered;
    if (sent_ns) {
        ++part.sent;
        part.latency_ns += *sent_ns - packet.ns;
        part.last_sent_ns = std::max(part.last_sent_ns, *sent_ns);
    }
}

std::string json_list(const std::vector<tally>& parts) {
    std::string list;
    for (const tally& part : parts) {
        list += fmt::format(R"({}{{"offered":{},"sent":{},"mean_us":{:.1f},"last_sent_us":{}}})",
                            list.empty() ? "" : ",", part.offered, part.sent, part.mean_ns() / 1e3,
                            part.last_sent_ns / 1000);
    }
    return '[' + list + ']';
}

}  // namespace

void outcome::add(const clocked_ring& ring) {
    missed += ring.missed();
    tally& queue = queues.emplace_back();
    // For each flow, the first departure among the packets that arrived after this one.
    std::vector<std::int64_t> later_left_ns(UINT16_MAX + 1, INT64_MAX);
    for (std::uint32_t number = ring.trace().size(); number-- > 0;) {
        const arrival packet = ring.trace()[number];
        const std::optional<std::int64_t> sent_ns = ring.departure_ns(number);
        const std::size_t window = packet.ns / window_ns;
        windows.resize(std::max(windows.size(), window + 1));
        for (tally* part : {&all, &queue, &windows[window]}) {
            count(*part, packet, sent_ns);
        }
        if (sent_ns) {
            latencies_ns.record(*sent_ns - packet.ns);
            reordered += *sent_ns > later_left_ns[packet.flow];
            later_left_ns[packet.flow] = std::min(later_left_ns[packet.flow], *sent_ns);
        }
    }
}

double outcome::typical_ns() const {
    std::vector<double> means;
    for (const tally& window : windows) {
        if (window.sent > 0) {
            means.push_back(window.mean_ns());
        }
    }
    std::ranges::sort(means);
    return means.empty() ? 0 : (means[(means.size() - 1) / 2] + means[means.size() / 2]) / 2;
}

std::string outcome::json() const {
    const auto quantile_us = [&](double share) { return latencies_ns.quantile(share) / 1e3; };
    const std::uint64_t lost = all.offered - all.sent;
    return fmt::format(
        R"({{"offered":{},"sent":{},"loss_percent":{:.3f},"missed":{},"no_mbuf":{},)"
        R"("reordered":{},"strays":{},"overlaps":{},"cpu_cores":{:.3f},"wakeups":{},)"
        R"("latency_us":{{"typical":{:.1f},"mean":{:.1f},"p50":{:.1f},"p99":{:.1f},"max":{:.1f}}},)"
        R"("queues":{},"windows":{}}})",
        all.offered, all.sent, lost > 0 ? 100.0 * lost / all.offered : 0, missed, no_mbuf,
        reordered, strays, overlaps, cpu_cores, wakeups, typical_ns() / 1e3, all.mean_ns() / 1e3,
        quantile_us(0.5), quantile_us(0.99), quantile_us(1), json_list(queues), json_list(windows));
}

}  // namespace tutti::lab
