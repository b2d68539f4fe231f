// SPDX-License-Identifier: BSD-3-Clause
// The protocols on real threads and real atomics. The ordinary build runs this file twice: as
// optimised code, and under ThreadSanitizer.
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "tests/ring/rigs/funnel_rig.hpp"
#include "tests/ring/rigs/gate_rig.hpp"
#include "tests/ring/rigs/home_rig.hpp"
#include "tests/ring/rigs/receive_rig.hpp"
#include "tests/ring/rigs/shard_rig.hpp"

namespace tutti::test {
namespace {

#ifdef TUTTI_UNDER_TSAN
constexpr std::uint32_t laps = 100;
#else
constexpr std::uint32_t laps = 600;
#endif

struct sync : ring::native_sync, blind_to_order {
    /// After a fault the other threads might never finish, so it ends the process.
    static void require(bool ok, const char* fault) noexcept {
        if (!ok) {
            std::fprintf(stderr, "fault: %s\n", fault);
            std::abort();
        }
    }

    static void block(atomic<std::uint32_t>& word, std::uint32_t seen) noexcept {
        syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, seen, nullptr);
    }

    static void rouse(atomic<std::uint32_t>& word) noexcept {
        syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX);
    }
};

/// A thread calls `after(thread)` after each of its turns.
template <class Rig, class After>
void run_threads(Rig& rig, unsigned workers, After after) {
    std::vector<std::jthread> threads;
    for (unsigned thread = 0; thread <= workers; ++thread) {
        threads.emplace_back([&, thread] {
            for (; !rig.finished(thread); after(thread)) {
                if (!rig.step(thread)) {
                    std::this_thread::yield();
                }
            }
        });
    }
    threads.clear();
    rig.verify();
}

template <class Rig>
void run(const shape& s) {
    Rig rig{s};
    run_threads(rig, s.workers, [](unsigned /*thread*/) {});
    EXPECT_EQ(rig.delivered(), s.packets) << s;
}

class Stress : public testing::TestWithParam<unsigned> {
protected:
    /// A small ring that is short of buffers, then one with full bursts. Both wrap half way.
    template <class Rig>
    static void run_both() {
        for (const std::uint32_t slots : {8U, 512U}) {
            run<Rig>({.workers = GetParam(),
                      .slots = slots,
                      .burst = std::min(slots, 40U),
                      .batch = slots / 8,
                      .window = slots / 2,
                      .packets = laps * slots,
                      .start = wrapping_after(laps * slots / 2),
                      .scarce = slots == 8});
        }
    }
};

TEST_P(Stress, ReadClaim) {
    run_both<receive_rig<sync, read_claimer<sync>>>();
}

TEST_P(Stress, ClaimMark) {
    run_both<receive_rig<sync, mark_claimer<sync>>>();
}

TEST_P(Stress, StagedIntake) {
    run_both<receive_rig<sync, staged_claimer<sync, 32>>>();
}

TEST_P(Stress, OrderWindow) {
    run_both<ordered_rig<sync, read_claimer<sync>>>();
}

TEST_P(Stress, Funnel) {
    run_both<funnel_rig<sync>>();
}

TEST_P(Stress, Shards) {
    run_both<shard_rig<sync, false>>();
    run_both<shard_rig<sync, true>>();
}

TEST_P(Stress, HomeQueuesWithAnOwnerFrozen) {
    for (const unsigned queues : {1U, 2U, 5U, 16U}) {
        for (const auto rule : {model::sleep_rule::never, model::sleep_rule::adaptive}) {
            home_rig<sync> rig{GetParam(), queues, rule};
            std::atomic<bool> froze{GetParam() == 1};  // A lone thread has no heir.
            run_threads(rig, GetParam(), [&](unsigned thread) {
                if (thread != device_thread && rig.owns_first_queue(thread) &&
                    rig.delivered() > rig.slots / 2 && !froze.exchange(true, ring::relaxed)) {
                    rig.freeze(thread);
                }
            });
            EXPECT_TRUE(froze);
        }
    }
}

TEST_P(Stress, SleepGate) {
    run<gate_rig<sync>>({.workers = GetParam(), .packets = 300});
}

INSTANTIATE_TEST_SUITE_P(Workers, Stress, testing::Values(1, 2, 3, 8),
                         testing::PrintToStringParamName());

#ifdef TUTTI_UNDER_TSAN
/// Hands a packet to another thread with no ordering, as a faulty protocol would.
void race() {
    const ledger<sync> packets{1};
    tally passed;
    const std::jthread taker{[&] {
        while (passed.get() == 0) {
            std::this_thread::yield();
        }
        ledger<sync>::take_in_hand(packets.at(0), 1);
    }};
    ledger<sync>::take_in_hand(packets.at(0), 0);
    passed.add(1);
}

TEST(SanitizerDeathTest, SeesAnUnorderedHandover) {
    EXPECT_DEATH((race(), std::abort()), "data race");
}
#endif

}  // namespace
}  // namespace tutti::test
