// SPDX-License-Identifier: BSD-3-Clause
// The intel driver's data path: every format, on every instruction set that this CPU has.
#include <thread>
#include <tuple>

#include "drivers/intel/ring.hpp"
#include "tests/nic/plain_port.hpp"

namespace tutti::test {
namespace {

using emulated::findings;
using intel::simd;

constexpr std::uint32_t slots = plain_options{}.slots;

class IntelRing : public testing::TestWithParam<std::tuple<std::string_view, simd>> {
protected:
    void SetUp() override {
        if (const simd_limit any{512}; path > intel::best_simd()) {
            GTEST_SKIP() << "needs "
                         << (path == simd::avx512 ? "AVX-512"
                             : path == simd::avx2 ? "AVX2"
                                                  : "x86-64");
        }
        open();
    }

    void open(const plain_options& options = {}) {
        const simd_limit limit{static_cast<std::uint16_t>(64 << static_cast<int>(path))};
        queue.reset();
        port.emplace(kind, pool.get(), options);
        queue.emplace(port->native());
    }

    emulated::nic& nic() { return port->nic; }
    rx_queue& ring() { return *queue; }

    /// The NIC keeps the tail's slot empty, and ice rounds the tail down.
    std::uint32_t capacity() { return slots - nic().kind.tail_unit; }

    void send(std::size_t count, const findings& found = {}) {
        port->send(count, found);
        sent += count;
    }

    numbers take(std::size_t most = max_burst, claim_limit limit = {}) {
        return test::take(ring(), most, limit);
    }

    const std::string_view kind = std::get<0>(GetParam());
    const simd path = std::get<1>(GetParam());
    checked_pool pool{{.buffers = 1023}};
    std::optional<plain_port> port;
    std::optional<rx_queue> queue;
    std::uint64_t sent = 0;
};

TEST_P(IntelRing, DeliversInOrderAtEveryBurstSizeAndOffset) {
    for (std::size_t count = 1; count <= 80; ++count) {
        const std::uint64_t first = sent;
        send(count);
        EXPECT_EQ(ring().backlog(), count);
        ASSERT_EQ(take(), range(first, count));
        EXPECT_EQ(ring().claimed(), sent);
        EXPECT_TRUE(take().empty());
    }
    EXPECT_EQ(ring().counters().received, sent);
}

TEST_P(IntelRing, AFullBurstKeepsToWhatIsDoneAndToTheLimitAtEveryOffset) {
    while (sent < 2 * slots * intel::full_burst) {
        const std::uint64_t first = sent;
        nic().delay(1);
        send(32);
        ASSERT_EQ(take(32), range(first, 31));
        nic().delay(0);
        send(63);
        ASSERT_EQ(take(32), range(first + 31, 32));
        ASSERT_EQ(take(32, sent - 1), range(first + 63, 31));
        ASSERT_EQ(take(32), range(sent - 1, 1));
    }
}

TEST_P(IntelRing, ArmsFromAPoolThatIsScatteredInIovaSpace) {
    queue.reset();
    port.reset();
    const auto move_some = [](rte_mempool*, void*, void* object, unsigned index) {
        static_cast<rte_mbuf*>(object)->buf_iova += std::uint64_t{index % 3} << 48U;
    };
    rte_mempool_obj_iter(pool.get(), move_some, nullptr);
    open();
    while (sent < 3 * slots) {
        send(50);
        ASSERT_EQ(take(), range(sent - 50, 50));
    }
}

TEST_P(IntelRing, KeepsToTheRoomAndTheLimit) {
    send(40);
    EXPECT_EQ(take(0), numbers{});
    EXPECT_EQ(take(11), range(0, 11));
    EXPECT_EQ(take(32, 20), range(11, 9));
    EXPECT_EQ(take(32, 20), numbers{});
    EXPECT_EQ(take(1000), range(20, 20));
}

TEST_P(IntelRing, DropsAndCountsWhatTheNicRejects) {
    const std::uint64_t foreign = kind == "ice" ? 1 : 0;
    send(2);
    send(2, {.damaged = true});
    send(3);
    send(1, {.too_long = true, .unfinished = kind != "i40e"});
    send(foreign, {.profile = 17});
    EXPECT_EQ(take(), (numbers{0, 1, 4, 5, 6}));
    EXPECT_EQ(ring().claimed(), sent);
    const rx_counters counts = ring().counters();
    EXPECT_EQ(std::tuple(counts.received, counts.bad_frame, counts.oversize, counts.unsupported),
              std::tuple(5, 2, 1, foreign));
}

TEST_P(IntelRing, WaitsForAWriteBackThoughLaterOnesAreDone) {
    for (std::size_t ahead = 0; ahead <= 17; ++ahead) {
        const std::uint64_t first = sent;
        send(ahead);
        nic().delay(20);
        send(20);
        for (int later = 0; later < 19; ++later) {
            nic().finish_newest();
        }
        ASSERT_EQ(take(), range(first, ahead));
        nic().delay(0);
        ASSERT_EQ(take(), range(first + ahead, 20));
    }
}

TEST_P(IntelRing, OverflowIsCountedAndTheRingGoesOn) {
    send(300);
    EXPECT_EQ(take(), range(0, capacity()));
    EXPECT_EQ(ring().counters().ring_full, 300 - capacity());
    send(90);
    EXPECT_EQ(take(), range(300, 90));
}

TEST_P(IntelRing, DeliversWithThePoolEmptyAndResumesOnAnIdlePoll) {
    open({.interrupts = kind == "ixgbe" || kind == "ice"});
    std::optional<hoard> spares{pool.get()};
    send(slots);
    std::array<rte_mbuf*, slots> room{};
    const batch held = ring().receive(room, {});
    EXPECT_EQ(held.packets.size(), capacity());
    EXPECT_TRUE(take().empty()) << "it believed the last lap's done bits";
    EXPECT_EQ(nic().room(), 0U);
    EXPECT_EQ(ring().stalled().why, stall::empty_pool);
    EXPECT_FALSE(ring().arm()) << "it would block on a NIC that has no buffer";

    free_all(held.packets.first(10));
    EXPECT_TRUE(take().empty());
    EXPECT_EQ(nic().room(), 8U);
    free_all(held.packets.subspan(10));
    spares.reset();
    EXPECT_TRUE(take().empty());
    send(100);
    EXPECT_EQ(take(), range(slots, 100));
}

TEST_P(IntelRing, ThreadsReceiveEachFrameOnce) {
    constexpr std::uint64_t total = 10'000;
    std::vector<std::atomic<int>> seen(total);
    const auto drain = [&](std::size_t burst) {
        const eal_thread registered;
        std::vector<rte_mbuf*> room(burst);
        while (ring().claimed() < total) {
            const batch claim = ring().receive(room, {});
            for (std::size_t i = 0; i < claim.packets.size(); ++i) {
                seen[claim.ticket.first + i] += number_of(room[i]) == claim.ticket.first + i;
            }
            free_all(claim.packets);
            if (claim.packets.empty()) {
                std::this_thread::sleep_for(std::chrono::microseconds{1});
            }
        }
    };
    {
        const std::array threads{std::jthread{drain, 1}, std::jthread{drain, 13},
                                 std::jthread{drain, 32}};
        while (sent < total) {
            nic().delay(sent % 7);
            send(std::min<std::uint64_t>(nic().room(), total - sent));
            if (nic().room() == 0) {
                nic().delay(0);
                std::this_thread::sleep_for(std::chrono::microseconds{1});
            }
        }
        nic().delay(0);
    }
    EXPECT_EQ(std::count(seen.begin(), seen.end(), 1), total);
}

std::string case_name(const testing::TestParamInfo<IntelRing::ParamType>& info) {
    const std::array paths{"_scalar", "_sse4", "_avx2", "_avx512"};
    return std::string{std::get<0>(info.param)} +
           paths.at(static_cast<std::size_t>(std::get<1>(info.param)));
}

INSTANTIATE_TEST_SUITE_P(All, IntelRing,
                         testing::Combine(testing::Values("em", "igb", "ixgbe", "i40e", "ice"),
                                          testing::Values(simd::none, simd::sse4, simd::avx2,
                                                          simd::avx512)),
                         case_name);

}  // namespace
}  // namespace tutti::test
