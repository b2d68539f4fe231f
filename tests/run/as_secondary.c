// SPDX-License-Identifier: BSD-3-Clause
// A real secondary process needs hugepages. Preloaded below tutti-run's library, this makes a
// program look like one: port 0 is running by the time that rte_eal_init() returns.
#define _GNU_SOURCE
#include <dlfcn.h>

#include <rte_ethdev.h>

static enum rte_proc_type_t type = RTE_PROC_PRIMARY;

/// Only tutti-run's library is told, since DPDK would look for the primary.
enum rte_proc_type_t rte_eal_process_type(void) {
    Dl_info caller;
    dladdr(__builtin_return_address(0), &caller);
    return strstr(caller.dli_fname, "libtutti-run") != NULL ? type : RTE_PROC_PRIMARY;
}

int rte_eal_init(int count, char** words) {
    const int taken = ((__typeof__(&rte_eal_init))dlsym(RTLD_NEXT, "rte_eal_init"))(count, words);
    struct rte_mempool* pool = rte_pktmbuf_pool_create("primary", 1023, 0, 0, 2176, SOCKET_ID_ANY);
    const struct rte_eth_conf plain = {0};
    type = RTE_PROC_SECONDARY;
    return rte_eth_dev_configure(0, 1, 0, &plain) == 0 &&
                   rte_eth_rx_queue_setup(0, 0, 512, SOCKET_ID_ANY, NULL, pool) == 0 &&
                   rte_eth_dev_start(0) == 0
               ? taken
               : -1;
}
