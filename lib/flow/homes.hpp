// SPDX-License-Identifier: BSD-3-Clause
// The hash by which a team chooses a flow's shard.
//
// Where RSS is symmetric, a flow's key says which queue the NIC gives it. That queue chooses a
// group of shards, and the key's strong hash chooses within the group. Queue n and the shards of
// group n have their home at the same thread, so the flow is filed and served on one core.
//
// The queues' folds() give a guess at each fold's group, but not every PMD can tell its key or its
// table. So a fold's first packet settles the group for good. If the NIC could see that packet's
// key, the queue that it came by overrules the guess, as long as the groups stay about even.
//
// From then on the hash depends on the key alone. A packet that the NIC could not see into, such as
// one in a tunnel, comes to another queue and still finds its flow's shard.
#pragma once

#include <atomic>
#include <numeric>
#include <vector>

#include <tutti/rx_queue.hpp>

#include "lib/flow/key.hpp"
#include "lib/ring/first_say.hpp"

namespace tutti::flow {

class homes {
public:
    /// With one group, which leaves the key's hash as it is.
    homes() = default;

    /// Every group must have as many queues, threads and shards as the next, so their number
    /// divides `most_groups`. The first port to claim a fold decides its group.
    homes(const auto& sources, unsigned most_groups) {
        fold_set unclaimed = fold_set{}.set();
        std::vector<fold_set> claims;
        for (const auto& source : sources) {
            if (const fold_set claim = source.folds() & unclaimed; claim.any()) {
                claims.push_back(claim);
                unclaimed &= ~claim;
            }
        }
        groups_ = claims.empty() ? 1 : std::gcd(claims.size(), most_groups);
        hashes_in_group_ = (std::uint64_t{1} << 32U) / groups_;
        group_of_ = std::vector<ring::first_say<>>(groups_ > 1 ? unclaimed.size() : 0);
        gains_ = std::vector<gain>(groups_);
        for (std::size_t fold = 0; fold < group_of_.size(); ++fold) {
            const auto claim = std::ranges::find_if(claims, [&](auto& each) { return each[fold]; });
            const std::size_t guess = (unclaimed[fold] ? fold : claim - claims.begin()) % groups_;
            group_of_[fold].guess(guess);
        }
    }

    [[nodiscard]] unsigned groups() const noexcept { return groups_; }

    /// Modulo groups(), it is the flow's group. `source` is the packet's, if the NIC could see its
    /// key. Any thread may call it.
    template <class Key = tuple>
    [[nodiscard]] std::uint32_t hash(const Key& key, unsigned source = unseen) const noexcept {
        const std::uint32_t strong = key.hash();
        if (groups_ == 1) {
            return strong;
        }
        const std::uint16_t group = group_of_[key.fold()].get(
            [&](unsigned guess) { return choose(guess, source); },
            [&](unsigned guess, unsigned chosen) { count(guess, chosen); });
        return (strong * hashes_in_group_ >> 32U) * groups_ + group;
    }

    static constexpr unsigned unseen = ~0U;

private:
    // In folds. One queue may have had a whole claim before the next has had any.
    static constexpr int head_start = 64;

    /// The folds that a group has taken from the others' guesses, and lost to them. Relaxed: they
    /// only guide a choice.
    struct gain {
        std::atomic<int> taken{0};
        std::atomic<int> lost{0};
    };

    /// A NIC that hashes in its own way gives each group about as many folds as it takes away. One
    /// that does not spread these flows at all soon loses its say.
    [[nodiscard]] unsigned choose(unsigned guess, unsigned source) const noexcept {
        const unsigned own = source != unseen ? source % groups_ : guess;
        const int lost = gains_[own].lost.load(ring::relaxed);
        return gains_[own].taken.load(ring::relaxed) < lost + lost / 4 + head_start ? own : guess;
    }

    void count(unsigned guess, unsigned chosen) const noexcept {
        if (chosen != guess) {
            gains_[chosen].taken.fetch_add(1, ring::relaxed);
            gains_[guess].lost.fetch_add(1, ring::relaxed);
        }
    }

    unsigned groups_ = 1;
    std::uint64_t hashes_in_group_ = 0;
    mutable std::vector<ring::first_say<>> group_of_;  // By fold.
    mutable std::vector<gain> gains_;                  // By group.
};

}  // namespace tutti::flow
