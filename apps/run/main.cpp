// SPDX-License-Identifier: BSD-3-Clause
// tutti-run: executes an unmodified DPDK program with libtutti-run.so preloaded.
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <filesystem>
#include <string>

#include <tutti/error.hpp>

#include "apps/common/units.hpp"
#include "apps/run/options.hpp"
#include "apps/run/program.hpp"

namespace tutti::preload {
namespace {

namespace fs = std::filesystem;

/// In a build the library is beside this program. Once installed, it is looked for by its relative
/// path first, since the whole prefix may have been moved.
fs::path find_library(const char* name) {
    const fs::path here = fs::read_symlink("/proc/self/exe").parent_path();
    const fs::path installed = fs::path{TUTTI_PRELOAD_DIR}.lexically_relative(TUTTI_BIN_DIR);
    fs::path file;
    for (const fs::path& folder : {here, here / installed, fs::path{TUTTI_PRELOAD_DIR}}) {
        if (file = (folder / name).lexically_normal(); fs::exists(file)) {
            return file;
        }
    }
    throw device_error(app::quoted(file.native()) + " is missing; install Tutti again");
}

[[noreturn]] void execute(const settings& wanted, char** words) {
    const fs::path program = find_program(words[0]);
    const preloads needed = require_preloadable(program, wanted, find_library);
    std::string list = needed.first;
    if (const char* earlier = std::getenv("LD_PRELOAD")) {
        list += std::string{" "} + earlier;
        setenv(earlier_preload_variable, earlier, 1);
    }
    setenv("LD_PRELOAD", (list + " " + needed.last).c_str(), 1);
    setenv(settings_variable, encode(wanted).c_str(), 1);
    execv(program.c_str(), words);
    throw device_error(app::quoted(program.native()) + " cannot be run: " + std::strerror(errno));
}

}  // namespace
}  // namespace tutti::preload

int main(int argc, char** argv) {
    try {
        if (const auto given = tutti::preload::parse_options({argv + 1, argv + argc})) {
            tutti::preload::execute(given->wanted, argv + argc - given->command.size());
        }
        return 0;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "tutti-run: %s\n", error.what());
        return dynamic_cast<const tutti::config_error*>(&error) != nullptr ? 2 : 1;
    }
}
