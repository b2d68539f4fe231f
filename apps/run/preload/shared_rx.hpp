// SPDX-License-Identifier: BSD-3-Clause
// The RX side of a shared port, from one start to the next stop.
//
// Each of the program's queues has a pacer of one poller, which never sleeps and only says where to
// claim: from that queue's own real queue, or from one that needs help or whose lcore is asleep.
//
// Under --share, the packets go straight to the program. The port's lcores sleep as one group, in
// which one covers for the rest.
//
// Under --by-flow, each of the program's queues is a pinned shard, which any lcore's claims may
// fill. Each lcore sleeps as if its shard were a real queue, so that no lcore has to wake another.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "apps/run/preload/own_pool.hpp"
#include "apps/run/preload/real_queue.hpp"
#include "apps/run/preload/turn_source.hpp"
#include "apps/run/preload/views.hpp"
#include "lib/poll/borrowed/burst_tally.hpp"
#include "lib/worker/intake.hpp"

namespace tutti::preload {

class shared_rx {
public:
    struct outcome {
        std::size_t received = 0;
        std::size_t asked = 1;
        bool contended = false;  ///< It came back empty only because another thread was in the PMD.
    };

    /// `missed_before` is what missed() starts from.
    shared_rx(std::uint16_t port, const fp_ops& pmd, const rx_setups& setups,
              std::uint64_t missed_before);

    /// Lets the lcores that poll these queues sleep. Detach them before this is destroyed.
    void attach(std::span<program_rx> queues);

    /// The queue under whose name a poll of that one is reported.
    [[nodiscard]] std::uint16_t paced_as(std::uint16_t queue) const noexcept {
        return sleeps_as_one() ? 0 : queue;
    }

    /// For the one lcore that polls that queue of the program's, inside a read_section.
    outcome poll(std::uint16_t queue, std::span<rte_mbuf*> room) noexcept;
    std::uint32_t backlog(std::uint16_t queue) noexcept;

    [[nodiscard]] real_queue& real(std::uint16_t queue) noexcept { return *real_[queue]; }

    /// The packets that full shards have dropped. Any thread may call it.
    [[nodiscard]] std::uint64_t missed() const noexcept;

    /// Frees what waits, logs what shards dropped, and returns how many packets were unclaimed. No
    /// queue may be polled from now on.
    std::uint64_t drain() noexcept;

    /// Takes its real queues out of telemetry, for those of the next start.
    void unlist() noexcept { listings_.clear(); }

private:
    class watch;

    /// What belongs to one of the program's queues.
    struct alignas(ring::cache_line) lane {
        lane(shared_rx& port, std::uint16_t id, rte_mempool* asked)
            : home(id % port.real_.size()),
              in{port.intake_, id},
              turns{*port.homes_, id, port.looks_},
              pool{asked} {}

        const std::uint16_t home;  // Its real queue.
        receiver in;
        turn_source turns;
        turn chosen;  // It lasts for as long as the tally has bursts.
        burst_tally tally;
        unsigned polls = 0;
        own_pool pool;
    };

    turn next_turn(lane& own) const noexcept;
    outcome claim(lane& own, std::span<rte_mbuf*> room) noexcept;
    outcome claim_at_home(lane& own, std::span<rte_mbuf*> room) noexcept;
    outcome claim_by_flow(lane& own, std::span<rte_mbuf*> room) noexcept;
    void look_after_shards(lane& own, bool idle) noexcept;
    void log_drops() const;
    [[nodiscard]] flow::shard_set* shards() const noexcept { return intake_.shards.get(); }
    [[nodiscard]] bool sleeps_as_one() const noexcept { return helps_ && shards() == nullptr; }

    const std::uint16_t port_;
    const std::uint64_t missed_before_;
    const double peak_rate_;
    const bool counts_;                      // The PMD can tell its backlog.
    const std::vector<rte_mempool*> pools_;  // By real queue.
    const bool helps_;  // Whether an lcore may claim from a real queue that is not its own.
    const std::vector<std::shared_ptr<real_queue>> real_;
    std::vector<last_look> looks_;  // By real queue.
    intake intake_;
    std::optional<poller> homes_;
    std::deque<lane> lanes_;
    std::atomic<bool> warned_{false};                    // Relaxed: it publishes nothing.
    std::vector<std::shared_ptr<const void>> listings_;  // In telemetry.
};

}  // namespace tutti::preload
