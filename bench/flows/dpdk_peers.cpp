// SPDX-License-Identifier: BSD-3-Clause
// DPDK's own ways of giving each flow one thread at a time, in order.
#include <string>

#include <rte_distributor.h>

#include "bench/event_device.hpp"
#include "bench/flows/rig.hpp"

namespace tutti::bench {
namespace {

/// Order needs one producer.
class injector {
public:
    injector(rig& from, std::uint32_t flow_ids) : rig_{from}, flow_mask_{flow_ids - 1} {}

    /// False if the device has all that it will take.
    bool inject() noexcept {
        if (unsent_.empty()) {
            std::array<rte_mbuf*, most_events> room;
            const std::span packets = rig_.queue.receive(room).packets;
            unsent_ = std::span{events_}.first(packets.size());
            for (std::size_t i = 0; i < packets.size(); ++i) {
                unsent_[i].flow_id = rig_.hash_of(packets[i]) & flow_mask_;
                unsent_[i].sched_type = RTE_SCHED_TYPE_ATOMIC;
                unsent_[i].mbuf = packets[i];
            }
        }
        unsent_ =
            unsent_.subspan(rte_event_enqueue_new_burst(0, 0, unsent_.data(), unsent_.size()));
        return unsent_.empty();
    }

private:
    rig& rig_;
    const std::uint32_t flow_mask_;
    std::array<rte_event, most_events> events_{};
    std::span<rte_event> unsent_;
};

std::int64_t serve_port(rig& r, unsigned port, unsigned most) noexcept {
    std::array<rte_event, most_events> events;
    std::array<rte_mbuf*, most_events> packets;
    const unsigned count = rte_event_dequeue_burst(0, port, events.data(), most, 0);
    for (unsigned i = 0; i < count; ++i) {
        rte_prefetch0(packets[i] = events[i].mbuf);
    }
    return r.handle({packets.data(), count});
}

/// The best of a sweep, which also tried other limits in flight and event_sw's own arguments.
struct event_tuning {
    const char* device;
    std::uint32_t flow_ids;
    unsigned dequeue;
};

/// Both threads work. Thread 0 also receives, and runs the scheduler if there is one, so no core is
/// set aside.
void race_events(benchmark::State& state, const event_tuning& tuning) {
    rig r{state};
    const event_device device{tuning.device};
    if (!device.started) {
        return state.SkipWithError("the event device did not start");
    }
    r.race_two([&](unsigned thread) {
        std::int64_t done = 0;
        for (injector in{r, tuning.flow_ids}; thread == 0 && running();) {
            for (unsigned turn = 0; turn < 2 && in.inject(); ++turn) {
            }
            if (device.scheduler) {
                rte_service_run_iter_on_app_lcore(*device.scheduler, 0);
            }
            done += serve_port(r, 0, tuning.dequeue);
        }
        while (running()) {
            done += serve_port(r, 1, tuning.dequeue);
        }
        return done;
    });
}

void dpdk_event_sw(benchmark::State& state) {
    race_events(state, {.device = "event_sw0", .flow_ids = 1024, .dequeue = burst});
}

/// With fewer ids, it needs fewer migrations to even out the load.
void dpdk_event_dsw(benchmark::State& state) {
    race_events(state, {.device = "event_dsw0", .flow_ids = 64, .dequeue = most_events});
}

/// Thread 0 distributes by tag, and thread 1 works. The first cannot also work: its call waits for
/// every worker that has packets due.
void dpdk_distributor(benchmark::State& state) {
    rig r{state};
    static unsigned runs = 0;  // A distributor cannot be freed, nor its name used again.
    const std::string name = "flows" + std::to_string(runs++);
    rte_distributor* tags = rte_distributor_create(name.c_str(), 0, 1, RTE_DIST_ALG_BURST);
    std::atomic<bool> worker_left{false};  // Pairs with nothing: it carries no data.
    const auto distribute = [&](std::span<rte_mbuf*> room) {
        const std::span packets = r.queue.receive(room).packets;
        for (rte_mbuf* packet : packets) {
            packet->hash.usr = r.hash_of(packet);
        }
        // It takes none until the worker is there.
        const std::span left =
            packets.subspan(rte_distributor_process(tags, packets.data(), packets.size()));
        rte_pktmbuf_free_bulk(left.data(), left.size());
    };
    r.race_two([&](unsigned thread) {
        std::array<rte_mbuf*, 2 * burst> room;
        std::int64_t done = 0;
        while (thread == 0 && !worker_left) {
            distribute({room.data(), running() ? room.size() : 0});
        }
        while (running()) {
            done += r.handle(
                std::span{room}.first(rte_distributor_get_pkt(tags, 0, room.data(), nullptr, 0)));
        }
        if (thread == 1) {
            rte_distributor_return_pkt(tags, 0, nullptr, 0);
            worker_left = true;
        }
        return done;
    });
}

BENCHMARK(dpdk_event_sw)->Apply(flow_cases);
BENCHMARK(dpdk_event_dsw)->Apply(flow_cases);
BENCHMARK(dpdk_distributor)->Apply(flow_cases);

}  // namespace
}  // namespace tutti::bench
