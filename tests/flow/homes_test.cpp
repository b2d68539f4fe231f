// SPDX-License-Identifier: BSD-3-Clause
// Shards on several RSS queues. One thread plays all the workers in turn, so nothing here races.
#include <deque>
#include <map>
#include <random>
#include <set>

#include <rte_dev.h>
#include <rte_thash.h>

#include <tutti/replay.hpp>

#include "lib/base/ethdev_queue.hpp"
#include "lib/base/ethdev_rss.hpp"
#include "lib/flow/filer.hpp"
#include "lib/flow/holder.hpp"
#include "model/random.hpp"
#include "tests/flow/scripted_source.hpp"
#include "tests/support/wire.hpp"

namespace tutti::test {
namespace {

using namespace frames;
using enum shard_mode;

/// DPDK's own Toeplitz hash of a frame's addresses and ports.
std::uint32_t nic_hash(const bytes& frame) {
    const std::span tuple =
        frame[12] == 8 ? view(frame).subspan(26, 12) : view(frame).subspan(22, 36);
    std::array<std::uint32_t, 9> words{};
    std::memcpy(words.data(), tuple.data(), tuple.size());
    std::ranges::transform(words, words.begin(), [](auto word) { return be32toh(word); });
    rte_eth_rss_conf conf{};
    symmetric_rss::choose(conf, {});
    return rte_softrss(words.data(), tuple.size() / 4, conf.rss_key);
}

/// Two NICs that do not hash as they say.
std::uint32_t no_hash(const bytes& /*frame*/) {
    return 0;
}

std::uint32_t xor_hash(const bytes& frame) {
    return flow::rss_tuple(view(frame)).fold();
}

bytes connection(way w, unsigned from_port = 1, unsigned to_port = 1) {
    const bytes datagram = udp(from_port, to_port, zeros(20));
    return w.from % 2 == w.to % 2 ? ethernet(w, 0x0800, ipv4(w, 17, datagram))
                                  : ethernet(w, 0x86dd, ipv6(w, 17, datagram));
}

TEST(symmetric_rss, the_fold_gives_the_hash_that_a_nic_computes) {
    std::minstd_rand random{1};  // NOLINT(bugprone-random-generator-seed): a failure must recur.
    for (unsigned round = 0; round < 200; ++round) {
        const bool is_ipv6 = round % 2 == 1;
        bytes frame = connection({1, is_ipv6 ? 2U : 1U});
        const std::span tuple = std::span{frame}.subspan(is_ipv6 ? 22 : 26, is_ipv6 ? 36 : 12);
        std::ranges::generate(tuple, [&] { return static_cast<char>(random()); });
        EXPECT_EQ(symmetric_rss::hash(flow::rss_tuple(view(frame)).fold()), nic_hash(frame));
    }
}

TEST(symmetric_rss, a_port_has_folds_only_with_such_a_key_and_as_its_table_says) {
    const checked_pool pool{{.buffers = 8191}};
    ASSERT_EQ(rte_eal_hotplug_add("vdev", "net_null0", ""), 0);
    {
        device port{"ethdev:net_null0",
                    {.pool = pool.get(), .rx_slots = 512, .rx_queues = 2, .symmetric_rss = true}};
        const std::uint16_t id = *dpdk_port_of("ethdev:net_null0");
        const auto is_odd = [](std::uint32_t hash) { return hash % 2 == 1; };
        EXPECT_TRUE(port.rx_queues()[1].folds() == symmetric_rss::folds_where(is_odd))
            << "the null PMD tells of neither our key nor a table";

        std::array<std::uint8_t, 40> key{};
        std::ranges::fill(key, 0x83);
        rte_eth_rss_conf conf{key.data(), key.size(), RTE_ETH_RSS_IP};
        ASSERT_EQ(rte_eth_dev_rss_hash_update(id, &conf), 0);
        std::array<rte_eth_rss_reta_entry64, 2> table{{{UINT64_MAX, {}}, {UINT64_MAX, {}}}};
        table[1].reta[5] = 1;
        ASSERT_EQ(rte_eth_dev_rss_reta_update(id, table.data(), 128), 0);
        const auto is_that_entry = [](std::uint32_t hash) { return hash % 128 == 69; };
        EXPECT_TRUE(port.rx_queues()[1].folds() ==
                    symmetric_rss::folds_where(is_that_entry, 0x8383));
    }
    {
        device port{"ethdev:net_null0", {.pool = pool.get(), .rx_slots = 512, .rx_queues = 2}};
        std::array<std::uint8_t, 40> key{1, 2, 3};
        rte_eth_rss_conf conf{key.data(), key.size(), RTE_ETH_RSS_IP};
        ASSERT_EQ(rte_eth_dev_rss_hash_update(*dpdk_port_of("ethdev:net_null0"), &conf), 0);
        EXPECT_TRUE(port.rx_queues()[0].folds().none());
    }
    EXPECT_EQ(rte_eal_hotplug_remove("vdev", "net_null0"), 0);
}

/// Workers on a made-up NIC with symmetric RSS.
class rss_team {
public:
    struct served {
        unsigned thread;
        unsigned source;
        unsigned shard;
        flow_key key;
    };

    /// Whatever `hash` is, the queues tell of the usual key.
    rss_team(const std::vector<bytes>& frames, unsigned queues, unsigned threads,
             const shard_options& options, std::uint32_t (*hash)(const bytes&) = nic_hash) {
        std::vector<std::vector<bytes>> scripts(queues);
        for (const bytes& frame : frames) {
            scripts[hash(frame) % 128 % queues].push_back(frame);
        }
        for (unsigned queue = 0; queue < queues; ++queue) {
            const auto source = std::make_shared<scripted_source>(pool_.get(), scripts[queue]);
            source->claimed_folds = symmetric_rss::folds_where(
                [&](std::uint32_t hash) { return hash % 128 % queues == queue; });
            sources.emplace_back(source);
        }
        set.emplace(options, sources, threads);
        for (unsigned thread = 0; thread < threads; ++thread) {
            filers_.emplace_back(*set);
            holders_.emplace_back(*set, thread);
        }
    }

    std::uint32_t claim(unsigned thread, unsigned source) {
        const flow::filer::outcome got = filers_[thread].claim(source, max_burst);
        holders_[thread].follow(source, got.claimed > 0, got.roused);
        return got.claimed;
    }

    void serve(unsigned thread) {
        std::array<rte_mbuf*, 32> room;
        while (const std::optional got = holders_[thread].next(room)) {
            for (const rte_mbuf* packet : got->packets) {
                EXPECT_EQ(packet->hash.rss % set->size(), got->shard);
                log.push_back({thread, got->source, got->shard, flow_of(packet).key});
            }
            free_all(got->packets);
        }
    }

    /// Every thread claims from its own queues before any serves, so each could take the others'.
    void run() {
        for (std::uint32_t claimed = 1; std::exchange(claimed, 0) > 0;) {
            for (unsigned source = 0; source < sources.size(); ++source) {
                claimed += claim(source % holders_.size(), source);
            }
            for (unsigned thread = 0; thread < holders_.size(); ++thread) {
                serve(thread);
            }
        }
    }

private:
    checked_pool pool_{{.buffers = 8191}};

public:
    std::vector<rx_queue> sources;
    std::optional<flow::shard_set> set;
    std::vector<served> log;

private:
    std::deque<flow::filer> filers_;
    std::deque<flow::holder> holders_;
};

/// Each in both directions.
std::vector<bytes> connections(unsigned count) {
    std::vector<bytes> all;
    std::minstd_rand random{2};  // NOLINT(bugprone-random-generator-seed): a failure must recur.
    for (unsigned made = 0; made < count; ++made) {
        const way there{1 + made % 250, 1 + static_cast<unsigned>(random() % 250)};
        const unsigned port = 32768 + random() % 32768;
        all.insert(all.end(), {connection(there, port, 53), connection(there.back(), 53, port)});
    }
    return all;
}

std::vector<bytes> tunnelled(std::vector<bytes> frames) {
    std::ranges::transform(frames, frames.begin(), [](auto& each) { return vxlan({1, 2}, each); });
    return frames;
}

class homes : public testing::TestWithParam<shard_mode> {};
INSTANTIATE_TEST_SUITE_P(shards, homes, testing::Values(balanced, pinned));

TEST_P(homes, a_flow_that_the_nic_can_see_is_served_by_its_queues_thread) {
    const std::vector frames = connections(1000);
    for (const auto& [queues, threads] : {std::pair{2U, 2U}, {3, 3}, {6, 6}, {8, 4}, {16, 16}}) {
        rss_team team{frames, queues, threads, {.mode = GetParam()}};
        team.run();
        std::set<unsigned> used;
        for (const rss_team::served& each : team.log) {
            ASSERT_EQ(each.thread, each.source % threads) << queues << " queues";
            used.insert(each.shard);
        }
        EXPECT_EQ(team.log.size(), frames.size());
        EXPECT_GE(used.size(), team.set->size() * 9 / 10);
    }
}

TEST_P(homes, a_flow_has_one_shard_in_a_tunnel_and_on_the_wrong_queue) {
    std::vector frames = connections(1000);
    std::ranges::copy(tunnelled(frames), std::back_inserter(frames));
    std::shuffle(frames.begin(), frames.end(), random_bits{3});
    for (const auto hash : {nic_hash, no_hash, xor_hash}) {
        rss_team team{frames, 4, 4, {.mode = GetParam()}, hash};
        team.run();
        std::map<flow_key, std::set<unsigned>> shards;
        std::array<unsigned, 4> by_group{};
        for (const rss_team::served& each : team.log) {
            shards[each.key].insert(each.shard);
            by_group[each.shard % 4] += 1;
        }
        EXPECT_EQ(team.log.size(), frames.size());
        EXPECT_GT(shards.size(), 990U);
        EXPECT_TRUE(std::ranges::all_of(shards, [](auto& one) { return one.second.size() == 1; }));
        EXPECT_LT(std::ranges::max(by_group), frames.size() * 35 / 100);
    }
}

TEST_P(homes, a_nic_that_spreads_folds_in_its_own_way_is_followed) {
    rss_team team{connections(1000), 4, 4, {.mode = GetParam()}, xor_hash};
    team.run();
    const auto crosses = [](auto& each) { return each.shard % 4 != each.source; };
    EXPECT_LT(std::ranges::count_if(team.log, crosses), 2000 / 20) << "guesses alone miss 75%";
}

TEST_P(homes, fewer_queues_than_threads_still_use_every_shard) {
    for (const auto& [queues, threads] : {std::pair{2U, 4U}, {4, 6}, {3, 2}}) {
        rss_team team{connections(1000), queues, threads, {.mode = GetParam()}};
        team.run();
        std::set<unsigned> used;
        for (const rss_team::served& each : team.log) {
            used.insert(each.shard);
        }
        EXPECT_EQ(used.size(), team.set->size()) << queues << " queues";
    }
}

TEST(balanced_homes, whoever_polls_a_queue_serves_what_a_stalled_thread_has_filed_from_it) {
    rss_team team{tunnelled(connections(8)), 4, 4, {}, no_hash};
    while (team.claim(0, 0) > 0) {
    }
    team.claim(1, 1);
    team.serve(1);
    EXPECT_TRUE(std::ranges::all_of(team.log, [](auto& each) { return each.shard % 4 == 1; }));
    team.claim(1, 0);
    team.serve(1);
    EXPECT_EQ(team.log.size(), 16U);
}

class budget : public testing::Test {
protected:
    static constexpr std::uint32_t depth = 128;
    static constexpr unsigned threads = 8;

    /// Claims all that it can from one queue of eight, while only the last shard is served.
    void fill(shard_options options,
              const std::vector<bytes>& frames = tunnelled(connections(3000))) {
        options.mode = pinned;
        options.depth = depth;
        team.emplace(frames, threads, threads, options, no_hash);
        claim_all();
    }

    void claim_all() {
        while (team->claim(0, 0) > 0) {
            std::uint32_t waiting = 0;
            for (unsigned shard = 0; shard < threads; ++shard) {
                waiting += team->set->waiting(0, shard);
            }
            most_waiting = std::max(most_waiting, waiting);
            team->serve(threads - 1);
        }
    }

    std::optional<rss_team> team;
    std::uint32_t most_waiting = 0;
};

TEST_F(budget, claims_pause_half_a_depth_short_of_it) {
    fill({.always_pause = true});
    EXPECT_EQ(most_waiting, shard_depths(threads, threads) * depth - depth / 2);
    EXPECT_EQ(team->set->dropped(), 0U);
}

TEST_F(budget, many_shards_that_overflow_leave_room_for_one_that_is_served) {
    fill({.patience = {}});
    EXPECT_LE(most_waiting, 2 * depth);
    EXPECT_TRUE(team->sources[0].exhausted());
    EXPECT_EQ(team->set->counters(threads - 1).full, 0U);
    EXPECT_GT(team->log.size(), 500U);
}

TEST_F(budget, shards_that_filled_during_a_pause_leave_room_once_patience_is_over) {
    fill({.patience = std::chrono::milliseconds{50}, .always_pause = true});
    EXPECT_TRUE(eventually([&] { return claim_all(), team->sources[0].exhausted(); }));
    EXPECT_LE(most_waiting, 2 * depth);
    EXPECT_GT(team->log.size(), 500U);
}

TEST_F(budget, held_fragments_do_not_use_up_what_overflowing_shards_leave) {
    std::vector frames = tunnelled(connections(1000));
    for (unsigned id = 0; id < depth; ++id) {
        frames.push_back(lone_fragment(500, id));
    }
    frames.resize(frames.size() + 100, frames[0]);
    fill({.patience = {}}, frames);
    EXPECT_TRUE(team->sources[0].exhausted());
}

}  // namespace
}  // namespace tutti::test
