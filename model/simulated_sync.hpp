// SPDX-License-Identifier: BSD-3-Clause
// Cache lines for the simulator, so that the schedule pays for each one that it moves.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <utility>

namespace tutti::model {

/// The simulated thread that is acting. All times are nanoseconds.
struct actor {
    std::uint64_t bit = 0;  ///< Of its core.
    double now = 0;
    double line_transfer = 0;
    double owed = 0;       ///< For lines, and for whatever else it has yet to spend time on.
    bool stirred = false;  ///< It has changed something that idle threads are watching.
};

inline thread_local actor acting;

class simulated_line {
public:
    void read() const noexcept {
        acting.owed += (holders_ & acting.bit) == 0 ? acting.line_transfer : 0;
        holders_ |= acting.bit;
    }

    /// Writers take turns.
    void write() noexcept {
        if (std::exchange(holders_, acting.bit) != acting.bit) {
            free_at_ = std::max(free_at_, acting.now + acting.owed) + acting.line_transfer;
            acting.owed = free_at_ - acting.now;
        }
    }

private:
    mutable std::uint64_t holders_ = 0;
    double free_at_ = 0;
};

/// The `Sync` of lib/ring. One thread runs at a time, so orderings mean nothing.
struct simulated_sync {
    using order = std::memory_order;

    template <class T>
    class atomic {
    public:
        atomic(T value) noexcept : value_{value} {}

        T load(order /*o*/) const noexcept { return line_.read(), value_; }
        void store(T value, order o) noexcept { exchange(value, o); }
        T exchange(T value, order /*o*/) noexcept {
            return line_.write(), std::exchange(value_, value);
        }
        T fetch_add(T n, order o) noexcept { return exchange(value_ + n, o); }
        bool compare_exchange_strong(T& /*expected*/, T value, order o, order /*lost*/) noexcept {
            exchange(value, o);
            return acting.stirred = true;
        }

    private:
        T value_;
        simulated_line line_;
    };

    static void fence(order /*o*/) noexcept {}
};

}  // namespace tutti::model
