// SPDX-License-Identifier: BSD-3-Clause
// What tutti-run needs to know of a program or a library.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace tutti::preload {

struct elf_file {
    enum class state : std::uint8_t { unreadable, script, not_elf, cut_short, whole };

    explicit elf_file(const std::filesystem::path& path);

    state found = state::unreadable;
    std::pair<unsigned, unsigned> machine;  ///< And its word size.
    std::string loader;                     ///< Empty if it is statically linked.
    std::string relinked_with;              ///< The version of the tutti-run.o that it has, if any.
    std::map<std::string, std::uint64_t> exports;  ///< With their sizes.
    std::vector<std::string> imports;              ///< Those that it cannot do without.
};

}  // namespace tutti::preload
