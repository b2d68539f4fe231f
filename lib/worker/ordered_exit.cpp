// SPDX-License-Identifier: BSD-3-Clause
#include "lib/worker/ordered_exit.hpp"

#include <algorithm>

#include <rte_mbuf.h>

#include "lib/base/mbuf_field.hpp"

namespace tutti {

destination_field::destination_field(const team_options& options) {
    if (options.destinations.size() > 1) {
        offset_ = register_mbuf_field("tutti_dynfield_destination");
    }
}

rte_mbuf* destination_field::mark(rte_mbuf* packet, unsigned destination) const noexcept {
    if (!offset_) {
        return packet;
    }
    if (rte_mbuf_refcnt_read(packet) > 1) {
        rte_mbuf* clone = rte_pktmbuf_clone(packet, packet->pool);
        if (clone == nullptr) {
            return nullptr;
        }
        rte_pktmbuf_free(std::exchange(packet, clone));
    }
    *RTE_MBUF_DYNFIELD(packet, *offset_, unsigned*) = destination;
    return packet;
}

unsigned destination_field::of(const rte_mbuf* packet) const noexcept {
    return offset_ ? *RTE_MBUF_DYNFIELD(packet, *offset_, const unsigned*) : 0;
}

ordered_exit::ordered_exit(const team_options& options, unsigned source, latency_meter* latency)
    : options_{options},
      source_{source},
      field_{options},
      out_{options, source, latency},
      order_{*options.sources[source],
             [this](std::span<rte_mbuf*> packets) { deliver(packets); },
             {.window = options.window}} {}

void ordered_exit::deliver(std::span<rte_mbuf*> packets) noexcept {
    if (options_.in_order) {
        options_.in_order(source_, packets);
    }
    while (!packets.empty()) {
        const unsigned destination = field_.of(packets.front());
        const auto differs = [&](const rte_mbuf* each) { return field_.of(each) != destination; };
        const auto others =
            field_.is_used() ? std::ranges::find_if(packets, differs) : packets.end();
        out_.send(destination, {packets.begin(), others});
        packets = {others, packets.end()};
    }
}

team_counters ordered_exit::counters() const noexcept {
    const sequencer_counters own = order_.counters();
    return out_.counters() += {.no_buffer = own.no_buffer, .window_full = own.window_full};
}

void held_packets::add(unsigned destination, std::span<rte_mbuf*> packets, sender& own) noexcept {
    if (!field_.is_used() && packets.size() <= packets_.size() - count_) {
        std::ranges::copy(packets,
                          packets_.begin() + std::exchange(count_, count_ + packets.size()));
        return;
    }
    for (rte_mbuf*& packet : packets) {
        rte_mbuf* marked = count_ < packets_.size() ? field_.mark(packet, destination) : nullptr;
        if (marked != nullptr) [[likely]] {
            packets_[count_++] = marked;
        } else {
            own.drop_for_want_of_room({&packet, 1});
        }
    }
}

}  // namespace tutti
