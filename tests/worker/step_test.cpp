// SPDX-License-Identifier: BSD-3-Clause
// The two steps that see packets in order: team_options::admit and in_order.
#include <sys/eventfd.h>

#include <algorithm>
#include <deque>
#include <latch>

#include <tutti/tutti.hpp>

#include "lib/base/unique_fd.hpp"
#include "tests/support/wire.hpp"

namespace tutti::test {
namespace {

using namespace std::chrono_literals;
using numbers = std::vector<std::uint64_t>;
using packets = std::span<rte_mbuf*>;

numbers up_to(std::uint64_t end, std::uint64_t first = 0, std::uint64_t step = 1) {
    numbers all;
    for (std::uint64_t each = first; each < end; each += step) {
        all.push_back(each);
    }
    return all;
}

void renumber(rte_mbuf* packet, std::uint64_t number) {
    number = rte_cpu_to_be_64(number);
    std::memcpy(rte_pktmbuf_mtod_offset(packet, char*, 42), &number, sizeof number);
}

/// The last byte of a 64-byte frame is free to say where it came from.
std::uint8_t& origin_of(const rte_mbuf* packet) {
    return *rte_pktmbuf_mtod_offset(packet, std::uint8_t*, 59);
}

void drop_odd(unsigned /*source*/, packets all) {
    for (rte_mbuf*& packet : all) {
        if (number_of(packet) % 2 == 1) {
            rte_pktmbuf_free(std::exchange(packet, nullptr));
        }
    }
}

unsigned keep_even(unsigned /*source*/, packets all) {
    const auto odd = std::ranges::stable_partition(
        all, [](const rte_mbuf* packet) { return number_of(packet) % 2 == 0; });
    free_all(odd);
    return all.size() - odd.size();
}

void forward(worker& self) {
    while (const burst got = self.receive()) {
        self.send(0, got.packets);
    }
}

void expect_sum(const team_counters& n, std::uint64_t received) {
    EXPECT_EQ(n.received, received);
    EXPECT_EQ(n.sent + n.consumed + n.dropped + n.tx_full + n.no_buffer, received);
}

/// A ring that the test fills, and that a poller can block on.
class mailbox final : public rx_driver {
public:
    ~mailbox() override { std::ranges::for_each(waiting_, rte_pktmbuf_free); }

    void put(rte_mbuf* packet) {
        const std::lock_guard held{lock_};
        waiting_.push_back(packet);
        eventfd_write(bell_.get(), 1);
    }

    batch receive(packets room, claim_limit /*limit*/) noexcept override {
        const std::lock_guard held{lock_};
        const auto count = static_cast<std::uint32_t>(std::min(room.size(), waiting_.size()));
        std::copy_n(waiting_.begin(), count, room.begin());
        waiting_.erase(waiting_.begin(), waiting_.begin() + count);
        return {room.first(count), {claimed_.fetch_add(count), count}};
    }

    std::uint32_t backlog() noexcept override {
        const std::lock_guard held{lock_};
        return waiting_.size();
    }

    bool arm() noexcept override { return armed = backlog() == 0; }

    void disarm() noexcept override {
        armed = false;
        eventfd_t rings = 0;
        eventfd_read(bell_.get(), &rings);
    }

    int descriptor() const noexcept override { return bell_.get(); }
    position claimed() const noexcept override { return claimed_; }
    rx_counters counters() override { return {.received = claimed_}; }
    std::uint32_t slots() const noexcept override { return size; }

    std::uint32_t size = 1024;
    std::atomic<bool> armed{false};

private:
    const unique_fd bell_{eventfd(0, EFD_NONBLOCK)};
    std::mutex lock_;
    std::deque<rte_mbuf*> waiting_;
    std::atomic<position> claimed_{0};
};

class steps : public testing::Test {
protected:
    /// A started queue that is full until it has given `count` packets, or for ever.
    rx_queue* source(std::uint64_t count = 0) {
        device& made = devices.emplace_back(open_synth(
            {arrivals::constant}, {.pool = pool.get(), .saturate = true, .count = count}));
        made.start();
        return made.rx_queues().data();
    }

    void post(unsigned box, unsigned count) {
        for (unsigned each = 0; each < count; ++each) {
            rte_mbuf* packet = rte_pktmbuf_alloc(pool.get());
            std::memset(rte_pktmbuf_append(packet, 60), 0, 60);
            boxes.at(box)->put(packet);
        }
    }

    checked_pool pool{{.buffers = 16'000}};
    std::deque<device> devices;
    std::array<std::shared_ptr<mailbox>, 2> boxes{std::make_shared<mailbox>(),
                                                  std::make_shared<mailbox>()};
    rx_queue first{boxes[0]};
    rx_queue second{boxes[1]};
    std::shared_ptr<wire> far_end = std::make_shared<wire>();
    tx_queue out{far_end};
};

TEST_F(steps, either_drops_by_a_null_entry_or_by_a_count_and_the_drops_are_counted) {
    for (const auto which : {&team_options::admit, &team_options::in_order}) {
        for (const packet_step& step : {packet_step{drop_odd}, packet_step{keep_even}}) {
            const auto seen = std::make_shared<wire>();
            tx_queue to{seen};
            team_options options{
                .sources = {source(1'000)}, .destinations = {to}, .threads = 3, .ordered = true};
            options.*which = step;
            team all{options};
            all.launch(forward);
            const team_counters n = all.counters();
            EXPECT_EQ(seen->numbers(), up_to(1'000, 0, 2));
            expect_sum(n, 1'000);
            EXPECT_EQ(n.dropped, 500U);
            EXPECT_EQ(n.admit_dropped, options.admit ? 500U : 0U);
            EXPECT_EQ(n.in_order_dropped, options.in_order ? 500U : 0U);
        }
    }
}

TEST(packet_step, takes_what_only_looks_and_is_empty_if_that_is) {
    std::function<void(unsigned, std::span<rte_mbuf* const>)> looks;
    EXPECT_FALSE(packet_step{looks});
    EXPECT_FALSE(packet_step{nullptr});
    std::size_t seen = 0;
    looks = [&](unsigned, std::span<rte_mbuf* const> all) { seen += all.size(); };
    std::array<rte_mbuf*, 3> three{};
    packet_step{looks}(0, three);
    EXPECT_EQ(seen, 3U);
}

TEST_F(steps, a_source_whose_packets_are_all_dropped_is_still_drained) {
    team all{{.sources = {source(20'000), source(10)},
              .threads = 2,
              .ordered = true,
              .window = 64,
              .admit = [](unsigned, packets each) { return free_all(each), 0; }}};
    all.launch([](worker& self) { EXPECT_FALSE(self.receive()); });
    expect_sum(all.counters(), 20'010);
}

TEST_F(steps, a_source_that_is_listed_twice_is_refused) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "are the same queue", refusal_of([&] {
                            const team all{{.sources = {&first, &first}, .admit = drop_odd}};
                        }));
}

TEST_F(steps, sources_take_turns_and_tickets_count_across_them) {
    team all{{.sources = {source(), source(), source()},
              .threads = 1,
              .admit = [](unsigned, packets) {}}};
    worker self{all};
    position next = 0;
    for (unsigned turn = 0; turn < 30; ++turn) {
        const burst got = self.receive();
        EXPECT_EQ(got.source, turn % 3);
        EXPECT_EQ(got.ticket.first, std::exchange(next, got.ticket.end()));
        self.consume(got.packets);
    }
}

TEST_F(steps, one_mbuf_in_two_sources_comes_from_each) {
    rte_mbuf* shared = rte_pktmbuf_alloc(pool.get());
    rte_mbuf_refcnt_update(shared, 1);
    boxes[0]->put(shared);
    boxes[1]->put(shared);
    team all{{.sources = {&first, &second},
              .threads = 1,
              .admit = [](unsigned, packets) {},
              .by_flow = shard_options{}}};
    worker self{all};
    for (const unsigned expected : {0, 1}) {
        const burst got = self.receive();
        EXPECT_EQ(got.source, expected);
        self.consume(got.packets);
    }
}

TEST_F(steps, a_blocked_team_wakes_for_a_packet_on_any_source) {
    team all{{.sources = {&first, &second},
              .destinations = {out},
              .threads = 3,
              .poll = {.target = 5ms, .peak_rate = 1e3, .max_sleep = 0s},
              .ordered = true,
              .admit = [](unsigned, packets) {}}};
    const std::jthread runs{[&] { all.launch(forward); }};
    for (unsigned sent = 1; sent <= 6; ++sent) {
        EXPECT_TRUE(eventually([&] { return boxes[0]->armed && boxes[1]->armed; }));
        post(sent % 2, 1);
        EXPECT_TRUE(eventually([&] { return out.counters().sent == sent; }));
    }
    all.stop();
}

TEST_F(steps, a_thread_that_is_frozen_in_admit_keeps_nobody_waiting_for_a_turn) {
    std::latch thaw{1};
    std::atomic<unsigned> calls{0};
    std::atomic<unsigned> ticks{0};
    team all{{.sources = {source(500), source(500)},
              .destinations = {out},
              .threads = 3,
              .poll = {.target = 5ms, .peak_rate = 1e3},
              .admit = [&](unsigned, packets) { ++calls, thaw.wait(); },
              .tick = 1ms}};
    std::jthread runs{[&] {
        all.launch([&](worker& self) {
            while (const burst got = self.receive()) {
                got.packets.empty() ? void(++ticks) : self.send(0, got.packets);
            }
        });
    }};
    EXPECT_TRUE(eventually([&] { return calls > 0; }));
    const std::uint64_t wakeups = all.poller().status().wakeups;
    ticks = 0;
    EXPECT_TRUE(eventually([&] { return all.poller().status().wakeups > wakeups + 20; }));
    EXPECT_TRUE(eventually([&] { return ticks > 20; }));
    EXPECT_EQ(calls, 1U);
    thaw.count_down();
    runs.join();
    EXPECT_EQ(all.counters().sent, 1'000U);
}

enum class kind { plain, ordered, balanced, pinned };

/// Its `admit` drops every fifth packet of each source, and numbers the rest across the sources.
class any_team : public steps, public testing::WithParamInterface<kind> {
protected:
    team_options options_for(std::vector<rx_queue*> sources) {
        team_options options{.sources = std::move(sources),
                             .destinations = {out},
                             .threads = 3,
                             .ordered = GetParam() == kind::ordered,
                             .admit = [this](unsigned from, packets all) { admit(from, all); }};
        if (GetParam() == kind::balanced || GetParam() == kind::pinned) {
            options.by_flow = {
                .mode = GetParam() == kind::pinned ? shard_mode::pinned : shard_mode::balanced,
                .hash = [](const rte_mbuf* packet, unsigned source) {
                    EXPECT_EQ(source, origin_of(packet));
                    return number_of(packet) % flows;
                }};
        }
        return options;
    }

    void admit(unsigned source, packets all) {
        EXPECT_FALSE(inside.exchange(true) || all.empty());
        for (rte_mbuf*& packet : all) {
            arrived.at(source).push_back(number_of(packet));
            if (arrived[source].size() % 5 == 0) {
                rte_pktmbuf_free(std::exchange(packet, nullptr));
            } else {
                renumber(packet, admitted++);
                origin_of(packet) = source;
            }
        }
        inside = false;
    }

    static void expect_from(unsigned source, packets all) {
        EXPECT_TRUE(std::ranges::all_of(all, [&](auto* one) { return origin_of(one) == source; }));
    }

    static void check_and_forward(worker& self) {
        while (const burst got = self.receive()) {
            expect_from(got.source, got.packets);
            self.send(0, got.packets);
        }
    }

    void expect_all_admitted_to_have_left_in_order() const {
        numbers left = far_end->numbers();
        if (GetParam() == kind::plain) {
            std::ranges::sort(left);
        }
        numbers expected = up_to(admitted);
        if (GetParam() == kind::balanced || GetParam() == kind::pinned) {
            const auto flow = [](std::uint64_t number) { return number % flows; };
            std::ranges::stable_sort(left, {}, flow);
            std::ranges::stable_sort(expected, {}, flow);
        }
        EXPECT_EQ(left, expected);
    }

    static constexpr unsigned flows = 7;
    std::atomic<bool> inside{false};
    std::array<numbers, 3> arrived;
    std::uint64_t admitted = 0;
};

TEST_P(any_team, admits_each_source_in_order_and_keeps_the_order_of_admission) {
    team_options options = options_for({source(10'000), source(500), source(5'000)});
    options.in_order = options.ordered ? packet_step{expect_from} : nullptr;
    team all{options};
    all.launch(check_and_forward);
    EXPECT_EQ(arrived, (std::array{up_to(10'000), up_to(500), up_to(5'000)}));
    expect_all_admitted_to_have_left_in_order();
    expect_sum(all.counters(), 15'500);
    EXPECT_EQ(all.counters().admit_dropped, 3'100U);
}

TEST_P(any_team, sends_all_that_it_admitted_when_it_stops_under_load) {
    team_options options = options_for({source(), source()});
    // A pinned shard's thread waits for late filers only until just after the drain's time.
    options.drain = GetParam() == kind::pinned ? 60s : 0s;
    team all{options};
    std::jthread runs{[&] { all.launch(check_and_forward); }};
    EXPECT_TRUE(eventually([&] { return all.counters().sent > 5'000; }));
    all.stop();
    runs.join();
    expect_all_admitted_to_have_left_in_order();
    expect_sum(all.counters(), arrived[0].size() + arrived[1].size());
}

TEST_P(any_team, drains_a_whole_ring_of_each_source) {
    boxes[0]->size = 64;
    post(0, 64);
    post(1, 1'024);
    team_options options = options_for({&first, &second});
    options.drain = 60s;
    team all{options};
    all.stop();
    all.launch(check_and_forward);
    expect_all_admitted_to_have_left_in_order();
    expect_sum(all.counters(), 64 + 1'024);
}

TEST_P(any_team, strands_nothing_while_its_threads_sleep) {
    team_options options = options_for({&first, &second});
    options.poll = {.target = 1ms, .peak_rate = 1e3, .max_sleep = 0s};
    team all{options};
    const std::jthread runs{[&] { all.launch(check_and_forward); }};
    for (unsigned round = 1; round <= 30; ++round) {
        post(0, 5);
        post(1, 45);
        EXPECT_TRUE(eventually([&] { return out.counters().sent == 40 * round; }));
    }
    all.stop();
}

TEST_P(any_team, counts_what_a_worker_has_in_hand_when_it_leaves) {
    team_options options = options_for({source(), source()});
    options.threads = 1;
    options.burst = 8;
    team all{options};
    {
        worker self{all};
        all.stop();
        self.consume(self.receive().packets);
        self.flush();
    }
    const team_counters n = all.counters();
    expect_sum(n, arrived[0].size() + arrived[1].size() - n.stopped);
}

INSTANTIATE_TEST_SUITE_P(kinds, any_team,
                         testing::Values(kind::plain, kind::ordered, kind::balanced, kind::pinned));

}  // namespace
}  // namespace tutti::test
