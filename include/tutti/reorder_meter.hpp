// SPDX-License-Identifier: BSD-3-Clause
// Counting reordered packets as RFC 4737 does: those sent after a later arrival of the same flow.
// A flow is the mbuf's RSS hash, or else a hash of the frame's addresses and ports.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include <tutti/export.h>
#include <tutti/ticket.hpp>

struct rte_mbuf;

namespace tutti {

/// For threads that send batches side by side, from each source's first position on.
class TUTTI_API reorder_meter {
public:
    explicit reorder_meter(unsigned threads, unsigned sources = 1);
    ~reorder_meter();

    /// Call it once for each ticket, as its packets are sent. Each thread passes its own index.
    /// Returns how many of `packets` are reordered.
    std::uint32_t sent(unsigned thread, ticket claim, std::span<rte_mbuf* const> packets,
                       unsigned source = 0) noexcept;

private:
    struct state;
    std::unique_ptr<state> state_;
};

/// The mbuf field that carries a packet's position once it has left its batch.
class TUTTI_API arrival_position {
public:
    /// Registers the dynamic field with DPDK, or finds it.
    arrival_position();

    /// Numbers `packets` from `first`. `source` tells up to 1,024 queues apart.
    void stamp(std::span<rte_mbuf* const> packets, position first,
               unsigned source = 0) const noexcept;

    /// With the source in its top ten bits.
    [[nodiscard]] position get(const rte_mbuf* packet) const noexcept;

private:
    int offset_;
};

/// For a point that packets pass one call at a time, such as a sequencer's callback or a file.
class TUTTI_API order_checker {
public:
    order_checker();
    ~order_checker();

    /// Each packet must carry an arrival_position.
    void passed(std::span<rte_mbuf* const> packets) noexcept;

    /// Any thread may ask.
    [[nodiscard]] std::uint64_t reordered() const noexcept;

private:
    struct state;
    std::unique_ptr<state> state_;
};

}  // namespace tutti
