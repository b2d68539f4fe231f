// SPDX-License-Identifier: BSD-3-Clause
#include "apps/run/preload/process.hpp"

#include <unistd.h>

#include <string>

#include <rte_eal.h>
#include <rte_ethdev.h>

#include "apps/run/preload/interpose.hpp"
#include "apps/run/preload/lcores.hpp"
#include "apps/run/preload/ports.hpp"
#include "lib/base/deferred_log.hpp"

namespace tutti::preload {
namespace {

// tutti-run looks for this in a program, to tell that it has us linked in.
[[gnu::used, gnu::retain, gnu::section(TUTTI_RELINK_SECTION)]] const char version[] = TUTTI_VERSION;

settings current = take_settings();

/// A secondary process finds its ports running, and so never starts them.
int join_primary() {
    if (std::exchange(current.share, false)) {
        log::warning("a secondary process cannot share its queues, so its lcores only sleep");
    }
    std::uint16_t port = 0;
    RTE_ETH_FOREACH_DEV(port) {
        after_start(port);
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
        before_stop(port);
    }
    guarded([] { return log::deferred::get().flush(), 0; });
    return REAL(rte_eal_cleanup);
}

}  // namespace tutti::preload
