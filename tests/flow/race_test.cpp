// SPDX-License-Identifier: BSD-3-Clause
// Whole teams, with lib/flow and this handler built under ThreadSanitizer.
#include <tutti/replay.hpp>

#include "tests/flow/flow_roll.hpp"
#include "tests/flow/scripted_source.hpp"

namespace tutti::test {
namespace {

constexpr unsigned flows = 200;
constexpr std::uint64_t packets = 8'000;  // From each source.

void expect_no_race(shard_mode mode, unsigned threads) {
    const checked_pool pool{{.buffers = 3 * packets, .threads = threads}};
    const auto source = [&] {
        device made = open_synth({.pattern = arrivals::constant, .flows = flows},
                                 {.pool = pool.get(), .saturate = true, .count = packets});
        made.start();
        return made;
    };
    std::array sources{source(), source()};
    team all{{.sources = {sources[0].rx_queues().data(), sources[1].rx_queues().data()},
              .threads = threads,
              .poll = {.policy = poll_policy::busy},
              .by_flow = shard_options{.mode = mode, .depth = 256},
              .tick = std::chrono::microseconds{200}}};
    flow_roll roll{all.shards(), flows, 2};
    // No mbuf is used twice, because the sanitizer cannot see how DPDK's pool hands one over.
    std::vector<std::vector<rte_mbuf*>> kept(all.shards());
    all.launch([&](worker& self) {
        while (const burst got = self.receive()) {
            roll.enter(got);
            kept[got.shard].insert(kept[got.shard].end(), got.packets.begin(), got.packets.end());
        }
    });
    std::ranges::for_each(kept, free_all);
    EXPECT_EQ(roll.faults(packets), "") << threads << " threads";
}

TEST(shards_under_tsan, state_by_shard_needs_no_lock_on_1_to_8_threads) {
    for (unsigned threads = 1; threads <= 8; ++threads) {
        expect_no_race(shard_mode::balanced, threads);
        expect_no_race(shard_mode::pinned, threads);
    }
}

TEST(shards_under_tsan, fragments_are_held_and_let_go_by_any_thread) {
    for (unsigned threads = 2; threads <= 5; ++threads) {
        const checked_pool pool{{.buffers = 3 * packets, .threads = threads}};
        expect_fragments_with_their_flows(pool.get(), {.depth = 256}, threads);
    }
}

}  // namespace
}  // namespace tutti::test
