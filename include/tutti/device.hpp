// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tutti/driver.hpp>
#include <tutti/rx_queue.hpp>
#include <tutti/tx_queue.hpp>

struct rte_mempool;

namespace tutti {

struct device_options {
    rte_mempool* pool = nullptr;        ///< Required. It must outlive the device.
    std::uint32_t rx_slots = 4096;      ///< Per queue. A NIC may round it to what it supports.
    std::uint32_t tx_slots = 1024;      ///< Likewise.
    std::uint16_t rx_queues = 1;        ///< 0 to send only. af_xdp serves all that a link has.
    std::uint16_t tx_queues = 1;        ///< At most this many; 0 to receive only.
    std::uint32_t max_frame_bytes = 0;  ///< 0 keeps the device's own limit.
    bool promiscuous = true;
    bool interrupts = false;  ///< Let a poller block on an ethdev port, if it can.

    /// Turns on DPDK's MBUF_FAST_FREE, where the port has it. Every packet that is sent must then
    /// be one mbuf of `pool`, with no other reference.
    bool fast_free = false;

    /// An ethdev or intel port puts both directions of a flow on one queue, if it can. A team that
    /// goes by flow then serves the flow on that queue's core.
    bool symmetric_rss = false;
};

/// A port that Tutti configures, starts and stops. Its queues live as long as it does.
class TUTTI_API device {
public:
    /// Opens "ethdev:PORT", "intel:PORT", "af_xdp:INTERFACE" or "af_packet:INTERFACE", stopped.
    device(std::string_view name, const device_options& options);
    device(std::string name, std::unique_ptr<port_driver> driver);
    device(device&&) noexcept;
    device& operator=(device&&) = delete;
    ~device();

    /// No thread may be using the queues during these. Either may be repeated.
    void start();
    void stop() noexcept;

    [[nodiscard]] std::span<rx_queue> rx_queues() noexcept;
    [[nodiscard]] std::span<tx_queue> tx_queues() noexcept;

    [[nodiscard]] const std::string& name() const noexcept;
    [[nodiscard]] mac_address address() const;

    /// Asks the device, so it is not for the data path.
    [[nodiscard]] link_status link();

private:
    struct state;
    std::unique_ptr<state> state_;
};

/// The DPDK port that a device's name stands for, or nothing if its driver has none. Throws
/// config_error if DPDK has not probed that port.
TUTTI_API std::optional<std::uint16_t> dpdk_port_of(std::string_view name);

// These two suggest options for a device that has yet to be opened. They throw as opening it would.

/// How many RX queues, up to `most`, the device has and spreads flows over. At least 1.
TUTTI_API unsigned rss_queues_of(std::string_view name, unsigned most);

/// The `rx_slots` with which a sleep of that length fills at most half of a ring, at `peak_rate` or
/// else at the device's own peak. It is never below the default. It grows only as far as the device
/// allows, and until the `queues` have most_grown_slots together.
TUTTI_API std::uint32_t rx_slots_for(std::string_view name, unsigned queues,
                                     std::chrono::nanoseconds sleep, double peak_rate = 0);
inline constexpr std::uint32_t most_grown_slots = 32768;

}  // namespace tutti
