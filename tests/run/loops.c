// SPDX-License-Identifier: BSD-3-Clause
// Usage: loops [EAL options] -- SHAPE
// A plain DPDK program whose main lcore polls a silent port 0, and does something else besides.
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include <rte_cycles.h>
#include <rte_ethdev.h>
#include <rte_malloc.h>
#include <rte_rcu_qsbr.h>
#include <rte_ring.h>
#include <rte_vhost.h>

enum { burst = 32 };

static struct rte_mempool* pool;
static struct rte_ring* work;
static struct rte_rcu_qsbr* rcu;
static atomic_bool over;
static atomic_int guest = -1;

static void poll_port(void) {
    struct rte_mbuf* room[burst];
    rte_eth_rx_burst(0, 0, room, burst);
}

/// Takes one item a turn from a full ring, and ends when that is empty.
static void drain_ring(void) {
    for (int turn = 0; turn < 100; ++turn) {
        rte_delay_us_sleep(1000);  // Long turns keep it awake until it has been given a poller.
        poll_port();
    }
    while (rte_ring_enqueue(work, pool) == 0) {
    }
    for (void* item = NULL; rte_ring_dequeue(work, &item) == 0;) {
        poll_port();
    }
}

static int synchronize(void* unused) {
    (void)unused;
    for (int times = 0; times < 10; ++times) {
        rte_delay_us_sleep(20000);
        rte_rcu_qsbr_synchronize(rcu, RTE_QSBR_THRID_INVALID);
    }
    over = true;
    return 0;
}

/// Is quiescent once in 16,384 turns, and ends when another lcore has had its grace periods.
static void report_seldom(void) {
    rcu = rte_zmalloc(NULL, rte_rcu_qsbr_get_memsize(8), RTE_CACHE_LINE_SIZE);
    rte_rcu_qsbr_init(rcu, 8);
    rte_rcu_qsbr_thread_register(rcu, 5);
    rte_rcu_qsbr_thread_online(rcu, 5);
    rte_eal_remote_launch(synchronize, NULL, 1);
    for (unsigned turn = 1; !over; ++turn) {
        if (turn % 16384 == 0) {
            rte_rcu_qsbr_quiescent(rcu, 5);
        }
        poll_port();
    }
    rte_eal_mp_wait_lcore();
}

static int connected(int device) {
    guest = device;
    return 0;
}

/// Also polls a vhost-user device, as Open vSwitch does, and ends when that has given 10,000 bursts
/// of one packet.
static void serve_guest(void) {
    static const struct rte_vhost_device_ops callbacks = {.new_device = connected};
    rte_vhost_driver_register("socket", 0);
    rte_vhost_driver_callback_register("socket", &callbacks);
    rte_vhost_driver_start("socket");
    for (unsigned received = 0; received < 10000;) {
        struct rte_mbuf* packet = NULL;
        if (guest >= 0 && rte_vhost_dequeue_burst(guest, 1, pool, &packet, 1) == 1) {
            rte_pktmbuf_free(packet);
            ++received;
        }
        poll_port();
    }
}

static bool start_port(void) {
    const struct rte_eth_conf plain = {0};
    return rte_eth_dev_configure(0, 1, 0, &plain) == 0 &&
           rte_eth_rx_queue_setup(0, 0, 512, SOCKET_ID_ANY, NULL, pool) == 0 &&
           rte_eth_dev_start(0) == 0;
}

int main(int argc, char** argv) {
    if (rte_eal_init(argc, argv) < 0) {
        return 1;
    }
    const char* shape = argv[argc - 1];
    pool = rte_pktmbuf_pool_create("mbufs", 1023, 0, 0, 2176, SOCKET_ID_ANY);
    work = rte_ring_create("work", 1U << 16U, SOCKET_ID_ANY, 0);
    if (pool == NULL || work == NULL || (strcmp(shape, "secondary") != 0 && !start_port())) {
        return 1;
    }
    if (strcmp(shape, "ring") == 0) {
        drain_ring();
    } else if (strcmp(shape, "rcu") == 0) {
        report_seldom();
    } else if (strcmp(shape, "vhost") == 0) {
        serve_guest();
    } else {
        for (;;) {
            rte_delay_us_block(strcmp(shape, "secondary") == 0 ? 0 : 100);
            if (strcmp(shape, "no-polls") != 0) {
                poll_port();
            }
        }
    }
    rte_ring_free(work);
    return 0;
}
