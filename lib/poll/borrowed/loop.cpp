// SPDX-License-Identifier: BSD-3-Clause
#include "lib/poll/borrowed/loop.hpp"

#include <unistd.h>

#include <array>
#include <mutex>
#include <optional>
#include <tuple>

#include <rte_ethdev.h>

#include "lib/base/clock.hpp"
#include "lib/base/deferred_log.hpp"
#include "lib/poll/borrowed/burst_tally.hpp"
#include "lib/poll/borrowed/roster.hpp"
#include "lib/poll/borrowed/rounds.hpp"
#include "lib/poll/poller_state.hpp"
#include "lib/poll/thread_records.hpp"

namespace tutti {
namespace {

std::array<std::atomic<bool>, RTE_MAX_LCORE> polled;  // Relaxed, and pairs with nothing.

// Apart from the loop, so that sending never has to make one.
[[gnu::tls_model("initial-exec")]] thread_local loop_totals totals;

// NOLINTNEXTLINE(bugprone-exception-escape): the roster has started the log's thread.
void say_never_sleeps(const char* why) noexcept {
    const bool is_lcore = rte_lcore_id() != LCORE_ID_ANY;
    log::deferred::get().post(RTE_LOG_NOTICE, "%s %u is not put to sleep, because %s",
                              is_lcore ? "lcore" : "thread",
                              is_lcore ? rte_lcore_id() : static_cast<unsigned>(gettid()), why);
}

const char* explain(awake_for reason) noexcept {
    return reason == awake_for::sending  ? "it sends packets that it has not just received"
           : reason == awake_for::a_ring ? "it drains a busy rte_ring"
                                         : "it spends its time outside its polls";
}

/// One thread's loop.
class loop {
public:
    loop() : watch_{hints().make_watch != nullptr ? hints().make_watch() : nullptr} {
        if (const unsigned lcore = rte_lcore_id(); lcore < polled.size()) {
            polled[lcore].store(true, ring::relaxed);
            awake_ = hints().awake[lcore];
        }
    }

    loop(const loop&) = delete;
    loop& operator=(const loop&) = delete;

    ~loop() {
        leave_group();
        while (!mail_.post({})) {
            std::this_thread::yield();
        }
        thread_records<mailbox>::give(mail_);
    }

    /// Returns how many packets have been put in `room` while it slept.
    [[gnu::always_inline]] std::size_t note(borrowed_queue& queue, std::size_t received,
                                            std::span<rte_mbuf*> room) {
        if (awake_) {
            return 0;
        }
        totals.polls += 1;
        totals.received += received;
        const bool idle = rounds_.note(&queue, received);
        totals.rounds += idle ? 1 : 0;
        unposted_ = rounds_.take_change() || unposted_;
        if (unposted_ || mail_.has_answer()) [[unlikely]] {
            review_group();
        }
        const bool due = pacer_ && (received > 0 ? tally_.add(received, room.size(), now_ns)
                                                 : idle && !rules_.skips(totals));
        return due ? report(queue, idle, room) : 0;
    }

    [[nodiscard]] bool hurries() const noexcept { return rules_.hurries(); }

private:
    [[gnu::noinline]] std::size_t report(const borrowed_queue& queue, bool idle,
                                         std::span<rte_mbuf*> room) noexcept {
        watch_seat* const seat = group_->seat.get();
        mail_.stir();
        merged_queues::reporting = &queue;
        if (!tally_.empty()) {
            const burst_tally::report polls = tally_.take();
            pacer_->pace(polls.received, polls.asked);
        }
        rules_.stop_hurrying();
        if (idle) {
            std::ignore = tally_.add(0, room.size(), now_ns);  // The run of full bursts is over.
            pacer_->pace(0, tally_.take().asked);
            sleep_if_free(room);
        } else if (seat != nullptr && seat->look.watches()) {
            seat->received(totals.received);
        }
        merged_queues::reporting = nullptr;
        return idle && seat != nullptr ? seat->take_received() : 0;
    }

    void sleep_if_free(std::span<rte_mbuf*> room) noexcept {
        other_work seen = watch_ ? watch_->enter(totals) : other_work{};
        seen.load = plans().load() / group_->options.threads;
        const std::int64_t now = now_ns();
        std::int64_t woke = now;
        const bool sleeps = rules_.may_sleep(now, totals, seen) && group_->queues.intact() &&
                            group_->queues.has(*merged_queues::reporting);
        watch_seat* const seat = group_->seat.get();
        if (seat != nullptr) {
            seat->idled(now, totals.received, plans().vacation());
        }
        if (sleeps) {
            woke = sleep(now, room);
        } else if (rules_.sleepless() != awake_for::nothing && !std::exchange(named_, true)) {
            say_never_sleeps(explain(rules_.sleepless()));
        } else if (seat != nullptr && seat->look.watches()) {
            rules_.resume(now_ns(), totals);  // A look at the sleepers is no long turn.
        }
        if (watch_) {
            watch_->leave(woke - now);
        }
    }

    /// Returns when it woke.
    std::int64_t sleep(std::int64_t now, std::span<rte_mbuf*> room) noexcept {
        watch_seat* const seat = group_->seat.get();
        std::int64_t due = rules_.due(now, totals, plans().vacation());
        if (seat != nullptr) {
            due = std::min(due, prepare(*seat, now));
            seat->lend(room);
        }
        const double relay = seat != nullptr ? seat->look.owed(now) : 0;
        plans().deduct(std::max(std::min<double>(rules_.delay_ns(), plans().target() / 2), relay));
        pacer_->wake_by(to_time_point(due));
        std::ignore = pacer_->next();
        const std::int64_t woke = now_ns();
        if (seat != nullptr) {
            seat->look.woke(woke);
        }
        if (plans().spins()) {
            rules_.hurry();
        }
        if (!plans().spins() || woke - now > model::tuning::shortest_sleep) {
            totals.add_sleep(rounds_.size());
        }
        rules_.woke(woke, totals);
        return woke;
    }

    /// Tells the plan and the rules what watching asks of them. Returns when to wake at the latest.
    std::int64_t prepare(const watch_seat& seat, std::int64_t now) noexcept {
        rules_.set_neighbours(seat.look.seats());
        plans().set_wakeup(seat.look.wakeup(now));
        return plans().blocks() ? seat.look.wake_by(now, group_->options.max_sleep.count())
                                : INT64_MAX;
    }

    [[nodiscard]] model::planner<>& plans() const noexcept {
        return poller_access::state_of(group_->shared).crew.plans;
    }

    [[gnu::noinline]] void review_group() {
        if (unposted_) {
            leave_group();
            unposted_ = !mail_.post(rounds_.queues());
        } else if (const std::optional<mailbox::place> given = mail_.take_answer()) {
            leave_group();
            join(*given);
            unposted_ = given->struck_off;
            roster::changed();  // It can now free the group that we have left.
            rounds_.forget_if([](const borrowed_queue* queue) { return !queue->attached(); });
        }
    }

    void join(const mailbox::place& given) {
        if (given.group) {
            group_ = given.group;
            pacer_.emplace(group_->shared, given.index);
            rules_.restart(group_->options.max_sleep.count(), group_->options.threads);
        }
    }

    void leave_group() noexcept {
        if (group_ && group_->seat) {
            group_->seat->leave();
        }
        pacer_.reset();
        group_.reset();  // Never the last reference, which is the roster's.
    }

    rounds<borrowed_queue*> rounds_;
    burst_tally tally_;
    sleep_rules rules_;
    const std::unique_ptr<work_watch> watch_;
    mailbox& mail_ = thread_records<mailbox>::take();
    std::shared_ptr<loop_group> group_;
    std::optional<pacer> pacer_;
    bool unposted_ = false;  // The roster has yet to be told of a change in our queues.
    bool awake_ = false;
    bool named_ = false;
};

// Plain, so that a poll finds them without a call. A loop that has failed or ended is not remade.
[[gnu::tls_model("initial-exec")]] thread_local loop* own_loop = nullptr;
[[gnu::tls_model("initial-exec")]] thread_local bool had_a_loop = false;

[[gnu::noinline]] void make_loop() {
    const auto end = [](loop* ended) {
        own_loop = nullptr;
        delete ended;
    };
    had_a_loop = true;
    thread_local const std::unique_ptr<loop, decltype(end)> made{new loop};
    own_loop = made.get();
}

std::uint16_t before_send(std::uint16_t, std::uint16_t, rte_mbuf**, std::uint16_t count,
                          void*) noexcept {
    note_send(count);
    return count;
}

}  // namespace

loop_hints& hints() noexcept {
    static loop_hints given;
    return given;
}

std::size_t note_poll(borrowed_queue& queue, std::size_t received,
                      std::span<rte_mbuf*> room) noexcept {
    try {
        if (!had_a_loop && queue.attached()) [[unlikely]] {
            make_loop();
        }
        if (own_loop != nullptr && queue.attached()) {
            if (const std::size_t brought = own_loop->note(queue, received, room)) [[unlikely]] {
                own_loop->note(queue, received = brought, room);
            }
        }
    } catch (const std::exception& error) {
        own_loop = nullptr;
        say_never_sleeps(error.what());
    }
    return received;
}

void note_extra_poll() noexcept {
    totals.polls += 1;
}

bool is_hurrying() noexcept {
    return own_loop != nullptr && own_loop->hurries();
}

std::uint64_t sleeps_so_far() noexcept {
    return totals.sleeps;
}

void note_send(std::size_t packets) noexcept {
    totals.add_sent(packets);
}

void watch_sends(std::uint16_t port) {
    static std::mutex lock;
    // DPDK keeps a queue's callbacks for good, even through a close.
    static std::array<std::uint16_t, RTE_MAX_ETHPORTS> watched{};
    const std::lock_guard held{lock};
    // It is refused for a hairpin queue, and those come last, or for one that the port lacks.
    while (rte_eth_add_tx_callback(port, watched[port], before_send, nullptr) != nullptr) {
        watched[port] += 1;
    }
}

bool has_polled(unsigned lcore) noexcept {
    return polled[lcore].load(ring::relaxed);
}

}  // namespace tutti
