// SPDX-License-Identifier: BSD-3-Clause
// A plain DPDK program, run by tutti-run --share. Its port has one queue, which loops back to
// itself, and the program asks for three.
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <deque>
#include <filesystem>
#include <thread>

#include <rte_malloc.h>

#include "tests/capture/files.hpp"
#include "tests/run/ring_ports.hpp"

namespace tutti::test {
namespace {

struct views : testing::Test {
    checked_pool pool;
    narrow_device device;
    loopback port{pool.get(), 3, device.name};
};

TEST_F(views, are_as_many_as_were_asked_for_and_no_more) {
    rte_eth_dev_info info{};
    ASSERT_EQ(rte_eth_dev_info_get(port.id, &info), 0);
    EXPECT_EQ(info.nb_rx_queues, 3);
    EXPECT_EQ(info.nb_tx_queues, 3);
    EXPECT_EQ(info.max_rx_queues, RTE_MAX_LCORE);
    EXPECT_EQ(rte_eth_dev_rx_queue_stop(port.id, 3), -EINVAL);
    EXPECT_EQ(rte_eth_tx_done_cleanup(port.id, 2, 0), -ENOTSUP);
}

TEST_F(views, share_one_queue_each_way) {
    port.send(2, 10);
    port.send(1, 10);
    EXPECT_EQ(take(port, 0, 1), 1U);
    EXPECT_EQ(rte_eth_rx_queue_count(port.id, 2), 19);
    EXPECT_EQ(take(port, 1, 19), 19U);
}

TEST_F(views, have_callbacks_of_their_own) {
    struct tally {
        unsigned queue = 99;
        unsigned packets = 0;
    } in, out;
    static constexpr auto count = [](void* into, std::uint16_t queue, std::uint16_t packets) {
        *static_cast<tally*>(into) = {queue, static_cast<tally*>(into)->packets + packets};
        return packets;
    };
    const auto* on_rx = rte_eth_add_rx_callback(
        port.id, 0, [](auto, auto q, auto, auto n, auto, void* to) { return count(to, q, n); },
        &in);
    const auto* on_tx = rte_eth_add_tx_callback(
        port.id, 2, [](auto, auto q, auto, auto n, void* to) { return count(to, q, n); }, &out);
    ASSERT_TRUE(on_rx != nullptr && on_tx != nullptr);

    port.send(0, 4);
    port.send(2, 3);
    EXPECT_EQ(take(port, 1, 1) + take(port, 0, 6), 7U);
    EXPECT_EQ(std::pair(in.queue, in.packets), std::pair(0U, 6U));
    EXPECT_EQ(std::pair(out.queue, out.packets), std::pair(2U, 3U));

    EXPECT_EQ(rte_eth_remove_rx_callback(port.id, 1, on_rx), -EINVAL);
    EXPECT_EQ(rte_eth_remove_rx_callback(port.id, 0, on_rx), 0);
    EXPECT_EQ(rte_eth_remove_tx_callback(port.id, 2, on_tx), 0);
    rte_free(const_cast<rte_eth_rxtx_callback*>(on_rx));
    rte_free(const_cast<rte_eth_rxtx_callback*>(on_tx));
    port.send(2, 1);
    EXPECT_EQ(take(port, 0, 1), 1U);
    EXPECT_EQ(in.packets + out.packets, 9U);
}

TEST_F(views, stop_and_start_one_at_a_time) {
    ASSERT_EQ(rte_eth_dev_rx_queue_stop(port.id, 0), 0);
    ASSERT_EQ(rte_eth_dev_tx_queue_stop(port.id, 0), 0);
    EXPECT_EQ(port.send(0, 5), 0U);
    EXPECT_EQ(port.send(1, 5), 5U);
    EXPECT_EQ(port.poll(0), 0U);
    EXPECT_EQ(take(port, 1, 1), 1U);
    ASSERT_EQ(rte_eth_dev_rx_queue_start(port.id, 0), 0);
    EXPECT_EQ(take(port, 0, 4), 4U);
}

TEST_F(views, a_deferred_one_waits_to_be_started) {
    ASSERT_EQ(rte_eth_dev_stop(port.id), 0);
    const rte_eth_rxconf deferred{.rx_deferred_start = 1};
    ASSERT_EQ(rte_eth_rx_queue_setup(port.id, 0, 512, SOCKET_ID_ANY, &deferred, pool.get()), 0);
    ASSERT_EQ(rte_eth_dev_start(port.id), 0);
    port.send(0, 2);
    EXPECT_EQ(port.poll(0), 0U);
    EXPECT_EQ(take(port, 1, 2), 2U);
}

TEST_F(views, a_stop_frees_what_is_staged_and_the_port_can_be_set_up_anew) {
    port.send(0, 20);
    EXPECT_EQ(take(port, 0, 1), 1U);
    ASSERT_EQ(rte_eth_dev_stop(port.id), 0);
    EXPECT_TRUE(is_whole(pool.get()));
    port.set_up(40);
    port.send(39, 6);
    EXPECT_EQ(take(port, 20, 6), 6U);
}

// A stop logs the packets that it frees, which gives a moment in the middle of it to poll at.
TEST_F(views, answer_a_poll_that_comes_during_a_stop) {
    struct witness {
        const loopback& port;
        unsigned empty_polls = 0;
    } seen{port};
    const auto poll = [](void* cookie, const char*, std::size_t size) -> ssize_t {
        auto& self = *static_cast<witness*>(cookie);
        self.empty_polls += self.port.poll(2) == 0 ? 1 : 0;
        return static_cast<ssize_t>(size);
    };
    port.send(0, 20);
    EXPECT_EQ(take(port, 0, 1), 1U);
    FILE* const usual = rte_log_get_stream();
    FILE* const log = fopencookie(&seen, "w", {.write = poll});
    rte_openlog_stream(log);
    EXPECT_EQ(rte_eth_dev_stop(port.id), 0);
    rte_openlog_stream(usual);
    fclose(log);
    EXPECT_GE(seen.empty_polls, 1U);
}

// The room cannot be written at first, which raises a signal in the middle of the claim.
TEST_F(views, a_signal_handler_may_stop_the_port_that_its_thread_is_polling) {
    static constexpr std::size_t page = 4096;
    static void* const room = mmap(nullptr, page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    static const std::uint16_t id = port.id;
    static std::atomic<int> stopped{-1};
    struct sigaction ours {};
    struct sigaction usual {};
    ours.sa_handler = [](int) {
        stopped = rte_eth_dev_stop(id);
        mprotect(room, page, PROT_READ | PROT_WRITE);
    };
    port.send(0, 1);
    sigaction(SIGSEGV, &ours, &usual);
    const std::span got{static_cast<rte_mbuf**>(room),
                        rte_eth_rx_burst(id, 0, static_cast<rte_mbuf**>(room), 1)};
    sigaction(SIGSEGV, &usual, nullptr);
    EXPECT_EQ(stopped, 0);
    EXPECT_EQ(got.size(), 1U);
    free_all(got);
    ASSERT_EQ(rte_eth_dev_start(id), 0);
    port.send(1, 3);
    EXPECT_EQ(take(port, 0, 3), 3U);
}

TEST_F(views, a_full_nic_refuses_packets) {
    EXPECT_EQ(port.send(0, 1500), 1023U);
    EXPECT_EQ(take(port, 1, 1023), 1023U);
}

TEST_F(views, threads_lose_nothing_that_was_taken) {
    std::atomic<unsigned> sent{0};
    std::atomic<unsigned> received{0};
    std::atomic<unsigned> sending{3};
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds{20};
    const auto lcore = [&](std::uint16_t queue) {
        // It sends more than it receives, so the NIC fills while packets are staged.
        for (int round = 0; round < 3000; ++round) {
            sent += port.send(queue, 32);
            received += port.poll(queue, 8);
        }
        --sending;
        while ((sending > 0 || received < sent) && std::chrono::steady_clock::now() < deadline) {
            received += port.poll(queue);
        }
    };
    std::array threads{std::thread{lcore, 0}, std::thread{lcore, 1}, std::thread{lcore, 2}};
    std::ranges::for_each(threads, &std::thread::join);
    EXPECT_GT(sent, 1023U);
    EXPECT_EQ(received, sent);
}

TEST_F(views, have_a_timer_for_an_interrupt) {
    int cookie = 0;
    ASSERT_EQ(
        rte_eth_dev_rx_intr_ctl_q(port.id, 2, RTE_EPOLL_PER_THREAD, RTE_INTR_EVENT_ADD, &cookie),
        0);
    rte_epoll_event event{};
    EXPECT_EQ(rte_epoll_wait(RTE_EPOLL_PER_THREAD, &event, 1, 2), 0);
    ASSERT_EQ(rte_eth_dev_rx_intr_enable(port.id, 2), 0);
    EXPECT_EQ(rte_epoll_wait(RTE_EPOLL_PER_THREAD, &event, 1, 20'000), 1);
    EXPECT_EQ(event.epdata.data, &cookie);
    ASSERT_EQ(rte_eth_dev_rx_intr_disable(port.id, 2), 0);
    EXPECT_EQ(rte_epoll_wait(RTE_EPOLL_PER_THREAD, &event, 1, 2), 0);
    EXPECT_EQ(
        rte_eth_dev_rx_intr_ctl_q(port.id, 2, RTE_EPOLL_PER_THREAD, RTE_INTR_EVENT_DEL, nullptr),
        0);
}

TEST_F(views, rss_is_accepted_where_the_port_has_none_and_dcb_needs_real_queues) {
    ASSERT_EQ(rte_eth_dev_stop(port.id), 0);
    rte_eth_conf conf{.rxmode = {.mq_mode = RTE_ETH_MQ_RX_RSS}};
    conf.rx_adv_conf.rss_conf.rss_hf = RTE_ETH_RSS_IP;
    EXPECT_EQ(rte_eth_dev_configure(port.id, 4, 4, &conf), 0);
    EXPECT_EQ(rte_eth_dev_configure(port.id, RTE_MAX_LCORE + 1, 4, &conf), -EINVAL);
    conf.rxmode.mq_mode = RTE_ETH_MQ_RX_DCB;
    EXPECT_EQ(rte_eth_dev_configure(port.id, 4, 4, &conf), -EINVAL);
}

/// A net_pcap port that writes each TX queue to a file of its own.
class tx_files {
public:
    tx_files(rte_mempool* pool, unsigned files, std::uint16_t queues) : pool_{pool}, files_(files) {
        std::string arguments;
        for (const scratch_file& file : files_) {
            arguments += (arguments.empty() ? "tx_pcap=" : ",tx_pcap=") + file.path();
        }
        EXPECT_EQ(rte_eal_hotplug_add("vdev", "net_pcap0", arguments.c_str()), 0);
        EXPECT_EQ(rte_eth_dev_get_port_by_name("net_pcap0", &id), 0);
        const rte_eth_conf conf{};
        EXPECT_EQ(rte_eth_dev_configure(id, queues, queues, &conf), 0);
        for (std::uint16_t queue = 0; queue < queues; ++queue) {
            EXPECT_EQ(rte_eth_rx_queue_setup(id, queue, 512, SOCKET_ID_ANY, nullptr, pool), 0);
            EXPECT_EQ(rte_eth_tx_queue_setup(id, queue, 512, SOCKET_ID_ANY, nullptr), 0);
        }
        EXPECT_EQ(rte_eth_dev_start(id), 0);
    }

    ~tx_files() {
        EXPECT_EQ(rte_eth_dev_stop(id), 0);
        EXPECT_EQ(rte_eth_dev_close(id), 0);
        EXPECT_EQ(rte_eal_hotplug_remove("vdev", "net_pcap0"), 0);
    }

    /// Sends 1, 2, 4 and so on empty frames on the queues in turn. Returns each file's count.
    std::vector<std::size_t> spread_over(std::uint16_t queues) const {
        for (std::uint16_t queue = 0; queue < queues; ++queue) {
            std::vector<rte_mbuf*> packets(1U << queue);
            EXPECT_EQ(rte_pktmbuf_alloc_bulk(pool_, packets.data(), packets.size()), 0);
            EXPECT_EQ(rte_eth_tx_burst(id, queue, packets.data(), packets.size()), packets.size());
        }
        std::vector<std::size_t> frames;
        for (const scratch_file& file : files_) {
            frames.push_back((std::filesystem::file_size(file.path()) - 24) / 16);
        }
        return frames;
    }

    std::uint16_t id = 0;

private:
    rte_mempool* pool_;
    std::deque<scratch_file> files_;
};

TEST(tx_views, are_real_queues_where_the_port_has_enough) {
    const checked_pool pool;
    const tx_files port{pool.get(), 3, 3};
    EXPECT_EQ(port.spread_over(3), (std::vector<std::size_t>{1, 2, 4}));
}

TEST(tx_views, take_the_real_queues_in_turn_where_it_has_too_few) {
    const checked_pool pool;
    const tx_files port{pool.get(), 2, 3};
    rte_eth_dev_info info{};
    ASSERT_EQ(rte_eth_dev_info_get(port.id, &info), 0);
    EXPECT_EQ(info.nb_tx_queues, 3);
    EXPECT_EQ(port.spread_over(3), (std::vector<std::size_t>{1 + 4, 2}));
}

// This one is run with --by-flow, and with neither, as well.
TEST(any_port, can_be_set_up_again_after_it_is_unplugged_without_a_close) {
    const checked_pool pool;
    loopback port{pool.get(), 2};
    for (int round = 0; round < 2; ++round) {
        port.replug();
        port.set_up(2);
        port.send(1, 5);
        unsigned received = 0;
        for (const auto end = std::chrono::steady_clock::now() + 20s;
             received < 5 && std::chrono::steady_clock::now() < end;) {
            received += port.poll(1) + port.poll(0);
        }
        EXPECT_EQ(received, 5U);
    }
}

}  // namespace
}  // namespace tutti::test
