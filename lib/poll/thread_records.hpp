// SPDX-License-Identifier: BSD-3-Clause
// A record for each thread that wants one, which any other thread may look through. Records are
// never freed. One that a thread gives up goes to the next thread that asks.
#pragma once

#include <atomic>
#include <thread>

#include "lib/ring/try_lock.hpp"

namespace tutti {

/// Waits for a lock that is only ever held for a few instructions.
inline void wait_for(ring::try_lock<>& lock) noexcept {
    while (!lock.take()) {
        std::this_thread::yield();
    }
}

template <class Record>
class thread_records {
public:
    /// A thread calls it once. It allocates if every record is in use.
    static Record& take() {
        for (entry* each = first_.load(ring::seq_cst); each != nullptr; each = each->next) {
            if (each->in_use.take()) {
                return *each;
            }
        }
        auto* const made = new entry;
        wait_for(made->in_use);
        wait_for(adding_);
        made->next = first_.load(ring::relaxed);  // Relaxed: the lock orders it.
        first_.store(made, ring::seq_cst);
        adding_.give();
        return *made;
    }

    static void give(Record& record) noexcept { static_cast<entry&>(record).in_use.give(); }

    /// Includes those that have been given up.
    template <class Visit>
    static void for_each(Visit visit) {
        for (entry* each = first_.load(ring::seq_cst); each != nullptr; each = each->next) {
            visit(static_cast<Record&>(*each));
        }
    }

private:
    struct alignas(ring::cache_line) entry : Record {
        ring::try_lock<> in_use;
        entry* next = nullptr;
    };

    // The store in take() pairs with both walks, and publishes the entry. Sequentially consistent,
    // so that a walk which misses a new thread comes before all that the thread goes on to read.
    static inline std::atomic<entry*> first_{nullptr};
    static inline ring::try_lock<> adding_;
};

}  // namespace tutti
