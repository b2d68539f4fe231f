// SPDX-License-Identifier: BSD-3-Clause
// The clock NIC as a program sees it through ethdev. It is linked in, ahead of DPDK.
//
// A process has one EAL and one run of traffic, so each test has a child process of its own. The
// traffic is 1,000 packets in a millisecond, and a test waits for what it needs.
#include <gtest/gtest.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <functional>
#include <thread>

#include <rte_ethdev.h>
#include <rte_interrupts.h>
#include <rte_thash.h>

#include "apps/common/eal.hpp"

namespace tutti::lab {
namespace {

constexpr int timeout_ms = 30'000;

void on_nic(const std::string& abilities, const std::function<void()>& body) {
    const auto child = [&] {
        const std::string traffic = "rate=1M gaps=even duration=1000.5us delay=1ms out=/dev/null ";
        setenv("TUTTI_NIC", (traffic + "quick-start=yes " + abilities).c_str(), 1);
        std::signal(SIGINT, SIG_IGN);
        alarm(2 * timeout_ms / 1000);
        const app::eal eal{{"--no-huge", "--no-telemetry", "--vdev", "net_null0"}, 32U << 20U};
        dup2(STDERR_FILENO, STDOUT_FILENO);
        body();
        const auto& result = *testing::UnitTest::GetInstance()->current_test_info()->result();
        for (int part = 0; part < result.total_part_count(); ++part) {
            std::cerr << result.GetTestPartResult(part);
        }
        _exit(result.Failed() ? 1 : 0);
    };
    EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
}

/// Gives each queue a ring of `slots`, and a pool of its own.
std::vector<rte_mempool*> set_up(std::uint16_t queues, std::uint16_t slots, unsigned mbufs,
                                 const rte_eth_conf& conf = {}) {
    EXPECT_EQ(rte_eth_dev_configure(0, queues, 1, &conf), 0);
    EXPECT_EQ(rte_eth_tx_queue_setup(0, 0, 0, SOCKET_ID_ANY, nullptr), 0);
    std::vector<rte_mempool*> pools;
    for (std::uint16_t queue = 0; queue < queues; ++queue) {
        pools.push_back(rte_pktmbuf_pool_create(std::to_string(queue).c_str(), mbufs, 0, 0,
                                                RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY));
        EXPECT_EQ(rte_eth_rx_queue_setup(0, queue, slots, SOCKET_ID_ANY, nullptr, pools.back()), 0);
    }
    return pools;
}

std::vector<rte_mbuf*> receive(std::uint16_t queue, std::uint16_t most) {
    std::vector<rte_mbuf*> packets(most);
    packets.resize(rte_eth_rx_burst(0, queue, packets.data(), most));
    return packets;
}

void start_and_let_all_arrive() {
    EXPECT_EQ(rte_eth_dev_start(0), 0);
    receive(0, 0);
    std::this_thread::sleep_for(std::chrono::milliseconds{3});
}

rte_eth_stats stats() {
    rte_eth_stats counts{};
    EXPECT_EQ(rte_eth_stats_get(0, &counts), 0);
    return counts;
}

TEST(clock_port, a_full_ring_counts_in_imissed) {
    on_nic("", [] {
        set_up(1, 64, 200);
        start_and_let_all_arrive();
        EXPECT_EQ(stats().imissed, 936U);
        EXPECT_EQ(rte_eth_rx_queue_count(0, 0), 64);
        EXPECT_EQ(receive(0, 60).size(), 60U);
        EXPECT_EQ(rte_eth_rx_descriptor_status(0, 0, 3), RTE_ETH_RX_DESC_DONE);
        EXPECT_EQ(rte_eth_rx_descriptor_status(0, 0, 4), RTE_ETH_RX_DESC_AVAIL);
        EXPECT_EQ(stats().ipackets, 60U);
        rte_eth_stats_reset(0);
        EXPECT_EQ(stats().imissed + stats().ipackets, 0U);
    });
}

TEST(clock_port, a_ring_holds_mbufs_and_packets_wait_for_more) {
    on_nic("", [] {
        rte_mempool* const pool = set_up(1, 64, 74).front();
        start_and_let_all_arrive();
        std::vector<rte_mbuf*> packets = receive(0, 32);
        EXPECT_EQ(packets.size(), 10U);
        EXPECT_EQ(stats().rx_nombuf, 1U);
        EXPECT_EQ(rte_eth_tx_burst(0, 0, packets.data(), packets.size()), 10U);
        EXPECT_EQ(rte_eth_rx_queue_count(0, 0), 54);
        EXPECT_EQ(rte_eth_dev_stop(0), 0);
        EXPECT_TRUE(rte_mempool_full(pool));
    });
}

TEST(clock_port, does_not_start_if_a_pool_cannot_fill_its_ring) {
    on_nic("", [] {
        set_up(1, 64, 63);
        EXPECT_EQ(rte_eth_dev_start(0), -ENOMEM);
    });
}

TEST(clock_port, rss_follows_the_programs_key_and_each_queue_has_its_pool) {
    on_nic("", [] {
        alignas(std::uint32_t) std::array<std::uint8_t, 40> key{};
        std::ranges::generate(key, [byte = 0]() mutable { return byte += 77; });
        rte_eth_conf conf{};
        conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
        conf.rx_adv_conf.rss_conf = {
            .rss_key = key.data(), .rss_key_len = key.size(), .rss_hf = RTE_ETH_RSS_IP};
        const auto pools = set_up(2, 1024, 2048, conf);
        start_and_let_all_arrive();
        EXPECT_EQ(rte_eth_dev_rss_hash_update(0, &conf.rx_adv_conf.rss_conf), -ENOTSUP);
        for (const std::uint16_t queue : {0, 1}) {
            const auto packets = receive(queue, 1024);
            EXPECT_NEAR(packets.size(), 500, 60);
            for (const rte_mbuf* packet : packets) {
                rte_ipv4_hdr ip{};
                std::memcpy(&ip, rte_pktmbuf_mtod(packet, char*) + RTE_ETHER_HDR_LEN, sizeof ip);
                std::array hosts{rte_be_to_cpu_32(ip.src_addr), rte_be_to_cpu_32(ip.dst_addr)};
                ASSERT_EQ(rte_raw_cksum(&ip, sizeof ip), 0xffff);
                ASSERT_EQ(packet->hash.rss, rte_softrss(hosts.data(), 2, key.data()));
                ASSERT_EQ(packet->hash.rss % 2, queue);
                ASSERT_EQ(packet->pool, pools[queue]);
            }
        }
    });
}

TEST(clock_port, without_rss_all_go_to_the_first_queue) {
    on_nic("", [] {
        set_up(2, 1024, 1024);
        start_and_let_all_arrive();
        EXPECT_EQ(rte_eth_rx_queue_count(0, 0), 1000);
    });
}

TEST(clock_port, says_what_its_ring_and_link_are) {
    on_nic("gbps=25", [] {
        set_up(1, 96, 200);
        rte_eth_rxq_info ring{};
        EXPECT_EQ(rte_eth_rx_queue_info_get(0, 0, &ring), 0);
        EXPECT_EQ(ring.nb_desc, 96);
        rte_eth_link link{};
        EXPECT_EQ(rte_eth_link_get_nowait(0, &link), 0);
        EXPECT_EQ(link.link_speed, RTE_ETH_SPEED_NUM_25G);
    });
}

TEST(clock_port, lacks_the_abilities_that_are_switched_off) {
    on_nic("count=no ring-info=no interrupts=no queues=1", [] {
        rte_eth_conf conf{};
        conf.intr_conf.rxq = 1;
        EXPECT_EQ(rte_eth_dev_configure(0, 2, 1, &conf), -EINVAL);
        set_up(1, 64, 200, conf);
        start_and_let_all_arrive();
        rte_eth_rxq_info ring{};
        EXPECT_EQ(rte_eth_rx_queue_info_get(0, 0, &ring), -ENOTSUP);
        EXPECT_EQ(rte_eth_rx_queue_count(0, 0), -ENOTSUP);
        EXPECT_EQ(rte_eth_dev_rx_intr_enable(0, 0), -ENOTSUP);
    });
}

TEST(clock_port, interrupts_only_while_enabled_and_only_for_a_packet) {
    on_nic("interrupts=yes", [] {
        rte_eth_conf conf{};
        conf.intr_conf.rxq = 1;
        set_up(1, 64, 200, conf);
        start_and_let_all_arrive();
        pollfd interrupt{rte_eth_dev_rx_intr_ctl_q_get_fd(0, 0), POLLIN};
        EXPECT_EQ(poll(&interrupt, 1, 0), 0);

        rte_epoll_event event{};
        EXPECT_EQ(rte_eth_dev_rx_intr_ctl_q(0, 0, RTE_EPOLL_PER_THREAD, RTE_INTR_EVENT_ADD, &conf),
                  0);
        EXPECT_EQ(rte_eth_dev_rx_intr_enable(0, 0), 0);
        EXPECT_EQ(rte_epoll_wait(RTE_EPOLL_PER_THREAD, &event, 1, timeout_ms), 1);
        EXPECT_EQ(event.epdata.data, &conf);

        receive(0, 64);
        EXPECT_EQ(rte_eth_dev_rx_intr_enable(0, 0), 0);
        EXPECT_EQ(poll(&interrupt, 1, 2), 0);
    });
}

}  // namespace
}  // namespace tutti::lab
