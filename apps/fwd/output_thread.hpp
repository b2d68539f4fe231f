// SPDX-License-Identifier: BSD-3-Clause
// Every output is written by a thread of its own. A write to a pipe or a dead mount may never
// return, and that must not keep the run from ending.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <future>
#include <string>
#include <thread>
#include <utility>

#include "apps/common/clock.hpp"

namespace tutti::fwd {

class output_thread {
public:
    /// The thread may outlive this object, so `body` must own all that it uses.
    void start(std::function<void()> body) {
        std::promise<void> done;
        ended_ = done.get_future();
        std::thread{[body = std::move(body), done = std::move(done)]() mutable {
            std::exchange(body, {})();  // What it owns is let go before a join returns.
            done.set_value();
        }}.detach();
    }

    /// The thread makes each call that may block through this.
    void attempt(const auto& call) {
        blocked_since_ns_.store(app::clock_ns(), relaxed);
        call();
        blocked_since_ns_.store(0, relaxed);
    }

    /// Whether one such call has lasted beyond the stall limit. Any thread may ask.
    [[nodiscard]] bool stalled() const noexcept {
        const std::int64_t since = blocked_since_ns_.load(relaxed);
        return since != 0 && app::clock_ns() - since > stall_limit_s_.load(relaxed) * 1'000'000'000;
    }

    /// The user wants the run to end, so from now on the stall limit is shorter.
    static void hurry() noexcept { stall_limit_s_.store(2, relaxed); }

    /// Waits for the body to return. False if it has stalled instead.
    [[nodiscard]] bool join() const {
        while (ended_.valid() &&
               ended_.wait_for(std::chrono::milliseconds{50}) != std::future_status::ready) {
            if (stalled()) {
                return false;
            }
        }
        return true;
    }

    static std::string stall_of(const std::string& name) {
        return name + " has taken nothing for " + std::to_string(stall_limit_s_.load(relaxed)) +
               " s, and is incomplete; see that its reader keeps reading";
    }

private:
    static constexpr auto relaxed = std::memory_order_relaxed;  // They carry no data.

    static inline std::atomic<std::int64_t> stall_limit_s_{10};
    std::atomic<std::int64_t> blocked_since_ns_{0};
    std::future<void> ended_;
};

}  // namespace tutti::fwd
