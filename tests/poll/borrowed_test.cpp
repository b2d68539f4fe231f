// SPDX-License-Identifier: BSD-3-Clause
// When a loop that is not ours may sleep, on a clock that the test moves.
#include <functional>
#include <tuple>

#include <gtest/gtest.h>

#include "apps/run/preload/ring_witness.hpp"
#include "lib/poll/borrowed/burst_tally.hpp"
#include "lib/poll/borrowed/sleep_rules.hpp"

namespace tutti {
namespace {

constexpr std::int64_t us = 1'000;
constexpr std::int64_t ms = 1'000'000;

/// A program with one queue. Each round it takes a `turn`, and then polls in vain.
struct program {
    void run(std::int64_t time, const std::function<void()>& turn) {
        for (const std::int64_t end = now + time; now < end;) {
            turn();
            now += poll_ns;
            ++done.polls;
            ++done.rounds;
            if (!rules.skips(done) && rules.may_sleep(now, done, std::exchange(seen, {}))) {
                const std::int64_t until =
                    std::min(rules.due(now, done, beat), now + beat) + lateness;
                asleep += until - now;
                now = until;
                ++sleeps;
                done.add_sleep(1);
                rules.woke(now, done);
            }
        }
    }

    /// Whether another `period` has passed.
    bool every(std::int64_t period) {
        const bool due = now >= next;
        next += due ? period : 0;
        return due;
    }

    std::int64_t beat = 100 * us;
    std::int64_t poll_ns = 40;
    std::int64_t lateness = 0;
    std::int64_t now = 0;
    std::int64_t next = 0;
    std::int64_t asleep = 0;
    unsigned sleeps = 0;
    other_work seen;
    loop_totals done;
    sleep_rules rules;
};

TEST(own_work, an_idle_loop_sleeps_at_every_round) {
    program idle;
    idle.run(10 * ms, [] {});
    EXPECT_EQ(idle.sleeps, idle.done.polls);
}

TEST(sleep_rules, a_loop_keeps_its_beat_for_what_no_interrupt_would_tell_it_of) {
    const auto keeps_beat = [](program& it) {
        return it.rules.due(it.now, it.done, 1) < INT64_MAX;
    };
    program pipeline;
    pipeline.run(1 * ms, [] {});
    EXPECT_FALSE(keeps_beat(pipeline));
    pipeline.seen.drains_a_ring = true;
    pipeline.run(10 * ms, [] {});
    EXPECT_TRUE(keeps_beat(pipeline));

    program consumer;
    for (int packets = 0; packets < 10; ++packets) {
        ++consumer.done.received;
        EXPECT_EQ(keeps_beat(consumer), packets < 8) << "at first, it may have a TX timer";
        consumer.run(5 * ms, [] {});
        EXPECT_FALSE(keeps_beat(consumer));
    }
}

TEST(own_work, a_generator_never_sleeps_even_between_its_bursts) {
    for (const std::int64_t gap : {0 * us, 5 * us, 90 * us}) {
        program generator;
        generator.run(10 * ms, [&] { generator.done.sent += generator.every(gap) ? 32 : 0; });
        EXPECT_EQ(generator.sleeps, 0) << gap;
    }
}

TEST(own_work, a_forwarder_does_not_linger_after_what_it_forwards) {
    program forwarder;
    forwarder.run(10 * ms, [&] {
        if (forwarder.every(200 * us)) {
            ++forwarder.done.received;
            ++forwarder.done.sent;
        }
    });
    EXPECT_GT(forwarder.asleep, 0.99 * forwarder.now);
}

TEST(own_work, a_loop_that_drains_a_ring_sleeps_only_when_that_is_idle_too) {
    program pipeline;
    pipeline.run(10 * ms, [&] { pipeline.seen.drains_a_ring = pipeline.every(3 * us); });
    EXPECT_EQ(pipeline.sleeps, 0);
    pipeline.run(10 * ms, [] {});
    EXPECT_GT(pipeline.asleep, 9.5 * ms);
}

TEST(own_work, long_turns_keep_a_loop_awake_whether_or_not_it_has_had_an_empty_one) {
    program learnt;
    learnt.run(1 * ms, [] {});
    learnt.sleeps = 0;
    learnt.run(100 * ms, [&] { learnt.now += 600; });
    EXPECT_EQ(learnt.sleeps, 0);

    program always;
    always.run(100 * ms, [&] { always.now += 10 * us; });
    EXPECT_EQ(always.sleeps, 0);
}

TEST(own_work, a_cold_turn_after_each_sleep_costs_one_more_round) {
    program cold;
    cold.run(1 * ms, [] {});
    unsigned seen = cold.sleeps;
    cold.run(100 * ms,
             [&] { cold.now += std::exchange(seen, cold.sleeps) != cold.sleeps ? 5 * us : 0; });
    EXPECT_GT(cold.asleep, 0.9 * cold.now);
}

TEST(own_work, a_loop_that_never_gets_to_sleep_has_a_reason_after_a_second) {
    const auto reason = [](const std::function<void(program&)>& turn) {
        program loop;
        loop.poll_ns = 1 * us;
        loop.run(900 * ms, [&] { turn(loop); });
        EXPECT_EQ(loop.rules.sleepless(), awake_for::nothing);
        loop.run(200 * ms, [&] { turn(loop); });
        return loop.rules.sleepless();
    };
    EXPECT_EQ(reason([](program&) {}), awake_for::nothing);
    EXPECT_EQ(reason([](program& p) { p.now += 50 * us; }), awake_for::long_turns);
    EXPECT_EQ(reason([](program& p) { ++p.done.sent; }), awake_for::sending);
    EXPECT_EQ(reason([](program& p) { p.seen.drains_a_ring = true; }), awake_for::a_ring);
    EXPECT_EQ(reason([](program& p) { ++p.done.received, ++p.done.sent; }), awake_for::nothing);
}

TEST(counted_turns, an_idle_loop_gets_256_turns_in_every_max_sleep) {
    for (const std::int64_t beat : {30 * us, 100 * us, 1 * ms}) {
        program idle;
        idle.beat = beat;
        idle.rules.restart(1 * ms, 1);
        std::int64_t reported_at = 0;
        std::int64_t longest = 0;
        idle.run(100 * ms, [&] {
            if (idle.done.polls % 256 == 0) {
                longest = std::max(longest, idle.now - std::exchange(reported_at, idle.now));
            }
        });
        EXPECT_LT(longest, 1.02 * ms) << beat;
        EXPECT_GT(reported_at, 98 * ms) << beat;
        EXPECT_GT(idle.asleep, 0.98 * idle.now) << beat;
    }
}

TEST(counted_turns, slow_turns_and_many_loops_do_not_make_that_costly) {
    for (const auto& [poll_ns, loops] : {std::pair{1'000, 1}, {40, 16}}) {
        program idle;
        idle.poll_ns = poll_ns;
        idle.beat = 1 * ms;
        idle.rules.restart(1 * ms, loops);
        idle.run(100 * ms, [] {});
        EXPECT_LT((idle.now - idle.asleep) * loops, 0.025 * idle.now) << poll_ns;
    }
}

TEST(counted_turns, a_loop_that_a_writer_waits_for_does_not_sleep) {
    program reader;
    reader.run(1 * ms, [&] { reader.seen.awaited = true; });
    EXPECT_EQ(reader.sleeps, 0);
    reader.run(10 * ms, [] {});
    EXPECT_GT(reader.asleep, 9.9 * ms);
}

/// As l2fwd: it sends what it holds whenever `period` has passed since it last looked. With a
/// `count`, it does so once in that many turns instead.
struct buffering : program {
    void turn(std::int64_t gap) {
        if (count > 0 ? done.polls % count == 0 : now - flushed_at > period) {
            flushed_at = now;
            held_for += held * (now - received_at);
            done.add_sent(std::exchange(held, 0));
        }
        while (every(gap)) {
            received_at = held++ == 0 ? now : received_at;
            ++done.received;
        }
    }

    std::int64_t period = 100 * us;
    std::uint64_t count = 0;
    std::int64_t flushed_at = 0;
    std::int64_t received_at = 0;
    std::uint64_t held = 0;
    double held_for = 0;
};

TEST(tx_timer, a_held_packet_leaves_soon_after_its_timer_whatever_the_beat) {
    for (const std::int64_t period : {20 * us, 100 * us, 250 * us}) {
        for (const std::int64_t beat : {400 * us, 830 * us}) {
            buffering l2fwd;
            l2fwd.period = period;
            l2fwd.beat = beat;
            l2fwd.lateness = 5 * us;
            l2fwd.run(1'000 * ms, [&] { l2fwd.turn(1'900 * us); });
            l2fwd.held_for = 0;
            const std::uint64_t before = l2fwd.done.sent;
            l2fwd.run(1'000 * ms, [&] { l2fwd.turn(1'900 * us); });
            EXPECT_LT(l2fwd.held_for / (l2fwd.done.sent - before), 1.2 * period + 10 * us)
                << period << ' ' << beat;
        }
    }
}

TEST(tx_timer, steady_traffic_adds_one_wakeup_to_each_beat) {
    buffering l2fwd;
    l2fwd.beat = 900 * us;
    l2fwd.run(1'000 * ms, [&] { l2fwd.turn(20 * us); });
    EXPECT_LT(l2fwd.sleeps, 2'400);
}

TEST(tx_timer, a_program_that_stops_sending_or_never_did_is_not_woken_for_it) {
    for (const std::int64_t sends_for : {0 * ms, 100 * ms}) {
        buffering sink;
        sink.beat = 1 * ms;
        sink.run(sends_for, [&] { sink.turn(2 * ms); });
        sink.period = INT64_MAX;
        sink.run(100 * ms, [&] { sink.turn(2 * ms); });
        sink.sleeps = 0;
        sink.run(100 * ms, [&] { sink.turn(2 * ms); });
        EXPECT_LE(sink.sleeps, 100);
    }
}

TEST(counted_turns, a_packet_that_waits_for_a_count_leaves_as_soon_as_without_sleep) {
    for (const std::uint64_t count : {16, 256, 1024}) {
        for (const std::int64_t gap : {2 * ms, 50 * ms}) {
            buffering adapter;
            adapter.count = count;
            adapter.poll_ns = 200;
            adapter.rules.restart(1 * ms, 1);
            adapter.run(20 * gap, [&] { adapter.turn(gap); });
            adapter.held_for = 0;
            adapter.run(100 * gap, [&] { adapter.turn(gap); });
            EXPECT_LT(adapter.held_for / 100, count * adapter.poll_ns + 50 * us)
                << count << ' ' << gap;
            EXPECT_GT(adapter.asleep, 0.75 * adapter.now);
        }
    }
}

TEST(counted_turns, a_loop_does_not_sleep_at_the_start_of_its_count) {
    buffering adapter;
    adapter.count = 1024;
    adapter.rules.restart(0, 1);
    const auto turn = [&] { adapter.turn(300 * us); };
    adapter.run(30 * ms, turn);
    adapter.held_for = 0;
    adapter.run(30 * ms, turn);
    const std::int64_t period = 1024 * adapter.poll_ns;
    EXPECT_LT(adapter.held_for / 100, period / 2) << "which is the mean wait when it spins";
    EXPECT_NEAR(adapter.rules.delay_ns(), adapter.held_for / 100.0, period / 4.0);
}

TEST(counted_turns, a_loop_with_a_timer_is_not_kept_awake_for_one) {
    for (const std::int64_t period : {100 * us, 250 * us, 2 * ms}) {
        for (const std::int64_t poll_ns : {20, 200}) {
            buffering l2fwd;
            l2fwd.period = period;
            l2fwd.poll_ns = poll_ns;
            l2fwd.rules.restart(1 * ms, 1);
            l2fwd.run(2'000 * ms, [&] { l2fwd.turn(310 * us); });
            EXPECT_GT(l2fwd.asleep, 0.96 * l2fwd.now) << period << ' ' << poll_ns;
        }
    }
}

TEST(burst_tally, joins_only_full_bursts_that_come_quickly_and_loses_no_packet) {
    burst_tally tally;
    std::int64_t now = 1 * ms;
    std::size_t unreported = 0;
    const auto reports = [&](int bursts, std::size_t received, std::int64_t gap) {
        int made = 0;
        for (; bursts > 0; --bursts, now += gap) {
            unreported += received;
            if (tally.add(received, 32, [&] { return now; })) {
                unreported -= tally.take().received;
                ++made;
            }
        }
        return made;
    };
    EXPECT_EQ(reports(1000, 31, 1 * us), 1000);
    EXPECT_EQ(reports(1000, 32, 32 * us), 1000);
    EXPECT_NEAR(reports(1000, 32, 1 * us), 60, 20);
    EXPECT_GE(reports(1000, 32, 32 * us), 970);
    reports(100, 32, 1 * us);
    EXPECT_EQ(reports(1, 0, 0), 1);
    EXPECT_EQ(unreported, 0U);
}

/// One thread's looks at a ring that always has entries.
struct watched_ring {
    /// A turn in which the index moves or not, and then a call of ours in which it does or not.
    bool turn(bool moves, bool moves_in_call = false, bool sleeps = false) {
        now.taken += moves ? 1 : 0;
        const bool drained = witness.drained(now);
        now.taken += moves_in_call ? 1 : 0;
        witness.resume(now, sleeps);
        return drained;
    }

    preload::ring_reading now;
    preload::ring_witness witness;
};

TEST(ring_witness, a_ring_is_the_loops_own_until_it_moves_while_the_loop_cannot_have_moved_it) {
    watched_ring ring{{.has_entries = true, .single_consumer = true}};
    EXPECT_FALSE(ring.turn(false));
    EXPECT_TRUE(ring.turn(true));
    EXPECT_TRUE(ring.turn(true, true));
    EXPECT_FALSE(ring.turn(true, true, true));
    EXPECT_FALSE(ring.turn(true, false, true));
    EXPECT_TRUE(ring.turn(true)) << "nobody else drained it during the sleep";
}

TEST(ring_witness, a_loop_that_drains_a_ring_along_with_others_is_not_let_off) {
    watched_ring ring{{.has_entries = true}};
    for (int turns = 0; turns < 100; ++turns) {
        EXPECT_TRUE(ring.turn(true, true));
    }
    EXPECT_FALSE(ring.turn(false, true));
    EXPECT_FALSE(ring.turn(true, true)) << "it has passed over entries that waited";
}

}  // namespace
}  // namespace tutti
