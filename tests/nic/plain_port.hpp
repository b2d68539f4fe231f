// SPDX-License-Identifier: BSD-3-Clause
// An emulated NIC, configured and started as any DPDK program would, without Tutti.
#pragma once

#include <stdexcept>
#include <string>

#include <rte_ethdev.h>

#include <tutti/rx_queue.hpp>

#include "lib/base/simd_limit.hpp"
#include "tests/drivers/frames.hpp"
#include "tests/nic/bus.hpp"

namespace tutti::test {

inline std::uint16_t port_of(const emulated::nic& nic) {
    std::uint16_t id = 0;
    if (rte_eth_dev_get_port_by_name(pci_address(nic).c_str(), &id) != 0) {
        throw std::runtime_error{"DPDK did not probe the " + std::string{nic.kind.name} + " NIC"};
    }
    return id;
}

/// While it lives, a NIC's port goes by another driver's name.
class disguise {
public:
    disguise(std::string_view kind, const char* driver) : nic_{emulated::find(kind)} {
        nic_.disguise = driver;
    }
    ~disguise() { nic_.disguise = nullptr; }

private:
    emulated::nic& nic_;
};

struct plain_options {
    std::uint16_t slots = 128;
    std::uint16_t queues = 1;
    std::uint16_t tx_queues = 1;
    std::uint64_t offloads = 0;  ///< Those of them that the PMD has.
    std::uint32_t mtu = RTE_ETHER_MTU;
    bool interrupts = false;
    std::uint16_t free_threshold = 0;  ///< 0 for the PMD's own.
    std::uint64_t tx_offloads = 0;
};

class plain_port {
public:
    plain_port(std::string_view kind, rte_mempool* pool, const plain_options& wanted = {})
        : nic{emulated::find(kind)} {
        rte_eth_dev_info info{};
        must(rte_eth_dev_info_get(id, &info));
        rte_eth_conf conf{};
        conf.rxmode.mtu = wanted.mtu;
        conf.rxmode.offloads = wanted.offloads & info.rx_offload_capa;
        conf.txmode.offloads = wanted.tx_offloads;
        conf.intr_conf.rxq = wanted.interrupts;
        if ((conf.rxmode.offloads & RTE_ETH_RX_OFFLOAD_RSS_HASH) != 0) {
            conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
        }
        must(rte_eth_dev_configure(id, wanted.queues, wanted.tx_queues, &conf));
        rte_eth_rxconf rx = info.default_rxconf;
        rx.rx_free_thresh = wanted.free_threshold > 0 ? wanted.free_threshold : rx.rx_free_thresh;
        for (std::uint16_t queue = 0; queue < wanted.queues; ++queue) {
            must(rte_eth_rx_queue_setup(id, queue, wanted.slots, 0, &rx, pool));
        }
        for (std::uint16_t queue = 0; queue < wanted.tx_queues; ++queue) {
            must(rte_eth_tx_queue_setup(id, queue, 128, 0, nullptr));
        }
        start();
    }

    plain_port(const plain_port&) = delete;
    plain_port& operator=(const plain_port&) = delete;

    ~plain_port() {
        EXPECT_EQ(nic.violations(), 0U);
        stop();
    }

    void start() const { must(rte_eth_dev_start(id)); }
    void stop() const { EXPECT_EQ(rte_eth_dev_stop(id), 0); }

    [[nodiscard]] rx_queue native() const { return {{id, 0}, {.native = true}}; }

    /// The next numbered frames arrive.
    void send(std::size_t count, const emulated::findings& found = {}) {
        for (std::size_t i = 0; i < count; ++i) {
            nic.receive(numbered(sent++, 60), found);
        }
    }

    emulated::nic& nic;
    const std::uint16_t id = port_of(nic);
    std::uint64_t sent = 0;

private:
    static void must(int result) {
        if (result != 0) {
            throw std::runtime_error{std::string{"the PMD refused: "} + rte_strerror(-result)};
        }
    }
};

/// The numbers of the packets in one claim.
inline numbers take(rx_queue& queue, std::size_t most = max_burst, claim_limit limit = {}) {
    std::vector<rte_mbuf*> room(most);
    const batch claim = queue.receive(room, limit);
    numbers all;
    std::ranges::transform(claim.packets, std::back_inserter(all), number_of);
    free_all(claim.packets);
    return all;
}

inline std::string kind_name(const testing::TestParamInfo<std::string_view>& info) {
    return std::string{info.param};
}

}  // namespace tutti::test
