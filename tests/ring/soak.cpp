// SPDX-License-Identifier: BSD-3-Clause
// Usage: soak PACKETS THREADS...
// Receives PACKETS generated packets through the real rx_queue for each count of threads, and
// checks that each came once, under the right ticket, and that the pool is whole afterwards. It
// then passes a fifth as many through teams of 1 to 16 home queues, and through shards of each
// mode, where each flow must also be in order.
#include <array>
#include <atomic>
#include <bit>
#include <cinttypes>
#include <cstdio>
#include <deque>
#include <thread>
#include <vector>

#include <tutti/replay.hpp>

#include "apps/common/eal.hpp"
#include "apps/common/units.hpp"
#include "lib/base/clock.hpp"
#include "lib/stats/counter.hpp"
#include "tests/flow/flow_roll.hpp"
#include "tests/support/dpdk_test.hpp"

namespace tutti::test {
namespace {

/// One bit for each packet. Relaxed throughout: the threads are joined before it is read.
class roll {
public:
    explicit roll(std::uint64_t packets) : packets_{packets}, bits_(packets / 64 + 1) {}

    void enter(const batch& claim) noexcept {
        position expected = claim.ticket.first;
        for (const rte_mbuf* packet : claim.packets) {
            const std::uint64_t number = number_of(packet);
            const std::uint64_t bit = std::uint64_t{1} << number % 64;
            if (number != expected++ || number >= packets_) {
                misplaced.add_shared(1);
            } else if ((bits_[number / 64].fetch_or(bit, std::memory_order_relaxed) & bit) != 0) {
                repeated.add_shared(1);
            }
        }
    }

    [[nodiscard]] std::uint64_t missing() const noexcept {
        std::uint64_t count = packets_;
        for (const auto& word : bits_) {
            count -= std::popcount(word.load(std::memory_order_relaxed));
        }
        return count;
    }

    stats::counter repeated;
    stats::counter misplaced;

private:
    std::uint64_t packets_;
    std::vector<std::atomic<std::uint64_t>> bits_;
};

void drain(rx_queue queue, roll& seen, unsigned thread) {
    const eal_thread known;
    std::array<rte_mbuf*, 64> room;
    for (std::size_t turn = thread; !queue.exhausted(); ++turn) {
        const batch claim = queue.receive(std::span{room}.first(1 + turn % room.size()));
        seen.enter(claim);
        free_all(claim.packets);
        if (claim.packets.empty()) {
            std::this_thread::yield();
        }
    }
}

bool soak(std::uint64_t packets, unsigned threads) {
    const packet_pool pool{{.threads = threads}};
    roll seen{packets};
    const std::int64_t started_ns = now_ns();
    // A small ring, so that a descheduled thread falls many laps behind.
    device source =
        open_synth({.pattern = arrivals::constant},
                   {.pool = pool.get(), .slots = 256, .saturate = true, .count = packets});
    source.start();
    std::vector<std::jthread> workers;
    for (unsigned thread = 0; thread < threads; ++thread) {
        workers.emplace_back(drain, source.rx_queues()[0], std::ref(seen), thread);
    }
    workers.clear();
    source.stop();
    const testing::AssertionResult whole = is_whole(pool.get());
    std::printf("%u threads: %" PRIu64 " packets, %" PRIu64 " lost, %" PRIu64 " repeated, %" PRIu64
                " misplaced; %s; %.1f s\n",
                threads, packets, seen.missing(), seen.repeated.get(), seen.misplaced.get(),
                whole ? "the pool is whole" : whole.message(), (now_ns() - started_ns) / 1e9);
    std::fflush(stdout);
    return whole && seen.missing() + seen.repeated.get() + seen.misplaced.get() == 0;
}

/// Worker 0 stops for a while now and then, so its queues change hands.
bool soak_homes(std::uint64_t packets, unsigned threads, std::uint16_t queues) {
    const packet_pool pool{{.threads = threads}};
    std::deque<device> sources;
    std::deque<roll> seen;
    team_options options{.threads = threads};
    while (sources.size() < queues) {
        seen.emplace_back(packets / queues);
        sources.push_back(open_synth(
            {.pattern = arrivals::constant},
            {.pool = pool.get(), .slots = 256, .saturate = true, .count = packets / queues}));
        sources.back().start();
        options.sources.push_back(sources.back().rx_queues().data());
    }
    team all{options};
    all.launch([&](worker& self) {
        for (unsigned turn = 1; const burst got = self.receive(); ++turn) {
            seen[got.source].enter({got.packets, got.ticket});
            self.consume(got.packets);
            if (self.index() == 0 && turn % 256 == 0) {
                std::this_thread::sleep_for(std::chrono::milliseconds{1});
            }
        }
    });
    std::uint64_t faults = is_whole(pool.get()) ? 0 : 1;
    for (const roll& each : seen) {
        faults += each.missing() + each.repeated.get() + each.misplaced.get();
    }
    std::printf("%u threads, %u home queues: %" PRIu64 " packets, %" PRIu64 " by help; %" PRIu64
                " faults\n",
                threads, queues, all.counters().received, all.counters().helped, faults);
    std::fflush(stdout);
    return faults == 0;
}

bool soak_shards(std::uint64_t packets, unsigned threads, shard_mode mode) {
    constexpr unsigned flows = 1000;
    const packet_pool pool{{.threads = threads}};
    device source = open_synth({.pattern = arrivals::constant, .flows = flows},
                               {.pool = pool.get(), .saturate = true, .count = packets});
    source.start();
    team all{{.sources = {source.rx_queues().data()},
              .threads = threads,
              .by_flow = shard_options{.mode = mode, .depth = 512}}};
    flow_roll seen{all.shards(), flows, 1};
    all.launch([&](worker& self) {
        while (const burst got = self.receive()) {
            seen.enter(got);
            self.consume(got.packets);
        }
    });
    const std::string faults = seen.faults(packets) + is_whole(pool.get()).message();
    std::printf(
        "%u threads, %u %s shards: %" PRIu64 " packets; %s\n", threads, all.shards(),
        mode == shard_mode::pinned ? "pinned" : "balanced", packets,
        faults.empty() ? "each came once and in order, to one thread at a time" : faults.c_str());
    std::fflush(stdout);
    return faults.empty();
}

}  // namespace
}  // namespace tutti::test

int main(int argc, char** argv) try {
    using namespace tutti;
    if (argc < 3) {
        throw config_error("usage: soak PACKETS THREADS...");
    }
    const std::uint64_t packets = app::parse_count("PACKETS", argv[1], 1, 10'000'000'000);
    std::vector<unsigned> counts;
    for (int i = 2; i < argc; ++i) {
        counts.push_back(app::parse_count("THREADS", argv[i], 1, 64));
    }
    const app::eal eal{{}, 512U << 20U};
    bool passed = true;
    for (const unsigned threads : counts) {
        passed = test::soak(packets, threads) && passed;
        for (const std::uint16_t queues : {1, 2, 5, 16}) {
            passed = test::soak_homes(packets / 5 + queues, threads, queues) && passed;
        }
        for (const shard_mode mode : {shard_mode::balanced, shard_mode::pinned}) {
            passed = test::soak_shards(packets / 5 + 1, threads, mode) && passed;
        }
    }
    return passed ? 0 : 1;
} catch (const std::exception& error) {
    std::fprintf(stderr, "soak: %s\n", error.what());
    return 2;
}
