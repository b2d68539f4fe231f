// SPDX-License-Identifier: BSD-3-Clause
// The headers are those of tcpdump.org/linktypes.html.
#include "lib/capture/ethernet.hpp"

#include <net/ethernet.h>
#include <net/if_arp.h>
#include <pcap/nflog.h>
#include <pcap/pcap.h>
#include <pcap/sll.h>

#include <algorithm>

#include "lib/flow/layers/ppp.hpp"

namespace tutti::capture {
namespace {

using converted = std::optional<ethernet_frame>;

constexpr std::uint32_t linktype_raw =
    101;  // libpcap renumbers it DLT_RAW; pcapng has it as it is.
constexpr std::uint32_t openbsd_raw = 14;
constexpr unsigned arphrd_netlink = 824;
constexpr unsigned first_ether_type = 0x600;

unsigned be16(std::span<const std::byte> bytes, std::size_t at) noexcept {
    return std::to_integer<unsigned>(bytes[at]) << 8U | std::to_integer<unsigned>(bytes[at + 1]);
}

/// Puts a header in place of the first `replaced` bytes. Its addresses are locally administered:
/// from 02:00:00:00:00:01 to 02:00:00:00:00:02.
ethernet_frame reframe(const packet& recorded, std::size_t replaced, unsigned type) noexcept {
    ethernet_header header{};
    header[0] = header[5] = header[6] = std::byte{2};
    header[11] = std::byte{1};
    header[12] = static_cast<std::byte>(type >> 8U);
    header[13] = static_cast<std::byte>(type);
    return {header, recorded.bytes.subspan(replaced),
            recorded.wire_bytes - replaced + sizeof header};
}

converted from_ethernet(const packet& recorded) noexcept {
    if (recorded.wire_bytes < sizeof(ethernet_header)) {
        return {};
    }
    return ethernet_frame{{}, recorded.bytes, recorded.wire_bytes};
}

/// A loopback header is an address family, whose numbers and byte order depend on the machine that
/// made the capture. The IP header's own version is the surer guide.
template <std::size_t HeaderBytes>
converted from_ip(const packet& recorded) noexcept {
    if (recorded.bytes.size() <= HeaderBytes) {
        return {};
    }
    const auto version = std::to_integer<unsigned>(recorded.bytes[HeaderBytes]) >> 4U;
    if (version != 4 && version != 6) {
        return {};
    }
    return reframe(recorded, HeaderBytes, version == 4 ? ETHERTYPE_IP : ETHERTYPE_IPV6);
}

struct cooked_layout {
    std::size_t bytes;
    std::size_t protocol;
    std::size_t hardware;
    std::size_t address_length;  ///< Its low byte.
    std::size_t address;
};

constexpr cooked_layout cooked_v1{SLL_HDR_LEN, 14, 2, 5, 6};
constexpr cooked_layout cooked_v2{SLL2_HDR_LEN, 0, 8, 11, 12};

/// What follows an Ethernet header's addresses: an EtherType, or for 802.3 a length.
std::optional<unsigned> cooked_type(const packet& recorded, const cooked_layout& at) noexcept {
    const unsigned hardware = be16(recorded.bytes, at.hardware);
    if (hardware == arphrd_netlink || hardware == ARPHRD_FRAD ||
        hardware == ARPHRD_IEEE80211_RADIOTAP) {
        return {};  // For these the protocol field means something else.
    }
    const unsigned protocol = be16(recorded.bytes, at.protocol);
    if (protocol >= first_ether_type) {
        return protocol;
    }
    const std::size_t length = recorded.wire_bytes - at.bytes;
    if ((protocol == LINUX_SLL_P_802_2 || protocol == LINUX_SLL_P_802_3) && length <= ETHERMTU) {
        return length;
    }
    return {};
}

/// A cooked header keeps the sender's address, but not the receiver's.
template <const cooked_layout& At>
converted from_cooked(const packet& recorded) noexcept {
    const auto type = recorded.bytes.size() < At.bytes ? std::nullopt : cooked_type(recorded, At);
    if (!type) {
        return {};
    }
    ethernet_frame frame = reframe(recorded, At.bytes, *type);
    if (frame.header && recorded.bytes[At.address_length] == std::byte{ETHER_ADDR_LEN}) {
        std::copy_n(&recorded.bytes[At.address], ETHER_ADDR_LEN, &(*frame.header)[ETHER_ADDR_LEN]);
    }
    return frame;
}

/// What follows the first `bytes` of a packet, which has that many.
packet after(const packet& recorded, std::size_t bytes) noexcept {
    return {recorded.unix_ns, recorded.bytes.subspan(bytes),
            static_cast<std::uint32_t>(recorded.wire_bytes - bytes), recorded.link_type};
}

/// RFC 1547, section 4.3.1: an address, a control byte, and an EtherType. Keep-alives and Cisco's
/// other protocols have numbers that would mean something else on Ethernet.
converted from_cisco_hdlc(const packet& recorded) noexcept {
    constexpr std::array carried{0x0800U, 0x86ddU, 0x8847U, 0x8848U};  // IP and MPLS.
    const unsigned type = recorded.bytes.size() > 4 ? be16(recorded.bytes, 2) : 0;
    return std::ranges::count(carried, type) > 0 ? converted{reframe(recorded, 4, type)}
                                                 : std::nullopt;
}

/// Some writers use PPP's link types for Cisco HDLC too. The address byte tells the two apart.
converted from_ppp(const packet& recorded) noexcept {
    if (recorded.bytes.size() >= 2 && (be16(recorded.bytes, 0) & 0x7fffU) == 0x0f00) {
        return from_cisco_hdlc(recorded);
    }
    const flow::ppp_header header = flow::read_ppp(recorded.bytes);
    if (header.carried == flow::layer::nothing || header.bytes >= recorded.bytes.size()) {
        return {};
    }
    return header.carried == flow::layer::ethernet
               ? from_ethernet(after(recorded, header.bytes))
               : reframe(recorded, header.bytes, static_cast<unsigned>(header.carried));
}

/// For a link type that is another one behind a header, such as a direction.
template <std::size_t HeaderBytes, auto Convert>
converted behind(const packet& recorded) noexcept {
    return recorded.bytes.size() > HeaderBytes ? Convert(after(recorded, HeaderBytes))
                                               : std::nullopt;
}

/// A header, and then attributes, each with a length and a type, and padded to four bytes. Those
/// are in the writer's byte order, which shows in the first type, since that is below 256.
converted from_nflog(const packet& recorded) noexcept {
    const std::span bytes = recorded.bytes;
    const auto field = [&](std::size_t at) {
        const unsigned value = be16(bytes, at);
        return bytes[sizeof(nflog_hdr_t) + 2] == std::byte{0}
                   ? value
                   : (value >> 8U | value << 8U) & 0xffffU;
    };
    for (std::size_t at = sizeof(nflog_hdr_t);
         at + sizeof(nflog_tlv_t) <= bytes.size() && field(at) >= sizeof(nflog_tlv_t);
         at += (field(at) + 3) / 4 * 4) {
        if (field(at + 2) == NFULA_PAYLOAD) {
            packet payload = after(recorded, at);
            payload.wire_bytes = std::min(payload.wire_bytes, field(at));
            payload.bytes =
                payload.bytes.first(std::min<std::size_t>(payload.bytes.size(), field(at)));
            return from_ip<sizeof(nflog_tlv_t)>(payload);
        }
    }
    return {};
}

using converter = converted (*)(const packet&) noexcept;

converter converter_for(std::uint32_t link_type) noexcept {
    switch (link_type) {
        case DLT_EN10MB:
            return from_ethernet;
        case DLT_LINUX_SLL:
            return from_cooked<cooked_v1>;
        case DLT_LINUX_SLL2:
            return from_cooked<cooked_v2>;
        case DLT_NULL:
        case DLT_LOOP:
            return from_ip<4>;
        case DLT_RAW:
        case DLT_IPV4:
        case DLT_IPV6:
        case linktype_raw:
        case openbsd_raw:
            return from_ip<0>;
        case DLT_PPP:
        case DLT_PPP_SERIAL:
            return from_ppp;
        case DLT_PPP_WITH_DIR:
            return behind<1, from_ppp>;
        case DLT_PPP_PPPD:
            return behind<2, from_ppp>;
        case DLT_C_HDLC:
            return from_cisco_hdlc;
        case DLT_C_HDLC_WITH_DIR:
            return behind<1, from_cisco_hdlc>;
        case DLT_NFLOG:
            return from_nflog;
        default:
            return nullptr;
    }
}

}  // namespace

bool carries(std::uint32_t link_type) noexcept {
    return converter_for(link_type) != nullptr;
}

std::optional<ethernet_frame> to_ethernet(const packet& recorded) noexcept {
    const converter convert = converter_for(recorded.link_type);
    return convert != nullptr ? convert(recorded) : std::nullopt;
}

std::string describe_link_type(std::uint32_t link_type) {
    const int dlt = link_type == linktype_raw ? DLT_RAW : static_cast<int>(link_type);
    const char* const name = pcap_datalink_val_to_description(dlt);
    return std::to_string(link_type) + " (" + (name != nullptr ? name : "unknown") + ")";
}

}  // namespace tutti::capture
