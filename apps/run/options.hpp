// SPDX-License-Identifier: BSD-3-Clause
// tutti-run's command line.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/run/settings.hpp"

namespace tutti::preload {

struct options {
    settings wanted;
    std::vector<std::string> command;  ///< The program and its arguments.
};

/// Nothing, if it printed the help or the version. Throws config_error.
std::optional<options> parse_options(std::vector<std::string> arguments);

}  // namespace tutti::preload
