// SPDX-License-Identifier: BSD-3-Clause
#include "drivers/intel/ring.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include <rte_cpuflags.h>
#include <rte_mbuf.h>

#include <tutti/error.hpp>

#include "drivers/intel/format_ring.hpp"
#include "drivers/intel/survey.hpp"
#include "lib/base/ethdev_queue.hpp"
#include "lib/base/simd_limit.hpp"
#include "lib/rx/checks.hpp"

namespace tutti::intel {
namespace {

constexpr std::uint32_t max_slots = 32768;

std::uint64_t rearm_word(std::uint16_t port) noexcept {
    static_assert(offsetof(rte_mbuf, port) == offsetof(rte_mbuf, data_off) + 6);
    rte_mbuf fresh{};
    fresh.data_off = RTE_PKTMBUF_HEADROOM;
    rte_mbuf_refcnt_set(&fresh, 1);
    fresh.nb_segs = 1;
    fresh.port = port;
    std::uint64_t all = 0;
    std::memcpy(&all, image_in(&fresh), sizeof all);
    return all;
}

/// There is one whenever IOVAs are virtual addresses. It saves refill from touching the mbufs.
std::optional<word> common_data_offset(rte_mempool* pool) noexcept {
    const auto compare = [](rte_mempool*, void* so_far, void* object, unsigned index) {
        auto& common = *static_cast<std::optional<word>*>(so_far);
        const word offset = rte_mbuf_data_iova_default(static_cast<rte_mbuf*>(object)) -
                            reinterpret_cast<std::uintptr_t>(object);
        common = index == 0 || common == offset ? std::optional{offset} : std::nullopt;
    };
    std::optional<word> common;
    rte_mempool_obj_iter(pool, compare, &common);
    return common;
}

void report_checksums(const format& f, const dialect& nic, const word* d, rte_mbuf& packet) {
    if (f.checked.exists() && f.checked.of(d) == 0) {
        return;
    }
    const auto report = [&](field error, std::uint64_t verdict, std::uint64_t bad) {
        if (error.of(d) != 0) {
            packet.ol_flags = (packet.ol_flags & ~verdict) | bad;
        }
    };
    const bool in_doubt = nic.udp_zero_fails && f.udp.of(d) != 0;
    report(f.ip_error, RTE_MBUF_F_RX_IP_CKSUM_MASK, RTE_MBUF_F_RX_IP_CKSUM_BAD);
    report(f.l4_error, RTE_MBUF_F_RX_L4_CKSUM_MASK,
           in_doubt ? RTE_MBUF_F_RX_L4_CKSUM_UNKNOWN : RTE_MBUF_F_RX_L4_CKSUM_BAD);
    report(f.outer_l4_error, RTE_MBUF_F_RX_OUTER_L4_CKSUM_MASK, RTE_MBUF_F_RX_OUTER_L4_CKSUM_BAD);
    if (!f.outer_ip_checked.exists() || f.outer_ip_checked.of(d) != 0) {
        report(f.outer_ip_error, 0, RTE_MBUF_F_RX_OUTER_IP_CKSUM_BAD);
    }
}

/// Alone, it is an ordinary tag: some hosts have the NIC strip every tag into this field.
void report_second_tag(const format& f, const word* d, rte_mbuf& packet) {
    if (f.second_tagged.of(d) == 0) {
        return;
    }
    if (f.tagged.of(d) != 0) {
        packet.ol_flags |= RTE_MBUF_F_RX_QINQ | RTE_MBUF_F_RX_QINQ_STRIPPED;
        packet.vlan_tci_outer = packet.vlan_tci;
    }
    packet.ol_flags |= RTE_MBUF_F_RX_VLAN | RTE_MBUF_F_RX_VLAN_STRIPPED;
    packet.vlan_tci = f.second_tag.of(d);
}

data_path best_path(const format& layout) noexcept {
#ifdef RTE_ARCH_X86_64
    constexpr std::array paths{data_path_of<scalar_path>, sse4_data_path, avx2_data_path,
                               avx512_data_path};
    return paths[static_cast<std::size_t>(best_simd())](layout);
#else
    return data_path_of<scalar_path>(layout);
#endif
}

rte_mbuf** allocate_array(std::uint32_t slots) {
    require_power_of_two("a native ring's size", slots, min_slots, max_slots);
    void* const array = std::aligned_alloc(ring::cache_line, slots * sizeof(rte_mbuf*));
    return array != nullptr ? static_cast<rte_mbuf**>(array) : throw std::bad_alloc{};
}

std::uint8_t state_of(ethdev_queue at) noexcept {
    rte_eth_rxq_info info{};
    rte_eth_rx_queue_info_get(at.port, at.queue, &info);
    return info.queue_state;
}

}  // namespace

adopted_ring::adopted_ring(ethdev_queue at, std::uint32_t slots, const fp_ops& pmd,
                           std::string otherwise)
    : pmd_{pmd},
      path_{data_path_of<scalar_path>(em)},  // Any path will do while the ring is not held.
      slots_{slots},
      claims_{slots, 0},
      at_{at},
      otherwise_{std::move(otherwise)},
      buffers_{allocate_array(slots), std::free},
      drops_{at.port, at.queue},
      interrupt_{at.port, at.queue} {}

void adopted_ring::resume() {
    if (is_running()) {
        return;
    }
    suspend();
    const ring_site site = survey(at_, pmd_, otherwise_);
    if (site.slots != slots_) {
        throw device_error("a native ring of " + std::to_string(slots_) + " slots now has " +
                           std::to_string(site.slots) + "; make the queue anew");
    }
    attach(site);
    peak_rate_ = ethdev_peak_rate(at_.port);
    interrupt_.discover();
}

void adopted_ring::attach(const ring_site& site) {
    const format& layout = *site.layout;
    site_ = site;
    recipe_ = {rearm_word(site.nic.port), RTE_MBUF_F_RX_VLAN, site_.packet_types.data()};
    std::copy_n(site.packet_types.begin(),
                std::min(site.packet_types.size(), recipe_.first_types.size()),
                recipe_.first_types.begin());
    if (site.nic.strips_tags || !layout.reports_kept_tags) {
        recipe_.tag_flags |= RTE_MBUF_F_RX_VLAN_STRIPPED;
    }
    path_ = best_path(layout);
    memory_ = site.memory;
    memory_.buffers = buffers_.get();
    std::copy_n(site.memory.buffers, slots_, memory_.buffers);
    std::fill_n(site.memory.buffers, slots_, nullptr);
    data_offset_ = common_data_offset(memory_.pool);
    origin_ = claimed();
    claims_.restart(slots_);
    queue_state_ = state_of(at_);
    pmd_queues_ = pmd_.rxq.data;
}

/// Surer than is_held(), which cannot tell that the queue alone has stopped, or was set up anew.
bool adopted_ring::is_running() const noexcept {
    const auto array = reinterpret_cast<std::uintptr_t>(site_.memory.buffers);
    return pmd_.rxq.data == pmd_queues_ && pmd_queues_[at_.queue] == site_.pmd_queue.data() &&
           std::ranges::count(site_.pmd_queue, array) != 0 && is_held() &&
           state_of(at_) == queue_state_;
}

void adopted_ring::suspend() noexcept {
    if (pmd_queues_ == nullptr) {
        return;
    }
    interrupt_.forget();
    const bool running = is_running();
    const bool used = claimed() != origin_;
    stopped_.add(running ? backlog() : 0);
    // The NIC may write to armed mbufs until it stops, so those are for the PMD to free. It never
    // uses the last. Keeping that one back marks a used ring, which must not be adopted again.
    for (position at = claimed(), end = claims_.posted(); at != end; ++at) {
        rte_mbuf* const armed = memory_.buffers[slot_of(at)];
        if (running && !(used && at + 1 == end)) {
            site_.memory.buffers[slot_of(at)] = armed;
        } else {
            rte_mbuf_raw_free(armed);
        }
    }
    claims_.restart(0);
    pmd_queues_ = nullptr;
}

stall adopted_ring::stalled() const noexcept {
    return is_held() ? stall{} : stall{stall::not_resumed, claimed()};
}

rx_counters adopted_ring::counters() {
    rx_counters counts = drops_.read();
    const std::uint64_t damaged = damaged_.get();
    counts.bad_frame += damaged;
    counts.oversize = oversize_.get();
    counts.unsupported = foreign_.get();
    counts.stopped = stopped_.get();
    counts.received = claimed() - damaged - counts.oversize - counts.unsupported;
    return counts;
}

bool adopted_ring::arm() noexcept {
    // A NIC that the pool has left without slots would never interrupt.
    const position first = claimed();
    return is_held() && ring::distance(first, claims_.posted()) > arm_unit &&
           interrupt_.arm([this] { return backlog() == 0; });
}

stats::counter* adopted_ring::fault_of(const word* d) noexcept {
    const format& f = *site_.layout;
    if (f.profile.of(d) != f.known_profile) {
        return &foreign_;
    }
    if (f.oversize.of(d) != 0 || f.last.of(d) == 0) {
        return &oversize_;
    }
    return f.frame_errors[0].of(d) != 0 || f.frame_errors[1].of(d) != 0 ? &damaged_ : nullptr;
}

std::span<rte_mbuf*> adopted_ring::review(const word* descriptors,
                                          std::span<rte_mbuf*> packets) noexcept {
    std::size_t kept = 0;
    for (rte_mbuf* packet : packets) {
        if (stats::counter* cause = fault_of(descriptors)) {
            cause->add_shared(1);
            rte_mbuf_raw_free(packet);
        } else {
            report_checksums(*site_.layout, site_.nic, descriptors, *packet);
            report_second_tag(*site_.layout, descriptors, *packet);
            packets[kept++] = packet;
        }
        descriptors += site_.layout->words;
    }
    return packets.first(kept);
}

simd best_simd() noexcept {
#ifdef RTE_ARCH_X86_64
    const unsigned allowed = max_simd_bits();
    const auto has = [](rte_cpu_flag_t flag) { return rte_cpu_get_flag_enabled(flag) == 1; };
    if (allowed >= RTE_VECT_SIMD_512 && has(RTE_CPUFLAG_AVX512F) && has(RTE_CPUFLAG_AVX512BW)) {
        return simd::avx512;
    }
    if (allowed >= RTE_VECT_SIMD_256 && has(RTE_CPUFLAG_AVX2)) {
        return simd::avx2;
    }
    if (allowed >= RTE_VECT_SIMD_128) {
        return simd::sse4;  // DPDK does not start without it.
    }
#endif
    return simd::none;
}

}  // namespace tutti::intel
