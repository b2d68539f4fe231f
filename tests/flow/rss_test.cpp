// SPDX-License-Identifier: BSD-3-Clause
// A plain DPDK program for tutti-run --by-flow, on a port that has RSS. net_null hands out mbufs as
// it finds them, so the pool is filled with one pair of hosts' flows beforehand.
#include <algorithm>
#include <set>

#include <rte_dev.h>
#include <rte_ethdev.h>

#include "tests/flow/frames.hpp"
#include "tests/support/dpdk_test.hpp"

namespace tutti::test {
namespace {

void write_flow(rte_mempool* /*pool*/, void* /*argument*/, void* object, unsigned index) {
    using namespace frames;
    std::ranges::copy(ethernet({}, 0x0800, ipv4({}, 17, udp(10'000 + index, 9, zeros(22)))),
                      rte_pktmbuf_mtod(static_cast<rte_mbuf*>(object), char*));
}

/// How many of its two queues the flows reach.
std::size_t queues_reached(std::uint64_t rss_hf) {
    const checked_pool pool{{.buffers = 8191}};
    rte_mempool_obj_iter(pool.get(), write_flow, nullptr);
    std::uint16_t port = 0;
    EXPECT_EQ(rte_eal_hotplug_add("vdev", "net_null0", ""), 0);
    EXPECT_EQ(rte_eth_dev_get_port_by_name("net_null0", &port), 0);
    rte_eth_conf conf{};
    conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
    conf.rx_adv_conf.rss_conf.rss_hf = rss_hf;
    EXPECT_EQ(rte_eth_dev_configure(port, 2, 0, &conf), 0);
    for (const std::uint16_t queue : {0, 1}) {
        EXPECT_EQ(rte_eth_rx_queue_setup(port, queue, 512, SOCKET_ID_ANY, nullptr, pool.get()), 0);
    }
    EXPECT_EQ(rte_eth_dev_start(port), 0);
    std::set<std::uint16_t> reached;
    for (unsigned poll = 0; poll < 100; ++poll) {
        std::array<rte_mbuf*, 32> room{};
        if (const std::uint16_t count =
                rte_eth_rx_burst(port, poll % 2, room.data(), room.size())) {
            reached.insert(poll % 2);
            free_all({room.data(), count});
        }
    }
    EXPECT_EQ(rte_eth_dev_stop(port), 0);
    EXPECT_EQ(rte_eth_dev_close(port), 0);
    EXPECT_EQ(rte_eal_hotplug_remove("vdev", "net_null0"), 0);
    return reached.size();
}

TEST(by_default, the_key_is_what_the_program_asks_rss_to_hash) {
    EXPECT_EQ(queues_reached(RTE_ETH_RSS_IP), 1U);
    EXPECT_EQ(queues_reached(RTE_ETH_RSS_IP | RTE_ETH_RSS_UDP), 2U);
}

TEST(with_a_flow_key, the_programs_rss_does_not_count) {
    EXPECT_EQ(queues_reached(RTE_ETH_RSS_IP), 2U);
}

}  // namespace
}  // namespace tutti::test
