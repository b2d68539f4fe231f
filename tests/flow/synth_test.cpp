// SPDX-License-Identifier: BSD-3-Clause
// The generator's tunnels, uneven flows and heavy flows.
#include <algorithm>
#include <cmath>
#include <map>

#include <tutti/flow.hpp>
#include <tutti/replay.hpp>

#include "tests/support/dpdk_test.hpp"

namespace tutti::test {
namespace {

constexpr std::uint64_t packets = 1U << 17U;

/// Calls `see(queue, packet)` for all that two queues get.
template <class See>
void generate(const synth_options& synth, See see) {
    const checked_pool pool;
    device source =
        open_synth(synth, {.pool = pool.get(), .queues = 2, .saturate = true, .count = packets});
    source.start();
    for (const unsigned queue : {0, 1}) {
        for (std::array<rte_mbuf*, 64> room; !source.rx_queues()[queue].exhausted();) {
            const std::span got = source.rx_queues()[queue].receive(room).packets;
            std::ranges::for_each(got, [&](const rte_mbuf* packet) { see(queue, packet); });
            free_all(got);
        }
    }
}

TEST(synth, a_tunnel_has_every_flow_inside_and_fills_one_queue) {
    for (const auto& [kind, length] :
         {std::pair{synth_tunnel::vxlan, 114U}, {synth_tunnel::gtp_u, 100U}}) {
        std::uint64_t next = 0;
        generate({.pattern = arrivals::constant, .flows = 100, .tunnel = kind},
                 [&, length = length](unsigned queue, const rte_mbuf* packet) {
                     const packet_flow inside = flow_of(packet);
                     ASSERT_EQ(queue, 0U);
                     ASSERT_EQ(packet->pkt_len, length);
                     ASSERT_EQ(inside.tunnels, 1);
                     ASSERT_EQ(inside.key.ends[0].port, 10000 + next % 100);
                     rte_mbuf inner = *packet;  // As if it had no tunnel.
                     inner.data_off += length - 64;
                     ASSERT_EQ(number_of(&inner), next++);
                 });
        EXPECT_EQ(next, packets);
    }
}

TEST(synth, flows_have_their_weights_and_keep_to_their_queues) {
    for (const arrivals pattern : {arrivals::constant, arrivals::poisson}) {
        std::map<unsigned, double> shares;
        generate({.pattern = pattern, .flows = 4, .weights = {6, 0, 3, 1}},
                 [&](unsigned queue, const rte_mbuf* packet) {
                     const unsigned flow = flow_of(packet).key.ends[0].port - 10000;
                     ASSERT_EQ(queue, flow % 2);
                     shares[flow] += 1.0 / packets;
                 });
        EXPECT_EQ(shares.size(), 3U);
        EXPECT_NEAR(shares[0], 0.6, 0.01);
        EXPECT_NEAR(shares[2], 0.3, 0.01);
        EXPECT_NEAR(shares[3], 0.1, 0.01);
    }
}

TEST(synth, refuses_weights_that_share_nothing_out) {
    for (const std::vector<double>& weights : {std::vector{1.0}, {0, 0}, {2, -1}, {1, NAN}}) {
        EXPECT_NE(refusal_of([&] {
                      generate({.flows = 2, .weights = weights}, [](auto...) {});
                  }).find("weights"),
                  std::string::npos);
    }
}

using namespace std::chrono_literals;

constexpr std::int64_t step_ns = 250'000;
std::int64_t fake_ns = 0;

/// Two queues at 2 Mpps in all, on a clock that the test moves.
struct heavy_source {
    explicit heavy_source(const heavy_traffic& heavy, std::uint32_t slots = 4096)
        : source{open_synth({.heavy = heavy}, {.pool = pool.get(),
                                               .slots = slots,
                                               .queues = 2,
                                               .rate = 2e6,
                                               .clock = []() noexcept { return fake_ns; }})} {
        source.start();
    }

    /// The packets of each port number that come in the next `ns`. Ports and flows are even alike.
    std::map<unsigned, unsigned> after(std::int64_t ns) {
        fake_ns += ns;
        std::map<unsigned, unsigned> counts;
        std::array<rte_mbuf*, 64> room;
        for (const unsigned queue : {0, 1}) {
            for (std::span<rte_mbuf*> got;
                 !(got = source.rx_queues()[queue].receive(room).packets).empty(); free_all(got)) {
                for (const rte_mbuf* packet : got) {
                    const unsigned port = flow_of(packet).key.ends[0].port;
                    EXPECT_EQ(port % 2, queue);
                    ++counts[port];
                }
            }
        }
        return counts;
    }

    double offered(unsigned queue) {
        const rx_counters counts = source.rx_queues()[queue].counters();
        return static_cast<double>(counts.received + counts.dropped());
    }

    checked_pool pool;
    device source;
};

TEST(synth, a_heavy_flow_has_its_share_for_its_dwell_and_the_rate_holds) {
    heavy_source traffic{{.flows = 1, .share = 0.6, .dwell = 4ms}};
    std::vector<std::pair<unsigned, int>> reigns;  // A port, and the steps for which it led.
    double heavy = 0;
    for (int step = 0; step < 800; ++step) {
        const auto counts = traffic.after(step_ns);
        const auto [port, count] =
            *std::ranges::max_element(counts, {}, [](auto each) { return each.second; });
        if (reigns.empty() || reigns.back().first != port) {
            reigns.emplace_back(port, 0);
        }
        ++reigns.back().second;
        heavy += count;
    }
    EXPECT_NEAR(traffic.offered(0) + traffic.offered(1), 400'000, 3000);
    EXPECT_NEAR(heavy / 400'000, 0.6, 0.02);
    ASSERT_NEAR(reigns.size(), 50, 7);
    for (const auto& [port, steps] : std::span{reigns}.subspan(1, reigns.size() - 2)) {
        EXPECT_NEAR(steps, 16, 9) << port;
    }
}

TEST(synth, heavy_flows_meet_on_either_queue_and_part) {
    heavy_source traffic{{.flows = 2, .share = 0.6, .dwell = 10ms}};
    std::map<long, int> steps;  // By the first queue's part of them, to the nearest 30%.
    for (int step = 0; step < 400; ++step) {
        const double before = traffic.offered(0);
        traffic.after(2 * step_ns);
        ++steps[std::lround(((traffic.offered(0) - before) / 1000 - 0.5) / 0.3)];
    }
    EXPECT_EQ(steps.size(), 3U);
    EXPECT_GT(std::min({steps[-1], steps[0], steps[1]}), 30);
}

TEST(synth, heavy_flows_that_overflow_are_counted_on_their_own_queue) {
    const auto offered = [](std::uint32_t slots, int steps) {
        heavy_source traffic{{.flows = 1, .share = 0.9, .dwell = 20ms}, slots};
        for (int step = 0; step < steps; ++step) {
            traffic.after(100'000'000 / steps);
        }
        return std::pair{traffic.offered(0), traffic.offered(1)};
    };
    const auto drawn = offered(4096, 400);
    const auto counted = offered(64, 1);
    EXPECT_NEAR(counted.first, drawn.first, 2500);
    EXPECT_NEAR(counted.second, drawn.second, 2500);
}

TEST(synth, a_queue_expects_every_heavy_flow_at_once) {
    const auto peak = [](const heavy_traffic& heavy) {
        return heavy_source{heavy}.source.rx_queues()[0].peak_rate();
    };
    EXPECT_NEAR(peak({.flows = 2, .share = 0.6}) / peak({}), 0.8 / 0.5, 1e-6);
}

TEST(synth, refuses_heavy_flows_that_it_cannot_make) {
    for (const heavy_traffic& heavy : {heavy_traffic{65},
                                       {1, 0},
                                       {1, 1},
                                       {1, NAN},
                                       {1, 0.5, 0ns},
                                       {1, 0.5, -1ms},
                                       {1, 0.5, 900ns},
                                       {1, 0.5, 25h}}) {
        EXPECT_NE(refusal_of([&] { heavy_source{heavy}; }).find("heavy flow"), std::string::npos);
    }
    EXPECT_NE(refusal_of([] { generate({.heavy = {2}}, [](auto...) {}); }).find("has a rate"),
              std::string::npos);
}

}  // namespace
}  // namespace tutti::test
