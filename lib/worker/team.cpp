// SPDX-License-Identifier: BSD-3-Clause
#include <tutti/team.hpp>

#include <algorithm>
#include <string>

#include <tutti/error.hpp>

#include "lib/worker/team_state.hpp"

namespace tutti {
namespace {

constexpr unsigned max_threads = 1024;

void check_time(const std::string& what, std::chrono::nanoseconds time, const char* example) {
    if (time.count() < 0) {
        throw config_error(what + " of " + std::to_string(time.count()) + "ns is negative; try " +
                           example);
    }
}

team_options checked(team_options options) {
    if (options.sources.empty() || std::ranges::count(options.sources, nullptr) > 0) {
        throw config_error("a team's sources are missing or null; give it at least one RX queue");
    }
    if (options.threads > max_threads) {
        throw config_error(std::to_string(options.threads) +
                           " threads are past a team's limit of " + std::to_string(max_threads) +
                           "; use one for each core");
    }
    if (options.burst == 0 || options.burst > max_burst) {
        throw config_error("a burst of " + std::to_string(options.burst) + " is outside 1 to " +
                           std::to_string(max_burst) + "; try 32");
    }
    if (options.in_order && !options.ordered) {
        throw config_error("`in_order` is called only in an ordered team; set `ordered` too");
    }
    if (options.by_flow && options.ordered) {
        throw config_error(
            "`ordered` keeps all packets in order, and `by_flow` each flow's; choose one");
    }
    check_time("a tick", options.tick.value_or(std::chrono::nanoseconds{}), "1ms");
    check_time("a drain", options.drain, "100ms");
    for (const destination& each : options.destinations) {
        check_time("a patience", each.patience, "50ms");
    }
    return options;
}

std::vector<rx_queue> copies_of(const std::vector<rx_queue*>& queues) {
    std::vector<rx_queue> copies;
    for (const rx_queue* queue : queues) {
        copies.push_back(*queue);
    }
    return copies;
}

std::shared_ptr<admission> admission_for(const team_options& options) {
    return options.admit
               ? std::make_shared<admission>(distinct(copies_of(options.sources)), options.admit)
               : nullptr;
}

team_options settled(team_options options, unsigned threads, std::vector<rx_queue>& sources) {
    options.threads = options.poll.threads = threads;
    options.poll.stand_aside = options.stand_aside;
    options.poll.hands_over = options.by_flow && options.by_flow->mode == shard_mode::pinned;
    options.sources.resize(sources.size());
    std::ranges::transform(sources, options.sources.begin(), [](rx_queue& each) { return &each; });
    if (!options.latency) {
        options.latency = std::make_shared<latency_meter>();
    }
    return options;
}

}  // namespace

team_counters& team_counters::operator+=(const team_counters& more) noexcept {
    using self = team_counters;
    for (const auto count :
         {&self::received, &self::sent, &self::consumed, &self::dropped, &self::tx_full,
          &self::no_buffer, &self::tap_full, &self::window_full, &self::shard_full, &self::stopped,
          &self::helped, &self::admit_dropped, &self::in_order_dropped}) {
        this->*count += more.*count;
    }
    return *this;
}

team::state::state(const team_options& given)
    : places{plan_placement({.threads = given.threads,
                             .cpus = given.cpus,
                             .sources = static_cast<unsigned>(given.sources.size())})},
      admits{admission_for(given)},
      intake{admits ? std::vector{rx_queue{admits}} : copies_of(given.sources),
             admits ? admits->adapt(given.by_flow) : given.by_flow, places.threads, given.tick},
      options{settled(given, places.threads, intake.sources)},
      poller{options.poll, intake.watched()} {
    intake.drain_at_least = admits ? admits->one_lap() : 0;
    const bool timed =
        options.measure_latency && std::ranges::all_of(intake.sources, &rx_queue::stamps_arrivals);
    latency_meter* const latency = timed ? options.latency.get() : nullptr;
    for (unsigned source = 0; options.ordered && source < options.sources.size(); ++source) {
        intake.sequencers.push_back(&exits.emplace_back(options, source, latency).order());
    }
    for (unsigned index = 0; index < options.threads; ++index) {
        members.emplace_back(options, index, latency);
    }
}

team_member& team::state::join(std::optional<unsigned> index) {
    const std::lock_guard held{membership};
    const auto found = std::ranges::find_if(members, [&](const team_member& each) {
        return !each.present && each.index == index.value_or(each.index);
    });
    if (found == members.end()) {
        throw config_error("a team of " + std::to_string(members.size()) + " threads has no " +
                           (index ? "free index " + std::to_string(*index) : "free index") +
                           " for another worker; end one first, or raise its `threads`");
    }
    found->present = true;
    return *found;
}

void team::state::leave(team_member& member) noexcept {
    const std::lock_guard held{membership};
    member.present = false;
    if (intake.shards && std::ranges::none_of(members, &team_member::present)) {
        intake.shards->discard();
    }
}

poll_evidence team::state::evidence() const {
    std::uint64_t received = 0;
    std::uint64_t refused = 0;
    team_counters out;
    for (const team_member& each : members) {
        received += each.received.get();
        refused += each.out.refused();
        out += each.out.counters();
    }
    for (const ordered_exit& each : exits) {
        refused += each.refused();
        out += each.counters();
    }
    const double lost = out.tx_full + out.no_buffer;
    return {options.latency->summary(), refused > received / 100, lost / (received + 1)};
}

team::team(const team_options& options) : state_{std::make_unique<state>(checked(options))} {
    state_->poller.check_against([shared = state_.get()] { return shared->evidence(); });
}

team::~team() {
    state_->poller.check_against({});  // Telemetry may ask until the poller itself has gone.
}

void team::stop() noexcept {
    state_->stopping.store(true, std::memory_order_relaxed);
    state_->poller.stop();
}

unsigned team::threads() const noexcept {
    return state_->options.threads;
}

team_counters team::counters() const noexcept {
    team_counters sum = state_->admits ? state_->admits->drops() : team_counters{};
    for (const team_member& each : state_->members) {
        sum += {.received = each.received.get(), .helped = each.helped.get()};
        sum += each.out.counters();
    }
    for (const ordered_exit& each : state_->exits) {
        sum += each.counters();
    }
    for (unsigned shard = 0; shard < shards(); ++shard) {
        const shard_counters each = state_->intake.shards->counters(shard);
        sum += {.shard_full = each.full, .stopped = each.stopped};
    }
    return sum;
}

unsigned team::shards() const noexcept {
    return state_->intake.shards ? state_->intake.shards->size() : 0;
}

shard_counters team::counters_of(unsigned shard) const {
    if (shard >= shards()) {
        throw config_error("a team with " + std::to_string(shards()) + " shards has no shard " +
                           std::to_string(shard) + "; count from 0, and set its `by_flow`");
    }
    return state_->intake.shards->counters(shard);
}

std::uint64_t team::received_by(unsigned index) const noexcept {
    return index < threads() ? state_->members[index].received.get() : 0;
}

std::uint64_t team::helped_by(unsigned index) const noexcept {
    return index < threads() ? state_->members[index].helped.get() : 0;
}

latency_meter& team::latency() const noexcept {
    return *state_->options.latency;
}

poller& team::poller() const noexcept {
    return state_->poller;
}

}  // namespace tutti
