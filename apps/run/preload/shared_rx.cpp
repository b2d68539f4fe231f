// SPDX-License-Identifier: BSD-3-Clause
#include "apps/run/preload/shared_rx.hpp"

#include <algorithm>
#include <bit>
#include <string>

#include "apps/run/preload/process.hpp"
#include "lib/base/clock.hpp"
#include "lib/base/deferred_log.hpp"
#include "lib/base/ethdev_queue.hpp"
#include "lib/flow/rss_rule.hpp"
#include "lib/rx/telemetry.hpp"

namespace tutti::preload {
namespace {

/// Outlasts an lcore that is descheduled or slow to start. A queue that nobody polls holds up the
/// others for this long, once.
constexpr std::chrono::milliseconds patience{100};

std::vector<rte_mempool*> pools_of(const rx_setups& setups) {
    std::vector<rte_mempool*> pools;
    for (std::uint16_t queue = 0; queue < setups.real_count(); ++queue) {
        pools.push_back(setups.real(queue) != nullptr ? setups.real(queue)->pool : nullptr);
    }
    return pools;
}

/// Whoever ends up with a packet frees it.
bool may_pass_packets_on(const rx_setups& setups) {
    return setups.asked_count() == 1 || std::ranges::none_of(pools_of(setups), has_single_producer);
}

/// A claim also refills the ring from its pool.
bool may_help(const rx_setups& setups) {
    return may_pass_packets_on(setups) &&
           (setups.asked_count() == 1 ||
            std::ranges::none_of(pools_of(setups), has_single_consumer));
}

std::vector<std::shared_ptr<real_queue>> open_all(std::uint16_t port, const fp_ops& pmd,
                                                  const rx_setups& setups) {
    std::vector<std::shared_ptr<real_queue>> all;
    for (std::uint16_t queue = 0; queue < setups.real_count(); ++queue) {
        all.push_back(std::make_shared<real_queue>(ethdev_queue{port, queue}, pmd, setups));
    }
    return all;
}

/// A shard holds as much from each real queue as the program asked of its own.
std::optional<shard_options> shards_for(const rx_setups& setups) {
    if (!wanted().by_flow || !may_pass_packets_on(setups)) {
        return std::nullopt;
    }
    shard_options options{.mode = shard_mode::pinned, .patience = patience};
    for (std::uint16_t queue = 0; queue < setups.asked_count(); ++queue) {
        if (const rx_setup* asked = setups.asked(queue)) {
            options.depth = std::max(options.depth, std::bit_ceil<std::uint32_t>(asked->slots));
        }
    }
    return options;
}

}  // namespace

/// The port as the loop that polls one of the program's queues sees it.
class shared_rx::watch final : public borrowed_ring {
public:
    watch(shared_rx& port, std::uint16_t queue)
        : port_{port},
          queue_{queue},
          peak_rate_{port.peak_rate_},
          visible_{port.counts_ && !port.sleeps_as_one() ? visibility::always : visibility::never},
          interrupts_{port.sleeps_as_one() ? port.intake_.watched() : std::vector<pollable*>{}} {
        for (const rx_queue& source : sources()) {
            slots_ = std::min(slots_, source.slots());
        }
    }

    std::uint32_t slots() const noexcept override { return slots_; }
    double peak_rate() const noexcept override { return peak_rate_; }
    std::uint64_t overflowed() const noexcept override { return ethdev_losses(port_.port_); }
    stall stalled() const noexcept override {
        return sources()[port_.lanes_[queue_].home].stalled();
    }

    visibility visible() const noexcept override { return visible_; }
    sighting look(std::span<rte_mbuf*> /*room*/) noexcept override { return {backlog() > 0}; }

    int descriptor() const noexcept override { return interrupts_.descriptor(); }
    bool arm() noexcept override { return interrupts_.arm(); }
    void disarm() noexcept override { interrupts_.disarm(); }

    bool has_more() const noexcept override {
        return port_.sleeps_as_one() && std::ranges::any_of(sources(), &rx_queue::has_more);
    }

    std::uint32_t backlog() noexcept override {
        if (!port_.sleeps_as_one()) {
            return port_.backlog(queue_);
        }
        std::uint32_t sum = 0;
        for (rx_queue& source : sources()) {
            sum += source.backlog();
        }
        return sum;
    }

private:
    [[nodiscard]] std::vector<rx_queue>& sources() const noexcept { return port_.intake_.sources; }

    shared_rx& port_;
    const std::uint16_t queue_;
    const double peak_rate_;
    const visibility visible_;
    interrupt_set interrupts_;
    std::uint32_t slots_ = UINT32_MAX;
};

shared_rx::shared_rx(std::uint16_t port, const fp_ops& pmd, const rx_setups& setups,
                     std::uint64_t missed_before)
    : port_{port},
      missed_before_{missed_before},
      peak_rate_{ethdev_peak_rate(port)},
      counts_{pmd.rx_queue_count != nullptr && ethdev_may_count(port) &&
              !quirks_of(port).count_is_partial},
      pools_{pools_of(setups)},
      helps_{may_help(setups)},
      real_{open_all(port, pmd, setups)},
      looks_(real_.size()),
      intake_{std::vector<rx_queue>(real_.begin(), real_.end()), shards_for(setups),
              setups.asked_count()} {
    if (shards() != nullptr) {
        shards()->key_by(wanted().key ? flow::key_rule::of(*wanted().key)
                                      : flow::rule_for_rss(setups.configuration));
    }
    if (!helps_ && shards() == nullptr) {
        log::warning(
            "port " + std::to_string(port) +
            " is not shared, because only one thread may use its pool; its lcores only sleep");
    }
    homes_.emplace(poll_options{.policy = poll_policy::busy, .threads = setups.asked_count()},
                   intake_.watched());
    for (std::uint16_t queue = 0; queue < setups.asked_count(); ++queue) {
        lanes_.emplace_back(*this, queue,
                            setups.asked(queue) ? setups.asked(queue)->pool : nullptr);
    }
    for (const rx_queue& source : intake_.sources) {
        listings_.push_back(telemetry::list_rx(
            "ethdev:" + std::to_string(port) + '/' + std::to_string(listings_.size()),
            [source] { return source.counters(); }, source.slots()));
    }
}

void shared_rx::attach(std::span<program_rx> queues) {
    for (program_rx& queue : queues.first(sleeps_as_one() ? 1 : queues.size())) {
        queue.paced.attach(std::make_shared<watch>(*this, queue.id), wanted().poll, port_);
    }
}

shared_rx::outcome shared_rx::poll(std::uint16_t queue, std::span<rte_mbuf*> room) noexcept {
    lane& own = lanes_[queue];
    room = room.first(std::min<std::size_t>(room.size(), max_burst));
    real_[own.home]->polled_here();
    if (own.pool.waiting() > 0 || room.empty()) [[unlikely]] {
        return {own.pool.resume(room), room.size()};
    }
    return shards() == nullptr ? claim(own, room) : claim_by_flow(own, room);
}

turn shared_rx::next_turn(lane& own) const noexcept {
    return helps_ ? own.turns.next() : turn{own.home, max_burst};
}

shared_rx::outcome shared_rx::claim(lane& own, std::span<rte_mbuf*> room) noexcept {
    if (is_hurrying() && own.tally.empty()) {
        return claim_at_home(own, room);
    }
    while (!own.tally.empty() || (own.chosen = next_turn(own))) {
        real_queue& from = *real_[own.chosen.queue];
        // Each burst costs the program a turn of its loop, which a queue that is behind cannot
        // spare.
        const bool whole = own.chosen.most >= room.size() || (!own.chosen.helps && from.has_more());
        const std::size_t asked = whole ? room.size() : own.chosen.most;
        const std::span got = from.receive(room.first(asked), {}).packets;
        if (own.tally.add(got.size(), asked, now_ns)) {
            const burst_tally::report claims = own.tally.take();
            own.turns.pace.pace(claims.received, claims.asked);
        }
        if (!got.empty()) {
            own.turns.found_packets();
            return {own.pool.adopt(got, pools_[own.chosen.queue]), asked};
        }
        if (!helps_) {
            break;
        }
        note_extra_poll();
    }
    return {0, room.size(), real_[own.home]->has_more()};
}

/// As cheap as the PMD's own empty poll. Help can wait for a turn that is not hurried.
shared_rx::outcome shared_rx::claim_at_home(lane& own, std::span<rte_mbuf*> room) noexcept {
    if (!own.turns.has_a_real_queue()) {
        return {0, room.size()};
    }
    const std::span got = real_[own.home]->receive(room, {}).packets;
    if (!got.empty()) {
        own.turns.pace.pace(got.size(), room.size());
        own.turns.found_packets();
    }
    return {own.pool.adopt(got, pools_[own.home]), room.size()};
}

/// Claims may go on bringing packets only for other lcores, so it ends after a ring's length.
shared_rx::outcome shared_rx::claim_by_flow(lane& own, std::span<rte_mbuf*> room) noexcept {
    bool found = own.in.take(room);
    for (std::uint32_t looked = 0; !found && looked < real_[own.home]->slots();) {
        const turn chosen = next_turn(own);
        const std::uint32_t won = chosen ? own.in.claim(chosen, own.turns.pace, room) : 0;
        found = own.in.take(room);
        looked += won;
        if (won > 0) {
            own.turns.found_packets();
        }
        if (won == 0 && (!chosen || !helps_)) {
            break;
        }
        note_extra_poll();
    }
    own.in.holder().give();  // Or a shard whose lcore stalls could not be shed.
    look_after_shards(own, !found);
    const burst& got = own.in.last();
    return found ? outcome{own.pool.adopt(got.packets, pools_[got.source]), room.size()}
                 : outcome{0, room.size(), real_[own.home]->has_more()};
}

// NOLINTNEXTLINE(bugprone-exception-escape): the roster has started the log's thread.
void shared_rx::look_after_shards(lane& own, bool idle) noexcept {
    constexpr unsigned period = 16;  // In polls. Both looks read other lcores' cache lines.
    if (++own.polls % period != 0) {
        return;
    }
    for (unsigned source = 0; idle && source < real_.size(); ++source) {
        if (intake_.sources[source].stalled().why == stall::empty_pool) {
            shards()->shed(source, now_ns());
        }
    }
    if (own.polls % (period * period) == 0 && !warned_.load(ring::relaxed) &&
        shards()->dropped() > 0 && !warned_.exchange(true, ring::relaxed)) {
        log::deferred::get().post(RTE_LOG_WARNING,
                                  "port %u drops packets, because a queue's lcore is overloaded or "
                                  "has stopped polling it; they are counted in imissed",
                                  port_);
    }
}

std::uint32_t shared_rx::backlog(std::uint16_t queue) noexcept {
    std::uint32_t packets = real_[queue % real_.size()]->backlog();
    for (unsigned source = 0; shards() != nullptr && source < real_.size(); ++source) {
        packets += shards()->waiting(source, queue);
    }
    return packets;
}

std::uint64_t shared_rx::missed() const noexcept {
    return missed_before_ + (shards() != nullptr ? shards()->dropped() : 0);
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
    lanes_.clear();
    homes_.reset();
    if (shards() != nullptr) {
        shards()->discard();
        log_drops();
    }
    return unclaimed;
}

void shared_rx::log_drops() const {
    for (unsigned id = 0; id < shards()->size(); ++id) {
        if (const shard_counters counts = shards()->counters(id);
            counts.full + counts.stopped > 0) {
            (counts.full > 0 ? log::warning : log::notice)(
                "port " + std::to_string(port_) + " queue " + std::to_string(id) + " dropped " +
                std::to_string(counts.full) + " packets while it was full, and " +
                std::to_string(counts.stopped) + " at the stop");
        }
    }
}

}  // namespace tutti::preload
