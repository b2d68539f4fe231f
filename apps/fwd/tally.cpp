// SPDX-License-Identifier: BSD-3-Clause
#include "apps/fwd/tally.hpp"

#include "apps/common/clock.hpp"

namespace tutti::fwd {
namespace {

void add_port(tally& sum, port& each) {
    for (const rx_queue& queue : each.device.rx_queues()) {
        const rx_counters rx = queue.counters();
        sum.offered += rx.received + rx.dropped();
        sum.dropped["ring_full"] += rx.ring_full;
        sum.dropped["oversize"] += rx.oversize;
        sum.dropped["unsupported"] += rx.unsupported;
        sum.dropped["no_buffer"] += rx.no_buffer;
        sum.dropped["bad_frame"] += rx.bad_frame;
        sum.dropped["stopped"] += rx.stopped;
    }
    sum.dropped["tx_rejected"] += 0;
    for (const tx_queue& queue : each.device.tx_queues()) {
        const tx_counters tx = queue.counters();
        sum.forwarded += tx.sent;
        sum.dropped["tx_rejected"] += tx.rejected;
        sum.dropped["tx_full"] += tx.discarded;
    }
}

/// Counters are read one after another while they move, so a live one can seem to step back.
std::uint64_t gain(std::uint64_t later, std::uint64_t earlier) {
    return later - std::min(later, earlier);
}

}  // namespace

port_counts port_counts::of(port& each) {
    port_counts sum;
    for (const rx_queue& queue : each.device.rx_queues()) {
        const rx_counters rx = queue.counters();
        sum.received += rx.received;
        sum.dropped += rx.dropped();
    }
    for (const tx_queue& queue : each.device.tx_queues()) {
        const tx_counters tx = queue.counters();
        sum.sent += tx.sent;
        sum.unsent += tx.rejected + tx.discarded;
    }
    return sum;
}

tally tally::take(forwarder& run) {
    const team_counters teams = run.threads().counters();
    tally sum{.wall_ns = app::clock_ns(),
              .process_cpu_ns = app::clock_ns(CLOCK_PROCESS_CPUTIME_ID),
              .received = teams.received,
              .helped = teams.helped,
              .forwarded = run.devices.exits().front() == nullptr ? teams.sent : 0,
              .reordered = run.reordered(),
              .dropped = {{"tx_full", teams.tx_full},
                          {"by_handler", teams.consumed},
                          {"no_buffer", teams.no_buffer}},
              .latency = run.latency->totals(),
              .polling = run.threads().status()};
    for (unsigned thread = 0; thread < run.places.threads; ++thread) {
        sum.threads.push_back(run.threads().packets_of(thread));
    }
    for (std::size_t cause = 0; run.devices.router() && cause < l3::drop_names.size(); ++cause) {
        for (const thread_counts& thread : run.counts) {
            sum.dropped[l3::drop_names[cause]] +=
                thread.not_routed[cause].load(std::memory_order_relaxed);
        }
    }
    if (run.wanted.by_flow) {
        sum.dropped["shard_full"] = teams.shard_full;
        sum.dropped["stopped"] = teams.stopped;
    }
    for (port& each : run.devices.ports()) {
        add_port(sum, each);
    }
    return sum;
}

tally tally::since(const tally& earlier) const {
    tally step = *this;
    step.wall_ns = std::max<std::int64_t>(wall_ns - earlier.wall_ns, 1);
    step.process_cpu_ns -= earlier.process_cpu_ns;
    for (const auto count : {&tally::offered, &tally::received, &tally::helped, &tally::forwarded,
                             &tally::reordered}) {
        step.*count = gain(this->*count, earlier.*count);
    }
    for (const auto& [cause, count] : earlier.dropped) {
        step.dropped[cause] = gain(step.dropped[cause], count);
    }
    for (std::size_t i = 0; i < earlier.threads.size(); ++i) {
        step.threads[i].received -= earlier.threads[i].received;
        step.threads[i].helped -= earlier.threads[i].helped;
    }
    step.latency = {latency.packets - earlier.latency.packets,
                    latency.sum_ns - earlier.latency.sum_ns};
    step.polling.wakeups -= earlier.polling.wakeups;
    return step;
}

std::uint64_t tally::all_dropped() const {
    std::uint64_t sum = 0;
    for (const auto& [cause, count] : dropped) {
        sum += count;
    }
    return sum;
}

}  // namespace tutti::fwd
