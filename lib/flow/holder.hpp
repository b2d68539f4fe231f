// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "lib/flow/shard_set.hpp"

namespace tutti::flow {

/// One thread's way out of the shards. It keeps a shard until it has read what each source had
/// there, so that a heavy flow is served without a break, and later arrivals cannot detain it.
///
/// Shard n has its home at thread n modulo their number, and a thread serves its own shards first.
/// If they are balanced, it then tries the others that its last source has fed, before it claims
/// again. So none can starve, and a thread whose source feeds only its own shards keeps to those.
class holder {
public:
    struct portion {
        std::span<rte_mbuf*> packets;  ///< None in a tick.
        unsigned source;
        unsigned shard;
    };

    holder(shard_set& set, unsigned thread);
    holder(const holder&) = delete;
    ~holder() { give(); }

    /// Call it after each claim from that source, an empty one too.
    void follow(unsigned source, bool brought_packets, const shard_bits& roused) noexcept;

    /// Its shard is held until the next call. Nothing, if no shard has work for this thread.
    [[nodiscard]] std::optional<portion> next(std::span<rte_mbuf*> room) noexcept;

    /// Lets the shard go early.
    void give() noexcept;

    /// For a thread that will claim no more. It then tries every shard that it may serve.
    void try_all() noexcept { to_try_ = allowed_; }

    /// Has all those looked at, so that idle ones tick too.
    void mark_all() noexcept;

private:
    static constexpr unsigned none = ~0U;

    void find_strays(unsigned source) noexcept;
    bool take() noexcept;
    bool try_take(unsigned shard) noexcept;
    bool tick_due() noexcept;
    bool find_packets() noexcept;
    [[nodiscard]] bool is_at_home() const noexcept;
    [[nodiscard]] bool has_packets() const noexcept;

    shard_set& set_;
    const unsigned thread_;
    shard_bits allowed_;
    shard_bits to_try_;            // Once each, when its own have no work.
    unsigned next_own_ = thread_;  // Its own shards take turns.
    unsigned claims_ = 0;
    std::vector<position> no_strays_at_;  // By source: how far it had filed at the last such look.

    unsigned shard_ = none;
    unsigned sources_seen_ = 0;
    unsigned source_ = 0;       // The last of them.
    std::uint32_t unread_ = 0;  // Of that source.
};

}  // namespace tutti::flow
