// SPDX-License-Identifier: BSD-3-Clause
#include <tutti/fair_share.hpp>

#include "lib/base/clock.hpp"
#include "lib/ring/sync.hpp"
#include "model/schedule/claim_size.hpp"

namespace tutti {

struct alignas(ring::cache_line) fair_share::state {
    explicit state(unsigned threads) noexcept : alone{threads <= 1}, size{threads} {}

    const bool alone;
    model::claim_size size;
    std::size_t asked = 0;
    bool had_more = false;
    std::int64_t began_ns = 0;  // 0 unless this claim is timed.

    // A thread may poll several queues in turn. Only the one that last filled a claim can show that
    // the backlog is gone. These are only compared: the queues may no longer exist.
    const pollable* polled = nullptr;
    const pollable* backlogged = nullptr;
};

fair_share::fair_share(unsigned threads) : state_{std::make_unique<state>(threads)} {}
fair_share::fair_share(fair_share&&) noexcept = default;
fair_share& fair_share::operator=(fair_share&&) noexcept = default;
fair_share::~fair_share() = default;

std::span<rte_mbuf*> fair_share::trim(std::span<rte_mbuf*> room, pollable& queue) noexcept {
    state& s = *state_;
    if (s.alone) {
        return room;
    }
    s.polled = &queue;
    s.had_more = queue.has_more();
    s.asked = std::min<std::size_t>(room.size(), s.size.next([&] { return queue.backlog(); }));
    s.began_ns = s.size.wants_timing() ? now_ns() : 0;
    return room.first(s.asked);
}

void fair_share::finished(std::size_t packets) noexcept {
    state& s = *state_;
    if (s.alone) {
        return;
    }
    if (packets > 0 && s.began_ns != 0) {
        s.size.timed(now_ns() - s.began_ns, 1, packets);
    }
    s.backlogged = packets >= s.asked ? s.polled : s.backlogged;
    s.size.finished(packets, s.polled == s.backlogged && packets < s.asked && !s.had_more);
}

}  // namespace tutti
