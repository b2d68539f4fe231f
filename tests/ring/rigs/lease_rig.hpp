// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <array>

#include "lib/ring/leases.hpp"
#include "tests/ring/rigs/rig.hpp"

namespace tutti::test {

/// Workers come on duty and resign, over and over. The device stays on duty, and surveys only when
/// it is told of a change, so it must end up knowing exactly which homes are its own.
template <class Sync, class Leases = ring::leases<Sync>>
class lease_rig {
public:
    explicit lease_rig(const shape& s) : shape_{s}, leases_{s.workers + 1} {}

    bool step(unsigned thread) noexcept {
        if (thread == device_thread && on_[thread]) {
            const bool changed = leases_.changes() != tenure_.changes;
            tenure_ = changed ? leases_.survey(thread, now) : tenure_;
            return changed;
        }
        ++changes_;
        if (!on_[thread]) {
            ++on_duty_;
            leases_.renew(thread, now, now + 1);
            on_[thread] = true;
        } else if (leases_.resign(thread, now, keep)) {
            on_[thread] = false;
            Sync::require(--on_duty_ >= keep, "too many threads resigned at once");
        }
        ++turns_[thread];
        return true;
    }

    [[nodiscard]] bool finished(unsigned thread) const noexcept {
        if (thread != device_thread) {
            return turns_[thread] == 3 + (thread + shape_.burst) % 2;
        }
        for (unsigned worker = 1; worker <= shape_.workers; ++worker) {
            if (!finished(worker)) {
                return false;
            }
        }
        return on_[thread] && tenure_.changes == changes_;
    }

    void verify() noexcept {
        unsigned homes = 1;
        while (homes <= shape_.workers && !on_[homes]) {
            ++homes;
        }
        Sync::require(tenure_.homes == homes, "a home has no owner, or two for good");
        Sync::require(leases_.on_duty(now) == on_duty_, "a thread is on duty without a lease");
        Sync::require(leases_.survey(device_thread, now + 1).homes == shape_.workers + 1,
                      "a lease outlasted its time");
    }

private:
    static constexpr std::int64_t now = 1;
    static constexpr unsigned keep = 2;

    const shape shape_;
    Leases leases_;
    typename Leases::tenure tenure_;

    // Plain counts: the checker switches threads only at atomic operations.
    std::array<bool, most_workers + 1> on_{};
    std::array<unsigned, most_workers + 1> turns_{};
    unsigned on_duty_ = 0;
    std::uint32_t changes_ = 0;
};

}  // namespace tutti::test
