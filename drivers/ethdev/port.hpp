// SPDX-License-Identifier: BSD-3-Clause
// Configuring, starting and stopping a DPDK port.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include <rte_ethdev.h>

#include <tutti/device.hpp>

#include "drivers/ethdev/idle_bursts.hpp"
#include "drivers/ethdev/queues.hpp"

namespace tutti::ethdev {

/// A probed port, from its number or its name. Like port_info(), it throws config_error.
std::uint16_t find_port(std::string_view address);
rte_eth_dev_info port_info(std::uint16_t port);

/// As rss_queues_of() says of a device.
unsigned rss_queues(std::uint16_t port, unsigned most);

/// The deepest RX ring that the port can use, as a power of two. 0 if asking changes nothing.
std::uint32_t deepest_ring(std::uint16_t port);

/// All of a port but the way that it receives, which is left to a derived class.
class port : public port_driver {
public:
    /// Configures the port and sets up its queues, with `rx_offloads` where it has them.
    port(std::uint16_t id, const device_options& options, std::uint64_t rx_offloads = 0);
    ~port() override;

    std::vector<std::shared_ptr<rx_driver>> rx_rings() override { return rx_; }
    std::vector<std::shared_ptr<tx_driver>> tx_rings() override { return tx_; }

    /// A stop and a start also carry out the reset that a virtual function's host asks for.
    void start() override;
    void stop() noexcept override;
    link_status link() override;
    mac_address address() const override;

protected:
    std::uint16_t id() const noexcept { return id_; }

    /// As the port took them: it may have rounded the sizes, or have fewer TX queues.
    const device_options& options() const noexcept { return options_; }

    std::vector<std::shared_ptr<rx_driver>> rx_;  ///< For the derived class to fill.

private:
    static int note_reset(std::uint16_t, rte_eth_event_type, void* self, void*);

    void fit_options();
    rte_eth_conf configuration() const;
    void configure();
    void reset_if_asked();
    void start_device();
    void resume_rings();

    /// Throws unless `result`, which DPDK returned when the port tried `action`, is 0.
    void require(const std::string& action, int result) const;

    const std::uint16_t id_;
    const rte_eth_dev_info info_;
    const pmd_quirks quirks_;
    const std::uint64_t rx_offloads_;
    device_options options_;
    std::vector<std::shared_ptr<tx_driver>> tx_;
    std::shared_ptr<idle_bursts> idle_bursts_;  // If the PMD needs them.
    bool started_ = false;
    std::atomic<bool> needs_reset_{false};  // Relaxed: it publishes nothing but itself.
};

/// A port that receives through its PMD, with an `Rx` on each queue.
template <class Rx>
class port_of final : public port {
public:
    port_of(std::uint16_t number, const device_options& wanted) : port{number, wanted} {
        for (std::uint16_t queue = 0; queue < options().rx_queues; ++queue) {
            rx_.push_back(
                std::make_shared<Rx>(pmd_rx{{id(), queue}}, options().rx_slots, options().pool));
        }
    }
};

}  // namespace tutti::ethdev
