// SPDX-License-Identifier: BSD-3-Clause
// The RX side of a shared port, from one start to the next stop.
//
// Under --share, a poll of one of the program's queues claims from its own real queue, or from one
// that needs help. The port's lcores then sleep as one group, in which one covers for the rest.
//
// Under --by-flow, each of the program's queues is a pinned shard, and an lcore that finds its own
// empty claims and files for them all. Each lcore sleeps as if its shard were a real queue. A
// packet then waits for its lcore's next poll, in a ring or in the shard, and no lcore has to wake
// another.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "apps/run/preload/own_pool.hpp"
#include "apps/run/preload/real_queue.hpp"
#include "apps/run/preload/views.hpp"
#include "lib/flow/filer.hpp"
#include "lib/flow/holder.hpp"

namespace tutti::preload {

class shared_rx {
public:
    struct outcome {
        std::size_t received = 0;
        std::size_t asked = 1;
        std::uint16_t paced_as = 0;  ///< The queue to report this poll for.
    };

    /// `missed_before` is what missed() starts from.
    shared_rx(std::uint16_t port, const fp_ops& pmd, const rx_setups& setups,
              std::uint64_t missed_before);

    /// Lets the lcores that poll these queues sleep. Detach them before this is destroyed.
    void attach(std::span<program_rx> queues);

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
        lane(std::uint16_t id, std::uint16_t home, rte_mempool* pool) noexcept
            : id{id}, home{home}, pool{pool} {}

        const std::uint16_t id;
        const std::uint16_t home;  // Its real queue.
        own_pool pool;
        std::optional<flow::filer> in;
        std::optional<flow::holder> out;
        unsigned polls = 0;
    };

    /// Packets, and the real queue that they came from.
    struct claimed {
        std::span<rte_mbuf*> packets;
        unsigned source = 0;
    };

    claimed claim(lane& own, std::span<rte_mbuf*> room) noexcept;
    claimed claim_by_flow(lane& own, std::span<rte_mbuf*> room) noexcept;
    void look_after_shards(lane& own, bool idle) noexcept;
    [[nodiscard]] bool sleeps_as_one() const noexcept { return helps_ && !shards_; }

    const std::uint16_t port_;
    const std::uint64_t missed_before_;
    const double peak_rate_;
    bool helps_ = true;  // Whether an lcore may claim from a real queue that is not its own.
    std::vector<std::shared_ptr<real_queue>> real_;
    std::vector<rte_mempool*> pools_;  // By real queue.
    std::vector<rx_queue> sources_;
    std::unique_ptr<flow::shard_set> shards_;
    std::deque<lane> lanes_;
    std::atomic<bool> warned_{false};                    // Relaxed: it publishes nothing.
    std::vector<std::shared_ptr<const void>> listings_;  // In telemetry.
};

}  // namespace tutti::preload
