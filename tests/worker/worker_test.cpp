// SPDX-License-Identifier: BSD-3-Clause
#include <algorithm>
#include <deque>

#include <rte_dev.h>
#include <rte_ethdev.h>

#include <tutti/tutti.hpp>

#include "tests/support/wire.hpp"

namespace tutti::test {
namespace {

using namespace std::chrono_literals;
using numbers = std::vector<std::uint64_t>;
using testing::IsSubstring;

/// A TX queue, and what has come out of it.
struct way_out {
    [[nodiscard]] numbers sorted() const {
        numbers all = far_end->numbers();
        std::ranges::sort(all);
        return all;
    }

    std::shared_ptr<wire> far_end = std::make_shared<wire>();
    tx_queue queue{far_end};
};

numbers up_to(std::uint64_t end, std::uint64_t first = 0, std::uint64_t step = 1) {
    numbers all;
    for (std::uint64_t each = first; each < end; each += step) {
        all.push_back(each);
    }
    return all;
}

void send_to_source(worker& self) {
    while (const burst got = self.receive()) {
        self.send(got.source, got.packets);
    }
}

class workers : public testing::Test {
protected:
    /// A started queue that is full until it has given `count` packets, or for ever.
    rx_queue* source(std::uint64_t count = 0) { return open({.saturate = true, .count = count}); }

    rx_queue* open(replay_options options) {
        options.pool = pool.get();
        device& made = devices.emplace_back(open_synth({arrivals::constant}, options));
        made.start();
        return made.rx_queues().data();
    }

    checked_pool pool{{.buffers = 16'000}};
    std::deque<device> devices;
    way_out left;
    way_out right;
};

class either_order : public workers, public testing::WithParamInterface<bool> {};
INSTANTIATE_TEST_SUITE_P(ordered, either_order, testing::Bool());

TEST_P(either_order, each_source_reaches_its_destination_once) {
    team all{{.sources = {source(9'000), source(5'000)},
              .destinations = {left.queue, right.queue},
              .threads = 3,
              .ordered = GetParam()}};
    all.launch(send_to_source);
    EXPECT_EQ(GetParam() ? left.far_end->numbers() : left.sorted(), up_to(9'000));
    EXPECT_EQ(GetParam() ? right.far_end->numbers() : right.sorted(), up_to(5'000));
    EXPECT_EQ(all.received_by(0) + all.received_by(1) + all.received_by(2), 14'000U);
    EXPECT_EQ(all.counters().sent, 14'000U);
}

TEST_P(either_order, one_burst_can_go_several_ways_and_the_counts_add_up) {
    team all{{.sources = {source(6'000)},
              .destinations = {left.queue, right.queue, {}},
              .threads = 3,
              .ordered = GetParam()}};
    all.launch([](worker& self) {
        while (const burst got = self.receive()) {
            for (rte_mbuf*& packet : got.packets) {
                const unsigned way = number_of(packet) % 6;  // There is no destination 3.
                way == 4   ? self.drop({&packet, 1})
                : way == 5 ? self.consume({&packet, 1})
                           : self.send(way, {&packet, 1});
            }
        }
    });
    EXPECT_EQ(GetParam() ? left.far_end->numbers() : left.sorted(), up_to(6'000, 0, 6));
    EXPECT_EQ(GetParam() ? right.far_end->numbers() : right.sorted(), up_to(6'000, 1, 6));
    const team_counters n = all.counters();
    EXPECT_EQ((numbers{n.received, n.sent, n.dropped, n.consumed, n.tx_full, n.no_buffer}),
              (numbers{6'000, 3'000, 2'000, 1'000, 0, 0}));
}

TEST_P(either_order, one_mbuf_can_be_flooded_to_both_destinations) {
    team all{{.sources = {source(3'000)},
              .destinations = {left.queue, right.queue},
              .threads = 2,
              .ordered = GetParam(),
              .window = 256}};
    all.launch([](worker& self) {
        while (const burst got = self.receive()) {
            for (rte_mbuf* packet : got.packets) {
                rte_pktmbuf_refcnt_update(packet, 1);
            }
            self.send(0, got.packets);
            self.send(1, got.packets);
        }
    });
    EXPECT_EQ(left.sorted(), up_to(3'000));
    EXPECT_EQ(right.sorted(), up_to(3'000));
}

TEST_P(either_order, a_full_destination_drops_by_cause_and_the_tap_sees_only_what_left) {
    way_out tap;
    right.far_end->set(wire::mode::full);
    destination impatient{right.queue};
    impatient.patience = 0ns;
    team all{{.sources = {source(500), source(300)},
              .destinations = {left.queue, impatient},
              .threads = 1,
              .ordered = GetParam(),
              .tap = tap.queue}};
    all.launch(send_to_source);
    EXPECT_EQ(tap.far_end->numbers(), up_to(500));
    EXPECT_EQ(all.counters().sent, 500U);
    EXPECT_EQ(all.counters().tx_full, 300U);
}

TEST_P(either_order, a_stop_drains_one_ring_at_most_and_leaves_nothing_staged) {
    ASSERT_EQ(rte_eal_hotplug_add("vdev", "net_null0", ""), 0);
    for (const std::uint32_t size : {5U, 32U, 40U}) {
        device port{"ethdev:net_null0", {.pool = pool.get(), .rx_slots = 256}};
        port.start();
        rx_queue& endless = port.rx_queues()[0];
        team all{{.sources = {&endless},
                  .destinations = {port},
                  .threads = 1,
                  .burst = size,
                  .ordered = GetParam(),
                  .drain = 1h}};
        all.launch([&](worker& self) {
            while (const burst got = self.receive()) {
                EXPECT_LE(got.packets.size(), size);
                self.send(0, got.packets);
                all.stop();
            }
        });
        port.stop();
        EXPECT_GE(all.counters().received, endless.slots());
        EXPECT_LE(all.counters().received, endless.slots() + 128);
        EXPECT_EQ(port.tx_queues()[0].counters().sent, all.counters().received);
        EXPECT_EQ(endless.counters().stopped, 0U);
    }
    ASSERT_EQ(rte_eal_hotplug_remove("vdev", "net_null0"), 0);
}

TEST_P(either_order, a_worker_may_leave_with_its_ticket_and_another_take_its_place) {
    team all{{.sources = {source(2'000)},
              .destinations = {left.queue},
              .threads = 2,
              .ordered = GetParam()}};
    for (bool more = true; more;) {
        worker brief{all, 1};
        const burst got = brief.receive();
        brief.send(0, got.packets);
        more = static_cast<bool>(got);
    }
    EXPECT_EQ(left.far_end->numbers(), up_to(2'000));
}

TEST_P(either_order, latency_is_measured_where_there_are_arrival_times) {
    team timed{{.sources = {open({.rate = 1e6, .count = 200})},
                .destinations = {left.queue},
                .threads = 2,
                .ordered = GetParam()}};
    std::this_thread::sleep_for(2ms);
    timed.launch(send_to_source);
    EXPECT_EQ(timed.latency().totals().packets, 200U);
    EXPECT_GE(timed.latency().summary().value_or(latency_summary{}).p10_ns, 1.5e6);

    team untimed{{.sources = {source(200)}, .destinations = {left.queue}}};
    untimed.launch(send_to_source);
    EXPECT_FALSE(untimed.latency().summary());
}

TEST_F(workers, an_ordered_team_shows_its_packets_in_order_and_limits_what_a_burst_may_send) {
    numbers seen;
    team all{{.sources = {source(1'000)},
              .destinations = {{}},
              .threads = 3,
              .ordered = true,
              .in_order = [&](unsigned, auto packets) {
                  std::ranges::transform(packets, std::back_inserter(seen), number_of);
              }}};
    {
        worker first{all};
        const burst got = first.receive();
        std::vector<rte_mbuf*> made(worker::max_sends + 3 - got.packets.size());
        ASSERT_EQ(rte_pktmbuf_alloc_bulk(pool.get(), made.data(), made.size()), 0);
        first.send(0, got.packets);
        first.send(0, made);
        first.flush();
        EXPECT_EQ(seen.size(), worker::max_sends);
        EXPECT_EQ(all.counters().no_buffer, 3U);
        seen.resize(got.packets.size());
    }
    all.launch(send_to_source);
    EXPECT_EQ(seen, up_to(1'000));
}

TEST_F(workers, the_poller_hears_of_every_packet_of_a_streak_however_that_ends) {
    team all{{.sources = {source(50'001)}, .threads = 1, .burst = 1}};
    std::uint64_t next = 0;
    const auto take = [&](worker& self, std::uint64_t until) {
        for (burst got; next < until && (got = self.receive()); self.consume(got.packets)) {
            ASSERT_EQ(got.ticket.first, next++);
        }
    };
    const auto heard_of = [&] { return all.poller().status().own; };
    {
        worker self{all};
        take(self, 10'003);
        self.flush();
        EXPECT_EQ(heard_of(), 10'003U);
        take(self, 20'011);
    }
    EXPECT_EQ(heard_of(), 20'011U);
    worker self{all};
    take(self, UINT64_MAX);
    EXPECT_EQ(heard_of(), 50'001U);
    EXPECT_EQ(all.counters().received, 50'001U);
}

TEST_F(workers, a_worker_keeps_to_its_own_source_until_another_needs_it) {
    team all{{.sources = {source(3'000), source(3'000)},
              .destinations = {left.queue, right.queue},
              .threads = 2,
              .poll = {.policy = poll_policy::fixed, .peak_rate = 1, .sleep = 10s}}};
    worker first{all};
    worker second{all};
    const burst own = second.receive();
    EXPECT_EQ(own.source, 1U);
    second.send(1, own.packets);
    EXPECT_EQ(all.counters().helped, 0U);
    all.stop();
    send_to_source(second);
    EXPECT_EQ(left.far_end->numbers(), up_to(3'000)) << "a stop drains every source";
}

TEST_F(workers, what_is_claimed_from_another_workers_source_counts_as_help) {
    team all{{.sources = {source()},
              .threads = 2,
              .poll = {.policy = poll_policy::fixed, .peak_rate = 1, .sleep = 10s}}};
    worker owner{all};
    worker helper{all};
    const std::span own = owner.receive().packets;
    const std::span helped = helper.receive().packets;
    EXPECT_EQ((numbers{all.helped_by(0), all.helped_by(1)}), (numbers{0, helped.size()}));
    EXPECT_EQ(all.counters().helped, helped.size());
    EXPECT_EQ(all.poller().status().own, own.size());
    EXPECT_EQ(all.poller().status().helped, helped.size());
    owner.drop(own);
    helper.drop(helped);
}

TEST_F(workers, a_flush_tries_a_destination_that_was_full_a_moment_ago) {
    team all{{.sources = {source(8)}, .destinations = {left.queue}, .threads = 1}};
    worker self{all};
    const std::span packets = self.receive().packets;
    // What another thread sends while this one is inside the device stays staged, if that is full.
    struct interrupted final : tx_driver {
        std::uint32_t transmit(std::span<rte_mbuf*> offered) noexcept override {
            std::ignore = queue->send(std::exchange(meanwhile, {}));
            return full ? 0 : (free_all(offered), offered.size());
        }
        tx_queue* queue = nullptr;
        std::span<rte_mbuf*> meanwhile;
        bool full = true;
    };
    const auto device = std::make_shared<interrupted>();
    tx_queue out{device};
    device->queue = &out;
    device->meanwhile = packets.subspan(1);
    ASSERT_EQ(out.send(packets.first(1)), 0U);
    self.drop(packets.first(1));
    team senders{{.sources = {source(1)}, .destinations = {out}, .threads = 1}};
    worker sender{senders};
    for (int tries = 0; tries < 10; ++tries) {
        sender.flush();
    }
    device->full = false;
    sender.flush();
    EXPECT_EQ(out.counters().sent, 7U);
}

TEST_F(workers, a_tick_cuts_short_a_sleep_that_has_no_limit) {
    team all{{.sources = {open({.rate = 1, .clock = fake_clock::now})},
              .threads = 1,
              .poll = {.policy = poll_policy::fixed, .sleep = 60s, .max_sleep = 0s},
              .tick = 1ms}};
    const auto began = std::chrono::steady_clock::now();
    worker self{all};
    for (int ticks = 0; ticks < 10;) {
        const burst got = self.receive();
        ticks += got.packets.empty() ? 1 : 0;
        self.drop(got.packets);
    }
    EXPECT_GE(std::chrono::steady_clock::now() - began, 10ms);
}

TEST_F(workers, ticks_and_a_full_queue_cannot_starve_each_other) {
    team all{{.sources = {source()}, .threads = 1, .tick = 0ns}};
    worker self{all};
    for (int turn = 0; turn < 20; ++turn) {
        const burst got = self.receive();
        EXPECT_EQ(got.packets.empty(), turn % 2 == 1);
        self.drop(got.packets);
    }
}

TEST_F(workers, threads_take_a_destinations_queues_in_turn) {
    std::array far_ends{std::make_shared<wire>(), std::make_shared<wire>()};
    std::array queues{tx_queue{far_ends[0]}, tx_queue{far_ends[1]}};
    destination port;
    port.queues = queues;
    team all{{.sources = {source()}, .destinations = {port}, .threads = 3, .burst = 1}};
    all.launch([](worker& self) { self.send(0, self.receive().packets); });
    EXPECT_EQ(far_ends[0]->numbers().size(), 2U);
    EXPECT_EQ(far_ends[1]->numbers().size(), 1U);
}

TEST_F(workers, an_exception_stops_the_team_and_reaches_the_launcher) {
    team all{{.sources = {source()}, .destinations = {{}}, .threads = 3}};
    EXPECT_THROW(all.launch([](worker& self) {
        self.index() == 2 ? throw std::range_error{"out of sorts"} : send_to_source(self);
    }),
                 std::range_error);
}

TEST_F(workers, lcores_can_be_the_threads) {
    team one{{.sources = {source(100)}, .destinations = {left.queue}, .threads = 1}};
    one.launch_on_lcores([](worker& self) {
        EXPECT_EQ(rte_lcore_id(), rte_get_main_lcore());
        send_to_source(self);
    });
    EXPECT_EQ(left.far_end->numbers(), up_to(100));
    team two{{.sources = {source()}, .threads = 2}};
    EXPECT_PRED_FORMAT2(IsSubstring, "only 1 idle lcores",
                        refusal_of([&] { two.launch_on_lcores(send_to_source); }));
}

TEST_F(workers, what_cannot_work_is_refused_and_loses_nothing) {
    rx_queue* queue = source();
    EXPECT_THROW(team{{}}, config_error);
    EXPECT_THROW((team{{.sources = {nullptr}}}), config_error);
    EXPECT_THROW((team{{.sources = {queue}, .burst = max_burst + 1}}), config_error);
    EXPECT_PRED_FORMAT2(IsSubstring, "sources 0 and 1 are the same queue", refusal_of([&] {
                            team{{.sources = {queue, queue}}};
                        }));
    EXPECT_THROW((team{{.sources = {queue}, .tick = -1s}}), config_error);
    EXPECT_THROW((team{{.sources = {queue}, .ordered = true, .window = 3}}), config_error);

    team one{{.sources = {queue}, .threads = 1}};
    const worker first{one};
    EXPECT_THROW(worker{one}, config_error);

    for (const unsigned absent : {4'000U, 99'999U}) {
        const run_options options{.cpus = {allowed_cpus().front(), absent}};
        EXPECT_PRED_FORMAT2(IsSubstring, "CPU " + std::to_string(absent), refusal_of([&] {
                                run(
                                    *queue, [](auto) {}, options);
                            }));
    }
    EXPECT_EQ(queue->claimed(), 0U);
}

TEST_F(workers, a_queue_that_was_never_set_up_is_refused) {
    std::uint16_t port = 0;
    const rte_eth_conf conf{};
    ASSERT_EQ(rte_eal_hotplug_add("vdev", "net_null0", ""), 0);
    ASSERT_EQ(rte_eth_dev_get_port_by_name("net_null0", &port), 0);
    ASSERT_EQ(rte_eth_dev_configure(port, 1, 1, &conf), 0);
    const ethdev_queue bare{port, 0};
    for (const std::string& line :
         {refusal_of([&] { rx_queue{bare}; }), refusal_of([&] { tx_queue{bare}; }), refusal_of([&] {
              ethdev_watch{port, 0};
          }),
          refusal_of([&] { attach_poller(port, 0); })}) {
        EXPECT_PRED_FORMAT2(IsSubstring, "was never set up", line);
    }
    EXPECT_EQ(rte_eal_hotplug_remove("vdev", "net_null0"), 0);
}

}  // namespace
}  // namespace tutti::test
