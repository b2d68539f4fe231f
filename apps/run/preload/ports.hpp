// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <cstdint>

#include "apps/run/preload/shared_port.hpp"

namespace tutti::preload {

/// The port, if it is shared and the caller is the program rather than DPDK or Tutti. Or else null.
shared_port* shared(std::uint16_t port) noexcept;

/// Attaches pollers to the queues of a port that has started, or shares it if that was asked for.
void after_start(std::uint16_t port);

/// Undoes that. It may be called from a signal handler.
void before_stop(std::uint16_t port) noexcept;

/// Runs the set-up call of a real TX queue, which may have to be made again.
int set_up_tx(std::uint16_t port, std::uint16_t queue, std::function<int()> call);

/// For an RX queue of a port that is not shared, or not running. Another lcore may be watching it.
int start_plain_queue(std::uint16_t port, std::uint16_t queue) noexcept;
int stop_plain_queue(std::uint16_t port, std::uint16_t queue) noexcept;

}  // namespace tutti::preload
