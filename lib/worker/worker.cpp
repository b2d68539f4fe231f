// SPDX-License-Identifier: BSD-3-Clause
// The receive step (intake.hpp), with sleep, timers and transmit around it.
#include <tutti/worker.hpp>

#include <array>
#include <thread>

#include <tutti/pool.hpp>

#include "lib/base/clock.hpp"
#include "lib/worker/team_state.hpp"

namespace tutti {
namespace {

constexpr std::int64_t never = INT64_MAX;

// What a full device leaves staged is tried again, less and less often, rather than spun on.
constexpr std::int64_t first_retry_ns = 10'000;
constexpr std::int64_t slowest_retry_ns = 1'000'000;

constexpr std::uint32_t pmd_burst = 32;
constexpr std::chrono::microseconds drain_nap{50};

std::int64_t after(std::int64_t now, std::chrono::nanoseconds time) noexcept {
    return now + std::min(time.count(), never - now);
}

}  // namespace

struct [[gnu::visibility("hidden")]] alignas(128) worker::state {
    state(team::state & shared, std::optional<unsigned> index)
        : shared{shared},
          self{&shared.join(index), {shared}},
          pace{shared.poller, self->index},
          in{shared.intake, self->index},
          held{options.ordered ? std::make_unique<held_packets>(options) : nullptr} {
        if (options.tick) {
            tick_at_ns = after(now_ns(), *options.tick);
            set_alarm();
        }
    }

    ~state() {
        in.end_streak(pace);
        self->out.drop(std::exchange(uncut.packets, {}));
        for (complete(); shards == nullptr && in.take(room()); complete()) {
            open();  // The program has left in the middle of a drain.
            self->out.drop(in.last().packets);
        }
        leave_shards();
        self->out.flush_patiently();
    }

    /// The whole path of a burst while a thread's own queue stays full.
    [[gnu::always_inline]] burst receive_in_streak() noexcept {
        const batch got = in.repeat(pace, packets.data());
        claimed = got.ticket.span;
        if (got.packets.empty()) [[unlikely]] {
            return receive();
        }
        self->received.add(got.packets.size());
        return {{got.packets.data(), got.packets.size()},
                {got.ticket.first, got.ticket.span},
                in.last().source};
    }

    [[gnu::noinline]] burst receive() noexcept {
        for (complete();;) {
            if (in.take(room())) {
                if (open()) {
                    return {{in.last().packets.data(), in.last().packets.size()},
                            {in.last().ticket.first, in.last().ticket.span},
                            in.last().source,
                            in.last().shard};
                }
                complete();
            } else if (ended) {
                flush();
                return {.ended = true};
            } else if (shared.stopping.load(std::memory_order_relaxed)) {
                drain();
            } else if (tick_at_ns != never && tick_due()) {
                if (shards == nullptr) {
                    return {};
                }
                in.holder().mark_all();  // By flow it is the shards that tick, as they are taken.
            } else if (revisit_at_ns != never && now_ns() >= revisit_at_ns) {
                in.revisit();
                after_filing();
            } else if (shards != nullptr && shards_were_left()) {
                in.holder().try_all();
            } else {
                poll();
            }
        }
    }

    /// With `admit` there is one source, which stands for them all. A burst from a shard may then
    /// mix their packets, and is cut wherever the source changes.
    [[gnu::noinline]] burst receive_admitted() noexcept {
        if (uncut.packets.empty()) {
            uncut = receive();
        }
        burst got = uncut;
        if (!got.packets.empty()) {
            got.source = admitted_from = admits->field().of(got.packets.front()).source;
            got.packets = admits->field().take_run(uncut.packets);
        }
        return got;
    }

    /// One poll, or one sleep. Only a turn that brought nothing can be followed by a sleep.
    void poll() noexcept {
        in.end_streak(pace);  // It lasts until here if the driver has dropped a whole claim.
        if (claimed == 0) {
            retry_flush();
            if (ended = in.exhausted(); ended) {
                return shared.poller.stop();  // The others have nothing to wait for either.
            }
        }
        turn chosen = pace.choose();
        chosen.most = options.fair_shares || !chosen ? chosen.most : max_burst;
        chosen.streak = may_streak ? chosen.streak : 0;
        claimed = chosen ? in.claim(chosen, pace, room()) : 0;
        if (chosen.helps) {
            self->helped.add(claimed);
        }
        if (chosen && shards != nullptr) {
            after_filing();
        }
    }

    void after_filing() noexcept {
        if (pinned) {
            wake_shards();
        }
        if (revisit_at_ns != in.revisit_at_ns()) {
            revisit_at_ns = in.revisit_at_ns();
            set_alarm();
        }
    }

    void drain() noexcept {
        in.end_streak(pace);
        drain_until_ns = drain_until_ns != 0 ? drain_until_ns : after(now_ns(), options.drain);
        const std::size_t whole_bursts = (options.burst + pmd_burst - 1) / pmd_burst * pmd_burst;
        const receiver::draining now = in.drain(drain_until_ns, {packets.data(), whole_bursts});
        ended = now == receiver::draining::over;
        if (now == receiver::draining::waiting) {
            std::this_thread::sleep_for(drain_nap);
        }
    }

    /// Takes up the receiver's burst. False if it is not worth returning.
    bool open() noexcept {
        const burst& got = in.last();
        self->received.add(got.packets.size());
        ticket_open = held != nullptr;
        if (shards != nullptr) {
            pinned ? time_hand_off(got.packets.size()) : self->out.keep_to(got.shard);
        }
        return !got.packets.empty() || shards != nullptr;
    }

    /// In an ordered team, submits the last burst's ticket.
    void complete() noexcept {
        if (std::exchange(ticket_open, false)) {
            const burst& got = in.last();
            shared.intake.sequencers[got.source]->submit({got.ticket.first, got.ticket.span},
                                                         held->take());
            self->out.touch(got.source);
        }
    }

    void retry_flush() noexcept {
        if (retry_at_ns == never || now_ns() >= retry_at_ns) {
            flush();
        }
    }

    void flush() noexcept {
        if (!self->out.flush()) {
            retry_at_ns = now_ns() + retry_after_ns;
            retry_after_ns = std::min(2 * retry_after_ns, slowest_retry_ns);
            set_alarm();
        } else if (retry_at_ns != never) {
            retry_at_ns = never;
            retry_after_ns = first_retry_ns;
            set_alarm();
        }
    }

    /// A poll comes between any two ticks, so that slow timers cannot starve the queues.
    bool tick_due() noexcept {
        const std::int64_t now = std::exchange(just_ticked, false) ? 0 : now_ns();
        if (now < tick_at_ns) {
            return false;
        }
        // From the last one's due time, so that late wake-ups do not add up.
        tick_at_ns = shards != nullptr ? shards->tick_after(now)
                                       : std::max(after(tick_at_ns, *options.tick), now);
        set_alarm();
        return just_ticked = true;
    }

    void set_alarm() noexcept {
        pace.wake_by(to_time_point(std::min({tick_at_ns, retry_at_ns, revisit_at_ns})));
    }

    /// Nobody else may serve a pinned shard.
    void wake_shards() noexcept {
        in.roused().for_each([&](unsigned shard) {
            if (shard != self->index) {
                shared.members[shard].woken_ns.store(now_ns(), std::memory_order_relaxed);
                shared.poller.wake_thread(shard);
            }
        });
    }

    /// Packets that another thread filed here have waited for this one to wake.
    void time_hand_off(std::size_t count) noexcept {
        if (options.poll.policy == poll_policy::adaptive && count > 0) {
            const std::int64_t woken = self->woken_ns.exchange(0, std::memory_order_relaxed);
            shared.poller.waited(std::chrono::nanoseconds{woken != 0 ? now_ns() - woken : 0},
                                 count);
        }
    }

    /// For a worker that will not be back soon. It leaves its shards to the others.
    void leave_shards() noexcept {
        if (shards == nullptr || !uncut.packets.empty()) {
            return;
        }
        in.holder().give();
        for (unsigned source = 0; source < options.sources.size() && !pinned; ++source) {
            if (shards->unattended(source) > 0) {
                shared.shards_left.fetch_add(1, std::memory_order_release);
                return shared.poller.wake();
            }
        }
    }

    bool shards_were_left() noexcept {
        const unsigned times = shared.shards_left.load(std::memory_order_acquire);
        return std::exchange(shards_left, times) != times;
    }

    std::span<rte_mbuf*> room() noexcept {
        return {packets.data(), options.burst};
    }

    struct leave {
        void operator()(team_member* member) const noexcept { shared.leave(*member); }
        team::state& shared;
    };

    team::state& shared;
    const team_options& options = shared.options;
    const std::unique_ptr<team_member, leave> self;
    const eal_thread cached;
    pacer pace;
    receiver in;
    const std::unique_ptr<held_packets> held;  // If the team is ordered.
    const flow::shard_set* const shards = shared.intake.shards.get();
    const bool pinned = shards != nullptr && shards->pinned();
    const admission* const admits = shared.admits.get();
    const bool may_streak = admits == nullptr && !options.tick;

    std::uint32_t claimed = 0;  // In the last turn.
    unsigned shards_left = 0;   // The team's count, as it last saw it.
    bool ticket_open = false;
    bool just_ticked = true;
    bool ended = false;  // It will claim no more.
    std::int64_t tick_at_ns = never;
    std::int64_t retry_at_ns = never;
    std::int64_t revisit_at_ns = never;  // For the fragments that a source holds.
    std::int64_t retry_after_ns = first_retry_ns;
    std::int64_t drain_until_ns = 0;  // 0 until the team stops.
    unsigned admitted_from = 0;       // With `admit`: the last burst's source,
    burst uncut;                      // and the packets that were taken with it.
    std::array<rte_mbuf*, max_burst> packets;
};

worker::worker(team& mine) : state_{std::make_unique<state>(*mine.state_, std::nullopt)} {}
worker::worker(team& mine, unsigned index) : state_{std::make_unique<state>(*mine.state_, index)} {}
worker::~worker() = default;

burst worker::receive() noexcept {
    state& s = *state_;
    if (s.in.in_streak() && !s.shared.stopping.load(std::memory_order_relaxed)) {
        return s.receive_in_streak();
    }
    return s.admits == nullptr ? s.receive() : s.receive_admitted();
}

void worker::send(unsigned destination, std::span<rte_mbuf*> packets) noexcept {
    state& s = *state_;
    if (packets.empty()) {
        return;
    }
    if (s.ticket_open && destination < s.options.destinations.size()) {
        s.held->add({destination, s.admitted_from}, packets, s.self->out);
    } else {
        s.self->out.send(destination, packets);
    }
}

void worker::consume(std::span<rte_mbuf*> packets) noexcept {
    state_->self->out.consume(packets);
}

void worker::drop(std::span<rte_mbuf*> packets) noexcept {
    state_->self->out.drop(packets);
}

void worker::flush() noexcept {
    state_->in.end_streak(state_->pace);
    state_->complete();
    state_->flush();
    state_->leave_shards();
}

unsigned worker::index() const noexcept {
    return state_->self->index;
}

}  // namespace tutti
