// SPDX-License-Identifier: BSD-3-Clause
// What tutti-run tells the library that it preloads, through the environment.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <optional>
#include <sstream>
#include <string>

#include <tutti/flow.hpp>
#include <tutti/poller.hpp>

#include "lib/poll/borrowed/loop.hpp"

#define TUTTI_RELINK_SECTION ".tutti_run"

namespace tutti::preload {

inline constexpr const char* settings_variable = "TUTTI_RUN";

/// LD_PRELOAD as tutti-run found it, if it was set. The program's children get that again.
inline constexpr const char* earlier_preload_variable = "TUTTI_RUN_LD_PRELOAD";

struct settings {
    bool share = false;
    bool native = false;            ///< Threads claim the NIC's own descriptors.
    bool by_flow = false;           ///< Each flow keeps to one queue. It implies `share`.
    std::optional<flow_scope> key;  ///< If it is not given, each port's `rss_hf` decides.
    poll_options poll;
    lcore_set awake;
};

inline std::string encode(const settings& v) {
    std::ostringstream out;
    out.precision(17);
    out << v.share << ' ' << v.native << ' ' << static_cast<int>(v.poll.policy) << ' '
        << static_cast<int>(v.poll.measure) << ' ' << v.poll.peak_rate << ' ' << v.by_flow << ' '
        << (v.key ? static_cast<int>(*v.key) : -1);
    for (const auto time :
         {v.poll.target, v.poll.vacation, v.poll.long_sleep, v.poll.sleep, v.poll.max_sleep}) {
        out << ' ' << time.count();
    }
    out << ' ' << v.awake;
    return out.str();
}

inline std::optional<settings> decode(const std::string& text) {
    std::istringstream in{text};
    settings v;
    int policy = 0;
    int measure = 0;
    int key = 0;
    in >> v.share >> v.native >> policy >> measure >> v.poll.peak_rate >> v.by_flow >> key;
    v.key = key >= 0 ? std::optional{static_cast<flow_scope>(key)} : std::nullopt;
    v.poll.policy = static_cast<poll_policy>(policy);
    v.poll.measure = static_cast<latency_measure>(measure);
    for (auto* time :
         {&v.poll.target, &v.poll.vacation, &v.poll.long_sleep, &v.poll.sleep, &v.poll.max_sleep}) {
        std::chrono::nanoseconds::rep ns = 0;
        in >> ns;
        *time = std::chrono::nanoseconds{ns};
    }
    in >> v.awake;
    return in ? std::optional{v} : std::nullopt;
}

/// Reads the settings, and leaves the environment as tutti-run found it.
inline settings take_settings() noexcept {
    const char* text = std::getenv(settings_variable);
    const std::optional<settings> given = decode(text != nullptr ? text : "");
    if (!given) {
        return {};  // It was not tutti-run that started the program.
    }
    if (const char* earlier = std::getenv(earlier_preload_variable)) {
        setenv("LD_PRELOAD", earlier, 1);
    } else {
        unsetenv("LD_PRELOAD");
    }
    unsetenv(earlier_preload_variable);
    unsetenv(settings_variable);
    hints().awake = given->awake;
    if (given->share && !given->by_flow) {
        // Not through rte_log, which the program has yet to set up and may silence.
        std::fputs(
            "tutti-run: lcores help with each other's queues: flows are no longer tied to one "
            "lcore, and their packets may be reordered\n",
            stderr);
    }
    return *given;
}

}  // namespace tutti::preload
