// SPDX-License-Identifier: BSD-3-Clause
// A source of given frames, and a run of a team on fragments that come from two of them.
#pragma once

#include <algorithm>
#include <map>

#include <tutti/team.hpp>
#include <tutti/worker.hpp>

#include "lib/flow/key.hpp"
#include "tests/flow/fragmented.hpp"
#include "tests/support/dpdk_test.hpp"

namespace tutti::test {

/// Its mbufs are all made at once, and each has its position as `hash.fdir.hi`. For an empty frame
/// it uses up a position and gives no packet, as a driver does that drops one.
class scripted_source final : public rx_driver {
public:
    scripted_source(rte_mempool* pool, const std::vector<frames::bytes>& script, bool ends = true)
        : ends_{ends} {
        for (const frames::bytes& frame : script) {
            rte_mbuf* packet = frame.empty() ? nullptr : rte_pktmbuf_alloc(pool);
            if (packet != nullptr) {
                std::ranges::copy(frame, rte_pktmbuf_append(packet, frame.size()));
                packet->hash.fdir.hi = packets_.size();
            }
            packets_.push_back(packet);
        }
    }

    ~scripted_source() override { free_all(std::span{packets_}.subspan(claimed())); }

    batch receive(std::span<rte_mbuf*> room, claim_limit limit) noexcept override {
        // Relaxed, here and below: it only picks a ticket's owner, and lends the shards no
        // ordering.
        position first = claimed();
        std::uint32_t span = 0;
        do {
            const position end = std::min<position>(packets_.size(), limit ? *limit : UINT64_MAX);
            span = std::min<position>({end - std::min(end, first), room.size(), 1 + first % 37});
        } while (span > 0 &&
                 !next_.compare_exchange_weak(first, first + span, std::memory_order_relaxed));
        const auto last = std::ranges::remove_copy(std::span{packets_}.subspan(first, span),
                                                   room.begin(), nullptr)
                              .out;
        return {{room.begin(), last}, {first, span}};
    }

    position claimed() const noexcept override { return next_.load(std::memory_order_relaxed); }
    bool exhausted() const noexcept override { return ends_ && claimed() == packets_.size(); }
    std::uint32_t backlog() noexcept override { return packets_.size() - claimed(); }
    std::uint32_t slots() const noexcept override { return 4096; }
    rx_counters counters() override { return {}; }
    fold_set folds() const override { return claimed_folds; }

    fold_set claimed_folds;

private:
    const bool ends_;
    std::vector<rte_mbuf*> packets_;
    std::atomic<position> next_{0};
};

/// Frames, and for each the hash that it should get. That is 0 for a lone fragment.
struct fragment_script {
    /// Connections take turns, in every cutting. Some datagrams are whole, and some come backwards.
    explicit fragment_script(unsigned first_id) {
        using namespace frames;
        const std::vector all = cuttings();
        for (unsigned turn = 0; turn < 700; ++turn) {
            const way there{1 + turn % 64, 200};
            const cutting& how = all[turn % 64 % all.size()];
            const bytes whole = how.make(there, 0, 0).at(0);
            std::vector pieces = how.make(turn % 3 == 0 ? there : there.back(), first_id + turn,
                                          turn % 5 == 0 ? 0 : 300);
            if (turn % 7 < 2) {
                std::ranges::reverse(pieces);
            }
            frames.insert(frames.end(), pieces.begin(), pieces.end());
            hashes.resize(frames.size(), flow::tuple_of(view(whole), flow_scope::inner).hash());
            frames.push_back(turn % 9 == 0 ? "" : lone_fragment(500, first_id + turn));
            hashes.push_back(0);
        }
    }

    std::vector<frames::bytes> frames;
    std::vector<std::uint32_t> hashes;
};

inline void expect_fragments_with_their_flows(rte_mempool* pool, const shard_options& by_flow,
                                              unsigned threads) {
    static const std::array scripts{fragment_script{0}, fragment_script{1000}};
    rx_queue left{std::make_shared<scripted_source>(pool, scripts[0].frames)};
    rx_queue right{std::make_shared<scripted_source>(pool, scripts[1].frames)};
    team all{{.sources = {&left, &right}, .threads = threads, .by_flow = by_flow}};
    std::vector<std::array<std::vector<rte_mbuf*>, 2>> kept(all.shards());
    all.launch([&](worker& self) {
        while (const burst got = self.receive()) {
            auto& own = kept[got.shard][got.source];
            own.insert(own.end(), got.packets.begin(), got.packets.end());
        }
    });
    for (const unsigned source : {0, 1}) {
        const fragment_script& script = scripts[source];
        std::size_t missing = script.frames.size() - std::ranges::count(script.frames, "");
        unsigned astray = 0;
        unsigned late = 0;
        for (unsigned shard = 0; shard < all.shards(); ++shard) {
            std::map<std::uint32_t, std::uint32_t> next;  // By flow.
            for (const rte_mbuf* packet : kept[shard][source]) {
                if (const std::uint32_t at = packet->hash.fdir.hi, hash = script.hashes[at];
                    hash != 0) {
                    astray += packet->hash.rss != hash || hash % all.shards() != shard;
                    late += std::exchange(next[hash], at) > at;
                }
            }
            missing -= kept[shard][source].size();
            free_all(kept[shard][source]);
        }
        EXPECT_EQ(std::tuple(missing, astray, late), std::tuple(0U, 0U, 0U))
            << threads << " threads";
    }
}

}  // namespace tutti::test
