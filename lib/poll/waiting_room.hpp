// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <poll.h>

#include <atomic>
#include <cstdint>
#include <vector>

#include "lib/base/unique_fd.hpp"
#include "lib/poll/queue_set.hpp"
#include "lib/ring/sleep_gate.hpp"
#include "lib/ring/try_lock.hpp"

namespace tutti::poll {

/// Where a poller's threads wait in the kernel: any number on a futex, and one on the queues'
/// descriptors. Deadlines are absolute, in now_ns().
class waiting_room {
public:
    enum class outcome {
        skipped,  ///< There was a reason not to wait.
        roused,
        timed_out,
    };

    /// One thread's count of the calls to it, or to all, that it has answered.
    struct calls_seen {
        unsigned thread;
        std::uint32_t count;
    };

    /// Throws device_error if the process is out of descriptors.
    explicit waiting_room(queue_set& queues, unsigned threads = 1);

    [[nodiscard]] calls_seen calls(unsigned thread = 0) const noexcept {
        return {thread, calls_.load(ring::acquire) + bells_[thread].calls.load(ring::acquire)};
    }

    outcome sleep(std::int64_t until, calls_seen& seen) noexcept;

    /// As sleep(), but a packet ends it too.
    outcome block(std::int64_t until, calls_seen& seen) noexcept;

    void wake_thread(unsigned thread) noexcept;
    void wake_all() noexcept;
    void close() noexcept;

private:
    /// For calls to one thread. Its gates only say where that thread waits, if it does.
    struct alignas(ring::cache_line) bell {
        ring::sleep_gate<> asleep;
        ring::sleep_gate<> blocked;
        std::atomic<std::uint32_t> calls{0};  // [calls], from wake_thread().
    };

    [[nodiscard]] bool called(calls_seen seen) const noexcept;
    outcome answer(outcome result, calls_seen& seen) const noexcept;
    outcome wait_for_packets(std::int64_t until) noexcept;

    ring::sleep_gate<> sleepers_;
    ring::sleep_gate<> blocker_;
    // [calls] Release in wake_all(); pairs with the acquire in calls(). A thread that answers a
    // call sees what the caller wrote before it, closed_ included.
    std::atomic<std::uint32_t> calls_{0};
    std::atomic<bool> closed_{false};
    std::vector<bell> bells_;  // By thread.

    queue_set& queues_;
    const unique_fd doorbell_;  // An eventfd, which ends a block.
    ring::try_lock<> blocking_;
    std::vector<pollfd> watched_;  // Under blocking_. One for each queue, then the doorbell.
};

}  // namespace tutti::poll
