// SPDX-License-Identifier: BSD-3-Clause
#include "apps/run/preload/process.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include <rte_eal.h>
#include <rte_ethdev.h>

#include "apps/run/preload/interpose.hpp"
#include "apps/run/preload/lcores.hpp"
#include "apps/run/preload/ports.hpp"

namespace tutti::preload {
namespace {

/// Reads the settings, and leaves the environment as tutti-run found it.
settings take_settings() noexcept {
    const char* text = std::getenv(settings_variable);
    const std::optional<settings> given = decode(text != nullptr ? text : "");
    if (!given) {
        return {};  // Preloaded by hand.
    }
    if (const char* earlier = std::getenv(earlier_preload_variable)) {
        setenv("LD_PRELOAD", earlier, 1);
    } else {
        unsetenv("LD_PRELOAD");
    }
    unsetenv(earlier_preload_variable);
    unsetenv(settings_variable);
    hints().awake = given->awake;
    if (given->share && !given->by_flow) {
        // Not through rte_log, which the program has yet to set up and may silence.
        std::fputs(
            "tutti-run: lcores help with each other's queues: flows are no longer tied to one "
            "lcore, and their packets may be reordered\n",
            stderr);
    }
    return *given;
}

settings current = take_settings();

/// A secondary process finds its ports running, and so never starts them.
int join_primary() {
    if (std::exchange(current.share, false)) {
        log::warning("a secondary process cannot share its queues, so its lcores only sleep");
    }
    std::uint16_t port = 0;
    RTE_ETH_FOREACH_DEV(port) {
        take_on(port);
    }
    return 0;
}

}  // namespace

const settings& wanted() noexcept {
    return current;
}

/// The EAL makes this socket unless it has --in-memory or --no-shconf.
bool allows_secondaries() {
    return access((std::string{rte_eal_get_runtime_dir()} + "/mp_socket").c_str(), F_OK) == 0;
}

INTERPOSED int rte_eal_init(int count, char** words) {
    note_main_lcore();
    const int result = REAL(rte_eal_init, count, words);
    if (result >= 0 && rte_eal_process_type() == RTE_PROC_SECONDARY) {
        guarded(join_primary);
    }
    return result;
}

/// It closes the ports that the program has left running.
INTERPOSED int rte_eal_cleanup() {
    ignore_lcores();
    for (std::uint16_t port = 0; port < RTE_MAX_ETHPORTS; ++port) {
        let_go(port);
    }
    return REAL(rte_eal_cleanup);
}

}  // namespace tutti::preload
