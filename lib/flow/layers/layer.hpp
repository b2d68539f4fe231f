// SPDX-License-Identifier: BSD-3-Clause
// The names by which one header says what follows it.
#pragma once

#include <cstdint>

namespace tutti::flow {

/// An EtherType, an IP protocol, or something that has neither number.
enum class layer : std::uint32_t {
    nothing = 0,  // Up to `longest_802_3`, an EtherType is a length, and LLC follows.
    longest_802_3 = 1500,
    ipv4 = 0x0800,
    arp = 0x0806,
    erspan_3 = 0x22eb,
    ethernet = 0x6558,
    reverse_arp = 0x8035,
    vlan = 0x8100,
    ipv6 = 0x86dd,
    ppp = 0x880b,
    wccp = 0x883e,
    mpls = 0x8847,
    mpls_upstream = 0x8848,
    pppoe = 0x8864,
    jumbo_llc = 0x8870,
    qinq = 0x88a8,
    erspan = 0x88be,
    backbone_bridge = 0x88e7,
    fabric_path = 0x8903,
    vn_tag = 0x8926,
    e_tag = 0x893f,
    nsh = 0x894f,
    t_tag = 0x8988,
    early_qinq = 0x9100,
    other_early_qinq = 0x9200,

    ip_protocols = 0x10000,
    hop_by_hop = ip_protocols + 0,
    icmp = ip_protocols + 1,
    ipv4_in_ip = ip_protocols + 4,
    tcp = ip_protocols + 6,
    udp = ip_protocols + 17,
    ipv6_in_ip = ip_protocols + 41,
    routing = ip_protocols + 43,
    fragment_header = ip_protocols + 44,
    gre = ip_protocols + 47,
    esp = ip_protocols + 50,
    authentication = ip_protocols + 51,
    icmpv6 = ip_protocols + 58,
    destination_options = ip_protocols + 60,
    ether_ip = ip_protocols + 97,
    l2tp_in_ip = ip_protocols + 115,
    sctp = ip_protocols + 132,
    mpls_in_ip = ip_protocols + 137,
    shim6 = ip_protocols + 140,
    ethernet_in_ip = ip_protocols + 143,
    nsh_in_ip = ip_protocols + 145,

    any_ip = 0x20000,  // Either version.
    wifi,
};

constexpr layer ip_protocol(std::uint32_t number) noexcept {
    return layer{static_cast<std::uint32_t>(layer::ip_protocols) + number};
}

}  // namespace tutti::flow
