// SPDX-License-Identifier: BSD-3-Clause
// A walk through a frame's headers, and the moves that its steps are made of.
//
// Each step checks that its header is whole, passes over it, and returns the layer that follows.
// Addresses and ports are noted on the way, so a walk that ends early has the last whole ones.
//
// Some layers are only guessed: a tunnel by its UDP port, and whatever follows an MPLS label. A
// guess walks on in doubt, and notes nothing, until a header gives proof. If none does, the cursor
// goes back to where it was.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <tuple>

#include "lib/flow/headers.hpp"
#include "lib/flow/layers/layer.hpp"

namespace tutti::flow {

/// What it takes to confirm a guess. Each asks for more than the one before.
enum class proof : std::uint8_t {
    none,
    frame,      ///< Most of the guessed header was fixed bits, so a likely frame will do.
    packet,     ///< ARP, or an IP header whose length or checksum is right.
    common_ip,  ///< Only four bits have said IP, so its protocol must be a common one too.
};

struct cursor;

/// The table of dissector.hpp.
inline layer step(cursor& in, layer next) noexcept;

struct cursor {
    /// Enough for a frame of nothing but tags. It bounds the work of guesses within guesses.
    static constexpr unsigned most_steps = max_header_bytes / 2;

    explicit cursor(std::span<const std::byte> bytes) noexcept
        : frame{bytes.data()},
          end{static_cast<std::uint32_t>(std::min<std::size_t>(bytes.size(), max_header_bytes))},
          stated_end{end},
          cut_short{end == max_header_bytes} {}

    // Offsets count from the header that is being read.

    [[nodiscard]] bool has(std::uint32_t bytes) const noexcept { return at + bytes <= end; }
    [[nodiscard]] std::span<const std::byte> rest() const noexcept {
        return {frame + at, end - at};
    }
    [[nodiscard]] std::uint32_t byte(std::uint32_t offset) const noexcept {
        return std::to_integer<std::uint32_t>(frame[std::size_t{at} + offset]);
    }
    [[nodiscard]] std::uint32_t be16(std::uint32_t offset) const noexcept {
        return byte(offset) << 8U | byte(offset + 1);
    }
    [[nodiscard]] std::uint32_t be32(std::uint32_t offset) const noexcept {
        return be16(offset) << 16U | be16(offset + 2);
    }

    /// Passes over a header.
    layer pass(std::uint32_t length, layer next) noexcept {
        if (!has(length)) {
            return layer::nothing;
        }
        at += length;
        return next;
    }

    /// Passes over a tunnel's header.
    layer enter(std::uint32_t length, layer inside) noexcept {
        return tunnels++ < most_tunnels ? pass(length, inside) : layer::nothing;
    }

    /// Passes over a header if what follows gives that proof. If not, nothing has changed.
    [[nodiscard]] bool pass_if(proof wanted, std::uint32_t length, layer inside) noexcept {
        return guess(wanted, length, inside, 0);
    }

    /// Likewise, for a tunnel's header.
    [[nodiscard]] bool enter_if(proof wanted, std::uint32_t length, layer inside) noexcept {
        return tunnels < most_tunnels && guess(wanted, length, inside, 1);
    }

    /// What a step returns once it has made its guesses.
    [[nodiscard]] layer if_so(bool guessed) const noexcept {
        return guessed ? after_guess : layer::nothing;
    }

    layer take_step(layer next) noexcept {
        return ++steps <= most_steps ? step(*this, next) : layer::nothing;
    }

    /// A header at `start` has given proof, if any was wanted, and has these addresses.
    void note_addresses(std::uint32_t start, std::uint32_t source, std::uint32_t destination,
                        std::uint32_t bytes, std::uint32_t protocol) noexcept {
        doubt = proof::none;
        found.source = {start + source};
        found.destination = {start + destination};
        found.network = start;
        found.transport = 0;
        found.address_bytes = bytes;
        found.protocol = protocol;
        found.tunnels = tunnels;
        found.fragment = false;
    }

    /// The walk ends in a frame that is not IP, and is no longer in doubt.
    void note_frame() noexcept {
        if (ethernet_at != none) {
            note_addresses(ethernet_at, 6, 0, 6, 0);
        }
        doubt = proof::none;
    }

    /// This header says that it and its payload have `length` bytes. That keeps a frame's padding
    /// from being read as a header, and lets inner lengths be checked.
    void state_length(std::uint32_t length) noexcept {
        stated_end = at + length;
        trailer = 0;
        cut_short = false;
    }

    /// Whether a packet of that length, from here, is what the outer headers have left room for.
    [[nodiscard]] bool fits(std::uint32_t length) const noexcept {
        return at + length <= stated_end ? at + length + trailer >= stated_end : cut_short;
    }

    static constexpr std::uint32_t none = UINT32_MAX;

    const std::byte* frame;
    fragment_list* fragments = nullptr;  ///< If it is given, first fragments are walked into.
    std::uint32_t at = 0;                ///< At most `end`.
    std::uint32_t end;                   ///< Of what may be read.
    std::uint32_t stated_end;
    std::uint32_t ethernet_at = none;  ///< The last Ethernet header, unless a guess began since.
    std::uint32_t steps = 0;
    layer after_guess = layer::nothing;
    std::uint32_t trailer = 0;  ///< How many bytes may lie between a packet and `stated_end`.
    std::uint32_t tunnels = 0;
    std::uint32_t most_tunnels = 0;
    proof doubt = proof::none;
    bool cut_short;  ///< A packet may run on past `stated_end`.
    bool follows_quotes = true;
    headers found;

private:
    /// It saves only what a step in doubt may change. A copy of the whole cursor would stall the
    /// CPU, with wide loads of fields that were just stored.
    bool guess(proof wanted, std::uint32_t length, layer inside, std::uint32_t deeper) noexcept {
        const std::tuple before{at, ethernet_at, trailer, tunnels, doubt, cut_short};
        ethernet_at = doubt == proof::none ? none : ethernet_at;
        doubt = std::max(doubt, wanted);
        tunnels += deeper;
        layer next = pass(length, inside);
        while (next != layer::nothing && doubt != proof::none) {
            next = take_step(next);
        }
        if (doubt != proof::none) {
            std::tie(at, ethernet_at, trailer, tunnels, doubt, cut_short) = before;
            return false;
        }
        after_guess = next;
        return true;
    }
};

}  // namespace tutti::flow
