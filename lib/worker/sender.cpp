// SPDX-License-Identifier: BSD-3-Clause
#include "lib/worker/sender.hpp"

#include <algorithm>
#include <array>

#include <rte_mbuf.h>

namespace tutti {
namespace {

void free_all(std::span<rte_mbuf*> packets) noexcept {
    rte_pktmbuf_free_bulk(packets.data(), packets.size());
}

bool ignores_references(const destination& to) noexcept {
    return std::ranges::any_of(to.queues, &tx_queue::ignores_references);
}

}  // namespace

sender::sender(const team_options& options, unsigned turn, latency_meter* latency) {
    for (const destination& each : options.destinations) {
        routes_.push_back(add_queues(each, options, turn));
    }
    if (options.tap) {
        tap_ = add_queues(*options.tap, options, turn);
        taps_copies_ = tap_.chosen != nullptr &&
                       (ignores_references(*options.tap) ||
                        std::ranges::any_of(options.destinations, ignores_references));
    }
    if (latency != nullptr) {
        latency_ = latency->add_probe();
    }
}

/// Order holds only within one TX queue, so an ordered source keeps to one, and so does a balanced
/// shard. Any thread may send for any of them, and therefore has all their queues.
sender::route sender::add_queues(const destination& to, const team_options& options,
                                 unsigned turn) {
    if (to.queues.empty()) {
        return {};
    }
    const std::size_t first = queues_.size();
    const auto add = [&](std::size_t index, bool alone) {
        queues_.push_back(std::make_unique<patient_queue>(to.queues[index], to.patience, alone));
    };
    const bool balanced =
        options.by_flow && options.by_flow->mode == shard_mode::balanced && options.threads > 1;
    if (options.ordered || balanced) {
        const std::size_t most = balanced ? options.threads : options.sources.size();
        for (std::size_t index = 0; index < std::min(to.queues.size(), most); ++index) {
            add(index, to.exclusive && options.threads == 1);
        }
    } else {
        add(turn % to.queues.size(), to.exclusive && to.queues.size() >= options.threads);
    }
    const std::size_t count = queues_.size() - first;
    return {first, count, queues_[first + turn % count].get()};
}

void sender::keep_to(unsigned shard) noexcept {
    const auto choose = [&](route& each) {
        if (each.count > 1) {
            each.chosen = queues_[each.first + shard % each.count].get();
        }
    };
    std::ranges::for_each(routes_, choose);
    choose(tap_);
}

void sender::send_or_tap(patient_queue* queue, std::span<rte_mbuf*> packets) noexcept {
    if (queue != nullptr && taps_copies_) {
        return send_and_tap_copies(*queue, packets);
    }
    std::size_t taken = packets.size();
    if (queue != nullptr) {
        for (rte_mbuf* packet : packets) {
            rte_pktmbuf_refcnt_update(packet, 1);  // One for the destination, and one for the tap.
        }
        taken = queue->send(packets);
        free_all(packets.subspan(taken));
    }
    count(packets, taken);
    packets = packets.first(taken);
    if (tap_.chosen != nullptr) {
        discard(packets.subspan(tap_.chosen->send(packets)), tap_full_);
    } else {
        free_all(packets);
    }
}

/// A packet for whose copy its pool has no mbuf is sent all the same, and missed by the tap.
void sender::send_and_tap_copies(patient_queue& queue, std::span<rte_mbuf*> packets) noexcept {
    for (std::array<rte_mbuf*, max_burst> room; !packets.empty();) {
        const std::span some = packets.first(std::min(packets.size(), room.size()));
        packets = packets.subspan(some.size());
        std::ranges::transform(some, room.begin(), [](const rte_mbuf* packet) {
            return rte_pktmbuf_copy(packet, packet->pool, 0, UINT32_MAX);
        });
        const std::size_t taken = queue.send(some);
        count(some, taken);
        free_all(std::span{room}.subspan(taken, some.size() - taken));
        const std::span copies{room.data(), std::remove(room.data(), room.data() + taken, nullptr)};
        tap_full_.add(taken - copies.size());
        discard(copies.subspan(tap_.chosen->send(copies)), tap_full_);
    }
}

void sender::consume(std::span<rte_mbuf*> packets) noexcept {
    measure(packets);
    discard(packets, consumed_);
}

void sender::drop(std::span<rte_mbuf*> packets) noexcept {
    discard(packets, dropped_);
}

void sender::drop_for_want_of_room(std::span<rte_mbuf*> packets) noexcept {
    discard(packets, no_buffer_);
}

void sender::discard(std::span<rte_mbuf*> packets, stats::counter& cause) noexcept {
    free_all(packets);
    cause.add(packets.size());
}

void sender::touch(unsigned source) noexcept {
    const auto mark = [&](const route& each) {
        if (each.count > 0) {
            queues_[each.first + source % each.count]->touch();
        }
    };
    std::ranges::for_each(routes_, mark);
    mark(tap_);
}

bool sender::flush() noexcept {
    return std::ranges::count(queues_, false, &patient_queue::flush) == 0;
}

void sender::flush_patiently() noexcept {
    std::ranges::for_each(queues_, &patient_queue::flush_patiently);
}

std::uint64_t sender::refused() const noexcept {
    std::uint64_t sum = 0;
    for (const auto& queue : queues_) {
        sum += queue->refused();
    }
    return sum;
}

team_counters sender::counters() const noexcept {
    return {.sent = sent_.get(),
            .consumed = consumed_.get(),
            .dropped = dropped_.get(),
            .tx_full = tx_full_.get(),
            .no_buffer = no_buffer_.get(),
            .tap_full = tap_full_.get()};
}

}  // namespace tutti
