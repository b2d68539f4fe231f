// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <array>

#include "lib/ring/watch_post.hpp"
#include "tests/ring/rigs/rig.hpp"

namespace tutti::test {

/// Each thread goes to sleep twice, with no timeout. One that finds the post vacant takes it, makes
/// one round of visits, leaves, and wakes one sleeper. So if a sleeper is ever left with no
/// watcher, it never finishes.
template <class Sync, template <unsigned, class> class Post = ring::watch_post>
class post_rig {
public:
    explicit post_rig(const shape& s) : threads_{s.workers + 1} {}

    bool step(unsigned thread) noexcept {
        member& own = members_[thread];
        if (own.asleep) {
            return own.called && wake_up(thread);
        }
        if (own.watches) {
            watch(thread);
            return true;
        }
        own.queue = own.queue + 1;
        own.called = false;
        own.asleep = true;
        if (!post_.entrust(thread, now)) {
            own.called = true;
        }
        return true;
    }

    [[nodiscard]] bool finished(unsigned thread) const noexcept {
        return members_[thread].sleeps == 2 && !members_[thread].watches;
    }

    void verify() noexcept { Sync::require(!post_.is_held(now), "the post outlasted its holder"); }

private:
    static constexpr std::int64_t now = 1;
    static constexpr std::int64_t later = 1 << 20;

    // Plain, but for the queue: the checker switches threads only at atomic operations.
    struct member {
        typename Sync::template plain<unsigned> queue{};
        unsigned sleeps = 0;
        bool asleep = false;
        bool called = false;
        bool watches = false;
    };

    bool wake_up(unsigned thread) noexcept {
        member& own = members_[thread];
        if (!post_.take_back(thread)) {
            return false;
        }
        own.queue = own.queue + 1;
        own.asleep = false;
        own.sleeps += 1;
        own.watches = !post_.is_held(now);
        if (own.watches) {
            post_.take(thread, later);
        }
        return true;
    }

    void watch(unsigned thread) noexcept {
        for (unsigned seat = 0; seat < threads_ && post_.renew(thread, later); ++seat) {
            post_.visit(seat, [&] { members_[seat].queue = members_[seat].queue + 1; });
        }
        if (post_.leave(thread, now)) {
            for (unsigned seat = 0; seat < threads_; ++seat) {
                if (post_.visit(seat, [&] { members_[seat].called = true; })) {
                    break;
                }
            }
        }
        members_[thread].watches = false;
    }

    const unsigned threads_;
    Post<most_workers + 1, Sync> post_;
    std::array<member, most_workers + 1> members_;
};

}  // namespace tutti::test
