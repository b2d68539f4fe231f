// SPDX-License-Identifier: BSD-3-Clause
#include "bench/nic/field.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <stdexcept>

#include <rte_mbuf_pool_ops.h>

#include <tutti/pool.hpp>

#include "apps/common/eal.hpp"
#include "bench/nic/huge_pool.hpp"

namespace tutti::bench {
namespace {

/// DPDK's default pool.
rte_mempool* make_huge_pool(const std::string& name, std::uint32_t buffers) {
    rte_mempool* const pool = rte_mempool_create_empty(
        name.c_str(), buffers, sizeof(rte_mbuf) + RTE_MBUF_DEFAULT_BUF_SIZE, 256,
        sizeof(rte_pktmbuf_pool_private), SOCKET_ID_ANY, 0);
    if (pool == nullptr ||
        rte_mempool_set_ops_byname(pool, rte_mbuf_best_mempool_ops(), nullptr) != 0 ||
        populate_in_hugepages(pool) != static_cast<int>(buffers)) {
        throw std::runtime_error{"there are no transparent hugepages; try --small-pages"};
    }
    rte_pktmbuf_pool_init(pool, nullptr);
    rte_mempool_obj_iter(pool, rte_pktmbuf_init, nullptr);
    return pool;
}

[[noreturn]] void run_child(const course& shared, const std::vector<setup>& setups,
                            const measurement& measure, std::FILE* results) {
    std::vector<emulated::nic*> nics(setups.size());
    std::ranges::generate(nics, [&] { return &emulated::plug(shared.kind); });
    std::vector<std::string> words = emulated::eal_options();
    words.emplace_back("--no-telemetry");
    const app::eal eal{words, 512U << 20U};
    rte_log_set_level_pattern("lib.tutti", RTE_LOG_WARNING);
    place_thread(two_cores(), 0);

    const std::uint32_t buffers = (shared.forwards ? 2 : 1) * slots + 2048;
    std::deque<packet_pool> pools;
    std::deque<contender> ports;
    std::vector<contender*> all;
    for (emulated::nic* nic : nics) {
        rte_mempool* const pool = shared.small_pages
                                      ? pools.emplace_back(pool_options{buffers, 2}).get()
                                      : make_huge_pool(pci_address(*nic), buffers);
        all.push_back(&ports.emplace_back(*nic, pool, shared, setups[all.size()]));
    }
    const std::vector<double> got = measure(all);
    std::fwrite(got.data(), sizeof(double), got.size(), results);
    std::exit(std::fflush(results) == 0 ? 0 : 1);
}

}  // namespace

std::vector<double> on_fresh_ports(const course& shared, const std::vector<setup>& setups,
                                   const measurement& measure) {
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> results{std::tmpfile(), std::fclose};
    std::fflush(stdout);
    const pid_t child = results ? fork() : -1;
    if (child == 0) {
        run_child(shared, setups, measure, results.get());
    }
    if (int status = 0; child < 0 || waitpid(child, &status, 0) != child || status != 0) {
        throw std::runtime_error{"a race on " + shared.kind + " failed"};
    }
    std::vector<double> got;
    std::fseek(results.get(), 0, SEEK_SET);
    for (double each = 0; std::fread(&each, sizeof each, 1, results.get()) == 1;) {
        got.push_back(each);
    }
    return got;
}

}  // namespace tutti::bench
