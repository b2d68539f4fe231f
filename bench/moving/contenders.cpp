// SPDX-License-Identifier: BSD-3-Clause
// Each takes bursts of up to 32, works on them, and then hands them to a stopwatch.
#include "bench/moving/contenders.hpp"

#include <rte_mbuf.h>

#include <tutti/error.hpp>
#include <tutti/worker.hpp>

#include "bench/event_device.hpp"
#include "bench/moving/stopwatch.hpp"
#include "bench/race.hpp"

namespace tutti::bench {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

using room = std::array<rte_mbuf*, burst_size>;

/// What a run needs before its NIC can be set up.
struct supplies {
    explicit supplies(const workload& offered)
        : per_packet{offered.work_ns}, packets{offered, pool.get()} {}

    const work per_packet;
    const packet_pool pool;
    const traffic packets;
};

/// One run of one contender.
class rig {
public:
    rig(const supplies& given, unsigned queue_count, const std::function<unsigned(arrival)>& steer)
        : per_packet{given.per_packet},
          nic{given.packets.on_nic(queue_count, steer)},
          played{given.packets.played()} {}

    /// With the table that a NIC starts with.
    explicit rig(const supplies& given, unsigned queue_count = threads)
        : rig{given, queue_count,
              [queue_count](arrival packet) { return packet.bucket % queue_count; }} {}

    /// Starts the traffic, and runs `body(thread)` on a CPU each until they return.
    template <class Body>
    latencies run(Body body) {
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
            watches[thread]->transmit(packets);
        }
    }

    [[nodiscard]] std::int64_t elapsed_ns() const noexcept { return now_ns() - began_ns_; }
    [[nodiscard]] bool exhausted() const noexcept {
        return std::ranges::all_of(queues, &rx_queue::exhausted);
    }

    const work per_packet;
    device nic;
    const std::span<rx_queue> queues = nic.rx_queues();
    const std::size_t played;
    const std::array<std::shared_ptr<stopwatch>, threads> watches{
        std::make_shared<stopwatch>(played), std::make_shared<stopwatch>(played)};

private:
    [[nodiscard]] latencies result() const {
        latencies all(played, INFINITY);
        for (const auto& watch : watches) {
            watch->copy_to(all);
        }
        return all;
    }

    std::int64_t began_ns_ = 0;
};

latencies tutti_team(const supplies& given, bool ordered) {
    rig r{given};
    std::array exits{tx_queue{r.watches[0]}, tx_queue{r.watches[1]}};
    destination out;
    out.queues = exits;
    out.exclusive = true;
    team both{{.sources = {&r.queues[0], &r.queues[1]},
               .destinations = {out},
               .threads = threads,
               .poll = {.policy = poll_policy::busy},
               .ordered = ordered}};
    return r.run([&](unsigned thread) {
        worker self{both, thread};
        while (const burst got = self.receive()) {
            r.per_packet.spend(got.packets.size());
            self.send(0, got.packets);
        }
    });
}

latencies queue_each(rig&& r) {
    return r.run([&](unsigned thread) {
        for (room mine; !r.queues[thread].exhausted();) {
            r.serve(thread, r.queues[thread].receive(mine).packets);
        }
    });
}

latencies rss(const supplies& given) {
    return queue_each(rig{given});
}

/// As RSS++ does, it rewrites the NIC's table. Packets that are already in a queue stay there.
latencies moving_buckets(const supplies& given, nanoseconds period) {
    const timetable table{given.packets, buckets, period};
    return queue_each(
        {given, threads, [&](arrival packet) { return table.at(packet.due_ns)[packet.bucket]; }});
}

/// As Open vSwitch does, it hands whole queues to other threads, with all that waits in them.
latencies moving_queues(const supplies& given, unsigned queues, nanoseconds period) {
    const timetable table{given.packets, queues, period};
    rig r{given, queues};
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
    event_port(rig& from, unsigned thread, std::uint8_t schedule, unsigned flow_ids, unsigned depth)
        : rig_{from}, thread_{thread}, schedule_{schedule}, flow_ids_{flow_ids}, depth_{depth} {}

    /// It flushes at once, or events would wait in the port's buffers for the next burst's work.
    /// Returns how many packets it took from the queue.
    std::int64_t inject() noexcept {
        std::int64_t taken = 0;
        if (unsent_.empty()) {
            const std::span packets = rig_.queues[thread_].receive(room_).packets;
            taken = std::ssize(packets);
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
        return taken;
    }

    std::int64_t serve() noexcept {
        std::array<rte_event, burst_size> events;
        const unsigned count = rte_event_dequeue_burst(0, thread_, events.data(), depth_, 0);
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
    const unsigned depth_;  // Of a dequeue.
    room room_;
    std::array<rte_event, burst_size> fresh_{};
    std::span<rte_event> unsent_;
};

latencies event_dsw(const supplies& given, std::uint8_t schedule, unsigned flow_ids,
                    unsigned depth) {
    rig r{given};
    const event_device device{"event_dsw0", schedule};
    if (!device.started) {
        throw device_error("event_dsw did not start; install DPDK's event drivers");
    }
    // A port is attended until every event is served, or a migration would stall. A thread that
    // is still injecting counts as more events than any run has. Relaxed: it pairs with nothing.
    constexpr std::int64_t injecting = INT32_MAX;
    std::atomic<std::int64_t> unserved{threads * injecting};
    return r.run([&](unsigned thread) {
        event_port port{r, thread, schedule, flow_ids, depth};
        std::int64_t change = -injecting;
        while (!r.queues[thread].exhausted()) {
            change += port.inject();
            change -= port.serve();
        }
        const std::int64_t give_up_ns = now_ns() + 1'000'000'000;  // What is left counts as lost.
        while (unserved.fetch_add(change, std::memory_order_relaxed) + change > 0 &&
               now_ns() < give_up_ns) {
            port.inject();
            change = -port.serve();
        }
    });
}

/// A trial of `run`, which takes its settings after the supplies.
template <class Run, class... Settings>
auto with(Run run, Settings... settings) {
    return [=](const workload& offered) {
        const supplies given{offered};
        std::vector<latencies> replays(offered.replays);
        std::ranges::generate(replays, [&] { return run(given, settings...); });
        return summary_of(replays);
    };
}

}  // namespace

trial measure_tutti(const workload& offered) {
    return with(tutti_team, false)(offered);
}

trial measure_rss(const workload& offered) {
    return with(rss)(offered);
}

/// event_dsw finds the flow to move among few flow ids sooner than among many. Its parallel
/// scheduling, like Tutti's help, does not keep a flow's order.
std::vector<contender> measured_contenders() {
    constexpr std::uint8_t atomic = RTE_SCHED_TYPE_ATOMIC;
    constexpr std::uint8_t parallel = RTE_SCHED_TYPE_PARALLEL;
    return {{"Tutti", family::tutti, measure_tutti},
            {"Tutti, ordered", family::tutti, with(tutti_team, true)},
            {"RSS", family::rss, measure_rss},
            {"RSS++, 100 ms", family::rss, with(moving_buckets, 100ms)},
            {"RSS++, 1 ms", family::rss, with(moving_buckets, 1ms)},
            {"OVS, 16 queues, 1 ms", family::ovs, with(moving_queues, 16, 1ms)},
            {"event_dsw, 16 flow ids", family::dsw_atomic, with(event_dsw, atomic, 16, 32)},
            {"event_dsw, 64 flow ids", family::dsw_atomic, with(event_dsw, atomic, 64, 32)},
            {"event_dsw, parallel", family::dsw_parallel, with(event_dsw, parallel, buckets, 8)}};
}

}  // namespace tutti::bench
