// SPDX-License-Identifier: BSD-3-Clause
#include "apps/lab/nic/traffic.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "model/random.hpp"
#include "model/traffic.hpp"

namespace tutti::lab {
namespace {

model::traffic phases_of(const traffic& offered, random_bits& random) {
    using shape = model::traffic::shape;
    model::traffic whole{offered.poisson ? shape::poisson : shape::constant, {{0, offered.rate}}};
    if (offered.off.count() > 0) {
        whole.phases.clear();
        for (std::int64_t at = 0; at < offered.duration.count(); at += offered.on.count()) {
            whole.phases.push_back({1.0 * at, offered.base});
            at += std::llround(offered.off.count() * (0.9 + 0.2 * random.uniform()));
            whole.phases.push_back({1.0 * at, offered.rate});
        }
    }
    return whole;
}

/// A table in which each flow has its share of the entries, so that a draw is one look-up.
std::vector<std::uint16_t> flow_lottery(const traffic& offered) {
    std::vector<double> up_to(offered.flows);
    for (unsigned flow = 0; flow < offered.flows; ++flow) {
        up_to[flow] = std::pow(flow + 1, -offered.zipf);
    }
    std::partial_sum(up_to.begin(), up_to.end(), up_to.begin());
    std::vector<std::uint16_t> entries(1U << 16U);
    for (std::size_t at = 0, flow = 0; at < entries.size(); ++at) {
        while (up_to[flow] * entries.size() < (at + 0.5) * up_to.back()) {
            ++flow;
        }
        entries[at] = flow;
    }
    return entries;
}

}  // namespace

double traffic::packets() const noexcept {
    const double share_on = off.count() > 0 ? 1.0 * on.count() / (on + off).count() : 1;
    const double mean_rate = share_on * rate + (1 - share_on) * base;
    return std::min(mean_rate, link_mbps * 1e6 / bits_on_link) * duration.count() / 1e9;
}

std::vector<std::vector<arrival>> arrivals_by_queue(const traffic& offered, unsigned queues,
                                                    std::span<const std::uint16_t> queue_of_flow) {
    random_bits random{offered.seed};
    const model::traffic phases = phases_of(offered, random);
    const std::vector<std::uint16_t> lottery = flow_lottery(offered);
    const double frame_ns = 1e3 * bits_on_link / offered.link_mbps;

    std::vector<std::vector<arrival>> traces(queues);
    for (auto& trace : traces) {  // Pages that stay untouched cost nothing.
        trace.reserve(static_cast<std::size_t>(1.1 * offered.packets() / std::min(queues, 2U)));
    }
    model::arrival_process sender{phases, random()};
    for (double at = sender.next(); at < offered.duration.count();) {
        const std::uint16_t flow = lottery[random.below(lottery.size())];
        traces[queue_of_flow[flow]].push_back({static_cast<std::int64_t>(at), flow});
        sender.advance();
        at = std::max(sender.next(), at + frame_ns);  // The link carries one frame at a time.
    }
    return traces;
}

}  // namespace tutti::lab
