// SPDX-License-Identifier: BSD-3-Clause
// attach_poller(), for tutti-run: it has checked the options, and has seen the queue's set-up.
#pragma once

#include <cstdint>

#include <tutti/poller.hpp>

#include "lib/poll/borrowed/polled_ring.hpp"

namespace tutti {

/// It replaces any poller that the queue has.
void attach_queue(std::uint16_t port, std::uint16_t queue, const poll_options& options,
                  const queue_terms& terms);

/// Returns whether it was attached. It takes no lock.
bool detach_queue(std::uint16_t port, std::uint16_t queue) noexcept;

/// Detaches every queue of the port that is attached. It takes no lock.
void detach_port(std::uint16_t port) noexcept;

}  // namespace tutti
