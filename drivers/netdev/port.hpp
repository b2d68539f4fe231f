// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <algorithm>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <tutti/device.hpp>

#include "drivers/netdev/interface.hpp"
#include "lib/base/log.hpp"
#include "lib/rx/checks.hpp"

namespace tutti::netdev {

/// What the ports of af_packet and af_xdp have in common. Each adds its own sockets, which exist
/// only from start() to stop().
///
/// The data path may not log, so link(), which is polled, gives the warnings that only traffic can
/// show: `Rx` reports counters().oversize and saw_unfinished().
template <class Rx, class Tx>
class port : public port_driver {
public:
    std::vector<std::shared_ptr<rx_driver>> rx_rings() override { return {rx_.begin(), rx_.end()}; }
    std::vector<std::shared_ptr<tx_driver>> tx_rings() override { return {tx_.begin(), tx_.end()}; }
    mac_address address() const override { return nic_.address(); }

    void start() final {
        try {
            if (options_.promiscuous && !rx_.empty()) {
                promiscuous_ = nic_.make_promiscuous();
            }
            follow_mtu();
            open_sockets();
        } catch (...) {
            stop();
            throw;
        }
        if (!rx_.empty()) {
            advise(nic_.enabled_offloads());
        }
    }

    void stop() noexcept final {
        close_sockets();
        promiscuous_ = {};
    }

    link_status link() override {
        follow_mtu();
        for (const auto& ring : rx_) {
            if (ring->saw_unfinished()) {
                warn(
                    "receives TCP or UDP with unfinished checksums, which the next host will "
                    "drop; turn the sender's offloads off: ethtool -K ITS_INTERFACE tx off");
            }
            if (ring->counters().oversize > 0) {
                warn("drops frames longer than " + std::to_string(ring->max_frame_bytes()) +
                     " bytes as oversize; see to the MTU, and to segmentation offload at the "
                     "sender");
            }
        }
        return nic_.status();
    }

protected:
    port(std::string_view driver, std::string_view name, const device_options& options)
        : nic_{driver, name}, options_{options} {
        require_power_of_two("RX ring size", options.rx_slots, min_slots, max_slots);
        require_power_of_two("TX ring size", options.tx_slots, min_slots, max_slots);
    }

    /// close_sockets() must cope with whatever a failed open_sockets() left, or with nothing.
    virtual void open_sockets() = 0;
    virtual void close_sockets() noexcept = 0;

    /// Warns of the offloads that would spoil this driver's frames.
    virtual void advise(const offloads& enabled) {
        // It is the peer's offload that matters, but the peer is usually in another namespace.
        if (enabled.defers_checksums) {
            warn(
                "is a veth with checksum offload on, and TCP and UDP cannot be forwarded from a "
                "peer that has it too; on both ends run: " +
                switch_off("tx"));
        }
    }

    std::string switch_off(const std::string& offload) const {
        return "ethtool -K " + nic_.name() + " " + offload + " off";
    }

    /// Each says a thing once in the port's life.
    void warn(const std::string& what) { say(log::warning, what); }
    void notify(const std::string& what) { say(log::notice, what); }

    static constexpr std::uint32_t min_slots = 8;
    static constexpr std::uint32_t max_slots = 1U << 18U;

    const interface nic_;
    const device_options options_;
    std::vector<std::shared_ptr<Rx>> rx_;
    std::vector<std::shared_ptr<Tx>> tx_;

private:
    void follow_mtu() {
        if (const std::uint32_t mtu = nic_.mtu(); mtu > 0) {
            std::ranges::for_each(tx_, [mtu](const auto& ring) { ring->set_mtu(mtu); });
        }
    }

    void say(void (*write)(const std::string&), const std::string& what) {
        if (said_.insert(what).second) {
            write(nic_.label() + " " + what);
        }
    }

    unique_fd promiscuous_;
    std::set<std::string> said_;
};

}  // namespace tutti::netdev
