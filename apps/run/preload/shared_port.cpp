// SPDX-License-Identifier: BSD-3-Clause
#include "apps/run/preload/shared_port.hpp"

#include <bitset>
#include <cstring>
#include <string>

#include <rte_version.h>

#include "apps/run/preload/interpose.hpp"
#include "apps/run/preload/process.hpp"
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

/// The program's queue that a call has come with, if that is running. Ask inside a read_section.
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

    /// The PMD would answer from slot 0, where it still believes itself to be.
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
        row.recycle_tx_mbufs_reuse = [](auto...) -> std::uint16_t { return 0; };  // One owner only.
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

/// The functions go first. Ours turn away a queue of the PMD's, but the PMD's would not know ours.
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

void shared_port::start() {
    pmd_ = rte_eth_fp_ops[id_];
    redirect();  // At once: until now, a poll of a view may reach no queue.
    finish_stop();
    sending_.reset();
    sending_ = tx.are_views() ? std::make_unique<shared_tx>(id_, pmd_, tx) : nullptr;
    open_rx();
    holds_packets_ = true;
    started_.store(true);
    rx.set_running(true);
    tx.set_running(true);
}

void shared_port::open_rx() {
    if (shared_rx* before = receiving_.load()) {
        before->unlist();
    }
    if (rx.count > 0) {
        replace_rx(std::make_unique<shared_rx>(id_, pmd_, setups_, ever_missed()));
        receiving_.load()->attach(std::span{rx.all}.first(rx.count));
    }
}

void shared_port::replace_rx(std::unique_ptr<shared_rx> made) noexcept {
    const std::unique_ptr<shared_rx> before{receiving_.exchange(made.release())};
    read_section::wait_for_readers();
}

/// No call goes on with the RX queues after this.
void shared_port::halt() noexcept {
    rx.set_running(false);
    for (program_rx& queue : rx.all) {
        queue.paced.detach();
    }
    read_section::wait_for_readers();
}

void shared_port::stop() noexcept {
    started_.store(false);
    tx.set_running(false);
    halt();
    finish_stop();
}

void shared_port::finish_stop() noexcept {
    if (read_section::is_open() || !std::exchange(holds_packets_, false)) {
        return;
    }
    const std::uint64_t unclaimed = rx.count > 0 ? receiving_.load()->drain() : 0;
    const std::uint64_t unsent = sending_ ? sending_->drain() : 0;
    if (unsent + unclaimed > 0) {
        log::notice("port " + std::to_string(id_) + " stopped with " + std::to_string(unclaimed) +
                    " packets unclaimed and " + std::to_string(unsent) + " unsent, now freed");
    }
}

void shared_port::close() noexcept {
    finish_stop();
    if (!read_section::is_open()) {
        replace_rx(nullptr);
        sending_.reset();
    }
    reset_missed();
    rx.clear();
    tx.clear();
}

/// A queue that is set up anew on a running port may have another size or pool, and the port's
/// queues are then shared out anew.
int shared_port::set_up_rx(std::uint16_t queue, const rx_setup& given,
                           const std::function<int()>& set_up) {
    const rx_setup* before = setups_.asked(queue);
    const bool reopens = started() && (before == nullptr || before->pool != given.pool ||
                                       before->slots != given.slots);
    if (reopens && wanted().native) {
        return -EBUSY;  // A ring cannot be adopted twice in one run of its port.
    }
    if (const int failed = set_up()) {
        return failed;
    }
    rx.all[queue].deferred = given.conf && given.conf->rx_deferred_start != 0;
    if (reopens) {
        reopen_rx();
    }
    return 0;
}

void shared_port::reopen_rx() {
    std::bitset<max_queues> ran;
    for (const program_rx& queue : rx.all) {
        ran[queue.id] = queue.running.load();
    }
    halt();
    receiving_.load()->drain();
    const inside_dpdk real_queues;
    open_rx();
    for (program_rx& queue : std::span{rx.all}.first(rx.count)) {
        if (!rx.are_views()) {
            real_queue& real = receiving_.load()->real(queue.id);
            ran[queue.id] ? real.resume() : real.suspend();
        }
        queue.running.store(ran[queue.id]);
    }
}

/// A view starts and stops alone. What it would have received goes to the others.
int shared_port::start_rx_queue(std::uint16_t queue) {
    if (!rx.are_views()) {
        if (const int failed = REAL(rte_eth_dev_rx_queue_start, id_, queue); failed != 0) {
            return failed;
        }
        const inside_dpdk real_queues;
        receiving_.load()->real(queue).resume();
    }
    rx.all[queue].running.store(true);
    return 0;
}

int shared_port::stop_rx_queue(std::uint16_t queue) {
    const bool ran = rx.all[queue].running.exchange(false);
    if (rx.are_views()) {
        return 0;
    }
    real_queue& real = receiving_.load()->real(queue);
    real.suspend();
    const int failed = REAL(rte_eth_dev_rx_queue_stop, id_, queue);
    if (failed != 0 && ran) {
        real.resume();
        rx.all[queue].running.store(true);
    }
    return failed;
}

std::uint64_t shared_port::ever_missed() const noexcept {
    const read_section section;
    const shared_rx* const latest = receiving_.load();
    return latest != nullptr ? latest->missed() : 0;
}

std::uint64_t shared_port::missed() const noexcept {
    const std::uint64_t ever = ever_missed();
    return ever - std::min(ever, missed_at_reset_.load(ring::relaxed));
}

void shared_port::reset_missed() noexcept {
    missed_at_reset_.store(ever_missed(), ring::relaxed);
}

}  // namespace tutti::preload
