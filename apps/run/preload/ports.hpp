// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <cstdint>

#include "apps/run/preload/shared_port.hpp"

namespace tutti::preload {

/// The port, if the program has configured it under --share and it is the program that calls.
shared_port* shared(std::uint16_t port) noexcept;

/// Has the lcores of a port that has started sleep, and share it if it is to be shared.
void take_on(std::uint16_t port);

/// Undoes that, before the port stops. It may be called from a signal handler.
void let_go(std::uint16_t port) noexcept;

/// Runs the set-up call of a real TX queue, which may have to be made again.
int set_up_tx(std::uint16_t port, std::uint16_t queue, std::function<int()> call);

/// For an RX queue of a port that is not shared, or not running. Another lcore may be watching it.
int start_plain_queue(std::uint16_t port, std::uint16_t queue) noexcept;
int stop_plain_queue(std::uint16_t port, std::uint16_t queue) noexcept;

}  // namespace tutti::preload
