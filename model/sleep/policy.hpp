// SPDX-License-Identifier: BSD-3-Clause
// A policy is one thread's state machine, driven by the real pacer and by the simulator alike:
//
//     step next(host)            what to do now
//     void polled(host, result)  what a poll brought
//     void woke(host, deadline)  a sleep or a block has ended, at its deadline or `roused`
//     void leave(host)           the thread is ending
//
// It may also have `bool sleeps_on(host)`, to sleep again without giving its loop a turn.
//
// A policy sleeps only after a poll that brought nothing, or after a step that was not a poll.
#pragma once

#include <concepts>
#include <cstdint>

namespace tutti::model {

inline constexpr std::uint32_t whole_burst = UINT32_MAX;

/// Given to woke() in place of the deadline, when a packet or another thread has ended the sleep.
inline constexpr std::int64_t roused = 0;

struct step {
    enum class kind : std::uint8_t {
        poll,
        pause,  ///< Give the loop one turn without packets.
        sleep,
        block,  ///< As sleep, but an arrival ends it.
    };

    kind what = kind::pause;
    bool helps = false;  ///< The queue is another thread's.
    unsigned queue = 0;
    std::uint32_t most = whole_burst;  ///< Packets to claim.
    std::uint32_t streak = 0;          ///< As in tutti::turn.
    std::int64_t until = 0;
    std::int64_t then = 0;  ///< When the sleep after this one is likely to end, or 0.

    static step sleep(std::int64_t until) noexcept { return {.what = kind::sleep, .until = until}; }
};

struct poll_result {
    std::uint32_t packets = 0;
    std::uint32_t room = 0;  ///< The most that the poll could have brought, or 0 if unknown.
};

struct queue_depth {
    std::uint32_t packets = 0;  ///< Packets that are waiting, or 0 if unknown.
    std::uint32_t fill = 0;     ///< The same, scaled to a ring of goal::slots slots.
};

/// All that a policy can learn of the world, or do to it.
template <class H>
concept policy_host = requires(H& host, unsigned index) {
    { host.now() } -> std::same_as<std::int64_t>;
    { host.depth(index) } -> std::same_as<queue_depth>;
    { host.has_more(index) } -> std::same_as<bool>;  // As pollable::has_more().
    { host.can_block() } -> std::same_as<bool>;
    host.wake(index);  // Ends the sleep of the thread with that index.
};

}  // namespace tutti::model
