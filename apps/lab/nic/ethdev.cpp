// SPDX-License-Identifier: BSD-3-Clause
// The clock NIC's control path. A PMD cannot be built against an installed DPDK, which lacks the
// driver headers. So this library lets the null PMD make the port net_null0, and stands in for the
// calls of ethdev that a NIC would answer differently. DPDK still checks every argument.
#include <array>
#include <cstdio>
#include <string_view>
#include <utility>

#include <rte_ethdev.h>

#include "apps/lab/nic/interpose.hpp"
#include "apps/lab/nic/port.hpp"

namespace tutti::lab {
namespace {

constexpr std::uint16_t default_slots = 512;
constexpr std::uint8_t key_bytes = 40;

// DPDK has a program set a port up from one thread at a time.
struct {
    std::uint16_t rx_queues = 0;
    bool rss = false;
    bool interrupts = false;
    bool started = false;
    std::array<ring_setup, most_queues> rings;
    rte_eth_stats at_reset{};
    port* running = nullptr;  // From the first start on.
} nic;

bool is_ours(std::uint16_t id) noexcept {
    std::array<char, RTE_ETH_NAME_MAX_LEN> name{};
    return rte_eth_dev_is_valid_port(id) != 0 &&
           rte_eth_dev_get_name_by_port(id, name.data()) == 0 &&
           std::string_view{name.data()} == "net_null0";
}

int refuse(int error, const char* reason) noexcept {
    std::fprintf(stderr, "clock NIC: %s\n", reason);
    return -error;
}

port* make_port(std::uint16_t id) {
    alignas(std::uint32_t) std::array<std::uint8_t, key_bytes> key{};
    rte_eth_rss_conf rss{.rss_key = key.data(), .rss_key_len = key_bytes};
    rte_eth_dev_rss_hash_conf_get(id, &rss);
    rss.rss_hf = nic.rss ? rss.rss_hf : 0;
    return new port{id, wanted(), nic.rx_queues, rss};
}

/// Null unless that is a queue of ours, with an interrupt. The null PMD then says that it has none.
rx_queue* interrupting(std::uint16_t id, std::uint16_t queue) noexcept {
    const bool has_one = nic.interrupts && nic.running != nullptr && queue < nic.rx_queues;
    return has_one && nic.running->id() == id ? &nic.running->rx()[queue] : nullptr;
}

int with_our_speed(int result, std::uint16_t id, rte_eth_link* link) noexcept {
    if (result == 0 && is_ours(id)) {
        link->link_speed = wanted().offered.link_mbps;
    }
    return result;
}

}  // namespace

STAND_IN int rte_eth_dev_info_get(std::uint16_t id, rte_eth_dev_info* info) {
    const int result = BELOW(rte_eth_dev_info_get)(id, info);
    if (result == 0 && is_ours(id)) {
        info->driver_name = "net_clock";  // So that nobody treats it as the null PMD.
        info->max_rx_queues = info->max_tx_queues = wanted().queues;
        info->rx_offload_capa |= RTE_ETH_RX_OFFLOAD_RSS_HASH;
        info->hash_key_size = key_bytes;
        info->reta_size = 0;
        info->default_rxportconf.ring_size = default_slots;
        info->speed_capa =
            rte_eth_speed_bitflag(wanted().offered.link_mbps, RTE_ETH_LINK_FULL_DUPLEX);
    }
    return result;
}

STAND_IN int rte_eth_dev_configure(std::uint16_t id, std::uint16_t rx, std::uint16_t tx,
                                   const rte_eth_conf* conf) {
    if (!is_ours(id) || conf == nullptr) {
        return BELOW(rte_eth_dev_configure)(id, rx, tx, conf);
    }
    if (rx == 0 || std::max(rx, tx) > wanted().queues) {
        return refuse(EINVAL, "it needs an RX queue, and has no more queues than TUTTI_NIC gives");
    }
    if (nic.running != nullptr && rx != nic.rx_queues) {
        return refuse(ENOTSUP, "the number of RX queues cannot change after the first start");
    }
    if (const int failed = BELOW(rte_eth_dev_configure)(id, rx, tx, conf)) {
        return failed;
    }
    nic.rx_queues = rx;
    nic.rss = (conf->rxmode.mq_mode & RTE_ETH_MQ_RX_RSS_FLAG) != 0;
    nic.interrupts = wanted().interrupts && conf->intr_conf.rxq != 0;
    rte_eth_rss_conf rss = conf->rx_adv_conf.rss_conf;  // The null PMD keeps a key only from this.
    return nic.rss && rss.rss_key != nullptr ? BELOW(rte_eth_dev_rss_hash_update)(id, &rss) : 0;
}

STAND_IN int rte_eth_rx_queue_setup(std::uint16_t id, std::uint16_t queue, std::uint16_t slots,
                                    unsigned socket, const rte_eth_rxconf* conf,
                                    rte_mempool* pool) {
    const int result = BELOW(rte_eth_rx_queue_setup)(id, queue, slots, socket, conf, pool);
    if (result == 0 && is_ours(id)) {
        nic.rings[queue] = {slots > 0 ? slots : default_slots, pool};
    }
    return result;
}

STAND_IN int rte_eth_rx_queue_info_get(std::uint16_t id, std::uint16_t queue,
                                       rte_eth_rxq_info* info) {
    const int result = BELOW(rte_eth_rx_queue_info_get)(id, queue, info);
    if (result != -ENOTSUP || !wanted().ring_info || !is_ours(id)) {
        return result;
    }
    *info = {};
    info->mp = nic.rings[queue].pool;
    info->nb_desc = nic.rings[queue].slots;
    info->queue_state = nic.started ? RTE_ETH_QUEUE_STATE_STARTED : RTE_ETH_QUEUE_STATE_STOPPED;
    return 0;
}

STAND_IN int rte_eth_dev_start(std::uint16_t id) {
    const int result = BELOW(rte_eth_dev_start)(id);
    if (result != 0 || !is_ours(id) || nic.started) {
        return result;
    }
    const char* fault = "a queue's pool has too few mbufs to fill its ring";
    try {
        nic.running = nic.running != nullptr ? nic.running : make_port(id);
        nic.started = nic.running->start(nic.rings);
    } catch (const std::exception&) {
        fault = "there is too little memory for the traffic; lower its rate or its duration";
    }
    if (!nic.started) {
        BELOW(rte_eth_dev_stop)(id);
        return refuse(ENOMEM, fault);
    }
    return 0;
}

STAND_IN int rte_eth_dev_stop(std::uint16_t id) {
    const int result = BELOW(rte_eth_dev_stop)(id);
    if (result == 0 && is_ours(id) && std::exchange(nic.started, false)) {
        nic.running->stop();
    }
    return result;
}

/// The null PMD would accept these changes, though the packets already have their queues.
STAND_IN int rte_eth_dev_rss_hash_update(std::uint16_t id, rte_eth_rss_conf* rss) {
    const bool is_fixed = nic.running != nullptr && is_ours(id);
    return is_fixed ? -ENOTSUP : BELOW(rte_eth_dev_rss_hash_update)(id, rss);
}

STAND_IN int rte_eth_dev_rss_reta_update(std::uint16_t id, rte_eth_rss_reta_entry64* table,
                                         std::uint16_t size) {
    return is_ours(id) ? -ENOTSUP : BELOW(rte_eth_dev_rss_reta_update)(id, table, size);
}

STAND_IN int rte_eth_link_get(std::uint16_t id, rte_eth_link* link) {
    return with_our_speed(BELOW(rte_eth_link_get)(id, link), id, link);
}

STAND_IN int rte_eth_link_get_nowait(std::uint16_t id, rte_eth_link* link) {
    return with_our_speed(BELOW(rte_eth_link_get_nowait)(id, link), id, link);
}

STAND_IN int rte_eth_stats_get(std::uint16_t id, rte_eth_stats* stats) {
    const int result = BELOW(rte_eth_stats_get)(id, stats);
    if (result == 0 && nic.running != nullptr && is_ours(id)) {
        *stats = nic.running->stats();
        for (const auto count : {&rte_eth_stats::ipackets, &rte_eth_stats::opackets,
                                 &rte_eth_stats::imissed, &rte_eth_stats::rx_nombuf}) {
            stats->*count -= nic.at_reset.*count;
        }
        stats->ibytes = stats->ipackets * frame_bytes;
        stats->obytes = stats->opackets * frame_bytes;
    }
    return result;
}

STAND_IN int rte_eth_stats_reset(std::uint16_t id) {
    if (nic.running != nullptr && is_ours(id)) {
        nic.at_reset = nic.running->stats();
    }
    return BELOW(rte_eth_stats_reset)(id);
}

STAND_IN int rte_eth_dev_rx_intr_enable(std::uint16_t id, std::uint16_t queue) {
    rx_queue* const ours = interrupting(id, queue);
    return ours != nullptr ? ours->enable_interrupt(true)
                           : BELOW(rte_eth_dev_rx_intr_enable)(id, queue);
}

STAND_IN int rte_eth_dev_rx_intr_disable(std::uint16_t id, std::uint16_t queue) {
    rx_queue* const ours = interrupting(id, queue);
    return ours != nullptr ? ours->enable_interrupt(false)
                           : BELOW(rte_eth_dev_rx_intr_disable)(id, queue);
}

STAND_IN int rte_eth_dev_rx_intr_ctl_q_get_fd(std::uint16_t id, std::uint16_t queue) {
    const rx_queue* const ours = interrupting(id, queue);
    return ours != nullptr ? ours->interrupt_fd()
                           : BELOW(rte_eth_dev_rx_intr_ctl_q_get_fd)(id, queue);
}

STAND_IN int rte_eth_dev_rx_intr_ctl_q(std::uint16_t id, std::uint16_t queue, int epoll_fd,
                                       int operation, void* data) {
    rx_queue* const ours = interrupting(id, queue);
    return ours != nullptr ? ours->watch_interrupt(epoll_fd, operation, data)
                           : BELOW(rte_eth_dev_rx_intr_ctl_q)(id, queue, epoll_fd, operation, data);
}

}  // namespace tutti::lab
