// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

namespace tutti::fwd {

/// Where the threads wait before the start, and while the prompt has stopped forwarding.
class pause_gate {
public:
    explicit pause_gate(unsigned threads) noexcept : active_{threads} {}

    [[nodiscard]] bool closed() const noexcept { return closed_.load(std::memory_order_relaxed); }

    /// A thread calls it when it finds the gate closed, with no packet in hand.
    void wait() {
        leave();
        std::unique_lock held{lock_};
        changed_.wait(held, [&] { return !closed(); });
        ++active_;
    }

    /// A thread calls it as it ends.
    void leave() {
        const std::lock_guard held{lock_};
        --active_;
        changed_.notify_all();
    }

    /// No thread is left, or none could start.
    void abandon() {
        const std::lock_guard held{lock_};
        active_ = 0;
        changed_.notify_all();
    }

    void close() noexcept { closed_.store(true, std::memory_order_relaxed); }

    /// Returns once every thread waits or has ended.
    void await_threads() {
        std::unique_lock held{lock_};
        changed_.wait(held, [&] { return active_ == 0; });
    }

    void open() {
        const std::lock_guard held{lock_};
        closed_.store(false, std::memory_order_relaxed);
        changed_.notify_all();
    }

private:
    std::atomic<bool> closed_{true};  // Relaxed: a hint to take the lock.
    std::mutex lock_;
    std::condition_variable changed_;
    unsigned active_;
};

}  // namespace tutti::fwd
