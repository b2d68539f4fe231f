// SPDX-License-Identifier: BSD-3-Clause
// The fragment sorter by itself, on a clock that moves only when told to.
#include <gtest/gtest.h>

#include "tests/flow/fragmented.hpp"
#include "tests/flow/sorting.hpp"

namespace tutti::test {
namespace {

using namespace frames;
using numbers = std::vector<unsigned>;

constexpr std::int64_t hold_ns = sorting::sorter_type::hold_ns;

std::uint32_t hash_of(const bytes& frame) {
    return flow::tuple_of(view(frame), flow_scope::inner).hash();
}

/// Three fragments of a connection between hosts 1 and 2.
struct datagram {
    explicit datagram(unsigned port, unsigned id = 1) {
        const bytes packet = ipv4({}, 6, tcp({.from = port}) + zeros(300));
        hash = hash_of(ethernet({}, 0x0800, packet));
        for (const bytes& each : cut_up(packet, id, 128)) {
            pieces.push_back(ethernet({}, 0x0800, each));
        }
    }

    std::uint32_t hash;
    std::vector<bytes> pieces;
};

TEST(fragment_sorter, gives_every_order_of_fragments_its_flows_hash_and_keeps_that_order) {
    for (const cutting& each : cuttings()) {
        const std::uint32_t hash = hash_of(each.make(way{}.back(), 0, 0).at(0));
        std::vector<bytes> pieces = each.make({}, 1, 300);
        ASSERT_GE(pieces.size(), 3U);
        std::ranges::sort(pieces);
        do {
            sorting run{8, 16};
            for (const bytes& piece : pieces) {
                run.add(piece);
            }
            ASSERT_EQ(run.order.size(), pieces.size()) << each.name;
            ASSERT_EQ(std::ranges::count(run.added, hash, &sorting::packet::hash), pieces.size())
                << each.name;
            // Cut up twice, a fragment may wait for a first that others do not need.
            ASSERT_TRUE(pieces.size() > 3 || std::ranges::is_sorted(run.order)) << each.name;
        } while (std::ranges::next_permutation(pieces).found);
    }
}

TEST(fragment_sorter, tells_apart_datagrams_that_follow_each_other_with_one_id) {
    sorting run;
    for (unsigned port = 0; port < 8; ++port) {
        datagram next{port};
        std::ranges::rotate(next.pieces, next.pieces.begin() + port % 3);
        for (const bytes& piece : next.pieces) {
            run.add(piece);
        }
        for (unsigned piece = 0; piece < 3; ++piece) {
            EXPECT_EQ(run.added[3 * port + piece].hash, next.hash) << port;
        }
    }
}

TEST(fragment_sorter, does_not_trust_an_old_datagram_that_lost_a_fragment) {
    sorting run;
    run.add(datagram{1}.pieces[0]);
    run.wait(2'000'000'000);
    const datagram next{2};
    const sorting::packet& early = run.add(next.pieces[1]);
    run.add(next.pieces[0]);
    EXPECT_EQ(early.hash, next.hash);
}

TEST(fragment_sorter, sends_a_duplicate_after_its_flow) {
    sorting run;
    const datagram one{1};
    for (const bytes& piece : one.pieces) {
        run.add(piece);
        run.add(piece);
    }
    run.wait(hold_ns);
    EXPECT_EQ(run.order, (numbers{0, 1, 2, 3, 4, 5}));
    EXPECT_EQ(std::ranges::count(run.added, one.hash, &sorting::packet::hash), 6);
}

TEST(fragment_sorter, lets_a_lone_fragment_go_in_time_with_the_hash_of_its_addresses) {
    sorting run;
    const sorting::packet& lone = run.add(lone_fragment(1, 1));
    run.wait(hold_ns - 1);
    EXPECT_EQ(run.order, numbers{});
    run.wait(1);
    EXPECT_EQ(run.order, numbers{0});
    EXPECT_EQ(lone.hash, hash_of(lone_fragment(1, 1)));
}

TEST(fragment_sorter, lets_it_go_on_a_busy_source_but_not_for_a_stall_alone) {
    sorting run;
    run.add(lone_fragment(1, 1));
    run.now += 100 * hold_ns;
    run.sorter.passed(sorting::sorter_type::packets_between_looks, run.now, run.out());
    EXPECT_EQ(run.order, numbers{});
    run.sorter.passed(sorting::sorter_type::packets_between_looks, run.now, run.out());
    EXPECT_EQ(run.order, numbers{0});
}

TEST(fragment_sorter, finds_a_first_fragment_that_another_source_has_had) {
    sorting left;
    sorting right{left.own};
    const datagram one{1};
    const sorting::packet& early = right.add(one.pieces[1]);
    left.add(one.pieces[0]);
    right.wait(1);
    EXPECT_EQ(early.hash, one.hash);
    EXPECT_EQ(right.add(one.pieces[2]).hash, one.hash);
}

TEST(fragment_sorter, keeps_early_fragments_through_one_senders_flood) {
    sorting run;
    auto flood = [&, id = 0U]() mutable {
        for (unsigned count = 0; count < 1001; ++count) {
            run.add(lone_fragment(5, ++id));
            ASSERT_LE(run.sorter.held(), sorting::sorter_type::most_held);
        }
    };
    for (unsigned port = 0; port < 10; ++port) {
        const datagram one{port, port};
        std::vector<const sorting::packet*> added;
        for (const unsigned piece : {2, 1, 0}) {
            flood();
            added.push_back(&run.add(one.pieces[piece]));
        }
        EXPECT_EQ(std::ranges::count(added, one.hash, &sorting::packet::hash), 3);
    }
}

TEST(fragment_sorter, never_holds_a_datagram_in_order_during_a_flood_from_many_senders) {
    sorting run;
    unsigned sender = 10;
    for (unsigned port = 0; port < 50; ++port) {
        const datagram one{port, port};
        for (const bytes& piece : one.pieces) {
            EXPECT_EQ(run.add(piece).hash, one.hash);
            for (unsigned count = 0; count < 100; ++count, ++sender) {
                run.add(lone_fragment(sender, 1));
                run.add(ethernet({}, 0x0800, ipv4({sender, 998}, 17, udp(1, 2, ""), 0x2000)));
            }
        }
    }
}

}  // namespace
}  // namespace tutti::test
