// SPDX-License-Identifier: BSD-3-Clause
// The receive step, which the worker and tutti-run's library share. It never sleeps, and decides
// nothing: a pacer says which source to claim from, and how much.
//
//     while (!in.take(room)) {
//         if (const turn chosen = pace.choose()) {
//             in.claim(chosen, pace, room);
//         }
//     }
//     process(in.last());
#pragma once

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include <tutti/sequencer.hpp>
#include <tutti/worker.hpp>

#include "lib/flow/filer.hpp"
#include "lib/flow/holder.hpp"

namespace tutti {

/// Returns them, or throws config_error if one is listed twice.
std::vector<rx_queue> distinct(std::vector<rx_queue> queues);

/// Where some threads get their packets: straight from the sources, through a sequencer for each,
/// or by flow through shards.
class intake {
public:
    /// Throws config_error.
    intake(std::vector<rx_queue> queues, const std::optional<shard_options>& by_flow,
           unsigned threads, std::optional<std::chrono::nanoseconds> tick = {});

    /// The sources, for a poller. Their backlogs include what a thread could take from the shards.
    [[nodiscard]] std::vector<pollable*> watched();

    std::vector<rx_queue> sources;
    std::vector<sequencer*> sequencers;  ///< By source. Set them before any receiver is made.
    const std::unique_ptr<flow::shard_set> shards;
    std::uint64_t drain_at_least = 0;  ///< For a source that holds more than its slots().

private:
    std::vector<std::unique_ptr<pollable>> watches_;
};

/// One thread's side of an intake. Pass the same `room` to take() as to the claim before it.
class receiver {
public:
    receiver(intake& from, unsigned thread);

    /// Makes that poll, and reports it to the pacer unless it begins a streak. Returns how many
    /// positions it won.
    std::uint32_t claim(turn chosen, pacer& pace, std::span<rte_mbuf*> room) noexcept {
        // A claim that is dealt out to shards may hold a whole turn's worth for each.
        const std::uint32_t asked =
            flows_ ? std::min<std::uint64_t>(flow::filer::most_claimed,
                                             std::uint64_t{chosen.most} * from_.shards->size())
                   : std::min<std::size_t>(room.size(), chosen.most);
        const std::uint32_t won = claim_from(chosen.queue, room.data(), asked);
        streak_ = {flows_ || !from_.sequencers.empty() ? 0 : chosen.streak, asked};
        report(won, pace);
        return won;
    }

    /// Only claims straight from a source have a streak. End it before the pacer next chooses.
    [[nodiscard]] bool in_streak() const noexcept { return streak_.polls > 0; }

    /// The streak's next poll, which stands in for both claim() and take().
    [[nodiscard]] batch repeat(pacer& pace, rte_mbuf** room) noexcept {
        const batch got = from_.sources[last_.source].receive({room, streak_.each});
        report(got.ticket.span, pace);
        return got;
    }

    void end_streak(pacer& pace) noexcept {
        if (in_streak()) {
            streak_.polls -= 1;
            streak_.packets_left = 0;
            report(streak_.each, pace);
        }
    }

    /// Whether there is a burst for this thread, which is then last(). By flow it may be a tick,
    /// and in order it may be a ticket whose packets the driver dropped.
    [[nodiscard]] bool take(std::span<rte_mbuf*> room) noexcept {
        if (flows_) {
            return take_from_shard(room);
        }
        if (rest_.ticket.span == 0) {
            return false;
        }
        // Tickets tile the positions, so one may be split. Only a claim of the drain needs that.
        const bool whole = rest_.packets.size() <= room.size();
        const std::uint32_t count = whole ? rest_.packets.size() : room.size();
        last_.packets = {rest_.packets.data(), count};
        last_.ticket.first = rest_.ticket.first;
        last_.ticket.span = whole ? rest_.ticket.span : count;
        rest_.packets = rest_.packets.subspan(count);
        rest_.ticket.first += count;
        rest_.ticket.span -= last_.ticket.span;
        return true;
    }

    [[nodiscard]] const burst& last() const noexcept { return last_; }

    enum class draining { claimed, waiting, over };

    /// One claim of the drain at a stop, which takes at most a ring's worth from each source, and
    /// nothing after `until_ns`. `room` is a multiple of a PMD's burst, so that none is left
    /// staged.
    draining drain(std::int64_t until_ns, std::span<rte_mbuf*> room) noexcept;

    /// Whether every source has handed out its last packet. take() may still have some.
    [[nodiscard]] bool exhausted() noexcept;

    // By flow.

    /// The shards that the last claim has given work, and that had none.
    [[nodiscard]] const flow::shard_bits& roused() const noexcept { return filed_.roused; }

    /// When revisit() is next due. It makes a claim of its own, which lets held fragments go.
    [[nodiscard]] std::int64_t revisit_at_ns() const noexcept { return flows_->in.revisit_at_ns(); }
    void revisit() noexcept {
        file_from(flows_->in.source_to_revisit(), flow::filer::most_claimed);
    }

    [[nodiscard]] flow::holder& holder() noexcept { return flows_->out; }

private:
    struct shard_side {
        shard_side(flow::shard_set& shards, unsigned thread) : in{shards}, out{shards, thread} {}

        flow::filer in;
        flow::holder out;
    };

    struct streak {
        std::uint32_t packets_left = 0;
        std::uint32_t each = 0;
        std::uint32_t polls = 0;  // That the pacer has yet to hear of.
    };

    void report(std::uint32_t won, pacer& pace) noexcept {
        if (won == streak_.each && won < streak_.packets_left) {
            streak_.packets_left -= won;
            streak_.polls += 1;
            return;
        }
        if (in_streak()) {
            pace.pace_streak(std::exchange(streak_.polls, 0), streak_.each);
        }
        pace.pace(won, streak_.each);
    }

    /// These copy field by field. A wide load of fields that were just stored stalls the CPU.
    std::uint32_t claim_from(unsigned source, rte_mbuf** first, std::uint32_t most) noexcept {
        last_.source = source;
        if (flows_) {
            return file_from(source, most);
        }
        const std::span room{first, most};
        const batch got = from_.sequencers.empty() ? from_.sources[source].receive(room)
                                                   : from_.sequencers[source]->receive(room);
        rest_.packets = {got.packets.data(), got.packets.size()};
        rest_.ticket.first = got.ticket.first;
        return rest_.ticket.span = got.ticket.span;
    }

    std::uint32_t file_from(unsigned source, std::uint32_t most) noexcept;
    bool take_from_shard(std::span<rte_mbuf*> room) noexcept;

    intake& from_;
    const std::unique_ptr<shard_side> flows_;
    streak streak_;
    batch rest_;  // Claimed, and not yet taken.
    burst last_;
    flow::filer::outcome filed_;

    // Both go round the sources from the thread's own, to keep off the others' cache lines.
    const unsigned first_source_;
    unsigned exhausted_ = 0;
    unsigned drained_ = 0;
    std::uint64_t taken_ = 0;  // From the source that is being drained.
};

}  // namespace tutti
