// SPDX-License-Identifier: BSD-3-Clause
// What is particular to a PMD, and cannot be learnt from it. Each fact is from DPDK's drivers/net.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include <rte_ethdev.h>

namespace tutti {

/// The bindings under which a PMD's RX interrupt is safe to wait for.
enum class interrupt_use : std::uint8_t {
    not_uio,   ///< It takes an MSI-X vector, and uio_pci_generic has none.
    uio_only,  ///< It is never routed to an MSI-X vector, which is what vfio picks.
    never,     ///< It is unsafe, or there is none and DPDK would log an error if asked.
};

/// The depth of an RX ring, where the PMD takes any size in silence and then uses another.
struct hidden_ring {
    std::uint32_t slots = 0;    ///< The default, or else the least that is usual.
    std::string_view argument;  ///< The device argument that sets it, if there is one.
    bool is_exponent = false;   ///< That argument is the base-2 logarithm of the depth.
};

struct pmd_quirks {
    std::string_view driver;  ///< As in rte_eth_dev_info.

    /// TX queue n is of use only together with RX queue n.
    bool paired_queues = false;

    /// It refuses, or leaves idle, RX queues beyond a power of two.
    bool power_of_two_queues = false;

    /// It reports RSS, but that cannot be relied on. A bond learns its members' limits only as it
    /// is configured. The kernel moves a tap's flow to whichever queue last sent on that flow.
    bool doubtful_rss = false;

    hidden_ring ring;

    /// Each RX queue fills this many rings, of the size that was asked for.
    std::uint16_t rings_per_queue = 1;

    interrupt_use interrupts = interrupt_use::not_uio;

    /// `rx_nombuf` counts lost packets. Elsewhere it counts attempts, and the packets wait.
    bool drops_without_mbuf = false;

    /// The kernel fills its rings, so the speed that its link reports means nothing.
    bool fed_by_kernel = false;

    /// Its queue count lacks the check for a connected peer that its receive has. It logs an error
    /// at each call while there is none, and may read a peer that is being freed.
    bool count_is_unguarded = false;

    /// Its count and its descriptors leave out packets that a receive would bring.
    bool count_is_partial = false;

    /// It takes any number of queues, and then uses only as many as its peer turns out to have.
    bool peer_limits_queues = false;

    /// Its own protocol runs inside the burst calls, so both must be made though it is idle.
    bool needs_idle_bursts = false;

    /// It may fail to start with RSS and a single queue.
    bool rss_needs_queues = false;

    /// Asking for a TX descriptor's status frees mbufs, so it is for the queue's sender alone.
    bool tx_status_frees = false;

    /// It receives through state that belongs to the calling thread, such as a hardware portal.
    bool bound_to_thread = false;

    /// After a fault, it writes its own entries back into rte_eth_fp_ops.
    bool rewrites_fp_ops = false;
};

inline constexpr std::array known_quirks{
    // These refuse unequal numbers of queues.
    pmd_quirks{.driver = "net_af_xdp",
               .paired_queues = true,
               .ring = {2048},
               .interrupts = interrupt_use::never},
    pmd_quirks{.driver = "net_tap",
               .paired_queues = true,
               .doubtful_rss = true,
               .ring = {1000},
               .drops_without_mbuf = true,
               .fed_by_kernel = true},
    pmd_quirks{.driver = "net_tun",
               .paired_queues = true,
               .doubtful_rss = true,
               .ring = {500},
               .drops_without_mbuf = true,
               .fed_by_kernel = true},
    pmd_quirks{.driver = "net_mana", .paired_queues = true, .power_of_two_queues = true},
    // It may have mana below it. Before 22.11.7, its TX queue n also reads RX queue n.
    pmd_quirks{.driver = "net_netvsc",
               .paired_queues = true,
               .power_of_two_queues = true,
               .count_is_partial = true},
    // These refuse more TX queues than RX queues.
    pmd_quirks{.driver = "net_bnx2x", .paired_queues = true},
    pmd_quirks{.driver = "net_bnx2xvf", .paired_queues = true},
    // These enable whole pairs, and the far end may answer on the pair that it was sent to.
    pmd_quirks{.driver = "net_memif",
               .paired_queues = true,
               .ring = {1024, "rsize", true},
               .interrupts = interrupt_use::never,
               .peer_limits_queues = true},
    pmd_quirks{.driver = "net_ring",
               .paired_queues = true,
               .ring = {1024},
               .interrupts = interrupt_use::never},
    pmd_quirks{
        .driver = "net_vhost", .paired_queues = true, .ring = {256}, .count_is_unguarded = true},
    pmd_quirks{.driver = "net_virtio", .paired_queues = true, .ring = {256}},
    pmd_quirks{.driver = "net_virtio_user", .paired_queues = true, .ring = {256, "queue_size"}},
    // The members of these may be any of the above.
    pmd_quirks{.driver = "net_bonding",
               .paired_queues = true,
               .doubtful_rss = true,
               .ring = {256},
               .interrupts = interrupt_use::never,
               .needs_idle_bursts = true},
    // Its interrupts also take an lcore, to relay them.
    pmd_quirks{.driver = "net_failsafe",
               .paired_queues = true,
               .ring = {256},
               .interrupts = interrupt_use::never},

    pmd_quirks{.driver = "net_af_packet",
               .ring = {512, "framecnt"},
               .interrupts = interrupt_use::never,
               .fed_by_kernel = true},
    pmd_quirks{.driver = "net_null", .interrupts = interrupt_use::never},
    pmd_quirks{.driver = "net_pcap",
               .interrupts = interrupt_use::never,
               .drops_without_mbuf = true,
               .fed_by_kernel = true},
    pmd_quirks{.driver = "net_dpaa", .power_of_two_queues = true, .bound_to_thread = true},
    pmd_quirks{.driver = "net_dpaa2", .bound_to_thread = true},
    pmd_quirks{.driver = "net_ixgbe_vf", .power_of_two_queues = true},
    pmd_quirks{.driver = "net_mlx4", .power_of_two_queues = true},
    pmd_quirks{.driver = "net_ngbe_vf", .power_of_two_queues = true},
    pmd_quirks{.driver = "net_txgbe_vf", .power_of_two_queues = true},
    pmd_quirks{.driver = "net_vmxnet3",
               .power_of_two_queues = true,
               .rings_per_queue = 2,
               .rss_needs_queues = true},
    pmd_quirks{.driver = "net_e1000_em", .interrupts = interrupt_use::uio_only},
    // Masking leaves WB_ON_ITR clear, so the NIC holds write-backs until it has four.
    pmd_quirks{.driver = "net_i40e", .interrupts = interrupt_use::never},
    pmd_quirks{.driver = "mlx5_pci", .tx_status_frees = true},
    pmd_quirks{.driver = "mlx5_auxiliary", .tx_status_frees = true},
    pmd_quirks{.driver = "net_bnxt", .rewrites_fp_ops = true},
    pmd_quirks{.driver = "net_cn9k", .rewrites_fp_ops = true},
    pmd_quirks{.driver = "net_cn10k", .rewrites_fp_ops = true},
    pmd_quirks{.driver = "net_cn20k", .rewrites_fp_ops = true},
    pmd_quirks{.driver = "net_enic", .rewrites_fp_ops = true},
    pmd_quirks{.driver = "net_hns3", .rewrites_fp_ops = true},
    pmd_quirks{.driver = "net_hns3_vf", .rewrites_fp_ops = true},
};

inline pmd_quirks quirks_of(std::string_view driver) noexcept {
    const auto* found = std::ranges::find(known_quirks, driver, &pmd_quirks::driver);
    return found != known_quirks.end() ? *found : pmd_quirks{driver};
}

inline pmd_quirks quirks_of(std::uint16_t port) noexcept {
    rte_eth_dev_info info{};
    return quirks_of(rte_eth_dev_info_get(port, &info) == 0 ? info.driver_name : "");
}

}  // namespace tutti
