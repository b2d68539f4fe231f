// SPDX-License-Identifier: BSD-3-Clause
// The shared queue beside DPDK's own ways of spreading one queue over two threads: rte_distributor,
// the software event device, and rte_reorder.
//
// All receive from the same saturated generator, and free what they would transmit. A contender
// that promises order fails its run if it breaks it.
#include <array>
#include <memory>

#include <rte_distributor.h>
#include <rte_mbuf.h>
#include <rte_reorder.h>
#include <rte_ring.h>

#include <tutti/replay.hpp>
#include <tutti/sequencer.hpp>

#include "bench/event_pipeline.hpp"
#include "bench/race.hpp"
#include "drivers/replay/synth_feed.hpp"

namespace tutti::bench {
namespace {

constexpr unsigned burst = 32;
constexpr unsigned in_flight = 1024;
using room = std::array<rte_mbuf*, burst>;

/// A fresh pool for each run, so that what a pipeline still holds at the end goes with it.
struct rig {
    explicit rig(benchmark::State& run) : state{run}, per_packet{run.range(0)} { source.start(); }

    ~rig() {
        if (disordered) {
            state.SkipWithError("packets left out of order");
        }
    }

    /// One thread at a time.
    void send_in_order(std::span<rte_mbuf*> packets) noexcept {
        for (const rte_mbuf* packet : packets) {
            std::uint64_t number = 0;
            std::memcpy(
                &number,
                rte_pktmbuf_mtod_offset(packet, const char*, replay::synth_feed::payload_offset),
                8);
            disordered |= rte_be_to_cpu_64(number) != sent++;
        }
        rte_pktmbuf_free_bulk(packets.data(), packets.size());
    }

    benchmark::State& state;
    const work per_packet;
    packet_pool pool;
    device source = open_synth({arrivals::constant}, {.pool = pool.get(), .saturate = true});
    rx_queue& queue = source.rx_queues()[0];
    alignas(128) std::uint64_t sent = 0;
    bool disordered = false;
};

void tutti_shared(benchmark::State& state) {
    rig r{state};
    race(state, 2, [&](unsigned) {
        std::int64_t done = 0;
        for (room mine; running();) {
            const std::span packets = r.queue.receive(mine).packets;
            r.per_packet.spend(packets.size());
            rte_pktmbuf_free_bulk(packets.data(), packets.size());
            done += static_cast<std::int64_t>(packets.size());
        }
        return done;
    });
}

void tutti_ordered(benchmark::State& state) {
    rig r{state};
    sequencer order{
        r.queue, [&](std::span<rte_mbuf*> packets) { r.send_in_order(packets); }, {in_flight}};
    race(state, 2, [&](unsigned) {
        std::int64_t done = 0;
        for (room mine; running();) {
            const batch claim = order.receive(mine);
            r.per_packet.spend(claim.packets.size());
            order.submit(claim.ticket, claim.packets);
            done += static_cast<std::int64_t>(claim.packets.size());
        }
        return done;
    });
}

/// Thread 0 receives, reorders and sends, and thread 1 works. `Helps` makes thread 0 work between
/// times too, which DPDK's packet_ordering example does not do, but a user with two cores might.
template <bool Helps>
void dpdk_reorder(benchmark::State& state) {
    rig r{state};
    rte_ring* to_work =
        rte_ring_create("work", 2 * in_flight, 0, RING_F_SP_ENQ | (Helps ? 0 : RING_F_SC_DEQ));
    rte_ring* to_send =
        rte_ring_create("send", 2 * in_flight, 0, RING_F_SC_DEQ | (Helps ? 0 : RING_F_SP_ENQ));
    rte_reorder_buffer* reorder = rte_reorder_create("order", 0, 2 * in_flight);
    const auto slots = [](room& packets) { return reinterpret_cast<void**>(packets.data()); };
    const auto work_once = [&](room& mine) {
        const unsigned count = rte_ring_dequeue_burst(to_work, slots(mine), burst, nullptr);
        r.per_packet.spend(count);
        rte_ring_enqueue_burst(to_send, slots(mine), count, nullptr);
    };
    race(state, 2, [&](unsigned thread) {
        room mine;
        for (std::uint32_t numbered = 0; thread == 0 && running();) {
            while (numbered - r.sent + burst <= in_flight) {
                const std::span packets = r.queue.receive(mine).packets;
                for (rte_mbuf* packet : packets) {
                    *rte_reorder_seqn(packet) = numbered++;
                }
                // The buffer takes its first packet as the oldest, so that one skips the workers.
                rte_ring_enqueue_burst(numbered == packets.size() ? to_send : to_work, slots(mine),
                                       packets.size(), nullptr);
            }
            while (const unsigned count =
                       rte_ring_dequeue_burst(to_send, slots(mine), burst, nullptr)) {
                std::for_each_n(mine.begin(), count,
                                [&](rte_mbuf* p) { rte_reorder_insert(reorder, p); });
            }
            while (const unsigned count = rte_reorder_drain(reorder, mine.data(), burst)) {
                r.send_in_order({mine.data(), count});
            }
            if (Helps) {
                work_once(mine);
            }
        }
        while (running()) {
            work_once(mine);
        }
        return thread == 0 ? static_cast<std::int64_t>(r.sent) : 0;
    });
    rte_reorder_free(reorder);
    rte_ring_free(to_work);
    rte_ring_free(to_send);
}

/// Thread 0 distributes, and thread 1 works and sends.
void dpdk_distributor(benchmark::State& state) {
    rig r{state};
    static unsigned made = 0;  // A distributor cannot be freed, nor its name used again.
    rte_distributor* distributor = rte_distributor_create(
        ("bench" + std::to_string(made++)).c_str(), 0, 1, RTE_DIST_ALG_BURST);
    std::atomic<bool> working{true};  // Pairs with nothing: it carries no data.
    race(state, 2, [&](unsigned thread) {
        room mine;
        std::int64_t done = 0;
        while (thread == 0 && working) {
            const std::size_t count = running() ? r.queue.receive(mine).packets.size() : 0;
            const int taken = rte_distributor_process(distributor, mine.data(), count);
            rte_pktmbuf_free_bulk(mine.data() + taken,
                                  count - taken);  // Until the worker is there.
        }
        if (thread == 1) {
            for (int count = 0; running(); done += count) {
                count = rte_distributor_get_pkt(distributor, 0, mine.data(), nullptr, 0);
                r.per_packet.spend(count);
                rte_pktmbuf_free_bulk(mine.data(), count);
            }
            rte_distributor_return_pkt(distributor, 0, nullptr, 0);
            working = false;
        }
        return done;
    });
}

template <bool Ordered>
void dpdk_event_sw(benchmark::State& state) {
    rig r{state};
    event_pipeline pipeline{{.ordered = Ordered}};
    if (!pipeline.started()) {
        return state.SkipWithError("the software event device did not start");
    }
    race(state, 2, [&](unsigned thread) {
        return pipeline.run(
            thread, [&](auto mine) { return r.queue.receive(mine).packets; },
            [&](auto packets) { r.per_packet.spend(packets.size()); },
            [&](auto packets) { r.send_in_order(packets); });
    });
}

void cases(benchmark::internal::Benchmark* contender) {
    contender->Apply(one_race)->ArgName("work_ns")->Arg(0)->Arg(100)->Arg(1000);
}

BENCHMARK(tutti_shared)->Apply(cases);
BENCHMARK(dpdk_distributor)->Apply(cases);
BENCHMARK(dpdk_event_sw<false>)->Name("dpdk_event_sw")->Apply(cases);
BENCHMARK(tutti_ordered)->Apply(cases);
BENCHMARK(dpdk_event_sw<true>)->Name("dpdk_event_sw_ordered")->Apply(cases);
BENCHMARK(dpdk_reorder<false>)->Name("dpdk_reorder_pipeline")->Apply(cases);
BENCHMARK(dpdk_reorder<true>)->Name("dpdk_reorder_helping")->Apply(cases);

}  // namespace
}  // namespace tutti::bench

int main(int argc, char** argv) {
    return tutti::bench::run_all(argc, argv);
}
