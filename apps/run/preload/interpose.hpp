// SPDX-License-Identifier: BSD-3-Clause
// Standing in for DPDK's calls, and getting past ourselves to the real ones.
#pragma once

#include <dlfcn.h>

#include <cerrno>
#include <exception>
#include <utility>

#include <tutti/export.h>

#include "lib/base/log.hpp"

/// Starts the definition of a function that the program calls instead of DPDK's.
#define INTERPOSED extern "C" TUTTI_API

/// DPDK's own `function`.
#define DPDK_OWN(function)                                                        \
    [] {                                                                          \
        static auto* const found =                                                \
            reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function)); \
        return found;                                                             \
    }()

/// Calls it, as DPDK itself would.
#define REAL(function, ...)                        \
    [&] {                                          \
        const ::tutti::preload::inside_dpdk scope; \
        return DPDK_OWN(function)(__VA_ARGS__);    \
    }()

namespace tutti::preload {

/// While one lives, its thread's calls are not the program's, and see ports as they really are.
/// That is for set-up in ethdev, PMDs and Tutti. The data path never uses it.
class inside_dpdk {
public:
    inside_dpdk() noexcept : before_{std::exchange(active_, true)} {}
    inside_dpdk(const inside_dpdk&) = delete;
    inside_dpdk& operator=(const inside_dpdk&) = delete;
    ~inside_dpdk() { active_ = before_; }

    static bool active() noexcept { return active_; }

private:
    static inline thread_local bool active_ = false;
    bool before_;
};

/// Runs `action`, which returns 0 or a negative errno. No exception may reach a C program.
template <class Action>
int guarded(Action action) noexcept {
    try {
        return action();
    } catch (const std::exception& error) {
        log::warning(error.what());
        return -EINVAL;
    }
}

}  // namespace tutti::preload
