// SPDX-License-Identifier: BSD-3-Clause
// Configuring a port under --share: as the program asked, wherever the port can do that.
#pragma once

#include <cstdint>

#include <rte_ethdev.h>

namespace tutti::preload {

struct queue_counts {
    std::uint16_t rx = 0;
    std::uint16_t tx = 0;

    friend bool operator==(queue_counts, queue_counts) = default;
};

struct configuration {
    int failed = 0;      ///< As rte_eth_dev_configure() returns it.
    queue_counts real;   ///< What the port now has.
    bool shared = true;  ///< If not, the user has been told why.
};

configuration configure_to_share(std::uint16_t port, queue_counts asked, const rte_eth_conf& conf);

}  // namespace tutti::preload
