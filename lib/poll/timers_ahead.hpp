// SPDX-License-Identifier: BSD-3-Clause
// Halving the writes to the CPU's timer, each of which is an exit on a virtual machine.
//
// The kernel sets that timer for its earliest deadline. An ordinary sleep writes it twice: when the
// sleep begins, and again for the scheduler's tick when it ends. If the next deadline is already
// queued by then, the second write is for that, and the next sleep needs none of its own.
//
// Two timerfds take turns to hold that place in the kernel's queue. Nobody waits on them.
#pragma once

#include <array>
#include <cstdint>

#include "lib/base/unique_fd.hpp"

namespace tutti::poll {

/// Whether a write to this machine's timer costs clearly more than the system call that saves one.
/// The first call times both, in under a millisecond.
bool timer_is_costly() noexcept;

/// For one thread. If descriptors run out, its sleeps only cost what they otherwise would.
class timers_ahead {
public:
    timers_ahead() noexcept;

    /// Call it before a sleep until `beat`, when the one after will be until `next`.
    void set(std::int64_t beat, std::int64_t next) noexcept;

private:
    std::array<unique_fd, 2> timers_;
    unsigned last_ = 0;  // The timer that was set last, and its deadline.
    std::int64_t due_ = 0;
};

}  // namespace tutti::poll
