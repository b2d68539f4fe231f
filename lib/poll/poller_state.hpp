// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <atomic>
#include <mutex>

#include <tutti/poller.hpp>

#include "lib/poll/diagnosis.hpp"
#include "lib/poll/notices.hpp"
#include "lib/poll/queue_set.hpp"
#include "lib/poll/waiting_room.hpp"
#include "lib/stats/counter.hpp"
#include "model/schedule/duty.hpp"
#include "model/sleep/metronome.hpp"
#include "model/sleep/onward_wait.hpp"

namespace tutti {

struct [[gnu::visibility("hidden")]] poller::state {
    state(const poll_options& chosen, const std::vector<pollable*>& watched);

    /// What belongs to one index, and outlasts the pacers that have it.
    struct alignas(ring::cache_line) thread_stats {
        std::atomic<unsigned> pacers{0};  // [pacers] orders the counts of one pacer and the next.
        std::atomic<int> cpu{-1};         // The latest pacer's CPU. Relaxed: for a diagnosis.
        stats::counter own;
        stats::counter helped;
        stats::counter wakeups;
    };

    [[nodiscard]] std::uint64_t sum_of(stats::counter thread_stats::*count) const noexcept;
    [[nodiscard]] std::chrono::microseconds longest_wakeup() const noexcept;
    [[nodiscard]] poll::power_saving power_saving() const;
    [[nodiscard]] std::string why_lost();
    void judge(poll_status & status);

    const poll_options options;
    poll::queue_set queues;
    model::metronome_shared<> metronome;
    model::crew<> crew;
    alignas(ring::cache_line) poll::waiting_room room;
    alignas(ring::cache_line) model::onward_wait onward;
    std::vector<thread_stats> by_thread;  // By index.
    std::shared_ptr<const void> listing;  // Keeps the poller in DPDK's telemetry.
    std::shared_ptr<const void> steering;

    /// The counts from which status() judges.
    struct baseline {
        std::uint64_t packets = 0;
        std::uint64_t overflowed = 0;
        std::uint64_t throttlings = 0;
    };
    [[nodiscard]] baseline counts() const;

    std::mutex judging;  // For these three. The data path never takes it.
    baseline since = counts();
    bool retargeted = false;
    std::function<poll_evidence()> evidence;

    // This is last, since its destructor may still call why_lost().
    poll::notices say{[this] { return why_lost(); }};
};

/// For the rest of this library.
struct poller_access {
    static poller::state& state_of(poller& whole) noexcept { return *whole.state_; }
};

}  // namespace tutti
