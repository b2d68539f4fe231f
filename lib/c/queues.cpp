// SPDX-License-Identifier: BSD-3-Clause
// The C calls for queues, fair shares and sequencers.
#include <array>

#include <tutti/arrival.hpp>

#include "lib/c/skin.hpp"

using namespace tutti;
using namespace tutti::c;

int tutti_rx_queue_create(uint16_t port, uint16_t queue, tutti_rx_queue** out) {
    return create(out, [&] { return new rx_queue{ethdev_queue{port, queue}}; });
}

int tutti_rx_queue_create_with(uint16_t port, uint16_t queue, const tutti_rx_options* options,
                               tutti_rx_queue** out) {
    return create(out, [&] {
        const std::uint64_t flags = read_options(options).flags;
        require_known(flags, TUTTI_RX_NATIVE, "RX");
        return new rx_queue{{port, queue}, {.native = flags != 0}};
    });
}

void tutti_rx_queue_suspend(tutti_rx_queue* queue) {
    object(queue)->suspend();
}

int tutti_rx_queue_resume(tutti_rx_queue* queue) {
    return guarded([&] { object(given(queue, "queue"))->resume(); });
}

void tutti_rx_queue_free(tutti_rx_queue* queue) {
    delete object(queue);
}

uint16_t tutti_rx_burst(tutti_rx_queue* queue, rte_mbuf** packets, uint16_t room) {
    return object(queue)->receive({packets, room}).packets.size();
}

bool tutti_rx_queue_exhausted(const tutti_rx_queue* queue) {
    return object(queue)->exhausted();
}

int tutti_rx_stats_get(const tutti_rx_queue* queue, tutti_rx_stats* out) {
    return guarded([&] {
        const rx_counters n = object(given(queue, "queue"))->counters();
        write_result(out, {.received = n.received,
                           .dropped = n.dropped(),
                           .ring_full = n.ring_full,
                           .oversize = n.oversize,
                           .unsupported = n.unsupported,
                           .no_buffer = n.no_buffer,
                           .bad_frame = n.bad_frame,
                           .stopped = n.stopped});
    });
}

bool tutti_rx_queue_stamps_arrivals(const tutti_rx_queue* queue) {
    return object(queue)->stamps_arrivals();
}

int tutti_arrival_time_offset(int* out) {
    return guarded([&] { *given(out, "out") = arrival_time{}.offset(); });
}

int tutti_fair_share_create(unsigned threads, tutti_fair_share** out) {
    return create(out, [&] { return new fair_share{threads}; });
}

void tutti_fair_share_free(tutti_fair_share* share) {
    delete object(share);
}

uint16_t tutti_fair_share_trim(tutti_fair_share* share, tutti_rx_queue* queue, uint16_t room) {
    static std::array<rte_mbuf*, max_burst> any;  // Only measured, never touched.
    const std::span wanted{any.data(), std::min<std::size_t>(room, any.size())};
    return object(share)->trim(wanted, *object(queue)).size();
}

void tutti_fair_share_finished(tutti_fair_share* share, uint16_t packets) {
    object(share)->finished(packets);
}

int tutti_tx_queue_create(uint16_t port, uint16_t queue, tutti_tx_queue** out) {
    return create(out, [&] { return new tx_queue{ethdev_queue{port, queue}}; });
}

void tutti_tx_queue_free(tutti_tx_queue* queue) {
    delete object(queue);
}

uint16_t tutti_tx_burst(tutti_tx_queue* queue, rte_mbuf** packets, uint16_t count) {
    return object(queue)->send({packets, count});
}

bool tutti_tx_flush(tutti_tx_queue* queue) {
    return object(queue)->flush();
}

int tutti_tx_stats_get(const tutti_tx_queue* queue, tutti_tx_stats* out) {
    return guarded([&] {
        const tx_counters n = object(given(queue, "queue"))->counters();
        write_result(out, {.sent = n.sent, .rejected = n.rejected, .discarded = n.discarded});
    });
}

int tutti_sequencer_create(tutti_rx_queue* queue, tutti_deliver_fn deliver, void* argument,
                           const tutti_sequencer_options* options, tutti_sequencer** out) {
    const auto in_bursts = [deliver, argument](std::span<rte_mbuf*> packets) {
        while (!packets.empty()) {
            const std::size_t count = std::min<std::size_t>(packets.size(), UINT16_MAX);
            deliver(packets.data(), count, argument);
            packets = packets.subspan(count);
        }
    };
    return create(out, [&] {
        given(deliver, "deliver");
        sequencer_options chosen;
        set_if_given(chosen.window, read_options(options).window);
        return new sequencer{*object(given(queue, "queue")), in_bursts, chosen};
    });
}

void tutti_sequencer_free(tutti_sequencer* order) {
    delete object(order);
}

uint16_t tutti_sequencer_burst(tutti_sequencer* order, rte_mbuf** packets, uint16_t room,
                               tutti_ticket* ticket) {
    const batch claim = object(order)->receive({packets, room});
    *ticket = {claim.ticket.first, claim.ticket.span};
    return claim.packets.size();
}

void tutti_sequencer_submit(tutti_sequencer* order, tutti_ticket ticket, rte_mbuf** packets,
                            uint16_t count) {
    object(order)->submit({ticket.first, ticket.span}, {packets, count});
}

int tutti_sequencer_stats_get(const tutti_sequencer* order, tutti_sequencer_stats* out) {
    return guarded([&] {
        const sequencer_counters n = object(given(order, "order"))->counters();
        write_result(
            out,
            {.delivered = n.delivered, .window_full = n.window_full, .no_buffer = n.no_buffer});
    });
}
