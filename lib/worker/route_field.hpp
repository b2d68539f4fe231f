// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include <rte_mbuf.h>

#include "lib/base/mbuf_field.hpp"

namespace tutti {

/// Indices into a team's destinations and sources.
struct packet_route {
    std::uint32_t destination = 0;
    std::uint32_t source = 0;

    friend bool operator==(const packet_route&, const packet_route&) = default;
};

/// Sequencers and shards hold only packets. So where packets with different routes wait together,
/// each carries its own in an mbuf field. If the field is not used, every route is {0, 0}.
class route_field {
public:
    explicit route_field(bool used) {
        if (used) {
            offset_ = register_mbuf_field("tutti_dynfield_route");
        }
    }

    [[nodiscard]] bool is_used() const noexcept { return offset_.has_value(); }

    /// Returns the packet or, if its mbuf has other references, a clone that replaces it. Null if
    /// there is no mbuf for that; the packet is then still the caller's.
    [[nodiscard]] rte_mbuf* mark(rte_mbuf* packet, packet_route its) const noexcept {
        if (!offset_) {
            return packet;
        }
        if (rte_mbuf_refcnt_read(packet) > 1) [[unlikely]] {
            rte_mbuf* clone = rte_pktmbuf_clone(packet, packet->pool);
            if (clone == nullptr) {
                return nullptr;
            }
            rte_pktmbuf_free(std::exchange(packet, clone));
        }
        *RTE_MBUF_DYNFIELD(packet, *offset_, packet_route*) = its;
        return packet;
    }

    [[nodiscard]] packet_route of(const rte_mbuf* packet) const noexcept {
        return offset_ ? *RTE_MBUF_DYNFIELD(packet, *offset_, const packet_route*) : packet_route{};
    }

    /// Takes from the front of `packets`, which is not empty, those that have the first's route.
    [[nodiscard]] std::span<rte_mbuf*> take_run(std::span<rte_mbuf*>& packets) const noexcept {
        const packet_route first = of(packets.front());
        const auto differs = [&](const rte_mbuf* each) { return of(each) != first; };
        const auto others = offset_ ? std::ranges::find_if(packets, differs) : packets.end();
        const std::span<rte_mbuf*> run{packets.begin(), others};
        packets = {others, packets.end()};
        return run;
    }

private:
    std::optional<int> offset_;
};

}  // namespace tutti
