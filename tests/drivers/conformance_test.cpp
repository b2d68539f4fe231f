// SPDX-License-Identifier: BSD-3-Clause
// What every driver promises. A driver joins by adding a row to `subjects`.
#include <poll.h>

#include <functional>
#include <ostream>

#include <tutti/arrival.hpp>
#include <tutti/sequencer.hpp>

#include "tests/drivers/rigs.hpp"

namespace tutti::test {
namespace {

/// What not every source has.
enum trait : unsigned {
    stamps = 1,
    blocks = 2,
    sends = 4,
    overflows = 8,  ///< It holds `slots` frames, and counts those that do not fit.
};

struct subject {
    std::string name;
    unsigned traits;
    std::function<std::unique_ptr<rig>(rte_mempool*)> make;

    friend std::ostream& operator<<(std::ostream& out, const subject& s) { return out << s.name; }
};

template <class Rig, class... Arguments>
subject row(std::string name, unsigned traits, Arguments... arguments) {
    return {std::move(name), traits,
            [=](rte_mempool* pool) { return std::make_unique<Rig>(pool, arguments...); }};
}

/// Those that have all of the `wanted` traits.
std::vector<subject> subjects(unsigned wanted = 0) {
    std::vector all{
        row<replay_rig>("replay", stamps | overflows),
        row<ring_rig>("ethdev_ring", sends),
        row<tap_rig>("ethdev_tap", sends | blocks),
        row<veth_rig>("af_packet", stamps | blocks | sends | overflows, "af_packet"),
        row<veth_rig>("af_xdp", blocks | sends | overflows, "af_xdp"),
        // A veth refuses native XDP at this MTU.
        row<veth_rig>("af_xdp_generic", blocks | sends | overflows, "af_xdp", "mtu 9000"),
    };
    for (const std::string_view kind : emulated::kinds) {
        const bool wakes = kind == "ixgbe" || kind == "ice" || kind.starts_with("iavf");
        all.push_back(row<nic_rig>("intel_" + std::string{kind}, overflows | (wakes ? blocks : 0U),
                                   "intel", kind));
    }
    all.push_back(row<nic_rig>("ethdev_ixgbe", blocks, "ethdev", "ixgbe"));
    std::erase_if(all, [=](const subject& s) { return (s.traits & wanted) != wanted; });
    return all;
}

class any_driver : public testing::TestWithParam<subject> {
protected:
    void SetUp() override {
        try {
            rig_ = GetParam().make(pool_.get());
        } catch (const unavailable& why) {
            GTEST_SKIP() << why.what();
        }
    }

    rx_queue& rx() { return rig_->dev().rx_queues().front(); }

    /// One claim, whose ticket must follow the last one's.
    numbers claim(std::size_t room = 32, claim_limit limit = {}) {
        std::vector<rte_mbuf*> packets(room);
        const position before = rx().claimed();
        const batch got = rx().receive(packets, limit);
        EXPECT_EQ(got.ticket.first, before);
        EXPECT_EQ(got.ticket.end(), rx().claimed());
        EXPECT_LE(got.packets.size(), got.ticket.span);
        EXPECT_LE(got.ticket.span, room);
        numbers seen;
        std::ranges::transform(got.packets, std::back_inserter(seen), number_of);
        free_all(got.packets);
        return seen;
    }

    /// Claims until `done(all that came)` holds.
    template <class Done>
    numbers claim_until(Done done, std::size_t room = 32, claim_limit limit = {}) {
        numbers seen;
        EXPECT_TRUE(eventually([&] {
            for (numbers more; !(more = claim(room, limit)).empty();) {
                seen.insert(seen.end(), more.begin(), more.end());
            }
            return done(seen);
        }));
        return seen;
    }

    numbers take(std::size_t count, std::size_t room = 32, claim_limit limit = {}) {
        return claim_until([=](const numbers& seen) { return seen.size() >= count; }, room, limit);
    }

    /// Claims until each of the `offered` has been received, or counted as dropped.
    numbers take_all_of(std::uint64_t offered) {
        return claim_until([&](const numbers&) {
            const rx_counters counts = rx().counters();
            return counts.received + counts.dropped() == offered;
        });
    }

    /// Runs `step` on four threads, while `total` frames arrive as fast as the ring has room.
    template <class Step>
    void race(std::uint32_t total, Step step) {
        std::atomic<bool> over{false};
        std::vector<std::jthread> threads;
        for (unsigned thread = 0; thread < 4; ++thread) {
            threads.emplace_back([&, thread] {
                const eal_thread known;
                std::array<rte_mbuf*, 32> room;
                for (std::size_t turn = thread; !over; ++turn) {
                    if (!step(thread, std::span{room}.first(1 + turn % room.size()))) {
                        std::this_thread::sleep_for(std::chrono::microseconds{20});
                    }
                }
            });
        }
        // A stalled thread can keep slots from being armed, so a drop is no fault. It is counted.
        constexpr std::uint32_t wave = rig::slots / 2;
        for (std::uint32_t sent = wave; sent <= total; sent += wave) {
            rig_->arrive(wave);
            if (!eventually([&] { return rx().claimed() + rx().counters().ring_full == sent; })) {
                ADD_FAILURE() << "stalled at " << rx().claimed() << " of " << sent;
                break;
            }
        }
        over = true;
    }

    checked_pool pool_{{.buffers = 1024}};
    std::unique_ptr<rig> rig_;
};

TEST_P(any_driver, IsEmptyUntilSomethingArrives) {
    EXPECT_EQ(claim(), numbers{});
    EXPECT_EQ(rx().claimed(), 0U);
    EXPECT_EQ(rx().backlog(), 0U);
    EXPECT_FALSE(rx().exhausted());
    EXPECT_EQ(rx().stamps_arrivals(), (GetParam().traits & stamps) != 0);
    EXPECT_EQ(rig_->dev().link().state, link_state::up);
}

TEST_P(any_driver, KnowsHowFastPacketsCanCome) {
    EXPECT_GE(rx().peak_rate(), 1e6);
    EXPECT_LT(rx().peak_rate(), 150e6);
}

TEST_P(any_driver, DeliversInOrderForManyLapsWhateverTheRoom) {
    std::uint64_t next = 0;
    for (const std::size_t room : {1, 2, 3, 7, 31, 32, 33, 255, 256, 1000}) {
        rig_->arrive(150);
        EXPECT_EQ(claim(0), numbers{});
        ASSERT_EQ(take(150, room), range(next, 150)) << "with room for " << room;
        next += 150;
    }
    EXPECT_EQ(rx().counters().received, next);
    EXPECT_EQ(rx().counters().dropped(), 0U);
}

TEST_P(any_driver, StopsAtAClaimsLimit) {
    rig_->arrive(20);
    EXPECT_EQ(take(5, 32, 5), range(0, 5));
    EXPECT_EQ(claim(32, 5), numbers{});
    EXPECT_EQ(claim(32, 2), numbers{});
    EXPECT_EQ(take(15), range(5, 15));
}

TEST_P(any_driver, GivesEachPacketToOneOfManyThreads) {
    constexpr std::uint32_t total = 40 * rig::slots;
    std::array<std::vector<std::pair<position, std::uint64_t>>, 4> seen;
    race(total, [&](unsigned thread, std::span<rte_mbuf*> room) {
        const batch got = rx().receive(room);
        for (position at = got.ticket.first; const rte_mbuf* packet : got.packets) {
            seen[thread].emplace_back(at++, number_of(packet));
        }
        free_all(got.packets);
        return got.ticket.span > 0;
    });

    auto all = seen[0];
    for (const auto& more : std::span{seen}.subspan(1)) {
        all.insert(all.end(), more.begin(), more.end());
    }
    std::ranges::sort(all);
    EXPECT_EQ(all.size() + rx().counters().ring_full, total);
    EXPECT_EQ(all.size(), rx().counters().received);
    EXPECT_GE(all.size(), rig::slots);
    for (std::size_t i = 0; i < all.size(); ++i) {
        ASSERT_EQ(all[i].first, i) << "tickets do not tile";
        ASSERT_TRUE(i == 0 || all[i - 1].second < all[i].second) << "out of order at " << i;
    }
}

TEST_P(any_driver, FeedsASequencer) {
    constexpr std::uint32_t total = 10 * rig::slots;
    numbers out;
    const auto deliver = [&](std::span<rte_mbuf*> packets) {
        std::ranges::transform(packets, std::back_inserter(out), number_of);
        free_all(packets);
    };
    sequencer order{rx(), deliver, {.window = 64}};
    race(total, [&](unsigned, std::span<rte_mbuf*> room) {
        const batch got = order.receive(room);
        order.submit(got.ticket, got.packets);
        return got.ticket.span > 0;
    });
    EXPECT_EQ(out.size() + rx().counters().ring_full, total);
    EXPECT_EQ(std::ranges::adjacent_find(out, std::greater_equal{}), out.end());
}

TEST_P(any_driver, CarriesOnAfterAStopAndAStart) {
    for (std::uint64_t first = 0; first < 3 * 77; first += 77) {
        rig_->arrive(77);
        ASSERT_EQ(take(77), range(first, 77));
        rig_->dev().stop();
        EXPECT_EQ(rx().counters().received, first + 77);
        rig_->dev().start();
        EXPECT_EQ(rx().claimed(), first + 77);
    }
}

using finite_ring = any_driver;

TEST_P(finite_ring, ReportsItsBacklog) {
    EXPECT_EQ(rx().slots(), rig::slots);
    rig_->arrive(100);
    EXPECT_TRUE(eventually([&] { return rx().backlog() == 100; }));
    EXPECT_EQ(claim(30).size(), 30U);
    EXPECT_EQ(rx().backlog(), 70U);
}

TEST_P(finite_ring, CountsWhatDidNotFitAndRecovers) {
    rig_->arrive(3 * rig::slots);
    const numbers kept = take_all_of(3 * rig::slots);
    EXPECT_GE(kept.size(), rig::slots - 8);  // A NIC leaves up to eight slots empty.
    EXPECT_EQ(kept, range(0, kept.size()));
    EXPECT_EQ(rx().counters().ring_full, 3 * rig::slots - kept.size());
    EXPECT_GT(rx().counters().ring_full, 0U);
    rig_->arrive(100);
    EXPECT_EQ(take(100), range(3 * rig::slots, 100));
}

TEST_P(finite_ring, AccountsForWhatWaitedAtAStop) {
    rig_->arrive(100);
    ASSERT_TRUE(eventually([&] { return rx().backlog() == 100; }));
    EXPECT_EQ(claim(10), range(0, 10));
    rig_->dev().stop();
    EXPECT_EQ(rx().claimed(), 10U) << "a sequencer would wait for the positions in between";
    EXPECT_EQ(claim(), numbers{});
    EXPECT_FALSE(rx().arm());
    rig_->dev().start();
    const std::size_t late = take_all_of(100).size();
    EXPECT_EQ(late + rx().counters().stopped, 90U);
    rig_->arrive(200);
    EXPECT_EQ(take(200), range(100, 200));
}

// The kernel takes tens of milliseconds over each, so only scripts/soak asks for a thousand.
TEST_P(finite_ring, AccountsForEveryPacketOverManyRestarts) {
    const char* asked = std::getenv("TUTTI_RESTARTS");
    const std::uint64_t rounds = asked != nullptr ? std::stoul(asked) : 5;
    for (std::uint64_t offered = 0; offered < 40 * rounds && !HasFailure(); offered += 40) {
        rig_->arrive(40);
        ASSERT_TRUE(eventually([&] { return rx().backlog() == 40; }));
        EXPECT_EQ(claim(9), range(offered, 9));
        rig_->dev().stop();
        rig_->dev().start();
        const numbers late = take_all_of(offered + 40);
        EXPECT_EQ(late, range(offered + 9, late.size()));
    }
    EXPECT_EQ(rx().counters().received + rx().counters().stopped, 40 * rounds);
}

TEST_P(finite_ring, ResumesWhenAnEmptyPoolFillsAgain) {
    constexpr std::uint32_t total = 3 * 100;
    std::size_t kept = 0;
    rig_->arrive(total);
    {
        hoard all{pool_.get()};
        std::array<rte_mbuf*, 32> room;
        for (int poll = 0; poll < 20; ++poll) {
            const batch got = rx().receive(room);
            all.add(got.packets);
            kept += got.packets.size();
        }
    }
    kept += take_all_of(total).size();
    EXPECT_EQ(rx().counters().received, kept);
    rig_->arrive(100);
    EXPECT_EQ(take(100), range(total, 100));
}

using stamping = any_driver;

TEST_P(stamping, GivesTheTimeOfArrivalAndNotOfTheClaim) {
    const std::int64_t before = rig_->now();
    rig_->arrive(1);
    ASSERT_TRUE(eventually([&] { return rx().backlog() == 1; }));
    const std::int64_t after = rig_->now();
    rig_->arrive(1);
    std::array<rte_mbuf*, 1> room;
    ASSERT_EQ(rx().receive(room).packets.size(), 1U);
    EXPECT_GE(arrival_time{}.get(room[0]), before);
    EXPECT_LE(arrival_time{}.get(room[0]), after);
    free_all(room);
}

class blocking : public any_driver {
protected:
    bool is_readable(int timeout_ms) {
        pollfd watch{rx().descriptor(), POLLIN, 0};
        int ready = 0;
        while ((ready = poll(&watch, 1, timeout_ms)) < 0 && errno == EINTR) {
        }
        return ready == 1;
    }
};

TEST_P(blocking, IsQuietWhenDrainedAndWakesOnAnArrival) {
    std::uint64_t next = 0;
    for (const std::uint32_t count : {1, 1, 5, 40, 200, 200, 1}) {
        ASSERT_TRUE(rx().arm());
        EXPECT_FALSE(is_readable(0)) << "after " << next;
        rig_->arrive(count);
        EXPECT_TRUE(is_readable(20'000));
        rx().disarm();
        ASSERT_EQ(take(count), range(next, count));
        next += count;
    }
}

TEST_P(blocking, DoesNotSleepThroughWhatCameBeforeArming) {
    rig_->arrive(2);
    EXPECT_EQ(take(1, 1, 1), range(0, 1));
    if (rx().arm()) {
        EXPECT_TRUE(is_readable(20'000));
        rx().disarm();
    }
    EXPECT_EQ(take(1), range(1, 1));
}

TEST_P(blocking, WakesAfterARestart) {
    rig_->dev().stop();
    rig_->dev().start();
    ASSERT_TRUE(rx().arm());
    EXPECT_FALSE(is_readable(0));
    rig_->arrive(1);
    EXPECT_TRUE(is_readable(20'000));
    rx().disarm();
}

class sending : public any_driver {
protected:
    tx_queue& tx() { return rig_->dev().tx_queues().front(); }

    std::vector<bytes> departed(std::size_t count) {
        return gather([&] { return rig_->departed(); }, count);
    }
};

TEST_P(sending, SendsBurstsWholeAndInOrderForManyLaps) {
    std::uint64_t next = 0;
    for (const std::size_t burst : {1, 31, 32, 33, 64, 65, 200, 256, 300}) {
        std::vector<bytes> frames;
        std::vector<rte_mbuf*> packets;
        while (frames.size() < burst) {
            // Long bursts are of short frames, to fit the far socket's buffer on any system.
            frames.push_back(numbered(next, 60 + next * 97 % (burst < 100 ? 1455 : 20)));
            packets.push_back(mbuf_of(frames.back(), pool_.get()));
            ++next;
        }
        std::span<rte_mbuf*> left = packets;
        ASSERT_TRUE(eventually([&] { return (left = left.subspan(tx().send(left))).empty(); }));
        ASSERT_TRUE(eventually([&] { return tx().flush(); }));
        ASSERT_EQ(departed(burst), frames) << "in a burst of " << burst;
    }
    EXPECT_EQ(tx().counters().sent, next);
}

TEST_P(sending, SendsChainsClonesAndAnotherPoolsMbufs) {
    const checked_pool other{{.buffers = 8, .threads = 0}};
    const bytes frame = numbered(7, 1514);
    rte_mbuf* shared = mbuf_of(frame, pool_.get());
    rte_mbuf_refcnt_update(shared, 1);
    for (rte_mbuf* packet : {mbuf_of(frame, pool_.get(), 500), mbuf_of(frame, other.get()),
                             rte_pktmbuf_clone(shared, pool_.get()), shared, shared}) {
        send_one(tx(), packet);
    }
    EXPECT_EQ(departed(5), std::vector(5, frame));
}

const auto by_name = testing::PrintToStringParamName();
INSTANTIATE_TEST_SUITE_P(, any_driver, testing::ValuesIn(subjects()), by_name);
INSTANTIATE_TEST_SUITE_P(, finite_ring, testing::ValuesIn(subjects(overflows)), by_name);
INSTANTIATE_TEST_SUITE_P(, stamping, testing::ValuesIn(subjects(stamps)), by_name);
INSTANTIATE_TEST_SUITE_P(, blocking, testing::ValuesIn(subjects(blocks)), by_name);
INSTANTIATE_TEST_SUITE_P(, sending, testing::ValuesIn(subjects(sends)), by_name);

}  // namespace
}  // namespace tutti::test
