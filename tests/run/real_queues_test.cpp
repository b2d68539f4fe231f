// SPDX-License-Identifier: BSD-3-Clause
// A plain DPDK program whose port has all the queues that it asks for, run by tutti-run with
// --share or with --by-flow. What a TX queue sends arrives in the real RX queue of the same number.
#include <algorithm>
#include <atomic>
#include <barrier>
#include <thread>

#include "tests/run/ring_ports.hpp"

namespace tutti::test {
namespace {

/// Gives the queues these pools.
void set_up_again(const loopback& port, const std::vector<rte_mempool*>& pools,
                  std::uint16_t slots = 512) {
    ASSERT_EQ(rte_eth_dev_stop(port.id), 0);
    for (std::size_t queue = 0; queue < pools.size(); ++queue) {
        ASSERT_EQ(rte_eth_rx_queue_setup(port.id, queue, slots, 0, nullptr, pools[queue]), 0);
    }
    ASSERT_EQ(rte_eth_dev_start(port.id), 0);
}

using mempool = std::unique_ptr<rte_mempool, decltype(&rte_mempool_free)>;

mempool make_pool(const char* handler, unsigned size = 255) {
    return {rte_pktmbuf_pool_create_by_ops(handler, size, 0, 0, 2176, 0, handler),
            rte_mempool_free};
}

struct two_queues : testing::Test {
    checked_pool pool;
    loopback port{pool.get(), 2};
};

using real_queues = two_queues;

TEST_F(real_queues, each_gives_its_own_packets_first) {
    std::array<rte_mbuf*, 2> sent{};
    ASSERT_EQ(rte_pktmbuf_alloc_bulk(pool.get(), sent.data(), sent.size()), 0);
    ASSERT_EQ(rte_eth_tx_burst(port.id, 0, &sent[0], 1) + rte_eth_tx_burst(port.id, 1, &sent[1], 1),
              2);
    EXPECT_EQ(collect(port, 1, 1), std::vector{sent[1]});
    EXPECT_EQ(collect(port, 0, 1), std::vector{sent[0]});
    free_all(sent);
}

TEST_F(real_queues, one_whose_lcore_has_stopped_polling_is_served_by_another) {
    port.poll(1);
    port.send(1, 100);
    EXPECT_EQ(take(port, 0, 100), 100U);
}

TEST_F(real_queues, a_helper_gets_mbufs_of_its_own_pool_and_loses_none_while_that_is_empty) {
    const mempool own = make_pool("ring_mp_mc", 15);
    set_up_again(port, {own.get(), pool.get()});
    port.poll(1);
    port.send(1, 20);
    std::vector first = collect(port, 0, 15);
    ASSERT_EQ(first.size(), 15U);
    EXPECT_EQ(std::ranges::count(first, own.get(), &rte_mbuf::pool), 15);
    EXPECT_EQ(port.poll(0), 0U);
    free_all(first);
    EXPECT_EQ(take(port, 0, 5), 5U);
    set_up_again(port, {pool.get(), pool.get()});
    EXPECT_TRUE(is_whole(own.get()));
}

TEST_F(real_queues, one_with_a_pool_for_one_thread_is_left_to_its_lcore) {
    for (const char* handler : {"ring_sp_sc", "ring_mp_sc", "ring_sp_mc"}) {
        const mempool own = make_pool(handler);
        set_up_again(port, {pool.get(), own.get()});
        port.poll(1);
        port.send(1, 10);
        EXPECT_EQ(take(port, 0, 1, 20ms), 0U) << handler;
        EXPECT_EQ(take(port, 1, 10), 10U);
        set_up_again(port, {pool.get(), pool.get()});
    }
}

TEST(any_port, serves_lcores_that_swap_their_queues_at_each_restart) {
    const checked_pool pool;
    const loopback port{pool.get(), 2};
    constexpr unsigned rounds = 50;
    const auto end = std::chrono::steady_clock::now() + 40s;
    std::atomic<unsigned> received{0};
    std::barrier restart{2, [&]() noexcept {
                             set_up_again(port, {});
                             port.send(received / 10 % 2, 10);
                         }};
    const auto lcore = [&](unsigned index) {
        for (unsigned round = 1; round <= rounds; ++round) {
            restart.arrive_and_wait();
            while (received < 10 * round && std::chrono::steady_clock::now() < end) {
                received += port.poll((index + round) % 2);
            }
        }
    };
    std::thread other{lcore, 1};
    lcore(0);
    other.join();
    EXPECT_EQ(received, 10 * rounds);
}

/// Its packets are empty, and so all of one flow. The lcore of that flow's queue has stalled.
struct by_flow : testing::Test {
    by_flow() {
        port.send(0, 1);
        for (stalled = 0; port.poll(stalled) == 0;) {
            stalled = 1 - stalled;
        }
    }

    /// Sends on both real queues, while the other lcore polls.
    void offer(unsigned count) const {
        for (unsigned sent = 0, turn = 0; sent < count; ++turn) {
            sent += port.send(turn % 2, std::min(count - sent, 32U));
            port.poll(1 - stalled);
        }
    }

    [[nodiscard]] std::uint64_t missed() const {
        rte_eth_stats counts{};
        EXPECT_EQ(rte_eth_stats_get(port.id, &counts), 0);
        return counts.imissed;
    }

    checked_pool pool{{.buffers = 16383}};
    loopback port{pool.get(), 2};
    std::uint16_t stalled = 0;
};

TEST_F(by_flow, a_stalled_queue_holds_as_much_as_was_asked_for_from_any_real_queue) {
    set_up_again(port, {pool.get(), pool.get()}, 8192);
    port.poll(stalled);
    for (unsigned sent = 0; sent < 8000; sent += 32) {
        port.send(1, 32);
        port.poll(1 - stalled);
    }
    EXPECT_EQ(take(port, 1 - stalled, 1, 200ms), 0U);
    EXPECT_EQ(take(port, stalled, 8000), 8000U);
    EXPECT_EQ(missed(), 0U);
}

TEST_F(by_flow, what_a_full_queue_drops_is_in_imissed_until_a_reset) {
    offer(6000);
    EXPECT_EQ(take(port, 1 - stalled, 1, 200ms), 0U);
    const std::uint64_t lost = missed();
    EXPECT_GT(lost, 0U);
    EXPECT_EQ(take(port, stalled, 6000 - lost), 6000 - lost);
    EXPECT_EQ(port.poll(stalled), 0U);
    rte_eth_stats counts{};
    ASSERT_EQ(rte_eth_stats_get(port.id, &counts), 0);
    EXPECT_EQ(counts.ipackets + counts.imissed, 1 + 6000U);
    set_up_again(port, {});
    EXPECT_EQ(missed(), lost);
    ASSERT_EQ(rte_eth_stats_reset(port.id), 0);
    EXPECT_EQ(missed(), 0U);
}

TEST_F(by_flow, a_stalled_queue_does_not_keep_a_whole_pool_from_the_others) {
    const mempool small = make_pool("ring_mp_mc", 512);
    set_up_again(port, {small.get(), small.get()});
    std::array<rte_mbuf*, 512> all{};
    ASSERT_EQ(rte_pktmbuf_alloc_bulk(small.get(), all.data(), all.size()), 0);
    ASSERT_EQ(rte_eth_tx_burst(port.id, 1 - stalled, all.data(), all.size()), all.size());
    const auto end = std::chrono::steady_clock::now() + 20s;
    while (missed() == 0 && std::chrono::steady_clock::now() < end) {
        port.poll(1 - stalled);
    }
    EXPECT_GE(rte_mempool_avail_count(small.get()), 32U);
    EXPECT_EQ(rte_mempool_avail_count(small.get()), missed());
    set_up_again(port, {pool.get(), pool.get()});
}

}  // namespace
}  // namespace tutti::test
