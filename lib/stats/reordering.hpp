// SPDX-License-Identifier: BSD-3-Clause
// Counts reordered packets as RFC 4737 does: those sent after a later arrival of the same flow.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include <tutti/ticket.hpp>

#include "lib/ring/send_progress.hpp"
#include "lib/stats/counter.hpp"

namespace tutti::stats {

/// The latest position sent of each recent flow. One thread writes it, and any may read it.
///
/// It is direct-mapped. A flow that is evicted between overtaking and being overtaken goes
/// uncounted, which takes thousands of flows in that time.
class flow_marks {
public:
    /// Whether a later packet of this flow has been noted.
    [[nodiscard]] bool overtaken(std::uint32_t flow, position at) const noexcept {
        const std::uint64_t mark = marks_[index_of(flow)].get();
        const std::uint32_t lead =
            static_cast<std::uint32_t>(mark) - static_cast<std::uint32_t>(at);
        return mark >> 32U == flow && lead > 0 && lead < horizon;
    }

    /// Notes a packet as sent, and returns whether it had been overtaken.
    bool note(std::uint32_t flow, position at) noexcept {
        const bool late = overtaken(flow, at);
        if (!late) {
            marks_[index_of(flow)].set(std::uint64_t{flow} << 32U | static_cast<std::uint32_t>(at));
        }
        return late;
    }

private:
    static constexpr unsigned index_bits = 14;
    // Marks keep 32 bits of a position. One further ahead than this is really a lap behind.
    static constexpr std::uint32_t horizon = 1U << 26U;

    static std::size_t index_of(std::uint32_t flow) noexcept {
        return flow * 0x9e3779b1U >> (32 - index_bits);
    }

    std::array<counter, std::size_t{1} << index_bits> marks_;
};

/// Follows one queue's positions past a point, one run of them at a time.
class gap_count {
public:
    /// True if these are the next positions and no earlier one is missing. Such packets have
    /// neither overtaken another nor been overtaken, so their flows need not be noted.
    bool passes_in_turn(ticket run) noexcept {
        const position expected = std::exchange(next_, std::max(next_, run.end()));
        if (run.first < expected) {
            missing_ -= std::min<std::uint64_t>(missing_, run.span);
            return false;
        }
        missing_ += run.first - expected;
        return missing_ == 0;
    }

private:
    position next_ = 0;
    std::uint64_t missing_ = 0;
};

/// For the threads that send queues' batches side by side. Most batches leave in order, and
/// cost one CAS. Only those sent while an earlier one is missing note their flows, each in its own
/// thread's table, and only a batch that was itself overtaken reads the others' tables.
class batch_reordering {
public:
    explicit batch_reordering(unsigned threads, unsigned sources = 1)
        : marks_(threads), progress_(sources) {}

    /// Call it for every ticket as its packets are sent. Returns how many are reordered.
    template <class Packets, class FlowOf>
    std::uint32_t sent(unsigned thread, ticket claim, const Packets& packets, FlowOf flow_of,
                       unsigned source = 0) noexcept {
        const bool late = progress_[source].sent(claim, [&] {
            for (const auto& packet : packets) {
                marks_[thread].note(flow_of(packet) + source, claim.first);
            }
        });
        return !late ? 0 : std::ranges::count_if(packets, [&](const auto& packet) {
            return overtaken(flow_of(packet) + source, claim.first);
        });
    }

private:
    bool overtaken(std::uint32_t flow, position at) const noexcept {
        bool late = false;
        for (const flow_marks& thread : marks_) {
            late |= thread.overtaken(flow, at);
        }
        return late;
    }

    std::vector<flow_marks> marks_;
    std::vector<ring::send_progress<>> progress_;  // By source.
};

}  // namespace tutti::stats
