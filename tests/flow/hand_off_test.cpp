// SPDX-License-Identifier: BSD-3-Clause
// What the poller does for packets that pass to another thread.
#include <sys/eventfd.h>

#include <deque>

#include <tutti/poller.hpp>

#include "lib/base/unique_fd.hpp"
#include "lib/poll/waiting_room.hpp"
#include "tests/support/wire.hpp"

namespace tutti::test {
namespace {

using namespace std::chrono_literals;

struct silent_queue : pollable {
    std::uint32_t slots() const noexcept override { return 1U << 20U; }
    std::uint32_t backlog() noexcept override { return 0; }
    int descriptor() const noexcept override { return never_ready.get(); }
    bool arm() noexcept override { return armed = true; }

    unique_fd never_ready{eventfd(0, 0)};
    std::atomic<bool> armed{false};
};

TEST(hand_off, a_call_wakes_that_thread_alone_whether_it_sleeps_or_blocks) {
    silent_queue queue;
    poll::queue_set queues{{&queue}, 3};
    poll::waiting_room room{queues, 3};
    std::array<std::atomic<bool>, 3> called{};
    std::array<std::atomic<unsigned>, 3> wakeups{};
    std::deque<std::jthread> threads;
    for (unsigned thread = 0; thread < 3; ++thread) {
        threads.emplace_back([&, thread, seen = room.calls(thread)]() mutable {
            for (const std::uint32_t before = seen.count; seen.count == before; ++wakeups[thread]) {
                thread == 2 ? room.block(INT64_MAX, seen) : room.sleep(INT64_MAX, seen);
            }
            called[thread] = true;
        });
    }
    ASSERT_TRUE(eventually([&] { return queue.armed.load(); }));
    for (const unsigned thread : {1, 2, 0}) {
        EXPECT_FALSE(called[thread]);
        EXPECT_LE(wakeups[thread], thread == 0 ? 1U : 0U) << "one that is not yet asleep may stir";
        room.wake_thread(thread);
        EXPECT_TRUE(eventually([&] { return called[thread].load(); }));
    }
    room.close();
}

TEST(hand_off, a_call_just_after_the_deadline_is_not_lost) {
    struct caller : silent_queue {
        void disarm() noexcept override { room->wake_thread(0); }
        poll::waiting_room* room = nullptr;
    } queue;
    poll::queue_set queues{{&queue}, 1};
    poll::waiting_room room{queues};
    queue.room = &room;
    auto seen = room.calls();
    EXPECT_EQ(room.block(0, seen), poll::waiting_room::outcome::roused);
}

TEST(hand_off, its_wait_comes_off_the_target_by_up_to_half) {
    const auto beat_after = [](std::chrono::nanoseconds target, std::chrono::nanoseconds wait) {
        silent_queue queue;
        poller shared{{.target = target, .max_sleep = 0s}, {&queue}};
        for (int hand_off = 0; hand_off < 2'000; ++hand_off) {
            shared.waited(wait, 32);
        }
        pacer own{shared};
        while (own.next()) {
            own.pace(0);  // The plan is made anew at the end of a drain.
        }
        return std::chrono::duration<double>{shared.status().beat}.count();
    };
    const double half = beat_after(30us, 0us);
    EXPECT_GT(beat_after(60us, 0us), 1.5 * half);
    EXPECT_NEAR(beat_after(60us, 15us), beat_after(45us, 0us), 0.1 * half);
    EXPECT_NEAR(beat_after(60us, 1s), half, 0.01 * half);
}

}  // namespace
}  // namespace tutti::test
