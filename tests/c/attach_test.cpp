// SPDX-License-Identifier: BSD-3-Clause
// When a borrowed loop sleeps: first as a rule, then inside rte_eth_rx_burst().
#include <algorithm>
#include <cctype>
#include <thread>

#include <rte_malloc.h>

#include <tutti/tutti.h>
#include <tutti/attach.hpp>
#include <tutti/ethdev_watch.hpp>

#include "lib/poll/borrowed/grace.hpp"
#include "lib/poll/borrowed/loop.hpp"
#include "lib/poll/borrowed/polled_ring.hpp"
#include "lib/poll/borrowed/rounds.hpp"
#include "tests/c/loopback.hpp"

namespace tutti::test {
namespace {

using namespace std::chrono_literals;
using loop = rounds<char>;

/// Each letter is a poll of that queue, and a capital brings packets. Adds '.' at each sleep.
std::string sleeps(loop& known, const std::string& polls) {
    std::string seen;
    for (const char poll : polls) {
        seen += poll;
        if (known.note(static_cast<char>(std::tolower(poll)), std::isupper(poll) != 0 ? 1 : 0)) {
            seen += '.';
        }
    }
    return seen;
}

TEST(rounds, a_loop_gets_one_empty_return_after_traffic) {
    loop known;
    EXPECT_EQ(sleeps(known, "aaaAAaaaAaAaa"), "aa.a.AAaa.a.AaAaa.");
}

TEST(rounds, a_loop_sleeps_once_a_round_and_not_before_it_has_shown_all_its_queues) {
    loop known;
    EXPECT_EQ(sleeps(known, "abcabcabcabc"), "abcabca.bca.bc");
}

TEST(rounds, one_busy_queue_keeps_the_loop_awake) {
    loop known;
    std::string polls;
    for (unsigned i = 0; i < loop::memory; ++i) {
        polls += "abC";
    }
    EXPECT_EQ(sleeps(known, polls), polls);
    EXPECT_EQ(sleeps(known, "abcabcabc"), "abcabc.abc.");
}

TEST(rounds, a_favoured_queue_does_not_end_the_round_alone) {
    loop known;
    sleeps(known, "aB");
    EXPECT_EQ(sleeps(known, "aaabaaabaaab"), "aaabaaab.aaab.");
}

TEST(rounds, a_long_drain_does_not_make_the_loop_forget_its_other_queue) {
    loop known;
    sleeps(known, "ab" + std::string(2 * loop::memory, 'A'));
    EXPECT_EQ(sleeps(known, "aaaabab"), "aaaabab.");
}

TEST(rounds, a_queue_that_is_polled_no_more_is_first_not_awaited_and_then_forgotten) {
    loop known;
    sleeps(known, "aB");
    known.take_change();
    EXPECT_EQ(sleeps(known, std::string(loop::longest_gap, 'a')).find('.'), std::string::npos);
    EXPECT_TRUE(sleeps(known, std::string(8, 'a')).ends_with("a.a."));
    EXPECT_FALSE(known.take_change());
    sleeps(known, std::string(loop::memory, 'a'));
    EXPECT_TRUE(known.take_change());
    EXPECT_EQ(known.queues(), std::vector{'a'});
}

/// How long `polls` takes on a thread of its own, which has no past.
template <class Polls>
std::chrono::nanoseconds time_of(Polls polls) {
    const auto began = std::chrono::steady_clock::now();
    std::thread{polls}.join();
    return std::chrono::steady_clock::now() - began;
}

// No noise of the machine is as long as this sleep, and no sleep is shorter than it was asked to
// be.
constexpr poll_options very_long{.policy = poll_policy::fixed, .sleep = 20s, .max_sleep = 0s};

struct attach : testing::Test {
    checked_pool pool;
    loopback port{pool.get(), 2};
};

TEST_F(attach, does_not_sleep_while_any_queue_has_traffic_nor_right_after) {
    attach_poller(port.id, 0, very_long);
    attach_poller(port.id, 1, very_long);
    const auto polls = [&] {
        for (int round = 0; round < 1000; ++round) {
            port.send(1, 3);
            EXPECT_EQ(port.poll(0), 0U);
            EXPECT_EQ(port.poll(1), 3U);
        }
        EXPECT_EQ(port.poll(0) + port.poll(1), 0U);
    };
    EXPECT_LT(time_of(polls), 20s);
    detach_poller(port.id, 0);
    detach_poller(port.id, 1);
}

TEST_F(attach, does_not_sleep_while_the_loop_sends) {
    attach_poller(port.id, 0, very_long);
    const auto generates = [&] {
        for (int round = 0; round < 100; ++round) {
            port.send(1, 1);  // To a queue that it does not poll.
            EXPECT_EQ(port.poll(0), 0U);
        }
    };
    EXPECT_LT(time_of(generates), 20s);
    EXPECT_EQ(port.drain(1), 100U);
    detach_poller(port.id, 0);
}

TEST_F(attach, sleeps_when_idle_within_the_least_max_sleep_of_its_queues) {
    attach_poller(port.id, 0, very_long);
    const tutti_poll_options capped{.size = sizeof capped,
                                    .policy = TUTTI_POLL_FIXED,
                                    .sleep_ns = 20'000'000'000,
                                    .max_sleep_ns = 5'000'000};
    ASSERT_EQ(tutti_poll_attach(port.id, 1, &capped), 0);
    const auto took = time_of([&] {
        using clock = std::chrono::steady_clock;
        const auto end = clock::now() + 20s;
        for (int sleeps = 0; sleeps < 10 && clock::now() < end;) {
            const auto began = clock::now();
            port.poll(0);
            port.poll(1);
            sleeps += clock::now() - began >= 5ms ? 1 : 0;
        }
    });
    EXPECT_LT(took, 20s);
    EXPECT_EQ(tutti_poll_detach(port.id, 0), 0);
    EXPECT_EQ(tutti_poll_detach(port.id, 1), 0);
}

TEST_F(attach, every_policy_passes_every_packet_on) {
    for (const char* name : {"adaptive", "busy", "fixed", "metronome"}) {
        attach_poller(port.id, 0, {.policy = poll_policy_named(name)});
        unsigned received = 0;
        for (int round = 0; round < 50; ++round) {
            port.send(0, 40);
            received += port.drain(0) + port.poll(0) + port.poll(0);
        }
        EXPECT_EQ(received, 2000U) << name;
        detach_poller(port.id, 0);
    }
}

TEST_F(attach, a_detached_queue_sleeps_no_more) {
    attach_poller(port.id, 0, very_long);
    detach_poller(port.id, 0);
    EXPECT_LT(time_of([&] { port.poll(0), port.poll(0), port.poll(0); }), 20s);
}

TEST_F(attach, may_be_undone_and_redone_while_a_thread_polls_and_sleeps) {
    std::atomic<unsigned> polls{0};
    const std::jthread lcore{[&](const std::stop_token& stop) {
        for (; !stop.stop_requested(); ++polls) {
            port.poll(0);
        }
    }};
    for (int round = 0; round < 50; ++round) {
        attach_poller(port.id, 0);
        std::this_thread::sleep_for(1ms);
        detach_poller(port.id, 0);
        attach_poller(port.id, 0);
        detach_poller(port.id, 0);
        // This would take the place of a callback that had been freed under the thread.
        void* const reused = std::memset(rte_malloc(nullptr, 24, 0), 0x5a, 24);
        for (const unsigned before = polls; polls == before;) {
            std::this_thread::yield();
        }
        rte_free(reused);
    }
}

TEST(watched_loops, each_gets_its_own_packets_in_order_whoever_looked_for_them) {
    constexpr std::uint16_t queues = 4;
    constexpr std::uint32_t each = 50;
    const checked_pool pool;
    const loopback port{pool.get(), queues};  // Its PMD has no count.
    std::vector<std::jthread> lcores;
    for (std::uint16_t queue = 0; queue < queues; ++queue) {
        attach_poller(port.id, queue, {.target = 200us, .peak_rate = 1e4, .max_sleep = 0s});
        lcores.emplace_back([&port, queue] {
            std::array<rte_mbuf*, 32> room{};
            for (std::uint32_t got = 0; got < each;) {
                const std::span burst{room.data(),
                                      rte_eth_rx_burst(port.id, queue, room.data(), 32)};
                for (const rte_mbuf* packet : burst) {
                    EXPECT_EQ(packet->hash.usr, got++ * queues + queue);
                }
                free_all(burst);
            }
        });
    }
    for (std::uint32_t number = 0; number < each * queues; ++number) {
        std::this_thread::sleep_for(2ms);
        rte_mbuf* packet = rte_pktmbuf_alloc(pool.get());
        packet->hash.usr = number;
        ASSERT_EQ(rte_eth_tx_burst(port.id, number % queues, &packet, 1), 1);
    }
    lcores.clear();
    for (std::uint16_t queue = 0; queue < queues; ++queue) {
        detach_poller(port.id, queue);
    }
}

TEST(watched_loops, a_callback_that_is_put_ahead_of_ours_misses_no_packet) {
    const checked_pool pool;
    const loopback port{pool.get(), 1};
    const auto pass = [](std::uint16_t, std::uint16_t, rte_mbuf**, std::uint16_t count,
                         std::uint16_t, void*) { return count; };
    const auto* ours = rte_eth_add_first_rx_callback(port.id, 0, pass, nullptr);
    polled_ring ring{port.id, 0, ours, {}};
    std::array<rte_mbuf*, 32> room{};
    port.send(0, 2);
    ASSERT_EQ(ring.look(room).received, 2U);
    free_all(std::span{room}.first(2));

    const auto* capture = rte_eth_add_first_rx_callback(port.id, 0, pass, nullptr);
    port.send(0, 2);
    EXPECT_TRUE(ring.look(room).waits);
    EXPECT_EQ(port.drain(0), 2U);
    EXPECT_EQ(rte_eth_remove_rx_callback(port.id, 0, capture), 0);
    EXPECT_EQ(rte_eth_remove_rx_callback(port.id, 0, ours), 0);
}

/// It notes who asks for its losses, as a poller does when it is made.
struct asked_ring final : borrowed_ring {
    std::uint32_t slots() const noexcept override { return 1024; }
    std::uint32_t backlog() noexcept override { return 0; }
    std::uint64_t overflowed() const noexcept override {
        asked_by = std::this_thread::get_id();
        return 7;
    }

    mutable std::atomic<std::thread::id> asked_by;
};

TEST(borrowed_queues, get_their_poller_from_another_thread_and_tell_any_thread_of_losses) {
    static auto& queues = *new std::array<borrowed_queue, 3>;
    const auto ring = std::make_shared<asked_ring>();
    queues[0].attach(ring, {}, 0);
    std::thread{[&] {
        while (ring->asked_by.load() == std::thread::id{}) {
            note_poll(queues[0], 0, {});
        }
        EXPECT_NE(ring->asked_by.load(), std::this_thread::get_id());
    }}.join();

    queues[1].attach(ring, {}, 0);
    queues[2].attach(ring, {}, 1);
    const merged_queues merged{
        {{&queues[0], 1, ring, {}, 0}, {&queues[1], 1, ring, {}, 0}, {&queues[2], 1, ring, {}, 1}}};
    EXPECT_EQ(merged.overflowed(), 2 * 7U) << "once for each port";
    std::ranges::for_each(queues, &borrowed_queue::detach);
    EXPECT_EQ(merged.overflowed(), 0U);
}

TEST(grace, a_wait_outlasts_the_sections_that_are_open_on_other_threads) {
    std::atomic<int> stage{0};
    const std::jthread reader{[&] {
        const read_section outer;
        { const read_section inner; }
        stage = 1;
        std::this_thread::sleep_for(20ms);
        stage = 2;
    }};
    while (stage == 0) {
        std::this_thread::yield();
    }
    const read_section own;
    read_section::wait_for_readers();
    EXPECT_EQ(stage, 2);
}

TEST_F(attach, a_queue_can_be_offered_the_shortest_frames_of_its_link) {
    EXPECT_NEAR(ethdev_watch(port.id, 0).peak_rate(), 14.88e6, 1e4) << "net_ring says 10G";
}

TEST_F(attach, refuses_what_cannot_work) {
    const auto refused = [](const char* words, auto action) {
        const std::string line = refusal_of(action);
        EXPECT_NE(line.find(words), std::string::npos) << line;
    };
    refused("no port 30", [] { attach_poller(30, 0); });
    refused("no RX queue 2", [&] { attach_poller(port.id, 2); });
    refused("target of 0ns", [&] { attach_poller(port.id, 0, {.target = 0s}); });
    refused("no poller to detach", [&] { detach_poller(port.id, 0); });
    attach_poller(port.id, 0);
    refused("has a poller already", [&] { attach_poller(port.id, 0); });
    detach_poller(port.id, 0);
}

}  // namespace
}  // namespace tutti::test
