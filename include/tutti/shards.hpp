// SPDX-License-Identifier: BSD-3-Clause
// For programs that keep state for each flow. Flows are hashed to shards, and one thread at a time
// serves a shard, in arrival order. So state that is indexed by shard needs no lock:
//
//     tutti::team team{{.sources = {&rx}, .by_flow = tutti::shard_options{}}};
//     std::vector<table> tables(team.shards());
//     team.launch([&](tutti::worker& worker) {
//         while (const tutti::burst got = worker.receive()) {
//             worker.consume(tables[got.shard].update(got.packets));
//         }
//     });
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>

#include <tutti/flow.hpp>

namespace tutti {

enum class shard_mode : std::uint8_t {
    balanced,  ///< Worker n modulo their number serves shard n for choice, and any may.
    pinned,    ///< Worker n serves shard n, and no other.
};

inline constexpr unsigned max_shards = 256;

/// How many times `depth` of one source's packets can wait in all the shards together. A pool needs
/// that many more mbufs for each source.
constexpr unsigned shard_depths(unsigned threads, unsigned sources) noexcept {
    return std::min(threads, std::max(2U, (threads + sources - 1) / std::max(sources, 1U)));
}

struct shard_options {
    shard_mode mode = shard_mode::balanced;
    unsigned shards = 0;  ///< 0 gives each thread 8 if balanced, and 1 if pinned.
    flow_scope key = flow_scope::inner;

    /// Stands in for the hash of `key`. Several threads call it at once, and it must not throw.
    /// Either way, the hash is left in the mbuf as its RSS hash, and the shard is hash % shards.
    /// Under symmetric RSS, the team's own hash differs from packet_flow::hash, so as to follow the
    /// NIC.
    std::function<std::uint32_t(const rte_mbuf* packet, unsigned source)> hash;

    /// The most packets of one source that wait in one shard. A power of two.
    std::uint32_t depth = 1024;

    /// A full shard pauses claims, until its source's ring is three quarters full, or nobody has
    /// served it for this long. Its packets are then dropped instead, as `shard_full`. With 0,
    /// claims never pause.
    std::chrono::nanoseconds patience = std::chrono::nanoseconds::max();

    bool stamp_positions = false;  ///< Gives each packet its arrival_position.

    /// Claims stay paused however full the source's ring is, so all its flows share any loss.
    bool always_pause = false;
};

struct shard_counters {
    std::uint64_t served = 0;   ///< Packets handed to the program.
    std::uint64_t waiting = 0;  ///< Packets in the shard now.
    std::uint64_t full = 0;     ///< Packets dropped because it was full.
    std::uint64_t stopped = 0;  ///< Packets dropped because the last worker had ended.
    std::uint64_t pauses = 0;   ///< Times that a thread stopped claiming for its sake.
    std::uint64_t moves = 0;    ///< Times that it passed to another thread.
};

}  // namespace tutti
