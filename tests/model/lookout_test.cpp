// SPDX-License-Identifier: BSD-3-Clause
// Who watches whom, on a clock that the test moves.
#include "model/schedule/lookout.hpp"

#include <deque>
#include <set>
#include <vector>

#include <gtest/gtest.h>

namespace tutti::model {
namespace {

constexpr std::int64_t us = 1'000;
constexpr std::int64_t ms = 1'000'000;
constexpr std::int64_t beat = 100 * us;

using seats = std::vector<unsigned>;

/// Four threads. The first to find the post vacant is thread 0, and the rest are asleep.
struct lookout_test : testing::Test {
    lookout_test() {
        all.seats = 4;
        for (unsigned seat = 0; seat < 4; ++seat) {
            threads.emplace_back(all, seat);
            EXPECT_EQ(blocks(seat), seat > 0);
        }
    }

    bool has_packets(unsigned seat) {
        looks.push_back(seat);
        return waiting.contains(seat);
    }

    void wake(unsigned seat) { woken.push_back(seat); }

    /// As a loop does when its plan would block.
    bool blocks(unsigned seat, std::int64_t own_beat = beat) {
        threads[seat].idled(*this, now, 0, own_beat);
        const bool relies = threads[seat].entrust(now);
        if (!relies) {
            wakes(seat);
        }
        return relies;
    }

    void wakes(unsigned seat) {
        ASSERT_TRUE(threads[seat].take_back(now));
        threads[seat].woke(now);
    }

    /// Sleeps for a beat, works for a while, and finds its queues empty.
    void keeps_beat(unsigned seat, std::uint64_t packets = 0, std::int64_t work = 0) {
        threads[seat].woke(now += beat);
        threads[seat].idled(*this, now += work, packets, beat);
    }

    std::int64_t now = 10'000 * ms;
    watch all;
    std::deque<lookout> threads;
    std::set<unsigned> waiting;
    seats looks;
    seats woken;
};

TEST_F(lookout_test, only_the_thread_whose_queues_have_packets_is_woken_and_only_once) {
    keeps_beat(0);
    EXPECT_EQ(looks, (seats{1, 2, 3}));
    EXPECT_EQ(woken, seats{});
    waiting = {2};
    keeps_beat(0);
    keeps_beat(0);
    EXPECT_EQ(woken, seats{2});
    EXPECT_EQ(std::ranges::count(looks, 2), 2) << "a look may have received them";
}

TEST_F(lookout_test, the_queues_of_a_thread_that_is_awake_are_left_alone) {
    wakes(1);
    EXPECT_FALSE(threads[1].watches());
    keeps_beat(0);
    EXPECT_EQ(looks, (seats{2, 3}));
}

TEST_F(lookout_test, a_watcher_that_stalls_is_replaced_within_the_pitch) {
    now += 1 * ms;
    const auto first = std::ranges::min(
        seats{1, 2, 3}, {}, [&](unsigned seat) { return threads[seat].wake_by(now, 0); });
    EXPECT_LE(threads[first].wake_by(now, 0), now + 2 * tuning::relief_pitch)
        << "its turn is unused";
    now = threads[first].wake_by(now, 0);
    wakes(first);
    EXPECT_TRUE(threads[first].watches());
    keeps_beat(0);
    EXPECT_FALSE(threads[0].watches());
    EXPECT_EQ(woken, seats{});
}

TEST_F(lookout_test, a_watcher_keeps_its_post_through_a_little_work_and_passes_it_on_before_more) {
    std::uint64_t packets = 0;
    for (int drains = 0; drains < 10; ++drains) {
        keeps_beat(0, ++packets, 1 * us);
    }
    threads[0].received(*this, packets + 20);
    EXPECT_TRUE(threads[0].watches());
    threads[0].received(*this, packets + 32);
    EXPECT_FALSE(threads[0].watches());
    ASSERT_EQ(woken, seats{1});
    wakes(1);
    EXPECT_TRUE(threads[1].watches());
}

TEST_F(lookout_test, a_watcher_whose_own_loop_was_slow_passes_its_post_on) {
    keeps_beat(0, 0, 2 * beat);
    EXPECT_EQ(woken, seats{1});
}

TEST_F(lookout_test, the_post_goes_to_the_thread_that_needs_the_shortest_beat) {
    wakes(3);
    EXPECT_TRUE(blocks(3, beat * 9 / 10));
    wakes(2);
    EXPECT_FALSE(blocks(2, beat / 2));
    EXPECT_TRUE(threads[2].watches());
    threads[2].pass_on(*this);
    EXPECT_EQ(woken, seats{3});
}

TEST_F(lookout_test, the_watcher_leaves_time_for_sleepers_to_wake_until_they_have_long_been_quiet) {
    waiting = {1};
    for (int calls = 0; calls < 100; ++calls) {
        keeps_beat(0);
        now += 15 * us;
        wakes(1);
        ASSERT_TRUE(blocks(1));
    }
    EXPECT_NEAR(threads[0].owed(now), 15 * us, 1 * us);
    EXPECT_EQ(threads[1].owed(now), 0);
    EXPECT_EQ(threads[0].owed(now + 2'000 * ms), 0);
}

}  // namespace
}  // namespace tutti::model
