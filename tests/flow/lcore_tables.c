// SPDX-License-Identifier: BSD-3-Clause
// Usage: lcore-tables [EAL options] -- QUEUES PACKETS
// A plain DPDK program that counts on RSS, for tutti-run --by-flow. Lcore n polls queue n of port
// 0, and has a flow table of its own. Each frame ends with its flow and its number, 32 bits each.
// Once the port has given PACKETS, it prints a line for each flow that each lcore saw.
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_ethdev.h>

enum { max_lcores = 4, max_flows = 256, burst = 32, idle_enough = 100 };

struct flow {
    unsigned packets;
    unsigned late;
    uint32_t next;
};

static struct flow tables[max_lcores][max_flows];
static atomic_uint empty_polls[max_lcores];  // In a row, since the port gave its last packet.
static uint64_t expected;

static bool all_idle(void) {
    bool idle = true;
    for (unsigned index = 0; index < rte_lcore_count(); ++index) {
        idle = idle && empty_polls[index] >= idle_enough;
    }
    return idle;
}

static int serve(void* unused) {
    (void)unused;
    const int own = rte_lcore_index(-1);
    while (!all_idle()) {
        struct rte_mbuf* packets[burst];
        const uint16_t count = rte_eth_rx_burst(0, own, packets, burst);
        for (uint16_t i = 0; i < count; ++i) {
            uint32_t tail[2];
            memcpy(tail, rte_pktmbuf_mtod_offset(packets[i], char*, packets[i]->data_len - 8), 8);
            struct flow* flow = &tables[own][tail[0] % max_flows];
            flow->packets += 1;
            flow->late += tail[1] < flow->next;
            flow->next = tail[1] + 1;
        }
        rte_pktmbuf_free_bulk(packets, count);
        struct rte_eth_stats port;
        const bool over = count == 0 && rte_eth_stats_get(0, &port) == 0 &&
                          port.ipackets + port.imissed >= expected;
        empty_polls[own] = over ? empty_polls[own] + 1 : 0;
    }
    return 0;
}

int main(int argc, char** argv) {
    if (rte_eal_init(argc, argv) != argc - 3 || rte_lcore_count() > max_lcores) {
        return 2;
    }
    const uint16_t queues = strtoul(argv[argc - 2], NULL, 10);
    expected = strtoull(argv[argc - 1], NULL, 10);
    struct rte_mempool* pool =
        rte_pktmbuf_pool_create("pool", 8191, 256, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
    const struct rte_eth_conf conf = {0};
    int failed = pool == NULL || rte_eth_dev_configure(0, queues, 1, &conf) != 0 ||
                 rte_eth_tx_queue_setup(0, 0, 512, SOCKET_ID_ANY, NULL) != 0;
    for (uint16_t queue = 0; queue < queues && !failed; ++queue) {
        failed = rte_eth_rx_queue_setup(0, queue, 1024, SOCKET_ID_ANY, NULL, pool);
    }
    if (failed || rte_eth_dev_start(0) != 0) {
        return 1;
    }
    rte_eal_mp_remote_launch(serve, NULL, CALL_MAIN);
    rte_eal_mp_wait_lcore();
    for (unsigned index = 0; index < max_lcores * max_flows; ++index) {
        const struct flow* flow = &tables[index / max_flows][index % max_flows];
        if (flow->packets > 0) {
            printf("lcore %u flow %u packets %u late %u\n", index / max_flows, index % max_flows,
                   flow->packets, flow->late);
        }
    }
    return rte_eth_dev_stop(0) != 0 || !rte_mempool_full(pool);
}
