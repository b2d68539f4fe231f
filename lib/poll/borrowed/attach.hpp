// SPDX-License-Identifier: BSD-3-Clause
// attach_poller(), for tutti-run: it has checked the options, and has seen the queue's set-up.
#pragma once

#include <cstdint>

#include <tutti/poller.hpp>

namespace tutti {

/// `slots` is believed only if the PMD does not say. It replaces any poller that the queue has.
void attach_queue(std::uint16_t port, std::uint16_t queue, const poll_options& options,
                  std::uint32_t slots);

/// Detaches every queue of the port that is attached. It takes no lock.
void detach_port(std::uint16_t port) noexcept;

}  // namespace tutti
