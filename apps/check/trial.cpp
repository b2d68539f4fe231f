// SPDX-License-Identifier: BSD-3-Clause
#include "apps/check/trial.hpp"

#include <algorithm>
#include <array>
#include <thread>

#include <fmt/core.h>

#include "apps/check/compare.hpp"
#include "drivers/ethdev/port.hpp"
#include "drivers/intel/port.hpp"
#include "drivers/intel/survey.hpp"
#include "lib/base/simd_limit.hpp"

namespace tutti::check {
namespace {

constexpr const char* otherwise = "keep to the ethdev driver on this port";
constexpr std::uint32_t burst = 32;
constexpr std::size_t most_examples = 5;

std::string in_hex(std::span<const intel::word> descriptor) {
    std::string text;
    for (const intel::word each : descriptor) {
        text += fmt::format(" {:016x}", rte_le_to_cpu_64(each));
    }
    return text;
}

/// The PMD is kept on its scalar path, which fills in the most fields of an mbuf.
device started(std::uint16_t port, rte_mempool* pool) {
    intel::family_of_port(port, otherwise);
    const simd_limit scalar{64};
    const device_options options{.pool = pool, .rx_slots = ring_slots, .tx_queues = 0};
    device opened{"check",
                  std::make_unique<ethdev::port>(
                      port, options, RTE_ETH_RX_OFFLOAD_CHECKSUM | RTE_ETH_RX_OFFLOAD_VLAN_STRIP)};
    opened.start();
    return opened;
}

}  // namespace

trial::trial(std::uint16_t port, rte_mempool* pool)
    : device_{started(port, pool)},
      site_{intel::survey({port, 0}, rte_eth_fp_ops[port], otherwise)},
      pmd_{site_, rte_eth_fp_ops[port]},
      queue_{intel::adopt({port, 0}, rte_eth_fp_ops[port], otherwise)} {}

findings trial::run(std::uint64_t frames, std::chrono::nanoseconds time_limit) {
    const auto deadline = std::chrono::steady_clock::now() + time_limit;
    findings found;
    while (queue_.claimed() < frames && std::chrono::steady_clock::now() < deadline) {
        if (queue_.backlog() > 0) {
            compare_one_claim(found);
        } else {
            std::this_thread::sleep_for(std::chrono::microseconds{100});
        }
    }
    found.counts = queue_.counters();
    return found;
}

void trial::compare_one_claim(findings& found) {
    // The claim's refill overwrites the descriptors, so they are copied first.
    const std::size_t words = site_.layout->words;
    const std::uint32_t count = std::min(queue_.backlog(), burst);
    std::array<std::array<intel::word, 4>, burst> written{};
    for (std::uint32_t i = 0; i < count; ++i) {
        const std::size_t slot = (queue_.claimed() + i) % site_.slots;
        std::copy_n(site_.memory.descriptors + slot * words, words, written[i].begin());
    }
    std::array<rte_mbuf*, burst> room{};
    const batch claim = queue_.receive(std::span{room}.first(count));
    // After a drop, packets no longer line up with their descriptors.
    for (std::size_t i = 0; claim.packets.size() == claim.ticket.span && i < claim.ticket.span;
         ++i) {
        const std::optional<rte_mbuf> theirs = pmd_.receive(written[i]);
        const std::string fields = theirs ? differences(*theirs, *room[i]) : "the PMD drops it";
        ++found.compared;
        found.flags_seen |= room[i]->ol_flags;
        if (!fields.empty() && ++found.different <= most_examples) {
            found.examples.push_back(fields + ", for" + in_hex(std::span{written[i]}.first(words)));
        }
    }
    rte_pktmbuf_free_bulk(claim.packets.data(), claim.packets.size());
}

}  // namespace tutti::check
