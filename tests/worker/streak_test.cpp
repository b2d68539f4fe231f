// SPDX-License-Identifier: BSD-3-Clause
// Queues that stay full must not hide a thread's polls from its pacer, or its other queues starve.
#include <tutti/tutti.hpp>

#include "lib/worker/admission.hpp"
#include "lib/worker/intake.hpp"
#include "tests/support/dpdk_test.hpp"

namespace tutti::test {
namespace {

/// It fills every claim, up to its last position, and drops all that arrives.
class bad_frames : public rx_driver {
public:
    static constexpr position count = 1U << 20U;

    batch receive(std::span<rte_mbuf*> room, claim_limit /*limit*/) noexcept override {
        const auto span = static_cast<std::uint32_t>(std::min(room.size(), count - next_));
        return {{}, {std::exchange(next_, next_ + span), span}};
    }

    position claimed() const noexcept override { return next_; }
    bool exhausted() const noexcept override { return next_ == count; }
    std::uint32_t backlog() noexcept override { return 0; }
    std::uint32_t slots() const noexcept override { return 4096; }
    rx_counters counters() override { return {}; }

private:
    position next_ = 0;
};

TEST(streaks, the_poller_hears_of_claims_that_the_driver_drops_whole) {
    const checked_pool pool;
    rx_queue source{std::make_shared<bad_frames>()};
    team all{{.sources = {&source}, .threads = 1}};
    worker self{all};
    EXPECT_FALSE(self.receive());
    EXPECT_EQ(all.poller().status().own, bad_frames::count);
}

/// It has one packet at each poll, and cannot count.
class trickle final : public bad_frames {
    batch receive(std::span<rte_mbuf*> room, claim_limit limit) noexcept override {
        return bad_frames::receive(room.first(1), limit);
    }
};

TEST(admission, has_more_until_each_lap_of_its_sources_is_over) {
    const checked_pool pool;
    std::vector<rx_queue> sources;
    while (sources.size() < 8) {
        sources.emplace_back(std::make_shared<trickle>());
    }
    admission all{sources, [](unsigned, std::span<rte_mbuf*>) {}};
    std::array<rte_mbuf*, 32> room{};
    for (unsigned claim = 1; claim <= 24; ++claim) {
        ASSERT_EQ(all.receive(room, {}).ticket.span, 1U);
        EXPECT_EQ(all.has_more(), claim % 8 != 0) << claim;
    }
}

/// As tutti-run does, it hands each turn to the receiver as the pacer gave it.
TEST(streaks, a_claim_by_flow_is_reported_at_once) {
    const checked_pool pool;
    intake from{{rx_queue{std::make_shared<bad_frames>()}}, shard_options{}, 1};
    poller homes{{.policy = poll_policy::busy, .threads = 1}, from.watched()};
    pacer pace{homes};
    receiver in{from, 0};
    std::array<rte_mbuf*, 32> room;
    turn chosen = pace.choose();
    chosen.streak = UINT32_MAX;
    const std::uint32_t won = in.claim(chosen, pace, room);
    EXPECT_EQ(won, flow::filer::most_claimed);
    EXPECT_EQ(homes.status().own, won);
}

}  // namespace
}  // namespace tutti::test
