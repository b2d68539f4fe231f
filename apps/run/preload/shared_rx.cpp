// SPDX-License-Identifier: BSD-3-Clause
#include "apps/run/preload/shared_rx.hpp"

#include <algorithm>
#include <bit>
#include <string>

#include "apps/run/preload/process.hpp"
#include "lib/base/clock.hpp"
#include "lib/base/deferred_log.hpp"
#include "lib/base/ethdev_queue.hpp"
#include "lib/rx/telemetry.hpp"

namespace tutti::preload {
namespace {

/// Outlasts an lcore that is descheduled or slow to start. A queue that nobody polls holds up the
/// others for this long, once.
constexpr std::chrono::milliseconds patience{100};

/// A shard holds as much as the program asked of its queue.
shard_options shards_for(const rx_setups& setups) noexcept {
    std::uint32_t depth = shard_options{}.depth;
    for (std::uint16_t queue = 0; queue < setups.asked_count(); ++queue) {
        if (const rx_setup* asked = setups.asked(queue)) {
            depth = std::max(depth, std::bit_ceil<std::uint32_t>(asked->slots));
        }
    }
    return {.mode = shard_mode::pinned, .key = wanted().key, .depth = depth, .patience = patience};
}

}  // namespace

/// The port as the loop that polls one of the program's queues sees it.
class shared_rx::watch final : public pollable {
public:
    watch(shared_rx& port, std::uint16_t queue) noexcept : port_{port}, queue_{queue} {
        for (const rx_queue& source : port.sources_) {
            slots_ = std::min(slots_, source.slots());
        }
    }

    std::uint32_t slots() const noexcept override { return slots_; }
    double peak_rate() const noexcept override { return peak_rate_; }
    std::uint64_t overflowed() const noexcept override { return ethdev_losses(port_.port_); }
    stall stalled() const noexcept override { return home().stalled(); }

    bool has_more() const noexcept override {
        return port_.sleeps_as_one() && std::ranges::any_of(port_.sources_, &rx_queue::has_more);
    }

    std::uint32_t backlog() noexcept override {
        if (!port_.sleeps_as_one()) {
            return port_.backlog(queue_);
        }
        std::uint32_t sum = 0;
        for (rx_queue& source : port_.sources_) {
            sum += source.backlog();
        }
        return sum;
    }

private:
    [[nodiscard]] const rx_queue& home() const noexcept {
        return port_.sources_[port_.lanes_[queue_].home];
    }

    shared_rx& port_;
    const std::uint16_t queue_;
    const double peak_rate_ = port_.peak_rate_;
    std::uint32_t slots_ = UINT32_MAX;
};

shared_rx::shared_rx(std::uint16_t port, const fp_ops& pmd, const rx_setups& setups,
                     std::uint64_t missed_before)
    : port_{port}, missed_before_{missed_before}, peak_rate_{ethdev_peak_rate(port)} {
    for (std::uint16_t queue = 0; queue < setups.real_count(); ++queue) {
        real_.push_back(std::make_shared<real_queue>(ethdev_queue{port, queue}, pmd, setups));
        pools_.push_back(setups.real(queue) != nullptr ? setups.real(queue)->pool : nullptr);
        const rx_queue& source = sources_.emplace_back(real_.back());
        listings_.push_back(telemetry::list_rx(
            "ethdev:" + std::to_string(port) + '/' + std::to_string(queue),
            [source] { return source.counters(); }, source.slots()));
    }
    // A claim refills the ring from its pool, and whoever ends up with a packet frees it.
    const bool several = setups.asked_count() > 1;
    const bool passes_on = !several || std::ranges::none_of(pools_, has_single_producer);
    helps_ = !several || (passes_on && std::ranges::none_of(pools_, has_single_consumer));
    if (wanted().by_flow && passes_on) {
        shards_ =
            std::make_unique<flow::shard_set>(shards_for(setups), sources_, setups.asked_count());
    } else if (!helps_) {
        log::warning(
            "port " + std::to_string(port) +
            " is not shared, because only one thread may use its pool; its lcores only sleep");
    }
    for (std::uint16_t queue = 0; queue < setups.asked_count(); ++queue) {
        const rx_setup* asked = setups.asked(queue);
        lane& made =
            lanes_.emplace_back(queue, queue % real_.size(), asked ? asked->pool : nullptr);
        if (shards_) {
            made.in.emplace(*shards_);
            made.out.emplace(*shards_, queue);
        }
    }
}

void shared_rx::attach(std::span<program_rx> queues) {
    for (program_rx& queue : queues.first(sleeps_as_one() ? 1 : queues.size())) {
        queue.paced.attach(std::make_shared<watch>(*this, queue.id), wanted().poll, port_);
    }
}

shared_rx::outcome shared_rx::poll(std::uint16_t queue, std::span<rte_mbuf*> room) noexcept {
    lane& own = lanes_[queue];
    outcome result{.asked = room.size(), .paced_as = sleeps_as_one() ? std::uint16_t{0} : queue};
    real_[own.home]->polled_here();
    if (own.pool.waiting() > 0) [[unlikely]] {
        result.received = own.pool.resume(room);
    } else if (!room.empty()) {
        room = room.first(std::min<std::size_t>(room.size(), max_burst));
        const claimed got = shards_ ? claim_by_flow(own, room) : claim(own, room);
        result.received = own.pool.adopt(got.packets, pools_[got.source]);
    }
    return result;
}

shared_rx::claimed shared_rx::claim(lane& own, std::span<rte_mbuf*> room) noexcept {
    claimed got;
    for (unsigned step = 0; got.packets.empty() && step < (helps_ ? sources_.size() : 1); ++step) {
        got.source = (own.home + step) % sources_.size();
        got.packets = sources_[got.source].receive(room).packets;
    }
    return got;
}

/// An empty poll leads to a sleep, so it looks a whole ring's length into each real queue.
shared_rx::claimed shared_rx::claim_by_flow(lane& own, std::span<rte_mbuf*> room) noexcept {
    std::optional got = own.out->next(room);
    for (unsigned step = 0; !got && step < (helps_ ? sources_.size() : 1); ++step) {
        const unsigned source = (own.home + step) % sources_.size();
        for (std::uint32_t left = sources_[source].slots(); !got && left > 0;) {
            const std::uint32_t won = own.in->claim(source).claimed;
            left -= won > 0 ? std::min(won, left) : left;
            got = own.out->next(room);
        }
    }
    own.out->give();  // Or a shard whose lcore stalls could not be shed.
    look_after_shards(own, !got);
    return got ? claimed{got->packets, got->source} : claimed{};
}

void shared_rx::look_after_shards(lane& own, bool idle) noexcept {
    constexpr unsigned period = 16;  // In polls. Both looks read other lcores' cache lines.
    if (++own.polls % period != 0) {
        return;
    }
    for (unsigned source = 0; idle && source < sources_.size(); ++source) {
        if (sources_[source].stalled().why == stall::empty_pool) {
            shards_->shed(source, now_ns());
        }
    }
    if (own.polls % (period * period) == 0 && !warned_.load(ring::relaxed) &&
        missed() > missed_before_ && !warned_.exchange(true, ring::relaxed)) {
        log::deferred::get().post(RTE_LOG_WARNING,
                                  "port %u drops packets, because a queue is full and its lcore "
                                  "has stopped polling it; they are counted in imissed",
                                  port_);
    }
}

std::uint32_t shared_rx::backlog(std::uint16_t queue) noexcept {
    std::uint32_t packets = sources_[lanes_[queue].home].backlog();
    for (unsigned source = 0; shards_ && source < sources_.size(); ++source) {
        packets += shards_->waiting(source, queue);
    }
    return packets;
}

std::uint64_t shared_rx::missed() const noexcept {
    return missed_before_ + (shards_ ? shards_->dropped() : 0);
}

std::uint64_t shared_rx::drain() noexcept {
    std::uint64_t unclaimed = 0;
    for (const auto& queue : real_) {
        queue->suspend();
        unclaimed += queue->counters().stopped;
    }
    for (lane& each : lanes_) {
        unclaimed += each.pool.discard();
    }
    if (shards_) {
        shards_->discard();
    }
    for (unsigned id = 0; shards_ && id < shards_->size(); ++id) {
        if (const shard_counters counts = shards_->counters(id); counts.full + counts.stopped > 0) {
            (counts.full > 0 ? log::warning : log::notice)(
                "port " + std::to_string(port_) + " queue " + std::to_string(id) + " dropped " +
                std::to_string(counts.full) + " packets while nobody polled it, and " +
                std::to_string(counts.stopped) + " at the stop");
        }
    }
    return unclaimed;
}

}  // namespace tutti::preload
