// SPDX-License-Identifier: BSD-3-Clause
// Starting and stopping a shared port and its queues. shared_data_path.cpp has the bursts.
#include "apps/run/preload/shared_port.hpp"

#include <bitset>
#include <string>

#include "apps/run/preload/interpose.hpp"
#include "apps/run/preload/process.hpp"
#include "lib/poll/borrowed/grace.hpp"

namespace tutti::preload {

void shared_port::start() {
    pmd_ = rte_eth_fp_ops[id_];
    redirect();  // This comes first, since until then a poll of a view may reach no queue.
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

/// Stops every RX queue, and waits until no thread is inside a call on one.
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

/// The program may set a queue up again while its port runs. If the size or the pool has changed,
/// the port's RX side is rebuilt.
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

/// A view starts and stops without its real queue, whose packets then go to the other views.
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
