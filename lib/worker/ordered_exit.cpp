// SPDX-License-Identifier: BSD-3-Clause
#include "lib/worker/ordered_exit.hpp"

#include <algorithm>

#include "lib/worker/admission.hpp"

namespace tutti {
namespace {

bool routes_differ(const team_options& options) noexcept {
    return options.destinations.size() > 1 || (options.admit && options.in_order);
}

}  // namespace

ordered_exit::ordered_exit(const team_options& options, unsigned source, latency_meter* latency)
    : options_{options},
      source_{source},
      field_{routes_differ(options)},
      out_{options, source, latency},
      order_{*options.sources[source],
             [this](std::span<rte_mbuf*> packets) { deliver(packets); },
             {.window = options.window}} {}

/// The packets are of one ticket, and so of one source.
void ordered_exit::deliver(std::span<rte_mbuf*> packets) noexcept {
    if (options_.in_order) {
        const unsigned source = options_.admit ? field_.of(packets.front()).source : source_;
        const std::size_t shown = packets.size();
        packets = pass_through(options_.in_order, source, packets);
        dropped_.add(shown - packets.size());
    }
    while (!packets.empty()) {
        const unsigned destination = field_.of(packets.front()).destination;
        out_.send(destination, field_.take_run(packets));
    }
}

team_counters ordered_exit::counters() const noexcept {
    const sequencer_counters own = order_.counters();
    const std::uint64_t dropped = dropped_.get();
    return out_.counters() += {.dropped = dropped,
                               .no_buffer = own.no_buffer,
                               .window_full = own.window_full,
                               .in_order_dropped = dropped};
}

held_packets::held_packets(const team_options& options) : field_{routes_differ(options)} {}

void held_packets::add(packet_route to, std::span<rte_mbuf*> packets, sender& own) noexcept {
    if (!field_.is_used() && packets.size() <= packets_.size() - count_) {
        std::ranges::copy(packets,
                          packets_.begin() + std::exchange(count_, count_ + packets.size()));
        return;
    }
    for (rte_mbuf*& packet : packets) {
        rte_mbuf* marked = count_ < packets_.size() ? field_.mark(packet, to) : nullptr;
        if (marked != nullptr) [[likely]] {
            packets_[count_++] = marked;
        } else {
            own.drop_for_want_of_room({&packet, 1});
        }
    }
}

}  // namespace tutti
