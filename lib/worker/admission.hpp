// SPDX-License-Identifier: BSD-3-Clause
// A team with `admit` sees its sources as one queue, whose driver is here.
//
// A claim takes a try-lock, receives from the next source that has packets, and shows them to
// `admit`. Positions are numbered under that lock, so there is one order across the sources, and a
// sequencer or a set of shards keeps it as it would any queue's. The protocol is staged_intake's,
// with bursts of one.
//
// Invariants
//   1. A claim pulls no more than it keeps. So an admitted packet is always in some thread's hands,
//      and none can be left on a stage while threads sleep.
//   2. A thread that finds the lock taken has made an empty poll. It may then sleep, because the
//      holder goes on claiming until it has found every source empty.
//   3. A packet that `admit` drops keeps its position, as one that a driver drops does. So a claim
//      whose packets were all dropped is not mistaken for an empty poll.
//
// A thread stalled inside a source or inside `admit` stops all intake, as order demands.
#pragma once

#include <atomic>
#include <vector>

#include <tutti/team.hpp>

#include "lib/base/unique_fd.hpp"
#include "lib/ring/staged_intake.hpp"
#include "lib/stats/counter.hpp"
#include "lib/worker/route_field.hpp"

namespace tutti {

/// Shows packets to a step, and returns those that it has left.
inline std::span<rte_mbuf*> pass_through(const packet_step& step, unsigned source,
                                         std::span<rte_mbuf*> packets) noexcept {
    step(source, packets);
    return {packets.begin(), std::ranges::remove(packets, nullptr).begin()};
}

class admission final : public rx_driver {
public:
    /// Throws device_error.
    admission(std::vector<rx_queue> sources, packet_step admit);

    /// It tells the source of an admitted packet.
    [[nodiscard]] const route_field& field() const noexcept { return field_; }

    /// The same options, with a `hash` that is still told each packet's true source.
    [[nodiscard]] std::optional<shard_options> adapt(std::optional<shard_options> by_flow) const;

    /// Sources take turns, so claims of this many packets have taken a ring's worth from each.
    [[nodiscard]] std::uint64_t one_lap() const noexcept;

    /// The packets that went no further than here. Any thread may call it.
    [[nodiscard]] team_counters drops() const noexcept;

    batch receive(std::span<rte_mbuf*> room, claim_limit limit) noexcept override;
    position claimed() const noexcept override { return intake_.claimed(); }
    bool has_more() const noexcept override { return has_more_.load(ring::relaxed); }

    // These sum up the sources. The ring is the smallest of theirs, since any one may overflow.
    std::uint32_t slots() const noexcept override;
    double peak_rate() const noexcept override;
    std::uint32_t backlog() noexcept override;
    rx_counters counters() override;
    bool exhausted() const noexcept override;
    bool can_wait() const noexcept override;
    bool stamps_arrivals() const noexcept override;
    stall stalled() const noexcept override;

    int descriptor() const noexcept override;
    bool arm() noexcept override;
    void disarm() noexcept override;

private:
    batch pull(std::span<rte_mbuf*> room) noexcept;
    void note_pull(bool left_some) noexcept;
    std::span<rte_mbuf*> admit(unsigned source, std::span<rte_mbuf*> packets) noexcept;

    std::vector<rx_queue> sources_;
    const packet_step admit_;
    const route_field field_;
    const unique_fd arrivals_;  // An epoll set of the sources' descriptors.

    // A hint, which pairs with nothing. Written only when it changes, so every core keeps a copy.
    alignas(ring::cache_line) std::atomic<bool> has_more_{false};

    mutable ring::staged_intake<rte_mbuf*, 1> intake_;

    // Written under the intake's lock.
    unsigned next_ = 0;     // The source whose turn it is.
    unsigned emptied_ = 0;  // How many sources in a row were left with nothing, up to all of them.
    stats::counter dropped_;
    stats::counter no_buffer_;
};

}  // namespace tutti
