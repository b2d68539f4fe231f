// SPDX-License-Identifier: BSD-3-Clause
// Notices a queue that the program itself has stopped, by holding on to a ticket or to every mbuf.
// No poll can clear that queue's backlog, so it must not keep threads awake. Each thread has one.
#pragma once

#include <cstdint>

#include <tutti/pollable.hpp>

namespace tutti::poll {

class stall_watch {
public:
    /// A slow handler or a descheduled thread can stall a queue for less than this.
    static constexpr std::int64_t lasting_ns = 200'000'000;

    /// The thread has received a packet.
    void progressed() noexcept {
        idle_turns_ = 0;
        hiding_ = false;
    }

    /// The thread has slept, or spun for a while. Returns the cause if `find()` has shown the same
    /// stall for `lasting_ns`.
    template <class Find>
    stall::cause idled(std::int64_t now_ns, Find find) noexcept {
        if (++idle_turns_ < suspect_after || now_ns - checked_at_ns_ < lasting_ns) {
            return stall::none;
        }
        checked_at_ns_ = now_ns;
        const stall before = last_;
        last_ = find();
        return last_ == before ? last_.why : stall::none;
    }

    /// Whether to keep a backlog from the sleep policy. One that built up during a stall stays
    /// hidden until it moves, or it would be taken for a peak in the traffic.
    template <class Find>
    bool hides(std::uint32_t backlog, Find find) noexcept {
        hiding_ |= backlog > 0 && idle_turns_ >= suspect_after && find().why != stall::none;
        return hiding_;
    }

private:
    static constexpr std::uint64_t suspect_after = 2;

    std::uint64_t idle_turns_ = 0;
    bool hiding_ = false;
    std::int64_t checked_at_ns_ = 0;
    stall last_;
};

}  // namespace tutti::poll
