// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <array>
#include <vector>

#include "lib/flow/shard_set.hpp"

namespace tutti::flow {

/// One thread's way into the shards: it claims packets, hashes them, and has them filed.
class filer {
public:
    /// Enough to give each shard a burst. Any more would overflow a pool's cache of 256, which
    /// flushes at one and a half times its size.
    static constexpr std::uint32_t most_claimed = 128;

    static constexpr std::int64_t never = INT64_MAX;

    struct outcome {
        std::uint32_t claimed = 0;
        bool paused = false;  ///< Claims have reached their limit, so packets may still wait.
        shard_bits roused;    ///< Shards that were idle, and now need a holder.
    };

    explicit filer(shard_set& set);
    filer(const filer&) = delete;
    ~filer() { retire(); }

    /// Takes in what the source has, up to `most` and to most_claimed. It never waits.
    outcome claim(unsigned source, std::uint32_t most) noexcept;

    /// While a source holds fragments, only a claim can let them go. So this thread should claim
    /// from source_to_revisit() at this time, even if no packet has come. Mostly it is `never`.
    [[nodiscard]] std::int64_t revisit_at_ns() const noexcept { return revisit_at_ns_; }
    [[nodiscard]] unsigned source_to_revisit() const noexcept;

    /// Promises to claim no more, and lets go of all the fragments that are held.
    void retire() noexcept;

private:
    /// When a ring's head was first seen where it is.
    struct sighting {
        std::uint32_t head = 0;
        std::int64_t since_ns = 0;
    };

    /// What this thread knows of a source's rings.
    struct view {
        position limit;
        std::vector<sighting> heads;  // By shard.
        unsigned fullest = 0;
        bool paused = false;
        std::int64_t revisit_at_ns = never;
    };

    void renew_limit(shard_set::source& from, view& known) const noexcept;
    bool set_limit(shard_set::source& from, view& known, bool pauses) const noexcept;
    void plan_revisit(unsigned source) noexcept;
    bool hash(std::span<rte_mbuf*> packets, unsigned source) noexcept;
    void file(batch claim, unsigned source, shard_bits& roused) noexcept;

    shard_set& set_;
    std::vector<view> views_;  // By source.
    bool retired_ = false;
    std::int64_t revisit_at_ns_ = never;  // The least of the views'.
    std::array<rte_mbuf*, most_claimed> room_;
    std::array<shard_rings::entry, most_claimed> entries_;
};

}  // namespace tutti::flow
