// SPDX-License-Identifier: BSD-3-Clause
// The clock NIC's frames: UDP over IPv4, with a label in the payload that says which packet it is.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>

#include <rte_ethdev.h>
#include <rte_ip.h>
#include <rte_thash.h>
#include <rte_udp.h>

#include "apps/lab/nic/traffic.hpp"

namespace tutti::lab {

struct label {
    static constexpr std::uint16_t ours = 0x7c1c;

    std::uint32_t number;
    std::uint16_t queue;
    std::uint16_t mark = ours;
};

/// A flow's frame, and its RSS hash. Flows differ in their source addresses.
class flow_frame {
public:
    flow_frame(unsigned flow, const rte_eth_rss_conf& rss) noexcept {
        constexpr std::uint16_t source_port = 1024;
        constexpr std::uint16_t discard_port = 9;
        const std::uint32_t from = RTE_IPV4(198, 19, 0, 0) + flow;  // Set aside by RFC 2544.
        const std::uint32_t to = RTE_IPV4(198, 18, 0, 1);

        const rte_ether_hdr ether{
            {{2, 0, 0, 0, 0, 1}}, {{2, 0, 0, 0, 0, 2}}, RTE_BE16(RTE_ETHER_TYPE_IPV4)};
        rte_ipv4_hdr ip{};
        ip.version_ihl = RTE_IPV4_VHL_DEF;
        ip.total_length = rte_cpu_to_be_16(frame_bytes - ip_at);
        ip.time_to_live = 64;
        ip.next_proto_id = IPPROTO_UDP;
        ip.src_addr = rte_cpu_to_be_32(from);
        ip.dst_addr = rte_cpu_to_be_32(to);
        ip.hdr_checksum = rte_ipv4_cksum(&ip);
        const rte_udp_hdr udp{RTE_BE16(source_port), RTE_BE16(discard_port),
                              rte_cpu_to_be_16(frame_bytes - udp_at), 0};
        std::memcpy(bytes_.data(), &ether, sizeof ether);
        std::memcpy(&bytes_[ip_at], &ip, sizeof ip);
        std::memcpy(&bytes_[udp_at], &udp, sizeof udp);

        std::array<std::uint32_t, 3> tuple{from, to, source_port << 16U | discard_port};
        const unsigned words = (rss.rss_hf & RTE_ETH_RSS_NONFRAG_IPV4_UDP) != 0 ? 3
                               : (rss.rss_hf & RTE_ETH_RSS_IPV4) != 0           ? 2
                                                                                : 0;
        hash_ = rte_softrss(tuple.data(), words, rss.rss_key);
    }

    [[nodiscard]] std::uint32_t hash() const noexcept { return hash_; }

    void write(rte_mbuf& packet, label which) const noexcept {
        auto* const data = rte_pktmbuf_mtod(&packet, std::uint8_t*);
        std::memcpy(data, bytes_.data(), frame_bytes);
        std::memcpy(data + label_at, &which, sizeof which);
        packet.pkt_len = packet.data_len = frame_bytes;
        packet.packet_type = RTE_PTYPE_L2_ETHER | RTE_PTYPE_L3_IPV4 | RTE_PTYPE_L4_UDP;
        packet.hash.rss = hash_;
    }

    /// The label is found from the frame's end, so a program may add or remove headers.
    static std::optional<label> label_of(const rte_mbuf& packet) noexcept {
        constexpr unsigned from_end = frame_bytes - label_at;
        label found{.mark = 0};
        if (packet.data_len >= from_end) {
            std::memcpy(&found, rte_pktmbuf_mtod(&packet, const char*) + packet.data_len - from_end,
                        sizeof found);
        }
        return found.mark == label::ours ? std::optional{found} : std::nullopt;
    }

private:
    static constexpr unsigned ip_at = sizeof(rte_ether_hdr);
    static constexpr unsigned udp_at = ip_at + sizeof(rte_ipv4_hdr);
    static constexpr unsigned label_at = frame_bytes - sizeof(label);

    std::array<std::uint8_t, frame_bytes> bytes_{};
    std::uint32_t hash_;
};

}  // namespace tutti::lab
