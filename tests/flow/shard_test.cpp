// SPDX-License-Identifier: BSD-3-Clause
// Teams that go by flow.
#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include <tutti/tutti.h>
#include <tutti/tutti.hpp>

#include "lib/flow/filer.hpp"
#include "lib/flow/holder.hpp"
#include "tests/flow/flow_roll.hpp"
#include "tests/support/wire.hpp"

namespace tutti::test {
namespace {

using namespace std::chrono_literals;
using enum shard_mode;
using testing::IsSubstring;

constexpr unsigned flows = 96;

std::uint32_t by_number(const rte_mbuf* packet, unsigned /*source*/) {
    return number_of(packet) % flows;
}

class shards : public testing::Test {
protected:
    /// A started queue that is full until it has given `count` packets, or for ever.
    rx_queue* source(std::uint64_t count = 0) { return start({.saturate = true, .count = count}); }

    /// One whose packets arrive, one a microsecond, only as the fake clock moves.
    rx_queue* quiet_source() { return start({.rate = 1e6, .clock = fake_clock::now}); }

    rx_queue* start(replay_options options) {
        options.pool = pool.get();
        devices.push_back(open_synth({.pattern = arrivals::constant, .flows = flows}, options));
        devices.back().start();
        return devices.back().rx_queues().data();
    }

    checked_pool pool{{.buffers = 24'000, .threads = 8}};
    std::deque<device> devices;
};

void consume_all(worker& self) {
    while (const burst got = self.receive()) {
        self.consume(got.packets);
    }
}

class either_mode : public shards, public testing::WithParamInterface<shard_mode> {
protected:
    shard_options by_flow{.mode = GetParam()};
};
INSTANTIATE_TEST_SUITE_P(shards, either_mode, testing::Values(balanced, pinned));

TEST_P(either_mode, each_flow_of_each_source_comes_once_in_order_to_one_thread_at_a_time) {
    constexpr std::uint64_t packets = 20'000;
    for (unsigned threads = 1; threads <= 8; ++threads) {
        by_flow.depth = threads % 2 == 0 ? 64 : 1024;
        team all{{.sources = {source(packets), source(packets)},
                  .threads = threads,
                  .by_flow = by_flow}};
        flow_roll roll{all.shards(), flows, 2};
        all.launch([&](worker& self) {
            while (const burst got = self.receive()) {
                EXPECT_TRUE(GetParam() == balanced || got.shard == self.index());
                roll.enter(got);
                self.consume(got.packets);
            }
        });
        EXPECT_EQ(all.shards(), GetParam() == pinned ? threads : 8 * threads);
        EXPECT_EQ(roll.faults(packets), "") << threads << " threads";
        EXPECT_EQ(all.counters().consumed, 2 * packets);
        EXPECT_EQ(all.counters().received, 2 * packets);
    }
}

TEST_P(either_mode, a_flow_keeps_to_one_tx_queue_and_leaves_in_order) {
    const std::array wires{std::make_shared<wire>(), std::make_shared<wire>(),
                           std::make_shared<wire>()};
    std::array queues{tx_queue{wires[0]}, tx_queue{wires[1]}, tx_queue{wires[2]}};
    destination port;
    port.queues = queues;
    port.exclusive = true;
    team all{
        {.sources = {source(60'000)}, .destinations = {port}, .threads = 3, .by_flow = by_flow}};
    all.launch([](worker& self) {
        while (const burst got = self.receive()) {
            self.send(0, got.packets);
        }
    });
    std::map<std::uint64_t, std::uint64_t> sent;  // By flow.
    for (const auto& each : wires) {
        EXPECT_FALSE(each->numbers().empty());
        for (const std::uint64_t number : each->numbers()) {
            ASSERT_EQ(number / flows, sent[number % flows]++);
        }
    }
    EXPECT_EQ(all.counters().sent, 60'000U);
}

TEST_P(either_mode, the_programs_own_hash_picks_the_shard_and_stays_in_the_mbuf) {
    by_flow.hash = by_number;
    team all{{.sources = {source(9'600)}, .threads = 3, .by_flow = by_flow}};
    all.launch([&](worker& self) {
        while (const burst got = self.receive()) {
            for (const rte_mbuf* packet : got.packets) {
                EXPECT_EQ(number_of(packet) % all.shards(), got.shard);
                EXPECT_EQ(packet->hash.rss, number_of(packet) % flows);
            }
            self.consume(got.packets);
        }
    });
    EXPECT_EQ(all.counters_of(2).served, 9'600 / all.shards());
}

TEST_P(either_mode, every_shard_ticks_whether_idle_or_busy) {
    for (rx_queue* queue : {quiet_source(), source()}) {
        team all{{.sources = {queue},
                  .threads = 2,
                  .poll = {.max_sleep = 0s},
                  .by_flow = by_flow,
                  .tick = 1ms}};
        std::vector<unsigned> ticks(all.shards());
        std::atomic<unsigned> done{0};
        const auto began = std::chrono::steady_clock::now();
        all.launch([&](worker& self) {
            while (const burst got = self.receive()) {
                self.consume(got.packets);
                if (got.packets.empty() && ++ticks[got.shard] == 5 && ++done == all.shards()) {
                    all.stop();
                }
            }
        });
        EXPECT_LE(std::ranges::max(ticks), (std::chrono::steady_clock::now() - began) / 1ms + 2);
    }
}

TEST_P(either_mode, a_stop_serves_all_that_was_claimed) {
    rx_queue* queue = source();
    team all{{.sources = {queue}, .threads = 3, .by_flow = by_flow, .drain = 30s}};
    all.launch([&](worker& self) {
        while (const burst got = self.receive()) {
            self.consume(got.packets);
            if (all.counters().received > 5'000) {
                all.stop();
            }
        }
    });
    EXPECT_EQ(all.counters().consumed, queue->claimed());
}

TEST_P(either_mode, what_is_left_when_the_workers_end_is_counted) {
    rx_queue* queue = source();
    team all{
        {.sources = {queue}, .threads = 2, .burst = 4, .by_flow = by_flow, .fair_shares = false}};
    all.launch([](worker& self) { self.consume(self.receive().packets); });
    EXPECT_GT(all.counters().stopped, 0U);
    EXPECT_EQ(all.counters().received + all.counters().stopped, queue->claimed());
}

/// One worker sits in a shard with its first burst, while the other runs.
class stalled_shard : public either_mode {
protected:
    template <class Until>
    void stall(Until until) {
        by_flow.hash = by_number;
        by_flow.shards = 2;
        by_flow.depth = 256;
        all.emplace(team_options{.sources = {queue}, .threads = 2, .by_flow = by_flow});
        std::jthread other;
        worker self{*all, 0};
        const burst first = self.receive();
        ASSERT_EQ(first.shard, 0U);
        self.consume(first.packets);
        other = std::jthread{[&] {
            worker second{*all, 1};
            consume_all(second);
        }};
        EXPECT_TRUE(eventually(until));
        stuck = all->counters_of(0);
        consume_all(self);
    }

    static constexpr std::uint64_t packets = 20'000;
    rx_queue* queue = source(packets);
    std::optional<team> all;
    shard_counters stuck;
};
INSTANTIATE_TEST_SUITE_P(shards, stalled_shard, testing::Values(balanced, pinned));

TEST_P(stalled_shard, pauses_claims_once_it_is_full_and_loses_nothing) {
    stall([&] { return all->counters_of(0).pauses > 0; });
    EXPECT_EQ(stuck.waiting, 256U);
    EXPECT_EQ(all->counters().consumed, packets);
}

TEST_P(stalled_shard, drops_only_its_own_packets_once_its_patience_is_over) {
    by_flow.patience = 1ms;
    stall([&] { return queue->exhausted(); });
    EXPECT_GT(all->counters_of(0).full, 9'000U);
    EXPECT_EQ(all->counters_of(1).served, packets / 2);
    EXPECT_EQ(all->counters().consumed + all->counters().shard_full, packets);
}

/// Every other packet is for shard 0, which is served only when the test says so.
class overloaded_shard : public shards {
protected:
    void open(bool always_pause) {
        set.emplace(shard_options{.mode = pinned,
                                  .hash = [](const rte_mbuf* packet,
                                             unsigned) { return number_of(packet) % 2; },
                                  .depth = 256,
                                  .always_pause = always_pause},
                    std::array{*queue}, 2);
        in.emplace(*set);
    }

    void serve(unsigned shard) {
        flow::holder out{*set, shard};
        std::array<rte_mbuf*, 32> room;
        while (const std::optional got = out.next(room)) {
            free_all(got->packets);
        }
    }

    void offer(unsigned packets) {
        for (unsigned step = 0; step < packets / 100; ++step) {
            fake_clock::advance(100us);
            do {
                serve(1);
            } while (in->claim(0, max_burst).claimed > 0);
        }
    }

    void catch_up() {
        do {
            serve(0);
            serve(1);
        } while (in->claim(0, max_burst).claimed > 0);
    }

    rx_queue* queue = quiet_source();  // Its ring has 4,096 slots.
    std::optional<flow::shard_set> set;
    std::optional<flow::filer> in;
};

TEST_F(overloaded_shard, loses_nothing_of_a_burst_that_the_ring_can_hold) {
    open(false);
    offer(3'000);
    catch_up();
    EXPECT_EQ(set->dropped() + queue->counters().dropped(), 0U);
    EXPECT_NEAR(set->counters(0).served, 1'500, 1);
}

TEST_F(overloaded_shard, loses_only_its_own_packets_and_delays_no_others_until_it_recovers) {
    open(false);
    offer(20'000);
    EXPECT_EQ(queue->counters().dropped() + set->counters(1).full, 0U);
    EXPECT_NEAR(set->counters(1).served, 10'000, 1);
    EXPECT_NEAR(set->counters(0).full, 10'000 - 256, 1);

    catch_up();
    const std::uint64_t dropped = set->dropped();
    offer(3'000);
    catch_up();
    EXPECT_EQ(set->dropped(), dropped);
}

TEST_F(overloaded_shard, shares_its_loss_if_it_must_always_pause) {
    open(true);
    offer(20'000);
    catch_up();
    EXPECT_EQ(set->dropped(), 0U);
    EXPECT_GT(queue->counters().ring_full, 10'000U);
}

TEST_F(shards, filing_wakes_a_pinned_thread_that_would_sleep_for_a_minute) {
    rx_queue* queue = quiet_source();
    team all{{.sources = {queue},
              .threads = 2,
              .poll = {.policy = poll_policy::fixed, .sleep = 60s, .max_sleep = 0s},
              .by_flow = shard_options{.mode = pinned, .hash = [](auto...) { return 1U; }}}};
    std::vector<std::jthread> threads;
    const auto join = [&](unsigned index) {
        threads.emplace_back([&, index] {
            worker self{all, index};
            consume_all(self);
        });
    };
    join(1);
    std::this_thread::sleep_for(20ms);  // If it is not yet asleep, this only shows less.
    fake_clock::advance(100us);
    join(0);
    EXPECT_TRUE(eventually([&] { return all.received_by(1) >= 100; }));
    all.stop();
}

TEST_F(shards, a_worker_that_flushes_lets_its_shard_go) {
    team all{{.sources = {source(200)},
              .threads = 2,
              .burst = 8,
              .by_flow = shard_options{.shards = 1},
              .fair_shares = false}};
    worker first{all};
    worker second{all};
    first.consume(first.receive().packets);
    first.flush();
    consume_all(second);
    EXPECT_EQ(all.received_by(1), 192U);
    EXPECT_EQ(all.counters_of(0).moves, 1U);
}

TEST_F(shards, what_a_flush_leaves_is_served_before_any_queue_changes_hands) {
    team all{{.sources = {source()},
              .threads = 2,
              .burst = 1,
              .by_flow = shard_options{.shards = 1},
              .fair_shares = false}};
    worker first{all};
    worker second{all};
    first.consume(first.receive().packets);
    first.flush();
    const poll_status before = all.poller().status();
    second.consume(second.receive().packets);
    const poll_status after = all.poller().status();
    EXPECT_EQ(after.own + after.helped, before.own + before.helped);
}

TEST_P(either_mode, a_flush_after_every_tick_leaves_turns_for_packets_and_for_the_end) {
    team all{{.sources = {source(500)}, .threads = 1, .by_flow = by_flow, .tick = 0ns}};
    worker self{all};
    unsigned turns = 0;
    for (burst got; (got = self.receive()) && turns < 100'000; ++turns) {
        self.consume(got.packets);
        self.flush();
    }
    EXPECT_LT(turns, 100'000U);
    EXPECT_EQ(all.counters().consumed, 500U);
}

TEST_F(shards, sources_take_turns_in_a_shard_that_is_let_go_after_every_burst) {
    flow::shard_set set{{.shards = 1}, std::array{*source(), *source()}, 1};
    flow::filer in{set};
    flow::holder out{set, 0};
    ASSERT_GT(std::min(in.claim(0, max_burst).claimed, in.claim(1, max_burst).claimed), 2U);
    std::array<rte_mbuf*, 1> room;
    for (const unsigned expected : {0, 1, 0, 1}) {
        const std::optional got = out.next(room);
        ASSERT_TRUE(got);
        EXPECT_EQ(got->source, expected);
        rte_pktmbuf_free(room[0]);
        out.give();
    }
}

TEST_P(either_mode, a_draining_worker_does_not_look_at_the_backlog) {
    struct watched : rx_driver {
        explicit watched(rx_queue& real) : real{real} {}
        batch receive(std::span<rte_mbuf*> room, claim_limit limit) noexcept override {
            return real.receive(room, limit);
        }
        position claimed() const noexcept override { return real.claimed(); }
        std::uint32_t slots() const noexcept override { return real.slots(); }
        rx_counters counters() override { return real.counters(); }
        std::uint32_t backlog() noexcept override { return ++looks, real.backlog(); }

        rx_queue& real;
        unsigned looks = 0;
    };
    const auto driver = std::make_shared<watched>(*source());
    rx_queue queue{driver};
    team all{{.sources = {&queue}, .threads = 1, .by_flow = by_flow, .drain = 30s}};
    worker self{all};
    all.stop();
    driver->looks = 0;
    consume_all(self);
    EXPECT_GE(all.counters().consumed, queue.slots());
    EXPECT_EQ(driver->looks, 0U);
}

TEST_F(shards, run_by_flow_names_each_shard) {
    flow_roll roll{5, flows, 1};
    const run_result result = run_by_flow(*source(10'000),
                                          [&](std::span<rte_mbuf*> packets, unsigned shard) {
                                              roll.enter({.packets = packets, .shard = shard});
                                          },
                                          {.shards = 5}, {.threads = 3});
    EXPECT_EQ(roll.faults(10'000), "");
    EXPECT_EQ(result.forwarded, 10'000U);
}

TEST_F(shards, bad_options_are_refused_with_a_remedy) {
    rx_queue* queue = source();
    const auto refusal = [&](const shard_options& wanted, bool ordered = false) {
        return refusal_of([&] {
            team{{.sources = {queue}, .threads = 2, .ordered = ordered, .by_flow = wanted}};
        });
    };
    EXPECT_PRED_FORMAT2(IsSubstring, "3 shards cannot be pinned to 2",
                        refusal({.mode = pinned, .shards = 3}));
    EXPECT_PRED_FORMAT2(IsSubstring, "257 shards are past the limit", refusal({.shards = 257}));
    EXPECT_PRED_FORMAT2(IsSubstring, "depth of 1000 is not a power", refusal({.depth = 1000}));
    EXPECT_PRED_FORMAT2(IsSubstring, "-1ns is negative", refusal({.patience = -1ns}));
    EXPECT_PRED_FORMAT2(IsSubstring, "choose one", refusal({}, true));
    EXPECT_PRED_FORMAT2(IsSubstring, "no shard 0",
                        refusal_of([&] { (void)team{{.sources = {queue}}}.counters_of(0); }));
    EXPECT_PRED_FORMAT2(IsSubstring, "run_by_flow",
                        refusal_of([&] { run(*queue, [](auto) {}, {.tick = 1s}); }));
}

// A handle is the address of the C++ object.
tutti_rx_queue* in_c(rx_queue* queue) {
    return reinterpret_cast<tutti_rx_queue*>(queue);
}

TEST_F(shards, a_team_in_c_has_shards_keys_and_counts) {
    tutti_rx_queue* const queue = in_c(source(4'000));
    const tutti_shard_options by_flow{.size = sizeof by_flow, .shards = 4};
    const tutti_team_options options{.size = sizeof options,
                                     .sources = &queue,
                                     .source_count = 1,
                                     .threads = 2,
                                     .by_flow = &by_flow};
    tutti_team* all = nullptr;
    ASSERT_EQ(tutti_team_create(&options, &all), 0) << tutti_last_error();
    const auto body = [](tutti_worker* self, void* /*argument*/) {
        for (const tutti_burst* got; (got = tutti_worker_receive(self)) != nullptr;) {
            tutti_packet_flow flow{.size = sizeof flow};
            EXPECT_EQ(tutti_flow_of(got->packets[0], TUTTI_FLOW_INNER, &flow), 0);
            EXPECT_EQ(flow.hash % 4, got->shard);
            EXPECT_EQ(flow.key.ends[1].port, 9);
            EXPECT_EQ(flow.key.protocol, 17);
            tutti_worker_consume(self, got->packets, got->count);
        }
    };
    EXPECT_EQ(tutti_team_launch(all, body, nullptr), 0);
    std::uint64_t served = 0;
    tutti_shard_stats stats{.size = sizeof stats};
    for (unsigned shard = 0; shard < tutti_team_shards(all); ++shard) {
        EXPECT_EQ(tutti_team_shard_stats_get(all, shard, &stats), 0);
        served += stats.served;
    }
    EXPECT_EQ(served, 4'000U);
    EXPECT_EQ(tutti_team_shard_stats_get(all, 4, &stats), -EINVAL);
    tutti_team_free(all);
}

TEST_F(shards, a_run_in_c_takes_the_programs_own_hash) {
    std::array<unsigned, 2> counts{};
    tutti_shard_options by_flow{.size = sizeof by_flow,
                                .mode = TUTTI_SHARDS_PINNED,
                                .hash = [](const rte_mbuf* packet, unsigned, void*) {
                                    return number_of(packet) % 4 == 0 ? 1U : 0U;
                                }};
    const tutti_run_options options{.size = sizeof options, .threads = 2};
    const auto count = [](rte_mbuf**, unsigned packets, unsigned shard, void* into) {
        static_cast<unsigned*>(into)[shard] += packets;
    };
    tutti_rx_queue* const queue = in_c(source(4'000));
    ASSERT_EQ(tutti_run_by_flow(queue, count, counts.data(), &by_flow, &options, nullptr), 0);
    EXPECT_EQ(counts, (std::array{3'000U, 1'000U}));
    by_flow.mode = 256;
    EXPECT_EQ(tutti_run_by_flow(queue, count, nullptr, &by_flow, &options, nullptr), -EINVAL);
}

}  // namespace
}  // namespace tutti::test
