// SPDX-License-Identifier: BSD-3-Clause
#include "lib/poll/borrowed/roster.hpp"

#include <semaphore.h>

#include <algorithm>
#include <csignal>
#include <string>
#include <utility>

#include <rte_errno.h>
#include <rte_lcore.h>
#include <rte_version.h>

#include <tutti/error.hpp>

#include "lib/base/deferred_log.hpp"
#include "lib/poll/borrowed/thread_records.hpp"
#include "lib/poll/steering.hpp"

namespace tutti {
namespace {

sem_t changes;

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

loop_group::loop_group(const attachments& set, std::vector<mailbox*> members)
    : queues{set},
      loops{std::move(members)},
      options{poll::as_steered(strictest(set, loops.size()))},
      shared{options, {&queues}} {}

bool mailbox::post(queue_list queues) noexcept {
    if (!lock_.take()) {
        return false;
    }
    queues_.swap(queues);
    answer_ = {};
    last_given_ = nullptr;
    answered_.store(false, ring::relaxed);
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

/// An answer to an earlier post is not given: the later one has woken the roster again.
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
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);  // The program's signals go to its own threads.
    for (;;) {
        sem_wait(&changes);
        while (sem_trywait(&changes) == 0) {
        }
        try {
            regroup();
        } catch (const std::exception& error) {
            log::deferred::get().post(RTE_LOG_WARNING, "a thread cannot sleep: %s", error.what());
        }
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
    for (const request& each : requests) {
        std::vector<mailbox*> alike;
        for (const request& other : requests) {
            if (other.attached == each.attached) {
                alike.push_back(other.loop);
            }
        }
        const auto index =
            static_cast<unsigned>(std::ranges::find(alike, each.loop) - alike.begin());
        each.loop->answer(each.asked, {group_for(each.attached, alike), index});
    }
    // Only this thread hands out references, so a group that has no other gets none again.
    std::erase_if(groups_, [](const auto& group) { return group.use_count() == 1; });
}

std::shared_ptr<loop_group> roster::group_for(const attachments& queues,
                                              const std::vector<mailbox*>& loops) {
    if (queues.empty()) {
        return nullptr;
    }
    const auto found = std::ranges::find_if(groups_, [&](const auto& group) {
        return group->queues.members() == queues && group->loops == loops;
    });
    return found != groups_.end()
               ? *found
               : groups_.emplace_back(std::make_shared<loop_group>(queues, loops));
}

}  // namespace tutti
