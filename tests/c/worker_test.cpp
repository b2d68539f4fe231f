// SPDX-License-Identifier: BSD-3-Clause
// The C calls for whole loops, and for what they stand on.
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include <tutti/tutti.h>

#include "tests/c/loopback.hpp"

namespace tutti::test {
namespace {

struct c_loops : testing::Test {
    void SetUp() override {
        const tutti_replay_options options{.size = sizeof options, .rate = 1e6, .count = 500};
        ASSERT_EQ(tutti_device_open_synth(pool.get(), &options, &source), 0);
        ASSERT_EQ(tutti_device_start(source), 0);
        ASSERT_EQ(tutti_tx_queue_create(port.id, 0, &tx), 0);
        queue = tutti_device_rx_queue(source, 0);
    }

    void TearDown() override {
        tutti_tx_queue_free(tx);
        tutti_device_close(source);
    }

    checked_pool pool;
    loopback port{pool.get(), 1};
    tutti_device* source = nullptr;
    tutti_rx_queue* queue = nullptr;
    tutti_tx_queue* tx = nullptr;
};

void spread(tutti_worker* worker, void* /*argument*/) {
    for (const tutti_burst* got; (got = tutti_worker_receive(worker)) != nullptr;) {
        for (unsigned i = 0; i < got->count; ++i) {
            const unsigned way = (got->ticket.first + i) % 4;
            way == 2   ? tutti_worker_drop(worker, got->packets + i, 1)
            : way == 3 ? tutti_worker_consume(worker, got->packets + i, 1)
                       : tutti_worker_send(worker, way, got->packets + i, 1);
        }
    }
}

TEST_F(c_loops, a_team_forwards_in_order_and_reports_counts_and_latency) {
    const tutti_destination destinations[]{{.size = sizeof destinations[0]},
                                           {.size = sizeof destinations[0], .queue = tx}};
    std::vector<std::uint64_t> seen;
    const tutti_team_options options{
        .size = sizeof options,
        .sources = &queue,
        .destinations = destinations,
        .source_count = 1,
        .destination_count = 2,
        .threads = 3,
        .flags = TUTTI_TEAM_ORDERED,
        .in_order =
            [](unsigned, rte_mbuf* const* packets, unsigned count, void* to) {
                std::transform(packets, packets + count,
                               std::back_inserter(*static_cast<decltype(seen)*>(to)), number_of);
            },
        .argument = &seen};
    tutti_team* team = nullptr;
    ASSERT_EQ(tutti_team_create(&options, &team), 0) << tutti_last_error();
    ASSERT_EQ(tutti_team_launch(team, spread, nullptr), 0);

    tutti_team_stats n{.size = sizeof n};
    tutti_latency latency{.size = sizeof latency};
    ASSERT_EQ(tutti_team_stats_get(team, &n), 0);
    ASSERT_EQ(tutti_team_latency_get(team, &latency), 0);
    EXPECT_EQ((std::array{n.received, n.sent, n.dropped, n.consumed, latency.packets}),
              (std::array<std::uint64_t, 5>{500, 250, 125, 125, 375}));
    EXPECT_GT(latency.p50_ns, 0);
    EXPECT_TRUE(seen.size() == 250 && std::ranges::is_sorted(seen));
    EXPECT_EQ(port.drain(0), 125U);
    tutti_team_free(team);
}

/// Drops the packets whose numbers are multiples of N.
template <unsigned N>
void drop_multiples(unsigned /*source*/, rte_mbuf* const* packets, unsigned count, void* seen) {
    for (unsigned i = 0; i < count; ++i) {
        ++*static_cast<std::atomic<unsigned>*>(seen);
        if (number_of(packets[i]) % N == 0) {
            tutti_step_drop(&packets[i]);
        }
    }
}

TEST_F(c_loops, both_steps_drop_and_are_counted) {
    const tutti_destination nowhere{.size = sizeof nowhere};
    std::atomic<unsigned> seen{0};
    const tutti_team_options options{.size = sizeof options,
                                     .sources = &queue,
                                     .destinations = &nowhere,
                                     .source_count = 1,
                                     .destination_count = 1,
                                     .threads = 2,
                                     .flags = TUTTI_TEAM_ORDERED,
                                     .in_order = drop_multiples<5>,
                                     .argument = &seen,
                                     .admit = drop_multiples<2>};
    const auto forward = [](tutti_worker* worker, void* /*argument*/) {
        for (const tutti_burst* got; (got = tutti_worker_receive(worker)) != nullptr;) {
            tutti_worker_send(worker, 0, got->packets, got->count);
        }
    };
    tutti_team* team = nullptr;
    tutti_team_stats n{.size = sizeof n};
    ASSERT_EQ(tutti_team_create(&options, &team), 0) << tutti_last_error();
    ASSERT_EQ(tutti_team_launch(team, forward, nullptr), 0);
    ASSERT_EQ(tutti_team_stats_get(team, &n), 0);
    EXPECT_EQ((std::array{n.received, n.sent, n.dropped, n.admit_dropped, n.in_order_dropped}),
              (std::array<std::uint64_t, 5>{500, 200, 300, 250, 50}));
    EXPECT_EQ(seen, 500U + 250U);
    tutti_team_free(team);
}

TEST_F(c_loops, a_worker_of_ones_own_sees_arrival_times) {
    const tutti_team_options options{
        .size = sizeof options, .sources = &queue, .source_count = 1, .threads = 1};
    tutti_team* team = nullptr;
    tutti_worker* worker = nullptr;
    tutti_worker* another = nullptr;
    int offset = 0;
    ASSERT_EQ(tutti_team_create(&options, &team), 0);
    ASSERT_EQ(tutti_worker_create(team, &worker), 0);
    EXPECT_EQ(tutti_worker_create(team, &another), -EINVAL);
    ASSERT_TRUE(tutti_rx_queue_stamps_arrivals(queue) && tutti_arrival_time_offset(&offset) == 0);

    const tutti_burst* got = tutti_worker_receive(worker);
    const std::chrono::steady_clock::time_point arrived{
        std::chrono::nanoseconds{*RTE_MBUF_DYNFIELD(got->packets[0], offset, std::int64_t*)}};
    EXPECT_LE(arrived, std::chrono::steady_clock::now());
    EXPECT_GT(arrived, std::chrono::steady_clock::now() - std::chrono::minutes{1});
    tutti_worker_drop(worker, got->packets, got->count);
    tutti_worker_free(worker);
    tutti_team_free(team);
}

TEST_F(c_loops, run_forwards_what_the_handler_leaves_until_it_is_stopped) {
    const auto take_odd = [](rte_mbuf** packets, unsigned count, void*) {
        for (rte_mbuf*& packet : std::span{packets, count}) {
            rte_pktmbuf_free(number_of(packet) % 2 == 1 ? std::exchange(packet, nullptr) : nullptr);
        }
    };
    tutti_run_options options{.size = sizeof options, .to = tx, .threads = 2};
    tutti_run_result n{.size = sizeof n};
    ASSERT_EQ(tutti_stop_create(&options.stop), 0);
    tutti_stop_request(options.stop);
    ASSERT_EQ(tutti_run(queue, take_odd, nullptr, &options, &n), 0);
    EXPECT_EQ(n.received, 0U);
    tutti_stop_free(std::exchange(options.stop, nullptr));

    ASSERT_EQ(tutti_run(queue, take_odd, nullptr, &options, &n), 0);
    EXPECT_EQ((std::array{n.received, n.forwarded, n.taken}),
              (std::array<std::uint64_t, 3>{500, 250, 250}));
    EXPECT_EQ(port.drain(0), 250U);
}

TEST_F(c_loops, a_device_tells_its_link_and_address) {
    tutti_device* device = nullptr;
    ASSERT_EQ(rte_eal_hotplug_add("vdev", "net_null0", ""), 0);
    ASSERT_EQ(tutti_device_open("ethdev:net_null0", pool.get(), nullptr, &device), 0);
    tutti_link_status link{.size = sizeof link};
    ASSERT_EQ(tutti_device_link_get(device, &link), 0);
    EXPECT_TRUE(link.state == TUTTI_LINK_DOWN && std::strstr(link.cause, "no link") != nullptr);
    ASSERT_EQ(tutti_device_start(device), 0);
    ASSERT_EQ(tutti_device_link_get(device, &link), 0);
    EXPECT_EQ(link.state, TUTTI_LINK_UP);
    std::array<std::uint8_t, 6> address{};
    ASSERT_EQ(tutti_device_address_get(device, address.data()), 0);
    EXPECT_EQ(address[0] & 3U, 2U) << "the null PMD makes up a local unicast address";
    tutti_device_close(device);
    EXPECT_EQ(rte_eal_hotplug_remove("vdev", "net_null0"), 0);
}

TEST(c_pool, holds_jumbo_frames_in_one_mbuf) {
    tutti_pool_options options{.size = sizeof options, .buffers = 100, .buffer_bytes = 9216};
    tutti_pool* pool = nullptr;
    ASSERT_EQ(tutti_pool_create(&options, &pool), 0) << tutti_last_error();
    rte_mbuf* packet = rte_pktmbuf_alloc(tutti_pool_get(pool));
    EXPECT_EQ(rte_pktmbuf_tailroom(packet), 9216);
    rte_pktmbuf_free(packet);
    tutti_pool_free(pool);
    options.buffer_bytes = 65'408;
    EXPECT_EQ(tutti_pool_create(&options, &pool), -EINVAL);
}

TEST(c_threads, are_placed_and_registered) {
    const unsigned cpu = sched_getcpu();
    const tutti_placement_options options{
        .size = sizeof options, .cpus = &cpu, .cpu_count = 1, .threads = 3};
    tutti_placement* plan = nullptr;
    ASSERT_EQ(tutti_placement_create(&options, &plan), 0);
    EXPECT_EQ(tutti_placement_threads(plan), 3U);
    EXPECT_TRUE(std::strstr(tutti_placement_reason(plan), "pinned") != nullptr);
    std::thread{[&] {
        tutti_eal_thread* registered = nullptr;
        EXPECT_TRUE(tutti_place_thread(plan, 2));
        EXPECT_EQ(sched_getcpu(), static_cast<int>(cpu));
        EXPECT_EQ(tutti_eal_thread_create(&registered), 0);
        EXPECT_NE(rte_lcore_id(), LCORE_ID_ANY);
        tutti_eal_thread_free(registered);
    }}.join();
    tutti_placement_free(plan);
}

TEST(c_pollable, of_ones_own_lets_an_idle_poller_block) {
    struct source {
        int fd = eventfd(0, 0);
        unsigned arms = 0;
    } mine;
    const tutti_pollable_options calls{
        .size = sizeof calls,
        .argument = &mine,
        .slots = 1U << 20U,
        .descriptor = [](void* self) { return static_cast<source*>(self)->fd; },
        .arm = [](void* self) { return ++static_cast<source*>(self)->arms > 0; }};
    const tutti_poll_options options{.size = sizeof options, .target_ns = 1'000'000};
    tutti_pollable* pollable = nullptr;
    tutti_poller* poller = nullptr;
    tutti_pacer* pacer = nullptr;
    ASSERT_EQ(tutti_pollable_create(&calls, &pollable), 0);
    ASSERT_EQ(tutti_poller_create_for(&pollable, 1, &options, &poller), 0);
    ASSERT_EQ(tutti_pacer_create(poller, &pacer), 0);
    for (int turns = 0; mine.arms == 0 && turns < 50'000; ++turns) {
        if (tutti_pacer_next(pacer) >= 0) {
            tutti_pacer_pace(pacer, 0);
        }
    }
    EXPECT_GT(mine.arms, 0U);
    tutti_pacer_free(pacer);
    tutti_poller_free(poller);
    tutti_pollable_free(pollable);
    close(mine.fd);
}

}  // namespace
}  // namespace tutti::test
