// SPDX-License-Identifier: BSD-3-Clause
// A shared Tutti loads DPDK's shared libraries. In a program that has DPDK linked in as well, both
// copies then register their lists before main(), and the second to do so panics. This runs between
// the two, and ends the program as the loader would, with the cause.
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cstdio>

namespace tutti {
namespace {

/// Every one of our libraries calls it, so a program that has it exports it.
constexpr const char* probe = "rte_eth_dev_is_valid_port";

bool is_in_program(const void* address) noexcept {
    Dl_info ignored{};
    void* object = nullptr;
    return dladdr1(address, &ignored, &object, RTLD_DL_LINKMAP) != 0 &&
           static_cast<const link_map*>(object)->l_prev == nullptr;
}

[[gnu::constructor]] void require_one_dpdk() noexcept {
    if (is_in_program(dlsym(RTLD_DEFAULT, probe)) && dlsym(RTLD_NEXT, probe) != nullptr) {
        std::fputs(
            "tutti: this program has DPDK linked in statically, and Tutti's shared library loads a "
            "second DPDK; link both statically, with pkg-config --static --libs tutti alone\n",
            stderr);
        _exit(127);
    }
}

}  // namespace
}  // namespace tutti
