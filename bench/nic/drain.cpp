// SPDX-License-Identifier: BSD-3-Clause
#include "bench/nic/drain.hpp"

#include <algorithm>
#include <atomic>
#include <functional>
#include <optional>
#include <stdexcept>
#include <thread>

#include <rte_cycles.h>

#include <tutti/pool.hpp>

#include "bench/nic/field.hpp"

namespace tutti::bench {
namespace {

constexpr unsigned heats = 21;
constexpr unsigned rounds = 7;    // In a heat.
constexpr unsigned warm_up = 12;  // Rounds before those: so long do the caches take to settle.

struct alignas(128) tally {
    std::uint64_t packets = 0;
    std::uint64_t ended = 0;  ///< When it was done with a queue's last packet, if it had one.
};

/// Whether a thread has had a queue's last packet. Relaxed: it publishes nothing.
alignas(128) std::atomic<bool> emptied{false};

/// What an application does at the least: it reads each frame, and frees it.
void consume(std::span<rte_mbuf*> packets, std::uint64_t work_ticks) noexcept {
    for (const rte_mbuf* packet : packets) {
        asm volatile("" : : "r"(*rte_pktmbuf_mtod(packet, const std::uint64_t*)));
    }
    if (work_ticks > 0) {
        for (const std::uint64_t end = rte_rdtsc() + work_ticks * packets.size();
             rte_rdtsc() < end;) {
        }
    }
    rte_pktmbuf_free_bulk(packets.data(), packets.size());
}

/// A worker's receive() waits for packets, so a round ends at its last one, not at an empty poll.
template <method How>
tally drain(contender& port, unsigned thread, std::uint64_t work_ticks) noexcept {
    alignas(64) std::array<rte_mbuf*, max_burst> all;
    const std::span room = std::span{all}.first(port.shared.burst);
    for (tally done;;) {
        const std::span packets = port.receive<How>(thread, room);
        if (packets.empty()) {
            if (port.own.queues == 1 && emptied.load(std::memory_order_relaxed)) {
                return done;
            }
            rte_pause();
            continue;
        }
        const bool is_last = port.is_last(*packets.back());
        port.shared.forwards ? port.send<How>(thread, packets) : consume(packets, work_ticks);
        done.packets += packets.size();
        if (is_last) {
            done.ended = rte_rdtsc_precise();
            emptied.store(true, std::memory_order_relaxed);
            return done;
        }
    }
}

tally drain(contender& port, unsigned thread, std::uint64_t work_ticks) noexcept {
    constexpr std::array loops{drain<method::pmd>, drain<method::spinlock>, drain<method::queue>,
                               drain<method::worker>};
    return loops[static_cast<std::size_t>(port.own.how)](port, thread, work_ticks);
}

/// The second thread. It spins between rounds, so that it starts with the first.
class partner {
public:
    explicit partner(std::uint64_t work_ticks)
        : thread_{[=, this](const std::stop_token& stop) {
              const eal_thread registered;
              place_thread(two_cores(), 1);
              while (!stop.stop_requested()) {
                  if (contender* port = task_) {
                      done_ = drain(*port, 1, work_ticks);
                      task_ = nullptr;
                  }
                  rte_pause();
              }
          }} {}

    void start(contender& port) noexcept { task_ = &port; }

    tally finish() noexcept {
        while (task_ != nullptr) {
            rte_pause();
        }
        return done_;
    }

private:
    /// Sequentially consistent: start() pairs with the thread's load, and its store with finish().
    alignas(128) std::atomic<contender*> task_{nullptr};
    tally done_;
    std::jthread thread_;
};

void require_all(std::uint64_t count, const std::string& verb) {
    if (count != round_frames) {
        throw std::runtime_error{std::to_string(count) + " of " + std::to_string(round_frames) +
                                 " frames were " + verb};
    }
}

double round(contender& port, std::optional<partner>& second, std::uint64_t work_ticks) {
    require_all(port.offer(round_frames), "taken by the NIC");
    emptied.store(false, std::memory_order_relaxed);
    const std::uint64_t began = rte_rdtsc_precise();
    if (port.own.threads == 2) {
        second->start(port);
    }
    const tally ours = drain(port, 0, work_ticks);
    const tally theirs = port.own.threads == 2 ? second->finish() : tally{};
    require_all(ours.packets + theirs.packets, "received");
    port.poll_for_nothing();
    if (port.shared.forwards) {
        require_all(port.transmit(), "sent");
    }
    return mpps(round_frames, std::max(ours.ended, theirs.ended) - began);
}

/// The ports' rates in the first heat, then in the second, and so on.
std::vector<double> run_heats(std::span<contender* const> ports, std::int64_t work_ns) {
    const std::uint64_t work_ticks = work_ns * rte_get_tsc_hz() / 1'000'000'000;
    std::optional<partner> second;
    if (std::ranges::any_of(ports, [](contender* port) { return port->own.threads == 2; })) {
        second.emplace(work_ticks);
    }
    std::vector<double> all;
    for (unsigned heat = 0; heat < heats; ++heat) {
        for (contender* port : ports) {
            rates these(warm_up + rounds);
            std::ranges::generate(these, [&] { return round(*port, second, work_ticks); });
            all.push_back(median({these.begin() + warm_up, these.end()}));
        }
    }
    return all;
}

}  // namespace

std::vector<rates> race(const course& shared, const std::vector<setup>& setups,
                        std::int64_t work_ns) {
    const std::vector<double> got = on_fresh_ports(
        shared, setups, [=](std::span<contender* const> all) { return run_heats(all, work_ns); });
    std::vector<rates> all(setups.size());
    for (std::size_t i = 0; i < got.size(); ++i) {
        all[i % all.size()].push_back(got[i]);
    }
    return all;
}

double median(rates all) {
    std::ranges::sort(all);
    return all[all.size() / 2];
}

double ratio(const rates& of, const rates& to) {
    rates each(of.size());
    std::ranges::transform(of, to, each.begin(), std::divides{});
    return median(each);
}

}  // namespace tutti::bench
