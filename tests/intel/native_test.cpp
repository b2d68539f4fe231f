// SPDX-License-Identifier: BSD-3-Clause
// Native claims under the stock PMDs: taking a queue, refusing one, and giving it back.
#include <sys/mman.h>

#include <csignal>
#include <semaphore>
#include <thread>

#include <tutti/tutti.h>
#include <tutti/device.hpp>

#include "tests/nic/plain_port.hpp"

namespace tutti::test {
namespace {

/// The message of what `action` throws.
template <class Action>
std::string failure_of(Action action) {
    try {
        action();
    } catch (const std::exception& error) {
        return error.what();
    }
    return "(nothing was thrown)";
}

numbers take_all(rx_queue& queue) {
    numbers all;
    for (numbers more; !(more = take(queue)).empty();) {
        all.insert(all.end(), more.begin(), more.end());
    }
    return all;
}

class Native : public testing::TestWithParam<std::string_view> {
protected:
    std::string device_name() const { return "intel:" + pci_address(emulated::find(GetParam())); }

    checked_pool pool{{.buffers = 1023}};
};

TEST_P(Native, NamesThePmdAndWhatItHasRunOn) {
    plain_port port{GetParam(), pool.get()};
    testing::internal::CaptureStderr();
    const rx_queue queue = port.native();
    const std::string said = testing::internal::GetCapturedStderr();
    EXPECT_SAYS(said, "threads claim the descriptors of net_");
    EXPECT_SAYS(said, "has not run on hardware");
}

TEST_P(Native, ADeviceFreesFastIfAskedAndAble) {
    const std::uint16_t id = port_of(emulated::find(GetParam()));
    rte_eth_dev_info info{};
    ASSERT_EQ(rte_eth_dev_info_get(id, &info), 0);
    const bool able = (info.tx_offload_capa & RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE) != 0;
    for (const bool asked : {false, true}) {
        device port{device_name(),
                    {.pool = pool.get(), .rx_slots = 128, .tx_slots = 128, .fast_free = asked}};
        EXPECT_EQ(port.tx_queues().front().ignores_references(), asked && able);
    }
}

TEST_P(Native, StopReturnsEveryBufferAndPositionsCarryOn) {
    plain_port port{GetParam(), pool.get()};
    rx_queue queue = port.native();
    for (const std::size_t taken : {0, 1, 32, 70}) {
        const position before = queue.claimed();
        const std::uint64_t first = port.sent;
        port.send(taken + 3);
        ASSERT_EQ(take(queue, taken), range(first, taken));
        queue.suspend();
        port.stop();
        EXPECT_EQ(take(queue), numbers{});
        EXPECT_EQ(queue.claimed(), before + taken);
        ASSERT_TRUE(is_whole(pool.get()));
        port.start();
        queue.resume();
    }
    EXPECT_EQ(queue.counters().stopped, 12U);
    EXPECT_EQ(queue.counters().received + queue.counters().dropped(), port.sent);
}

TEST_P(Native, ARestartThatItIsNotToldOfLeavesItEmptyUntilResumed) {
    plain_port port{GetParam(), pool.get()};
    rx_queue queue = port.native();
    port.send(45);
    ASSERT_EQ(take(queue), range(0, 45));
    EXPECT_EQ(queue.stalled().why, stall::none);
    port.stop();
    EXPECT_EQ(queue.stalled().why, stall::not_resumed);
    port.start();
    port.send(100);
    EXPECT_EQ(take(queue), numbers{});
    EXPECT_EQ(queue.stalled().why, stall::not_resumed);
    queue.resume();
    EXPECT_EQ(take(queue), range(45, 100));
    port.stop();  // And the queue goes after its port has stopped.
}

TEST_P(Native, RefusesAQueueThatThePmdHasPolledAndLeavesItToEthdev) {
    for (const std::uint16_t bits : {64, 256}) {
        const simd_limit limit{bits};
        plain_port port{GetParam(), pool.get()};
        port.send(4);
        std::array<rte_mbuf*, 32> room{};
        free_all(std::span{room}.first(rte_eth_rx_burst(port.id, 0, room.data(), room.size())));
        const std::string cause = failure_of([&] { return port.native(); });
        // A scalar path that allocates in bulk also leaves gaps in its array.
        EXPECT_SAYS(cause, bits == 64 ? "cannot adopt" : "the PMD has received from queue 0");
        EXPECT_TRUE(cause.ends_with("share it without the native option")) << cause;
        rx_queue shared{ethdev_queue{port.id, 0}};
        port.send(50);
        EXPECT_EQ(take_all(shared), range(4, 50));
    }
}

TEST_P(Native, RefusesAQueueThatIsTakenOrWasUsedOrIsStopped) {
    plain_port port{GetParam(), pool.get()};
    {
        rx_queue queue = port.native();
        EXPECT_SAYS(failure_of([&] { return port.native(); }), "until it is used");
        port.send(32);  // After this claim the ring is fully armed, as a fresh one is.
        ASSERT_EQ(take(queue), range(0, 32));
    }
    EXPECT_SAYS(failure_of([&] { return port.native(); }), "until it is used");
    port.stop();
    EXPECT_SAYS(failure_of([&] { return port.native(); }), "the port has not started");
}

TEST_P(Native, TakesOneQueueWhileThePmdReceivesFromAnother) {
    const std::uint16_t last = GetParam() == "em" || GetParam() == "ice" ? 0 : 1;
    plain_port port{GetParam(), pool.get(), {.queues = static_cast<std::uint16_t>(last + 1)}};
    rx_queue native{{port.id, last}, {.native = true}};
    for (std::uint64_t number = 0; number < 300; ++number) {
        port.nic.receive(numbered(number), {}, last);
        ASSERT_EQ(take(native), numbers{number});
    }
    if (last > 0) {
        rx_queue other{ethdev_queue{port.id, 0}};
        port.send(8);
        EXPECT_EQ(take_all(other), range(0, 8));
    }
}

TEST_P(Native, WorksFromC) {
    plain_port port{GetParam(), pool.get()};
    tutti_rx_options options{.size = sizeof options, .flags = 2};
    tutti_rx_queue* queue = nullptr;
    EXPECT_LT(tutti_rx_queue_create_with(port.id, 0, &options, &queue), 0);
    options.flags = TUTTI_RX_NATIVE;
    ASSERT_EQ(tutti_rx_queue_create_with(port.id, 0, &options, &queue), 0);
    tutti_rx_queue_suspend(queue);
    port.stop();
    EXPECT_LT(tutti_rx_queue_resume(queue), 0);
    EXPECT_SAYS(tutti_last_error(), "the port has not started");
    port.start();
    EXPECT_EQ(tutti_rx_queue_resume(queue), 0);
    port.send(5);
    std::array<rte_mbuf*, 5> room{};
    ASSERT_EQ(tutti_rx_burst(queue, room.data(), room.size()), 5);
    free_all(room);
    tutti_rx_queue_free(queue);
}

/// Stops a thread at its first write to the room that it gives to receive(). A native claim has
/// then scanned the ring and not yet won it; any other is inside the PMD.
class frozen_claim {
public:
    explicit frozen_claim(rx_queue& queue) {
        struct sigaction action {};
        action.sa_handler = [](int) {
            frozen.release();
            thawed.acquire();
        };
        sigaction(SIGSEGV, &action, &before_);
        thread_ = std::jthread{[&] { got_ = queue.receive({room_, 32}).packets; }};
        frozen.acquire();
    }

    ~frozen_claim() {
        mprotect(static_cast<void*>(room_), 4096, PROT_READ | PROT_WRITE);
        thawed.release();
        thread_.join();
        sigaction(SIGSEGV, &before_, nullptr);
        free_all(got_);
        munmap(static_cast<void*>(room_), 4096);
    }

private:
    static inline std::binary_semaphore frozen{0};
    static inline std::binary_semaphore thawed{0};
    rte_mbuf** const room_ =
        static_cast<rte_mbuf**>(mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    struct sigaction before_ {};
    std::span<rte_mbuf*> got_;
    std::jthread thread_;
};

TEST_P(Native, AThreadFrozenInAClaimStopsNobodyWhereInThePmdItStopsAll) {
    for (const bool native : {true, false}) {
        plain_port port{GetParam(), pool.get()};
        rx_queue queue{{port.id, 0}, {.native = native}};
        port.send(32);
        const frozen_claim victim{queue};
        for (std::uint64_t first = 0; first < 1024; first += 32) {
            ASSERT_EQ(take(queue), range(first, native ? 32 : 0));
            port.send(32);
        }
    }
}

INSTANTIATE_TEST_SUITE_P(All, Native, testing::ValuesIn(emulated::kinds), kind_name);

using NativeJumbo = Native;

TEST_P(NativeJumbo, FramesArriveWholeInLargeBuffers) {
    const checked_pool large{{.buffers = 255, .threads = 0, .buffer_bytes = 9216}};
    device port{device_name(),
                {.pool = large.get(), .rx_slots = 64, .tx_slots = 64, .max_frame_bytes = 9018}};
    port.start();
    for (std::uint64_t number = 0; number < 200; ++number) {
        const bytes frame = numbered(number, 9014 - number);
        ASSERT_TRUE(emulated::find(GetParam()).receive(frame));
        ASSERT_EQ(receive_frames(port.rx_queues(), 1), std::vector(1, frame));
    }
}

INSTANTIATE_TEST_SUITE_P(All, NativeJumbo,
                         testing::Values("igb", "ixgbe", "i40e", "ice", "iavf", "iavf_flex"),
                         kind_name);

using NativeSplit = Native;

TEST_P(NativeSplit, RefusesBuffersThatTheNicWouldRoundDownAndSplitAFrameOver) {
    const checked_pool odd{{.buffers = 255, .threads = 0, .buffer_bytes = 2112}};
    plain_port port{GetParam(), odd.get(), {.mtu = 2070}};
    EXPECT_SAYS(failure_of([&] { return port.native(); }), "give the pool's buffers 2176 bytes");

    // What the refusal avoids: the PMD takes the frame's second half for a packet.
    rx_queue shared{ethdev_queue{port.id, 0}};
    ASSERT_TRUE(port.nic.receive(numbered(0, 2080)));
    EXPECT_EQ(take_all(shared).size(), 2U);
}

INSTANTIATE_TEST_SUITE_P(All, NativeSplit, testing::Values("i40e", "ice", "iavf"), kind_name);

using NativeReset = Native;

TEST_P(NativeReset, IsReportedAndTheNextStartRecovers) {
    emulated::nic& nic = emulated::find(GetParam());
    device port{device_name(), {.pool = pool.get(), .rx_slots = 128, .tx_slots = 64}};
    rx_queue& queue = port.rx_queues()[0];
    port.start();
    for (std::uint64_t number = 0; number < 45; ++number) {
        nic.receive(numbered(number));
    }
    ASSERT_EQ(take(queue, 40), range(0, 40));
    ASSERT_TRUE(nic.reset());
    ASSERT_TRUE(eventually([&] { return port.link().state == link_state::gone; }));
    EXPECT_SAYS(port.link().cause, "has been reset by its host");
    port.stop();
    EXPECT_EQ(queue.counters().stopped, 5U);
    ASSERT_TRUE(is_whole(pool.get()));
    port.start();
    EXPECT_NE(port.link().state, link_state::gone);
    nic.receive(numbered(45));
    EXPECT_EQ(take(queue), numbers{45});
}

INSTANTIATE_TEST_SUITE_P(All, NativeReset, testing::Values("iavf", "iavf_flex"), kind_name);

TEST(NativeRefusal, NamesARingThatPositionsCannotIndex) {
    const checked_pool pool{{.buffers = 1023}};
    const plain_port port{"ixgbe", pool.get(), {.slots = 96}};
    EXPECT_SAYS(refusal_of([&] { return port.native(); }), "size 96 is not a power of two");
}

}  // namespace
}  // namespace tutti::test
