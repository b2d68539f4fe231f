// SPDX-License-Identifier: BSD-3-Clause
#include "apps/run/preload/rx_setups.hpp"

#include <algorithm>
#include <bit>
#include <string>
#include <string_view>

#include "apps/run/preload/interpose.hpp"
#include "lib/base/ethdev_queue.hpp"

namespace tutti::preload {
namespace {

/// DPDK's handlers for one thread say so in their names: ring_sp_sc, ring_mp_sc and ring_sp_mc.
bool has_handler(const rte_mempool* pool, std::string_view part) noexcept {
    return pool != nullptr && std::string_view{rte_mempool_get_ops(pool->ops_index)->name}.find(
                                  part) != std::string_view::npos;
}

/// Whether any view may be handed the mbufs of the first one's pool.
bool share_a_pool(const std::vector<rx_setup>& views) noexcept {
    const rte_mempool* first = views.front().pool;
    return !has_single_consumer(first) && !has_single_producer(first) &&
           std::ranges::all_of(views, [&](const rx_setup& each) { return each.pool == first; });
}

/// The sum of the views' ring sizes, up to the largest that the port allows.
std::uint16_t merged_slots(std::uint16_t port, const std::vector<rx_setup>& views) noexcept {
    rte_eth_dev_info info{};
    if (REAL(rte_eth_dev_info_get, port, &info) != 0) {
        return views.front().slots;
    }
    const std::uint32_t preferred = info.default_rxportconf.ring_size;
    std::uint32_t sum = 0;
    for (const rx_setup& each : views) {
        sum += each.slots > 0  ? each.slots
               : preferred > 0 ? preferred
                               : RTE_ETH_DEV_FALLBACK_RX_RINGSIZE;
    }
    return std::max<std::uint32_t>(
        views.front().slots, std::min<std::uint32_t>(sum, std::bit_floor(info.rx_desc_lim.nb_max)));
}

/// A set-up call that can be made again later. It copies the program's arrays, which may be gone by
/// then.
std::function<int()> lasting_call(std::uint16_t port, std::uint16_t queue, const rx_setup& setup) {
    rte_eth_rxconf conf = setup.conf.value_or(rte_eth_rxconf{});
    std::vector segments(conf.rx_seg, conf.rx_seg + (conf.rx_seg != nullptr ? conf.rx_nseg : 0));
    std::vector pools(conf.rx_mempools,
                      conf.rx_mempools + (conf.rx_mempools != nullptr ? conf.rx_nmempool : 0));
    return [=]() mutable {
        conf.rx_seg = segments.empty() ? conf.rx_seg : segments.data();
        conf.rx_mempools = pools.empty() ? conf.rx_mempools : pools.data();
        return REAL(rte_eth_rx_queue_setup, port, queue, setup.slots, setup.socket,
                    setup.conf ? &conf : nullptr, setup.pool);
    };
}

}  // namespace

bool has_single_consumer(const rte_mempool* pool) noexcept {
    return has_handler(pool, "p_sc");
}

bool has_single_producer(const rte_mempool* pool) noexcept {
    return has_handler(pool, "_sp_");
}

void rx_setups::resize(std::uint16_t port, std::uint16_t asked, std::uint16_t real) {
    const bool had_views = real_.size() < asked_.size();
    port_ = port;
    asked_.resize(asked);
    real_.resize(real);
    outdated_.assign(real, had_views || real < asked);
}

int rx_setups::set_up(std::uint16_t queue, const rx_setup& given, bool running) {
    if (real_.size() == asked_.size()) {
        const int failed = set_up_real(queue, given);
        if (failed == 0) {
            asked_[queue] = given;
        }
        return failed;
    }
    if (running && queue < real_.size()) {
        return -EBUSY;  // The real queue may have this view's pool, and the others are using it.
    }
    asked_[queue] = given;
    outdated_[queue % real_.size()] = true;
    const bool is_last = queue + real_.size() >= asked_.size();
    return is_last && !running ? merge_views(queue % real_.size()) : 0;
}

int rx_setups::finish() {
    for (std::size_t queue = 0; queue < real_.size(); ++queue) {
        if (const int failed = outdated_[queue] ? merge_views(queue) : 0) {
            return failed;
        }
    }
    return 0;
}

int rx_setups::set_up_real(std::uint16_t queue, const rx_setup& setup) {
    const int failed = interrupts.set_up(true, queue, lasting_call(port_, queue, setup));
    if (failed == 0) {
        real_[queue] = setup;
        outdated_[queue] = false;
        free_unused_pools();
    }
    return failed;
}

/// The real queue takes the settings of its lowest view, and the room of them all. If the PMD
/// refuses that room, it is tried with the power of two below, and then with that view's own.
int rx_setups::merge_views(std::uint16_t queue) {
    std::vector<rx_setup> views;
    for (std::size_t id = queue; id < asked_.size(); id += real_.size()) {
        if (asked_[id]) {
            views.push_back(*asked_[id]);
        }
    }
    if (views.empty()) {
        return 0;
    }
    rx_setup merged = views.front();
    const std::uint16_t room = merged_slots(port_, views);
    if (merged.conf && real_.size() < asked_.size()) {
        merged.conf->rx_deferred_start = 0;  // Each view starts alone.
    }
    if (views.size() > 1 && !share_a_pool(views)) {
        merged.pool = make_pool(views, room);
    }
    int failed = 0;
    for (const std::uint16_t slots : {room, std::bit_floor(room), views.front().slots}) {
        merged.slots = slots;
        failed = set_up_real(queue, merged);
        if (failed == 0) {
            break;
        }
    }
    return failed;
}

/// No view's pool was sized for the others' room, or may be used by their lcores. So the real queue
/// has one of ours, and each packet is copied into the pool of the view that receives it.
rte_mempool* rx_setups::make_pool(const std::vector<rx_setup>& views, std::uint32_t slots) {
    constexpr unsigned cache = 32;
    constexpr unsigned in_flight = 512;  // For each view: its lcore's cache, a claim, a shard.
    static unsigned made = 0;
    rte_mempool* like = views.front().pool;
    if (like == nullptr) {
        throw config_error("port " + std::to_string(port_) +
                           " has too few RX queues, and views need one pool for each queue");
    }
    own_pools_.reserve(own_pools_.size() + 1);
    const std::string name = "tutti_views_" + std::to_string(made++);
    const unsigned size = slots + in_flight * views.size();
    rte_mempool* pool = rte_pktmbuf_pool_create(name.c_str(), size, cache, 0,
                                                rte_pktmbuf_data_room_size(like), like->socket_id);
    if (pool == nullptr) {
        throw device_error("port " + std::to_string(port_) +
                           " has too few RX queues, and there is "
                           "no memory for the " +
                           std::to_string(size) + " mbufs that its views need; give the EAL more");
    }
    return own_pools_.emplace_back(pool);
}

/// The mbufs of our own pools never reach the program, so a pool is full again once the PMD has let
/// go of it.
void rx_setups::free_unused_pools() noexcept {
    std::erase_if(own_pools_, [&](rte_mempool* pool) {
        const auto uses = [&](const auto& queue) { return queue && queue->pool == pool; };
        const bool unused = std::ranges::none_of(real_, uses) && rte_mempool_full(pool) != 0;
        if (unused) {
            rte_mempool_free(pool);
        }
        return unused;
    });
}

void rx_setups::clear() noexcept {
    asked_.clear();
    real_.clear();
    interrupts.clear();
    free_unused_pools();
}

const rx_setup* rx_setups::asked(std::uint16_t queue) const noexcept {
    return queue < asked_.size() && asked_[queue] ? &*asked_[queue] : nullptr;
}

const rx_setup* rx_setups::real(std::uint16_t queue) const noexcept {
    return queue < real_.size() && real_[queue] ? &*real_[queue] : nullptr;
}

std::uint32_t rx_setups::slots(std::uint16_t queue) const noexcept {
    const rx_setup* setup = real(queue);
    return setup == nullptr   ? assumed_slots
           : setup->slots > 0 ? setup->slots
                              : std::max<std::uint32_t>(quirks_of(port_).ring.slots,
                                                        RTE_ETH_DEV_FALLBACK_RX_RINGSIZE);
}

}  // namespace tutti::preload
