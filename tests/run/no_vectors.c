// SPDX-License-Identifier: BSD-3-Clause
// Preloaded below tutti-run's library, it makes every port one whose binding has no RX interrupts.
#include <dlfcn.h>
#include <errno.h>

#include <rte_ethdev.h>

int rte_eth_dev_start(uint16_t port) {
    struct rte_eth_conf conf;
    if (rte_eth_dev_conf_get(port, &conf) == 0 && conf.intr_conf.rxq != 0) {
        rte_eth_dev_set_mtu(port, 1400);  // As a program may, between configuring and starting.
        return -ENOTSUP;
    }
    return ((int (*)(uint16_t))dlsym(RTLD_NEXT, "rte_eth_dev_start"))(port);
}
