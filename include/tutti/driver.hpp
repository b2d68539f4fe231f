// SPDX-License-Identifier: BSD-3-Clause
// What a driver provides. Applications use rx_queue, tx_queue and device instead.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <tutti/export.h>
#include <tutti/pollable.hpp>
#include <tutti/ticket.hpp>

struct rte_mbuf;
struct rte_mempool;

namespace tutti {

/// The most packets that one claim takes, however much room it is given.
inline constexpr std::uint32_t max_burst = 256;

/// One claim. The ticket spans more positions than there are packets if the driver dropped some.
struct batch {
    std::span<rte_mbuf*> packets;
    tutti::ticket ticket;
};

/// Every packet that reached a queue and no longer waits in it is in exactly one of these.
struct rx_counters {
    std::uint64_t received = 0;     ///< Handed to a caller.
    std::uint64_t ring_full = 0;    ///< Arrived when the device had no free slot.
    std::uint64_t oversize = 0;     ///< Longer than the queue can carry.
    std::uint64_t unsupported = 0;  ///< Of a link type that cannot be made into Ethernet.
    std::uint64_t no_buffer = 0;    ///< The pool had no mbuf for it.
    std::uint64_t bad_frame = 0;    ///< The device marked it as damaged.
    std::uint64_t stopped = 0;      ///< Taken from the device, but unclaimed when it stopped.

    [[nodiscard]] std::uint64_t dropped() const noexcept {
        return ring_full + oversize + unsupported + no_buffer + bad_frame + stopped;
    }
};

/// A packet's fold is the XOR of the 16-bit words of its addresses and ports. Under symmetric RSS,
/// it alone decides the packet's queue. This has a bit for each fold.
using fold_set = std::bitset<65536>;

/// One receive ring. Any number of threads may make any of these calls at once.
class TUTTI_API rx_driver : public pollable {
public:
    /// Claims up to `room.size()` positions, at most max_burst, all of them before `limit`.
    [[nodiscard]] virtual batch receive(std::span<rte_mbuf*> room, claim_limit limit) noexcept = 0;

    /// The next position to be claimed. It starts at 0, and only receive() moves it: a sequencer
    /// would wait for ever for a position that a stop had used up.
    [[nodiscard]] virtual position claimed() const noexcept = 0;

    /// Exact when no thread is receiving. Not for the data path: it may ask the kernel.
    [[nodiscard]] virtual rx_counters counters() = 0;

    /// Whether a source with an end, such as a capture, has handed out its last packet.
    [[nodiscard]] virtual bool exhausted() const noexcept { return false; }

    /// Whether it loses nothing however long its ring stays full, as a file does.
    [[nodiscard]] virtual bool can_wait() const noexcept { return false; }

    /// Whether packets carry an arrival_time().
    [[nodiscard]] virtual bool stamps_arrivals() const noexcept { return false; }

    /// Where its mbufs come from, if it knows.
    [[nodiscard]] virtual rte_mempool* pool() const noexcept { return nullptr; }

    /// Those that symmetric RSS sends here; none if it is not in use. Not for the data path.
    [[nodiscard]] virtual fold_set folds() const { return {}; }

    /// For a ring whose port stops and starts, while no other thread is using it.
    virtual void suspend() noexcept {}
    virtual void resume() {}
};

/// One transmit ring. tx_queue sees to it that one thread at a time makes these calls.
class TUTTI_API tx_driver {
public:
    virtual ~tx_driver() = default;

    /// Takes ownership of a prefix of `packets`, and returns its length.
    [[nodiscard]] virtual std::uint32_t transmit(std::span<rte_mbuf*> packets) noexcept = 0;

    /// Pushes out what transmit() took. False if some of it still needs another call.
    [[nodiscard]] virtual bool flush() noexcept { return true; }

    /// How many of the packets that transmit() took it had to discard, such as those past the
    /// link's MTU. Any thread may ask.
    [[nodiscard]] virtual std::uint64_t rejected() const noexcept { return 0; }

    /// Whether it frees what it has sent without a look at the reference count, as a DPDK port with
    /// MBUF_FAST_FREE may. Any thread may ask, off the data path.
    [[nodiscard]] virtual bool ignores_references() const noexcept { return false; }
};

enum class link_state {
    up,
    down,  ///< No packets for now; it may come back.
    gone,  ///< Deleted, reset or failed for good.
};

struct link_status {
    link_state state = link_state::up;
    std::string cause;  ///< One line for the user, unless the link is up.
};

using mac_address = std::array<std::uint8_t, 6>;

/// A port with its rings, which stay the same objects for its whole life. One thread at a time
/// makes these calls.
class TUTTI_API port_driver {
public:
    virtual ~port_driver() = default;

    [[nodiscard]] virtual std::vector<std::shared_ptr<rx_driver>> rx_rings() = 0;
    [[nodiscard]] virtual std::vector<std::shared_ptr<tx_driver>> tx_rings() = 0;

    /// No thread may be using the rings during start() or stop(). After stop(), and after the
    /// destructor, the port holds no mbuf.
    virtual void start() = 0;
    virtual void stop() noexcept = 0;

    /// May be called while the rings are in use.
    [[nodiscard]] virtual link_status link() { return {}; }
    [[nodiscard]] virtual mac_address address() const { return {}; }
};

}  // namespace tutti
