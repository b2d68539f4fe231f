// SPDX-License-Identifier: BSD-3-Clause
#include "lib/poll/waiting_room.hpp"

#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstring>
#include <string>
#include <utility>

#include <tutti/error.hpp>

#include "lib/base/clock.hpp"

namespace tutti::poll {
namespace {

using word = ring::sleep_gate<>::word;
using outcome = waiting_room::outcome;

/// A descriptor that reports an error is left out of the next block, which lasts at most this
/// long. A dead link then costs some 0.2% of a core, and one that returns is soon noticed.
constexpr std::int64_t dead_link_retry = 20'000'000;

/// The kernel tells a futex's sleepers apart by 32 bits, so beyond that threads share one.
std::uint32_t bit_of(unsigned thread) {
    return 1U << thread % 32;
}

outcome futex_wait(word& epoch, std::uint32_t seen, std::int64_t until, unsigned thread) {
    const timespec deadline = to_timespec(until);  // The bitset form takes an absolute time.
    const long result = syscall(SYS_futex, &epoch, FUTEX_WAIT_BITSET_PRIVATE, seen, &deadline,
                                nullptr, bit_of(thread));
    return result < 0 && errno == ETIMEDOUT ? outcome::timed_out : outcome::roused;
}

void futex_wake(word& epoch, int threads, std::uint32_t bits = FUTEX_BITSET_MATCH_ANY) {
    syscall(SYS_futex, &epoch, FUTEX_WAKE_BITSET_PRIVATE, threads, nullptr, nullptr, bits);
}

/// Waits at the gate that all threads share. It enters the thread's own gate first, only so that
/// wake_thread() can tell where the thread is.
template <class Look, class Block>
void wait_at(ring::sleep_gate<>& own, ring::sleep_gate<>& shared, Look has_news, Block block) {
    own.sleep([] { return false; }, [&](word&, std::uint32_t) { shared.sleep(has_news, block); });
}

}  // namespace

waiting_room::waiting_room(queue_set& queues, unsigned threads)
    : bells_(threads),
      queues_{queues},
      doorbell_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)},
      watched_(queues.size() + 1) {
    if (doorbell_.get() < 0) {
        throw device_error(std::string{"the poller cannot make an eventfd: "} +
                           std::strerror(errno));
    }
}

bool waiting_room::called(calls_seen seen) const noexcept {
    // Relaxed: [calls] orders it.
    return calls(seen.thread).count != seen.count || closed_.load(ring::relaxed);
}

/// A call that comes just after the deadline counts too, or the thread might sleep on through it.
outcome waiting_room::answer(outcome result, calls_seen& seen) const noexcept {
    const std::uint32_t before = std::exchange(seen, calls(seen.thread)).count;
    return result == outcome::timed_out && seen.count != before ? outcome::roused : result;
}

outcome waiting_room::sleep(std::int64_t until, calls_seen& seen) noexcept {
    outcome result = outcome::skipped;
    wait_at(
        bells_[seen.thread].asleep, sleepers_, [&] { return called(seen); },
        [&](word& epoch, std::uint32_t at) { result = futex_wait(epoch, at, until, seen.thread); });
    return answer(result, seen);
}

outcome waiting_room::block(std::int64_t until, calls_seen& seen) noexcept {
    outcome result = outcome::skipped;
    if (blocking_.take()) {
        // The doorbell stays readable once rung, so there is no epoch to compare.
        wait_at(
            bells_[seen.thread].blocked, blocker_, [&] { return called(seen); },
            [&](word&, std::uint32_t) { result = wait_for_packets(until); });
        blocking_.give();
    }
    return answer(result, seen);
}

outcome waiting_room::wait_for_packets(std::int64_t until) noexcept {
    std::int64_t time_left = std::max<std::int64_t>(0, until - now_ns());
    unsigned armed = 0;
    for (; armed < queues_.size() && queues_.arm(armed); ++armed) {
        const bool dead = (watched_[armed].revents & (POLLERR | POLLHUP | POLLNVAL)) != 0;
        watched_[armed] = {dead ? -1 : queues_.descriptor(armed), POLLIN, 0};
        if (watched_[armed].fd < 0) {
            time_left = std::min(time_left, dead_link_retry);
        }
    }
    outcome result = outcome::skipped;
    if (armed == queues_.size()) {
        watched_.back() = {doorbell_.get(), POLLIN, 0};
        const timespec timeout = to_timespec(time_left);
        const int ready = ppoll(watched_.data(), watched_.size(), &timeout, nullptr);
        result = ready == 0 ? outcome::timed_out : outcome::roused;
        if (eventfd_t rings = 0; watched_.back().revents != 0) {
            eventfd_read(doorbell_.get(), &rings);
        }
    }
    while (armed > 0) {
        queues_.disarm(--armed);
    }
    return result;
}

void waiting_room::wake_thread(unsigned thread) noexcept {
    bell& theirs = bells_[thread];
    theirs.calls.fetch_add(1, ring::release);
    theirs.asleep.wake([&](word&) {
        sleepers_.wake([&](word& epoch) { futex_wake(epoch, INT_MAX, bit_of(thread)); });
    });
    theirs.blocked.wake([this](word&) { eventfd_write(doorbell_.get(), 1); });
}

void waiting_room::wake_all() noexcept {
    calls_.fetch_add(1, ring::release);
    sleepers_.wake([](word& epoch) { futex_wake(epoch, INT_MAX); });
    blocker_.wake([this](word&) { eventfd_write(doorbell_.get(), 1); });
}

void waiting_room::close() noexcept {
    closed_.store(true, ring::relaxed);  // Relaxed: [calls] orders it.
    wake_all();
}

}  // namespace tutti::poll
