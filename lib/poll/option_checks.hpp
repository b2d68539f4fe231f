// SPDX-License-Identifier: BSD-3-Clause
// Checks of a poller's options. Each throws config_error.
#pragma once

#include <tutti/poller.hpp>

namespace tutti::poll {

void check_target(std::chrono::nanoseconds target);

/// Returns the options, if a poller with that many queues can have them.
poll_options checked(const poll_options& options, std::size_t queues);

}  // namespace tutti::poll
