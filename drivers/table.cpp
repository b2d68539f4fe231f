// SPDX-License-Identifier: BSD-3-Clause
// From a device's name, or a queue's options, to its driver. This is the only place that knows them
// all.
#include <algorithm>
#include <array>
#include <bit>
#include <string>

#include <tutti/device.hpp>
#include <tutti/error.hpp>

#include "drivers/built.hpp"
#include "drivers/ethdev/port.hpp"
#include "drivers/intel/port.hpp"
#include "drivers/netdev/interface.hpp"
#include "lib/rx/rx_queue_state.hpp"
#include "lib/rx/telemetry.hpp"

namespace tutti {

#define DECLARE(name)                                                                   \
    namespace name {                                                                    \
    std::unique_ptr<port_driver> open(std::string_view address, const device_options&); \
    }
TUTTI_DRIVERS(DECLARE)

namespace {

struct driver_row {
    std::string_view name;
    std::unique_ptr<port_driver> (*open)(std::string_view address, const device_options&);
};

#define ROW(name) driver_row{#name, name::open},
constexpr std::array drivers{TUTTI_DRIVERS(ROW)};

std::unique_ptr<port_driver> open_by_name(std::string_view name, const device_options& options) {
    const std::size_t colon = name.find(':');
    std::string known;
    for (const driver_row& driver : drivers) {
        if (colon != std::string_view::npos && name.substr(0, colon) == driver.name) {
            return driver.open(name.substr(colon + 1), options);
        }
        known += std::string{driver.name} + ", ";
    }
    throw config_error("device '" + std::string{name} +
                       "' is not DRIVER:ADDRESS with one of the drivers " + known +
                       "which this build has; try ethdev:0 or af_packet:eth1");
}

/// The Linux interface that a kernel driver's device stands for.
std::optional<netdev::interface> interface_of(std::string_view name) {
    if (name.starts_with("af_packet:") || name.starts_with("af_xdp:")) {
        const std::size_t colon = name.find(':');
        return netdev::interface { name.substr(0, colon), name.substr(colon + 1) };
    }
    return std::nullopt;
}

double peak_rate_before_opening(std::string_view name) {
    if (const auto port = dpdk_port_of(name)) {
        return ethdev_peak_rate(*port);
    }
    const auto nic = interface_of(name);
    return nic && name.starts_with("af_xdp:") ? nic->xdp_peak_rate(true) : kernel_peak_rate;
}

std::string name_of(ethdev_queue at) {
    return "ethdev:" + std::to_string(at.port) + '/' + std::to_string(at.queue);
}

std::shared_ptr<rx_driver> attach_rx(ethdev_queue at, const rx_options& options) {
    require_queue(at.port, at.queue, true, "sharing");
    if (options.native) {
        return intel::adopt(at, rte_eth_fp_ops[at.port], "share it without the native option");
    }
    auto ring = std::make_shared<ethdev::shared_rx<>>(ethdev::pmd_rx{at},
                                                      ethdev_slots(at.port, at.queue), nullptr);
    ring->resume();
    return ring;
}

std::shared_ptr<tx_driver> attach_tx(ethdev_queue at) {
    require_queue(at.port, at.queue, false, "sharing");
    return std::make_shared<ethdev::pmd_tx>(at.port, at.queue);
}

}  // namespace

rx_queue::rx_queue(ethdev_queue source) : rx_queue{source, {}} {}

rx_queue::rx_queue(ethdev_queue source, const rx_options& options)
    : rx_queue{attach_rx(source, options)} {
    state_->listing = telemetry::list_rx(
        name_of(source), [&ring = *state_->driver] { return ring.counters(); }, slots());
}

tx_queue::tx_queue(ethdev_queue destination)
    : tx_queue{attach_tx(destination), name_of(destination)} {}

device::device(std::string_view name, const device_options& options)
    : device{std::string{name}, open_by_name(name, options)} {}

std::optional<std::uint16_t> dpdk_port_of(std::string_view name) {
    if (name.starts_with("ethdev:") || name.starts_with("intel:")) {
        return ethdev::find_port(name.substr(name.find(':') + 1));
    }
    return std::nullopt;
}

unsigned rss_queues_of(std::string_view name, unsigned most) {
    if (const auto port = dpdk_port_of(name)) {
        return ethdev::rss_queues(*port, most);
    }
    const auto nic = interface_of(name);
    return std::max(std::min(most, nic ? nic->queues().rx : 1), 1U);
}

std::uint32_t rx_slots_for(std::string_view name, unsigned queues, std::chrono::nanoseconds sleep,
                           double peak_rate) {
    constexpr double fastest_thread = 20e6;  // No ring is deep enough for a rate that none serves.
    const double peak = peak_rate > 0 ? peak_rate : peak_rate_before_opening(name);
    const double arriving = (peak > 0 ? std::min(peak, fastest_thread) : fastest_thread) *
                            std::chrono::duration<double>{sleep}.count();
    const auto port = dpdk_port_of(name);
    const std::uint32_t most = std::min(std::bit_floor(most_grown_slots / std::max(queues, 1U)),
                                        port ? ethdev::deepest_ring(*port) : UINT32_MAX);
    std::uint32_t slots = device_options{}.rx_slots;
    while (slots < most && slots < 2 * arriving) {
        slots *= 2;
    }
    return slots;
}

}  // namespace tutti
