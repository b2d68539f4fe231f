// SPDX-License-Identifier: BSD-3-Clause
#include "lib/poll/prompt_wakeups.hpp"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace tutti::poll {
namespace {

/// From Linux 6.12, a waking thread with a shorter time slice preempts one with a longer, instead
/// of waiting for that to end. This is below the default on any machine, and above most drains.
constexpr std::uint64_t short_slice_ns = 400'000;

/// The most that a thread can ask of the schedutil governor, and the kernel's flags for doing so.
constexpr std::uint32_t full_speed = 1024;
constexpr std::uint64_t only_least_speed = 0x08 | 0x10 | 0x20;  // KEEP_ALL and UTIL_CLAMP_MIN.

/// The second version of the kernel's struct sched_attr, which glibc lacks before 2.41.
struct scheduling {
    std::uint32_t size = sizeof(scheduling);
    std::uint32_t policy = 0;
    std::uint64_t flags = 0;
    std::int32_t nice = 0;
    std::uint32_t priority = 0;
    std::uint64_t runtime = 0;
    std::uint64_t deadline = 0;
    std::uint64_t period = 0;
    std::uint32_t least_speed = 0;
    std::uint32_t most_speed = 0;
};

std::optional<scheduling> ordinary_scheduling() {
    scheduling now;
    const bool known = syscall(SYS_sched_getattr, 0, &now, sizeof now, 0) == 0;
    return known && now.policy == SCHED_OTHER ? std::optional{now} : std::nullopt;
}

/// 0 on a kernel without slices, and for a real-time thread.
std::uint64_t slice() {
    return ordinary_scheduling().value_or(scheduling{}).runtime;
}

void set_slice(std::uint64_t ns) {
    if (auto wanted = ordinary_scheduling()) {
        wanted->runtime = ns;
        syscall(SYS_sched_setattr, 0, &*wanted, 0);
    }
}

/// It needs Linux 5.3, built with CONFIG_UCLAMP_TASK.
bool set_least_speed(std::uint32_t speed) {
    scheduling wanted{.flags = only_least_speed, .least_speed = speed};
    return syscall(SYS_sched_setattr, 0, &wanted, 0) == 0;
}

}  // namespace

prompt_wakeups::prompt_wakeups() noexcept : slack_ns_{prctl(PR_GET_TIMERSLACK)} {
    prctl(PR_SET_TIMERSLACK, 1UL);  // By default a timer may fire 50 us late.
    if (const std::uint64_t before = slice(); before > short_slice_ns) {
        set_slice(0);  // The only way to tell the default from a choice.
        slice_ns_ = slice() == before ? 0 : before;
        set_slice(short_slice_ns);
    }
    const std::optional<scheduling> now = ordinary_scheduling();
    raised_speed_ = now && now->least_speed == 0 && set_least_speed(full_speed);
}

prompt_wakeups::~prompt_wakeups() {
    if (raised_speed_) {
        set_least_speed(0);
    }
    if (slice_ns_) {
        set_slice(*slice_ns_);
    }
    if (slack_ns_ > 0) {
        prctl(PR_SET_TIMERSLACK, static_cast<unsigned long>(slack_ns_));
    }
}

}  // namespace tutti::poll
