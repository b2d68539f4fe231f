// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include <tutti/placement.hpp>
#include <tutti/team.hpp>

#include "lib/worker/admission.hpp"
#include "lib/worker/intake.hpp"
#include "lib/worker/ordered_exit.hpp"
#include "lib/worker/sender.hpp"

namespace tutti {

/// What belongs to one worker index, and outlasts the workers that have it.
struct team_member {
    team_member(const team_options& options, unsigned index, latency_meter* latency)
        : out{options, index, latency}, index{index} {}

    sender out;
    stats::counter received;
    stats::counter helped;
    const unsigned index;
    bool present = false;  // Under the team's `membership`.

    /// When another thread woke it for its pinned shard, or 0 once it has come. Relaxed, and pairs
    /// with nothing: it is only a measurement.
    alignas(128) std::atomic<std::int64_t> woken_ns{0};
};

struct [[gnu::visibility("hidden")]] team::state {
    explicit state(const team_options& given);

    /// The member of that index, or else the first that is free. Throws config_error.
    team_member& join(std::optional<unsigned> index);
    void leave(team_member & member) noexcept;

    [[nodiscard]] poll_evidence evidence() const;

    const placement places;
    const std::shared_ptr<admission> admits;  // With `admit`. It is then the only source.
    tutti::intake intake;
    const team_options options;  // With `threads` and `latency` settled, and our copies as sources.
    tutti::poller poller;
    std::deque<ordered_exit> exits;  // One for each source, if the team is ordered.
    std::deque<team_member> members;
    std::mutex membership;

    /// Relaxed, and pairs with nothing: it carries no data, and the poller does the waking.
    alignas(128) std::atomic<bool> stopping{false};

    /// How often a worker has left shards with packets in them, which the others then try even if
    /// they poll none of the sources. Release in leave_shards(); pairs with shards_were_left().
    std::atomic<unsigned> shards_left{0};
};

}  // namespace tutti
