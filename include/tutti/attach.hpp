// SPDX-License-Identifier: BSD-3-Clause
// Sleep for a loop that stays as it is, around rte_eth_rx_burst().
#pragma once

#include <cstdint>

#include <tutti/export.h>
#include <tutti/poller.hpp>

namespace tutti {

/// From now on, a thread that polls this RX queue may sleep inside rte_eth_rx_burst(). It does so
/// only when every attached queue that it polls is empty, only after each has come back empty once
/// since the last packet, and never for longer than `options.max_sleep`. A thread that sends, or
/// whose turns take long, stays awake, and one that counts its turns is given them. To see it send,
/// this adds a callback to every TX queue that any port has by now, and leaves those in place.
///
/// The queue must have been set up; the port may be running. `options.threads` is ignored.
TUTTI_API void attach_poller(std::uint16_t port, std::uint16_t queue,
                             const poll_options& options = {});

/// Undoes attach_poller(), before the port is closed or reconfigured. Threads may be polling the
/// queue. On return Tutti no longer touches it, though a thread that is asleep in it sleeps on
/// until its time is up. The RX callback stays in place, and does nothing.
TUTTI_API void detach_poller(std::uint16_t port, std::uint16_t queue);

}  // namespace tutti
