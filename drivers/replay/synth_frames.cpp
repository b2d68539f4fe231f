// SPDX-License-Identifier: BSD-3-Clause
#include "drivers/replay/synth_frames.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include <rte_ether.h>
#include <rte_gtp.h>
#include <rte_ip.h>
#include <rte_udp.h>
#include <rte_vxlan.h>

#include <tutti/error.hpp>

#include "model/random.hpp"

namespace tutti::replay {
namespace {

using bytes = std::vector<std::byte>;

// Addresses are locally administered, or from 198.18.0.0/15, which RFC 2544 sets aside for tests.
constexpr rte_ether_hdr ethernet{
    {{2, 0, 0, 0, 0, 2}}, {{2, 0, 0, 0, 0, 1}}, RTE_BE16(RTE_ETHER_TYPE_IPV4)};

void append(bytes& to, const auto& header) {
    const auto more = std::as_bytes(std::span{&header, 1});
    std::ranges::copy(more, std::back_inserter(to));
}

/// IPv4 and UDP, for a datagram that fills the rest of the frame.
void append_udp(bytes& to, std::uint32_t frame_bytes, std::uint32_t host, std::uint16_t from_port,
                std::uint16_t to_port, std::uint16_t from_host = 1) {
    const std::uint32_t length = frame_bytes - to.size();
    rte_ipv4_hdr ip{};
    ip.version_ihl = RTE_IPV4_VHL_DEF;
    ip.total_length = rte_cpu_to_be_16(length);
    ip.time_to_live = 64;
    ip.next_proto_id = IPPROTO_UDP;
    ip.src_addr = rte_cpu_to_be_32(RTE_IPV4(198, 18, 0, 0) + from_host);
    ip.dst_addr = rte_cpu_to_be_32(host);

    // The sum is taken over a copy of the bytes, where no aliasing rule can hide a field from it.
    const auto words = std::bit_cast<std::array<std::uint16_t, sizeof ip / 2>>(ip);
    ip.hdr_checksum = ~rte_raw_cksum(words.data(), sizeof words);
    append(to, ip);
    append(to, rte_udp_hdr{rte_cpu_to_be_16(from_port), rte_cpu_to_be_16(to_port),
                           rte_cpu_to_be_16(length - sizeof ip), 0});
}

}  // namespace

std::uint32_t overhead_of(synth_tunnel tunnel) noexcept {
    return tunnel == synth_tunnel::vxlan ? 50 : tunnel == synth_tunnel::gtp_u ? 36 : 0;
}

bytes synth_headers(const synth_options& synth, std::uint32_t flow) {
    constexpr std::uint32_t far_end = RTE_IPV4(198, 18, 0, 2);
    const std::uint32_t length = synth.frame_bytes + overhead_of(synth.tunnel);
    bytes made;
    append(made, ethernet);
    if (synth.tunnel == synth_tunnel::vxlan) {
        append_udp(made, length, far_end, 49152, RTE_VXLAN_DEFAULT_PORT);
        append(made, std::array{RTE_BE32(0x08U << 24U), RTE_BE32(1U << 8U)});  // VNI 1.
        append(made, ethernet);
    } else if (synth.tunnel == synth_tunnel::gtp_u) {
        append_udp(made, length, far_end, RTE_GTPU_UDP_PORT, RTE_GTPU_UDP_PORT);
        const std::uint32_t g_pdu = 0x30ffU << 16U | (synth.frame_bytes - RTE_ETHER_HDR_LEN);
        append(made, std::array{rte_cpu_to_be_32(g_pdu), RTE_BE32(1)});  // TEID 1.
    }
    // The source makes up for the destination, so that 65,536 flows in a row have different folds.
    // Any way of dealing those to queues is then one that symmetric RSS could have.
    const std::uint32_t block = flow / 256;
    append_udp(made, length, RTE_IPV4(198, 19, 0, 1) + block, 10000 + flow % 256, 9,
               (1 + block) ^ block << 8U);
    return made;
}

std::vector<std::uint32_t> synth_round(const synth_options& synth) {
    const std::vector<double>& weights = synth.weights;
    if (weights.empty()) {
        std::vector<std::uint32_t> in_turn(synth.flows);
        std::iota(in_turn.begin(), in_turn.end(), 0U);
        return in_turn;
    }
    const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
    if (weights.size() != synth.flows || !std::isnormal(sum) || std::ranges::min(weights) < 0) {
        throw config_error(std::to_string(weights.size()) + " weights cannot share out " +
                           std::to_string(synth.flows) +
                           " flows; give each a finite one, none negative and not all zero");
    }
    // Long enough to give light flows their turn, and shuffled so that heavy ones are spread out.
    const std::uint32_t length = std::max(1U << 16U, 4 * synth.flows);
    std::vector<std::uint32_t> round;
    double so_far = 0;
    for (std::uint32_t flow = 0; flow < synth.flows; ++flow) {
        so_far += weights[flow];
        round.resize(std::lround(so_far / sum * length), flow);
    }
    std::shuffle(round.begin(), round.end(), random_bits{synth.seed});
    return round;
}

}  // namespace tutti::replay
