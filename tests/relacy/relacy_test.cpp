// SPDX-License-Identifier: BSD-3-Clause
// Relacy must pass the protocols that ship, and reject every mutant of them. The bounds are in
// docs/concurrency.md; TUTTI_RELACY_EXECUTIONS raises the number of schedules.
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include <gtest/gtest.h>

#include "mutants.hpp"
#include "tests/ring/rigs/board_rig.hpp"
#include "tests/ring/rigs/funnel_rig.hpp"
#include "tests/ring/rigs/gate_rig.hpp"
#include "tests/ring/rigs/lease_rig.hpp"
#include "tests/ring/rigs/list_rig.hpp"
#include "tests/ring/rigs/post_rig.hpp"
#include "tests/ring/rigs/progress_rig.hpp"
#include "tests/ring/rigs/receive_rig.hpp"
#include "tests/ring/rigs/say_rig.hpp"
#include "tests/ring/rigs/shard_rig.hpp"

#include "tests/relacy/checker.hpp"

namespace tutti::test {
namespace {

namespace mutant = ring::mutant;
using mutant::mutation;
using sync = checked_sync;

std::uint64_t executions() {
    const char* text = std::getenv("TUTTI_RELACY_EXECUTIONS");
    return std::max(text != nullptr ? std::strtoull(text, nullptr, 10) : 0, 2'000ULL);
}

/// Each goes three laps or more, and all but the last wrap their positions on the way.
constexpr shape shapes[]{
    {.workers = 2, .slots = 2, .burst = 3, .window = 2, .packets = 7, .start = wrapping_after(3)},
    {.workers = 3, .slots = 2, .burst = 1, .window = 4, .packets = 6, .start = wrapping_after(1)},
    {.workers = 2,
     .slots = 4,
     .burst = 3,
     .batch = 2,
     .window = 2,
     .packets = 12,
     .start = wrapping_after(5),
     .scarce = true},
    {.workers = 3, .slots = 2, .burst = 2, .window = 4, .packets = 8, .scarce = true},
};

struct protocol {
    friend std::ostream& operator<<(std::ostream& out, const protocol& p) { return out << p.name; }

    std::string_view name;
    rig_maker shipped;
    rig_maker switchable;  ///< Of the copy whose guards can be broken.
};

using reader = read_claimer<sync>;
using mutant_reader = read_claimer<sync, mutant::read_claim<sync>>;

constexpr protocol protocols[]{
    {"read_claim", make_rig<receive_rig<sync, reader>>, make_rig<receive_rig<sync, mutant_reader>>},
    {"claim_mark", make_rig<receive_rig<sync, mark_claimer<sync>>>,
     make_rig<receive_rig<sync, mark_claimer<sync, mutant::claim_mark<sync>>>>},
    {"staged_intake", make_rig<receive_rig<sync, staged_claimer<sync, 2>>>,
     make_rig<receive_rig<sync, staged_claimer<sync, 2, mutant::staged_intake>>>},
    {"funnel", make_rig<funnel_rig<sync>>, make_rig<funnel_rig<sync, mutant::funnel>>},
    {"order_window", make_rig<ordered_rig<sync, reader>>,
     make_rig<ordered_rig<sync, mutant_reader, mutant::order_window>>},
    {"sleep_gate", make_rig<gate_rig<sync>>, make_rig<gate_rig<sync, mutant::sleep_gate<sync>>>},
    {"leases", make_rig<lease_rig<sync>>, make_rig<lease_rig<sync, mutant::leases<sync>>>},
    {"help_board", make_rig<board_rig<sync>>, make_rig<board_rig<sync, mutant::help_board<sync>>>},
    {"watch_post", make_rig<post_rig<sync>>, make_rig<post_rig<sync, mutant::watch_post>>},
    {"first_say", make_rig<say_rig<sync>>, make_rig<say_rig<sync, mutant::first_say<sync>>>},
    {"send_progress", make_rig<progress_rig<sync>>,
     make_rig<progress_rig<sync, mutant::send_progress<sync>>>},
    {"published_list", make_rig<list_rig<sync>>, make_rig<list_rig<sync, mutant::published_list>>},
    {"balanced_ready_set", make_rig<shard_rig<sync, false>>,
     make_rig<shard_rig<sync, false, mutant::shard_rings>>},
    {"pinned_shard_rings", make_rig<shard_rig<sync, true>>,
     make_rig<shard_rig<sync, true, mutant::shard_rings>>},
    {"ordered_claim_mark", make_rig<ordered_rig<sync, mark_claimer<sync>>>, nullptr},
    {"ordered_staged_intake", make_rig<ordered_rig<sync, staged_claimer<sync, 2>>>,
     make_rig<ordered_rig<sync, staged_claimer<sync, 2, mutant::staged_intake>>>},
    // As a team with `admit` uses it: with bursts of one, nothing is ever staged.
    {"ordered_admission", make_rig<ordered_rig<sync, staged_claimer<sync, 1>>>, nullptr},
};

void expect_sound(rig_maker make, std::uint64_t schedules) {
    for (const shape& s : shapes) {
        const checker check{make, s};
        if (const verdict v = check.sample(schedules); v.failed()) {
            check.explain(v);
            FAIL() << v << ", with " << s;
        }
    }
}

class Protocol : public testing::TestWithParam<protocol> {};

TEST_P(Protocol, KeepsItsInvariants) {
    expect_sound(GetParam().shipped, executions());
}

TEST_P(Protocol, CopyForMutantsIsSoundUntilBroken) {
    if (GetParam().switchable != nullptr) {
        expect_sound(GetParam().switchable, executions() / 10);
    }
}

INSTANTIATE_TEST_SUITE_P(Shipped, Protocol, testing::ValuesIn(protocols),
                         testing::PrintToStringParamName());

class Mutant : public testing::TestWithParam<mutation> {
protected:
    Mutant() { mutant::active = GetParam(); }
    ~Mutant() override { mutant::active = {}; }

    /// The rigs that are named after the mutant's header; all of them for a header that all use.
    static std::vector<rig_maker> suspects() {
        const std::string_view stem = GetParam().file.substr(0, GetParam().file.find('.'));
        std::vector<rig_maker> own;
        std::vector<rig_maker> all;
        for (const protocol& p : protocols) {
            if (const rig_maker make = GetParam().line > 0 ? p.shipped : p.switchable) {
                (p.name.ends_with(stem) ? own : all).push_back(make);
            }
        }
        return own.empty() ? all : own;
    }
};

/// A mutant gets no more schedules than the shipped code did, so its failure vouches for that run.
TEST_P(Mutant, IsRejected) {
    for (const std::uint64_t schedules : {executions() / 20, executions()}) {
        for (const rig_maker make : suspects()) {
            for (const shape& s : shapes) {
                if (const verdict v = checker{make, s}.sample(schedules); v.failed()) {
                    std::cout << GetParam() << ": " << v << '\n';
                    return;
                }
            }
        }
    }
    FAIL() << GetParam() << " passed: either the code is not needed, or no rig tests it";
}

INSTANTIATE_TEST_SUITE_P(Ordering, Mutant, testing::ValuesIn(mutant::orderings));
INSTANTIATE_TEST_SUITE_P(Guard, Mutant, testing::ValuesIn(mutant::guards));

}  // namespace
}  // namespace tutti::test
