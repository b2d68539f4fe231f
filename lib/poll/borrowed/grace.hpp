// SPDX-License-Identifier: BSD-3-Clause
// Grace periods, for state that a program's threads reach from inside their DPDK calls.
//
// A reader opens a read_section, and then loads the pointer or flag that leads to the state. To
// take the state away, its owner clears that pointer, calls wait_for_readers(), and then frees it.
// Both the load and the clearing must be sequentially consistent, so that either the reader sees
// the pointer cleared, or the owner sees the section.
//
// rte_rcu_qsbr needs every thread to register and to go on reporting, which we cannot ask of a
// program that is not ours. Here a thread outside a section holds up nobody. None sleeps in one.
#pragma once

#include <atomic>
#include <cstdint>

#include "lib/ring/sync.hpp"

namespace tutti {

/// Sections may nest. The first on each thread may allocate; after that none waits for anything.
class read_section {
public:
    read_section() noexcept : reader_{own_ != nullptr ? *own_ : enrol()} {
        // Relaxed: only this thread writes it.
        if (const std::uint32_t before = reader_.passes.load(ring::relaxed); before % 2 == 0) {
            outermost_ = true;
            reader_.passes.exchange(before + 1, ring::seq_cst);  // [entered]
        }
    }

    read_section(const read_section&) = delete;
    read_section& operator=(const read_section&) = delete;

    ~read_section() {
        if (outermost_) {
            // [left] Release; pairs with wait_for_readers(), which then sees all that we did.
            reader_.passes.store(reader_.passes.load(ring::relaxed) + 1, ring::release);
        }
    }

    /// Whether the caller is inside one, as a signal handler may be.
    static bool is_open() noexcept {
        return own_ != nullptr && own_->passes.load(ring::relaxed) % 2 == 1;
    }

    /// Returns once every other thread has left the section that it was in.
    static void wait_for_readers() noexcept;

private:
    struct reader {
        std::atomic<std::uint32_t> passes{0};  // Odd inside a section.
    };

    static reader& enrol() noexcept;

    [[gnu::tls_model("initial-exec")]] static inline thread_local reader* own_ = nullptr;

    reader& reader_;
    bool outermost_ = false;
};

}  // namespace tutti
