// SPDX-License-Identifier: BSD-3-Clause
#include "apps/common/log.hpp"

#include <cstdint>
#include <cstdio>
#include <string_view>

#include <rte_log.h>

namespace tutti::app {
namespace {

std::uint32_t log_type() {
    static const int type = rte_log_register_type_and_pick_level("lib.tutti", RTE_LOG_NOTICE);
    return type;
}

/// A stream that passes on Tutti's own lines. rte_log flushes it after each.
FILE* filtered_log() {
    const auto write = [](void*, const char* text, std::size_t size) -> ssize_t {
        if (std::string_view{text, size}.starts_with("tutti: ")) {
            std::fwrite(text, 1, size, stderr);
        }
        return static_cast<ssize_t>(size);
    };
    static FILE* const stream = fopencookie(nullptr, "w", {.write = write});
    return stream;
}

}  // namespace

void notice(const std::string& line) {
    rte_log(RTE_LOG_NOTICE, log_type(), "tutti: %s\n", line.c_str());
}

void warning(const std::string& line) {
    rte_log(RTE_LOG_WARNING, log_type(), "tutti: warning: %s\n", line.c_str());
}

void hide_dpdk_log() {
    rte_openlog_stream(filtered_log());
    // Not by a second option: DPDK's releases disagree on which of two that match wins.
    rte_log_set_level(log_type(), RTE_LOG_NOTICE);
}

}  // namespace tutti::app
