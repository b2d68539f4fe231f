// SPDX-License-Identifier: BSD-3-Clause
// The shards of a simulated team that goes by flow. The real ones (lib/flow) hold mbufs, so these
// follow their rules instead, and charge the acting thread for the cache lines that would move.
#pragma once

#include <algorithm>
#include <deque>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

#include "model/simulated_sync.hpp"
#include "model/simulated_tally.hpp"

namespace tutti::model {

class simulated_shards {
public:
    static constexpr std::uint32_t most_claimed = 128;

    explicit simulated_shards(const scenario& setup)
        : pinned_{setup.share == sharing::pinned},
          shards_(setup.shard_count()),
          sources_(setup.aim.queues, source{.filed = std::vector<std::uint32_t>(shards_.size())}),
          holders_(setup.aim.threads),
          groups_(std::gcd(std::gcd(shards_.size(), holders_.size()), sources_.size())) {}

    /// How many packets of that queue may be claimed and not yet filed. A full shard pauses claims
    /// until the ring is nearly full. It then drops its own packets, until it is half empty.
    [[nodiscard]] std::uint32_t room(unsigned queue, bool ring_nearly_full) noexcept {
        source& from = sources_[queue];
        const std::uint32_t fullest = from.waiting == 0 ? 0 : std::ranges::max(from.filed);
        from.overloaded = 2 * fullest > depth && (from.overloaded || ring_nearly_full);
        return from.overloaded ? depth : depth - fullest;
    }

    /// Returns how many packets did not fit. It calls `rouse` with each shard that had none.
    std::uint32_t file(std::span<const simulated_packet> claim, auto rouse) {
        std::uint32_t lost = 0;
        for (const simulated_packet& each : claim) {
            source& from = sources_[each.label.queue];
            shard& into = shards_[each.label.shard];
            if (from.filed[each.label.shard] == depth) {
                ++lost;
                continue;
            }
            ++from.filed[each.label.shard];
            ++from.waiting;
            into.packets.push_back(each);
            into.filers |= acting.bit;
            if (into.packets.size() == 1 && !into.held) {
                mark_takeable(each.label.shard);
                rouse(each.label.shard);
            }
        }
        return lost;
    }

    /// After a poll of that queue, the thread may serve the shards that the queue has fed.
    void follow(unsigned thread, unsigned queue) noexcept { holders_[thread].source = queue; }

    /// Moves that thread's next burst into `hand`, if it can have one. In one turn at a shard, it
    /// serves the packets that it found there.
    bool take(unsigned thread, std::uint32_t burst, std::vector<simulated_packet>& hand) {
        holder& own = holders_[thread];
        if (own.left == 0 && !next_turn(thread)) {
            return false;
        }
        shard& from = shards_[own.shard];
        for (; own.left > 0 && hand.size() < burst; --own.left, from.packets.pop_front()) {
            const packet_label label = hand.emplace_back(from.packets.front()).label;
            --sources_[label.queue].filed[label.shard];
            --sources_[label.queue].waiting;
        }
        acting.owed += own.crosses ? lines_in_packet * acting.line_transfer * hand.size() : 0;
        return true;
    }

    /// That queue's packets in the shards that any thread could take.
    [[nodiscard]] std::uint32_t unattended(unsigned queue) const noexcept {
        std::uint32_t packets = 0;
        for (const unsigned index : takeable_) {
            packets += pinned_ ? 0 : sources_[queue].filed[index];
        }
        return packets;
    }

private:
    static constexpr unsigned none = ~0U;
    static constexpr std::uint32_t depth = 1024;

    // These two are fitted to tutti-fwd's runs on near and far cores. They are less than the lines
    // that move, because a core fetches several at once.
    static constexpr double lines_in_turn = 1.5;
    static constexpr double lines_in_packet = 0.15;

    struct shard {
        std::deque<simulated_packet> packets;
        bool held = false;
        std::uint64_t filers = 0;       // A bit for each thread that has filed since the last turn.
        std::uint64_t last_holder = 0;  // Its bit.
    };

    struct source {
        std::vector<std::uint32_t> filed;  // Its packets in each shard.
        std::uint32_t waiting = 0;         // Their sum.
        bool overloaded = false;
    };

    struct holder {
        unsigned source = 0;  // That it polled last.
        unsigned shard = none;
        std::size_t left = 0;  // Packets, in this turn.
        bool crosses = false;  // Another thread filed them.
    };

    void mark_takeable(unsigned index) {
        takeable_.push_back(index);
        groups_[index % groups_.size()].write();
        acting.stirred = true;
    }

    void give_back(unsigned index) {
        shards_[index].held = false;
        if (!shards_[index].packets.empty()) {
            mark_takeable(index);
        }
    }

    /// A thread serves the shards whose home it is. If they are balanced, it goes on to those that
    /// its last queue has fed, and to the one that it has just left.
    bool next_turn(unsigned thread) {
        holder& own = holders_[thread];
        const unsigned last = std::exchange(own.shard, none);
        if (last != none) {
            give_back(last);
        }
        auto found = std::ranges::find_if(
            takeable_, [&](unsigned index) { return index % holders_.size() == thread; });
        if (found == takeable_.end() && !pinned_) {
            found = std::ranges::find_if(takeable_, [&](unsigned index) {
                return sources_[own.source].filed[index] > 0 || index == last;
            });
        }
        if (found == takeable_.end()) {
            return false;
        }
        begin_turn(own, *found);
        takeable_.erase(found);
        return true;
    }

    void begin_turn(holder& own, unsigned index) {
        shard& taken = shards_[index];
        taken.held = true;
        own.shard = index;
        own.left = taken.packets.size();
        own.crosses = std::exchange(taken.filers, 0) != acting.bit;
        const bool moves = std::exchange(taken.last_holder, acting.bit) != acting.bit;
        groups_[index % groups_.size()].write();
        acting.owed += own.crosses || moves ? lines_in_turn * acting.line_transfer : 0;
    }

    const bool pinned_;
    std::vector<shard> shards_;
    std::vector<source> sources_;
    std::vector<holder> holders_;         // By thread.
    std::vector<simulated_line> groups_;  // Each says which of a group's shards are takeable.
    std::vector<unsigned> takeable_;      // The shards that have packets and no holder.
};

}  // namespace tutti::model
