// SPDX-License-Identifier: BSD-3-Clause
// The C API's own part: handles, sized structs and errors. The example shows that it is C.
#include <algorithm>

#include <tutti/tutti.h>

#include "tests/c/loopback.hpp"

namespace tutti::test {
namespace {

testing::AssertionResult fails(int result, int number, const char* words) {
    if (result == -number && rte_errno == number && std::strstr(tutti_last_error(), words)) {
        return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << result << ": " << tutti_last_error();
}

struct c_api : testing::Test {
    void SetUp() override {
        const tutti_replay_options options{.size = sizeof options, .count = 100, .saturate = 1};
        ASSERT_EQ(tutti_device_open_synth(pool.get(), &options, &source), 0) << tutti_last_error();
        ASSERT_EQ(tutti_device_start(source), 0);
        queue = tutti_device_rx_queue(source, 0);
    }

    void TearDown() override { tutti_device_close(source); }

    checked_pool pool;
    tutti_device* source = nullptr;
    tutti_rx_queue* queue = nullptr;
    std::array<rte_mbuf*, 64> room{};
};

TEST_F(c_api, shares_the_queues_of_a_port_that_the_program_set_up) {
    const loopback port{pool.get(), 1};
    tutti_rx_queue* rx = nullptr;
    tutti_tx_queue* tx = nullptr;
    ASSERT_EQ(tutti_rx_queue_create(port.id, 0, &rx), 0);
    ASSERT_EQ(tutti_tx_queue_create(port.id, 0, &tx), 0);

    ASSERT_EQ(tutti_rx_burst(queue, room.data(), 20), 20);
    EXPECT_EQ(tutti_tx_burst(tx, room.data(), 20), 20);
    EXPECT_TRUE(tutti_tx_flush(tx));
    ASSERT_EQ(tutti_rx_burst(rx, room.data(), 5), 5);
    EXPECT_EQ(number_of(room[4]), 4U);
    free_all({room.data(), 5});

    tutti_rx_stats received{.size = sizeof received};
    tutti_tx_stats sent{.size = sizeof sent};
    EXPECT_EQ(tutti_rx_stats_get(rx, &received), 0);
    EXPECT_EQ(tutti_tx_stats_get(tx, &sent), 0);
    EXPECT_EQ(received.received, 5U);
    EXPECT_EQ(sent.sent, 20U);
    tutti_rx_queue_free(rx);  // With the 15 packets that it has staged.
    tutti_tx_queue_free(tx);
}

TEST_F(c_api, opens_a_device_by_name) {
    const loopback port{pool.get(), 1};
    ASSERT_EQ(rte_eth_dev_stop(port.id), 0);
    const std::string name = "ethdev:" + std::to_string(port.id);
    tutti_device_options options{
        .size = sizeof options, .rx_queues = 2, .flags = TUTTI_DEVICE_NO_TX};
    options.rx_slots = 512;
    tutti_device* opened = nullptr;
    ASSERT_EQ(tutti_device_open(name.c_str(), pool.get(), &options, &opened), 0);
    EXPECT_NE(tutti_device_rx_queue(opened, 1), nullptr);
    EXPECT_EQ(tutti_device_rx_queue(opened, 2), nullptr);
    EXPECT_EQ(tutti_device_tx_queue(opened, 0), nullptr);
    tutti_device_close(opened);
    options.flags = 0x100;
    EXPECT_TRUE(
        fails(tutti_device_open(name.c_str(), pool.get(), &options, &opened), EINVAL, "256"));
}

TEST_F(c_api, a_sequencer_restores_arrival_order) {
    std::vector<std::uint64_t> numbers;
    const auto deliver = [](rte_mbuf** packets, std::uint16_t count, void* into) {
        auto& all = *static_cast<std::vector<std::uint64_t>*>(into);
        std::transform(packets, packets + count, std::back_inserter(all), number_of);
        free_all({packets, count});
    };
    tutti_sequencer* order = nullptr;
    ASSERT_EQ(tutti_sequencer_create(queue, deliver, &numbers, nullptr, &order), 0);
    tutti_ticket first{};
    tutti_ticket second{};
    ASSERT_EQ(tutti_sequencer_burst(order, &room[0], 2, &first), 2);
    ASSERT_EQ(tutti_sequencer_burst(order, &room[2], 2, &second), 2);
    tutti_sequencer_submit(order, second, &room[2], 2);
    EXPECT_TRUE(numbers.empty());
    tutti_sequencer_submit(order, first, &room[0], 2);
    EXPECT_EQ(numbers, (std::vector<std::uint64_t>{0, 1, 2, 3}));

    tutti_sequencer_stats stats{.size = sizeof stats};
    EXPECT_EQ(tutti_sequencer_stats_get(order, &stats), 0);
    EXPECT_EQ(stats.delivered, 4U);
    tutti_sequencer_free(order);
}

TEST_F(c_api, a_paced_loop_drains_the_source_and_then_sleeps) {
    const tutti_poll_options options{
        .size = sizeof options, .policy = TUTTI_POLL_FIXED, .sleep_ns = 7000};
    tutti_poller* poller = nullptr;
    tutti_pacer* pacer = nullptr;
    tutti_fair_share* share = nullptr;
    ASSERT_EQ(tutti_poller_create(&queue, 1, &options, &poller), 0);
    ASSERT_EQ(tutti_pacer_create(poller, &pacer), 0);
    ASSERT_EQ(tutti_fair_share_create(2, &share), 0);

    unsigned total = 0;
    while (tutti_pacer_next(pacer) != -EAGAIN) {
        const auto count =
            tutti_rx_burst(queue, room.data(), tutti_fair_share_trim(share, queue, 64));
        free_all({room.data(), count});
        tutti_fair_share_finished(share, count);
        tutti_pacer_pace(pacer, count);
        total += count;
    }
    EXPECT_EQ(total, 100U);
    EXPECT_TRUE(tutti_rx_queue_exhausted(queue));

    tutti_poll_status status{.size = sizeof status};
    EXPECT_EQ(tutti_poller_status_get(poller, &status), 0);
    EXPECT_EQ(status.wakeups, 1U);
    EXPECT_EQ(status.beat_ns, 7000U);
    EXPECT_STREQ(status.paced_by, "fixed");
    EXPECT_TRUE(fails(tutti_poller_set_target(poller, 0), EINVAL, "above zero"));
    tutti_fair_share_free(share);
    tutti_pacer_free(pacer);
    tutti_poller_free(poller);
}

TEST_F(c_api, a_struct_of_another_size_is_refused_and_left_as_it_was) {
    for (const int more : {-8, 8}) {
        const tutti_poll_options options{.size = sizeof options + more};
        tutti_poller* poller = nullptr;
        EXPECT_TRUE(fails(tutti_poller_create(&queue, 1, &options, &poller), EINVAL, "rebuild"));
        EXPECT_EQ(poller, nullptr);

        tutti_rx_stats stats{.size = sizeof stats + more, .received = 9};
        EXPECT_TRUE(fails(tutti_rx_stats_get(queue, &stats), EINVAL, "rebuild"));
        EXPECT_EQ(stats.received, 9U);
    }
}

TEST_F(c_api, errors_are_negative_errno_with_a_line) {
    tutti_rx_queue* rx = nullptr;
    tutti_device* device = nullptr;
    tutti_poller* poller = nullptr;
    tutti_sequencer* order = nullptr;
    tutti_rx_stats unsized{};
    EXPECT_TRUE(fails(tutti_rx_queue_create(30, 0, &rx), EINVAL, "port 30"));
    EXPECT_TRUE(fails(tutti_rx_queue_create(0, 0, nullptr), EINVAL, "`out` is NULL"));
    EXPECT_TRUE(fails(tutti_rx_stats_get(queue, &unsized), EINVAL, "sizeof"));
    EXPECT_TRUE(fails(tutti_device_open(nullptr, pool.get(), nullptr, &device), EINVAL, "`name`"));
    EXPECT_TRUE(fails(tutti_device_open("eth0", pool.get(), nullptr, &device), EINVAL, "DRIVER:"));
    EXPECT_TRUE(fails(tutti_device_open_capture("absent.pcap", pool.get(), nullptr, &device),
                      EINVAL, "absent.pcap"));
    EXPECT_TRUE(fails(tutti_sequencer_create(queue, nullptr, nullptr, nullptr, &order), EINVAL,
                      "`deliver`"));

    const tutti_poll_options both{.size = sizeof both, .target_ns = 1, .target_p99_ns = 1};
    const tutti_poll_options huge{.size = sizeof huge, .target_ns = UINT64_MAX};
    EXPECT_TRUE(fails(tutti_poller_create(&queue, 1, &both, &poller), EINVAL, "both"));
    EXPECT_TRUE(fails(tutti_poller_create(&queue, 1, &huge, &poller), EINVAL, "at most 60s"));
    EXPECT_TRUE(fails(tutti_poller_create(&rx, 1, nullptr, &poller), EINVAL, "null"));
}

}  // namespace
}  // namespace tutti::test
