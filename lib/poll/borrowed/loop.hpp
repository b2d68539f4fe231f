// SPDX-License-Identifier: BSD-3-Clause
// Pacing threads whose loops belong to the application, from inside their receive calls.
#pragma once

#include <bitset>
#include <cstddef>
#include <memory>

#include <rte_config.h>

#include "lib/poll/borrowed/borrowed_queue.hpp"
#include "lib/poll/borrowed/sleep_rules.hpp"

namespace tutti {

using lcore_set = std::bitset<RTE_MAX_LCORE>;

/// Looks at one thread's work outside its RX queues, at the end of each of its empty rounds.
class work_watch {
public:
    virtual ~work_watch() = default;

    /// What the loop has done since leave().
    virtual other_work enter(const loop_totals& done) noexcept = 0;

    /// The thread is about to go back to its loop.
    virtual void leave(std::int64_t slept_ns) noexcept = 0;
};

/// What only tutti-run can know. It fills this in before any loop runs.
struct loop_hints {
    lcore_set awake;  ///< These never sleep.
    std::unique_ptr<work_watch> (*make_watch)() = nullptr;
};

loop_hints& hints() noexcept;

/// Call it right after each poll, on the thread that made it, and outside any read_section. It may
/// sleep. It returns how many packets are in `room`, which is more than `received` if another
/// thread has had to receive them to find out that they were there.
///
/// It allocates only when the thread's queues have changed, or the threads that it shares them
/// with.
std::size_t note_poll(borrowed_queue& queue, std::size_t received,
                      std::span<rte_mbuf*> room) noexcept;

/// Call it for a poll that has come back empty on the way to another. A round is expected to take
/// longer for each.
void note_extra_poll() noexcept;

/// Whether this thread is only taking turns that its program counts. They should be quick.
bool is_hurrying() noexcept;

/// A number that changes whenever this thread has slept in note_poll().
std::uint64_t sleeps_so_far() noexcept;

/// Call it when a thread offers packets to a TX queue.
void note_send(std::size_t packets) noexcept;

/// Has note_send() called for every TX queue that the port has now. It lasts as long as the
/// process.
void watch_sends(std::uint16_t port);

/// Whether that lcore has ever come to note_poll().
bool has_polled(unsigned lcore) noexcept;

}  // namespace tutti
