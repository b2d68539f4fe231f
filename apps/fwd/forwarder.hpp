// SPDX-License-Identifier: BSD-3-Clause
// One run: its threads' start, pauses and end, and all that they share whatever the scheme.
#pragma once

#include <latch>
#include <optional>
#include <span>

#include <tutti/placement.hpp>

#include "apps/common/clock.hpp"
#include "apps/fwd/handler.hpp"
#include "apps/fwd/pause_gate.hpp"
#include "apps/fwd/recorder.hpp"
#include "apps/fwd/scheme.hpp"

namespace tutti::fwd {

/// A queue that is tried for as long as it takes.
destination lossless(tx_queue& queue) noexcept;

struct no_tick {
    void operator()() const noexcept {}
};

class forwarder {
public:
    /// Throws config_error if the threads cannot serve the sources as asked.
    forwarder(const options& wanted, topology& devices, const placement& places);

    /// Runs the threads, which begin paused, and rings the alarm when they have ended. Call it on
    /// the main lcore.
    void launch();

    // The supervisor makes these calls meanwhile, from another thread.

    void await_threads() { gate_.await_threads(); }

    /// A replay's clock pauses too. Each returns false if there was nothing to do.
    bool pause();
    bool resume();

    /// Ends the threads, and waits for them.
    void stop() noexcept;

    [[nodiscard]] scheme& threads() const noexcept { return *scheme_; }
    [[nodiscard]] std::uint64_t reordered() const;

    // A scheme is built from these.

    /// The options of a team that forwards from `sources`, which must outlive it.
    [[nodiscard]] team_options team_for(std::span<source* const> sources, unsigned team_threads);
    [[nodiscard]] poll_options polling() const;

    [[nodiscard]] handler handler_for(std::span<source* const> sources, unsigned thread) {
        return {wanted, devices, sources, reordering_.get(), thread, counts[thread]};
    }

    /// Names and places the calling thread, as team::launch() does its own.
    void take_place(unsigned thread) const;

    /// All that a thread does. `handle` gets each burst, and `tick` each turn that has none.
    template <class Handler, class Tick = no_tick>
    void serve(worker& self, unsigned thread, Handler handle, Tick tick = {}) {
        gate_.wait();
        const std::int64_t cpu_before_ns = app::clock_ns(CLOCK_THREAD_CPUTIME_ID);
        while (const burst got = self.receive()) {
            got.packets.empty() ? tick() : handle(self, got);
            if (gate_.closed()) [[unlikely]] {
                self.flush();
                gate_.wait();
            }
        }
        counts[thread].cpu_ns.store(app::clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns,
                                    std::memory_order_relaxed);
        gate_.leave();
    }

    const options& wanted;
    topology& devices;
    const placement& places;
    std::vector<thread_counts> counts;
    const std::shared_ptr<latency_meter> latency = std::make_shared<latency_meter>();
    const std::shared_ptr<recorder> recording;  ///< With --write.

private:
    void watch_order(std::span<source* const> sources, team_options& made);

    std::optional<tx_queue> to_recording_;
    std::unique_ptr<reorder_meter> reordering_;  // Where threads send one queue's packets at once.
    pause_gate gate_;
    std::latch ended_{1};
    std::unique_ptr<scheme> scheme_;
};

}  // namespace tutti::fwd
