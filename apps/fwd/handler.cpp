// SPDX-License-Identifier: BSD-3-Clause
#include "apps/fwd/handler.hpp"

#include <cstring>
#include <utility>

#include <rte_cycles.h>
#include <rte_ether.h>
#include <rte_mbuf.h>

namespace tutti::fwd {
namespace {

template <class Edit>
void for_each_header(std::span<rte_mbuf*> packets, Edit edit) noexcept {
    for (rte_mbuf* packet : packets) {
        rte_prefetch0(rte_pktmbuf_mtod(packet, void*));
    }
    for (rte_mbuf* packet : packets) {
        if (packet->data_len >= RTE_ETHER_HDR_LEN) {
            edit(*rte_pktmbuf_mtod(packet, rte_ether_hdr*));
        }
    }
}

}  // namespace

handler::handler(const options& wanted, const topology& devices, std::span<source* const> sources,
                 reorder_meter* reordering, unsigned thread, thread_counts& counts)
    : sources_{sources},
      devices_{devices},
      reordering_{reordering},
      counts_{counts},
      mode_{wanted.mode},
      work_{wanted.work},
      stamps_{(wanted.ordered || !wanted.write.empty()) && !wanted.by_flow},
      ticks_per_ns_{static_cast<double>(rte_get_tsc_hz()) / 1e9},
      random_{wanted.seed * max_threads + thread} {}

void handler::process(worker& self, const burst& got, const source& from) noexcept {
    if (stamps_) {
        position_.stamp(got.packets, got.ticket.first, from.number);
    }
    if (works_) {
        spend(got.packets.size());
    }
    const std::span kept = apply_mode(self, got.packets, from);
    count_reordered(self, got, kept);
    if (mode_ == forwarding::l3 && devices_.exits().size() > 1) {
        l3::for_each_port(kept, [&](unsigned number, std::span<rte_mbuf*> some) {
            self.send(devices_.exit_of(number), some);
        });
    } else {
        self.send(from.exit, kept);
    }
}

void handler::spend(std::size_t packets) noexcept {
    const std::uint64_t began = rte_rdtsc();
    const auto ticks = static_cast<std::uint64_t>(work_.draw_ns(packets, random_) * ticks_per_ns_);
    while (rte_rdtsc() - began < ticks) {
    }
}

/// Returns the packets that go on.
std::span<rte_mbuf*> handler::apply_mode(worker& self, std::span<rte_mbuf*> packets,
                                         const source& from) noexcept {
    switch (mode_) {
        case forwarding::io:
            break;
        case forwarding::macswap:
            for_each_header(packets, [](rte_ether_hdr& h) { std::swap(h.dst_addr, h.src_addr); });
            break;
        case forwarding::mac: {
            const port* to = devices_.exits()[from.exit];
            for_each_header(packets, [&out = to != nullptr ? *to : *from.from](rte_ether_hdr& h) {
                std::memcpy(&h.dst_addr, out.peer.data(), RTE_ETHER_ADDR_LEN);
                std::memcpy(&h.src_addr, out.own.data(), RTE_ETHER_ADDR_LEN);
            });
            break;
        }
        case forwarding::l3: {
            const std::size_t routed = devices_.router()->forward(packets, counts_.not_routed);
            self.drop(packets.subspan(routed));
            return packets.first(routed);
        }
        case forwarding::rxonly:
            self.consume(packets);
            return {};
    }
    return packets;
}

}  // namespace tutti::fwd
