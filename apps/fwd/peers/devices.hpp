// SPDX-License-Identifier: BSD-3-Clause
// Devices as a program without Tutti would receive from them.
#pragma once

#include <string_view>

#include <tutti/device.hpp>

namespace tutti::peers {

/// As device{name, options}, for queues that only one thread uses at a time. An ethdev port is then
/// polled with a bare rte_eth_rx_burst(). Other drivers receive as they always do.
device open_owned(std::string_view name, const device_options& options);

/// `queue` with a spinlock around its receive.
rx_queue with_lock(rx_queue queue);

}  // namespace tutti::peers
