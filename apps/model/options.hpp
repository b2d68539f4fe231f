// SPDX-License-Identifier: BSD-3-Clause
// tutti-model's command line, as text.
#pragma once

#include <functional>

#include "apps/common/command_line.hpp"

namespace tutti::app {

/// Nothing, if it printed the help or the version. Throws config_error.
std::optional<command_line> read_command_line(std::vector<std::string> words);

/// The values of an option such as "A,B,C", where each item may be a range "FROM..TO".
std::vector<double> sweep(
    const command_line& given, const char* name,
    const std::function<double(std::string_view name, std::string_view value)>& parse);

/// Those of `names` that were given, each with a space before it and its value after it, as a shell
/// would take them.
std::string repeat(const command_line& given, std::initializer_list<const char*> names);

}  // namespace tutti::app
