// SPDX-License-Identifier: BSD-3-Clause
// Fragments, through teams that go by flow.
#include "tests/flow/scripted_source.hpp"

namespace tutti::test {
namespace {

using namespace std::chrono_literals;
using namespace frames;

class fragments : public testing::TestWithParam<shard_mode> {
protected:
    rx_queue source(const std::vector<bytes>& script, bool ends) {
        return rx_queue{std::make_shared<scripted_source>(pool.get(), script, ends)};
    }

    checked_pool pool{{.buffers = 12'000, .threads = 8}};
    shard_options by_flow{.mode = GetParam()};
};
INSTANTIATE_TEST_SUITE_P(shards, fragments,
                         testing::Values(shard_mode::balanced, shard_mode::pinned));

TEST_P(fragments, stay_with_their_flows_and_in_order_among_lone_ones) {
    for (unsigned threads = 1; threads <= 6; ++threads) {
        by_flow.depth = threads % 2 == 0 ? 64 : 1024;
        expect_fragments_with_their_flows(pool.get(), by_flow, threads);
    }
}

TEST_P(fragments,
       that_are_lone_come_out_of_a_silent_source_whose_threads_would_sleep_for_a_minute) {
    rx_queue queue = source({lone_fragment(1, 1)}, false);
    team all{{.sources = {&queue},
              .threads = 2,
              .poll = {.policy = poll_policy::fixed, .sleep = 60s, .max_sleep = 0s},
              .by_flow = by_flow}};
    all.launch([&](worker& self) {
        while (const burst got = self.receive()) {
            self.consume(got.packets);
            all.stop();
        }
    });
    EXPECT_EQ(all.counters().consumed, 1U);
}

TEST_P(fragments, that_are_held_at_a_stop_are_accounted_for) {
    rx_queue queue = source({lone_fragment(1, 1), lone_fragment(2, 2)}, false);
    team all{{.sources = {&queue}, .threads = 2, .by_flow = by_flow, .drain = 30s}};
    all.launch([&](worker& self) {
        all.stop();
        while (const burst got = self.receive()) {
            self.consume(got.packets);
        }
    });
    EXPECT_EQ(all.counters().consumed + all.counters().stopped, 2U);
}

TEST_P(fragments, all_come_through_shards_too_shallow_to_hold_any) {
    const fragment_script script{0};
    for (const std::uint32_t depth : {1, 4}) {
        by_flow.depth = depth;
        rx_queue queue = source({script.frames.begin(), script.frames.begin() + 30}, true);
        team all{{.sources = {&queue}, .threads = 2, .by_flow = by_flow}};
        all.launch([&](worker& self) {
            while (const burst got = self.receive()) {
                self.consume(got.packets);
            }
        });
        EXPECT_EQ(all.counters().consumed, 29U);
    }
}

}  // namespace
}  // namespace tutti::test
