// SPDX-License-Identifier: BSD-3-Clause
#include "lib/worker/intake.hpp"

#include <string>

#include <tutti/error.hpp>

#include "lib/base/clock.hpp"

namespace tutti {
namespace {

// After a stop, a pinned shard's thread waits this long past the drain for others to finish filing.
constexpr std::int64_t filing_grace_ns = 100'000'000;

class shard_watch final : public pollable {
public:
    shard_watch(rx_queue& queue, const flow::shard_set& shards, unsigned source)
        : queue_{queue}, shards_{shards}, source_{source} {}

    std::uint32_t backlog() noexcept override {
        return queue_.backlog() + (shards_.pinned() ? 0 : shards_.unattended(source_));
    }

    std::uint64_t overflowed() const noexcept override {
        std::uint64_t lost = queue_.overflowed();
        for (unsigned shard = 0; source_ == 0 && shard < shards_.size(); ++shard) {
            lost += shards_.counters(shard).full;
        }
        return lost;
    }

    std::uint32_t slots() const noexcept override { return queue_.slots(); }
    double peak_rate() const noexcept override { return queue_.peak_rate(); }
    int descriptor() const noexcept override { return queue_.descriptor(); }
    bool arm() noexcept override { return queue_.arm(); }
    void disarm() noexcept override { queue_.disarm(); }
    bool has_more() const noexcept override { return queue_.has_more(); }
    stall stalled() const noexcept override { return queue_.stalled(); }

private:
    rx_queue& queue_;
    const flow::shard_set& shards_;
    const unsigned source_;
};

}  // namespace

std::vector<rx_queue> distinct(std::vector<rx_queue> queues) {
    for (auto each = queues.begin(); each != queues.end(); ++each) {
        if (const auto same = std::find(queues.begin(), each, *each); same != each) {
            throw config_error("sources " + std::to_string(same - queues.begin()) + " and " +
                               std::to_string(each - queues.begin()) +
                               " are the same queue; list each once, since all threads share it");
        }
    }
    return queues;
}

intake::intake(std::vector<rx_queue> queues, const std::optional<shard_options>& by_flow,
               unsigned threads, std::optional<std::chrono::nanoseconds> tick)
    : sources{distinct(std::move(queues))},
      shards{by_flow ? std::make_unique<flow::shard_set>(*by_flow, sources, threads, tick)
                     : nullptr} {
    for (unsigned source = 0; shards && source < sources.size(); ++source) {
        watches_.push_back(std::make_unique<shard_watch>(sources[source], *shards, source));
    }
}

std::vector<pollable*> intake::watched() {
    std::vector<pollable*> all;
    for (unsigned source = 0; source < sources.size(); ++source) {
        all.push_back(shards ? watches_[source].get() : &sources[source]);
    }
    return all;
}

receiver::receiver(intake& from, unsigned thread)
    : from_{from},
      flows_{from.shards ? std::make_unique<shard_side>(*from.shards, thread) : nullptr},
      first_source_{thread} {}

std::uint32_t receiver::file_from(unsigned source, std::uint32_t most) noexcept {
    filed_ = flows_->in.claim(source, most);
    flows_->out.follow(source, filed_.claimed > 0, filed_.roused);
    return filed_.claimed;
}

bool receiver::take_from_shard(std::span<rte_mbuf*> room) noexcept {
    const std::optional got = flows_->out.next(room);
    if (got) {
        last_.packets = {got->packets.data(), got->packets.size()};
        last_.source = got->source;
        last_.shard = got->shard;
    }
    return got.has_value();
}

receiver::draining receiver::drain(std::int64_t until_ns, std::span<rte_mbuf*> room) noexcept {
    const std::int64_t past_ns = now_ns() - until_ns;
    if (drained_ < from_.sources.size() && past_ns < 0) {
        const unsigned source = (first_source_ + drained_) % from_.sources.size();
        const std::uint32_t won = claim_from(source, room.data(), room.size());
        taken_ += won;
        const bool lapped =
            taken_ >= from_.sources[source].slots() && taken_ >= from_.drain_at_least;
        if (!filed_.paused && (won == 0 || lapped)) {
            ++drained_;
            taken_ = 0;
        }
        return filed_.paused ? draining::waiting : draining::claimed;
    }
    if (!flows_) {
        return draining::over;
    }
    flows_->in.retire();
    flows_->out.try_all();
    const bool may_get_more = from_.shards->pinned() && !from_.shards->filers_retired();
    return may_get_more && past_ns < filing_grace_ns ? draining::waiting : draining::over;
}

bool receiver::exhausted() noexcept {
    const std::size_t count = from_.sources.size();
    while (exhausted_ < count && from_.sources[(first_source_ + exhausted_) % count].exhausted()) {
        ++exhausted_;
    }
    const bool all = exhausted_ == count && (!flows_ || from_.shards->exhausted());
    if (all && flows_) {
        flows_->out.try_all();
    }
    return all;
}

}  // namespace tutti
