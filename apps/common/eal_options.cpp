// SPDX-License-Identifier: BSD-3-Clause
#include "apps/common/eal_options.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string_view>

#include "apps/common/runtime_folder.hpp"
#include "apps/common/units.hpp"

namespace tutti::app {
namespace {

using strings = std::vector<std::string>;

/// By prefix, since a value may be joined to its option: "-l0-3", "--lcores=0@1".
bool has_any(const strings& options, std::initializer_list<std::string_view> names) {
    return std::ranges::any_of(options, [&](const std::string& option) {
        return std::ranges::any_of(names, [&](auto name) { return option.starts_with(name); });
    });
}

bool hugepages_free() {
    std::error_code absent;
    for (const auto& size :
         std::filesystem::directory_iterator{"/sys/kernel/mm/hugepages", absent}) {
        if (unsigned pages = 0;
            std::ifstream{size.path() / "free_hugepages"} >> pages && pages > 0) {
            return true;
        }
    }
    return false;
}

}  // namespace

bool eal_options::names_lcores() const {
    return has_any(given, {"-l", "-c", "--lcores"});
}

bool eal_options::verbose() const {
    return has_any(given, {"--log-level", "-h", "--help"});
}

strings eal_options::completed(std::uint64_t memory_bytes, unsigned first_cpu) const {
    constexpr std::uint64_t eal_megabytes = 64;  // For its own tables, and the PMDs'.
    strings all{"tutti"};
    const auto add = [&](const strings& more) { all.insert(all.end(), more.begin(), more.end()); };
    if (!verbose()) {
        // A log type that exists takes the last pattern that matches it, and a later one the first.
        add({"--log-level=lib.tutti:notice", "--log-level=*:error",
             "--log-level=lib.tutti:notice"});
    }
    const bool wants_hugepages =
        has_any(given, {"--huge", "--socket-mem", "--in-memory", "--proc-type"});
    bool no_huge = has_any(given, {"--no-huge"});
    if (given.empty() || (!no_huge && !wants_hugepages && !hugepages_free())) {
        no_huge = true;
        add({"--no-huge"});
        if (!has_any(given, {"-a", "--allow", "-b", "--block", "--no-pci"})) {
            add({"--no-pci"});
        }
    }
    if (no_huge && !has_any(given, {"-m"})) {
        add({"-m", std::to_string(eal_megabytes + (memory_bytes >> 20U))});
    }
    if (no_huge && !has_any(given, {"--no-shconf", "--file-prefix"})) {
        add({"--no-shconf"});
    }
    if (given.empty()) {
        const std::string prefix = runtime_folder::make();
        add(prefix.empty() ? strings{"--no-telemetry"} : strings{"--file-prefix", prefix});
        std::atexit(runtime_folder::remove);
    }
    if (!names_lcores()) {
        add({"--lcores", "0@" + std::to_string(first_cpu)});
    }
    add(given);
    return all;
}

std::string eal_options::refusal(const std::string& cause) const {
    std::string typed;
    for (const std::string& option : given) {
        typed += (typed.empty() ? "" : " ") + option;
    }
    return "DPDK refused the EAL options " + quoted(std::string_view{typed}) + " (" + cause +
           "); correct them, or add --log-level=debug to see more";
}

}  // namespace tutti::app
