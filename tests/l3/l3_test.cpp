// SPDX-License-Identifier: BSD-3-Clause
// The parts of --mode l3: the route file, the table and the edit of each packet.
#include <map>
#include <random>

#include "apps/fwd/l3/router.hpp"
#include "tests/support/dpdk_test.hpp"

namespace tutti::fwd::l3 {
namespace {

using namespace std::literals;
using bytes = std::vector<std::uint8_t>;

std::vector<route> parsed(std::string_view text) {
    route_list list;
    list.parse(text, "r.cfg");
    return list.routes;
}

std::string utf16(std::string_view text, bool big_endian) {
    std::string wide = big_endian ? "\xfe\xff" : "\xff\xfe";
    for (const char c : text) {
        wide += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
    }
    return wide;
}

TEST(RouteFile, ReadsHoweverItWasSaved) {
    const std::vector<route> clean{{{198, 18, 1}, false, 24, 3},
                                   {{0x20, 0x01, 0x0d, 0xb8}, true, 32, 16}};
    for (const std::string& text : {
             "R198.18.1.0/24 3\nR2001:db8::/32 16\n"s,
             "R198.18.1.0/24 3\r\nR2001:db8::/32 16\r\n"s,
             "R198.18.1.0/24 3\rR2001:db8::/32 16"s,
             "\xef\xbb\xbfR198.18.1.0/24 3\n\xef\xbb\xbfR2001:db8::/32 16\n"s,
             "\n# caf\xe9\n \t\nR198.18.1.0/24 3 # R1/1 1\n  # R2\nR2001:db8::/32 16#\n\n"s,
             "  R 198.18.1.0 / 24\t\t3  \n\tR2001:db8::/32\xc2\xa0 16\n"s,
             "R198.18.1.77/0x18 03\nR2001:0DB8:0000:0000:0000:0000:0000:0001/32 0x10\n"s,
             utf16("R198.18.1.0/24 3\r\nR2001:db8::/32 16\r\n", false),
             utf16("R198.18.1.0/24 3\nR2001:db8::/32 16\n", true),
             utf16("R198.18.1.0/24 3\nR2001:db8::/32 16\n", false) + "\n",
             // A comment with a character that has a newline's byte, and half a surrogate pair.
             utf16("R198.18.1.0/24 3 #", false) + "\x0a\x4e\x3d\xd8" +
                 utf16("\nR2001:db8::/32 16", false).substr(2),
             "R198.18.1.0/24 3 # \xf0\x9f\nR2001:db8::/32 16 # \0\xe9"s,
         }) {
        EXPECT_EQ(parsed(text), clean) << text;
    }
}

TEST(RouteFile, RefusesABadLineByItsNumber) {
    const std::map<std::string, std::string> faults{
        {"10.0.0.0/8 1", "'10.0.0.0/8 1' is not R, a prefix"},
        {"R10.0.0.0 1", "'R10.0.0.0 1' is not R, a prefix"},
        {"R10.0.0.0/8", "'R10.0.0.0/8' is not R, a prefix"},
        {"R10.0.0/8 1", "'10.0.0' is not an IPv4 or IPv6 address"},
        {"R10.0.0.256/8 1", "'10.0.0.256' is not an IPv4"},
        {"R1::2::3/8 1", "'1::2::3' is not an IPv4"},
        {"R10.0.0.0\0x/8 1"s, "'R10.0.0.0\\x00x/8 1' has a NUL byte"},
        {"R10.0.0.0/33 1", "prefix length '33' is not a whole number from 0 to 32"},
        {"R::/129 1", "prefix length '129' is not a whole number from 0 to 128"},
        {"R10.0.0.0/8 256", "port '256' is not a whole number from 0 to 255"},
        {"R10.0.0.0/8 -1", "port '-1' is not"},
        {"R10.0.0.0/8 0x", "port '0x' is not"},
        {"R10.0.0.0/8 4294967297", "port '4294967297' is not"},
        {"R10.0.0.0/8 1 2", "port '1 2' is not"},
        {"R10.0.0.0/8 010", "port '010' would be octal"},
    };
    for (const auto& [line, reason] : faults) {
        const std::string text = "# routes\r\n\r\nR0.0.0.0/0 0\r\n" + line + "\r\nR::/0 0\r\n";
        const std::string refusal = test::refusal_of([&] { parsed(text); });
        EXPECT_TRUE(refusal.starts_with("--routes 'r.cfg', line 4: " + reason)) << refusal;
    }
}

TEST(RouteFile, RefusesWhatHoldsNoRoutes) {
    EXPECT_TRUE(
        test::refusal_of([] { parsed("# none\n"); }).starts_with("--routes 'r.cfg' has no"));
    EXPECT_LT(test::refusal_of([] { parsed(std::string(100'000, 'x')); }).size(), 200U);
    for (const auto& [path, reason] : {std::pair{"/nonexistent", "No such file"},
                                       {"/", "Is a directory"},
                                       {"/dev/zero", "longer than the limit"}}) {
        const std::string refusal = test::refusal_of([file = path] { route_list{}.read(file); });
        EXPECT_NE(refusal.find(reason), std::string::npos) << refusal;
    }
}

bool covers(const route& r, const ipv6_address& address) {
    for (unsigned bit = 0; bit < r.depth; ++bit) {
        if (((r.prefix[bit / 8] ^ address[bit / 8]) << bit % 8 & 0x80U) != 0) {
            return false;
        }
    }
    return true;
}

std::uint64_t by_search(const std::vector<route>& routes, bool ipv6, const ipv6_address& address) {
    const route* best = nullptr;
    for (const route& r : routes) {
        if (r.is_ipv6 == ipv6 && covers(r, address) && (!best || r.depth >= best->depth)) {
            best = &r;
        }
    }
    return best ? best->port : route_table::no_route;
}

std::uint64_t by_table(const route_table& table, bool ipv6, ipv6_address address) {
    std::uint64_t port = 0;
    std::uint32_t ipv4 = address[0] << 24U | address[1] << 16U | address[2] << 8U | address[3];
    ipv6 ? table.look_up({&address, 1}, &port) : table.look_up({&ipv4, 1}, &port);
    return port;
}

TEST(RouteTable, AgreesWithALinearSearch) {
    for (unsigned seed = 0; seed < 12; ++seed) {
        std::mt19937 random{seed};
        // Few values for each byte, so that routes nest, touch, and reach the ends of the space.
        const auto any_address = [&] {
            ipv6_address address;
            const std::uint8_t usual = random() % 2 == 0 ? 0 : 0xff;
            std::ranges::generate(address, [&] {
                return random() % 6 != 0 ? usual : std::array{0, 1, 0x7f, 0x80, 0xff}[random() % 5];
            });
            return address;
        };
        std::vector<route> routes(seed < 2 ? 3000 * seed + 1 : 10 * seed);
        for (route& r : routes) {
            r = {any_address(), random() % 4 != 0};
            r.depth = seed % 3 == 0 ? random() % 33 : 1 + random() % (r.is_ipv6 ? 128 : 32);
            r.port = random() % 2 == 0 ? random() % 3 : random();
        }
        const route_table table{routes, -1};
        for (int probe = 0; probe < 2000; ++probe) {
            const route& near = routes[random() % routes.size()];
            const ipv6_address address = probe % 2 == 0 ? any_address() : near.prefix;
            ASSERT_EQ(by_table(table, near.is_ipv6, address),
                      by_search(routes, near.is_ipv6, address))
                << "seed " << seed << ", " << testing::PrintToString(address);
        }
    }
}

/// By the definition: the complement of the sum of all else.
void set_checksum(bytes& frame, std::size_t ip = 14) {
    frame[ip + 10] = frame[ip + 11] = 0;
    unsigned sum = 0;
    for (std::size_t at = ip; at < ip + 4 * (frame[ip] & 0xfU); at += 2) {
        sum += frame[at] << 8U | frame[at + 1];
        sum = (sum & 0xffffU) + (sum >> 16U);
    }
    frame[ip + 10] = ~sum >> 8U;
    frame[ip + 11] = ~sum;
}

/// A frame of 80 bytes with these changed, to 10.0.0.1 or to 2001::.
bytes frame_of(int version, const std::map<std::size_t, std::uint8_t>& changes = {}) {
    using layout = std::map<std::size_t, std::uint8_t>;
    const layout ipv4{{12, 0x08}, {14, 0x45}, {17, 66}, {22, 64}, {30, 10}, {33, 1}};
    const layout ipv6{{12, 0x86}, {13, 0xdd}, {14, 0x60}, {19, 26}, {21, 64}, {38, 0x20}, {39, 1}};
    bytes frame(80);
    for (const layout& part : {version == 4 ? ipv4 : ipv6, changes}) {
        for (const auto& [at, value] : part) {
            frame[at] = value;
        }
    }
    if (version == 4 && !changes.contains(24)) {
        set_checksum(frame);
    }
    return frame;
}

class Router : public testing::Test {
protected:
    static std::array<next_hop, max_ports> hops() {
        std::array<next_hop, max_ports> all;
        all[1] = {{1, 1, 1, 1, 1, 1}, {2, 2, 2, 2, 2, 2}};
        return all;
    }

    /// The frames that leave, each with its port.
    std::vector<std::pair<int, bytes>> forward(const std::vector<bytes>& frames) {
        std::vector<rte_mbuf*> packets;
        for (const bytes& frame : frames) {
            packets.push_back(rte_pktmbuf_alloc(pool.get()));
            std::ranges::copy(frame, rte_pktmbuf_append(packets.back(), frame.size()));
        }
        std::vector<std::pair<int, bytes>> sent;
        for (const rte_mbuf* p : std::span{packets}.first(routing.forward(packets, dropped))) {
            const auto* data = rte_pktmbuf_mtod(p, const std::uint8_t*);
            sent.emplace_back(p->port, bytes(data, data + p->data_len));
        }
        test::free_all(packets);
        return sent;
    }

    /// Why a frame is dropped.
    std::string fate(const bytes& frame) {
        const auto count = [&](std::size_t cause) { return dropped[cause].load(); };
        const std::array before{count(0), count(1), count(2), count(3), count(4)};
        std::string causes = forward({frame}).empty() ? "" : "forwarded";
        for (std::size_t cause = 0; cause < before.size(); ++cause) {
            causes += count(cause) == before[cause] + 1 ? drop_names[cause] : "";
        }
        return causes;
    }

    static bytes addressed(bytes frame) {
        std::fill_n(std::fill_n(frame.begin(), 6, 1), 6, 2);
        return frame;
    }

    test::checked_pool pool{{.buffers = 1023}};
    const router routing{parsed("R10.0.0.0/8 1\nR10.2.0.0/16 2\nR2001::/16 1"), hops(), -1};
    drop_counts dropped;
};

TEST_F(Router, RewritesAMixedBurstInOrder) {
    const auto sent = forward({frame_of(4, {{30, 11}}), frame_of(6), frame_of(4, {{31, 2}}),
                               frame_of(6, {{39, 2}}), frame_of(4, {{13, 6}}),
                               frame_of(4, {{22, 2}}), frame_of(4, {{14, 0x47}, {35, 9}})});
    EXPECT_EQ(sent, (decltype(sent){{1, addressed(frame_of(6, {{21, 63}}))},
                                    {2, frame_of(4, {{31, 2}, {22, 63}})},
                                    {1, addressed(frame_of(4, {{22, 1}}))},
                                    {1, addressed(frame_of(4, {{14, 0x47}, {35, 9}, {22, 63}}))}}));
}

TEST_F(Router, UpdatesEveryChecksumAsRecomputingWould) {
    bytes in = frame_of(4);
    bytes out = addressed(frame_of(4, {{22, 63}}));
    for (unsigned id = 0; id <= 0xffff; ++id) {
        for (bytes* frame : {&in, &out}) {
            (*frame)[18] = id >> 8U;
            (*frame)[19] = id;
            set_checksum(*frame);
        }
        ASSERT_EQ(forward({in}).at(0).second, out);
    }
}

TEST_F(Router, RoutesPastVlanTagsAndKeepsThem) {
    const auto tagged = [](bytes frame) {
        frame.insert(frame.begin() + 12, {0x88, 0xa8, 0, 5, 0x81, 0, 0, 6});
        return frame;
    };
    EXPECT_EQ(forward({tagged(frame_of(4))}).at(0).second,
              tagged(addressed(frame_of(4, {{22, 63}}))));
}

TEST_F(Router, CountsEachDropUnderItsCause) {
    EXPECT_EQ(fate(frame_of(4, {{13, 6}})), "not_ip");
    EXPECT_EQ(fate(frame_of(4, {{14, 0x65}})), "bad_header");
    EXPECT_EQ(fate(frame_of(4, {{14, 0x44}})), "bad_header");
    EXPECT_EQ(fate(frame_of(4, {{17, 19}})), "bad_header");
    EXPECT_EQ(fate(frame_of(4, {{17, 67}})), "bad_header");
    EXPECT_EQ(fate(frame_of(4, {{17, 20}})), "forwarded") << "padding is no fault";
    EXPECT_EQ(fate(frame_of(6, {{14, 0x40}})), "bad_header");
    EXPECT_EQ(fate(frame_of(6, {{19, 27}})), "bad_header");
    EXPECT_EQ(fate(frame_of(4, {{24, 0}})), "bad_checksum");
    for (const std::uint8_t ttl : {0, 1}) {
        EXPECT_EQ(fate(frame_of(4, {{22, ttl}})), "ttl_expired");
        EXPECT_EQ(fate(frame_of(6, {{21, ttl}})), "ttl_expired");
    }
    EXPECT_EQ(fate(frame_of(4, {{30, 11}})), "no_route");
    EXPECT_EQ(fate(frame_of(6, {{39, 2}})), "no_route");
}

TEST_F(Router, DropsAFrameThatIsCutAnywhere) {
    for (const int version : {4, 6}) {
        for (bytes frame = frame_of(version); !frame.empty();) {
            frame.pop_back();
            EXPECT_EQ(fate(frame), frame.size() < 14 ? "not_ip" : "bad_header");
        }
    }
}

TEST(ForEachPort, KeepsEachPortsOrder) {
    std::vector<rte_mbuf> mbufs(3 * max_burst);
    std::vector<rte_mbuf*> packets;
    std::map<int, std::vector<rte_mbuf*>> expected;
    for (rte_mbuf& mbuf : mbufs) {
        mbuf.port = packets.size() % 5 % 4 * 7 % 3;
        packets.push_back(&mbuf);
        expected[mbuf.port].push_back(&mbuf);
    }
    std::map<int, std::vector<rte_mbuf*>> sent;
    for_each_port(packets, [&](int port, std::span<rte_mbuf*> some) {
        sent[port].insert(sent[port].end(), some.begin(), some.end());
    });
    EXPECT_EQ(sent, expected);
}

}  // namespace
}  // namespace tutti::fwd::l3
