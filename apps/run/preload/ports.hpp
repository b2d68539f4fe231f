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

}  // namespace tutti::preload
