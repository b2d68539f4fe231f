// SPDX-License-Identifier: BSD-3-Clause
// All that the poller knows of a queue. Neither library links the other: they meet here.
#pragma once

#include <cstdint>

#include <tutti/export.h>

namespace tutti {

/// Something that only the program can mend, which keeps a queue from handing out its packets.
struct stall {
    enum cause : std::uint8_t { none, open_ticket, empty_pool, not_resumed };

    cause why = none;
    std::uint64_t at = 0;  ///< Any number that changes whenever the queue hands out a packet.

    friend bool operator==(const stall&, const stall&) = default;
};

/// Any thread may make any of these calls at any time. None of them blocks.
class TUTTI_API pollable {
public:
    virtual ~pollable() = default;

    /// How many packets the device can hold before it drops.
    [[nodiscard]] virtual std::uint32_t slots() const noexcept = 0;

    /// The most packets a second that can be offered to it, such as its link's. 0 if unknown.
    [[nodiscard]] virtual double peak_rate() const noexcept { return 0; }

    /// An estimate of the packets that wait, 0 if unknown. It may cost a few cache misses.
    [[nodiscard]] virtual std::uint32_t backlog() noexcept = 0;

    /// Whether packets probably wait, even if a claim has just come back short. That happens where
    /// threads take turns in a device and share out its bursts. It costs one load.
    [[nodiscard]] virtual bool has_more() const noexcept { return false; }

    /// Whether several threads may use the queue at once. If not, a poller sees to it that its
    /// threads take turns, with these calls as well as with receiving.
    [[nodiscard]] virtual bool concurrent() const noexcept { return true; }

    /// A file descriptor that turns readable when a packet arrives, or -1 if there is none.
    [[nodiscard]] virtual int descriptor() const noexcept { return -1; }

    /// Asks for descriptor() to signal the next arrival, then looks at the ring again. If it
    /// returns true, the caller may block on the descriptor, and must call disarm() afterwards.
    [[nodiscard]] virtual bool arm() noexcept { return false; }

    /// Undoes arm(), and clears whatever made the descriptor ready, an error included.
    virtual void disarm() noexcept {}

    /// How many packets have been lost to a full ring, 0 if unknown. It may ask the kernel.
    [[nodiscard]] virtual std::uint64_t overflowed() const noexcept { return 0; }

    /// A poller asks when its polls bring nothing. It sleeps through a stall, and logs a long one.
    [[nodiscard]] virtual stall stalled() const noexcept { return {}; }
};

}  // namespace tutti
