// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <cstdint>
#include <optional>

namespace tutti::poll {

/// While it lives, the kernel wakes the calling thread as soon as it can, and runs it at
/// the frequency that a spinning thread would have. It needs no privilege, and gives the thread no
/// larger a share of the CPU.
class prompt_wakeups {
public:
    prompt_wakeups() noexcept;
    prompt_wakeups(const prompt_wakeups&) = delete;
    prompt_wakeups& operator=(const prompt_wakeups&) = delete;
    ~prompt_wakeups();

private:
    int slack_ns_;
    bool raised_speed_ = false;
    std::optional<std::uint64_t> slice_ns_;  // To restore; 0 is the system's default.
};

}  // namespace tutti::poll
