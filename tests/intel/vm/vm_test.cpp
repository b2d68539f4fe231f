// SPDX-License-Identifier: BSD-3-Clause
// Runs inside the guest of scripts/test-vm, where ports 0 and 1 are emulated NICs on one hub.
// Port 1 sends through its PMD, and port 0 receives through the driver under test.
#include <poll.h>

#include <cstdlib>
#include <functional>
#include <thread>

#include <rte_ethdev.h>
#include <rte_ip.h>
#include <rte_udp.h>

#include <tutti/device.hpp>

#include "apps/common/eal.hpp"
#include "drivers/ethdev/port.hpp"
#include "tests/support/dpdk_test.hpp"

namespace tutti::test {
namespace {

using namespace std::chrono_literals;
using steady = std::chrono::steady_clock;

constexpr std::uint32_t slots = 256;
constexpr auto timeout = 30s;  // Only a failing test waits this long.

bool eventually(const std::function<bool()>& condition) {
    const auto deadline = steady::now() + timeout;
    while (!condition()) {
        if (steady::now() > deadline) {
            return false;
        }
        std::this_thread::sleep_for(1ms);
    }
    return true;
}

struct flaws {
    bool ip = false;
    bool udp = false;
    bool tagged = false;
    bool not_ip = false;
};

/// UDP over IPv4, with its number where number_of() looks. The number sets its length and flow.
rte_mbuf* make_frame(rte_mempool* pool, std::uint64_t number, const flaws& with = {}) {
    const std::uint16_t length = 60 + number % 200;
    rte_mbuf* frame = rte_pktmbuf_alloc(pool);
    auto* const bytes = reinterpret_cast<std::uint8_t*>(rte_pktmbuf_append(frame, length));
    std::memset(bytes, static_cast<int>(number), length);
    const rte_ether_hdr ether{{{2, 0, 0, 0, 0, 1}},
                              {{2, 0, 0, 0, 0, 2}},
                              rte_cpu_to_be_16(with.not_ip ? 0x88b5 : RTE_ETHER_TYPE_IPV4)};
    rte_ipv4_hdr ip{};
    ip.version_ihl = RTE_IPV4_VHL_DEF;
    ip.total_length = rte_cpu_to_be_16(length - 14);
    ip.time_to_live = 64;
    ip.next_proto_id = IPPROTO_UDP;
    ip.src_addr = rte_cpu_to_be_32(RTE_IPV4(192, 0, 2, 1));
    ip.dst_addr = rte_cpu_to_be_32(RTE_IPV4(192, 0, 2, 2));
    rte_udp_hdr udp{rte_cpu_to_be_16(number), rte_cpu_to_be_16(9), rte_cpu_to_be_16(length - 34)};
    const std::uint64_t big_endian = rte_cpu_to_be_64(number);
    std::memcpy(bytes + 42, &big_endian, sizeof big_endian);
    std::memcpy(bytes + 34, &udp, sizeof udp);
    udp.dgram_cksum = rte_ipv4_udptcp_cksum(&ip, bytes + 34) ^ (with.udp ? 0x100 : 0);
    ip.hdr_checksum = rte_ipv4_cksum(&ip) ^ (with.ip ? 0x100 : 0);
    std::memcpy(bytes, &ether, sizeof ether);
    std::memcpy(bytes + 14, &ip, sizeof ip);
    std::memcpy(bytes + 34, &udp, sizeof udp);
    if (with.tagged) {
        frame->vlan_tci = 0x2000 + number;
        rte_vlan_insert(&frame);
    }
    return frame;
}

bool is_intact(const rte_mbuf* frame) {
    const std::uint64_t number = number_of(frame);
    const std::span bytes{rte_pktmbuf_mtod(frame, const std::uint8_t*), frame->data_len};
    return bytes.size() == 60 + number % 200 &&
           std::ranges::all_of(bytes.subspan(50), [&](auto byte) { return byte == number % 256; });
}

/// Port 0 as the intel driver configures it, but received from by its PMD.
class pmd_port final : public ethdev::port {
public:
    explicit pmd_port(const device_options& options)
        : port{0, options, RTE_ETH_RX_OFFLOAD_CHECKSUM | RTE_ETH_RX_OFFLOAD_RSS_HASH} {}
};

class IntelVm : public testing::Test {
protected:
    IntelVm() { start(sender); }

    /// An emulated NIC drops what comes before its link is up.
    static void start(device& port) {
        port.start();
        EXPECT_TRUE(eventually([&] { return port.link().state == link_state::up; }));
    }

    void send(rte_mbuf* frame) {
        tx_queue& queue = sender.tx_queues()[0];
        ASSERT_TRUE(eventually([&] { return queue.send({&frame, 1}) == 1; }));
        ASSERT_TRUE(eventually([&] { return queue.flush(); }));
    }

    void expect_frame(device& receiver, std::uint64_t number) {
        rte_mbuf* frame = nullptr;
        ASSERT_TRUE(eventually([&] {
            return !receiver.rx_queues()[0].receive({&frame, 1}).packets.empty();
        }));
        EXPECT_EQ(number_of(frame), number);
        rte_pktmbuf_free(frame);
    }

    /// Sends the next `count` frames, while two threads receive. It keeps well within the ring,
    /// because QEMU's igb drops an overflow without counting it. The slower thread sets the pace:
    /// it may be descheduled in the middle of a refill, while the other goes on claiming.
    void exchange(rx_queue& queue, std::uint64_t count) {
        const std::uint64_t end = sent + count;
        std::array<std::atomic<position>, 2> reached{sent, sent};
        const auto drain = [&](const std::stop_token& stop, std::size_t thread) {
            const eal_thread registered;
            std::array<rte_mbuf*, 32> room{};
            while (!stop.stop_requested()) {
                const batch claim = queue.receive(room);
                for (std::size_t i = 0; i < claim.packets.size(); ++i) {
                    const bool right = number_of(room[i]) == claim.ticket.first + i;
                    ++(right && is_intact(room[i]) ? seen.at(number_of(room[i])) : wrong);
                }
                reached[thread] = claim.ticket.end();
                by_thread[thread] += claim.packets.size();
                free_all(claim.packets);
                std::this_thread::sleep_for(claim.packets.empty() ? 500us : 0us);
            }
        };
        const std::array threads{std::jthread{drain, 0}, std::jthread{drain, 1}};
        while (sent < end) {
            ASSERT_TRUE(eventually(
                [&] { return sent - std::min<position>(reached[0], reached[1]) < slots / 4; }));
            std::vector<rte_mbuf*> burst;
            while (burst.size() < 50 && sent < end) {
                burst.push_back(make_frame(pool.get(), sent++));
            }
            std::span<rte_mbuf*> left{burst};
            ASSERT_TRUE(eventually([&] {
                left = left.subspan(sender.tx_queues()[0].send(left));
                return left.empty() && sender.tx_queues()[0].flush();
            }));
        }
        ASSERT_TRUE(eventually([&] { return queue.claimed() >= end; }));
    }

    /// What `receive` makes of one frame of each kind, as text.
    std::vector<std::string> describe_frames(const std::function<rte_mbuf*()>& receive) {
        std::vector<flaws> kinds{
            {}, {.ip = true}, {.udp = true}, {.tagged = true}, {.not_ip = true}};
        kinds.resize(40);  // Enough in one claim for the vector path.
        for (std::size_t number = 0; number < kinds.size(); ++number) {
            send(make_frame(pool.get(), number, kinds[number]));
        }
        std::vector<std::string> all(kinds.size());
        for (std::size_t i = 0; i < kinds.size(); ++i) {
            rte_mbuf* m = nullptr;
            if (!eventually([&] { return (m = receive()) != nullptr; })) {
                return {};
            }
            std::ostringstream text;
            text << std::hex << "length " << m->pkt_len << ' ' << m->data_len << ", port "
                 << m->port << ", offset " << m->data_off << ", flags " << m->ol_flags << ", type "
                 << m->packet_type << ", tag "
                 << (m->ol_flags & RTE_MBUF_F_RX_VLAN ? m->vlan_tci : 0) << ", hash "
                 << (m->ol_flags & RTE_MBUF_F_RX_RSS_HASH ? m->hash.rss : 0);
            all.at(number_of(m)) = text.str();
            flags_seen |= m->ol_flags;
            rte_pktmbuf_free(m);
        }
        return all;
    }

    void expect_wake_ups(const std::string& source) {
        options.interrupts = true;
        device receiver{source, options};
        start(receiver);
        rx_queue& queue = receiver.rx_queues()[0];
        const bool is_em = ethdev::port_info(0).driver_name == std::string_view{"net_e1000_em"};
        if (is_em != (std::getenv("TUTTI_VM_BINDING") == std::string_view{"uio"})) {
            EXPECT_EQ(queue.descriptor(), -1) << "this PMD's interrupt never fires when so bound";
            EXPECT_FALSE(queue.arm());
            return;
        }
        for (std::uint64_t number = 0; number < 20; ++number) {
            pollfd wait{queue.descriptor(), POLLIN, 0};
            // An earlier frame's interrupt may come late, but the descriptor must fall quiet.
            ASSERT_TRUE(eventually([&] {
                queue.disarm();
                return queue.arm() && poll(&wait, 1, 5) == 0;
            }));
            send(make_frame(pool.get(), number));
            ASSERT_EQ(poll(&wait, 1, 5000), 1) << "frame " << number << " raised no interrupt";
            queue.disarm();
            EXPECT_FALSE(queue.arm()) << "it would block while a frame waits";
            expect_frame(receiver, number);
        }
    }

    checked_pool pool{{.buffers = 4095}};
    device_options options{.pool = pool.get(), .rx_slots = slots, .tx_slots = slots};
    device sender{"ethdev:1", {.pool = pool.get(), .tx_slots = slots, .rx_queues = 0}};
    std::uint64_t sent = 0;
    std::array<std::atomic<int>, 50'000> seen{};
    std::atomic<int> wrong{0};
    std::array<std::uint64_t, 2> by_thread{};
    std::uint64_t flags_seen = 0;
};

TEST_F(IntelVm, TwoThreadsReceiveEachFrameOnceAcrossARestart) {
    testing::internal::CaptureStderr();
    device receiver{"intel:0", options};
    EXPECT_NE(testing::internal::GetCapturedStderr().find("has not run on hardware"),
              std::string::npos);
    // Neither count is a multiple of the refill batch, so each stop finds slots that are unarmed.
    for (const std::uint64_t count : {25'013, 24'987}) {
        start(receiver);
        exchange(receiver.rx_queues()[0], count);
        receiver.stop();
    }
    const rx_counters counts = receiver.rx_queues()[0].counters();
    EXPECT_EQ(std::count(seen.begin(), seen.end(), 1), 50'000);
    EXPECT_EQ(wrong, 0);
    EXPECT_EQ(counts.received, 50'000U);
    EXPECT_EQ(counts.dropped(), 0U);
    EXPECT_TRUE(by_thread[0] > 0 && by_thread[1] > 0);
    std::printf("the threads took %zu and %zu frames\n", by_thread[0], by_thread[1]);
}

TEST_F(IntelVm, FillsMbufsAsThePmdDoes) {
    const bool has_rss = ethdev::port_info(0).flow_type_rss_offloads != 0;
    options.rx_queues = has_rss ? 2 : 1;
    const auto described = [&](device port, const auto& burst) {
        EXPECT_EQ(rte_eth_dev_set_vlan_offload(0, RTE_ETH_VLAN_STRIP_OFFLOAD), 0);
        start(port);
        std::array<rte_mbuf*, 32> room{};
        std::span<rte_mbuf*> left;
        return describe_frames([&]() -> rte_mbuf* {
            for (std::uint16_t queue = 0; left.empty() && queue < options.rx_queues; ++queue) {
                left = burst(port, queue, room);
            }
            return left.empty() ? nullptr : std::exchange(left, left.subspan(1)).front();
        });
    };
    const auto by_pmd =
        described(device{"pmd", std::make_unique<pmd_port>(options)},
                  [](device&, std::uint16_t queue, std::span<rte_mbuf*> room) {
                      return room.first(rte_eth_rx_burst(0, queue, room.data(), room.size()));
                  });
    const auto by_tutti =
        described(device{"intel:0", options},
                  [](device& port, std::uint16_t queue, std::span<rte_mbuf*> room) {
                      return port.rx_queues()[queue].receive(room).packets;
                  });
    ASSERT_EQ(by_pmd.size(), 40U);
    EXPECT_EQ(by_tutti, by_pmd);
    const std::uint64_t exercised = RTE_MBUF_F_RX_VLAN_STRIPPED | RTE_MBUF_F_RX_IP_CKSUM_BAD |
                                    RTE_MBUF_F_RX_L4_CKSUM_BAD |
                                    (has_rss ? RTE_MBUF_F_RX_RSS_HASH : 0);
    EXPECT_EQ(flags_seen & exercised, exercised);
}

TEST_F(IntelVm, StopCountsWhatWaitedInTheRing) {
    device receiver{"intel:0", options};
    start(receiver);
    for (std::uint64_t number = 0; number < 10; ++number) {
        send(make_frame(pool.get(), number));
    }
    expect_frame(receiver, 0);
    ASSERT_TRUE(eventually([&] { return receiver.rx_queues()[0].backlog() == 9; }));
    receiver.stop();
    EXPECT_EQ(receiver.rx_queues()[0].counters().stopped, 9U);
}

TEST_F(IntelVm, EthdevOffersOnlyAnInterruptThatFires) {
    expect_wake_ups("ethdev:0");
}

TEST_F(IntelVm, IntelOffersOnlyAnInterruptThatFires) {
    expect_wake_ups("intel:0");
}

// Last, because a PMD that has once scattered goes on doing so.
TEST_F(IntelVm, ARefusedPortStillWorksThroughEthdev) {
    options.max_frame_bytes = 9000;
    try {
        device{"intel:0", options}.start();
        FAIL() << "a scattered queue was adopted";
    } catch (const device_error& error) {
        for (const char* words : {"cannot adopt port 0", "would be split", "use ethdev:0"}) {
            EXPECT_PRED_FORMAT2(testing::IsSubstring, words, error.what());
        }
    }
    device receiver{"ethdev:0", options};
    start(receiver);
    send(make_frame(pool.get(), 42));
    expect_frame(receiver, 42);
}

}  // namespace
}  // namespace tutti::test

int main(int argc, char** argv) {
    testing::InitGoogleTest(&argc, argv);
    if (std::getenv("TUTTI_VM_BINDING") == nullptr) {
        std::fputs("This test takes over NICs, so it runs only under scripts/test-vm.\n", stderr);
        return 77;
    }
    const tutti::app::eal eal{{"--in-memory", "--no-telemetry"}, 0};
    return RUN_ALL_TESTS();
}
