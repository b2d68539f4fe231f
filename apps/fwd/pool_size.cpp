// SPDX-License-Identifier: BSD-3-Clause
#include "apps/fwd/pool_size.hpp"

#include <algorithm>

#include <rte_common.h>

namespace tutti::fwd {
namespace {

using std::uint64_t;

bool receives_by(const std::vector<device_use>& devices, std::string_view driver) {
    return std::ranges::any_of(
        devices, [&](auto& each) { return each.rx_queues > 0 && each.name.starts_with(driver); });
}

/// Native claims take no chains. A NIC uses whole kilobytes of a buffer, and allows for two tags.
std::uint32_t buffer_bytes_for(const options& wanted, const std::vector<device_use>& devices) {
    const std::uint32_t whole = RTE_ALIGN_CEIL(wanted.device.max_frame_bytes + 8, 1024);
    return std::clamp(receives_by(devices, "intel:") ? whole : 0, pool_options{}.buffer_bytes,
                      16384U);
}

/// Packets that have been claimed, and have yet to reach a TX queue.
uint64_t in_hand(const options& wanted, unsigned threads, uint64_t queues) {
    uint64_t packets = uint64_t{threads} * std::max(wanted.burst, 32U);
    packets += wanted.write.empty() ? 0 : tx_queue::staging_slots;
    packets += wanted.ordered || wanted.share == sharing::dispatch ? queues * ordering_window : 0;
    if (wanted.by_flow) {
        packets += queues * shard_depths(threads, queues) * wanted.by_flow->depth;
        packets += uint64_t{threads} * 2 * max_burst;
    }
    return packets;
}

/// The mbufs that so many packets take beyond one each. `queues` may each be in a different loop.
uint64_t chained(const options& wanted, uint64_t packets, uint64_t queues, uint64_t buffer_bytes) {
    const auto& census = wanted.census;
    const uint64_t longest = census           ? census->longest_bytes
                             : wanted.capture ? UINT16_MAX
                             : wanted.synth   ? wanted.synth->frame_bytes
                                              : wanted.device.max_frame_bytes;
    const uint64_t most = packets * (longest / buffer_bytes);
    if (!census) {
        return most;
    }
    const uint64_t loops = packets / std::max<uint64_t>(census->packets, 1) + queues + 1;
    return std::min(most, loops * (census->long_frame_bytes / buffer_bytes));
}

}  // namespace

pool_options pool_for(const options& wanted, unsigned threads,
                      const std::vector<device_use>& devices) {
    constexpr uint64_t deepest_pmd_ring = 1024;  // Some virtual PMDs ignore --txd.
    uint64_t queues = wanted.replays() ? wanted.queues_per_source(threads) : 0;
    uint64_t armed = 0;
    uint64_t sending = 0;
    for (const device_use& each : devices) {
        // af_packet copies to and from rings of the kernel's, which hold no mbuf.
        const bool copies = each.name.starts_with("af_packet:");
        const uint64_t tx_ring = std::max<uint64_t>(wanted.device.tx_slots, deepest_pmd_ring);
        queues += each.rx_queues;
        armed += copies ? 0 : each.rx_queues * uint64_t{wanted.device.rx_slots + max_burst};
        sending += each.tx_queues * (tx_queue::staging_slots + (copies ? 0 : tx_ring));
    }
    const std::uint32_t buffer_bytes = buffer_bytes_for(wanted, devices);
    const uint64_t claimed = in_hand(wanted, threads, queues);
    // Of a capture that cannot be looked through, TX rings full of the longest frames are too
    // unlikely to pay for. One stage may well be.
    const uint64_t maybe_long =
        wanted.capture && !wanted.census ? std::min<uint64_t>(sending, deepest_pmd_ring) : sending;
    const uint64_t buffers =
        armed + claimed + sending + chained(wanted, claimed + maybe_long, queues, buffer_bytes);
    return {.buffers = static_cast<std::uint32_t>(std::min<uint64_t>(buffers, INT32_MAX)),
            .threads = threads,
            .buffer_bytes = buffer_bytes,
            .page_each = receives_by(devices, "af_xdp:")};
}

}  // namespace tutti::fwd
