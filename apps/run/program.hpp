// SPDX-License-Identifier: BSD-3-Clause
// Finding a program, and making sure that a preloaded library would take effect in it.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "apps/run/settings.hpp"

namespace tutti::preload {

/// As a shell would find it. Throws config_error.
std::filesystem::path find_program(const std::string& name);

/// What goes before and after anything that LD_PRELOAD already has. Either may be empty.
struct preloads {
    std::string first;  ///< A sanitizer's runtime, which insists on that place.
    std::string last;   ///< Ours, unless the program has it linked in.
};

/// Gives the path of one of our libraries.
using library_finder = std::function<std::filesystem::path(const char* name)>;

/// Throws config_error unless tutti-run can do what is `wanted` in that program.
preloads require_preloadable(const std::filesystem::path& program, const settings& wanted,
                             const library_finder& find);

}  // namespace tutti::preload
