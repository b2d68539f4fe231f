// SPDX-License-Identifier: BSD-3-Clause
#include "lib/poll/borrowed/roster.hpp"

#include <semaphore.h>

#include <algorithm>
#include <string>
#include <utility>

#include <rte_errno.h>
#include <rte_lcore.h>
#include <rte_version.h>

#include <tutti/error.hpp>

#include "lib/base/clock.hpp"
#include "lib/base/deferred_log.hpp"
#include "lib/base/signals.hpp"
#include "lib/poll/borrowed/grace.hpp"
#include "lib/poll/steering.hpp"
#include "lib/poll/thread_records.hpp"

namespace tutti {
namespace {

sem_t changes;

constexpr std::int64_t stopped_after_ns = 200'000'000;

/// The options of the queue with the least target, within every queue's limits.
poll_options strictest(const attachments& queues, unsigned threads) {
    const auto target = [](const auto& queue) { return queue.options.target; };
    poll_options options = std::ranges::min(queues, {}, target).options;
    options.threads = threads;
    for (const auto& queue : queues) {
        const auto limit = queue.options.max_sleep;
        if (limit.count() > 0 && (options.max_sleep.count() == 0 || limit < options.max_sleep)) {
            options.max_sleep = limit;
        }
        options.peak_rate = std::max(options.peak_rate, queue.options.peak_rate);
    }
    return options;
}

/// DPDK keeps a control thread off the CPUs of the lcores, where there are others.
int start_thread(roster& served) noexcept {
    const signals_blocked inherited;
#if RTE_VERSION >= RTE_VERSION_NUM(23, 11, 0, 0)
    const auto body = [](void* self) -> std::uint32_t { static_cast<roster*>(self)->serve(); };
    rte_thread_t thread{};
    return rte_thread_create_control(&thread, "tutti-roster", body, &served);
#else
    const auto body = [](void* self) -> void* { static_cast<roster*>(self)->serve(); };
    pthread_t thread{};
    return rte_ctrl_thread_create(&thread, "tutti-roster", nullptr, body, &served);
#endif
}

}  // namespace

loop_group::loop_group(const attachments& set, std::vector<mailbox*> members, company others)
    : queues{set},
      loops{std::move(members)},
      others{others},
      options{poll::as_steered(strictest(set, loops.size()))},
      shared{options, {&queues}} {
    queues.begin();
    if (others == company::overlap || options.policy != poll_policy::adaptive) {
        return;
    }
    const read_section section;
    if (interrupts.emplace(queues).descriptor() >= 0) {
        queues.wake_by(*interrupts);
    } else if (others == company::neighbours && loops.size() == 1 && queues.are_visible()) {
        seat = watch_seat::make(queues);
        if (seat) {
            queues.wake_by(*seat);
        }
    }
}

bool mailbox::post(queue_list queues) noexcept {
    if (!lock_.take()) {
        return false;
    }
    queues_.swap(queues);
    answer_ = {};
    last_given_ = nullptr;
    answered_.store(false, ring::relaxed);
    note_polling();
    lock_.give();
    roster::changed();
    return true;
}

std::optional<mailbox::place> mailbox::take_answer() noexcept {
    if (!lock_.take()) {
        return std::nullopt;
    }
    place given = std::move(answer_);
    answered_.store(false, ring::relaxed);
    lock_.give();
    return given;
}

mailbox::queue_list mailbox::read() {
    wait_for(lock_);
    const auto give = [](ring::try_lock<>* lock) { lock->give(); };
    const std::unique_ptr<ring::try_lock<>, decltype(give)> held{&lock_};
    return queues_;
}

void mailbox::drop_if_stopped() {
    wait_for(lock_);
    if (!has_polled_.exchange(false, ring::relaxed) && !queues_.empty()) {
        queues_.clear();
        answer_ = {.dropped = true};
        last_given_ = nullptr;
        answered_.store(true, ring::relaxed);
    }
    lock_.give();
}

/// If the loop has posted other queues since `asked`, this answer is out of date and is not given.
/// That post has woken the roster again.
void mailbox::answer(const queue_list& asked, const place& given) {
    wait_for(lock_);
    if (asked == queues_ && std::exchange(last_given_, given.group.get()) != given.group.get()) {
        answer_ = given;
        answered_.store(true, ring::relaxed);
    }
    lock_.give();
}

roster& roster::get() {
    static auto* const instance = new roster;
    return *instance;
}

roster::roster() {
    log::deferred::get();  // Its thread starts here, and not at some loop's first message.
    sem_init(&changes, 0, 0);
    if (const int failed = start_thread(*this)) {
        throw device_error(std::string{"no thread can be started to make pollers ("} +
                           rte_strerror(std::abs(failed)) + "); raise the limit on threads");
    }
}

void roster::changed() noexcept {
    sem_post(&changes);
}

void roster::serve() noexcept {
    for (;;) {
        wait_for_changes();
        try {
            regroup();
        } catch (const std::exception& error) {
            log::deferred::get().post(RTE_LOG_WARNING, "a thread cannot sleep: %s", error.what());
        }
    }
}

/// Loops often seem to overlap only because one has stopped for good, as a main lcore does that has
/// emptied the queues before it launched the others. So while any overlap, those that have stopped
/// polling are dropped now and then.
void roster::wait_for_changes() const {
    const timespec until = to_timespec(now_ns() + stopped_after_ns);
    if (!overlaps_) {
        sem_wait(&changes);
    } else if (sem_clockwait(&changes, CLOCK_MONOTONIC, &until) != 0) {
        thread_records<mailbox>::for_each([](mailbox& loop) { loop.drop_if_stopped(); });
    }
    while (sem_trywait(&changes) == 0) {
    }
}

std::vector<roster::request> roster::read_requests() {
    std::vector<request> all;
    const std::lock_guard held{mutex};
    thread_records<mailbox>::for_each([&](mailbox& loop) {
        request& made = all.emplace_back(request{&loop, loop.read(), {}});
        for (const borrowed_queue* queue : made.asked) {
            if (queue->attached()) {
                made.attached.push_back(queue->latest_);
            }
        }
        std::ranges::sort(made.attached, {}, &borrowed_queue::attachment::queue);
    });
    return all;
}

void roster::regroup() {
    const std::vector<request> requests = read_requests();
    overlaps_ = false;
    for (const request& each : requests) {
        std::vector<mailbox*> alike;
        for (const request& other : requests) {
            if (other.attached == each.attached) {
                alike.push_back(other.loop);
            }
        }
        const auto index =
            static_cast<unsigned>(std::ranges::find(alike, each.loop) - alike.begin());
        const company others = company_of(each, requests);
        overlaps_ = overlaps_ || others == company::overlap;
        each.loop->answer(each.asked, {group_for(each.attached, alike, others), index});
    }
    // Only this thread hands out references, so a group that has no other gets none again.
    std::erase_if(groups_, [](const auto& group) { return group.use_count() == 1; });
}

company roster::company_of(const request& one, const std::vector<request>& all) {
    company found = company::none;
    for (const request& other : all) {
        if (&other == &one || other.attached.empty()) {
            continue;
        }
        const auto shared = std::ranges::find_first_of(other.attached, one.attached);
        const bool in_one_group = other.attached == one.attached;
        if (shared == other.attached.end()) {
            found = company::neighbours;
        } else if (!in_one_group || !shared->ring->concurrent()) {
            return company::overlap;
        }
    }
    return found;
}

std::shared_ptr<loop_group> roster::group_for(const attachments& queues,
                                              const std::vector<mailbox*>& loops, company others) {
    if (queues.empty()) {
        return nullptr;
    }
    const auto found = std::ranges::find_if(groups_, [&](const auto& group) {
        return group->queues.members() == queues && group->loops == loops &&
               group->others == others;
    });
    return found != groups_.end()
               ? *found
               : groups_.emplace_back(std::make_shared<loop_group>(queues, loops, others));
}

}  // namespace tutti
