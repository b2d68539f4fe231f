// SPDX-License-Identifier: BSD-3-Clause
// Usage: hotplug [EAL options]
// Plugs a port in, polls it until it has slept, and unplugs it. It does so several times, with more
// and fewer queues. Then it starts and closes ports as fast as it can, and leaves one running.
#define _GNU_SOURCE
#include <sys/resource.h>

#include <rte_dev.h>
#include <rte_ethdev.h>

static struct rte_mempool* pool;

static void check(int result) {
    if (result < 0) {
        rte_exit(1, "%s\n", rte_strerror(-result));
    }
}

static void plug(uint16_t queues) {
    check(rte_eal_hotplug_add("vdev", "net_null0", "no-rx=1"));
    check(rte_eth_dev_configure(0, queues, queues, &(struct rte_eth_conf){0}));
    for (uint16_t queue = 0; queue < queues; ++queue) {
        check(rte_eth_rx_queue_setup(0, queue, 1024, 0, NULL, pool));
        check(rte_eth_tx_queue_setup(0, queue, 1024, 0, NULL));
    }
    check(rte_eth_dev_start(0));
}

static void unplug(void) {
    check(rte_eth_dev_stop(0));
    check(rte_eth_dev_close(0));
    check(rte_eal_hotplug_remove("vdev", "net_null0"));
}

static long sleeps(void) {
    struct rusage used;
    getrusage(RUSAGE_THREAD, &used);
    return used.ru_nvcsw;
}

int main(int argc, char** argv) {
    check(rte_eal_init(argc, argv));
    pool = rte_pktmbuf_pool_create("pool", 1023, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, 0);
    for (int round = 0; round < 4; ++round) {
        const uint16_t queues = 1 + 2 * (round % 2);
        plug(queues);
        for (const long before = sleeps(); sleeps() < before + 100;) {
            for (int polls = 0; polls < 300; ++polls) {
                struct rte_mbuf* room[32];
                rte_eth_rx_burst(0, polls % queues, room, 32);
            }
        }
        unplug();
    }
    for (const uint64_t end = rte_get_timer_cycles() + rte_get_timer_hz() / 2;
         rte_get_timer_cycles() < end;) {
        plug(4);
        unplug();
    }
    plug(5);
    return rte_eal_cleanup();
}
