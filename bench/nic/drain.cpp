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

namespace tutti::bench {
namespace {

constexpr unsigned heats = 21;
constexpr unsigned rounds = 7;    // In a heat.
constexpr unsigned warm_up = 12;  // Rounds before those: so long do the caches take to settle.
constexpr std::uint32_t frames = slots - 256;  // A PMD leaves up to 128 of each ring unarmed.

struct alignas(128) tally {
    std::uint64_t packets = 0;
    std::uint64_t ended = 0;  ///< When the last of them was freed.
};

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

template <method How>
tally drain(contender& port, unsigned thread, std::uint64_t work_ticks) noexcept {
    // A shared queue can seem empty while another thread is in it.
    constexpr int most_empty_polls = How == method::worker ? 8 : 200;
    std::array<rte_mbuf*, burst> room{};
    tally done;
    for (int empty = 0; empty < most_empty_polls;) {
        if (const std::span packets = port.receive<How>(thread, room); !packets.empty()) {
            consume(packets, work_ticks);
            done.packets += packets.size();
            empty = 0;
        } else {
            done.ended = empty++ == 0 && done.packets > 0 ? rte_rdtsc() : done.ended;
            rte_pause();
        }
    }
    return done;
}

tally drain(const entry& runner, unsigned thread, std::uint64_t work_ticks) noexcept {
    constexpr std::array loops{drain<method::pmd>, drain<method::spinlock>, drain<method::ethdev>,
                               drain<method::native>, drain<method::worker>};
    return loops[static_cast<std::size_t>(runner.port.how)](runner.port, thread, work_ticks);
}

/// The second thread. It spins between rounds, so that it starts with the first.
class partner {
public:
    explicit partner(std::uint64_t work_ticks)
        : thread_{[=, this](const std::stop_token& stop) {
              const eal_thread registered;
              place_thread(two_cores(), 1);
              while (!stop.stop_requested()) {
                  if (const entry* runner = task_) {
                      done_ = drain(*runner, 1, work_ticks);
                      task_ = nullptr;
                  }
                  rte_pause();
              }
          }} {}

    void start(const entry& runner) noexcept { task_ = &runner; }

    tally finish() noexcept {
        while (task_ != nullptr) {
            rte_pause();
        }
        return done_;
    }

private:
    /// Sequentially consistent: start() pairs with the thread's load, and its store with finish().
    alignas(128) std::atomic<const entry*> task_{nullptr};
    tally done_;
    std::jthread thread_;
};

double round(const entry& runner, std::optional<partner>& second, std::uint64_t work_ticks) {
    const std::uint32_t offered = runner.port.offer(frames);
    const std::uint64_t began = rte_rdtsc();
    if (runner.threads == 2) {
        second->start(runner);
    }
    const tally ours = drain(runner, 0, work_ticks);
    const tally theirs = runner.threads == 2 ? second->finish() : tally{};
    if (offered != frames || ours.packets + theirs.packets != frames) {
        throw std::runtime_error{"of " + std::to_string(frames) + " frames, the NIC took " +
                                 std::to_string(offered) + " and the threads " +
                                 std::to_string(ours.packets + theirs.packets)};
    }
    const auto ticks = static_cast<double>(std::max(ours.ended, theirs.ended) - began);
    return frames * 1e-6 * static_cast<double>(rte_get_tsc_hz()) / ticks;
}

}  // namespace

std::vector<rates> race(std::span<const entry> entries, std::int64_t work_ns) {
    const std::uint64_t work_ticks = work_ns * rte_get_tsc_hz() / 1'000'000'000;
    std::optional<partner> second;
    if (std::ranges::count(entries, 2, &entry::threads) > 0) {
        second.emplace(work_ticks);
    }
    std::vector<rates> all(entries.size());
    for (unsigned heat = 0; heat < heats; ++heat) {
        for (std::size_t i = 0; i < entries.size(); ++i) {
            rates these(warm_up + rounds);
            std::ranges::generate(these, [&] { return round(entries[i], second, work_ticks); });
            all[i].push_back(median({these.begin() + warm_up, these.end()}));
        }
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
