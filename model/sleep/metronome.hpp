// SPDX-License-Identifier: BSD-3-Clause
// Metronome (Faltelli, Belocchi, Quaglia, Pontarelli and Bianchi, arXiv 2103.13263).
//
// Threads race for a try-lock on a queue. The winner drains it, updates the queue's load from the
// busy period and the vacation before it, takes a short sleep and returns to the same queue. A
// loser picks a queue at random and takes a long sleep.
#pragma once

#include <atomic>
#include <random>
#include <vector>

#include "lib/ring/try_lock.hpp"
#include "model/formulas.hpp"
#include "model/sleep/policy.hpp"

namespace tutti::model {

/// What the threads share. There must be at least as many threads as queues.
template <class Sync = ring::native_sync>
struct metronome_shared {
    struct alignas(128) queue {
        ring::try_lock<Sync> lock;
        std::int64_t released = -1;  // Under the lock.
        // Written under the lock. Relaxed: atomic only so that a status can be read.
        std::atomic<double> load{0};
    };

    metronome_shared(unsigned threads, unsigned count, std::int64_t vacation,
                     std::int64_t long_sleep)
        : threads_per_queue{static_cast<double>(threads) / count},
          vacation{vacation},
          long_sleep{long_sleep},
          queues(count) {}

    const double threads_per_queue;
    const std::int64_t vacation;
    const std::int64_t long_sleep;
    std::vector<queue> queues;
};

template <class Sync = ring::native_sync>
class metronome_policy {
public:
    metronome_policy(metronome_shared<Sync>& team, unsigned thread) noexcept
        : team_{&team}, at_(thread % team.queues.size()), random_{thread + 1} {}

    step next(policy_host auto& host) noexcept {
        if (taken_ < 0 && wake_at_ < 0) {
            race(host.now());
        }
        return taken_ >= 0 ? step{.what = step::kind::poll, .queue = at_} : step::sleep(wake_at_);
    }

    void polled(policy_host auto& host, poll_result brought) noexcept {
        if (brought.packets == 0 && taken_ >= 0) {
            finish(host);
        }
    }

    void woke(policy_host auto& host, std::int64_t deadline) noexcept {
        if (deadline == roused ||
            host.now() >= wake_at_) {  // Otherwise max_sleep has only interrupted it.
            wake_at_ = -1;
        }
    }

    /// A borrowed loop polls whenever it is let go, so it is let go only once it has won the queue.
    bool sleeps_on(policy_host auto& host) noexcept { return next(host).what == step::kind::sleep; }

    /// For a thread that stops in mid-drain.
    void leave(policy_host auto& /*host*/) noexcept {
        if (taken_ >= 0) {
            team_->queues[at_].lock.give();
            taken_ = -1;
        }
    }

private:
    static constexpr double memory = 0.75;

    void race(std::int64_t now) noexcept {
        if (team_->queues[at_].lock.take()) {
            taken_ = now;
        } else {
            at_ = random_() % team_->queues.size();
            wake_at_ = now + team_->long_sleep;
        }
    }

    void finish(policy_host auto& host) noexcept {
        const std::int64_t now = host.now();
        auto& queue = team_->queues[at_];
        double load = queue.load.load(std::memory_order_relaxed);
        if (queue.released >= 0 && now > queue.released) {
            const double busy = now - std::max(taken_, queue.released);
            load = memory * load + (1 - memory) * busy / (now - queue.released);
            queue.load.store(load, std::memory_order_relaxed);
        }
        queue.released = now;
        leave(host);
        wake_at_ =
            now + std::llround(metronome_sleep(team_->vacation, load, team_->threads_per_queue));
    }

    metronome_shared<Sync>* team_;
    unsigned at_;
    std::minstd_rand random_;
    std::int64_t taken_ = -1;    // When this thread won the lock, while it holds it.
    std::int64_t wake_at_ = -1;  // While it has a sleep to take.
};

}  // namespace tutti::model
