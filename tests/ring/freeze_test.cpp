// SPDX-License-Identifier: BSD-3-Clause
// A thread is frozen after each step of its turn, and the others must get exactly as far as
// docs/concurrency.md says. Then it thaws, and every packet must still come once.
#include <functional>

#include <gtest/gtest.h>

#include "lib/ring/sleep_gate.hpp"
#include "tests/ring/rigs/funnel_rig.hpp"
#include "tests/ring/rigs/home_rig.hpp"
#include "tests/ring/rigs/receive_rig.hpp"
#include "tests/ring/rigs/shard_rig.hpp"
#include "tests/ring/stepping_sync.hpp"

namespace tutti::test {
namespace {

using sync = stepping_sync;

constexpr unsigned victim = 1;
constexpr std::uint32_t slots = 8;
constexpr std::uint32_t many_laps = 1'000 * slots;
constexpr std::uint32_t share = 2;  // What the victim's first turn asks for.
constexpr shape ring_shape{.workers = 3,
                           .slots = slots,
                           .burst = 4,
                           .window = 2 * slots,
                           .packets = 2 * many_laps,
                           .start = wrapping_after(100)};

/// How many of the points at which the victim was frozen let the others run on, and how many not.
struct points {
    unsigned free = 0;
    unsigned blocking = 0;
};

template <class Rig>
struct freezer {
    shape of = ring_shape;
    std::function<void(Rig&)> prepare = [](Rig& rig) { run_until_stuck(rig, {device_thread}); };
    std::function<bool(const trail&)> blocks;
    std::function<void(Rig&, const trail&)> check_blocked;

    points at_each_step() const {
        points seen;
        for (std::size_t steps = 0; at(steps, seen); ++steps) {
        }
        return seen;
    }

    bool at(std::size_t steps, points& seen) const {
        Rig rig{of};
        prepare(rig);
        const bool froze = sync::freeze(
            [&] { rig.step(victim); }, steps,
            [&](const trail& made) {
                SCOPED_TRACE("frozen after step " + std::to_string(steps) + ", " + made.last());
                run_until_stuck(rig, {device_thread, 2, 3}, many_laps);
                EXPECT_EQ(rig.delivered() < many_laps, blocks(made));
                ++(blocks(made) ? seen.blocking : seen.free);
                if (blocks(made)) {
                    check_blocked(rig, made);
                }
            });
        run_until_stuck(rig, {device_thread, victim, 2, 3});
        rig.verify();
        EXPECT_EQ(sync::take_fault(), "") << "thawed after step " << steps;
        return froze;
    }
};

void expect_both_kinds(points seen) {
    EXPECT_GT(seen.free, 0U);
    EXPECT_GT(seen.blocking, 0U);
    std::cout << seen.free << " steps hold up nobody, and " << seen.blocking << " do\n";
}

TEST(Freeze, ReadClaimHoldsOthersUpOnlyInsideRefill) {
    using rig = receive_rig<sync, read_claimer<sync>>;
    expect_both_kinds(freezer<rig>{
        .blocks = &trail::holds_lock, .check_blocked = [](rig& r, const trail& made) {
            // They drain all that is armed, which after publish() includes the victim's slots.
            EXPECT_EQ(r.delivered(), made.last() == "publish.store" ? slots : slots - share);
        }}.at_each_step());
}

/// Claims are not steps here: the tests above freeze those.
struct unstepped : ring::native_sync, blind_to_order {
    static void require(bool ok, const char* fault) noexcept { sync::require(ok, fault); }
};

/// Freezes the victim in that turn of its own. Returns whether the turn had so many steps.
bool freeze_owner(unsigned queues, model::sleep_rule rule, unsigned turn, std::size_t steps) {
    home_rig<sync, unstepped> rig{3, queues, rule};
    const auto others = [&] {
        return rig.step(2) + rig.step(3) + rig.step(device_thread) > 0 && !rig.finished(victim);
    };
    bool froze = false;
    for (unsigned turns = 0; turns <= turn && (others() || !rig.finished(victim));) {
        froze = sync::freeze([&] { turns += rig.step(victim) ? 1 : 0; },
                             turns == turn ? steps : SIZE_MAX,
                             [&](const trail&) {
                                 rig.freeze(victim);
                                 while (others()) {
                                 }
                                 EXPECT_GE(rig.delivered() + 7, rig.offered());
                             });
    }
    run_until_stuck(rig, {device_thread, victim, 2, 3}, rig.offered());
    rig.verify();
    EXPECT_EQ(sync::take_fault(), "") << queues << " queues, turn " << turn << ", step " << steps;
    return froze;
}

TEST(Freeze, AnOwnerLosesItsQueuesBeforeARingFillsWhereverItStops) {
    unsigned points = 0;
    for (const unsigned queues : {1U, 4U}) {
        for (const auto rule : {model::sleep_rule::never, model::sleep_rule::adaptive}) {
            for (unsigned turn = 0; turn < 12; ++turn) {
                for (std::size_t steps = 0; freeze_owner(queues, rule, turn, steps); ++steps) {
                    ++points;
                }
            }
        }
    }
    EXPECT_GT(points, 100U);
    std::cout << points << " steps hold up nobody\n";
}

TEST(Freeze, ClaimMarkLetsOthersFinishTheLap) {
    using rig = receive_rig<sync, mark_claimer<sync>>;
    expect_both_kinds(freezer<rig>{
        .blocks =
            [](const trail& made) {
                return made.between("claim.cas", "mark.or") || made.holds_lock();
            },
        .check_blocked =
            [](rig& r, const trail& made) {
                EXPECT_EQ(r.delivered(), made.last() == "publish.store" ? slots : slots - share);
            }}.at_each_step());
}

constexpr std::uint32_t pmd_burst = 4;
using staged_rig = receive_rig<sync, staged_claimer<sync, pmd_burst>>;

TEST(Freeze, StagedIntakeHoldsOthersUpOnlyInsideThePull) {
    expect_both_kinds(freezer<staged_rig>{
        .blocks = &trail::holds_lock, .check_blocked = [](staged_rig& r, const trail& /*made*/) {
            EXPECT_LE(r.delivered(), pmd_burst - share);
        }}.at_each_step());
}

/// So a team with `admit`, which pulls in this way, leaves no admitted packet behind.
TEST(Freeze, AnIntakeWithBurstsOfOneStagesNothingForOthers) {
    using rig = receive_rig<sync, staged_claimer<sync, 1>>;
    expect_both_kinds(freezer<rig>{
        .blocks = &trail::holds_lock, .check_blocked = [](rig& r, const trail& /*made*/) {
            EXPECT_EQ(r.delivered(), 0U);
        }}.at_each_step());
}

TEST(Freeze, ClaimingFromTheStageHoldsUpNobody) {
    const points seen = freezer<staged_rig>{.prepare =
                                                [](staged_rig& r) {
                                                    run_until_stuck(r, {device_thread});
                                                    r.step(2);
                                                },
                                            .blocks = [](const trail& /*made*/) { return false; }}
                            .at_each_step();
    EXPECT_GT(seen.free, 4U);
}

using ordered = ordered_rig<sync, read_claimer<sync>>;

TEST(Freeze, AnOpenTicketStopsDeliveryButNotClaimsWithinTheWindow) {
    expect_both_kinds(freezer<ordered>{
        .blocks =
            [](const trail& made) {
                return made.between("claim.cas", "advance.store") || made.holds_lock();
            },
        .check_blocked =
            [](ordered& r, const trail& made) {
                EXPECT_LE(r.delivered(), share);
                if (!made.holds_lock()) {
                    EXPECT_GE(r.handled(), ring_shape.window - share);
                    EXPECT_LE(r.handled(), ring_shape.window);
                }
            }}.at_each_step());
}

/// The victim's ticket is not the oldest, so it parks. Frozen before that is done, it leaves a gap.
TEST(Freeze, AParkedBatchNeedsNothingMoreFromItsOwner) {
    points seen;
    for (std::size_t steps = 0, froze = 1; froze != 0; ++steps) {
        ring::order_window<int, sync> window{4};
        std::vector<int> out;
        const auto deliver = [&](auto items, int /*extra*/) { out.push_back(items[0]); };
        std::array items{10, 11, 12};
        const auto complete = [&](unsigned n) {
            window.complete(deliver, {n, 1}, std::span{items}.subspan(n, 1));
        };
        froze = sync::freeze([&] { complete(1); }, steps,
                             [&](const trail& made) {
                                 complete(2);
                                 complete(0);
                                 const bool parked = made.count("park.store") > 0;
                                 EXPECT_EQ(out.size(), parked ? 3U : 1U) << made.last();
                                 ++(parked ? seen.free : seen.blocking);
                             });
        EXPECT_TRUE(froze == 0 || out == std::vector({10, 11, 12})) << "thawed after " << steps;
    }
    expect_both_kinds(seen);
}

using tx_rig = funnel_rig<sync>;

TEST(Freeze, ASenderInsideTheSinkLetsOthersFillTheStage) {
    expect_both_kinds(freezer<tx_rig>{
        .blocks = &trail::holds_lock, .check_blocked = [](tx_rig& r, const trail& /*made*/) {
            EXPECT_EQ(r.accepted(), slots);
        }}.at_each_step());
}

/// With the TX ring full and a packet staged, the victim has to stage its own.
TEST(Freeze, ASenderBetweenReservingAndFillingLetsOthersFillTheStage) {
    shape tight = ring_shape;
    tight.scarce = true;
    expect_both_kinds(freezer<tx_rig>{
        .of = tight,
        .prepare =
            [](tx_rig& r) {
                r.step(3);
                sync::freeze([&] { r.step(3); }, 2, [&](const trail& /*holding*/) { r.step(2); });
            },
        .blocks =
            [](const trail& made) {
                const bool reserved = made.between("stage.cas", "flush.fence");
                return made.holds_lock() || (reserved && made.count("stage.store") < share);
            },
        .check_blocked =
            [](tx_rig& r, const trail& /*made*/) {
                EXPECT_GE(r.accepted() + share, r.delivered() + slots);
            }}.at_each_step());
}

using balanced_rig = shard_rig<sync, false>;

/// The victim claims and files in its first turn. In this one, it first takes shard 0.
freezer<balanced_rig> shard_freezer(bool overflows) {
    shape of = ring_shape;
    of.scarce = overflows;
    of.packets = 3 * many_laps / 2;  // Neither source is enough alone.
    return {.of = of, .prepare = [](balanced_rig& r) { r.step(victim); }};
}

bool has_yet_to_file(const trail& made) {
    return made.between("claim.cas", "advance.store") || made.holds_lock();
}

TEST(Freeze, AHeldShardStopsClaimsOnlyOnceItIsFull) {
    freezer<balanced_rig> test = shard_freezer(false);
    test.blocks = [](const trail& made) {
        return made.between("take.cas", "give.and") || has_yet_to_file(made);
    };
    test.check_blocked = [](balanced_rig& r, const trail& /*made*/) {
        EXPECT_GE(r.claimed(), 2 * ring_shape.window);
        EXPECT_EQ(r.overflowed(), 0U);
    };
    expect_both_kinds(test.at_each_step());
}

TEST(Freeze, AHeldShardThatMayOverflowHoldsUpNobody) {
    freezer<balanced_rig> test = shard_freezer(true);
    test.blocks = has_yet_to_file;
    test.check_blocked = [](balanced_rig& r, const trail& /*made*/) {
        EXPECT_GE(r.delivered(), 3 * many_laps / 4) << "the other source should have run out";
    };
    expect_both_kinds(test.at_each_step());
}

/// The victim's cursor goes stale by a lap and a half, and its old slot is armed again.
template <class Claimer>
void expect_stale_claim_finds_waiting_packet() {
    for (std::size_t steps = 1; steps <= 2; ++steps) {
        shape one_by_one = ring_shape;
        one_by_one.burst = 1;
        receive_rig<sync, Claimer> rig{one_by_one};
        sync::freeze([&] { rig.step(victim); }, steps,
                     [&](const trail& /*made*/) {
                         run_until_stuck(rig, {device_thread, 2}, slots * 3 / 2);
                         rig.step(device_thread);
                     });
        EXPECT_EQ(rig.delivered(), slots * 3 / 2 + 1) << "frozen after step " << steps;
        EXPECT_EQ(sync::take_fault(), "");
    }
}

TEST(Freeze, AThawedClaimDoesNotComeBackEmptyWhilePacketsWait) {
    expect_stale_claim_finds_waiting_packet<read_claimer<sync>>();
    expect_stale_claim_finds_waiting_packet<mark_claimer<sync>>();
}

struct GateFreeze : testing::Test {
    void sleep() {
        gate->sleep([&] { return news.load(ring::relaxed); },
                    [&](auto& epoch, std::uint32_t seen) {
                        // As in the kernel, comparing and queueing are one step.
                        const bool stands = epoch.load(ring::relaxed) == seen;
                        missed = stands && told;
                    });
    }

    void tell() {
        told = true;
        news.store(true, ring::relaxed);
        gate->wake([](auto& /*epoch*/) {});
    }

    void reset() {
        gate.emplace();
        news.store(false, ring::relaxed);
        told = false;
    }

    std::optional<ring::sleep_gate<sync>> gate;
    sync::atomic<bool> news;
    bool told = false;
    bool missed = false;
};

TEST_F(GateFreeze, ASleeperNeverBlocksOnNewsThatCameWhileItWasFrozen) {
    std::size_t steps = 0;
    for (; reset(), sync::freeze([&] { sleep(); }, steps, [&](const trail&) { tell(); }); ++steps) {
        EXPECT_FALSE(missed) << "frozen after step " << steps;
    }
    EXPECT_GE(steps, 5U);
}

TEST_F(GateFreeze, AFrozenWakerKeepsNoNewcomerFromItsNews) {
    std::size_t steps = 1;  // The first publishes the news.
    for (; reset(), sync::freeze([&] { tell(); }, steps, [&](const trail&) { sleep(); }); ++steps) {
        EXPECT_FALSE(missed) << "frozen after step " << steps;
    }
    EXPECT_GE(steps, 3U);
}

}  // namespace
}  // namespace tutti::test
