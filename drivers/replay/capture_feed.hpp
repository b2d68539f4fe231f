// SPDX-License-Identifier: BSD-3-Clause
// The feed of a capture that is held in memory.
//
// Loading has done all the work: each queue has a list of its own packets with their final times.
// Feeding copies from that list, adding the time at which the present loop began.
#pragma once

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include <tutti/replay.hpp>

#include "drivers/replay/capture_pass.hpp"

namespace tutti::replay {

class capture_feed {
public:
    /// `packets` are one loop's, in order. `loops` is 0 for ever.
    capture_feed(std::shared_ptr<const capture_store> store, std::vector<scheduled> packets,
                 double loop_ns, std::uint64_t loops) noexcept
        : store_{std::move(store)},
          packets_{std::move(packets)},
          loop_ns_{loop_ns},
          loops_{loops > 0 ? loops : UINT64_MAX},
          loop_{packets_.empty() ? loops_ : 0} {}

    std::uint32_t next(std::span<scheduled> out) noexcept {
        std::size_t given = 0;
        while (given < out.size() && !ended()) {
            const std::size_t run = std::min(out.size() - given, packets_.size() - at_);
            const std::int64_t start_ns = start_ns_;  // A local, which `out` cannot alias.
            for (const scheduled& packet : std::span{packets_}.subspan(at_, run)) {
                out[given++] = {std::min(start_ns + packet.due_ns, horizon_ns), packet.token};
            }
            step(run);
        }
        return given;
    }

    /// Takes logarithmic time, however many packets and loops it passes.
    std::uint64_t skip_before(std::int64_t ns) noexcept {
        std::uint64_t skipped = 0;
        for (int round = 0; round < 4 && !ended() && start_ns_ + packets_[at_].due_ns < ns;
             ++round) {
            const auto rest = std::span{packets_}.subspan(at_);
            const std::size_t run =
                std::ranges::lower_bound(rest, ns - start_ns_, {}, &scheduled::due_ns) -
                rest.begin();
            step(run);
            skipped += run + (at_ == 0 ? skip_whole_loops(ns) : 0);
        }
        return skipped;
    }

    /// The fastest that `packets` packets can arrive. A capture that has fewer gives a nominal 1.
    [[nodiscard]] double peak_rate(std::uint32_t packets) const noexcept {
        double shortest_ns = packets * 1e9;
        for (std::size_t first = 0; first < packets_.size(); ++first) {
            const std::uint64_t loop = (first + packets) / packets_.size();
            const scheduled& last = packets_[(first + packets) % packets_.size()];
            if (loop < loops_) {
                shortest_ns = std::min(shortest_ns, static_cast<double>(loop) * loop_ns_ +
                                                        (last.due_ns - packets_[first].due_ns));
            }
        }
        return packets * 1e9 / std::max(shortest_ns, 1.0);
    }

    [[nodiscard]] bool ended() const noexcept { return loop_ == loops_; }
    static frame open(std::uint64_t token) noexcept { return capture_store::open(token); }
    static void close(std::span<scheduled> /*packets*/) noexcept {}

private:
    void step(std::size_t packets) noexcept {
        at_ += packets;
        if (at_ == packets_.size()) {
            begin_loop(loop_ + 1);
        }
    }

    /// A loop's start comes from its number, not from the last loop's, so rounding never adds up.
    void begin_loop(std::uint64_t loop) noexcept {
        const std::int64_t last_due_ns = std::min(start_ns_ + packets_.back().due_ns, horizon_ns);
        start_ns_ = std::max(within_horizon(static_cast<double>(loop) * loop_ns_),
                             last_due_ns - packets_.front().due_ns);
        loop_ = loop;
        at_ = 0;
    }

    /// Stops a loop short of `ns`, to be safe from rounding.
    std::uint64_t skip_whole_loops(std::int64_t ns) noexcept {
        const auto reached = static_cast<std::uint64_t>(static_cast<double>(ns) / loop_ns_);
        const std::uint64_t from = loop_;
        if (!ended() && reached > from + 1) {
            begin_loop(std::min(reached - 1, loops_));
        }
        return (loop_ - from) * packets_.size();
    }

    std::shared_ptr<const capture_store> store_;
    std::vector<scheduled> packets_;
    double loop_ns_;
    std::uint64_t loops_;
    std::uint64_t loop_;
    std::size_t at_ = 0;
    std::int64_t start_ns_ = 0;
};

static_assert(feed<capture_feed>);

/// One feed for each of `options.queues`. Throws as open_capture() does, and also refuses a capture
/// that would have to stream.
std::vector<capture_feed> load_capture(const capture_options& capture,
                                       const replay_options& options);

}  // namespace tutti::replay
