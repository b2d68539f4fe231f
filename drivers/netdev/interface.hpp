// SPDX-License-Identifier: BSD-3-Clause
// A Linux network interface, as both kernel drivers see it. Nothing here is for the data path.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <tutti/driver.hpp>

#include "lib/base/unique_fd.hpp"

struct ifreq;

namespace tutti::netdev {

struct queue_counts {
    std::uint32_t rx = 1;
    std::uint32_t tx = 1;
};

/// The offloads that change what a socket receives.
struct offloads {
    bool gro = false;
    bool lro = false;
    bool strips_vlan = false;
    bool defers_checksums = false;  ///< A veth, which passes its peer unfinished frames.
};

/// The interface is tracked by its index, so it may be renamed. It is asked only through ioctls,
/// which, unlike sysfs, always answer for the caller's network namespace.
class interface {
public:
    /// Throws config_error unless `name` is an Ethernet interface. `driver` begins each message.
    interface(std::string_view driver, std::string_view name);

    [[nodiscard]] int index() const noexcept { return index_; }

    /// What the kernel calls it now, or what it was last called if it is gone.
    [[nodiscard]] std::string name() const;

    /// The device's name in messages: "af_xdp:eth1".
    [[nodiscard]] const std::string& label() const noexcept { return label_; }

    [[nodiscard]] link_status status() const;
    [[nodiscard]] mac_address address() const;
    [[nodiscard]] std::uint32_t mtu() const;  ///< 0 if it is gone.
    [[nodiscard]] queue_counts queues() const;
    [[nodiscard]] offloads enabled_offloads() const;

    /// The most packets a second that an XDP socket can be offered. 0 if unknown.
    [[nodiscard]] double xdp_peak_rate(bool zero_copy) const;

    /// An AF_PACKET socket that receives nothing until it is bound to a protocol.
    [[nodiscard]] unique_fd packet_socket() const;

    /// The interface stays promiscuous until the result is closed, however the process ends.
    [[nodiscard]] unique_fd make_promiscuous() const;

    /// Throws device_error: "LABEL could not ACTION: what `error` means; REMEDY".
    [[noreturn]] void fail(int error, const std::string& action, const std::string& remedy) const;

private:
    bool ask(unsigned long request, ifreq& question) const;
    bool ethtool(void* command) const;
    std::optional<std::uint32_t> ethtool_value(std::uint32_t command) const;
    bool is_veth() const;

    std::string name_;
    std::string label_;
    unique_fd control_;
    int index_ = 0;
};

}  // namespace tutti::netdev
