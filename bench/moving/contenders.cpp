// SPDX-License-Identifier: BSD-3-Clause
// Each takes bursts of up to 32, works on them, and then records their latency and frees them.
#include "bench/moving/contenders.hpp"

#include <rte_mbuf.h>

#include <tutti/error.hpp>
#include <tutti/worker.hpp>

#include "bench/event_device.hpp"
#include "bench/race.hpp"

namespace tutti::bench {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

constexpr unsigned burst_size = 32;
using room = std::array<rte_mbuf*, burst_size>;

/// One run of one contender.
class rig {
public:
    rig(const traffic& offered, std::int64_t work_ns, unsigned queue_count,
        const std::function<unsigned(arrival)>& steer)
        : per_packet{work_ns}, nic{offered.on_nic(queue_count, steer, pool.get())} {}

    /// With the table that a NIC starts with.
    rig(const traffic& offered, std::int64_t work_ns, unsigned queue_count = threads)
        : rig{offered, work_ns, queue_count,
              [queue_count](arrival packet) { return packet.bucket % queue_count; }} {}

    /// Starts the traffic, and runs `body(thread)` on a CPU each until they return.
    template <class Body>
    trial run(Body body) {
        const placement places = plan_placement({.threads = threads, .pin = true});
        nic.start();
        began_ns_ = now_ns();
        std::vector<std::jthread> running(threads);
        for (unsigned thread = 0; thread < threads; ++thread) {
            running[thread] = std::jthread{[&, thread] {
                const eal_thread registered;
                place_thread(places, thread);
                body(thread);
            }};
        }
        running.clear();
        return result();
    }

    void serve(unsigned thread, std::span<rte_mbuf*> packets) noexcept {
        if (!packets.empty()) {
            per_packet.spend(packets.size());
            probes_[thread].record(packets);
            rte_pktmbuf_free_bulk(packets.data(), packets.size());
        }
    }

    [[nodiscard]] std::int64_t elapsed_ns() const noexcept { return now_ns() - began_ns_; }
    [[nodiscard]] bool exhausted() const noexcept {
        return std::ranges::all_of(queues, &rx_queue::exhausted);
    }

    const work per_packet;
    const packet_pool pool;
    device nic;
    const std::span<rx_queue> queues = nic.rx_queues();
    const std::shared_ptr<latency_meter> latency = std::make_shared<latency_meter>();

private:
    trial result() {
        const auto served = static_cast<double>(latency->totals().packets);
        double offered = 0;
        for (const rx_queue& queue : queues) {
            offered += static_cast<double>(queue.counters().received + queue.counters().dropped());
        }
        return {latency->summary().value_or(latency_summary{}), 100 * (1 - served / offered)};
    }

    std::array<latency_meter::probe, threads> probes_{latency->add_probe(), latency->add_probe()};
    std::int64_t began_ns_ = 0;
};

trial tutti_team(const traffic& offered, std::int64_t work_ns, bool ordered) {
    rig r{offered, work_ns};
    team both{{.sources = {&r.queues[0], &r.queues[1]},
               .destinations = {destination{}},
               .threads = threads,
               .poll = {.policy = poll_policy::busy},
               .ordered = ordered,
               .latency = r.latency}};
    return r.run([&](unsigned thread) {
        worker self{both, thread};
        while (const burst got = self.receive()) {
            r.per_packet.spend(got.packets.size());
            self.send(0, got.packets);
        }
    });
}

trial queue_each(rig&& r) {
    return r.run([&](unsigned thread) {
        for (room mine; !r.queues[thread].exhausted();) {
            r.serve(thread, r.queues[thread].receive(mine).packets);
        }
    });
}

trial rss(const traffic& offered, std::int64_t work_ns) {
    return queue_each({offered, work_ns});
}

/// As RSS++ does, it rewrites the NIC's table. Packets that are already in a queue stay there.
trial moving_buckets(const traffic& offered, std::int64_t work_ns, nanoseconds period) {
    const timetable table{offered, buckets, period};
    return queue_each({offered, work_ns, threads,
                       [&](arrival packet) { return table.at(packet.due_ns)[packet.bucket]; }});
}

/// As Open vSwitch does, it hands whole queues to other threads, with all that waits in them.
trial moving_queues(const traffic& offered, std::int64_t work_ns, unsigned queues,
                    nanoseconds period) {
    const timetable table{offered, queues, period};
    rig r{offered, work_ns, queues};
    return r.run([&](unsigned thread) {
        for (room mine; !r.exhausted();) {
            const std::vector<std::uint8_t>& owners = table.at(r.elapsed_ns());
            for (unsigned queue = 0; queue < queues; ++queue) {
                if (owners[queue] == thread) {
                    r.serve(thread, r.queues[queue].receive(mine).packets);
                }
            }
        }
    });
}

/// One thread's use of the event device. It feeds it from its own RSS queue, and serves its port.
class event_port {
public:
    event_port(rig& from, unsigned thread, std::uint8_t schedule, unsigned flow_ids)
        : rig_{from}, thread_{thread}, schedule_{schedule}, flow_ids_{flow_ids} {}

    /// It flushes at once, or events would wait in the port's buffers for the next burst's work.
    void inject() noexcept {
        if (unsent_.empty()) {
            const std::span packets = rig_.queues[thread_].receive(room_).packets;
            unsent_ = std::span{fresh_}.first(packets.size());
            for (std::size_t i = 0; i < packets.size(); ++i) {
                unsent_[i].flow_id = packets[i]->hash.rss % flow_ids_;
                unsent_[i].sched_type = schedule_;
                unsent_[i].mbuf = packets[i];
            }
        }
        if (!unsent_.empty()) {
            unsent_ = unsent_.subspan(
                rte_event_enqueue_new_burst(0, thread_, unsent_.data(), unsent_.size()));
            rte_event_maintain(0, thread_, RTE_EVENT_DEV_MAINT_OP_FLUSH);
        }
    }

    std::size_t serve() noexcept {
        std::array<rte_event, burst_size> events;
        const unsigned count = rte_event_dequeue_burst(0, thread_, events.data(), burst_size, 0);
        for (unsigned i = 0; i < count; ++i) {
            rte_prefetch0(room_[i] = events[i].mbuf);
        }
        rig_.serve(thread_, std::span{room_}.first(count));
        return count;
    }

private:
    rig& rig_;
    const unsigned thread_;
    const std::uint8_t schedule_;
    const unsigned flow_ids_;
    room room_;
    std::array<rte_event, burst_size> fresh_{};
    std::span<rte_event> unsent_;
};

trial event_dsw(const traffic& offered, std::int64_t work_ns, std::uint8_t schedule,
                unsigned flow_ids) {
    rig r{offered, work_ns};
    const event_device device{"event_dsw0", schedule};
    if (!device.started) {
        throw device_error("event_dsw did not start; install DPDK's event drivers");
    }
    return r.run([&](unsigned thread) {
        // A port must be attended until the other has finished too, or a migration would stall.
        constexpr std::int64_t linger_ns = 10'000'000;
        event_port port{r, thread, schedule, flow_ids};
        for (std::int64_t until_ns = INT64_MAX; until_ns == INT64_MAX || now_ns() < until_ns;) {
            port.inject();
            if (port.serve() > 0) {
                until_ns = INT64_MAX;
            } else if (until_ns == INT64_MAX && r.exhausted()) {
                until_ns = now_ns() + linger_ns;
            }
        }
    });
}

/// `run`, with its settings after the traffic and the work.
template <class Run, class... Settings>
auto with(Run run, Settings... settings) {
    return [=](const traffic& offered, std::int64_t work_ns) {
        return run(offered, work_ns, settings...);
    };
}

}  // namespace

std::vector<contender> contenders() {
    using enum family;
    constexpr std::uint8_t atomic = RTE_SCHED_TYPE_ATOMIC;
    constexpr std::uint8_t parallel = RTE_SCHED_TYPE_PARALLEL;
    return {{"Tutti", tutti, with(tutti_team, false)},
            {"Tutti, ordered", tutti, with(tutti_team, true)},
            {"RSS", steering, rss},
            {"RSS++, 100 ms", steering, with(moving_buckets, 100ms)},
            {"RSS++, 10 ms", steering, with(moving_buckets, 10ms)},
            {"RSS++, 1 ms", steering, with(moving_buckets, 1ms)},
            {"OVS, 8 queues, 1 ms", steering, with(moving_queues, 8, 1ms)},
            {"OVS, 16 queues, 1 ms", steering, with(moving_queues, 16, 1ms)},
            {"event_dsw, 64 flow ids", dsw_atomic, with(event_dsw, atomic, 64)},
            {"event_dsw, 512 flow ids", dsw_atomic, with(event_dsw, atomic, buckets)},
            {"event_dsw, parallel", dsw_parallel, with(event_dsw, parallel, buckets)}};
}

}  // namespace tutti::bench
