// SPDX-License-Identifier: BSD-3-Clause
// What particular PMDs need of the ethdev driver. tests/pmds has those that can run as they are.
#include <poll.h>

#include <rte_malloc.h>
#include <rte_mbuf_pool_ops.h>

#include <tutti/ethdev_watch.hpp>
#include <tutti/worker.hpp>

#include "drivers/af_xdp/umem.hpp"
#include "drivers/ethdev/port.hpp"
#include "tests/drivers/rigs.hpp"
#include "tests/nic/plain_port.hpp"

namespace tutti::test {
namespace {

bool is_readable(int descriptor) {
    pollfd watch{descriptor, POLLIN, 0};
    return poll(&watch, 1, 0) == 1;
}

std::string address_of(std::string_view kind) {
    return pci_address(emulated::find(kind));
}

struct quirks : testing::Test {
    checked_pool pool{{.buffers = 2047}};
    device_options options{.pool = pool.get(), .rx_slots = 256, .tx_slots = 256};
};

TEST_F(quirks, MaskingI40esInterruptWouldStrandPacketsSoItIsLeftAlone) {
    {
        plain_port port{"i40e", pool.get(), {.interrupts = true}};
        rx_queue queue{ethdev_queue{port.id, 0}};
        EXPECT_EQ(queue.descriptor(), -1);
        port.send(4);
        EXPECT_EQ(take(queue), range(0, 4));
        rte_eth_dev_rx_intr_disable(port.id, 0);
        port.send(3);
        EXPECT_EQ(take(queue), numbers{});
    }
    options.interrupts = true;
    for (const std::string driver : {"ethdev:", "intel:"}) {
        device port{driver + address_of("i40e"), options};
        port.start();
        EXPECT_FALSE(port.rx_queues()[0].arm());
        port.rx_queues()[0].disarm();
        emulated::find("i40e").receive(numbered(7));
        EXPECT_EQ(take(port.rx_queues()[0]), numbers{7});
    }
}

// mlx5 loses its interrupt for good if anyone else reads the event.
TEST_F(quirks, TheInterruptsEventIsLeftForThePmdToRead) {
    plain_port port{"ixgbe", pool.get(), {.interrupts = true}};
    ethdev_watch watch{port.id, 0};
    ASSERT_TRUE(watch.arm());
    port.send(1);
    EXPECT_TRUE(is_readable(watch.descriptor()));
    watch.disarm();
    EXPECT_FALSE(is_readable(watch.descriptor()));
    EXPECT_TRUE(is_readable(rte_eth_dev_rx_intr_ctl_q_get_fd(port.id, 0)));
    EXPECT_FALSE(watch.arm()) << "it would block while a packet waits";
}

TEST_F(quirks, QueuesThatShareIxgbesMaskDoNotUndoEachOthersInterrupts) {
    plain_port port{"ixgbe", pool.get(), {.queues = 2, .interrupts = true}};
    std::array queues{port.native(), rx_queue{ethdev_queue{port.id, 1}}};
    std::atomic<int> lost{0};
    const auto block_often = [&](std::uint16_t index) {
        const eal_thread registered;
        rx_queue& queue = queues.at(index);
        for (int blocked = 0; blocked < 5000;) {
            if (queue.arm()) {
                port.nic.receive(numbered(blocked++), {}, index);
                lost += is_readable(queue.descriptor()) ? 0 : 1;
                queue.disarm();
            }
            take(queue);
        }
    };
    { const std::array threads{std::jthread{block_often, 0}, std::jthread{block_often, 1}}; }
    EXPECT_EQ(lost, 0);
}

TEST_F(quirks, ALongBacklogIsNotWalkedForEveryClaim) {
    struct walker : ethdev::pmd_rx {
        // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): it is called as a walker.
        [[nodiscard]] std::uint32_t backlog() const noexcept {
            *steps += pmd_rx::backlog();
            return pmd_rx::backlog();
        }
        std::uint64_t* steps;
    };
    plain_port port{"ice", pool.get(), {.slots = 2048}};
    std::uint64_t steps = 0;
    rx_queue queue{
        std::make_shared<ethdev::shared_rx<walker>>(walker{{{port.id, 0}}, &steps}, 0, nullptr)};
    port.send(1920);
    for (std::uint32_t left = 1920; left > 0; left -= 32) {
        ASSERT_EQ(queue.backlog(), left);
        ASSERT_EQ(take(queue, 32).size(), 32U);
    }
    EXPECT_LT(steps, 3 * 1920U);
}

TEST_F(quirks, NoBacklogIsLeftOfDescriptorsThatACallbackFilteredOut) {
    plain_port port{"ice", pool.get(), {.slots = 2048}};
    const auto filter = [](auto, auto, rte_mbuf** packets, std::uint16_t count, auto, void*) {
        const std::uint16_t kept = count / 4;
        rte_pktmbuf_free_bulk(packets + kept, count - kept);
        return kept;
    };
    const auto* callback = rte_eth_add_rx_callback(port.id, 0, filter, nullptr);
    rx_queue queue{ethdev_queue{port.id, 0}};
    port.send(960);
    ASSERT_EQ(queue.backlog(), 960U);
    while (!take(queue, 32).empty()) {
    }
    EXPECT_EQ(queue.backlog(), 0U);
    EXPECT_EQ(rte_eth_remove_rx_callback(port.id, 0, callback), 0);
    rte_free(const_cast<rte_eth_rxtx_callback*>(callback));
}

TEST_F(quirks, AQueueWithTwoRingsHoldsNoMoreMbufsThanItWasGivenSlots) {
    const disguise as{"ixgbe", "net_vmxnet3"};
    device port{"ethdev:" + address_of("ixgbe"), options};
    EXPECT_EQ(port.rx_queues()[0].slots(), options.rx_slots / 2);
}

TEST_F(quirks, APmdThatPairsItsQueuesGetsAsManyEachWay) {
    for (const char* driver : {"net_mana", "net_netvsc", "net_bnx2x", "net_bnx2xvf"}) {
        const disguise as{"ixgbe", driver};
        for (const auto& [rx, tx] : {std::pair{1, 2}, {2, 1}, {2, 4}}) {
            options.rx_queues = rx;
            options.tx_queues = tx;
            const device port{"ethdev:" + address_of("ixgbe"), options};
            const rte_eth_dev_info info = ethdev::port_info(port_of(emulated::find("ixgbe")));
            EXPECT_EQ(info.nb_rx_queues, rx) << driver;
            EXPECT_EQ(info.nb_tx_queues, rx) << driver;
        }
    }
}

TEST_F(quirks, ThreadsGetAQueueEachOnlyAsFarAsThePortSpreadsFlows) {
    const std::string name = "ethdev:" + address_of("ixgbe");
    EXPECT_EQ(rss_queues_of(name, 6), 6U);
    EXPECT_EQ(rss_queues_of(name, 1000), 128U);
    const disguise as{"ixgbe", "net_mana"};
    EXPECT_EQ(rss_queues_of(name, 6), 4U);
    for (const char* driver : {"net_bonding", "net_tap"}) {
        const disguise doubtful{"ixgbe", driver};
        EXPECT_EQ(rss_queues_of(name, 6), 1U) << driver;
    }
    const vdev without_rss{"net_ring0", ""};
    EXPECT_EQ(rss_queues_of("ethdev:net_ring0", 6), 1U);
}

TEST_F(quirks, ARingGrowsForALongSleepAsFarAsThatHelps) {
    using namespace std::chrono_literals;
    const vdev any_ring{"net_null0", ""};
    EXPECT_EQ(rx_slots_for("ethdev:net_null0", 1, 100us), 4096U);
    EXPECT_EQ(rx_slots_for("ethdev:net_null0", 1, 500us, 14.88e6), 16384U);  // 7,440 arrive.
    EXPECT_EQ(rx_slots_for("ethdev:net_null0", 1, 500us, 1e6), 4096U);
    EXPECT_EQ(rx_slots_for("ethdev:net_null0", 4, 1s), 8192U);
    EXPECT_EQ(rx_slots_for("ethdev:" + address_of("ice"), 1, 1s), 4096U);  // That is its most.
    const vdev fixed_ring{"net_ring0", ""};
    EXPECT_EQ(rx_slots_for("ethdev:net_ring0", 1, 1s), 4096U);
}

TEST_F(quirks, APoolTakesTheHandlerThatThePlatformOrTheUserNames) {
    const auto handler = [] {
        return std::string{
            rte_mempool_get_ops(packet_pool{{.buffers = 63}}.get()->ops_index)->name};
    };
    EXPECT_SAYS(handler(), "lf_stack");
    ASSERT_EQ(rte_mbuf_set_platform_mempool_ops("stack"), 0);
    EXPECT_EQ(handler(), "stack");
    rte_memzone_free(rte_memzone_lookup("mbuf_platform_pool_ops"));
    ASSERT_EQ(rte_mbuf_set_user_mempool_ops("ring_mp_mc"), 0);
    EXPECT_EQ(handler(), "ring_mp_mc");
    rte_memzone_free(rte_memzone_lookup("mbuf_user_pool_ops"));
}

TEST_F(quirks, ATapBesideAPortThatFreesFastGetsCopies) {
    struct hoarder final : tx_driver {
        std::uint32_t transmit(std::span<rte_mbuf*> packets) noexcept override {
            held.insert(held.end(), packets.begin(), packets.end());
            return packets.size();
        }
        std::vector<rte_mbuf*> held;
    };
    plain_port port{"i40e", pool.get(), {.tx_offloads = RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE}};
    const auto far_end = std::make_shared<hoarder>();
    rx_queue in{ethdev_queue{port.id, 0}};
    tx_queue out{ethdev_queue{port.id, 0}};
    tx_queue tap{far_end};
    team one{{.sources = {&in}, .destinations = {out}, .threads = 1, .tap = tap}};
    for (worker self{one}; port.sent < 1024; port.nic.transmit()) {
        port.send(32);
        self.send(0, self.receive().packets);
    }
    numbers tapped;
    std::ranges::transform(far_end->held, std::back_inserter(tapped), number_of);
    ASSERT_EQ(tapped, range(0, 1024));
    free_all(far_end->held);
}

TEST_F(quirks, AFrameLengthThatThePortCannotTakeIsRefused) {
    const auto refusal = [&](std::uint32_t bytes) {
        options.max_frame_bytes = bytes;
        return refusal_of([&] { device{"ethdev:" + address_of("ixgbe"), options}; });
    };
    EXPECT_SAYS(refusal(60'000), "cannot receive frames of 60000 bytes: its limit is 15872");
    EXPECT_SAYS(refusal(64), "(net_ixgbe) could not be configured: Invalid argument; DPDK's log");
}

TEST_F(quirks, PacketsThatPcapReadsWithoutAnMbufAreCounted) {
    const vdev file{"net_pcap0", "rx_pcap=" TUTTI_TRACE};
    device port{"ethdev:net_pcap0", options};
    port.start();
    const hoard all{pool.get()};
    for (int poll = 0; poll < 3; ++poll) {
        EXPECT_EQ(take(port.rx_queues()[0]), numbers{});
    }
    EXPECT_EQ(port.rx_queues()[0].counters().no_buffer, 3U);
}

TEST_F(quirks, APoolsNameIsItsProcesssOwn) {
    EXPECT_SAYS(pool.get()->name, '_' + std::to_string(getpid()) + '_');
}

TEST(zero_copy, NeedsEachBufferInside4KilobytesEvenOfAHugepage) {
    constexpr std::size_t page = 2U << 20U;
    constexpr std::size_t size = 8 * page;
    const std::unique_ptr<void, decltype(&std::free)> memory{std::aligned_alloc(page, size),
                                                             std::free};
    std::memset(memory.get(), 0, size);
    ASSERT_EQ(rte_malloc_heap_create("huge"), 0);
    ASSERT_EQ(rte_malloc_heap_memory_add("huge", memory.get(), size, nullptr, 0, page), 0);
    const int node = rte_malloc_heap_get_socket("huge");
    rte_mempool* const packed = rte_pktmbuf_pool_create("packed", 63, 0, 0, 2176, node);
    EXPECT_FALSE(af_xdp::umem{packed}.suits_dma());
    rte_mempool_free(packed);
    {
        const packet_pool spread{{.buffers = 63, .threads = 0, .socket = node, .page_each = true}};
        EXPECT_TRUE(af_xdp::umem{spread.get()}.suits_dma());
    }
    EXPECT_EQ(rte_malloc_heap_memory_remove("huge", memory.get(), size), 0);
    rte_malloc_heap_destroy("huge");
}

TEST_F(quirks, ZeroCopyIsNotAskedForWhereANicWouldGrantItAndThenFail) {
    const auto said_with = [&](std::uint32_t slots, const std::string& shape) {
        const private_network network;
        require_driver("af_xdp");
        network.add_veth("near", "far", shape);
        options.rx_slots = slots;
        device port{"af_xdp:near", options};
        testing::internal::CaptureStderr();
        port.start();
        return testing::internal::GetCapturedStderr();
    };
    try {
        EXPECT_SAYS(said_with(8, ""), "copy mode: a NIC may never fill a ring of under 64");
        EXPECT_SAYS(said_with(64, "mtu 3000"), "copy mode: its MTU is too long");
    } catch (const unavailable& why) {
        GTEST_SKIP() << why.what();
    }
}

}  // namespace
}  // namespace tutti::test
