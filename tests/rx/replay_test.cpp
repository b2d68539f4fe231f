// SPDX-License-Identifier: BSD-3-Clause
// The replay ring and the generators, on a fake clock.
#include <algorithm>
#include <array>
#include <cmath>
#include <thread>

#include <rte_ip.h>

#include <tutti/arrival.hpp>
#include <tutti/fair_share.hpp>
#include <tutti/replay.hpp>

#include "tests/support/dpdk_test.hpp"

namespace tutti::test {
namespace {

using namespace std::chrono_literals;

struct seen {
    std::uint64_t number;
    std::int64_t due_ns;
    std::uint32_t flow;
    bool operator==(const seen&) const = default;
};

class synth : public testing::Test {
protected:
    device started(const synth_options& traffic, replay_options options) {
        options.pool = pool_.get();
        options.clock = fake_clock::now;
        device source = open_synth(traffic, options);
        source.start();
        origin_ns_ = fake_clock::now();
        return source;
    }

    /// All that has fallen due.
    std::vector<seen> drain(rx_queue& queue) {
        std::vector<seen> all;
        std::array<rte_mbuf*, 32> room;
        for (int empty = 0; empty < 2;) {  // The first empty poll may only have refilled.
            const batch claim = queue.receive(room);
            empty = claim.ticket.span == 0 ? empty + 1 : 0;
            for (const rte_mbuf* packet : claim.packets) {
                all.push_back(
                    {number_of(packet), arrival_.get(packet) - origin_ns_, packet->hash.rss});
            }
            free_all(claim.packets);
        }
        return all;
    }

    std::vector<seen> all_of(const synth_options& traffic, replay_options options) {
        options.slots = 32768;
        device source = started(traffic, options);
        fake_clock::advance(1000s);
        std::vector<seen> all;
        for (rx_queue& queue : source.rx_queues()) {
            std::ranges::copy(drain(queue), std::back_inserter(all));
        }
        std::ranges::sort(all, {}, &seen::number);
        return all;
    }

    checked_pool pool_;
    arrival_time arrival_;
    std::int64_t origin_ns_ = 0;
};

TEST_F(synth, a_packet_is_ready_exactly_when_it_falls_due) {
    device source = started({arrivals::constant}, {.rate = 1e6});
    rx_queue& queue = source.rx_queues()[0];
    EXPECT_EQ(drain(queue).size(), 1U);
    fake_clock::advance(2999ns);
    EXPECT_EQ(drain(queue).size(), 2U);
    fake_clock::advance(1ns);
    EXPECT_EQ(drain(queue).at(0).due_ns, 3000);
}

TEST_F(synth, a_full_ring_keeps_the_oldest_and_counts_the_rest) {
    device source = started({arrivals::constant}, {.slots = 64, .rate = 1e6});
    rx_queue& queue = source.rx_queues()[0];
    fake_clock::advance(999'500ns);
    const std::vector<seen> kept = drain(queue);
    ASSERT_EQ(kept.size(), 64U);
    EXPECT_EQ(kept.back().number, 63U);
    EXPECT_EQ(queue.counters().ring_full, 1000U - 64);
    fake_clock::advance(1us);
    EXPECT_EQ(drain(queue).at(0).number, 1000U);
}

TEST_F(synth, an_idle_ring_absorbs_as_many_packets_as_it_has_slots) {
    device source = started({arrivals::constant}, {.slots = 1024, .rate = 1e6});
    rx_queue& queue = source.rx_queues()[0];
    drain(queue);
    fake_clock::advance(1024us);
    EXPECT_EQ(drain(queue).size(), 1024U);
    EXPECT_EQ(queue.counters().ring_full, 0U);
}

TEST_F(synth, a_small_ring_takes_packets_while_the_last_claim_is_handled) {
    device source = started({arrivals::constant}, {.slots = 32, .rate = 1e6});
    rx_queue& queue = source.rx_queues()[0];
    fake_clock::advance(31us);
    std::array<rte_mbuf*, 32> room;
    ASSERT_EQ(queue.receive(room).packets.size(), 32U);
    fake_clock::advance(32us);
    free_all(room);
    EXPECT_EQ(drain(queue).size(), 32U);
    EXPECT_EQ(queue.counters().ring_full, 0U);
}

TEST_F(synth, pacing_does_not_drift_in_a_month) {
    device source = started({arrivals::constant}, {.slots = 2, .rate = 3e6});
    rx_queue& queue = source.rx_queues()[0];
    fake_clock::advance(720h);
    drain(queue);
    EXPECT_NEAR(queue.counters().received + queue.counters().dropped(), 3e6 * 720 * 3600, 2);
}

TEST_F(synth, a_run_lasts_its_duration_and_offers_only_what_falls_within_it) {
    device source = started({arrivals::constant}, {.rate = 10, .duration = 250ms});
    rx_queue& queue = source.rx_queues()[0];
    fake_clock::advance(240ms);
    EXPECT_EQ(drain(queue).size(), 3U);
    EXPECT_FALSE(queue.exhausted());
    fake_clock::advance(1s);
    EXPECT_TRUE(drain(queue).empty());
    EXPECT_TRUE(queue.exhausted());
}

TEST_F(synth, the_longest_duration_is_no_limit) {
    const replay_options options{
        .rate = 1e6, .duration = std::chrono::nanoseconds::max(), .count = 5000};
    EXPECT_EQ(all_of({arrivals::constant}, options).size(), 5000U);
}

TEST_F(synth, its_peak_rate_covers_any_half_ring_of_packets_and_is_no_wild_guess) {
    for (const arrivals pattern : {arrivals::constant, arrivals::poisson, arrivals::burst}) {
        const std::vector<seen> packets = all_of({pattern}, {.rate = 1e5, .count = 30000});
        for (const std::uint32_t half : {64, 256, 8192}) {
            double fastest = 0;
            for (std::size_t at = half; at < packets.size(); ++at) {
                fastest = std::max(fastest,
                                   half * 1e9 / (packets[at].due_ns - packets[at - half].due_ns));
            }
            const double peak =
                started({pattern}, {.slots = 2 * half, .rate = 1e5}).rx_queues()[0].peak_rate();
            EXPECT_GE(peak, fastest);
            EXPECT_LE(peak, 5 * fastest);
        }
    }
}

TEST_F(synth, poisson_gaps_are_exponential_and_follow_the_seed) {
    const replay_options options{.rate = 1e5, .count = 20000};
    const std::vector<seen> packets = all_of({}, options);
    ASSERT_EQ(packets.size(), 20000U);
    double past_the_mean = 0;
    for (std::size_t i = 1; i < packets.size(); ++i) {
        past_the_mean += packets[i].due_ns - packets[i - 1].due_ns > 10'000 ? 1 : 0;
    }
    EXPECT_NEAR(packets.back().due_ns, 2e8, 5e6);
    EXPECT_NEAR(past_the_mean / 20000, std::exp(-1), 0.015);
    EXPECT_EQ(all_of({}, options), packets);
    EXPECT_NE(all_of({.seed = 2}, options), packets);
}

TEST_F(synth, an_overflow_of_poisson_traffic_is_counted_at_its_rate) {
    device source = started({}, {.slots = 64, .rate = 1e8});
    fake_clock::advance(1s);
    drain(source.rx_queues()[0]);
    EXPECT_NEAR(source.rx_queues()[0].counters().ring_full, 1e8, 1e5);
}

TEST_F(synth, a_burst_is_256_packets_100_ns_apart) {
    const std::vector<seen> packets = all_of({arrivals::burst}, {.rate = 1e4, .count = 512});
    EXPECT_EQ(packets.at(255).due_ns - packets.at(0).due_ns, 25'500);
    EXPECT_GT(packets.at(256).due_ns - packets.at(255).due_ns, 100);
    EXPECT_EQ(packets.at(511).due_ns - packets.at(256).due_ns, 25'500);
}

TEST_F(synth, several_queues_split_the_same_traffic) {
    for (const arrivals pattern : {arrivals::constant, arrivals::burst}) {
        const synth_options traffic{pattern, 10};
        EXPECT_EQ(all_of(traffic, {.queues = 3, .rate = 1e5, .count = 1001}),
                  all_of(traffic, {.queues = 1, .rate = 1e5, .count = 1001}));
    }
}

TEST_F(synth, one_flow_reaches_one_queue) {
    device source = started({.flows = 1}, {.queues = 2, .saturate = true, .count = 100});
    EXPECT_EQ(drain(source.rx_queues()[0]).size(), 100U);
    EXPECT_TRUE(drain(source.rx_queues()[1]).empty());
    EXPECT_TRUE(source.rx_queues()[1].exhausted());
}

TEST_F(synth, frames_are_valid_udp_at_every_size) {
    for (const std::uint32_t size : {60, 64, 65, 1514, 2048, 2049, 65535}) {
        device source = started({.frame_bytes = size}, {.saturate = true});
        std::array<rte_mbuf*, 1> room;
        ASSERT_EQ(source.rx_queues()[0].receive(room).packets.size(), 1U);
        const char* reason = "";
        EXPECT_EQ(rte_mbuf_check(room[0], 1, &reason), 0) << reason;
        EXPECT_EQ(room[0]->pkt_len, size);
        std::array<std::uint16_t, 10> ip;
        std::memcpy(ip.data(), rte_pktmbuf_mtod_offset(room[0], char*, 14), sizeof ip);
        EXPECT_EQ(rte_be_to_cpu_16(ip[1]), size - 14);
        EXPECT_EQ(rte_raw_cksum(ip.data(), sizeof ip), 0xffff);
        free_all(room);
    }
}

TEST_F(synth, what_cannot_work_is_refused_with_a_remedy) {
    EXPECT_EQ(refusal_of([&] { started({}, {.slots = 1000, .rate = 1}); }),
              "ring size 1000 is not a power of two from 2 to 1048576; try 1024");
    EXPECT_THROW(started({}, {}), config_error);
    EXPECT_THROW(started({}, {.rate = NAN}), config_error);
    EXPECT_THROW(started({.flows = 0}, {.rate = 1}), config_error);
    EXPECT_THROW(started({arrivals::burst}, {.rate = 2e7}), config_error);
    EXPECT_THROW(open_synth({}, {.rate = 1}), config_error);
}

TEST_F(synth, a_plain_thread_gets_a_cache_and_leaves_it_empty) {
    rte_mempool_cache* cache = nullptr;
    std::thread{[&] {
        const eal_thread registered;
        rte_pktmbuf_free(rte_pktmbuf_alloc(pool_.get()));
        cache = rte_mempool_default_cache(pool_.get(), rte_lcore_id());
        EXPECT_TRUE(cache != nullptr && cache->len > 0);
    }}.join();
    EXPECT_TRUE(cache != nullptr && cache->len == 0);
}

TEST_F(synth, a_fair_share_starts_at_one_packet_and_takes_bursts_from_a_full_ring) {
    device source = started({}, {.saturate = true});
    rx_queue& queue = source.rx_queues()[0];
    std::array<rte_mbuf*, 32> room;
    EXPECT_EQ(fair_share{1}.trim(room, queue).size(), 32U);
    fair_share share{2};
    EXPECT_EQ(share.trim(room, queue).size(), 1U);
    for (int claims = 0; claims < 100; ++claims) {
        share.finished(share.trim(room, queue).size());
    }
    EXPECT_EQ(share.trim(room, queue).size(), 32U);
}

}  // namespace
}  // namespace tutti::test
