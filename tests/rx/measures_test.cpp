// SPDX-License-Identifier: BSD-3-Clause
// The pure parts: statistics, flow hashing and the ramp.
#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include <gtest/gtest.h>

#include "apps/fwd/peers/ramp.hpp"
#include "lib/stats/latency.hpp"
#include "lib/stats/reordering.hpp"
#include "model/random.hpp"

namespace tutti {
namespace {

using namespace std::chrono_literals;

TEST(histogram, quantiles_are_within_a_percent_at_every_scale) {
    for (const std::uint64_t scale : {1ULL, 1000ULL, 1'000'000'000ULL}) {
        const auto values = std::make_unique<stats::histogram>();
        for (std::uint64_t i = 1; i <= 1000; ++i) {
            values->record(i * scale);
        }
        EXPECT_NEAR(values->quantile(0.5), 500.0 * scale, 5.0 * scale);
        EXPECT_NEAR(values->quantile(0.99), 990.0 * scale, 9.9 * scale);
    }
}

TEST(latency_meter, a_stall_moves_the_mean_but_not_the_typical_figure) {
    std::vector<stats::latency_log> threads(2);
    const auto meter = std::make_unique<stats::latency_logs>();
    std::ranges::for_each(threads, [&](const auto& log) { meter->add(log); });
    std::int64_t now = 5'000'000'000;
    for (int ms = 0; ms < 60'000; ++ms) {
        now += 1'000'000;
        const std::int64_t waited = ms == 100 ? 3'000'000'000 : ms % 2 == 0 ? 40'000 : 60'000;
        threads[ms % 2].record(now, std::array{now - waited}, std::identity{});
        if (ms % 500 == 0) {
            meter->totals(now);
        }
    }
    const auto summary = meter->summary(now).value_or(latency_summary{});
    EXPECT_NEAR(summary.typical_ns, 50'000, 500);
    EXPECT_NEAR(summary.mean_ns, 100'000, 10);
    EXPECT_EQ(summary.max_ns, 3e9);
}

TEST(reorder_meter, agrees_with_the_definition_on_shuffled_batches) {
    random_bits random{7};
    stats::batch_reordering meter{3};
    std::map<std::uint32_t, position> latest;
    std::vector<std::pair<ticket, std::vector<std::uint32_t>>> open;
    std::uint64_t expected = 0;
    std::uint64_t counted = 0;
    for (position next = 0; next < 100'000;) {
        for (std::uint32_t more = random.below(3); more > 0 && open.size() < 4; --more) {
            std::vector<std::uint32_t> flows(1 + random.below(8));
            std::ranges::generate(flows, [&] { return 1 + random.below(50); });
            open.emplace_back(ticket{next, static_cast<std::uint32_t>(flows.size())}, flows);
            next += flows.size();
        }
        while (!open.empty() && random.below(3) > 0) {
            const auto sent = open.begin() + random.below(open.size());
            for (position at = sent->first.first; const std::uint32_t flow : sent->second) {
                expected += latest[flow] > at ? 1 : 0;
                latest[flow] = std::max(latest[flow], at++);
            }
            counted += meter.sent(random.below(3), sent->first, sent->second, std::identity{});
            open.erase(sent);
        }
    }
    EXPECT_GT(expected, 1000U);
    EXPECT_EQ(counted, expected);
}

TEST(reorder_meter, keeps_sources_apart) {
    stats::batch_reordering meter{2, 2};
    const std::array flows{7U, 7U};
    EXPECT_EQ(meter.sent(0, {2, 2}, flows, std::identity{}, 0), 0U);
    EXPECT_EQ(meter.sent(1, {0, 2}, flows, std::identity{}, 1), 0U);
    EXPECT_EQ(meter.sent(1, {0, 2}, flows, std::identity{}, 0), 2U);
}

TEST(gap_count, passes_only_packets_that_can_have_overtaken_none) {
    stats::gap_count gaps;
    std::vector<bool> in_turn;
    for (const ticket run : {ticket{0, 2}, {5, 2}, {7, 1}, {2, 2}, {8, 1}, {4, 1}, {9, 3}}) {
        in_turn.push_back(gaps.passes_in_turn(run));
    }
    EXPECT_EQ(in_turn, (std::vector{true, false, false, false, false, false, true}));
}

TEST(ramp, lengthens_by_a_microsecond_to_its_cap_until_a_large_burst) {
    peers::ramp ramp{2us};
    const std::vector sleeps{ramp.after(0),  ramp.after(15), ramp.after(0), ramp.after(0),
                             ramp.after(16), ramp.after(0),  ramp.after(0)};
    EXPECT_EQ(sleeps, (std::vector<std::chrono::nanoseconds>{0us, 1us, 2us, 2us, 0us, 0us, 1us}));
}

}  // namespace
}  // namespace tutti
