// SPDX-License-Identifier: BSD-3-Clause
// The hash by which a team chooses a flow's shard.
//
// Where RSS is symmetric, a flow's key says which queue the NIC gives it. That queue chooses a
// group of shards, and the key's strong hash chooses within the group. Queue n and the shards of
// group n have their home at the same thread, so the flow is filed and served on one core.
//
// The hash depends on the key alone. A packet that the NIC could not see into, such as one in a
// tunnel, comes to another queue and still finds its flow's shard.
#pragma once

#include <numeric>
#include <span>
#include <vector>

#include <tutti/rx_queue.hpp>

#include "lib/flow/key.hpp"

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
        for (std::size_t fold = 0; groups_ > 1 && fold < unclaimed.size(); ++fold) {
            const auto claim = std::ranges::find_if(claims, [&](auto& each) { return each[fold]; });
            group_of_.push_back((unclaimed[fold] ? fold : claim - claims.begin()) % groups_);
        }
    }

    [[nodiscard]] unsigned groups() const noexcept { return groups_; }

    /// Modulo groups(), it is the flow's group.
    template <class Key = tuple>
    [[nodiscard]] std::uint32_t hash(const Key& key) const noexcept {
        const std::uint32_t strong = key.hash();
        return groups_ == 1 ? strong
                            : (strong * hashes_in_group_ >> 32U) * groups_ + group_of_[key.fold()];
    }

private:
    unsigned groups_ = 1;
    std::uint64_t hashes_in_group_ = 0;
    std::vector<std::uint8_t> group_of_;  // By fold.
};

}  // namespace tutti::flow
