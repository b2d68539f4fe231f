// SPDX-License-Identifier: BSD-3-Clause
// The EAL's start, at which the clock NIC reads its settings.
//
// The start takes longer than a trial of the search does. With quick-start=yes, it loads only the
// drivers that the NIC needs, times the TSC for 10 ms in place of 100, and under --no-huge asks for
// transparent hugepages, which spare most page faults. The EAL has no option for any of these, so
// this file stands in for three of libc's functions while it starts.
#include <dirent.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string_view>
#include <utility>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_memory.h>

#include "apps/lab/nic/interpose.hpp"

namespace tutti::lab {
namespace {

// Never freed, since threads may read it while the process exits.
const settings* given = nullptr;

thread_local bool starting_quickly = false;

bool is_needless_driver(std::string_view file) noexcept {
    constexpr std::array needed{"librte_bus_vdev.", "librte_bus_pci.", "librte_net_null.",
                                "librte_mempool_ring.", "librte_mempool_stack."};
    return file.starts_with("librte_") &&
           std::ranges::none_of(needed, [&](auto name) { return file.starts_with(name); });
}

int advise_hugepages(const rte_memseg_list* memory, void*) {
    madvise(memory->base_va, memory->len, MADV_HUGEPAGE);
    return 0;
}

}  // namespace

const settings& wanted() noexcept {
    return *given;
}

STAND_IN int rte_eal_init(int argc, char** argv) {
    try {
        const char* const words = std::getenv("TUTTI_NIC");
        given = new settings{settings::parse(words != nullptr ? words : "")};
    } catch (const std::exception& error) {
        std::fprintf(stderr, "clock NIC: in TUTTI_NIC, %s\n", error.what());
        rte_errno = EINVAL;
        return -1;
    }
    starting_quickly = wanted().quick_start;
    const int result = BELOW(rte_eal_init)(argc, argv);
    if (std::exchange(starting_quickly, false) && result >= 0) {
        rte_memseg_list_walk(advise_hugepages, nullptr);
    }
    return result;
}

STAND_IN dirent64* readdir64(DIR* folder) {
    dirent64* entry = nullptr;
    do {
        entry = BELOW(readdir64)(folder);
    } while (starting_quickly && entry != nullptr && is_needless_driver(entry->d_name));
    return entry;
}

/// Hiding this file makes the EAL take anonymous memory, which can have transparent hugepages.
STAND_IN int memfd_create(const char* name, unsigned flags) noexcept {
    if (starting_quickly && std::string_view{name} == "nohuge") {
        errno = ENOSYS;
        return -1;
    }
    return BELOW(memfd_create)(name, flags);
}

/// The EAL divides by the time that really passed, and rounds the result.
STAND_IN int nanosleep(const timespec* time, timespec* left) {
    constexpr timespec brief{0, 10'000'000};
    const bool times_tsc = starting_quickly && time->tv_sec == 0 && time->tv_nsec == 100'000'000;
    return BELOW(nanosleep)(times_tsc ? &brief : time, left);
}

}  // namespace tutti::lab
