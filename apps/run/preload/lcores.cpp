// SPDX-License-Identifier: BSD-3-Clause
#include "apps/run/preload/lcores.hpp"

#include <pthread.h>

#include <atomic>
#include <ctime>
#include <string>
#include <utility>

#include <rte_alarm.h>
#include <rte_launch.h>
#include <rte_lcore.h>

#include "lib/base/log.hpp"
#include "lib/poll/borrowed/loop.hpp"

namespace tutti::preload {
namespace {

constexpr std::int64_t period_us = 1'000'000;

clockid_t main_clock = CLOCK_THREAD_CPUTIME_ID;
std::atomic<bool> watching{false};  // It publishes nothing.

/// The main lcore is always running, but may be waiting for a command or for the others.
bool main_lcore_spins() noexcept {
    static std::int64_t before_us = 0;
    timespec used{};
    clock_gettime(main_clock, &used);
    const std::int64_t used_us = used.tv_sec * 1'000'000 + used.tv_nsec / 1'000;
    return used_us - std::exchange(before_us, used_us) > period_us / 4;
}

bool is_suspect(unsigned lcore) noexcept {
    const bool runs = lcore == rte_get_main_lcore() ? main_lcore_spins()
                                                    : rte_eal_get_lcore_state(lcore) == RUNNING;
    return runs && !has_polled(lcore) && !hints().awake[lcore];
}

/// On the EAL's interrupt thread. An lcore gets one whole period in which to start polling.
void check(void* /*unused*/) {
    static lcore_set suspects;
    static lcore_set named;
    std::string names;
    unsigned lcore = 0;
    RTE_LCORE_FOREACH(lcore) {
        const bool was_suspect = suspects[lcore];
        suspects[lcore] = is_suspect(lcore);
        if (was_suspect && suspects[lcore] && !named[lcore]) {
            named[lcore] = true;
            names.append(" ").append(std::to_string(lcore));
        }
    }
    if (!names.empty()) {
        log::notice("these lcores poll no RX queue, and so never sleep:" + names);
    }
    rte_eal_alarm_set(period_us, check, nullptr);
}

}  // namespace

void note_main_lcore() noexcept {
    pthread_getcpuclockid(pthread_self(), &main_clock);
}

void watch_lcores() noexcept {
    if (!watching.exchange(true)) {
        rte_eal_alarm_set(period_us, check, nullptr);
    }
}

void ignore_lcores() noexcept {
    if (watching.exchange(false)) {
        rte_eal_alarm_cancel(check, nullptr);  // It waits for a check that is under way.
    }
}

}  // namespace tutti::preload
