// SPDX-License-Identifier: BSD-3-Clause
// A CPU whose thread spins stays awake and at full speed. One whose thread sleeps may go into an
// idle state that takes hundreds of microseconds to leave, and its governor may slow it down.
// `root` is where to find sys/.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>

namespace tutti::poll {

/// The time to leave the deepest idle state that the CPU may enter now.
std::chrono::microseconds exit_latency(const std::filesystem::path& root, unsigned cpu);

/// The share of its top frequency that a governor has left the CPU with. 1 if there is none.
double governed_speed(const std::filesystem::path& root, unsigned cpu);

/// The CPU that the calling thread is pinned to, if it is.
std::optional<unsigned> own_cpu() noexcept;

/// While it lives, and the process has not exited, the CPU keeps out of the idle states that take
/// longer than `longest` to leave. It does nothing without the privilege, or where there are none.
class shallow_idle {
public:
    shallow_idle(const std::filesystem::path& root, unsigned cpu,
                 std::chrono::microseconds longest);
    shallow_idle(const shallow_idle&) = delete;
    shallow_idle& operator=(const shallow_idle&) = delete;
    ~shallow_idle();

    struct change;

private:
    change* made_ = nullptr;
};

}  // namespace tutti::poll
