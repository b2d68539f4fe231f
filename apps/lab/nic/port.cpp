// SPDX-License-Identifier: BSD-3-Clause
#include "apps/lab/nic/port.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <memory>
#include <thread>
#include <utility>

#include "apps/common/clock.hpp"
#include "apps/common/units.hpp"
#include "lib/base/signals.hpp"

namespace tutti::lab {
namespace {

using namespace std::chrono_literals;

constexpr unsigned rss_table_size = 128;  // Its entries go round the queues, as most PMDs' do.

/// After the traffic, a packet counts as lost once nothing has been sent for this long.
constexpr auto longest_hold = 200ms;

std::uint64_t sleeps_so_far() noexcept {
    rusage used{};
    getrusage(RUSAGE_SELF, &used);
    return used.ru_nvcsw;
}

void write_line(const std::string& line, const std::string& path) {
    FILE* const file = path.empty() ? stdout : std::fopen(path.c_str(), "we");
    if (file == nullptr || std::fprintf(file, "%s\n", line.c_str()) < 0 ||
        (file == stdout ? std::fflush(file) : std::fclose(file)) != 0) {
        std::fprintf(stderr, "clock NIC: %s cannot be written (%s), so here is the report:\n%s\n",
                     app::quoted(path).c_str(), std::strerror(errno), line.c_str());
    }
}

}  // namespace

port::port(std::uint16_t id, const settings& wanted, std::uint16_t rx_queues,
           const rte_eth_rss_conf& rss)
    : id_{id}, wanted_{wanted}, clock_{wanted.delay} {
    std::vector<std::uint16_t> queue_of_flow;
    for (unsigned flow = 0; flow < wanted.offered.flows; ++flow) {
        queue_of_flow.push_back(frames_.emplace_back(flow, rss).hash() % rss_table_size %
                                rx_queues);
    }
    const std::uint64_t ol_flags = rss.rss_hf != 0 ? RTE_MBUF_F_RX_RSS_HASH : 0;
    for (auto& trace : arrivals_by_queue(wanted.offered, rx_queues, queue_of_flow)) {
        rx_data_.push_back(
            &rx_.emplace_back(id, rx_.size(), std::move(trace), frames_, ol_flags, clock_));
    }
    while (tx_.size() < wanted.queues) {
        tx_data_.push_back(&tx_.emplace_back(rx_, clock_));
    }
    const signals_blocked inherited;
    std::thread{&port::report, this}.detach();
}

bool port::start(std::span<const ring_setup> rings) {
    for (std::size_t queue = 0; queue < rx_.size(); ++queue) {
        if (!rx_[queue].start(rings[queue].slots, rings[queue].pool)) {
            stop();
            return false;
        }
    }
    install_burst_functions();
    return true;
}

void port::stop() noexcept {
    std::ranges::for_each(rx_, &rx_queue::stop);
}

void port::install_burst_functions() noexcept {
    auto& row = rte_eth_fp_ops[id_];
    row.rxq.data = rx_data_.data();
    row.txq.data = tx_data_.data();
    row.rx_pkt_burst = [](void* queue, rte_mbuf** packets, std::uint16_t room) {
        return static_cast<rx_queue*>(queue)->receive({packets, room});
    };
    row.tx_pkt_burst = [](void* queue, rte_mbuf** packets, std::uint16_t count) {
        return static_cast<tx_queue*>(queue)->transmit({packets, count});
    };
    if (wanted_.count) {
        // DPDK's releases differ in what this returns.
        row.rx_queue_count = [](void* queue) -> decltype(row.rx_queue_count(queue)) {
            return static_cast<rx_queue*>(queue)->count();
        };
        row.rx_descriptor_status = [](void* queue, std::uint16_t offset) {
            return static_cast<rx_queue*>(queue)->descriptor_status(offset);
        };
    }
}

rte_eth_stats port::stats() {
    rte_eth_stats sum{};
    for (rx_queue& queue : rx_) {
        const clocked_ring& ring = queue.ring();
        sum.ipackets += ring.received();
        sum.imissed += ring.missed();
        sum.rx_nombuf += queue.no_mbuf();
    }
    for (const tx_queue& queue : tx_) {
        sum.opackets += queue.sent();
    }
    return sum;
}

/// It sleeps throughout the traffic, so that it takes no lcore's CPU.
void port::watch_traffic(outcome& seen) {
    const auto sleep_until = [&](std::chrono::nanoseconds time) {
        std::this_thread::sleep_for(time - std::chrono::nanoseconds{clock_.now_ns()});
    };
    while (clock_.zero_ns() == traffic_clock::unset) {
        std::this_thread::sleep_for(2ms);
    }
    sleep_until(-200us);
    const std::int64_t from_ns = app::clock_ns();
    const std::int64_t cpu_ns = app::clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    const std::uint64_t sleeps = sleeps_so_far();
    sleep_until(wanted_.offered.duration + 200us);
    seen.cpu_cores =
        1.0 * (app::clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_ns) / (app::clock_ns() - from_ns);
    seen.wakeups = std::max<std::uint64_t>(sleeps_so_far() - sleeps, 1) - 1;  // One is our own.
}

void port::wait_for_stragglers() {
    constexpr auto step = 2ms;
    std::uint64_t sent_before = 0;
    for (auto idle = 0ms; idle < longest_hold; idle += step) {
        std::uint64_t due = 0;
        for (rx_queue& queue : rx_) {
            const clocked_ring& ring = queue.ring();
            due += ring.trace().size() - ring.missed();
        }
        std::uint64_t sent = 0;
        for (const tx_queue& queue : tx_) {
            sent += queue.sent() - queue.strays();
        }
        if (sent >= due) {
            return;
        }
        idle = std::exchange(sent_before, sent) == sent ? idle : 0ms;
        std::this_thread::sleep_for(step);
    }
}

void port::report() {
    const auto seen = std::make_unique<outcome>();
    watch_traffic(*seen);
    wait_for_stragglers();
    for (rx_queue& queue : rx_) {
        seen->add(queue.ring());
        seen->no_mbuf += queue.no_mbuf();
        seen->overlaps += queue.overlaps();
    }
    for (const tx_queue& queue : tx_) {
        seen->strays += queue.strays();
        seen->overlaps += queue.overlaps();
    }
    write_line(seen->json(), wanted_.out);
    kill(getpid(), SIGINT);
}

}  // namespace tutti::lab
