// SPDX-License-Identifier: BSD-3-Clause
#include "apps/run/preload/configure.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "apps/run/preload/interpose.hpp"
#include "apps/run/preload/process.hpp"
#include "apps/run/preload/views.hpp"
#include "lib/base/ethdev_rss.hpp"
#include "lib/base/pmd_quirks.hpp"

namespace tutti::preload {
namespace {

/// Why the port's queues can be neither shared nor made into views, if there is a reason.
std::string obstacle(const rte_eth_dev_info& info, queue_counts asked, const rte_eth_conf& conf) {
    if (std::max(asked.rx, asked.tx) > max_queues) {
        return "it has more than " + std::to_string(max_queues) + " queues";
    }
    if ((conf.rxmode.mq_mode & (RTE_ETH_MQ_RX_DCB_FLAG | RTE_ETH_MQ_RX_VMDQ_FLAG)) != 0) {
        return "DCB and VMDq give each queue traffic of its own kind";
    }
    if (quirks_of(info.driver_name).rewrites_fp_ops) {
        return std::string{info.driver_name} + " takes its data path back after a fault";
    }
    return {};
}

queue_counts at_most(queue_counts asked, std::uint16_t rx, std::uint16_t tx) noexcept {
    constexpr std::uint16_t one = 1;
    return {std::min(asked.rx, std::max(rx, one)), std::min(asked.tx, std::max(tx, one))};
}

/// The numbers of real queues to try, best first. A PMD may pair its queues and not be known to.
std::vector<queue_counts> candidates(const rte_eth_dev_info& info, queue_counts asked) {
    const queue_counts fitting = quirks_of(info.driver_name).peer_limits_queues
                                     ? at_most(asked, 1, 1)
                                     : at_most(asked, info.max_rx_queues, info.max_tx_queues);
    const std::uint16_t pairs = std::min(fitting.rx, fitting.tx);
    std::vector all{fitting, at_most(asked, pairs, pairs), at_most(asked, 1, 1)};
    if (fitting != asked && quirks_of(info.driver_name).paired_queues) {
        all.erase(all.begin());
    }
    all.erase(std::unique(all.begin(), all.end()), all.end());
    return all;
}

/// The program's configuration, less what the port or its views cannot have.
rte_eth_conf adapted(const rte_eth_dev_info& info, queue_counts asked, queue_counts real,
                     rte_eth_conf conf) noexcept {
    const bool rx_views = real.rx < asked.rx;
    // Where the NIC has RSS it stays on, for programs that read the hash from the mbuf.
    if (info.flow_type_rss_offloads == 0 ||
        (rx_views && real.rx == 1 && quirks_of(info.driver_name).rss_needs_queues)) {
        conf.rxmode.mq_mode = RTE_ETH_MQ_RX_NONE;
        conf.rxmode.offloads &= ~RTE_ETH_RX_OFFLOAD_RSS_HASH;
        conf.rx_adv_conf.rss_conf.rss_hf = 0;
    }
    if (rx_views) {
        conf.intr_conf.rxq = 0;  // A view's interrupt is a timer.
    }
    if (real.tx < asked.tx) {
        // It promises one pool for each queue, and the views' pools may differ.
        conf.txmode.offloads &= ~RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE;
    }
    return conf;
}

/// By flow, a symmetric key lets the NIC put each flow where its shard is. A key of the program's
/// own stays.
int configure_with(std::uint16_t port, queue_counts real, const rte_eth_dev_info& info,
                   const rte_eth_conf& conf) {
    if (const rte_eth_rss_conf& rss = conf.rx_adv_conf.rss_conf;
        wanted().by_flow && !wanted().key && real.rx > 1 && rss.rss_hf != 0 &&
        rss.rss_key == nullptr) {
        rte_eth_conf symmetric = conf;
        symmetric_rss::choose(symmetric.rx_adv_conf.rss_conf, info);
        if (REAL(rte_eth_dev_configure, port, real.rx, real.tx, &symmetric) == 0) {
            return 0;
        }
    }
    return REAL(rte_eth_dev_configure, port, real.rx, real.tx, &conf);
}

}  // namespace

configuration configure_to_share(std::uint16_t port, queue_counts asked, const rte_eth_conf& conf) {
    rte_eth_dev_info info{};
    if (const int failed = REAL(rte_eth_dev_info_get, port, &info)) {
        return {failed};
    }
    if (const std::string why = obstacle(info, asked, conf); !why.empty()) {
        log::warning("port " + std::to_string(port) + " is not shared, because " + why +
                     "; its lcores only sleep");
        return {REAL(rte_eth_dev_configure, port, asked.rx, asked.tx, &conf), asked, false};
    }
    configuration result;
    for (const queue_counts real : candidates(info, asked)) {
        result = {configure_with(port, real, info, adapted(info, asked, real, conf)), real};
        // A bond learns what its members can do only from its first configuration.
        if (result.failed == 0 || REAL(rte_eth_dev_info_get, port, &info) != 0) {
            break;
        }
    }
    return result;
}

}  // namespace tutti::preload
