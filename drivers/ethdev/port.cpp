// SPDX-License-Identifier: BSD-3-Clause
#include "drivers/ethdev/port.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <tuple>
#include <utility>

#include <tutti/error.hpp>

#include "drivers/ethdev/queues.hpp"
#include "lib/base/log.hpp"
#include "lib/rx/checks.hpp"

namespace tutti::ethdev {
namespace {

constexpr std::uint32_t max_slots = 32768;  // The largest power of two that ethdev's API can pass.

[[noreturn]] void no_such_port(std::string_view address) {
    throw config_error("ethdev port '" + std::string{address} + "' is not among the " +
                       std::to_string(rte_eth_dev_count_avail()) +
                       " that DPDK probed; give the EAL a device with -a or --vdev");
}

std::uint16_t require_slots(const std::string& ring, std::uint32_t slots) {
    if (slots < pmd_burst || slots > max_slots) {
        throw config_error(ring + " ring size " + std::to_string(slots) + " is outside " +
                           std::to_string(pmd_burst) + " to " + std::to_string(max_slots) +
                           ", which a DPDK port can take; try 1024");
    }
    return static_cast<std::uint16_t>(slots);
}

/// The fields that the port is asked to spread flows by. With none, it has no RSS.
std::uint64_t rss_hashes(const rte_eth_dev_info& info) {
    return (RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP) & info.flow_type_rss_offloads;
}

}  // namespace

std::uint16_t find_port(std::string_view address) {
    std::uint16_t id = 0;
    const auto [end, error] = std::from_chars(address.begin(), address.end(), id);
    const bool found = error == std::errc{} && end == address.end()
                           ? rte_eth_dev_is_valid_port(id) != 0
                           : rte_eth_dev_get_port_by_name(std::string{address}.c_str(), &id) == 0;
    if (!found) {
        no_such_port(address);
    }
    return id;
}

rte_eth_dev_info port_info(std::uint16_t port) {
    rte_eth_dev_info info{};
    if (rte_eth_dev_is_valid_port(port) == 0 || rte_eth_dev_info_get(port, &info) != 0) {
        no_such_port(std::to_string(port));
    }
    return info;
}

unsigned rss_queues(std::uint16_t port, unsigned most) {
    const rte_eth_dev_info info = port_info(port);
    const pmd_quirks quirks = quirks_of(port);
    const bool spreads = rss_hashes(info) != 0 && !quirks.doubtful_rss;
    unsigned queues = spreads ? std::min<unsigned>(most, info.max_rx_queues) : 1;
    queues = quirks.paired_queues ? std::min<unsigned>(queues, info.max_tx_queues) : queues;
    return std::max(quirks.power_of_two_queues ? std::bit_floor(queues) : queues, 1U);
}

std::uint32_t deepest_ring(std::uint16_t port) {
    return quirks_of(port).ring.slots > 0 ? 0 : std::bit_floor(port_info(port).rx_desc_lim.nb_max);
}

port::port(std::uint16_t id, const device_options& options, std::uint64_t rx_offloads)
    : id_{id},
      info_{port_info(id)},
      quirks_{quirks_of(id)},
      rx_offloads_{rx_offloads},
      options_{options} {
    fit_options();
    configure();
    for (std::uint16_t queue = 0; queue < options_.tx_queues; ++queue) {
        tx_.push_back(std::make_shared<pmd_tx>(id_, queue));
    }
    if (quirks_.needs_idle_bursts) {
        idle_bursts_ = std::make_shared<idle_bursts>(id_, options_.rx_queues > 0);
        if (!tx_.empty()) {
            tx_.front() = idle_bursts_;
        }
    }
    rte_eth_dev_callback_register(id_, RTE_ETH_EVENT_INTR_RESET, note_reset, this);
}

port::~port() {
    port::stop();
    while (rte_eth_dev_callback_unregister(id_, RTE_ETH_EVENT_INTR_RESET, note_reset, this) ==
           -EAGAIN) {
        rte_pause();  // The callback is running, and is one store long.
    }
}

int port::note_reset(std::uint16_t, rte_eth_event_type, void* self, void*) {
    static_cast<port*>(self)->needs_reset_.store(true, std::memory_order_relaxed);
    return 0;
}

void port::fit_options() {
    const std::string name = "port " + std::to_string(id_);
    if (options_.rx_queues > info_.max_rx_queues) {
        throw config_error(name + " cannot have " + std::to_string(options_.rx_queues) +
                           " RX queues: its limit is " + std::to_string(info_.max_rx_queues) +
                           "; ask for fewer, and let the threads share them");
    }
    const std::uint16_t pairs = std::max<std::uint16_t>(options_.rx_queues, 1);
    options_.tx_queues =
        std::min(options_.tx_queues, quirks_.paired_queues ? pairs : info_.max_tx_queues);
    options_.interrupts &= quirks_.interrupts != interrupt_use::never;

    // Together, a queue's rings hold as many mbufs as the caller has provided for.
    std::uint16_t rx_slots = require_slots("RX", options_.rx_slots) / quirks_.rings_per_queue;
    std::uint16_t tx_slots = require_slots("TX", options_.tx_slots);
    require("size its rings", rte_eth_dev_adjust_nb_rx_tx_desc(id_, &rx_slots, &tx_slots));
    if (options_.rx_queues > 0 && rx_slots != options_.rx_slots) {
        log::notice(name + " has RX rings of " + std::to_string(rx_slots) +
                    " slots, the nearest that it supports to " + std::to_string(options_.rx_slots));
    }
    options_.rx_slots = rx_slots;
    options_.tx_slots = tx_slots;
    require_pool(options_.pool,
                 std::uint64_t{options_.rx_queues} * quirks_.rings_per_queue * rx_slots +
                     std::uint64_t{options_.tx_queues} * tx_slots,
                 name);
}

rte_eth_conf port::configuration() const {
    rte_eth_conf conf{};
    conf.intr_conf.rxq = options_.interrupts && options_.rx_queues > 0;
    conf.rxmode.offloads = rx_offloads_;
    if (options_.max_frame_bytes > 0) {
        // As in testpmd, the length includes the header and the CRC.
        conf.rxmode.mtu = options_.max_frame_bytes - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN;
    }
    if (options_.max_frame_bytes + RTE_PKTMBUF_HEADROOM >
        rte_pktmbuf_data_room_size(options_.pool)) {
        conf.rxmode.offloads |= RTE_ETH_RX_OFFLOAD_SCATTER;
        conf.txmode.offloads |= RTE_ETH_TX_OFFLOAD_MULTI_SEGS & info_.tx_offload_capa;
    }
    if (options_.fast_free) {
        conf.txmode.offloads |= RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE & info_.tx_offload_capa;
    }
    if (const std::uint64_t hashes = rss_hashes(info_); options_.rx_queues > 1 && hashes != 0) {
        conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
        conf.rx_adv_conf.rss_conf.rss_hf = hashes;
        if (options_.symmetric_rss) {
            symmetric_rss::choose(conf.rx_adv_conf.rss_conf, info_);
        }
    } else {
        conf.rxmode.offloads &= ~RTE_ETH_RX_OFFLOAD_RSS_HASH;  // DPDK refuses it without RSS.
    }
    conf.rxmode.offloads &= info_.rx_offload_capa;
    return conf;
}

void port::configure() {
    // Several PMDs fail unless they have a queue in each direction.
    const std::uint16_t rx_queues =
        std::max(options_.rx_queues, std::min<std::uint16_t>(info_.max_rx_queues, 1));
    const std::uint16_t least_tx = quirks_.paired_queues ? rx_queues : 1;
    const std::uint16_t tx_queues =
        std::max(options_.tx_queues, std::min(info_.max_tx_queues, least_tx));
    const auto attempt = [&] {
        const rte_eth_conf conf = configuration();
        return rte_eth_dev_configure(id_, rx_queues, tx_queues, &conf);
    };
    int result = attempt();
    // A PMD may refuse interrupts, our RSS key, or both. The port works without them.
    const std::pair wanted{options_.interrupts, options_.symmetric_rss};
    for (const auto& less : {std::pair{false, wanted.second}, {wanted.first, false}, {}}) {
        if (result != 0 && less != wanted) {
            std::tie(options_.interrupts, options_.symmetric_rss) = less;
            result = attempt();
        }
    }
    if (result != 0 && options_.max_frame_bytes > info_.max_rx_pktlen) {
        throw config_error("port " + std::to_string(id_) + " cannot receive frames of " +
                           std::to_string(options_.max_frame_bytes) + " bytes: its limit is " +
                           std::to_string(info_.max_rx_pktlen) + "; ask for no more than that");
    }
    require("be configured", result);

    const auto socket = static_cast<unsigned>(rte_eth_dev_socket_id(id_));
    const std::uint32_t rx_slots =
        options_.rx_queues > 0 ? options_.rx_slots : 0;  // 0: its default.
    for (std::uint16_t queue = 0; queue < rx_queues; ++queue) {
        require("set up an RX ring of " + std::to_string(rx_slots),
                rte_eth_rx_queue_setup(id_, queue, rx_slots, socket, nullptr, options_.pool));
    }
    for (std::uint16_t queue = 0; queue < tx_queues; ++queue) {
        require("set up a TX ring of " + std::to_string(options_.tx_slots),
                rte_eth_tx_queue_setup(id_, queue, options_.tx_slots, socket, nullptr));
    }
}

/// iavf cannot stop its queues once its host has reset it, and keeps their mbufs until this.
void port::reset_if_asked() {
    if (needs_reset_.load(std::memory_order_relaxed)) {
        require("be reset", rte_eth_dev_reset(id_));
        configure();
        needs_reset_.store(false, std::memory_order_relaxed);
    }
}

void port::start_device() {
    reset_if_asked();
    // Only starting shows whether this binding has RX interrupts.
    if (options_.interrupts && rte_eth_dev_start(id_) == 0) {
        return;
    }
    if (std::exchange(options_.interrupts, false)) {
        configure();
    }
    require("start", rte_eth_dev_start(id_));
}

void port::resume_rings() {
    try {
        std::ranges::for_each(rx_, &rx_driver::resume);
        if (idle_bursts_) {
            idle_bursts_->start();
        }
    } catch (...) {
        stop();
        throw;
    }
}

void port::start() {
    start_device();
    started_ = true;
    resume_rings();
    if (options_.promiscuous && options_.rx_queues > 0) {
        if (const int refused = rte_eth_promiscuous_enable(id_);
            refused != 0 && refused != -ENOTSUP) {
            log::warning("port " + std::to_string(id_) + " could not be made promiscuous (" +
                         rte_strerror(-refused) + "), and will miss frames for other addresses");
        }
    }
}

void port::stop() noexcept {
    if (std::exchange(started_, false)) {
        if (idle_bursts_) {
            idle_bursts_->stop();
        }
        std::ranges::for_each(rx_, &rx_driver::suspend);
        rte_eth_dev_stop(id_);
        try {
            reset_if_asked();
        } catch (const std::exception& error) {
            log::warning(error.what());
        }
    }
}

link_status port::link() {
    if (needs_reset_.load(std::memory_order_relaxed)) {
        return {link_state::gone, "port " + std::to_string(id_) +
                                      " has been reset by its host; stop it and start it again"};
    }
    rte_eth_link state{};
    const int result = rte_eth_link_get_nowait(id_, &state);
    if (result == -ENODEV || rte_eth_dev_is_removed(id_) != 0) {
        return {link_state::gone, "port " + std::to_string(id_) + " has been removed"};
    }
    if (result == 0 && state.link_status == RTE_ETH_LINK_DOWN) {
        return {link_state::down, "port " + std::to_string(id_) + " has no link"};
    }
    return {};
}

mac_address port::address() const {
    rte_ether_addr found{};
    rte_eth_macaddr_get(id_, &found);
    return std::to_array(found.addr_bytes);
}

void port::require(const std::string& action, int result) const {
    if (result == 0) {
        return;
    }
    const std::string line = "port " + std::to_string(id_) + " (" + info_.driver_name +
                             ") could not " + action + ": " + rte_strerror(std::abs(result)) +
                             "; DPDK's log says why, with the EAL's --log-level=debug";
    if (result == -EINVAL) {
        throw config_error(line);
    }
    throw device_error(line);
}

std::unique_ptr<port_driver> open(std::string_view address, const device_options& options) {
    return std::make_unique<port_of<shared_rx<>>>(find_port(address), options);
}

}  // namespace tutti::ethdev
