// SPDX-License-Identifier: BSD-3-Clause
#include "lib/worker/admission.hpp"

#include <sys/epoll.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <string>

#include <tutti/error.hpp>

#include "model/sleep/tuning.hpp"

namespace tutti {

admission::admission(std::vector<rx_queue> sources, packet_step admit)
    : sources_{std::move(sources)},
      admit_{std::move(admit)},
      field_{sources_.size() > 1},
      arrivals_{epoll_create1(EPOLL_CLOEXEC)} {
    if (arrivals_.get() < 0) {
        throw device_error(std::string{"a team with `admit` cannot make an epoll set: "} +
                           std::strerror(errno));
    }
}

batch admission::receive(std::span<rte_mbuf*> room, claim_limit limit) noexcept {
    std::span<rte_mbuf*> admitted;
    const ticket claim = intake_.claim(
        [&](std::span<rte_mbuf*> share) {
            const batch got = pull(share);
            admitted = got.packets;
            return got.ticket.span;
        },
        room, limit);
    return {admitted, claim};
}

/// One claim's packets are all of one source, and sources take turns claim by claim.
batch admission::pull(std::span<rte_mbuf*> room) noexcept {
    for (std::size_t tried = 0; tried < sources_.size(); ++tried) {
        const unsigned source = std::exchange(next_, next_ + 1 < sources_.size() ? next_ + 1 : 0);
        const batch got = sources_[source].receive(room);
        if (got.ticket.span > 0 && emptied_ == sources_.size()) {
            emptied_ = 0;  // Packets have come since that lap, perhaps to the other sources too.
        }
        note_pull(got.ticket.span == room.size() || sources_[source].has_more());
        if (got.ticket.span > 0) {
            return {admit(source, got.packets), got.ticket};
        }
    }
    return {};
}

void admission::note_pull(bool left_some) noexcept {
    emptied_ = left_some ? 0 : std::min<unsigned>(emptied_ + 1, sources_.size());
    if (const bool more = emptied_ < sources_.size(); more != has_more()) {
        has_more_.store(more, ring::relaxed);
    }
}

std::span<rte_mbuf*> admission::admit(unsigned source, std::span<rte_mbuf*> packets) noexcept {
    if (packets.empty()) {
        return packets;
    }
    const std::span left = pass_through(admit_, source, packets);
    dropped_.add(packets.size() - left.size());
    std::size_t count = 0;
    for (rte_mbuf* packet : left) {
        if (rte_mbuf* marked = field_.mark(packet, {.source = source})) [[likely]] {
            left[count++] = marked;
        } else {
            rte_pktmbuf_free(packet);
            no_buffer_.add(1);
        }
    }
    return left.first(count);
}

std::optional<shard_options> admission::adapt(std::optional<shard_options> by_flow) const {
    if (by_flow && by_flow->hash) {
        by_flow->hash = [hash = by_flow->hash, field = field_](const rte_mbuf* packet, unsigned) {
            return hash(packet, field.of(packet).source);
        };
    }
    return by_flow;
}

std::uint64_t admission::one_lap() const noexcept {
    return sources_.size() * std::ranges::max_element(sources_, {}, &rx_queue::slots)->slots();
}

team_counters admission::drops() const noexcept {
    const std::uint64_t dropped = dropped_.get();
    const std::uint64_t no_buffer = no_buffer_.get();
    return {.received = dropped + no_buffer,
            .dropped = dropped,
            .no_buffer = no_buffer,
            .admit_dropped = dropped};
}

std::uint32_t admission::slots() const noexcept {
    return std::ranges::min_element(sources_, {}, &rx_queue::slots)->slots();
}

/// That of the source that can fill soonest, as if it had the smallest ring.
double admission::peak_rate() const noexcept {
    double fills_a_second = 0;
    for (const rx_queue& each : sources_) {
        const double rate = each.peak_rate() > 0 ? each.peak_rate() : model::tuning::assumed_link;
        fills_a_second = std::max(fills_a_second, rate / each.slots());
    }
    return fills_a_second * slots();
}

std::uint32_t admission::backlog() noexcept {
    std::uint32_t sum = 0;
    for (rx_queue& each : sources_) {
        sum += each.backlog();
    }
    return sum;
}

/// Only a poller asks, for the packets that were lost to full rings.
rx_counters admission::counters() {
    rx_counters sum{.received = claimed()};
    for (const rx_queue& each : sources_) {
        sum.ring_full += each.overflowed();
    }
    return sum;
}

/// The last packets have their positions only once their claim has given up the lock.
bool admission::exhausted() const noexcept {
    return std::ranges::all_of(sources_, &rx_queue::exhausted) && intake_.try_exclusive([] {});
}

bool admission::can_wait() const noexcept {
    return std::ranges::all_of(sources_, &rx_queue::can_wait);
}

bool admission::stamps_arrivals() const noexcept {
    return std::ranges::all_of(sources_, &rx_queue::stamps_arrivals);
}

stall admission::stalled() const noexcept {
    for (const rx_queue& each : sources_) {
        if (const stall found = each.stalled(); found.why != stall::none) {
            return {found.why, claimed()};
        }
    }
    return {};
}

int admission::descriptor() const noexcept {
    const auto has_one = [](const rx_queue& each) { return each.descriptor() >= 0; };
    return std::ranges::all_of(sources_, has_one) ? arrivals_.get() : -1;
}

/// A descriptor may be new since its port restarted, so each is added every time. It is
/// edge-triggered, or the error of a dead link would end every block at once.
bool admission::arm() noexcept {
    const auto arm_one = [&](rx_queue& each) {
        epoll_event wanted{.events = EPOLLIN | EPOLLET};
        const int added = epoll_ctl(arrivals_.get(), EPOLL_CTL_ADD, each.descriptor(), &wanted);
        return (added == 0 || errno == EEXIST) && each.arm();
    };
    const auto refused = std::ranges::find_if_not(sources_, arm_one);
    if (refused != sources_.end()) {
        std::ranges::for_each(sources_.begin(), refused, &rx_queue::disarm);
    }
    return refused == sources_.end();
}

void admission::disarm() noexcept {
    std::ranges::for_each(sources_, &rx_queue::disarm);
    std::array<epoll_event, 16> edges;
    while (epoll_wait(arrivals_.get(), edges.data(), edges.size(), 0) == std::ssize(edges)) {
    }
}

}  // namespace tutti
