// SPDX-License-Identifier: BSD-3-Clause
#include "lib/poll/borrowed/grace.hpp"

#include <chrono>
#include <thread>
#include <utility>

#include "lib/poll/thread_records.hpp"

namespace tutti {

read_section::reader& read_section::enrol() noexcept {
    struct leaving {
        ~leaving() { thread_records<reader>::give(*std::exchange(own_, nullptr)); }
    };
    thread_local const leaving at_exit;
    // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): a poll has no way to report it.
    return *(own_ = &thread_records<reader>::take());
}

void read_section::wait_for_readers() noexcept {
    thread_records<reader>::for_each([](const reader& each) {
        // Pairs with [entered] and [left].
        const std::uint32_t seen = each.passes.load(ring::seq_cst);
        while (&each != own_ && seen % 2 == 1 && each.passes.load(ring::acquire) == seen) {
            // Not a yield, which gives way to nobody if this thread has a real-time priority.
            std::this_thread::sleep_for(std::chrono::microseconds{1});
        }
    });
}

}  // namespace tutti
