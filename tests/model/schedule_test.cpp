// SPDX-License-Identifier: BSD-3-Clause
// The schedule's single steps, on devices that the simulator does not have.
#include "model/schedule/schedule.hpp"

#include <gtest/gtest.h>

namespace tutti::model {
namespace {

constexpr std::int64_t us = 1'000;
constexpr std::int64_t ms = 1'000'000;

struct fake_host {
    [[nodiscard]] std::int64_t now() const { return clock; }
    [[nodiscard]] bool has_more(unsigned /*queue*/) const { return more; }
    static bool can_block() { return false; }
    void wake(unsigned thread) { woken.push_back(thread); }

    queue_depth depth(unsigned queue) {
        looks.push_back(queue);
        return {backlogs[queue], backlogs[queue]};
    }

    std::int64_t clock = 1 * ms;
    bool more = false;
    std::array<std::uint32_t, 8> backlogs{};
    std::vector<unsigned> woken;
    std::vector<unsigned> looks;
};

using queues = std::vector<unsigned>;

/// The queues that it polls until it pauses or sleeps, if they are all empty.
queues empty_round(schedule<>& turns, fake_host& host) {
    queues polled;
    for (step next; (next = turns.next(host)).what == step::kind::poll;) {
        polled.push_back(next.queue);
        turns.polled(host, {0, 32});
    }
    return polled;
}

/// Finds nothing, and sleeps its time.
void take_a_vacation(schedule<>& turns, fake_host& host) {
    empty_round(turns, host);
    host.clock = turns.next(host).until;
    turns.woke(host, host.clock);
}

TEST(schedule, a_thread_polls_its_own_queues_and_those_of_one_that_has_stopped) {
    fake_host host;
    crew<> all{{.rule = sleep_rule::never, .threads = 3, .queues = 7}};
    std::array<schedule<>, 3> threads{
        {{all, 0, host.now()}, {all, 1, host.now()}, {all, 2, host.now()}}};
    EXPECT_EQ(empty_round(threads[0], host), (queues{0, 3, 6}));
    EXPECT_EQ(empty_round(threads[1], host), (queues{1, 4}));
    EXPECT_EQ(empty_round(threads[2], host), (queues{2, 5}));
    for (; host.clock < 2 * ms; host.clock += 5 * us) {
        empty_round(threads[0], host);
        empty_round(threads[1], host);
    }
    EXPECT_EQ(empty_round(threads[0], host), (queues{0, 3, 6}));
    EXPECT_EQ(empty_round(threads[1], host), (queues{1, 4, 2, 5}));
    empty_round(threads[2], host);
    EXPECT_EQ(empty_round(threads[1], host), (queues{1, 4})) << "it has come back";
    threads[0].leave(host);
    EXPECT_EQ(empty_round(threads[2], host), (queues{2, 5, 0, 3, 6}));
    EXPECT_TRUE(host.looks.empty());
}

TEST(schedule, a_queue_is_helped_from_a_full_claim_until_it_is_empty) {
    fake_host host;
    crew<> all{{.rule = sleep_rule::never, .threads = 2, .queues = 2}};
    schedule<> owner{all, 0, host.now()};
    schedule<> other{all, 1, host.now()};
    const std::uint32_t most = owner.next(host).most;
    EXPECT_EQ(empty_round(other, host), queues{1});
    owner.polled(host, {most, most});
    EXPECT_EQ(empty_round(other, host), (queues{1, 0}));
    empty_round(owner, host);
    EXPECT_EQ(empty_round(other, host), queues{1});
}

/// The packets before each look at the backlog, on a queue that stays full and cannot count.
std::vector<std::uint64_t> checks_when_full(bool streaks, unsigned& steps) {
    fake_host host;
    crew<> all{{.threads = 2, .queues = 2}};
    schedule<> own{all, 0, host.now()};
    schedule<> other{all, 1, host.now() + 1000 * ms};
    std::vector<std::uint64_t> checks;
    for (std::uint64_t packets = 0; checks.size() < 100; ++steps) {
        const step next = own.next(host);
        if (!std::exchange(host.looks, {}).empty()) {
            checks.push_back(packets);
        }
        const std::uint32_t each = std::min(next.most, 32U);
        const std::uint32_t repeats = streaks && next.streak > 0 ? (next.streak - 1) / each : 0;
        if (repeats > 0) {
            own.repeated(repeats, each);
        }
        own.polled(host, {each, each});
        packets += std::uint64_t{repeats + 1} * each;
        host.clock += std::int64_t{repeats + 1} * each * 10;
    }
    return checks;
}

TEST(schedule, streaks_spare_most_steps_and_put_off_no_check) {
    unsigned with = 0;
    unsigned without = 0;
    EXPECT_EQ(checks_when_full(true, with), checks_when_full(false, without));
    EXPECT_LT(2 * with, without);
}

TEST(schedule, a_helper_whose_ask_is_withdrawn_does_not_sleep_on_its_last_packets) {
    fake_host host;
    crew<> all{{.threads = 2}};
    schedule<> owner{all, 0, host.now()};
    schedule<> helper{all, 1, host.now()};
    empty_round(owner, host);
    owner.woke(host, roused);
    ASSERT_TRUE(helper.next(host).helps);
    helper.polled(host, {1, 1});
    empty_round(owner, host);
    EXPECT_EQ(helper.next(host).what, step::kind::pause);
    EXPECT_EQ(helper.next(host).what, step::kind::sleep);
}

TEST(schedule, a_trickle_of_its_own_does_not_keep_a_former_helper_awake) {
    fake_host host;
    crew<> all{{.threads = 2, .queues = 2}};
    schedule<> helper{all, 1, host.now()};
    all.leases.renew(0, host.now(), host.now() + 1000 * ms);
    all.board.post(0, 1);
    const std::int64_t withdrawn = host.now() + 5 * ms;
    std::int64_t next_own = withdrawn;
    step next;
    for (; (next = helper.next(host)).what < step::kind::sleep; host.clock += us) {
        ASSERT_LT(host.now(), withdrawn + 1 * ms);
        all.board.post(0, host.now() < withdrawn ? 1 : 0);
        const bool arrives = next.helps ? host.now() < withdrawn : host.now() >= next_own;
        if (next.what == step::kind::poll) {
            next_own += arrives && !next.helps ? 20 * us : 0;
            helper.polled(host, {arrives ? 1U : 0U, next.helps ? 1U : 32U});
        }
    }
    EXPECT_GT(host.now(), withdrawn);
}

TEST(schedule, a_lease_that_was_cut_short_still_lapses) {
    fake_host host;
    crew<> all{{.rule = sleep_rule::fixed, .fixed_sleep = 1e9, .threads = 2, .queues = 2}};
    schedule<> heir{all, 0, host.now()};
    schedule<> stalled{all, 1, host.now()};
    empty_round(stalled, host);
    host.clock += 1 * ms;
    heir.woke(host, roused);
    stalled.woke(host, roused);
    host.clock += 20 * ms;
    heir.woke(host, roused);
    EXPECT_EQ(empty_round(heir, host), (queues{0, 1}));
}

TEST(schedule, a_call_for_help_wakes_the_queues_own_thread) {
    fake_host host;
    crew<> all{{.threads = 4, .queues = 4}};
    schedule<> awake{all, 0, host.now()};
    host.backlogs = {1, 0, 100, 0};
    take_a_vacation(awake, host);
    EXPECT_EQ(host.woken, queues{2});
    schedule<> called{all, 2, host.now()};
    EXPECT_TRUE(all.board.call(2)) << "a call from before it joined must not block the next";
    EXPECT_EQ(awake.next(host).queue, 0U);
    EXPECT_EQ(called.next(host).queue, 2U);
}

TEST(schedule, a_large_poll_of_slow_packets_wakes_the_next_thread_before_it_is_processed) {
    for (const std::uint32_t packets : {8, 32}) {
        fake_host host;
        crew<> all{{.threads = 3, .queues = 3}};
        schedule<> awake{all, 0, host.now()};
        take_a_vacation(awake, host);
        awake.next(host);
        awake.polled(host, {packets, 32});
        EXPECT_EQ(host.woken, packets == 32 ? queues{1} : queues{});
    }
}

TEST(schedule, no_thread_resigns_from_a_ring_that_fills_before_a_call_is_answered) {
    EXPECT_EQ(controller({.threads = 4, .queues = 4, .slots = 128}).current().awake, 4U);
    EXPECT_EQ(controller({.threads = 4, .queues = 4, .slots = 256}).current().awake, 1U);
}

TEST(schedule, threads_that_hand_over_on_most_beats_each_keep_a_beat_and_poll_every_queue) {
    for (const std::int64_t gap : {20 * us, 2 * ms}) {
        fake_host host;
        crew<> all{{.threads = 2, .queues = 2, .hands_over = true}};
        schedule<> first{all, 0, host.now()};
        schedule<> second{all, 1, host.now()};
        for (std::int64_t served = host.clock / gap; host.clock < 50 * ms;) {
            take_a_vacation(first, host);
            first.next(host);
            const std::int64_t before = std::exchange(served, host.clock / gap);
            const std::int64_t arrived = served - before;
            first.polled(host, {static_cast<std::uint32_t>(arrived), 32});
        }
        empty_round(first, host);
        empty_round(second, host);
        second.woke(host, roused);
        const bool busy = gap < 100 * us;
        EXPECT_EQ(all.plans.all_poll(), busy);
        EXPECT_EQ(std::ranges::count(empty_round(second, host), 0U), busy ? 1 : 0);
    }
}

TEST(schedule, the_cheapest_packets_get_no_help_until_their_queue_has_stayed_full) {
    fake_host host;
    crew<> all{{.rule = sleep_rule::never, .threads = 2}};
    schedule<> owner{all, 0, host.now()};
    const auto serve = [&](std::int64_t time, std::uint32_t packets) {
        for (const std::int64_t end = host.clock + time; host.clock < end;) {
            if (owner.next(host).what == step::kind::poll) {
                owner.polled(host, {packets, 32});
                host.clock += 20 * packets;
            }
        }
    };
    serve(5 * ms, 16);
    serve(1 * ms, 32);
    EXPECT_EQ(all.board.asked_by(0), 0U);
    serve(2 * ms, 32);
    EXPECT_EQ(all.board.asked_by(0), 1U);
}

TEST(schedule, looks_again_while_another_thread_is_inside_the_pmd) {
    for (const bool more : {false, true}) {
        fake_host host{.more = more};
        crew<> all{{.threads = 2}};
        schedule<> turns{all, 0, host.now()};
        for (; !empty_round(turns, host).empty(); host.clock += us) {
        }
        EXPECT_NEAR(host.clock - 1 * ms, more ? tuning::longest_linger : 0, 2 * us);
    }
}

TEST(schedule, does_not_take_a_preempted_drain_for_a_peak) {
    fake_host host;
    crew<> all{{.slots = 4096}};
    schedule<> turns{all, 0, host.now()};
    for (int beats = 0; beats < 400; ++beats) {
        const bool preempted = beats == 200;
        host.backlogs[0] = preempted ? 3'100 : 100;
        turns.next(host);
        turns.polled(host, {0, 32});
        host.clock += preempted ? 3 * ms : 0;
        host.clock = turns.next(host).until;
        turns.woke(host, host.clock);
    }
    EXPECT_EQ(all.plans.so_far().usual_limit, sleep_limit::target);
}

/// For how long it goes on polling, if each poll takes 400 ns and brings that much.
std::int64_t drain_of(poll_result brought, fake_host host) {
    crew<> all{{}};
    schedule<> turns{all, 0, host.now()};
    take_a_vacation(turns, host);
    const std::int64_t began = host.clock;
    for (; host.clock < began + 100 * ms && turns.next(host).what == step::kind::poll;
         host.clock += 400) {
        turns.polled(host, brought);
    }
    return host.clock - began;
}

TEST(trickle, ends_a_drain_unless_the_device_shows_that_more_waits) {
    EXPECT_LT(drain_of({1, 32}, {}), 50 * us);
    EXPECT_GE(drain_of({1, 32}, {.more = true}), 100 * ms);
    EXPECT_GE(drain_of({1, 32}, {.backlogs = {500}}), 100 * ms);
    EXPECT_GE(drain_of({1, 1}, {}), 100 * ms) << "a loop that claims one at a time";
}

TEST(trickle, is_found_out_where_the_loop_does_not_say_what_room_it_has) {
    EXPECT_GT(drain_of({2}, {}), 1 * ms);
    EXPECT_LT(drain_of({2}, {}), 20 * ms);
}

}  // namespace
}  // namespace tutti::model
