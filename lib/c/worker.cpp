// SPDX-License-Identifier: BSD-3-Clause
// The C calls for teams and workers.
#include <tutti/worker.hpp>

#include <utility>

#include <rte_mbuf.h>

#include "lib/c/skin.hpp"

using namespace tutti;
using namespace tutti::c;

struct tutti_worker {
    std::unique_ptr<worker> owned;  // Unless a launch made the worker.
    worker& self = *owned;
    tutti_burst last{};
};

namespace {

destination destination_of(const tutti_destination* theirs) {
    const tutti_destination c = read_options(theirs);
    if (c.queue != nullptr && c.device != nullptr) {
        throw config_error("a destination has both a `queue` and a `device`; leave one NULL");
    }
    destination to = c.queue != nullptr    ? destination{*object(c.queue)}
                     : c.device != nullptr ? destination{*object(c.device)}
                                           : destination{};
    set_if_given(to.patience, time_of(c.patience_ns));
    to.exclusive = c.exclusive != 0;
    return to;
}

std::vector<destination> destinations_of(const tutti_team_options& c) {
    std::vector<destination> all;
    for (const auto& each : array_of(c.destinations, c.destination_count, "destinations")) {
        all.push_back(destination_of(&each));
    }
    return all;
}

packet_step step_of(tutti_step_fn step, void* argument) {
    if (step == nullptr) {
        return {};
    }
    return [=](unsigned source, std::span<rte_mbuf*> packets) {
        step(source, packets.data(), packets.size(), argument);
    };
}

team_options options_of(const tutti_team_options& c) {
    require_known(c.flags, 2 * TUTTI_TEAM_NO_STAND_ASIDE - 1, "team");
    team_options options{.destinations = destinations_of(c),
                         .threads = c.threads,
                         .cpus = cpus_of(c),
                         .poll = c::options_of(c.poll),
                         .ordered = (c.flags & TUTTI_TEAM_ORDERED) != 0,
                         .admit = step_of(c.admit, c.argument),
                         .in_order = step_of(c.in_order, c.argument),
                         .measure_latency = (c.flags & TUTTI_TEAM_NO_LATENCY) == 0,
                         .fair_shares = (c.flags & TUTTI_TEAM_WHOLE_BURSTS) == 0,
                         .stand_aside = (c.flags & TUTTI_TEAM_NO_STAND_ASIDE) == 0};
    for (tutti_rx_queue* source : array_of(c.sources, c.source_count, "sources")) {
        options.sources.push_back(object(source));
    }
    set_if_given(options.burst, c.burst);
    set_if_given(options.window, c.window);
    set_if_given(options.tick, time_of(c.tick_ns));
    set_if_given(options.drain, time_of(c.drain_ns));
    if (c.tap != nullptr) {
        options.tap = destination_of(c.tap);
    }
    if (c.by_flow != nullptr) {
        options.by_flow = c::options_of(c.by_flow);
    }
    return options;
}

template <auto Launch>
int launch(tutti_team* team, tutti_worker_fn body, void* argument) noexcept {
    return guarded([&] {
        given(body, "body");
        (object(given(team, "team"))->*Launch)([=](worker& self) {
            tutti_worker borrowed{.self = self};
            body(&borrowed, argument);
        });
    });
}

}  // namespace

void tutti_step_drop(rte_mbuf* const* entry) {
    // The array is the team's own, and is constant only to the step.
    rte_pktmbuf_free(std::exchange(*const_cast<rte_mbuf**>(entry), nullptr));
}

int tutti_team_create(const tutti_team_options* options, tutti_team** out) {
    return create(out, [&] { return new team{options_of(read_options(options))}; });
}

void tutti_team_free(tutti_team* team) {
    delete object(team);
}

int tutti_team_launch(tutti_team* team, tutti_worker_fn body, void* argument) {
    return launch<&team::launch>(team, body, argument);
}

int tutti_team_launch_on_lcores(tutti_team* team, tutti_worker_fn body, void* argument) {
    return launch<&team::launch_on_lcores>(team, body, argument);
}

void tutti_team_stop(tutti_team* team) {
    object(team)->stop();
}

unsigned tutti_team_threads(const tutti_team* team) {
    return object(team)->threads();
}

int tutti_team_stats_get(const tutti_team* team, tutti_team_stats* out) {
    return guarded([&] {
        const team_counters n = object(given(team, "team"))->counters();
        write_result(out, {.received = n.received,
                           .sent = n.sent,
                           .consumed = n.consumed,
                           .dropped = n.dropped,
                           .tx_full = n.tx_full,
                           .no_buffer = n.no_buffer,
                           .tap_full = n.tap_full,
                           .window_full = n.window_full,
                           .shard_full = n.shard_full,
                           .stopped = n.stopped,
                           .helped = n.helped,
                           .admit_dropped = n.admit_dropped,
                           .in_order_dropped = n.in_order_dropped});
    });
}

int tutti_team_latency_get(const tutti_team* team, tutti_latency* out) {
    return guarded([&] {
        latency_meter& meter = object(given(team, "team"))->latency();
        const latency_summary n = meter.summary().value_or(latency_summary{});
        write_result(out, {.packets = meter.totals().packets,
                           .mean_ns = n.mean_ns,
                           .typical_ns = n.typical_ns,
                           .p50_ns = n.p50_ns,
                           .p90_ns = n.p90_ns,
                           .p99_ns = n.p99_ns,
                           .p999_ns = n.p999_ns,
                           .max_ns = n.max_ns});
    });
}

tutti_poller* tutti_team_poller(tutti_team* team) {
    return handle(&object(team)->poller());
}

int tutti_worker_create(tutti_team* team, tutti_worker** out) {
    return guarded([&] {
        *given(out, "out") = nullptr;
        *out = new tutti_worker{std::make_unique<worker>(*object(given(team, "team")))};
    });
}

void tutti_worker_free(tutti_worker* worker) {
    delete worker;
}

const tutti_burst* tutti_worker_receive(tutti_worker* worker) {
    const burst got = worker->self.receive();
    worker->last = {got.packets.data(),
                    static_cast<unsigned>(got.packets.size()),
                    got.source,
                    {got.ticket.first, got.ticket.span},
                    got.shard};
    return got ? &worker->last : nullptr;
}

void tutti_worker_send(tutti_worker* worker, unsigned destination, rte_mbuf** packets,
                       unsigned count) {
    worker->self.send(destination, {packets, count});
}

void tutti_worker_consume(tutti_worker* worker, rte_mbuf** packets, unsigned count) {
    worker->self.consume({packets, count});
}

void tutti_worker_drop(tutti_worker* worker, rte_mbuf** packets, unsigned count) {
    worker->self.drop({packets, count});
}

void tutti_worker_flush(tutti_worker* worker) {
    worker->self.flush();
}

unsigned tutti_worker_index(const tutti_worker* worker) {
    return worker->self.index();
}
