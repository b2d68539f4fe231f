// SPDX-License-Identifier: BSD-3-Clause
#include "bench/nic/contender.hpp"

#include <stdexcept>
#include <string>

#include "lib/base/simd_limit.hpp"

namespace tutti::bench {
namespace {

void must(int result) {
    if (result != 0) {
        throw std::runtime_error{std::string{"the PMD refused: "} + rte_strerror(-result)};
    }
}

}  // namespace

contender::contender(emulated::nic& nic, rte_mempool* pool, course all, const setup& own)
    : shared{std::move(all)}, own{own}, nic_{nic} {
    const simd_limit limit{own.simd_bits};
    start_port(pool);
    for (std::uint16_t queue = 0; own.how >= method::queue && queue < own.queues; ++queue) {
        rx_.emplace_back(ethdev_queue{port_, queue}, rx_options{.native = own.native});
        tx_.emplace_back(ethdev_queue{port_, queue});
    }
    if (own.how == method::worker) {
        form_team();
    }
}

void contender::start_port(rte_mempool* pool) {
    must(rte_eth_dev_get_port_by_name(pci_address(nic_).c_str(), &port_));
    rte_eth_dev_info info{};
    must(rte_eth_dev_info_get(port_, &info));
    rte_eth_conf conf{};
    conf.txmode.offloads =
        own.fast_free ? info.tx_offload_capa & RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE : 0;
    must(rte_eth_dev_configure(port_, own.queues, own.queues, &conf));
    for (std::uint16_t queue = 0; queue < own.queues; ++queue) {
        must(rte_eth_rx_queue_setup(port_, queue, slots / own.queues, 0, nullptr, pool));
        must(rte_eth_tx_queue_setup(port_, queue, slots / own.queues, 0, nullptr));
    }
    must(rte_eth_dev_start(port_));
}

void contender::form_team() {
    destination out;
    out.queues = tx_;
    out.exclusive = true;
    team_options options{.destinations = {out},
                         .threads = own.threads,
                         .poll = {.policy = poll_policy::busy},
                         .burst = shared.burst};
    for (rx_queue& queue : rx_) {
        options.sources.push_back(&queue);
    }
    team_.emplace(options);
}

}  // namespace tutti::bench
