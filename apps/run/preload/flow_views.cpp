// SPDX-License-Identifier: BSD-3-Clause
#include "apps/run/preload/flow_views.hpp"

#include <algorithm>
#include <bit>
#include <string>

#include "lib/base/log.hpp"

namespace tutti::preload {
namespace {

/// Outlasts an lcore that is descheduled or slow to start. A view that nobody polls holds up the
/// others for this long, once.
constexpr std::chrono::milliseconds patience{100};

/// No more than the program would have given a real queue, so that its pool is large enough.
std::uint32_t depth_for(const rx_queue& real) noexcept {
    return std::min(std::bit_floor(real.slots()), shard_options{}.depth);
}

/// A view as its poller sees it. Any packet in the real ring may prove to be its own.
class view_depth final : public pollable {
public:
    view_depth(rx_queue real, std::shared_ptr<flow::shard_set> set, unsigned id)
        : real_{std::move(real)}, set_{std::move(set)}, id_{id} {}

    std::uint32_t slots() const noexcept override { return real_.slots(); }
    std::uint32_t backlog() noexcept override { return set_->waiting(0, id_) + real_.backlog(); }
    std::uint64_t overflowed() const noexcept override { return real_.overflowed(); }
    stall stalled() const noexcept override { return real_.stalled(); }

private:
    rx_queue real_;
    const std::shared_ptr<flow::shard_set> set_;
    const unsigned id_;
};

}  // namespace

flow_views::flow_views(const rx_queue& real, unsigned count, flow_scope key,
                       const poll_options& poll)
    : slots_{real.slots()},
      set_{std::make_shared<flow::shard_set>(shard_options{.mode = shard_mode::pinned,
                                                           .key = key,
                                                           .depth = depth_for(real),
                                                           .patience = patience},
                                             std::span{&real, 1}, count)} {
    for (unsigned id = 0; id < count; ++id) {
        views_.emplace_back(*set_, id).paced =
            std::make_shared<borrowed_queue>(std::make_unique<view_depth>(real, set_, id), poll);
    }
}

/// An empty poll leads to a sleep, so it looks a whole ring's length for packets of its own.
std::size_t flow_views::receive(unsigned id, std::span<rte_mbuf*> room) noexcept {
    view& own = views_[id];
    std::optional got = own.out.next(room);
    for (std::uint32_t looked = 0; !got && looked < slots_;) {
        const std::uint32_t claimed = own.in.claim(0, max_burst).claimed;
        looked += claimed > 0 ? claimed : slots_;
        got = own.out.next(room);
    }
    return got ? got->packets.size() : 0;
}

void flow_views::stop(std::uint16_t port) {
    for (view& each : views_) {
        each.paced->retired.store(true, ring::relaxed);
    }
    set_->discard();
    for (unsigned id = 0; id < set_->size(); ++id) {
        if (const shard_counters counts = set_->counters(id); counts.full + counts.stopped > 0) {
            log::notice("port " + std::to_string(port) + " queue " + std::to_string(id) +
                        " dropped " + std::to_string(counts.full) +
                        " packets while nobody polled it, and " + std::to_string(counts.stopped) +
                        " at the stop");
        }
    }
}

}  // namespace tutti::preload
