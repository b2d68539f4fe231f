// SPDX-License-Identifier: BSD-3-Clause
// A borrowed loop's place among those that one watcher looks after (model/schedule/lookout.hpp).
// To the loop's poller it is an RX interrupt, which the watcher raises.
#pragma once

#include <memory>
#include <span>

#include "lib/poll/borrowed/borrowed_queue.hpp"
#include "model/schedule/lookout.hpp"

namespace tutti {

/// The roster's thread makes and destroys it, and one loop uses it in between.
class watch_seat final : public wakeup_source {
public:
    /// Null if every seat is taken, or the process is out of descriptors.
    static std::unique_ptr<watch_seat> make(const merged_queues& queues);

    watch_seat(const watch_seat&) = delete;
    watch_seat& operator=(const watch_seat&) = delete;
    ~watch_seat() override;

    /// The watcher itself has no descriptor, so that its poller keeps to timed sleeps.
    int descriptor() const noexcept override;
    bool arm() noexcept override;
    void disarm() noexcept override;

    /// Call it at the end of each empty round, as lookout::idled().
    void idled(std::int64_t now, std::uint64_t packets, std::int64_t beat) noexcept;

    /// The loop must call it before it lets go of its queues.
    void leave() noexcept;

    /// The loop is about to sleep inside a receive call, whose `room` the watcher may fill.
    void lend(std::span<rte_mbuf*> room) noexcept;

    /// Call it after each report to the pacer, with the packets that the loop has had so far. A
    /// watcher that is busy hands the job on. Returns how many packets have been put in that room.
    [[nodiscard]] std::size_t finish_report(bool idle, std::uint64_t packets) noexcept;

    model::lookout look;

private:
    explicit watch_seat(unsigned index) noexcept;

    const unsigned index_;
    bool entrusted_ = false;
};

}  // namespace tutti
