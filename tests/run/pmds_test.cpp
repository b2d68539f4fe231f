// SPDX-License-Identifier: BSD-3-Clause
// A plain DPDK program on emulated NICs, run by tutti-run --share with and without --native.
#include <dlfcn.h>

#include "lib/base/ethdev_queue.hpp"
#include "tests/nic/plain_port.hpp"

namespace tutti::test {
namespace {

struct pmds : testing::Test {
    checked_pool pool{{.buffers = 1023}};
};

using shared = pmds;
using native = pmds;

std::uint16_t ring_size(std::uint16_t port, std::uint16_t queue) {
    rte_eth_rxq_info info{};
    EXPECT_EQ(rte_eth_rx_queue_info_get(port, queue, &info), 0);
    return info.nb_desc;
}

TEST_F(shared, leaves_alone_a_pmd_that_takes_its_data_path_back) {
    for (const char* driver : {"net_ixgbe", "net_bnxt", "net_hns3"}) {
        const disguise as{"ixgbe", driver};
        const plain_port port{"ixgbe", pool.get(), {.queues = 2}};
        Dl_info receive{};
        dladdr(reinterpret_cast<void*>(rte_eth_fp_ops[port.id].rx_pkt_burst), &receive);
        EXPECT_EQ(std::string_view{receive.dli_fname}.ends_with("libtutti-run.so"),
                  driver == std::string_view{"net_ixgbe"});
    }
}

TEST_F(shared, a_port_with_enough_queues_is_as_the_program_configured_it) {
    const plain_port port{
        "ixgbe", pool.get(), {.queues = 2, .offloads = RTE_ETH_RX_OFFLOAD_RSS_HASH}};
    EXPECT_EQ(ethdev_configuration(port.id).rxmode.mq_mode, RTE_ETH_MQ_RX_RSS);
    EXPECT_EQ(ring_size(port.id, 1), 128);
    EXPECT_EQ(rte_mempool_in_use_count(pool.get()), 2 * 128U);

    std::array<rte_eth_rss_reta_entry64, 2> table{{{1, {1}}, {1, {1}}}};
    EXPECT_EQ(rte_eth_dev_rss_reta_update(port.id, table.data(), 128), 0);
    table[1].reta[0] = 0;
    EXPECT_EQ(rte_eth_dev_rss_reta_query(port.id, table.data(), 128), 0);
    EXPECT_EQ(table[1].reta[0], 1);
}

TEST_F(shared, views_together_get_the_room_that_was_asked_for) {
    const plain_port port{"em", pool.get(), {.queues = 4}};
    EXPECT_EQ(ring_size(port.id, 3), 2 * 128) << "its PMD has two queues";
}

TEST_F(shared, views_with_a_pool_each_get_their_room_and_their_own_mbufs) {
    const checked_pool first{{.buffers = 191}};
    const checked_pool second{{.buffers = 191}};
    plain_port port{"em", pool.get(), {.queues = 4}};
    port.stop();
    ASSERT_EQ(rte_eth_rx_queue_setup(port.id, 0, 128, 0, nullptr, first.get()), 0);
    ASSERT_EQ(rte_eth_rx_queue_setup(port.id, 2, 128, 0, nullptr, second.get()), 0);
    port.start();
    port.send(200);
    std::uint64_t next = 0;
    for (unsigned turn = 0; next < 200 && turn < 100'000; ++turn) {
        rte_mbuf* packet = nullptr;
        if (rte_eth_rx_burst(port.id, turn % 2 * 2, &packet, 1) == 1) {
            EXPECT_EQ(packet->pool, (turn % 2 == 0 ? first : second).get());
            EXPECT_EQ(number_of(packet), next++);
            rte_pktmbuf_free(packet);
        }
    }
    EXPECT_EQ(next, 200U);
}

TEST_F(shared, does_not_pass_on_a_tx_status_that_would_race_with_a_sender) {
    for (const char* driver : {"net_e1000_em", "mlx5_pci"}) {
        const disguise as{"em", driver};
        const plain_port port{"em", pool.get(), {.tx_queues = 3}};
        EXPECT_EQ(rte_eth_tx_descriptor_status(port.id, 2, 0) == -ENOTSUP,
                  driver == std::string_view{"mlx5_pci"});
    }
}

/// Claims from the second queue, which the NIC sends nothing to, for as long as `most`.
std::size_t help(const plain_port& port, std::size_t count, std::chrono::milliseconds most) {
    std::size_t got = 0;
    std::array<rte_mbuf*, 32> room{};
    for (const auto end = std::chrono::steady_clock::now() + most;
         got < count && std::chrono::steady_clock::now() < end;) {
        const std::size_t some = rte_eth_rx_burst(port.id, 1, room.data(), room.size());
        free_all(std::span{room}.first(some));
        got += some;
    }
    return got;
}

void stop_and_start_a_queue(rte_mempool* pool) {
    using namespace std::chrono_literals;
    plain_port port{"ixgbe", pool, {.queues = 2}};
    rte_eth_rx_burst(port.id, 0, nullptr, 0);
    port.send(10);
    EXPECT_EQ(help(port, 10, 20s), 10U);
    ASSERT_EQ(rte_eth_dev_rx_queue_stop(port.id, 0), 0);
    EXPECT_EQ(rte_mempool_in_use_count(pool), 128U) << "only the other ring has mbufs";
    EXPECT_EQ(help(port, 1, 20ms), 0U);
    ASSERT_EQ(rte_eth_dev_rx_queue_start(port.id, 0), 0);
    port.send(10);
    EXPECT_EQ(help(port, 10, 20s), 10U);
}

TEST_F(shared, a_real_queue_is_helped_before_its_stop_and_after_its_start) {
    stop_and_start_a_queue(pool.get());
}

TEST_F(native, a_real_queue_is_helped_before_its_stop_and_after_its_start) {
    stop_and_start_a_queue(pool.get());
}

TEST_F(native, queues_tell_of_the_ring_as_it_now_is) {
    plain_port port{"ixgbe", pool.get(), {.queues = 2}};
    port.send(10);
    std::array<rte_mbuf*, 3> room{};
    free_all(std::span{room}.first(rte_eth_rx_burst(port.id, 0, room.data(), room.size())));
    const int waiting = rte_eth_rx_queue_count(port.id, 0);
    EXPECT_TRUE(waiting >= 7 && waiting < 10);
    EXPECT_EQ(rte_eth_rx_descriptor_status(port.id, 0, waiting - 1), RTE_ETH_RX_DESC_DONE);
    EXPECT_EQ(rte_eth_rx_descriptor_status(port.id, 0, waiting), RTE_ETH_RX_DESC_AVAIL);
}

TEST_F(native, a_refused_port_does_not_start) {
    testing::internal::CaptureStderr();
    EXPECT_THROW(plain_port("i40e", pool.get(), {.offloads = RTE_ETH_RX_OFFLOAD_KEEP_CRC}),
                 std::runtime_error);
    EXPECT_SAYS(testing::internal::GetCapturedStderr(),
                "it does not implement KEEP_CRC; run without --native");
}

}  // namespace
}  // namespace tutti::test
