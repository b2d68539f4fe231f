// SPDX-License-Identifier: BSD-3-Clause
#include "drivers/netdev/interface.hpp"

#include <net/if.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <linux/ethtool.h>
#include <linux/if_packet.h>
#include <linux/sockios.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>

#include <tutti/error.hpp>

#include "lib/base/ethdev_queue.hpp"

namespace tutti::netdev {
namespace {

std::string printable(std::string text) {
    std::ranges::replace_if(
        text, [](unsigned char c) { return c < ' '; }, '?');
    return text;
}

}  // namespace

interface::interface(std::string_view driver, std::string_view name)
    : name_{name},
      label_{std::string{driver} + ":" + name_},
      control_{socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)} {
    if (control_.get() < 0) {
        fail(errno, "open a socket", "see 'ulimit -n'");
    }
    index_ = static_cast<int>(if_nametoindex(name_.c_str()));
    // The kernel reads a name only up to a colon, and would take "eth0:1" for eth0.
    ifreq answer{};
    if (index_ == 0 || name_.find(':') != std::string::npos || !ask(SIOCGIFHWADDR, answer)) {
        throw config_error(std::string{driver} + " interface '" + printable(name_) +
                           "' does not exist in this network namespace; 'ip link' lists those "
                           "that do");
    }
    const unsigned type = answer.ifr_hwaddr.sa_family;
    if (type != ARPHRD_ETHER && type != ARPHRD_LOOPBACK) {
        throw config_error(label_ + " has link type " + std::to_string(type) +
                           ", and only Ethernet is carried; use a NIC, a veth or a tap");
    }
}

std::string interface::name() const {
    ifreq answer{};
    return ask(SIOCGIFFLAGS, answer) ? answer.ifr_name : name_;
}

link_status interface::status() const {
    ifreq answer{};
    // Asked twice, since a rename could come between finding the name and using it.
    if (!ask(SIOCGIFFLAGS, answer) && !ask(SIOCGIFFLAGS, answer)) {
        return {link_state::gone,
                "interface " + name_ + " has been deleted, or moved to another namespace"};
    }
    const std::string now = answer.ifr_name;
    if ((answer.ifr_flags & IFF_UP) == 0) {
        return {link_state::down,
                "interface " + now + " is down; 'ip link set dev " + now + " up' brings it up"};
    }
    // IFF_RUNNING follows the carrier by up to a second.
    if (ethtool_value(ETHTOOL_GLINK).value_or(answer.ifr_flags & IFF_RUNNING) == 0) {
        return {link_state::down, "interface " + now + " has no carrier: its link is down"};
    }
    return {};
}

mac_address interface::address() const {
    mac_address found{};
    if (ifreq answer{}; ask(SIOCGIFHWADDR, answer)) {
        std::memcpy(found.data(), answer.ifr_hwaddr.sa_data, found.size());
    }
    return found;
}

std::uint32_t interface::mtu() const {
    ifreq answer{};
    return ask(SIOCGIFMTU, answer) ? static_cast<std::uint32_t>(answer.ifr_mtu) : 0;
}

queue_counts interface::queues() const {
    ethtool_channels channels{.cmd = ETHTOOL_GCHANNELS};
    if (!ethtool(&channels)) {
        return {};
    }
    return {std::max(channels.combined_count + channels.rx_count, 1U),
            std::max(channels.combined_count + channels.tx_count, 1U)};
}

offloads interface::enabled_offloads() const {
    const auto value = [this](std::uint32_t command) { return ethtool_value(command).value_or(0); };
    const std::uint32_t flags = value(ETHTOOL_GFLAGS);
    // A veth claims to strip tags, but hands on each frame just as its peer sent it.
    const bool veth = is_veth();
    return {.gro = value(ETHTOOL_GGRO) != 0,
            .lro = (flags & ETH_FLAG_LRO) != 0,
            .strips_vlan = !veth && (flags & ETH_FLAG_RXVLAN) != 0,
            .defers_checksums = veth && value(ETHTOOL_GTXCSUM) != 0};
}

/// In copy mode the kernel handles each frame, though it makes no skb. Otherwise the NIC does.
double interface::xdp_peak_rate(bool zero_copy) const {
    if (!zero_copy || is_veth()) {
        return 2 * kernel_peak_rate;
    }
    ethtool_cmd settings{.cmd = ETHTOOL_GSET};
    const std::uint32_t megabits = ethtool(&settings) ? ethtool_cmd_speed(&settings) : 0;
    return megabits == static_cast<std::uint32_t>(SPEED_UNKNOWN) ? 0 : peak_rate_of(megabits);
}

unique_fd interface::packet_socket() const {
    unique_fd made{socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0)};
    if (made.get() < 0) {
        const int error = errno;
        fail(error, "open a packet socket",
             error == EPERM ? "it needs CAP_NET_RAW: run as root, or grant that with setcap"
                            : "the kernel needs CONFIG_PACKET");
    }
    return made;
}

unique_fd interface::make_promiscuous() const {
    unique_fd holder = packet_socket();
    const packet_mreq wish{.mr_ifindex = index_, .mr_type = PACKET_MR_PROMISC};
    if (setsockopt(holder.get(), SOL_PACKET, PACKET_ADD_MEMBERSHIP, &wish, sizeof wish) != 0) {
        fail(errno, "become promiscuous", "see that the interface still exists");
    }
    return holder;
}

void interface::fail(int error, const std::string& action, const std::string& remedy) const {
    throw device_error(label_ + " could not " + action + ": " +
                       std::generic_category().message(error) + "; " + remedy);
}

bool interface::ask(unsigned long request, ifreq& question) const {
    ifreq lookup{};
    lookup.ifr_ifindex = index_;
    if (ioctl(control_.get(), SIOCGIFNAME, &lookup) != 0) {
        return false;
    }
    std::memcpy(question.ifr_name, lookup.ifr_name, IFNAMSIZ);
    return ioctl(control_.get(), request, &question) == 0;
}

bool interface::ethtool(void* command) const {
    ifreq question{};
    question.ifr_data = static_cast<char*>(command);
    return ask(SIOCETHTOOL, question);
}

std::optional<std::uint32_t> interface::ethtool_value(std::uint32_t command) const {
    ::ethtool_value value{.cmd = command};
    return ethtool(&value) ? std::optional{value.data} : std::nullopt;
}

bool interface::is_veth() const {
    ethtool_drvinfo info{.cmd = ETHTOOL_GDRVINFO};
    return ethtool(&info) && std::string_view{info.driver} == "veth";
}

}  // namespace tutti::netdev
