// SPDX-License-Identifier: BSD-3-Clause
// How an ordered team's packets wait for their turn, and then leave.
#pragma once

#include <array>
#include <optional>

#include <tutti/sequencer.hpp>
#include <tutti/worker.hpp>

#include "lib/worker/sender.hpp"

namespace tutti {

/// A sequencer holds only packets. So where a team has several destinations, each packet carries
/// its own in an mbuf field.
class destination_field {
public:
    explicit destination_field(const team_options& options);

    /// Returns the packet or, if its mbuf has other references, a clone that replaces it. Null if
    /// there is no mbuf for that; the packet is then still the caller's.
    [[nodiscard]] rte_mbuf* mark(rte_mbuf* packet, unsigned destination) const noexcept;
    [[nodiscard]] unsigned of(const rte_mbuf* packet) const noexcept;
    [[nodiscard]] bool is_used() const noexcept { return offset_.has_value(); }

private:
    std::optional<int> offset_;
};

/// One source's sequencer, and the sender that it delivers to.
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
    const destination_field field_;
    sender out_;
    sequencer order_;
};

/// What one worker has sent since it took its ticket.
class held_packets {
public:
    explicit held_packets(const team_options& options) : field_{options} {}

    /// Those that cannot be held are dropped through `own`.
    void add(unsigned destination, std::span<rte_mbuf*> packets, sender& own) noexcept;
    [[nodiscard]] std::span<rte_mbuf*> take() noexcept {
        return {packets_.data(), std::exchange(count_, 0)};
    }

private:
    const destination_field field_;
    std::size_t count_ = 0;
    std::array<rte_mbuf*, worker::max_sends> packets_;
};

}  // namespace tutti
