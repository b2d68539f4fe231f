// SPDX-License-Identifier: BSD-3-Clause
#include <algorithm>
#include <random>
#include <set>

#include <tutti/flow.hpp>

#include "lib/flow/key.hpp"
#include "lib/flow/rss_rule.hpp"
#include "tests/flow/segments.hpp"
#include "tests/flow/wrappings.hpp"
#include "tests/support/dpdk_test.hpp"

namespace tutti::test {
namespace {

using namespace frames;
using enum flow_scope;

/// Reads the frame from a chain of mbufs, each with `step` bytes of it.
packet_flow read(bytes frame, flow_scope scope = inner, std::size_t step = 2048) {
    std::vector<rte_mbuf> chain(frame.size() / step + 1);
    for (std::size_t index = 0; index < chain.size(); ++index) {
        chain[index].buf_addr = frame.data() + index * step;
        chain[index].data_len = std::min(step, frame.size() - index * step);
        chain[index].next = index + 1 < chain.size() ? &chain[index + 1] : nullptr;
    }
    chain[0].pkt_len = frame.size();
    return flow_of(chain.data(), scope);
}

bytes plain(unsigned protocol, const bytes& inside, unsigned fragment = 0) {
    return ethernet({}, 0x0800, ipv4({}, protocol, inside, fragment));
}

template <class Check>
void for_each_frame(Check check) {
    for (const wrapping& outside : wrappings()) {
        for (const segment& inside : segments()) {
            SCOPED_TRACE(std::string{inside.name} + " in " + outside.name);
            check([&](way w) { return outside.wrap(w, inside.type, inside.make(w)); }, outside,
                  inside);
        }
    }
}

TEST(flow_key, is_the_innermost_five_tuple_in_both_directions) {
    for_each_frame([](auto make, const wrapping& outside, const segment& inside) {
        const bytes frame = make(way{});
        const packet_flow there = read(frame);
        const packet_flow back = read(make(way{}.back()));
        const unsigned last = inside.type == 0x0800 ? 3 : 15;
        EXPECT_EQ(there.key.address_bytes, last + 1);
        EXPECT_EQ(there.key.protocol, 6);
        for (const unsigned end : {0, 1}) {
            EXPECT_EQ(there.key.ends[end].address[last], 1 + end);
            EXPECT_EQ(there.key.ends[end].port, 1001 + end);
        }
        EXPECT_EQ(there.tunnels, outside.tunnels);
        EXPECT_TRUE(frame.substr(there.network_at).starts_with(inside.make({})));
        EXPECT_EQ(frame.substr(there.transport_at, 20), tcp({}));
        EXPECT_EQ(back.key, there.key);
        EXPECT_EQ(back.hash, there.hash);
        EXPECT_EQ(there.hash, read(ethernet({}, inside.type,
                                            inside.type == 0x0800 ? ipv4({}, 6, tcp({}))
                                                                  : ipv6({}, 6, tcp({}))))
                                  .hash);
        EXPECT_EQ(there.sender, 0);
        EXPECT_EQ(back.sender, 1);
        EXPECT_NE(read(make(way{.to = 3})).hash, there.hash);
    });
}

TEST(flow_key, does_not_depend_on_how_a_packet_is_chained) {
    for_each_frame([](auto make, const auto&... /*names*/) {
        for (const std::size_t step : {1, 13, 64}) {
            EXPECT_EQ(read(make(way{}), inner, step).key, read(make(way{})).key) << step;
        }
    });
}

TEST(flow_key, outer_stops_at_the_tunnel_and_hosts_leaves_out_the_ports) {
    const bytes frame = vxlan({}, plain(6, tcp({})));
    const packet_flow tunnel = read(frame, outer);
    EXPECT_EQ(tunnel.key.ends[1].address[3], 102);
    EXPECT_EQ(tunnel.key.ends[1].port, 4789);
    EXPECT_EQ(tunnel.key.protocol, 17);
    EXPECT_EQ(tunnel.tunnels, 0);
    EXPECT_EQ(read(frame, hosts).key, read(plain(17, udp(5, 6, "")), hosts).key);
    EXPECT_EQ(read(frame, hosts).hash, read(plain(1, "ping"), hosts).hash);
    EXPECT_NE(read(frame, hosts).key, read(vxlan({}, ""), hosts).key);
}

TEST(flow_key, a_short_frame_falls_back_to_its_last_whole_header) {
    const bytes frame = vxlan({}, plain(6, tcp({})));
    std::vector<std::size_t> changes;
    for (std::size_t length = 1; length <= frame.size(); ++length) {
        if (read(frame.substr(0, length)).key != read(frame.substr(0, length - 1)).key) {
            changes.push_back(length);
        }
    }
    EXPECT_EQ(changes, (std::vector<std::size_t>{14, 34, 42, 84, 104}));
    EXPECT_EQ(read(frame.substr(0, 13)).key, flow_key{});
    EXPECT_EQ(read(frame.substr(0, 33)).key,
              read(ethernet(way{}.outside().back(), 0x0806, "arp")).key);
}

TEST(flow_key, a_malformed_header_is_not_entered) {
    const bytes frame = vxlan({}, plain(6, tcp({})));
    const auto with = [&](std::size_t at, unsigned value) {
        return read(bytes{frame}.replace(at, 1, u8(value)));
    };
    EXPECT_EQ(with(14, 0x65).key.address_bytes, 6) << "another version";
    EXPECT_EQ(with(14, 0x44).key.address_bytes, 6) << "a header under 20 bytes";
    EXPECT_EQ(with(17, 19).key.address_bytes, 6) << "a datagram shorter than its header";
    EXPECT_EQ(with(42, 0).key, read(frame, outer).key) << "VXLAN without its flag";
    EXPECT_EQ(with(17, 0).key, read(frame).key) << "no length, as after segmentation offload";
    EXPECT_EQ(read(plain(6, "") + tcp({})).transport_at, 0) << "padding";
    const bytes packet = ipv4({}, 6, tcp({}));
    for (const bytes& gtp : {u16(0x3001) + zeros(6), u16(0x48ff) + zeros(6),
                             u16(0x34ff) + zeros(9) + u8(0x85) + zeros(4)}) {
        EXPECT_EQ(read(over_udp({}, 2152, gtp + packet)).tunnels, 0);
    }
    EXPECT_EQ(read(over_ip({}, 47, u16(1) + u16(0x0800) + packet)).tunnels, 0) << "GRE version 1";
}

TEST(flow_key, a_client_whose_port_is_a_tunnels_keeps_one_key) {
    std::mt19937 random{1};  // NOLINT(bugprone-random-generator-seed): the same frames each time.
    const bytes question = "\3www\7example\3com" + u8(0) + u16(1) + u16(1);
    for (const flow::udp_tunnel& clash : flow::udp_tunnels) {
        const flow_key key = read(plain(17, udp(clash.port, 53, ""))).key;
        unsigned split = 0;
        const auto exchange = [&](const bytes& payload) {
            split += read(plain(17, udp(clash.port, 53, payload))).key != key;
            split +=
                read(ethernet({}, 0x0800, ipv4(way{}.back(), 17, udp(53, clash.port, payload))))
                    .key != key;
        };
        for (unsigned id = 0; id < 65536; id += 4) {
            exchange(u16(id) + u16(0x0100) + u16(1) + zeros(6) + question);
            exchange(u16(id) + u16(0x8180) + u16(1) + u16(1) + zeros(4) + question + u16(0xc00c) +
                     zeros(14));
            bytes encrypted(120, '\0');
            std::ranges::generate(encrypted, std::ref(random));
            exchange(encrypted);
        }
        EXPECT_EQ(split, 0U) << clash.port;
    }
}

TEST(flow_key, a_guess_needs_a_right_length_or_checksum) {
    const bytes packet = ipv4({}, 6, tcp({}));
    const bytes summed = bytes{packet}.replace(10, 2, u16(0x66c7));
    const auto entered = [](const bytes& inside) {
        return read(vxlan({}, ethernet({}, 0x0800, inside))).tunnels == 1;
    };
    EXPECT_TRUE(entered(packet + zeros(6))) << "padding";
    EXPECT_FALSE(entered(packet + zeros(200)));
    EXPECT_TRUE(entered(summed + zeros(200)));
    EXPECT_FALSE(entered(packet.substr(0, 30)));
    const bytes label = u16(1) + u16(0x140);
    EXPECT_EQ(read(ethernet({}, 0x8847, label + packet + zeros(200))).key.address_bytes, 6);
}

TEST(flow_key, a_tunnelled_frame_that_is_not_ip_goes_by_its_own_addresses) {
    const bytes arp = ethernet({}, 0x0806, u16(1) + u16(0x0800) + u16(0x0604) + zeros(22));
    const bytes lldp = ethernet({}, 0x88cc, zeros(46));
    const bytes spanning_tree = ethernet({}, 38, u16(0x4242) + u8(3) + zeros(43));
    const bytes wire = u16(1) + u16(0x140) + zeros(4);
    for (const bytes& frame : {arp, lldp, spanning_tree}) {
        EXPECT_EQ(read(vxlan({}, frame)).key, read(frame).key);
        EXPECT_EQ(read(ethernet(way{}.outside(), 0x8847, wire + frame)).key, read(frame).key);
    }
    EXPECT_EQ(read(vxlan({}, ethernet({}, 0x1234, zeros(46)))).tunnels, 0);
}

TEST(flow_key, a_mirror_may_cut_its_frames_short) {
    const bytes header = u16(0x1000) + u16(0x88be) + zeros(4) + u16(0x1000) + zeros(6);
    const bytes packet = ipv6({}, 6, tcp({}) + zeros(1000));
    for (const bytes& frame : {vxlan({}, ethernet({}, 0x86dd, packet)),
                               ethernet({}, 0x8847, u16(1) + u16(0x140) + packet)}) {
        EXPECT_EQ(read(over_ip({}, 47, header + frame.substr(0, 128))).key, read(frame).key);
    }
}

/// From host 9 to the packet's sender.
bytes error_about(const bytes& quote, unsigned type, unsigned to = 1) {
    const bytes message = u8(type) + zeros(7) + quote;
    return (quote[0] & 0xf0) == 0x40 ? ethernet({}, 0x0800, ipv4({9, to}, 1, message))
                                     : ethernet({}, 0x86dd, ipv6({9, to}, 58, message));
}

TEST(flow_key, an_icmp_error_goes_as_a_reply_to_what_it_quotes) {
    const bytes v4 = ipv4({}, 6, tcp({}) + zeros(1400));
    const bytes v6 = ipv6({}, 6, tcp({}) + zeros(1400));
    const bytes frame4 = ethernet({}, 0x0800, v4);
    const bytes frame6 = ethernet({}, 0x86dd, v6);
    const bytes tunnelled = vxlan({}, frame4);
    for (const auto& [error, about] :
         {std::pair{error_about(v4.substr(0, 28), 3), frame4},
          {error_about(v4.substr(0, 548), 11), frame4},
          {error_about(cut_up(v4, 5, 800)[0].substr(0, 28), 11), frame4},
          {vxlan({}, error_about(v4.substr(0, 28), 3)), frame4},
          {error_about(tunnelled.substr(14, 548), 3, 101), tunnelled},
          {error_about(v6.substr(0, 1232), 2), frame6},
          {error_about(cut_up(v6, 5, 800)[0], 3), frame6}}) {
        for (const flow_scope scope : {inner, hosts}) {
            EXPECT_EQ(read(error, scope).key, read(about, scope).key);
            EXPECT_EQ(read(error, scope).hash, read(about, scope).hash);
        }
        const packet_flow found = read(error);
        EXPECT_TRUE(found.quoted && !found.fragment);
        EXPECT_EQ(found.sender, 1);
        EXPECT_EQ(found.transport_at, 0);
    }
    EXPECT_EQ(read(error_about(v4, 8)).key.protocol, 1) << "an echo";
    EXPECT_EQ(read(error_about(v6, 128)).key.protocol, 58) << "an echo";
    EXPECT_EQ(read(error_about(v4, 3, 5)).key.protocol, 1) << "sent to another host";
    EXPECT_FALSE(read(error_about(u8(0x41) + v4.substr(1), 3)).quoted) << "malformed";
}

TEST(flow_key, every_fragment_of_a_datagram_has_one_key_without_ports) {
    const auto fragment6 = [](unsigned field, const bytes& inside) {
        return ethernet({}, 0x86dd, ipv6({}, 44, u16(17 << 8) + u16(field) + zeros(4) + inside));
    };
    const bytes first = udp(5, 4789, u8(8) + zeros(7) + plain(6, tcp({})));
    for (const auto& [head, tail] : {std::pair{plain(17, first, 0x2000), plain(17, "the rest", 9)},
                                     {fragment6(1, first), fragment6(72, "the rest")}}) {
        EXPECT_TRUE(read(head).fragment && read(tail).fragment);
        EXPECT_EQ(read(head).key, read(tail).key);
        EXPECT_EQ(read(head).key.protocol, 17);
        EXPECT_EQ(read(head).key.ends[1].port, 0);
    }
    EXPECT_EQ(read(plain(17, "the rest", 9), hosts).key, read(plain(6, tcp({})), hosts).key);
}

TEST(flow_key, esp_goes_by_its_hosts_whatever_its_spi) {
    const packet_flow there = read(plain(50, "spi1" + zeros(30)));
    EXPECT_EQ(there.key, read(ethernet({}, 0x0800, ipv4(way{}.back(), 50, "spi2" + zeros(9)))).key);
    EXPECT_EQ(there.key.protocol, 50);
}

TEST(flow_key, goes_no_deeper_than_its_limits) {
    bytes frame = plain(6, tcp({}));
    for (unsigned depth = 1; depth <= max_tunnels + 2; ++depth) {
        frame = vxlan({}, frame);
        EXPECT_EQ(read(frame).tunnels, std::min(depth, max_tunnels));
        EXPECT_EQ(read(frame).key.protocol, depth <= max_tunnels ? 6 : 17);
    }
    frame = plain(6, tcp({}));
    while (frame.size() <= max_header_bytes) {
        ASSERT_NE(read(frame).transport_at, 0);
        frame.insert(12, u16(0x8100) + u16(1));
    }
    EXPECT_EQ(read(frame).transport_at, 0);
}

/// Neighbouring ports and hosts, and flows whose ends swap ports, are what weak hashes confuse.
TEST(flow_key, hashes_spread_evenly_over_any_count_of_shards) {
    std::set<std::uint32_t> hashes;
    for (unsigned n = 0; n < 16384; ++n) {
        const way w{.to = 2 + n / 4096};
        hashes.insert(read(ethernet(w, 0x0800, ipv4(w, 17, udp(n % 64, n / 64 % 64, "")))).hash);
    }
    EXPECT_GE(hashes.size(), 16383U);
    for (const unsigned shards : {2, 3, 16}) {
        for (unsigned shard = 0; shard < shards; ++shard) {
            EXPECT_NEAR(std::ranges::count(hashes, shard, [&](auto hash) { return hash % shards; }),
                        16384.0 / shards, 0.12 * 16384 / shards);
        }
    }
}

TEST(rss_hash, follows_direction_but_not_tags_or_what_a_tunnel_carries) {
    const auto hash = [](const bytes& frame) {
        return flow::rss_tuple(view(frame)).one_way_hash();
    };
    const bytes frame = plain(6, tcp({}));
    EXPECT_NE(hash(frame), hash(ethernet({}, 0x0800, ipv4(way{}.back(), 6, tcp(way{}.back())))));
    EXPECT_NE(hash(frame), hash(plain(6, tcp({.to = 3}))));
    EXPECT_EQ(hash(frame), hash(bytes{frame}.insert(12, u16(0x8100) + u16(1))));
    EXPECT_EQ(hash(vxlan({}, frame)), hash(vxlan({}, plain(1, "ping"))));
}

TEST(rule_for_rss, keeps_together_what_the_nic_would) {
    const auto together = [](std::uint64_t rss_hf, const bytes& one, const bytes& other) {
        rte_eth_conf conf{};
        conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
        conf.rx_adv_conf.rss_conf.rss_hf = rss_hf;
        const flow::key_rule rule = flow::rule_for_rss(conf);
        const auto hash = [&](const bytes& frame) {
            return flow::tuple{view(frame).data(), flow::dissect(view(frame), {rule.tunnels}), rule}
                .hash();
        };
        return hash(one) == hash(other);
    };
    const std::array udp4{plain(17, udp(1, 2, "")), plain(17, udp(1, 3, ""))};
    const std::array tcp4{plain(6, tcp({})), plain(6, tcp({.to = 3}))};
    const auto udp6 = [](unsigned port) {
        return ethernet({}, 0x86dd, ipv6({}, 17, udp(1, port, "")));
    };
    const bytes elsewhere = ethernet({}, 0x0800, ipv4({.to = 3}, 6, tcp({})));
    constexpr std::uint64_t ip = RTE_ETH_RSS_IP;
    EXPECT_FALSE(together(0, udp4[0], udp4[1]));
    EXPECT_TRUE(together(ip, udp4[0], tcp4[1]));
    EXPECT_FALSE(together(ip, tcp4[0], elsewhere));
    EXPECT_FALSE(together(ip | RTE_ETH_RSS_UDP, udp4[0], udp4[1]));
    EXPECT_FALSE(together(ip | RTE_ETH_RSS_UDP, udp6(2), udp6(3)));
    EXPECT_TRUE(together(ip | RTE_ETH_RSS_UDP, tcp4[0], tcp4[1]));
    EXPECT_TRUE(together(ip | RTE_ETH_RSS_NONFRAG_IPV4_UDP, udp6(2), udp6(3)));
    EXPECT_TRUE(together(ip | RTE_ETH_RSS_L3_SRC_ONLY, udp4[0], elsewhere));
    EXPECT_FALSE(together(ip | RTE_ETH_RSS_L3_DST_ONLY, udp4[0], elsewhere));
    EXPECT_FALSE(together(ip, vxlan({}, tcp4[0]), vxlan({}, elsewhere)));
    EXPECT_TRUE(
        together(ip | RTE_ETH_RSS_LEVEL_OUTERMOST, vxlan({}, tcp4[0]), vxlan({}, elsewhere)));
}

TEST(flow_scope, is_found_by_its_name) {
    EXPECT_EQ(flow_scope_named("hosts"), hosts);
    EXPECT_EQ(refusal_of([] { flow_scope_named("all"); }),
              "'all' is not a flow key; use inner, outer or hosts");
}

}  // namespace
}  // namespace tutti::test
