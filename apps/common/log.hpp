// SPDX-License-Identifier: BSD-3-Clause
// What a program writes to DPDK's log, and what it lets through of that log.
#pragma once

#include <string>

namespace tutti::app {

/// The program's own lines, in the library's form and under its log type.
void notice(const std::string& line);
void warning(const std::string& line);

/// From now on, only Tutti's lines reach standard error.
void hide_dpdk_log();

}  // namespace tutti::app
