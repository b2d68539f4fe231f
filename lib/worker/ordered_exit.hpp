// SPDX-License-Identifier: BSD-3-Clause
// How an ordered team's packets wait for their turn, and then leave.
#pragma once

#include <array>

#include <tutti/sequencer.hpp>
#include <tutti/worker.hpp>

#include "lib/worker/route_field.hpp"
#include "lib/worker/sender.hpp"

namespace tutti {

/// One source's sequencer, and the sender that it delivers to. With `admit` a team has only one.
class ordered_exit {
public:
    ordered_exit(const team_options& options, unsigned source, latency_meter* latency);

    [[nodiscard]] sequencer& order() noexcept { return order_; }
    [[nodiscard]] team_counters counters() const noexcept;
    [[nodiscard]] std::uint64_t refused() const noexcept { return out_.refused(); }

private:
    void deliver(std::span<rte_mbuf*> packets) noexcept;

    const team_options& options_;
    const unsigned source_;
    const route_field field_;
    sender out_;
    stats::counter dropped_;  // By `in_order`.
    sequencer order_;
};

/// What one worker has sent since it took its ticket.
class held_packets {
public:
    explicit held_packets(const team_options& options);

    /// Those that cannot be held are dropped through `own`.
    void add(packet_route to, std::span<rte_mbuf*> packets, sender& own) noexcept;
    [[nodiscard]] std::span<rte_mbuf*> take() noexcept {
        return {packets_.data(), std::exchange(count_, 0)};
    }

private:
    const route_field field_;
    std::size_t count_ = 0;
    std::array<rte_mbuf*, worker::max_sends> packets_;
};

}  // namespace tutti
