// SPDX-License-Identifier: BSD-3-Clause
// stock-fwd: a forwarder on DPDK alone, whose options give it the shapes that real programs have.
#include <getopt.h>
#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <rte_cycles.h>
#include <rte_ethdev.h>
#include <rte_interrupts.h>

#include <tutti/error.hpp>

#include "apps/common/units.hpp"

namespace tutti::lab {
namespace {

constexpr const char* usage = R"(Usage: stock-fwd EAL_OPTIONS -- [OPTIONS]

Sends the packets of port 0 back, until SIGINT or SIGTERM. The lcores take the queues in turn.

  --queues N       Queue pairs, or as many as the port has (default: one for each lcore)
  --ring N         Slots in each RX ring (default 1024)
  --pools HOW      one (default); each, for each queue; or private, which is also for one thread
  --work T         Spin for this long on each packet
  --hold N         Keep each queue's last N mbufs, as a reassembly table does
  --flush-every T  Buffer packets, and send part of a burst only on this timer, as l2fwd does
  --flush-turns N  The same, but once in N turns of the loop, as the event TX adapter does
  --interrupts     Wait for an RX interrupt after 300 empty turns, as l3fwd-power does
  --ramp T         Sleep 1 us longer after each light turn, up to T, as Open vSwitch does
)";

constexpr std::uint16_t port = 0;
constexpr std::uint16_t burst = 32;
constexpr std::uint16_t tx_slots = 512;
constexpr unsigned cache_size = 256;
constexpr unsigned turns_before_waiting = 300;

struct shape {
    std::uint16_t queues = rte_lcore_count();
    std::uint16_t ring = 1024;
    std::string pools = "one";
    double work_cycles = 0;
    unsigned hold = 0;
    std::uint64_t flush_cycles = 0;
    std::uint64_t flush_turns = 0;
    bool interrupts = false;
    std::chrono::nanoseconds ramp{0};
};

std::atomic<bool> stopping{false};  // Relaxed, and pairs with nothing: it publishes nothing else.

void require(int result, const std::string& action) {
    if (result < 0) {
        throw device_error("could not " + action + ": " + rte_strerror(-result));
    }
}

void set_option(shape& all, int letter, const std::string& name, const std::string& value) {
    const auto count = [&](unsigned most) { return app::parse_count(name, value, 1, most); };
    const auto cycles = [&] {
        return app::parse_time(name, value).count() * (rte_get_tsc_hz() / 1e9);
    };
    switch (letter) {
        case 'q':
            all.queues = count(RTE_MAX_QUEUES_PER_PORT);
            break;
        case 'r':
            all.ring = count(32768);
            break;
        case 'p':
            all.pools = value;
            break;
        case 'w':
            all.work_cycles = cycles();
            break;
        case 'k':
            all.hold = count(1U << 20U);
            break;
        case 'e':
            all.flush_cycles = static_cast<std::uint64_t>(cycles());
            break;
        case 't':
            all.flush_turns = count(1U << 30U);
            break;
        case 's':
            all.ramp = app::parse_time(name, value);
            break;
        default:
            all.interrupts = true;
    }
}

shape read_options(int argc, char** argv) {
    constexpr std::array<option, 10> known{{{"queues", required_argument, nullptr, 'q'},
                                            {"ring", required_argument, nullptr, 'r'},
                                            {"pools", required_argument, nullptr, 'p'},
                                            {"work", required_argument, nullptr, 'w'},
                                            {"hold", required_argument, nullptr, 'k'},
                                            {"flush-every", required_argument, nullptr, 'e'},
                                            {"flush-turns", required_argument, nullptr, 't'},
                                            {"ramp", required_argument, nullptr, 's'},
                                            {"interrupts", no_argument, nullptr, 'i'}}};
    shape all;
    optind = 0;
    for (int at = 0, letter = 0; (letter = getopt_long(argc, argv, "", known.data(), &at)) != -1;) {
        if (letter == '?') {
            throw config_error("see --help");  // getopt has said what is wrong.
        }
        set_option(all, letter, std::string{"--"} + known.at(at).name, optarg ? optarg : "");
    }
    if (optind < argc) {
        throw config_error(app::quoted(argv[optind]) + " is not an option; see --help");
    }
    if (all.pools != "one" && all.pools != "each" && all.pools != "private") {
        throw config_error("--pools " + app::quoted(all.pools) + " is not one, each or private");
    }
    return all;
}

/// A pool for that many queues, sized as l3fwd sizes its own: what can be in use, and no more.
rte_mempool* make_pool(const shape& all, unsigned number, unsigned queues) {
    const unsigned size = queues * (all.ring + tx_slots + 2 * burst + all.hold) +
                          std::min(queues, rte_lcore_count()) * cache_size * 3 / 2;
    // Without hugepages, DPDK would start each mbuf on a page, and so in one set of the cache.
    const unsigned packed = rte_eal_has_hugepages() != 0 ? 0 : RTE_MEMPOOL_F_NO_IOVA_CONTIG;
    rte_mempool* const pool = rte_mempool_create(
        ("pool" + std::to_string(number)).c_str(), size,
        sizeof(rte_mbuf) + RTE_MBUF_DEFAULT_BUF_SIZE, cache_size, sizeof(rte_pktmbuf_pool_private),
        rte_pktmbuf_pool_init, nullptr, rte_pktmbuf_init, nullptr, SOCKET_ID_ANY,
        packed | (all.pools == "private" ? RTE_MEMPOOL_F_SP_PUT | RTE_MEMPOOL_F_SC_GET : 0));
    require(pool != nullptr ? 0 : -rte_errno, "make a pool of " + std::to_string(size) + " mbufs");
    return pool;
}

void start_port(shape& all) {
    rte_eth_dev_info info{};
    require(rte_eth_dev_info_get(port, &info), "find port 0");
    all.queues = std::min({all.queues, info.max_rx_queues, info.max_tx_queues});

    rte_eth_conf conf{};
    auto& hashes = conf.rx_adv_conf.rss_conf.rss_hf;
    hashes = (RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP) & info.flow_type_rss_offloads;
    conf.rxmode.mq_mode = hashes != 0 ? RTE_ETH_MQ_RX_RSS : RTE_ETH_MQ_RX_NONE;
    conf.intr_conf.rxq = all.interrupts;
    require(rte_eth_dev_configure(port, all.queues, all.queues, &conf), "configure the port");

    rte_mempool* const common = all.pools == "one" ? make_pool(all, 0, all.queues) : nullptr;
    for (std::uint16_t queue = 0; queue < all.queues; ++queue) {
        rte_mempool* const pool = common != nullptr ? common : make_pool(all, queue, 1);
        require(rte_eth_rx_queue_setup(port, queue, all.ring, SOCKET_ID_ANY, nullptr, pool),
                "set up an RX queue");
        require(rte_eth_tx_queue_setup(port, queue, tx_slots, SOCKET_ID_ANY, nullptr),
                "set up a TX queue");
    }
    require(rte_eth_dev_start(port), "start the port");
}

/// An RX queue, and the TX queue of the same number.
class queue_pair {
public:
    queue_pair(const shape& all, std::uint16_t id) : id{id}, all_{all}, held_(all.hold) {
        unsent_.reserve(2 * burst);
    }

    /// Returns how many packets there were.
    unsigned forward() {
        std::array<rte_mbuf*, burst> packets;
        const std::uint16_t count = rte_eth_rx_burst(port, id, packets.data(), burst);
        if (count == 0) {
            return 0;
        }
        work_on(count);
        std::for_each_n(packets.begin(), held_.empty() ? 0 : count, [&](auto* m) { hold(m); });
        unsent_.insert(unsent_.end(), packets.begin(), packets.begin() + count);
        if (unsent_.size() >= burst || (all_.flush_cycles == 0 && all_.flush_turns == 0)) {
            flush();
        }
        return count;
    }

    void flush() {
        if (!unsent_.empty()) {
            const std::uint16_t sent = rte_eth_tx_burst(port, id, unsent_.data(), unsent_.size());
            rte_pktmbuf_free_bulk(unsent_.data() + sent, unsent_.size() - sent);
            unsent_.clear();
        }
    }

    void release() { rte_pktmbuf_free_bulk(held_.data(), held_.size()); }

    const std::uint16_t id;

private:
    void work_on(unsigned packets) const {
        if (const auto cycles = static_cast<std::uint64_t>(packets * all_.work_cycles)) {
            for (const std::uint64_t end = rte_rdtsc() + cycles; rte_rdtsc() < end;) {
            }
        }
    }

    void hold(rte_mbuf* packet) {
        rte_mbuf_refcnt_update(packet, 1);
        rte_pktmbuf_free(std::exchange(held_[oldest_], packet));
        oldest_ = oldest_ + 1 < held_.size() ? oldest_ + 1 : 0;
    }

    const shape& all_;
    std::vector<rte_mbuf*> unsent_;
    std::vector<rte_mbuf*> held_;
    std::size_t oldest_ = 0;
};

void wait_for_interrupt(std::vector<queue_pair>& queues) {
    constexpr int timeout_ms = 10;  // So that it sees a signal that another thread took.
    for (queue_pair& queue : queues) {
        queue.flush();
        rte_eth_dev_rx_intr_enable(port, queue.id);
    }
    rte_epoll_event event{};
    rte_epoll_wait(RTE_EPOLL_PER_THREAD, &event, 1, timeout_ms);
    for (const queue_pair& queue : queues) {
        rte_eth_dev_rx_intr_disable(port, queue.id);
    }
}

void forward_until_stopped(const shape& all, std::vector<queue_pair>& queues) {
    using namespace std::chrono_literals;
    std::uint64_t flushed_at = 0;
    std::chrono::nanoseconds nap{0};
    if (all.ramp > 0ns) {
        prctl(PR_SET_TIMERSLACK, 1000UL);
    }
    for (std::uint64_t turns = 0, empty = 0; !stopping.load(std::memory_order_relaxed);) {
        if (++turns == all.flush_turns ||
            (all.flush_cycles > 0 && rte_rdtsc() - flushed_at >= all.flush_cycles)) {
            std::ranges::for_each(queues, &queue_pair::flush);
            turns = 0;
            flushed_at = rte_rdtsc();
        }
        unsigned largest = 0;
        for (queue_pair& queue : queues) {
            largest = std::max(largest, queue.forward());
        }
        empty = largest > 0 ? 0 : empty + 1;
        if (all.ramp > 0ns) {
            nap = largest >= burst / 2 ? 0ns : std::min(nap + 1us, all.ramp);
            std::this_thread::sleep_for(nap);
        }
        if (all.interrupts && empty >= turns_before_waiting) {
            wait_for_interrupt(queues);
        }
    }
}

int run_lcore(void* argument) {
    const shape& all = *static_cast<const shape*>(argument);
    std::vector<queue_pair> queues;
    for (unsigned id = rte_lcore_index(-1); id < all.queues; id += rte_lcore_count()) {
        queues.emplace_back(all, id);
        if (all.interrupts && rte_eth_dev_rx_intr_ctl_q(port, id, RTE_EPOLL_PER_THREAD,
                                                        RTE_INTR_EVENT_ADD, nullptr) != 0) {
            stopping.store(true, std::memory_order_relaxed);
            return -ENOTSUP;
        }
    }
    if (!queues.empty()) {
        forward_until_stopped(all, queues);
    }
    std::ranges::for_each(queues, &queue_pair::flush);
    std::ranges::for_each(queues, &queue_pair::release);
    return 0;
}

void run(int argc, char** argv) {
    for (const int signal : {SIGINT, SIGTERM}) {
        std::signal(signal, [](int) { stopping.store(true, std::memory_order_relaxed); });
    }
    const int taken = rte_eal_init(argc, argv);
    require(taken < 0 ? -rte_errno : 0, "start the EAL");
    shape all = read_options(argc - taken, argv + taken);
    start_port(all);

    rte_eal_mp_remote_launch(run_lcore, &all, SKIP_MAIN);
    int result = run_lcore(&all);
    unsigned lcore = 0;
    RTE_LCORE_FOREACH_WORKER(lcore) {
        result = std::min(result, rte_eal_wait_lcore(lcore));
    }
    require(result, "use RX interrupts");
    require(rte_eth_dev_stop(port), "stop the port");
    require(rte_eth_dev_close(port), "close the port");
    rte_eal_cleanup();
}

}  // namespace
}  // namespace tutti::lab

int main(int argc, char** argv) {
    if (std::find(argv + 1, argv + argc, std::string_view{"--help"}) != argv + argc) {
        std::fputs(tutti::lab::usage, stdout);
        return 0;
    }
    try {
        tutti::lab::run(argc, argv);
        return 0;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "stock-fwd: %s\n", error.what());
        return dynamic_cast<const tutti::config_error*>(&error) != nullptr ? 2 : 1;
    }
}
