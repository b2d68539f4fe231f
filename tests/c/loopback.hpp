// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <array>
#include <string>
#include <vector>

#include <rte_dev.h>
#include <rte_ethdev.h>

#include "tests/support/dpdk_test.hpp"

namespace tutti::test {

/// A started net_ring port, set up as a program would: what a TX queue sends, the RX queue of the
/// same number receives. Each ring holds 1,023 packets.
class loopback {
public:
    loopback(rte_mempool* pool, std::uint16_t queues) : pool_{pool} {
        static int made = 0;
        name_ = "net_ring" + std::to_string(made++);
        plug();
        set_up(queues);
    }

    /// For a device of that name, which the test has made itself.
    loopback(rte_mempool* pool, std::uint16_t queues, std::string name)
        : pool_{pool}, name_{std::move(name)} {
        EXPECT_EQ(rte_eth_dev_get_port_by_name(name_.c_str(), &id), 0);
        set_up(queues);
    }

    ~loopback() {
        EXPECT_EQ(rte_eth_dev_stop(id), 0);
        EXPECT_EQ(rte_eth_dev_close(id), 0);
        EXPECT_EQ(rte_eal_hotplug_remove("vdev", name_.c_str()), 0);
    }

    void set_up(std::uint16_t queues) const {
        const rte_eth_conf conf{};
        ASSERT_EQ(rte_eth_dev_configure(id, queues, queues, &conf), 0);
        for (std::uint16_t queue = 0; queue < queues; ++queue) {
            ASSERT_EQ(rte_eth_rx_queue_setup(id, queue, 512, SOCKET_ID_ANY, nullptr, pool_), 0);
            ASSERT_EQ(rte_eth_tx_queue_setup(id, queue, 512, SOCKET_ID_ANY, nullptr), 0);
        }
        ASSERT_EQ(rte_eth_dev_start(id), 0);
    }

    void replug() {
        EXPECT_EQ(rte_eth_dev_stop(id), 0);
        EXPECT_EQ(rte_eal_hotplug_remove("vdev", name_.c_str()), 0);
        plug();
    }

    /// Offers `count` packets, frees those that are refused, and returns how many were taken.
    unsigned send(std::uint16_t queue, unsigned count) const {
        std::vector<rte_mbuf*> packets(count);
        EXPECT_EQ(rte_pktmbuf_alloc_bulk(pool_, packets.data(), count), 0);
        const unsigned taken = rte_eth_tx_burst(id, queue, packets.data(), count);
        free_all(std::span{packets}.subspan(taken));
        return taken;
    }

    /// One burst, which it frees.
    unsigned poll(std::uint16_t queue, std::uint16_t room = 32) const {
        std::array<rte_mbuf*, 32> packets{};
        const unsigned count = rte_eth_rx_burst(id, queue, packets.data(), room);
        free_all({packets.data(), count});
        return count;
    }

    /// Polls until the queue is empty.
    unsigned drain(std::uint16_t queue) const {
        unsigned total = 0;
        while (const unsigned count = poll(queue)) {
            total += count;
        }
        return total;
    }

    std::uint16_t id = 0;

private:
    void plug() {
        EXPECT_EQ(rte_eal_hotplug_add("vdev", name_.c_str(), ""), 0);
        EXPECT_EQ(rte_eth_dev_get_port_by_name(name_.c_str(), &id), 0);
    }

    rte_mempool* pool_;
    std::string name_;
};

}  // namespace tutti::test
