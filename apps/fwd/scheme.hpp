// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <vector>

#include <tutti/team.hpp>

namespace tutti::fwd {

class forwarder;

struct thread_packets {
    std::uint64_t received = 0;
    std::uint64_t helped = 0;  ///< Those of them that came from another thread's queue.

    static thread_packets of(const team& in, unsigned index) {
        return {in.received_by(index), in.helped_by(index)};
    }
};

/// A way of dividing the traffic among threads: Tutti's own, or one that it is compared with.
class scheme {
public:
    virtual ~scheme() = default;

    /// Runs the threads, and waits for them. Call it on the main lcore, which may be one of them.
    virtual void launch() = 0;

    // Any thread may make the other calls.
    virtual void stop() noexcept = 0;
    virtual void set_target(std::chrono::nanoseconds target, latency_measure measure) = 0;

    [[nodiscard]] virtual poll_status status() const = 0;
    [[nodiscard]] virtual team_counters counters() const = 0;
    [[nodiscard]] virtual thread_packets packets_of(unsigned thread) const = 0;
    [[nodiscard]] virtual std::vector<shard_counters> shards() const { return {}; }
};

/// Tutti's own: every thread is in one team, which serves every queue.
std::unique_ptr<scheme> one_team(forwarder& run);

}  // namespace tutti::fwd
