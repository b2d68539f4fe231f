// SPDX-License-Identifier: BSD-3-Clause
// What the program has asked of each RX queue of a port, and how the real queues were set up for
// it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <rte_ethdev.h>

#include "apps/run/preload/own_interrupts.hpp"

namespace tutti::preload {

struct rx_setup {
    std::uint16_t slots = 0;  ///< 0 for the PMD's default.
    unsigned socket = 0;
    std::optional<rte_eth_rxconf> conf;
    rte_mempool* pool = nullptr;
};

/// Whether only one thread may take from the pool.
bool has_single_consumer(const rte_mempool* pool) noexcept;

/// Whether only one thread may free to the pool.
bool has_single_producer(const rte_mempool* pool) noexcept;

class rx_setups {
public:
    /// For a port that has been configured. As in DPDK, real queues stay set up.
    void resize(std::uint16_t port, std::uint16_t asked, std::uint16_t real);

    [[nodiscard]] std::uint16_t asked_count() const noexcept { return asked_.size(); }
    [[nodiscard]] std::uint16_t real_count() const noexcept { return real_.size(); }

    /// Stands for rte_eth_rx_queue_setup(). A real queue is set up along with its last view, when
    /// the port is not running.
    int set_up(std::uint16_t queue, const rx_setup& given, bool running);

    /// Before a start: sets up the real queues whose views have changed since.
    int finish();

    /// For a port that has been closed.
    void clear() noexcept;

    /// Null if it has not been set up, or is a hairpin queue.
    [[nodiscard]] const rx_setup* asked(std::uint16_t queue) const noexcept;
    [[nodiscard]] const rx_setup* real(std::uint16_t queue) const noexcept;

    /// What a real queue holds, if its PMD does not say.
    [[nodiscard]] std::uint32_t slots(std::uint16_t queue) const noexcept;

    rte_eth_conf configuration{};  ///< As the program gave it.
    own_interrupts interrupts;

private:
    int set_up_real(std::uint16_t queue, const rx_setup& setup);
    int merge_views(std::uint16_t queue);
    rte_mempool* make_pool(const std::vector<rx_setup>& views, std::uint32_t slots);
    void free_unused_pools() noexcept;

    std::uint16_t port_ = 0;
    std::vector<std::optional<rx_setup>> asked_;
    std::vector<std::optional<rx_setup>> real_;
    std::vector<bool> outdated_;           // By real queue.
    std::vector<rte_mempool*> own_pools_;  // Those that we made.
};

}  // namespace tutti::preload
