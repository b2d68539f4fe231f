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

// These are kept outside the loop, so that a thread that only sends needs no loop.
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

    /// Takes in one poll. Returns how many packets the watcher put in `room` while the loop slept.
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
    /// Tells the pacer of the polls so far, and rests if the loop is `idle`. Returns as note()
    /// does.
    [[gnu::noinline]] std::size_t report(const borrowed_queue& queue, bool idle,
                                         std::span<rte_mbuf*> room) noexcept {
        mail_.note_polling();
        merged_queues::reporting = &queue;
        if (!tally_.empty()) {
            const burst_tally::report polls = tally_.take();
            pacer_->pace(polls.received, polls.asked);
        }
        rules_.stop_hurrying();
        if (idle) {
            std::ignore = tally_.add(0, room.size(), now_ns);  // The run of full bursts is over.
            pacer_->pace(0, tally_.take().asked);
            rest(room);
        }
        merged_queues::reporting = nullptr;
        return group_->seat ? group_->seat->finish_report(idle, totals.received) : 0;
    }

    /// Sleeps, unless the loop has other work.
    void rest(std::span<rte_mbuf*> room) noexcept {
        other_work seen = watch_ ? watch_->enter(totals) : other_work{};
        seen.load = plans().load() / group_->options.threads;
        const std::int64_t now = now_ns();
        const bool sleeps = rules_.may_sleep(now, totals, seen) && group_->queues.intact() &&
                            group_->queues.has(*merged_queues::reporting);
        const std::int64_t woke = group_->seat ? rest_in_seat(*group_->seat, sleeps, now, room)
                                  : sleeps     ? sleep(now, INT64_MAX, 0)
                                               : now;
        if (!sleeps && rules_.sleepless() != awake_for::nothing && !std::exchange(warned_, true)) {
            say_never_sleeps(explain(rules_.sleepless()));
        }
        if (watch_) {
            watch_->leave(woke - now);
        }
    }

    /// A loop with a seat is either the watcher, which now looks at the sleeping loops' queues, or
    /// has the watcher look at its own while it sleeps. Returns when it woke, or `now`.
    std::int64_t rest_in_seat(watch_seat& seat, bool sleeps, std::int64_t now,
                              std::span<rte_mbuf*> room) noexcept {
        seat.idled(now, totals.received, plans().vacation());
        if (!sleeps) {
            if (seat.look.watches()) {
                rules_.resume(now_ns(), totals);  // That look must not count as a slow turn.
            }
            return now;
        }
        rules_.set_neighbours(seat.look.seats());
        plans().set_wakeup(seat.look.wakeup(now));
        seat.lend(room);
        const std::int64_t latest = plans().blocks()
                                        ? seat.look.wake_by(now, group_->options.max_sleep.count())
                                        : INT64_MAX;
        const std::int64_t woke = sleep(now, latest, seat.look.owed(now));
        seat.look.woke(woke);
        return woke;
    }

    /// `relay` is the part of the target to leave for waking other loops. Returns when it woke.
    std::int64_t sleep(std::int64_t now, std::int64_t latest, double relay) noexcept {
        const std::int64_t due = std::min(latest, rules_.due(now, totals, plans().vacation()));
        plans().deduct(std::max(std::min<double>(rules_.delay_ns(), plans().target() / 2), relay));
        pacer_->wake_by(to_time_point(due));
        std::ignore = pacer_->next();
        const std::int64_t woke = now_ns();
        if (plans().spins()) {
            rules_.hurry();
        }
        if (!plans().spins() || woke - now > model::tuning::shortest_sleep) {
            totals.add_sleep(rounds_.size());
        }
        rules_.woke(woke, totals);
        return woke;
    }

    [[nodiscard]] model::planner<>& plans() const noexcept {
        return poller_access::state_of(group_->shared).crew.plans;
    }

    /// Tells the roster of a change in the loop's queues, or moves to the group that it has made.
    [[gnu::noinline]] void review_group() {
        if (unposted_) {
            leave_group();
            unposted_ = !mail_.post(rounds_.queues());
        } else if (const std::optional<mailbox::place> given = mail_.take_answer()) {
            leave_group();
            join(*given);
            unposted_ = given->dropped;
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
    bool awake_ = false;     // The user has asked that this lcore never sleep.
    bool warned_ = false;    // The user has been told that this loop never sleeps.
};

// These have no destructor, so that a poll reads them without a call. A loop that has failed or
// ended is not made again.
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
    // DPDK refuses a callback for a queue that the port lacks, or for a hairpin queue. Both come
    // after the ordinary queues.
    while (rte_eth_add_tx_callback(port, watched[port], before_send, nullptr) != nullptr) {
        watched[port] += 1;
    }
}

bool has_polled(unsigned lcore) noexcept {
    return polled[lcore].load(ring::relaxed);
}

}  // namespace tutti
