// SPDX-License-Identifier: BSD-3-Clause
// The clock NIC's traffic, rings and sums, on a clock that the tests move.
#include <gtest/gtest.h>

#include <tutti/error.hpp>

#include "apps/lab/nic/outcome.hpp"
#include "apps/lab/nic/settings.hpp"
#include "model/random.hpp"

namespace tutti::lab {
namespace {

constexpr std::int64_t us = 1000;
constexpr std::int64_t ms = 1000 * us;

/// The flows go round the queues.
std::vector<std::vector<arrival>> spread(const std::string& words, unsigned queues) {
    const traffic offered = settings::parse(words).offered;
    std::vector<std::uint16_t> queue_of_flow(offered.flows);
    for (unsigned flow = 0; flow < offered.flows; ++flow) {
        queue_of_flow[flow] = flow % queues;
    }
    return arrivals_by_queue(offered, queues, queue_of_flow);
}

std::vector<arrival> trace_of(const std::string& words) {
    return spread(words, 1).front();
}

std::vector<std::int64_t> times_of(const std::vector<arrival>& trace) {
    std::vector<std::int64_t> times;
    std::ranges::transform(trace, std::back_inserter(times), [](arrival a) { return +a.ns; });
    return times;
}

/// Packet n arrives after n + 1 gaps.
std::vector<arrival> evenly(unsigned packets, std::int64_t gap_ns, unsigned flows = 1) {
    std::vector<arrival> trace;
    for (unsigned n = 0; n < packets; ++n) {
        trace.push_back({(n + 1) * gap_ns, n % flows});
    }
    return trace;
}

struct outcome_of : outcome {
    explicit outcome_of(const clocked_ring& ring) { add(ring); }
};

TEST(traffic, has_the_rate_that_was_asked_for) {
    EXPECT_NEAR(trace_of("rate=1M gaps=even duration=10ms").size(), 10'000, 1);
    EXPECT_NEAR(trace_of("rate=1M gaps=poisson duration=10ms").size(), 10'000, 300);
    EXPECT_TRUE(trace_of("rate=0").empty());
}

TEST(traffic, is_never_faster_than_its_link) {
    const auto times = times_of(trace_of("rate=5M gbps=1 duration=10ms"));
    EXPECT_NEAR(times.size(), 14'881, 2);
    for (std::size_t n = 1; n < times.size(); ++n) {
        ASSERT_GE(times[n] - times[n - 1], 671);
    }
}

TEST(traffic, bursts_follow_silences_that_vary) {
    const auto times = times_of(trace_of("rate=10M gaps=even on=50us off=2ms duration=20ms"));
    std::vector<std::int64_t> silences{times.front()};
    for (std::size_t n = 1; n < times.size(); ++n) {
        if (times[n] - times[n - 1] > 101) {
            silences.push_back(times[n] - times[n - 1]);
        }
    }
    EXPECT_NEAR(times.size(), 500 * silences.size(), 1);
    const auto [shortest, longest] = std::ranges::minmax(silences);
    EXPECT_GE(shortest, 1800 * us);
    EXPECT_LE(longest, 2201 * us);
    EXPECT_GT(longest - shortest, 100 * us);
}

TEST(traffic, has_its_base_rate_while_it_is_off) {
    EXPECT_NEAR(trace_of("rate=1M base=100k gaps=even on=1ms off=1s duration=10ms").size(), 1000,
                1);
}

TEST(traffic, skews_its_flows) {
    const auto queues = spread("rate=1M duration=110ms flows=3 zipf=1", 3);
    EXPECT_NEAR(queues[0].size(), 60'000, 1000);
    EXPECT_NEAR(queues[1].size(), 30'000, 1000);
    EXPECT_NEAR(queues[2].size(), 20'000, 1000);
}

TEST(traffic, depends_on_its_seed_and_not_on_the_queues) {
    std::vector<std::int64_t> merged;
    for (const auto& trace : spread("duration=10ms seed=7", 3)) {
        std::ranges::copy(times_of(trace), std::back_inserter(merged));
    }
    std::ranges::sort(merged);
    EXPECT_EQ(merged, times_of(trace_of("duration=10ms seed=7")));
    EXPECT_NE(merged, times_of(trace_of("duration=10ms seed=8")));
}

TEST(clocked_ring, shows_a_packet_from_the_moment_of_its_arrival) {
    clocked_ring ring{evenly(2, us)};
    ring.start(4, -ms);
    EXPECT_EQ(ring.advance(us - 1), 0U);
    EXPECT_EQ(ring.ready_ns(), us);
    EXPECT_EQ(ring.advance(us), 1U);
    EXPECT_EQ(ring.ready_ns(), us);
    EXPECT_EQ(ring.take(), 0U);
    EXPECT_EQ(ring.ready_ns(), 2 * us);
    EXPECT_EQ(ring.advance(ms), 1U);
    EXPECT_EQ(ring.take(), 1U);
    EXPECT_EQ(ring.ready_ns(), std::nullopt);
}

TEST(clocked_ring, keeps_the_oldest_packets_and_misses_the_rest) {
    clocked_ring ring{evenly(20, us)};
    ring.start(3, 0);
    EXPECT_EQ(ring.advance(10 * us), 3U);
    EXPECT_EQ(ring.missed(), 7U);
    EXPECT_EQ(ring.take(), 0U);
    EXPECT_EQ(ring.advance(12 * us), 3U);
    EXPECT_EQ(ring.missed(), 8U);
    for (const unsigned number : {1, 2, 10}) {
        EXPECT_EQ(ring.take(), number);
    }
}

TEST(clocked_ring, is_the_same_however_often_it_is_looked_at) {
    const auto trace = trace_of("rate=2M duration=5ms");
    clocked_ring watched{trace};
    clocked_ring left_alone{trace};
    watched.start(50, 0);
    left_alone.start(50, 0);
    random_bits random{1};
    for (std::int64_t now = 0; now < 5 * ms; now += 100) {
        const unsigned waiting = watched.advance(now);
        if (random.below(150) == 0) {
            ASSERT_EQ(left_alone.advance(now), waiting);
            for (unsigned n = std::min(waiting, 32U); n > 0; --n) {
                ASSERT_EQ(left_alone.take(), watched.take());
            }
            ASSERT_EQ(left_alone.missed(), watched.missed());
        }
    }
    EXPECT_GT(watched.missed(), 0U);
}

TEST(clocked_ring, a_stopped_port_loses_packets_without_counting_them_as_missed) {
    clocked_ring ring{evenly(10, us)};
    ring.start(4, 0);
    ring.stop(2 * us);
    ring.start(8, 6 * us);
    EXPECT_EQ(ring.advance(10 * us), 4U);
    EXPECT_EQ(ring.take(), 6U);
    EXPECT_EQ(ring.missed(), 0U);
}

TEST(outcome, a_packet_is_lost_unless_it_was_sent_and_counts_once) {
    clocked_ring ring{evenly(10, us)};
    ring.start(8, 0);
    ring.advance(10 * us);
    EXPECT_TRUE(ring.depart(0, 11 * us));
    EXPECT_TRUE(ring.depart(1, 32 * us));
    EXPECT_FALSE(ring.depart(0, 90 * us));
    const outcome_of seen{ring};
    EXPECT_EQ(seen.all.mean_ns(), 20 * us);
    EXPECT_EQ(seen.queues.at(0).last_sent_ns, 32 * us);
    EXPECT_TRUE(
        seen.json().starts_with(R"({"offered":10,"sent":2,"loss_percent":80.000,"missed":2)"));
}

TEST(outcome, only_a_packet_that_its_own_flow_overtook_is_reordered) {
    const auto reordered = [](std::initializer_list<unsigned> order) {
        clocked_ring ring{evenly(6, us, 2)};
        std::int64_t now = ms;
        for (const unsigned number : order) {
            ring.depart(number, ++now);
        }
        return outcome_of(ring).reordered;
    };
    EXPECT_EQ(reordered({1, 3, 5, 0, 2, 4}), 0U);
    EXPECT_EQ(reordered({0, 1, 5}), 0U);
    EXPECT_EQ(reordered({2, 4, 0, 1, 3, 5}), 1U);
    EXPECT_EQ(reordered({4, 0, 2, 1, 3, 5}), 2U);
}

TEST(outcome, a_stall_moves_the_mean_but_not_the_typical_latency) {
    clocked_ring ring{evenly(49, ms)};
    for (unsigned n = 0; n < 49; ++n) {
        ring.depart(n, (n + 1) * ms + (n == 25 ? 5 * ms : 10 * us));
    }
    const outcome_of seen{ring};
    EXPECT_EQ(seen.windows.size(), 5U);
    EXPECT_EQ(seen.typical_ns(), 10 * us);
    EXPECT_GT(seen.all.mean_ns(), 100 * us);
}

TEST(settings, refuses_what_it_cannot_do) {
    for (const char* words : {"rate", "speed=1", "rate=-1", "count=1", "queues=0", "flows=5000",
                              "on=1ms", "base=1k", "on=1ns off=1ns", "rate=14M duration=60s"}) {
        EXPECT_THROW(settings::parse(words), config_error) << words;
    }
}

}  // namespace
}  // namespace tutti::lab
