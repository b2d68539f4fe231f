// SPDX-License-Identifier: BSD-3-Clause
// The same descriptors go to the stock PMD's receive and to Tutti's, in each instruction set.
#include <random>

#include "apps/check/compare.hpp"
#include "drivers/intel/formats.hpp"
#include "tests/nic/plain_port.hpp"

namespace tutti::test {
namespace {

using emulated::descriptor;
using mbufs = std::vector<rte_mbuf>;

constexpr std::uint64_t all_offloads =
    RTE_ETH_RX_OFFLOAD_CHECKSUM | RTE_ETH_RX_OFFLOAD_RSS_HASH | RTE_ETH_RX_OFFLOAD_VLAN_STRIP;

class Differential : public testing::TestWithParam<std::string_view> {
protected:
    /// Random bits, but for those that make Tutti drop the frame. Most have no bit that leaves the
    /// fast path, or no claim would stay on it.
    std::vector<descriptor> random_bits(std::size_t count) {
        const std::string_view name = GetParam() == "iavf"        ? "i40e"
                                      : GetParam() == "iavf_flex" ? "ice"
                                                                  : GetParam();
        const intel::format& f = **std::ranges::find(intel::formats, name, &intel::format::name);
        intel::pattern deliverable;
        deliverable.require(f.last, 1);
        deliverable.require(f.profile, f.known_profile);
        for (const intel::field bits : {f.frame_errors[0], f.frame_errors[1], f.oversize}) {
            deliverable.require(bits, 0);
        }
        if (GetParam() == "iavf") {  // Its PMD does not read these, as docs/intel.md says.
            deliverable.require(f.second_tagged, 0);
            deliverable.require(f.outer_ip_error, 0);
        }
        std::vector<descriptor> all(count);
        for (std::size_t i = 0; i < count; ++i) {
            intel::pattern fixed = i / 1000 % 2 == 0 ? usual(f) : deliverable;
            if (f.type.exists() &&
                i / 2000 % 2 == 0) {  // AVX-512 looks up small types its own way.
                fixed.require({f.type.first + 7, f.type.width - 7}, 0);
            }
            for (std::size_t w = 0; w < all[i].size(); ++w) {
                all[i][w] = (random() & ~fixed.mask[w]) | fixed.value[w];
            }
        }
        return all;
    }

    /// What a NIC writes for IP traffic.
    std::vector<descriptor> traffic(std::size_t count) {
        std::vector<descriptor> all(count);
        std::ranges::generate(all, [&] {
            emulated::findings found{.headers = static_cast<emulated::protocols>(1 + random() % 3),
                                     .bad_l4 = random() % 8 == 0};
            if (GetParam() != "ice") {  // Without a DDP package it has no RSS.
                found.rss_hash = random();
            }
            if (random() % 2 == 0) {
                found.tag = random();
            }
            return emulated::find(GetParam()).kind.descriptors.write(60 + random() % 1455, found);
        });
        return all;
    }

    /// `bits` limits the receiver's vectors. Groups of all sizes arrive, and so meet every offset.
    mbufs received(const std::vector<descriptor>& written, bool native, std::uint16_t bits,
                   std::uint64_t offloads) {
        // ice's scalar receive adds its flags to those that the mbuf had.
        const auto clear = [](rte_mempool*, void*, void* object, unsigned) {
            static_cast<rte_mbuf*>(object)->ol_flags = 0;
        };
        rte_mempool_obj_iter(pool.get(), clear, nullptr);
        const simd_limit limit{bits};
        // In DPDK 25.11.0, iavf's SSE receive arms 64 slots once it has this many free.
        const std::uint16_t threshold = GetParam().starts_with("iavf") ? 64 : 0;
        plain_port port{GetParam(),
                        pool.get(),
                        {.slots = 256, .offloads = offloads, .free_threshold = threshold}};
        std::optional queue = native ? std::optional{port.native()} : std::nullopt;
        mbufs all;
        std::array<rte_mbuf*, 64> room{};
        const auto receive = [&] {
            // Tutti has code of its own for a request of 32.
            return queue ? queue->receive(std::span{room}.first(all.size() % 2 == 0 ? 32 : 64))
                               .packets
                         : std::span{room}.first(rte_eth_rx_burst(port.id, 0, room.data(), 64));
        };
        for (std::size_t next = 0, group = 1; next < written.size(); group = group % 67 + 1) {
            for (const std::size_t end = std::min(next + group, written.size()); next < end;) {
                EXPECT_TRUE(port.nic.receive_raw(written[next++]));
            }
            for (std::span<rte_mbuf*> got; !(got = receive()).empty(); free_all(got)) {
                for (rte_mbuf* packet : got) {
                    all.push_back(*packet);
                    packet->ol_flags = 0;
                }
            }
        }
        return all;
    }

    static void expect_equal(const std::vector<descriptor>& written, const mbufs& pmd,
                             const mbufs& ours) {
        ASSERT_EQ(pmd.size(), written.size());
        ASSERT_EQ(ours.size(), written.size());
        const auto constants = [](const rte_mbuf& m) {
            return std::tuple{m.data_off, rte_mbuf_refcnt_read(&m), m.nb_segs, m.port, m.next};
        };
        for (std::size_t i = 0, shown = 0; i < written.size() && shown < 2; ++i) {
            ASSERT_EQ(constants(ours[i]), constants(pmd[i]));
            if (const std::string found = check::differences(pmd[i], ours[i]); !found.empty()) {
                ADD_FAILURE() << found << std::hex << ", for " << written[i][0] << ' '
                              << written[i][1] << ' ' << written[i][2] << ' ' << written[i][3];
                ++shown;
            }
        }
    }

    checked_pool pool{{.buffers = 1023}};
    std::mt19937_64 random{12};  // NOLINT(bugprone-random-generator-seed): a failure must recur.
};

TEST_P(Differential, AnyBitsGiveWhatThePmdsScalarReceiveGives) {
    const std::vector<descriptor> written = random_bits(20'000);
    for (const std::uint64_t offloads : {all_offloads, std::uint64_t{0}}) {
        const mbufs by_pmd = received(written, false, 64, offloads);
        for (const std::uint16_t bits : {64, 128, 256, 512}) {
            SCOPED_TRACE(testing::Message() << bits << " bits, offloads " << offloads);
            ASSERT_NO_FATAL_FAILURE(
                expect_equal(written, by_pmd, received(written, true, bits, offloads)));
        }
    }
}

TEST_P(Differential, TrafficGivesWhatThePmdsVectorPathsGive) {
    const std::vector<descriptor> written = traffic(3'000);
    const mbufs ours = received(written, true, 512, all_offloads);
    for (const std::uint16_t bits : {128, 256, 512}) {
        SCOPED_TRACE(testing::Message() << bits << " bits");
        expect_equal(written, received(written, false, bits, all_offloads), ours);
    }
}

INSTANTIATE_TEST_SUITE_P(All, Differential, testing::ValuesIn(emulated::kinds), kind_name);

TEST(Differences, NameEachFieldThatTheFlagsMakeValid) {
    rte_mbuf pmd{};
    rte_mbuf ours{};
    pmd.hash.rss = pmd.vlan_tci = pmd.vlan_tci_outer = 7;
    EXPECT_EQ(check::differences(pmd, ours), "");
    ours.ol_flags = pmd.ol_flags = RTE_MBUF_F_RX_RSS_HASH | RTE_MBUF_F_RX_VLAN | RTE_MBUF_F_RX_QINQ;
    pmd.pkt_len = pmd.packet_type = 1;
    EXPECT_EQ(check::differences(pmd, ours),
              "pkt_len: PMD 0x1, Tutti 0; packet_type: PMD 0x1, Tutti 0; hash.rss: PMD 0x7, Tutti "
              "0; vlan_tci: PMD 0x7, Tutti 0; vlan_tci_outer: PMD 0x7, Tutti 0");
}

}  // namespace
}  // namespace tutti::test
