// SPDX-License-Identifier: BSD-3-Clause
#include "drivers/intel/survey.hpp"

#include <cstdlib>
#include <fstream>

#include <rte_dev.h>
#include <rte_memzone.h>
#include <rte_version.h>

#include <tutti/error.hpp>

#include "drivers/ethdev/port.hpp"
#include "drivers/intel/adoption.hpp"
#include "drivers/intel/shadow.hpp"

namespace tutti::intel {
namespace {

/// From the folder that DPDK's PCI bus reads.
std::ifstream sysfs(const std::string& pci_address, const std::string& file) {
    const char* const moved = std::getenv("SYSFS_PCI_DEVICES");
    return std::ifstream{(moved != nullptr ? moved : "/sys/bus/pci/devices") +
                         ("/" + pci_address + "/" + file)};
}

std::vector<register_window> bar0_of(const std::string& pci_address) {
    pci_bar bar{pci_address};
    sysfs(pci_address, "resource") >> std::hex >> bar.first >> bar.last;
    std::ifstream maps{"/proc/self/maps"};
    return bar0_windows(maps, bar);
}

std::uint32_t device_id_of(const std::string& pci_address) {
    std::uint32_t id = 0;
    sysfs(pci_address, "device") >> std::hex >> id;
    return id;
}

std::span<std::byte> zone_of(std::uint16_t port, std::uint16_t queue) {
    const std::string name =
        "eth_p" + std::to_string(port) + "_q" + std::to_string(queue) + "_rx_ring";
    const rte_memzone* zone = rte_memzone_lookup(name.c_str());
    return zone ? std::span{static_cast<std::byte*>(zone->addr), zone->len}
                : std::span<std::byte>{};
}

std::uint64_t offloads_of(std::uint16_t port) {
    return ethdev_configuration(port).rxmode.offloads;
}

/// The NIC rounds a buffer down, but i40e, ice and iavf decide on scatter from its full size. So a
/// frame can be split though the PMD says otherwise, and a claim could begin with its second half.
void require_whole_frames(const family& kind, std::uint16_t port, const rte_eth_rxq_info& ring) {
    std::uint16_t mtu = 0;
    rte_eth_dev_get_mtu(port, &mtu);
    const std::uint32_t longest = mtu + RTE_ETHER_HDR_LEN + 2 * RTE_VLAN_HLEN + RTE_ETHER_CRC_LEN;
    const std::uint32_t room = rte_pktmbuf_data_room_size(ring.mp) - RTE_PKTMBUF_HEADROOM;
    const std::uint32_t used = RTE_ALIGN_FLOOR(room, kind.buffer_unit);
    if (longest > used) {
        throw device_error("a frame of " + std::to_string(longest) +
                           " bytes, with two tags, would be split over buffers of which the NIC "
                           "uses " +
                           std::to_string(used) + "; give the pool's buffers " +
                           std::to_string(RTE_ALIGN_CEIL(longest, kind.buffer_unit)) +
                           " bytes after the headroom");
    }
}

/// iavf can restart a port by itself after a reset, and so free mbufs that were handed out.
bool restarts_unasked(const family& kind, std::string_view devargs) {
    constexpr bool on_by_default = RTE_VERSION >= RTE_VERSION_NUM(26, 0, 0, 0);
    const auto has = [&](const char* text) { return devargs.find(text) != std::string_view::npos; };
    return kind.name == "iavf" && (on_by_default || has("auto_reset")) && !has("auto_reset=0");
}

void require_support(const family& kind, std::uint16_t port, const rte_eth_rxq_info& ring) {
    const std::string_view devargs = ethdev_arguments(port);
    require_whole_frames(kind, port, ring);
    const std::string_view setting = unsupported_setting(ring, offloads_of(port), devargs);
    if (!setting.empty()) {
        throw device_error("it does not implement " + std::string{setting});
    }
    if (restarts_unasked(kind, devargs)) {
        throw device_error("the PMD would restart it after a reset; give the device auto_reset=0");
    }
}

ring_site examine(const family& kind, ethdev_queue at, const fp_ops& pmd) {
    const rte_eth_dev_info info = ethdev::port_info(at.port);
    rte_eth_rxq_info ring{};
    if (rte_eth_rx_queue_info_get(at.port, at.queue, &ring) != 0) {
        throw device_error("queue " + std::to_string(at.queue) + " is not set up");
    }
    require_support(kind, at.port, ring);

    const std::string address = rte_dev_name(info.device);
    const void* const queue = pmd.rxq.data[at.queue];
    const std::uint64_t offloads = kind.strips_by_queue ? ring.conf.offloads : offloads_of(at.port);
    ring_site site{.kind = &kind,
                   .layout = &kind.layout,
                   .slots = ring.nb_desc,
                   .memory = locate(kind, {queue, zone_of(at.port, at.queue), ring.nb_desc, ring.mp,
                                           bar0_of(address)}),
                   .nic = {.port = at.port,
                           .strips_tags = (offloads & RTE_ETH_RX_OFFLOAD_VLAN_STRIP) != 0,
                           .udp_zero_fails = is_82599(device_id_of(address))},
                   .pmd_queue = words_of(queue)};
    shadow_queue shadow{site, pmd};
    if (!shadow.is_at_first_slot()) {
        throw device_error("the PMD has received from queue " + std::to_string(at.queue) +
                           "; stop the port and start it again");
    }
    site.layout = kind.other_layout != nullptr ? &shadow.layout() : site.layout;
    site.packet_types = shadow.packet_types(*site.layout);
    return site;
}

}  // namespace

const family& family_of_port(std::uint16_t port, const std::string& otherwise) {
    const std::string pmd = ethdev::port_info(port).driver_name;
    const family* const found = family_of(pmd);
    if (found == nullptr) {
        throw config_error("port " + std::to_string(port) + " is driven by " + pmd +
                           ", and native claims are only for iavf and the physical functions of "
                           "em, igb, ixgbe, i40e and ice; " +
                           otherwise);
    }
#ifndef RTE_ARCH_X86_64
    // On arm64, ixgbe and iavf give other results than native claims do.
    throw config_error("port " + std::to_string(port) +
                       " cannot have native claims, which are only for x86-64; " + otherwise);
#endif
    return *found;
}

std::string provenance(const family& kind, std::uint16_t port, const std::string& otherwise) {
    return "port " + std::to_string(port) + ": threads claim the descriptors of " +
           std::string{kind.pmd} + ". That has not run on hardware, only on " +
           std::string{kind.ran_on} + "; if in doubt, " + otherwise;
}

ring_site survey(ethdev_queue at, const fp_ops& pmd, const std::string& otherwise) {
    const family& kind = family_of_port(at.port, otherwise);
    try {
        return examine(kind, at, pmd);
    } catch (const device_error& cause) {
        const std::string why = cause.what();
        const bool has_remedy = why.find("; ") != std::string::npos;
        throw device_error("the intel driver cannot adopt port " + std::to_string(at.port) + ": " +
                           why + (has_remedy ? ", or " : "; ") + otherwise);
    }
}

std::string_view unsupported_setting(const rte_eth_rxq_info& queue, std::uint64_t port_offloads,
                                     std::string_view devargs) {
    constexpr std::array<std::pair<std::uint64_t, std::string_view>, 6> refused{{
        {RTE_ETH_RX_OFFLOAD_TCP_LRO, "LRO"},
        {RTE_ETH_RX_OFFLOAD_BUFFER_SPLIT, "buffer split"},
        {RTE_ETH_RX_OFFLOAD_SCATTER, "scatter, which frames longer than one mbuf need"},
        {RTE_ETH_RX_OFFLOAD_TIMESTAMP, "timestamps"},
        {RTE_ETH_RX_OFFLOAD_KEEP_CRC, "KEEP_CRC"},
        {RTE_ETH_RX_OFFLOAD_SECURITY, "inline IPsec"},
    }};
    // A PMD turns scatter on by itself when the MTU calls for it.
    const std::uint64_t offloads = port_offloads | queue.conf.offloads |
                                   (queue.scattered_rx != 0 ? RTE_ETH_RX_OFFLOAD_SCATTER : 0);
    for (const auto& [offload, name] : refused) {
        if ((offloads & offload) != 0) {
            return name;
        }
    }
    return devargs.find("proto_xtr") == std::string_view::npos ? "" : "proto_xtr";
}

}  // namespace tutti::intel
