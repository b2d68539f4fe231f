// SPDX-License-Identifier: BSD-3-Clause
// What the program's bursts call while a shared port runs, in place of the PMD's functions.
#include <cstring>

#include <rte_version.h>

#include "apps/run/preload/process.hpp"
#include "apps/run/preload/shared_port.hpp"
#include "lib/base/pmd_quirks.hpp"
#include "lib/poll/borrowed/grace.hpp"

namespace tutti::preload {
namespace {

/// The ports that a thread has staged packets on, or may have, and has not seen flushed since.
struct unflushed_ports {
    std::array<shared_port*, RTE_MAX_ETHPORTS> ports{};
    std::size_t count = 0;
};

// This library is loaded with the program, so it can have the TLS model that needs no call.
[[gnu::tls_model("initial-exec")]] thread_local unflushed_ports unflushed;

/// The queue that DPDK has passed to a burst function, or null if it is stopped or is not one of
/// ours. Call it inside a read_section.
template <class Queue>
Queue* if_running(void* given) noexcept {
    const void* first_word = nullptr;
    if (given != nullptr) {
        std::memcpy(&first_word, given, sizeof first_word);
    }
    auto* const queue =
        given != nullptr && first_word == given ? static_cast<Queue*>(given) : nullptr;
    return queue != nullptr && queue->running.load() ? queue : nullptr;
}

}  // namespace

/// The entries of rte_eth_fp_ops.
struct shared_port::data_path {
    static std::uint16_t receive(void* given, rte_mbuf** packets, std::uint16_t room) noexcept {
        program_rx* queue = nullptr;
        program_rx* paced_as = nullptr;
        shared_rx::outcome got;
        {
            const read_section section;
            if (queue = if_running<program_rx>(given); queue == nullptr) {
                return 0;
            }
            shared_rx& from = *queue->port->receiving_.load();
            paced_as = &queue->port->rx.all[from.paced_as(queue->id)];
            got = from.poll(queue->id, {packets, room});
            if (got.received == 0 && unflushed.count > 0) {
                flush_earlier_sends();
            }
        }
        if (!got.contended) {
            note_poll(paced_as->paced, got.received,
                      {packets, std::min<std::size_t>(got.asked, room)});
        }
        return queue->callbacks.run(queue->port->id_, queue->id, packets, got.received, room);
    }

    static std::uint16_t transmit(void* given, rte_mbuf** packets, std::uint16_t count) noexcept {
        const read_section section;
        const auto* const view = if_running<program_tx>(given);
        if (view == nullptr) {
            return 0;
        }
        shared_port& port = *view->port;
        const std::span all{packets, view->callbacks.run(port.id_, view->id, packets, count)};
        note_send(all.size());
        const std::span listed{unflushed.ports.data(), unflushed.count};
        if (std::ranges::find(listed, &port) == listed.end()) {
            unflushed.ports[unflushed.count++] = &port;
        }
        return port.sending_->send(*view, all);
    }

    /// Packets stay staged if the NIC's ring was full. The program believes them sent, so it is for
    /// us to try again, at each empty poll until they have gone.
    static void flush_earlier_sends() noexcept {
        const auto flushed = [](shared_port* port) {
            return !port->started() || !port->sending_ || port->sending_->flush();
        };
        const auto first = unflushed.ports.begin();
        unflushed.count = std::remove_if(first, first + unflushed.count, flushed) - first;
    }

    static auto backlog(void* given) noexcept {
        const read_section section;
        const auto* const queue = if_running<program_rx>(given);
        return static_cast<decltype(fp_ops{}.rx_queue_count(nullptr))>(
            queue != nullptr ? queue->port->receiving_.load()->backlog(queue->id) : 0);
    }

    /// The PMD cannot answer this under --native: it has received nothing, so it would count from
    /// slot 0.
    static int native_status(void* given, std::uint16_t offset) noexcept {
        const read_section section;
        const auto* const queue = if_running<program_rx>(given);
        if (queue == nullptr) {
            return -EINVAL;
        }
        real_queue& ring = queue->port->receiving_.load()->real(queue->real);
        return offset >= ring.slots()    ? -EINVAL
               : offset < ring.backlog() ? RTE_ETH_RX_DESC_DONE
                                         : RTE_ETH_RX_DESC_AVAIL;
    }

    /// Points an entry that only reads the queue's state at the real queue, if the PMD has it.
    template <class Queue, auto Entry, auto Queues, int IfStopped = -EINVAL>
    static void pass_on(fp_ops& row) noexcept {
        if (row.*Entry != nullptr) {
            row.*Entry = [](void* given, auto... rest) {
                const read_section section;
                const Queue* const queue = if_running<Queue>(given);
                const fp_ops* pmd = queue != nullptr ? &queue->port->pmd_ : nullptr;
                using result = decltype((pmd->*Entry)(given, rest...));
                return pmd != nullptr ? (pmd->*Entry)((pmd->*Queues).data[queue->real], rest...)
                                      : result{IfStopped};
            };
        }
    }

    static void take_rx(fp_ops& row) noexcept {
        row.rx_pkt_burst = receive;
        row.rx_queue_count = backlog;
        pass_on<program_rx, &fp_ops::rx_descriptor_status, &fp_ops::rxq>(row);
        if (wanted().native) {
            row.rx_descriptor_status = native_status;
        }
#if RTE_VERSION >= RTE_VERSION_NUM(23, 11, 0, 0)
        // Recycling mbufs needs a queue that only one lcore uses.
        row.recycle_tx_mbufs_reuse = [](auto...) -> std::uint16_t { return 0; };
#endif
    }

    static void take_tx(fp_ops& row, std::uint16_t port) noexcept {
        row.tx_pkt_burst = transmit;
        pass_on<program_tx, &fp_ops::tx_descriptor_status, &fp_ops::txq>(row);
        if (quirks_of(port).tx_status_frees) {
            row.tx_descriptor_status = [](void*, std::uint16_t) { return -ENOTSUP; };
        }
        pass_on<program_tx, &fp_ops::tx_pkt_prepare, &fp_ops::txq, 0>(row);
#if RTE_VERSION >= RTE_VERSION_NUM(24, 3, 0, 0)
        pass_on<program_tx, &fp_ops::tx_queue_count, &fp_ops::txq>(row);
#endif
    }
};

/// The functions are replaced before the queue pointers. A call in between is then safe, because
/// our functions ignore a queue of the PMD's, whereas the PMD's would crash on one of ours.
void shared_port::redirect() noexcept {
    static std::array<void*, max_queues> no_callbacks{};  // Views run their own.
    fp_ops& row = rte_eth_fp_ops[id_];
    data_path::take_rx(row);
    if (tx.are_views()) {
        data_path::take_tx(row, id_);
    }
    rte_smp_wmb();
    row.rxq = {rx.pointers.data(), rx.are_views() ? no_callbacks.data() : pmd_.rxq.clbk};
    if (tx.are_views()) {
        row.txq = {tx.pointers.data(), no_callbacks.data()};
    }
}

}  // namespace tutti::preload
