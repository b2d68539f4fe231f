// SPDX-License-Identifier: BSD-3-Clause
#include "apps/run/preload/shared_port.hpp"

#include <algorithm>
#include <string>
#include <thread>

#include <rte_version.h>

#include "apps/run/preload/interpose.hpp"
#include "drivers/ethdev/queues.hpp"
#include "drivers/intel/port.hpp"
#include "lib/base/clock.hpp"
#include "lib/base/log.hpp"
#include "lib/rx/telemetry.hpp"

namespace tutti::preload {
namespace {

constexpr auto relaxed = std::memory_order_relaxed;

/// The PMD's RX queue, through the row of rte_eth_fp_ops that the PMD filled in.
struct real_rx {
    std::uint32_t receive(std::span<rte_mbuf*> room) const noexcept {
        return started->load(relaxed)
                   ? row->rx_pkt_burst(row->rxq.data[0], room.data(), room.size())
                   : 0;
    }

    [[nodiscard]] std::uint32_t backlog() const noexcept {
        const bool tells = row->rx_queue_count != nullptr && started->load(relaxed);
        return tells ? std::max(static_cast<int>(row->rx_queue_count(row->rxq.data[0])), 0) : 0;
    }

    ethdev_queue at;
    const fp_ops* row;
    const std::atomic<bool>* started;
};

/// What a thread carries from one call to the next.
struct lcore_state {
    // Its last claim, whose packets are taken to be processed by the time of its next poll.
    rx_view* claimed_from = nullptr;
    std::size_t in_hand = 0;

    /// The ports that it has staged packets on, or may have, and has not seen flushed since.
    std::array<shared_port*, RTE_MAX_ETHPORTS> unflushed{};
    std::size_t unflushed_count = 0;

    bool mid_poll = false;  // It may hold a lock that a stop waits for.
};

// This library is loaded with the program, so it can have the TLS model that needs no call.
[[gnu::tls_model("initial-exec")]] thread_local lcore_state lcore;

void set_mid_poll(bool mid_poll) noexcept {
    // Both pair with a signal handler on this thread, which may stop the port.
    std::atomic_signal_fence(std::memory_order_seq_cst);
    lcore.mid_poll = mid_poll;
    std::atomic_signal_fence(std::memory_order_seq_cst);
}

/// Takes the lock. Only for a thread that starts or stops a port.
void wait_for(ring::try_lock<>& lock) noexcept {
    while (!lock.take()) {
        std::this_thread::yield();
    }
}

/// Gives the NIC a moment to take what is staged, and returns how many packets it did not.
std::uint64_t finish_sending(tx_queue& queue) noexcept {
    for (int tries = 0; tries < 100 && !queue.flush(); ++tries) {
        std::this_thread::sleep_for(std::chrono::microseconds{100});
    }
    queue.discard();
    return queue.counters().discarded;
}

/// Frees what nobody has claimed, while the program's pool still exists.
std::uint64_t free_unclaimed(rx_queue& queue) {
    queue.suspend();
    return queue.counters().stopped;
}

}  // namespace

class shared_port::real_tx final : public tx_driver {
public:
    real_tx(const fp_ops& row, std::uint16_t queue) noexcept : row_{row}, queue_{queue} {}

    std::uint32_t transmit(std::span<rte_mbuf*> packets) noexcept override {
        const auto taken = row_.tx_pkt_burst(row_.txq.data[queue_], packets.data(), packets.size());
        if (const bool refused = taken < packets.size(); refused != full()) {
            full_.store(refused, relaxed);
        }
        return taken;
    }

    /// Whether the PMD refused packets when last called.
    [[nodiscard]] bool full() const noexcept { return full_.load(relaxed); }

private:
    const fp_ops& row_;
    const std::uint16_t queue_;
    std::atomic<bool> full_{false};  // Relaxed: a hint, which pairs with nothing.
};

/// The entries of rte_eth_fp_ops.
struct shared_port::data_path {
    static std::uint16_t receive(void* queue, rte_mbuf** packets, std::uint16_t room) noexcept {
        auto& view = *static_cast<rx_view*>(queue);
        shared_port& port = *view.port;
        set_mid_poll(true);
        const std::optional received = poll_if_running(view, {packets, room});
        if (received == 0U) {
            flush_earlier_sends();
        }
        set_mid_poll(false);
        if (!received) {
            return 0;
        }
        note_poll(port.flows_ ? port.flows_->paced(view.id) : port.paced_, *received, view.asked);
        return view.callbacks.run(port.id_, view.id, packets, *received, room);
    }

    static std::optional<std::size_t> poll_if_running(rx_view& view,
                                                      std::span<rte_mbuf*> room) noexcept {
        std::optional<std::size_t> received;
        if (view.polling.take()) {
            if (view.running.load(relaxed)) {
                received = poll(view, room);
            }
            view.polling.give();
        }
        return received;
    }

    static std::size_t poll(rx_view& view, std::span<rte_mbuf*> room) noexcept {
        view.asked = room.size();
        if (view.port->flows_) {
            return view.port->flows_->receive(view.id, room);
        }
        if (lcore.in_hand > 0) {
            lcore.claimed_from->share->finished(std::exchange(lcore.in_hand, 0));
        }
        return claim(view, room);
    }

    static std::size_t claim(rx_view& view, std::span<rte_mbuf*> room) noexcept {
        rx_queue& queue = *view.port->receiver_;
        if (view.port->rx.count == 1) {
            return queue.receive(room).packets.size();
        }
        const std::span share = view.share->trim(room, queue);
        view.asked = share.size();
        const std::size_t received = queue.receive(share).packets.size();
        lcore.claimed_from = &view;
        lcore.in_hand = received;
        if (received == 0) {
            view.share->finished(0);
        }
        return received;
    }

    static std::uint16_t transmit(void* queue, rte_mbuf** packets, std::uint16_t count) noexcept {
        const auto& view = *static_cast<tx_view*>(queue);
        shared_port& port = *view.port;
        if (!view.running.load(relaxed)) {
            return 0;
        }
        const std::span all{packets, view.callbacks.run(port.id_, view.id, packets, count)};
        note_send(all.size());
        shared_tx& out = port.senders_[view.real];
        if (out.one_view) {
            return out.queue.send_alone(all);
        }
        const std::span unflushed{lcore.unflushed.data(), lcore.unflushed_count};
        if (std::ranges::find(unflushed, &port) == unflushed.end()) {
            lcore.unflushed[lcore.unflushed_count++] = &port;
        }
        std::size_t taken = out.queue.send(all);
        // Programs drop what is refused, so only a full NIC may refuse. If it is the stage that is
        // full, this waits for the thread in the PMD, as it would have spent time there itself.
        while (taken < all.size() && !out.ring->full() && view.running.load(relaxed)) {
            std::this_thread::yield();
            taken += out.queue.send(all.subspan(taken));
        }
        return taken;
    }

    /// Packets stay staged if the NIC's ring was full. The program believes them sent, so it is for
    /// us to try again, at each empty poll until they have gone.
    static void flush_earlier_sends() noexcept {
        const auto flushed = [](shared_port* port) {
            if (!port->flushing_.take()) {
                return false;
            }
            const auto left = [](shared_tx& out) { return !out.one_view && !out.queue.flush(); };
            const bool done = !port->flushable_ || std::ranges::count_if(port->senders_, left) == 0;
            port->flushing_.give();
            return done;
        };
        const auto first = lcore.unflushed.begin();
        lcore.unflushed_count =
            std::remove_if(first, first + lcore.unflushed_count, flushed) - first;
    }

    static auto backlog(void* queue) noexcept {
        const auto& view = *static_cast<rx_view*>(queue);
        shared_port& port = *view.port;
        const std::uint32_t filed = port.flows_ ? port.flows_->waiting(view.id) : 0;
        return static_cast<decltype(port.real_.rx_queue_count(nullptr))>(filed +
                                                                         port.receiver_->backlog());
    }

    /// The PMD would answer from slot 0, where it still believes itself to be.
    static int native_status(void* queue, std::uint16_t offset) noexcept {
        rx_queue& ring = *static_cast<rx_view*>(queue)->port->receiver_;
        if (offset >= ring.slots()) {
            return -EINVAL;
        }
        return offset < ring.backlog() ? RTE_ETH_RX_DESC_DONE : RTE_ETH_RX_DESC_AVAIL;
    }

    /// Points an entry that only reads the queue's state at the real queue, if the PMD has it.
    template <class View, auto Entry, auto Queues>
    static void pass_on(fp_ops& row) noexcept {
        if (row.*Entry != nullptr) {
            row.*Entry = [](void* queue, auto... rest) {
                const View& view = *static_cast<View*>(queue);
                const fp_ops& real = view.port->real_;
                return (real.*Entry)((real.*Queues).data[view.real], rest...);
            };
        }
    }
};

std::shared_ptr<rx_driver> shared_port::open_rx(bool native) {
    if (native) {
        return intel::adopt({id_, 0}, real_, "run without --native");
    }
    return std::make_shared<ethdev::shared_rx<real_rx>>(real_rx{{id_, 0}, &real_, &started_},
                                                        ethdev_slots(id_, 0), nullptr);
}

void shared_port::start(const settings& wanted) {
    if (started_.load(relaxed)) {
        return;
    }
    real_ = rte_eth_fp_ops[id_];
    const below_views below;
    // At once: until now, a poll of any view but the first would reach no queue.
    redirect(wanted.native);
    const std::string name = "ethdev:" + std::to_string(id_) + '/';
    listing_.reset();
    paced_.reset();
    receiver_.reset();
    senders_.clear();
    if (rx.count > 0) {
        receiver_.emplace(open_rx(wanted.native));
        listing_ = telemetry::list_rx(
            name + '0', [queue = *receiver_] { return queue.counters(); }, receiver_->slots());
        paced_ =
            std::make_shared<borrowed_queue>(std::make_unique<rx_queue>(*receiver_), wanted.poll);
    }
    for (rx_view& view : std::span{rx.views}.first(rx.count)) {
        if (!view.share) {  // Never replaced: an lcore may have yet to report its last claim.
            view.share.emplace(std::max<unsigned>(rx.count, 2));
        }
    }
    flows_.reset();
    if (by_flow && rx.count > 0) {
        flows_.emplace(*receiver_, rx.count, *by_flow, paced_->options);
    }
    for (std::uint16_t queue = 0; queue < tx.real_queues; ++queue) {
        const auto ring = std::make_shared<real_tx>(real_, queue);
        senders_.push_back({ring, tx_queue{ring, name + std::to_string(queue)},
                            queue + tx.real_queues >= tx.count});
    }
    started_.store(true, relaxed);
    set_flushable(true);
    rx.set_running(true);
    tx.set_running(true);
}

void shared_port::redirect(bool native) noexcept {
    static std::array<void*, max_views> no_callbacks{};  // The views run their own.
    fp_ops row = real_;
    row.rxq.data = rx.pointers.data();
    row.rxq.clbk = no_callbacks.data();
    row.rx_pkt_burst = data_path::receive;
    row.rx_queue_count = data_path::backlog;
    data_path::pass_on<rx_view, &fp_ops::rx_descriptor_status, &fp_ops::rxq>(row);
    if (native) {
        row.rx_descriptor_status = data_path::native_status;
    }
#if RTE_VERSION >= RTE_VERSION_NUM(23, 11, 0, 0)
    row.recycle_tx_mbufs_reuse = [](auto...) -> std::uint16_t { return 0; };  // For one owner only.
#endif
    if (tx.count > 0) {
        row.txq.data = tx.pointers.data();
        row.txq.clbk = no_callbacks.data();
        row.tx_pkt_burst = data_path::transmit;
        data_path::pass_on<tx_view, &fp_ops::tx_descriptor_status, &fp_ops::txq>(row);
        if (quirks_of(id_).tx_status_frees) {
            row.tx_descriptor_status = [](void*, std::uint16_t) { return -ENOTSUP; };
        }
        data_path::pass_on<tx_view, &fp_ops::tx_pkt_prepare, &fp_ops::txq>(row);
#if RTE_VERSION >= RTE_VERSION_NUM(24, 3, 0, 0)
        data_path::pass_on<tx_view, &fp_ops::tx_queue_count, &fp_ops::txq>(row);
#endif
    }
    rte_eth_fp_ops[id_] = row;
}

void shared_port::set_flushable(bool flushable) noexcept {
    wait_for(flushing_);
    flushable_ = flushable;
    flushing_.give();
}

void shared_port::stop() noexcept {
    if (!started_.exchange(false, relaxed)) {
        return;
    }
    rx.set_running(false);
    tx.set_running(false);
    if (paced_) {
        paced_->retired.store(true, relaxed);
    }
    if (lcore.mid_poll) {
        return;  // A signal has interrupted a poll, which cannot be waited for, nor freed under.
    }
    set_flushable(false);
    for (rx_view& view : rx.views) {
        wait_for(view.polling);  // Any later poll sees that the view has stopped.
        view.polling.give();
    }
    if (flows_) {
        flows_->stop(id_);
    }
    std::uint64_t unsent = 0;
    for (shared_tx& out : senders_) {
        unsent += finish_sending(out.queue);
    }
    const std::uint64_t unclaimed = receiver_ ? free_unclaimed(*receiver_) : 0;
    if (unsent + unclaimed > 0) {
        log::notice("port " + std::to_string(id_) + " stopped with " + std::to_string(unclaimed) +
                    " packets unclaimed and " + std::to_string(unsent) + " unsent, now freed");
    }
}

}  // namespace tutti::preload
