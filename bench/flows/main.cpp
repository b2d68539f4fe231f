// SPDX-License-Identifier: BSD-3-Clause
// Shards beside other ways of giving each flow one thread at a time, on two threads. Traffic 0 to 3
// is even, in a tunnel, two heavy flows, and Zipf. `reordered` counts packets that came late, and
// `line_ns` says how far apart the cores were. On two queues, `crossed` is the share of the packets
// that were served away from their queue's home.
#include <rte_ring.h>

#include <tutti/worker.hpp>

#include "bench/flows/rig.hpp"

namespace tutti::bench {
namespace {

using room = std::array<rte_mbuf*, burst>;

/// `Tuned` gives it what the peers have: the NIC's hash, and bursts of up to 128.
template <shard_mode Mode, bool Tuned, unsigned Queues = 1>
void tutti_shards(benchmark::State& state) {
    rig r{state, Queues};
    std::vector<rx_queue*> sources;
    for (rx_queue& queue : r.source.rx_queues()) {
        sources.push_back(&queue);
    }
    shard_options by_flow{.mode = Mode};
    if (Tuned && r.synth.tunnel == synth_tunnel::none) {
        by_flow.hash = [](const rte_mbuf* packet, unsigned /*source*/) { return packet->hash.rss; };
    }
    team both{{.sources = sources,
               .threads = 2,
               .poll = {.policy = poll_policy::busy},
               .burst = Tuned ? 4 * burst : burst,
               .by_flow = by_flow,
               .drain = {}}};
    std::array<double, 2> crossed{};
    r.race_two([&](unsigned thread) {
        worker self{both, thread};
        std::int64_t done = 0;
        while (running()) {
            const tutti::burst got = self.receive();
            crossed[thread] += got.source != thread ? std::ssize(got.packets) : 0;
            done += r.handle(got.packets);
        }
        both.stop();
        return done;
    });
    if (Queues > 1) {
        state.counters["crossed"] = (crossed[0] + crossed[1]) / both.counters().received;
    }
}

std::int64_t drain_alone(rig& r, rx_queue& queue) {
    std::int64_t done = 0;
    for (room mine; running();) {
        done += r.handle(queue.receive(mine).packets);
    }
    return done;
}

void one_thread(benchmark::State& state) {
    rig r{state};
    race(state, 1, [&](unsigned) { return drain_alone(r, r.queue); });
}

/// The generator keeps both queues full, so this is the rate at which the busier one would fill.
void rss(benchmark::State& state) {
    rig r{state, 2};
    std::array<double, 2> shares{};
    for (unsigned flow = 0; flow < flow_count; ++flow) {
        shares[r.synth.tunnel == synth_tunnel::none ? flow % 2 : 0] += r.synth.weights[flow];
    }
    std::array<double, 2> offered{};
    r.race_two([&](unsigned thread) {
        const auto done = static_cast<double>(drain_alone(r, r.source.rx_queues()[thread]));
        offered[thread] =
            shares[thread] > 0 ? done * (shares[0] + shares[1]) / shares[thread] : INFINITY;
        return 0;
    });
    state.SetItemsProcessed(std::llround(std::min(offered[0], offered[1])));
}

/// Exclusive, but not in order. The work is done under the lock, in runs of one packet.
void lock_for_each_flow(benchmark::State& state) {
    rig r{state};
    r.race_two([&](unsigned) {
        std::int64_t done = 0;
        for (room mine; running();) {
            const std::span packets = r.queue.receive(mine).packets;
            for (const rte_mbuf* packet : packets) {
                rte_prefetch0(&r.flow_of(packet));
            }
            for (const rte_mbuf* packet : packets) {
                rig::flow_state& flow = r.flow_of(packet);
                rte_spinlock_lock(&flow.lock);
                r.update(flow, packet);
                r.per_packet.spend(1);
                rte_spinlock_unlock(&flow.lock);
            }
            rte_pktmbuf_free_bulk(packets.data(), packets.size());
            done += std::ssize(packets);
        }
        return done;
    });
}

/// Thread 0 receives and hashes, and passes flows to thread 1 through a ring. With `Helps` it keeps
/// as many as even traffic leaves it time for, which a user with two cores would arrange.
template <bool Helps>
void dispatcher(benchmark::State& state) {
    rig r{state};
    constexpr unsigned buckets = 64;
    const double dispatch_ns = r.synth.tunnel == synth_tunnel::none ? 10 : 25;
    const double kept = Helps ? buckets * (1 - dispatch_ns / state.range(1)) / 2 : 0;
    rte_ring* ring = rte_ring_create("flows", 2048, 0, RING_F_SP_ENQ | RING_F_SC_DEQ);
    r.race_two([&](unsigned thread) {
        std::array<rte_mbuf*, 4 * burst> all;
        std::array<rte_mbuf*, 4 * burst> theirs;
        std::int64_t done = 0;
        while (thread == 0 && running()) {
            std::size_t own = 0;
            std::size_t passed = 0;
            const std::size_t fit = std::min<std::size_t>(all.size(), rte_ring_free_count(ring));
            for (rte_mbuf* packet : r.queue.receive({all.data(), fit}).packets) {
                const bool keeps = r.hash_of(packet) % buckets + 0.5 < kept;
                all[own] = theirs[passed] = packet;
                own += keeps ? 1 : 0;
                passed += keeps ? 0 : 1;
            }
            rte_ring_enqueue_burst(ring, reinterpret_cast<void**>(theirs.data()), passed, nullptr);
            done += r.handle({all.data(), own});
        }
        while (running()) {
            const std::span packets{
                all.data(),
                rte_ring_dequeue_burst(ring, reinterpret_cast<void**>(all.data()), burst, nullptr)};
            std::ranges::for_each(packets, rte_mbuf_prefetch_part1);
            done += r.handle(packets);
        }
        return done;
    });
    rte_ring_free(ring);
}

/// The generator keeps both queues full, which would hide a skew between them.
void rss_cases(benchmark::internal::Benchmark* contender) {
    contender->Apply(one_race)
        ->ArgNames({"traffic", "work_ns"})
        ->ArgsProduct({{even, tunnel}, {100, 1000}});
}

using enum shard_mode;
BENCHMARK(tutti_shards<balanced, false>)->Name("tutti_balanced")->Apply(flow_cases);
BENCHMARK(tutti_shards<pinned, false>)->Name("tutti_pinned")->Apply(flow_cases);
BENCHMARK(tutti_shards<balanced, true>)->Name("tutti_balanced_tuned")->Apply(flow_cases);
BENCHMARK(tutti_shards<pinned, true>)->Name("tutti_pinned_tuned")->Apply(flow_cases);
BENCHMARK(tutti_shards<balanced, false, 2>)->Name("tutti_balanced_on_rss")->Apply(rss_cases);
BENCHMARK(tutti_shards<pinned, false, 2>)->Name("tutti_pinned_on_rss")->Apply(rss_cases);
BENCHMARK(one_thread)->Apply(flow_cases);
BENCHMARK(rss)->Apply(flow_cases);
BENCHMARK(lock_for_each_flow)->Apply(flow_cases);
BENCHMARK(dispatcher<false>)->Name("dispatcher")->Apply(flow_cases);
BENCHMARK(dispatcher<true>)->Name("dispatcher_helping")->Apply(flow_cases);

}  // namespace
}  // namespace tutti::bench

int main(int argc, char** argv) {
    return tutti::bench::run_all(argc, argv);
}
