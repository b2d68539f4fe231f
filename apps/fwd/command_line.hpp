// SPDX-License-Identifier: BSD-3-Clause
// Which options tutti-fwd has. options.cpp gives them their meaning.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/common/command_line.hpp"

namespace tutti::fwd {

struct command_line : app::command_line {
    std::vector<std::string> eal;  ///< The words before the first "--".
};

/// Nothing, if it printed the help or the version. Throws config_error.
std::optional<command_line> read_command_line(std::vector<std::string> arguments);

}  // namespace tutti::fwd
