// SPDX-License-Identifier: BSD-3-Clause
#include "model/simulated_intake.hpp"

#include <algorithm>

namespace tutti::model {
namespace {

constexpr std::uint32_t ordering_window = 1024;  // As in tutti-fwd.

}  // namespace

simulated_intake::simulated_intake(const scenario& setup, simulated_tally& tally,
                                   random_bits& random)
    : setup_{setup},
      tally_{tally},
      random_{random},
      pick_{setup.offered.weights.begin(), setup.offered.weights.end()},
      rings_(setup.aim.queues),
      hands_(setup.aim.threads) {
    if (goes_by_flow(setup.share)) {
        shards_.emplace(setup);
    }
}

packet_label simulated_intake::random_label() {
    const bool even = setup_.offered.weights.empty();
    const std::uint16_t queue = rings_.size() == 1 ? 0
                                : even             ? random_.below(rings_.size())
                                                   : pick_(random_);
    return {.flow = queue, .queue = queue};
}

void simulated_intake::arrive(double time) {
    outcome& counts = tally_.counts;
    const packet_label label = label_of_ ? label_of_(time) : random_label();
    auto& slots = rings_[label.queue].arrivals;
    if (slots.size() == setup_.aim.slots) {
        ++counts.dropped;
    } else {
        slots.push_back({time, static_cast<std::uint32_t>(counts.offered), label});
        counts.deepest_backlog = std::max<std::uint32_t>(counts.deepest_backlog, slots.size());
    }
    ++counts.offered;
}

std::uint32_t simulated_intake::backlog(unsigned queue) const noexcept {
    rings_[queue].cursor.read();
    return (setup_.shows_backlog ? rings_[queue].arrivals.size() : 0) +
           (shards_ ? shards_->unattended(queue) : 0);
}

bool simulated_intake::rings_are_empty() const noexcept {
    return std::ranges::all_of(rings_, [](const ring& each) { return each.arrivals.empty(); });
}

std::uint32_t simulated_intake::room_in_window(unsigned queue, std::uint32_t asked) noexcept {
    const ring& from = rings_[queue];
    const std::uint32_t window =
        shards_ ? shards_->room(queue, from.arrivals.size() >= setup_.aim.slots / 4 * 3)
                : ordering_window;
    const std::uint32_t room = window - std::min(window, from.in_tickets);
    // A claim for shards is not cut to fit while earlier ones wait to be filed.
    return shards_ && room < asked && from.in_tickets > 0 ? 0 : room;
}

/// A claim needs the cursor's line, and the lines of the slots and counters that another wrote.
void simulated_intake::pass_lines(ring& from) noexcept {
    constexpr double other_lines = 2;
    from.cursor.write();
    if (std::exchange(from.last_claimer, acting.bit) != acting.bit) {
        acting.owed += other_lines * acting.line_transfer;
    }
}

simulated_intake::task simulated_intake::claim(unsigned thread, unsigned queue,
                                               std::uint32_t most) {
    const machine& host = setup_.host;
    ring& from = rings_[queue];
    const std::uint32_t asked =
        shards_ ? std::min<std::uint64_t>(simulated_shards::most_claimed,
                                          std::uint64_t{most} * setup_.shard_count())
                : std::min(setup_.burst, most);
    const std::uint32_t waiting = std::min<std::size_t>(from.arrivals.size(), asked);
    const std::uint32_t count = waiting == 0 ? 0 : std::min(waiting, room_in_window(queue, asked));
    if (shards_) {
        shards_->follow(thread, queue);
    }
    if (count == 0) {
        from.cursor.read();
        return {{0, asked}, host.poll_cost};
    }
    pass_lines(from);
    packets* into = &hands_[thread].held;
    const bool ordered = setup_.share == sharing::ordered;
    if (ordered || shards_) {
        into = &from.tickets.emplace_back(ticket{.open_for = thread}).claimed;
        from.in_tickets += count;
        hands_[thread].ticket_of = queue;
    }
    into->assign(from.arrivals.begin(), from.arrivals.begin() + count);
    from.arrivals.erase(from.arrivals.begin(), from.arrivals.begin() + count);
    const double beside = shards_ ? host.flow_cost * count
                                  : setup_.work(count, random_) + (ordered ? host.ticket_cost : 0);
    return {{count, asked}, host.poll_cost + host.packet_cost * count + beside};
}

std::optional<simulated_intake::task> simulated_intake::take(unsigned thread) {
    packets& held = hands_[thread].held;
    if (!shards_ || !shards_->take(thread, setup_.burst, held)) {
        return std::nullopt;
    }
    const std::uint32_t count = held.size();
    return task{{count, setup_.burst}, setup_.host.shard_cost + setup_.work(count, random_)};
}

std::uint64_t simulated_intake::complete(unsigned thread) {
    hand& own = hands_[thread];
    if (const auto queue = std::exchange(own.ticket_of, std::nullopt)) {
        ring& from = rings_[*queue];
        std::ranges::find(from.tickets, thread, &ticket::open_for)->open_for.reset();
        from.window.write();
        return pass_on(from);
    }
    if (!own.held.empty()) {
        tally_.deliver(own.held, acting.now, acting.bit);
        own.held.clear();
    }
    return 0;
}

/// The thread that finishes the oldest ticket sends, or files, every one that is ready.
std::uint64_t simulated_intake::pass_on(ring& from) {
    std::uint64_t handed = 0;
    const auto rouse = [&](unsigned shard) {
        handed |= setup_.share == sharing::pinned ? std::uint64_t{1} << shard : 0;
    };
    for (; !from.tickets.empty() && !from.tickets.front().open_for; from.tickets.pop_front()) {
        const packets& ready = from.tickets.front().claimed;
        from.in_tickets -= ready.size();
        if (shards_) {
            tally_.counts.dropped += shards_->file(ready, rouse);
        } else {
            tally_.deliver(ready, acting.now, acting.bit);
        }
    }
    return handed;
}

}  // namespace tutti::model
