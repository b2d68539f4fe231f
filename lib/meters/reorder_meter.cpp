// SPDX-License-Identifier: BSD-3-Clause
#include <tutti/reorder_meter.hpp>

#include <rte_mbuf.h>

#include "lib/base/mbuf_field.hpp"
#include "lib/flow/key.hpp"
#include "lib/stats/reordering.hpp"

namespace tutti {
namespace {

constexpr unsigned source_shift = 54;  // Positions count from 0, and never reach these bits.

std::uint32_t hash_of(const rte_mbuf* packet) noexcept {
    return (packet->ol_flags & RTE_MBUF_F_RX_RSS_HASH) != 0
               ? packet->hash.rss
               : flow::rss_tuple({rte_pktmbuf_mtod(packet, const std::byte*), packet->data_len})
                     .one_way_hash();
}

int position_offset() {
    return register_mbuf_field("tutti_dynfield_position");
}

position position_of(const rte_mbuf* packet, int offset) noexcept {
    return *RTE_MBUF_DYNFIELD(packet, offset, const position*);
}

}  // namespace

struct reorder_meter::state : stats::batch_reordering {
    using batch_reordering::batch_reordering;
};

reorder_meter::reorder_meter(unsigned threads, unsigned sources)
    : state_{std::make_unique<state>(threads, sources)} {}
reorder_meter::~reorder_meter() = default;

std::uint32_t reorder_meter::sent(unsigned thread, ticket claim, std::span<rte_mbuf* const> packets,
                                  unsigned source) noexcept {
    return state_->sent(thread, claim, packets, hash_of, source);
}

arrival_position::arrival_position() : offset_{position_offset()} {}

void arrival_position::stamp(std::span<rte_mbuf* const> packets, position first,
                             unsigned source) const noexcept {
    first |= position{source} << source_shift;
    for (rte_mbuf* packet : packets) {
        *RTE_MBUF_DYNFIELD(packet, offset_, position*) = first++;
    }
}

position arrival_position::get(const rte_mbuf* packet) const noexcept {
    return position_of(packet, offset_);
}

struct order_checker::state {
    /// `run` has consecutive positions, from `first`.
    void passed(std::span<rte_mbuf* const> run, position first) noexcept {
        const auto source = static_cast<std::uint32_t>(first >> source_shift);
        const position at = first - (position{source} << source_shift);
        if (gaps[source].passes_in_turn({at, static_cast<std::uint32_t>(run.size())})) {
            return;
        }
        for (const rte_mbuf* packet : run) {
            reordered.add(marks.note(hash_of(packet) + source, first++) ? 1 : 0);
        }
    }

    const int offset = position_offset();
    std::array<stats::gap_count, 1U << (64 - source_shift)> gaps;  // By source.
    stats::flow_marks marks;
    stats::counter reordered;
};

order_checker::order_checker() : state_{std::make_unique<state>()} {}
order_checker::~order_checker() = default;

void order_checker::passed(std::span<rte_mbuf* const> packets) noexcept {
    const int offset = state_->offset;
    while (!packets.empty()) {
        const position first = position_of(packets.front(), offset);
        std::size_t run = 1;
        while (run < packets.size() && position_of(packets[run], offset) == first + run) {
            ++run;
        }
        state_->passed(packets.first(run), first);
        packets = packets.subspan(run);
    }
}

std::uint64_t order_checker::reordered() const noexcept {
    return state_->reordered.get();
}

}  // namespace tutti
