// SPDX-License-Identifier: BSD-3-Clause
// What the dissector finds in a frame.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include <tutti/flow.hpp>

namespace tutti::flow {

/// For the start of a frame that is not in one piece.
using header_room = std::array<std::byte, max_header_bytes>;

/// Where a frame's flow is written, as offsets into it.
struct headers {
    struct end {
        std::uint32_t address = 0;
        std::uint32_t port = 0;  ///< 0 if there are no ports.

        /// An RPL route leaves out this many of an address's first bytes. They are those of the
        /// destination in the IPv6 header.
        std::uint32_t elided = 0;
    };

    void set_ports(std::uint32_t at) noexcept {
        source.port = at;
        destination.port = at + 2;
    }

    end source;
    end destination;
    std::uint32_t network = 0;
    std::uint32_t transport = 0;  ///< 0 unless the ports are in a whole header.
    std::uint32_t address_bytes = 0;
    std::uint32_t protocol = 0;
    std::uint32_t tunnels = 0;
    bool fragment = false;
    bool quoted = false;  ///< They are those of the packet that an ICMP error quotes.
};

/// A part of a datagram that was cut up.
struct fragment {
    headers sender;  ///< With `id`, they name the datagram.
    std::uint32_t id;
    std::uint32_t offset;  ///< In bytes.
    std::uint32_t bytes;
    bool last;
};

/// The fragments that a frame is, outermost first. A tunnel's first fragment may carry another,
/// so all but the innermost have an offset of 0.
class fragment_list {
public:
    /// One for each IP header. A frame has more only if CAPWAP has cut it up too.
    static constexpr std::size_t most = max_tunnels + 2;

    [[nodiscard]] std::span<const fragment> all() const noexcept {
        return {count_ > 0 ? room_.each.data() : nullptr, count_};
    }

    void add(const fragment& one) noexcept {
        if (count_ < most) {
            room_.each[count_++] = one;
        }
    }

private:
    /// Most frames have none, so this is left as it is found.
    union room {
        room() noexcept {}  // NOLINT(modernize-use-equals-default): that would be deleted.
        std::array<fragment, most> each;
    } room_;
    std::size_t count_ = 0;
};

}  // namespace tutti::flow
