// SPDX-License-Identifier: BSD-3-Clause
// The rules by which threads share a queue, and the sizes of their claims.
#include <gtest/gtest.h>

#include "model/schedule/claim_size.hpp"
#include "model/simulator.hpp"

namespace tutti::model {
namespace {

struct sweep_case {
    unsigned threads;
    std::uint32_t slots;
    double work_ns;
    bool exponential;
    double load;
    double line_transfer_ns;
    bool shows_backlog;
};

std::ostream& operator<<(std::ostream& out, const sweep_case& c) {
    return out << c.threads << " threads, " << c.slots << " slots, "
               << (c.exponential ? "exp:" : "fixed:") << c.work_ns << "ns, load " << c.load << ", "
               << c.line_transfer_ns << " ns a line" << (c.shows_backlog ? "" : ", no backlog");
}

sweep_case draw(random_bits& random) {
    return {.threads = 2 + random.below(15),
            .slots = 1024U << random.below(5),
            .work_ns = 200 * std::pow(25, random.uniform()),
            .exponential = random.below(2) == 0,
            .load = 0.3 + 0.55 * random.uniform(),
            .line_transfer_ns = 40 + 60 * random.uniform(),
            .shows_backlog = random.below(4) > 0};
}

outcome one_queue(const sweep_case& c, unsigned threads) {
    constexpr double packets = 30'000;
    const double gap_ns = c.work_ns / c.load / threads;
    scenario setup;
    setup.poll = scenario::policy::busy;
    setup.aim = {.threads = threads, .slots = c.slots};
    setup.offered.phases = {{0, 1e9 / gap_ns}};
    setup.work = [&](std::size_t count, random_bits& random) {
        double sum = 0;
        for (; count > 0; --count) {
            sum += c.exponential ? random.exponential(c.work_ns) : c.work_ns;
        }
        return sum;
    };
    setup.host.line_transfer = c.line_transfer_ns;
    setup.shows_backlog = c.shows_backlog;
    setup.duration = packets * gap_ns;
    setup.warm_up = setup.duration / 4;
    return simulate(setup);
}

TEST(sweep, a_shared_queue_is_never_clearly_worse_than_hashed_ones) {
    random_bits random{1};
    for (int i = 0; i < 300; ++i) {
        const sweep_case c = draw(random);
        const outcome shared = one_queue(c, c.threads);
        // Hashed Poisson traffic makes independent queues, so one of them stands for all.
        const latency_summary hashed = one_queue(c, 1).latency;
        const auto bound = [](double ns) { return std::max(1.5 * ns, ns + 3'000); };
        EXPECT_LE(shared.latency.p50, bound(hashed.p50)) << c;
        EXPECT_LE(shared.latency.p90, bound(hashed.p90)) << c;
        EXPECT_EQ(shared.dropped, 0U) << c;
    }
}

TEST(sweep, slow_packets_keep_the_gain_of_one_queue) {
    const sweep_case c{2, 4096, 5'000, true, 0.8, 100, true};
    EXPECT_LT(one_queue(c, 2).latency.p99, 0.55 * one_queue(c, 1).latency.p99);
}

TEST(claim_cost, separates_the_claim_from_its_packets) {
    for (const double claim : {100, 700}) {
        claim_cost cost;
        random_bits random{1};
        for (int i = 0; i < 500; ++i) {
            const std::uint32_t packets = 1 + random.below(8);
            cost.observe(std::llround(claim + 200 * packets + 40 * random.uniform() - 20), 1,
                         packets);
        }
        EXPECT_NEAR(cost.claim_ns(), claim, 25);
        EXPECT_NEAR(cost.packet_ns(), 200, 10);
    }
}

claim_size after_packets_of(std::int64_t ns) {
    claim_size size{2};
    for (std::uint32_t i = 0; i < 500; ++i) {
        size.timed(300 + ns * (1 + i % 4), 1, 1 + i % 4);
    }
    return size;
}

std::uint32_t size_at_backlog(std::int64_t packet_ns, std::uint32_t backlog) {
    claim_size size = after_packets_of(packet_ns);
    size.finished(1, false);
    return std::min(32U, size.next([=] { return backlog; }));
}

TEST(claim_size, grows_with_the_backlog_and_with_cheaper_packets) {
    EXPECT_EQ(size_at_backlog(5'000, 4), 1U);
    EXPECT_EQ(size_at_backlog(1'000, 0), 1U);
    EXPECT_EQ(size_at_backlog(1'000, 20), 3U);
    EXPECT_EQ(size_at_backlog(1'000, 200), 8U);
    EXPECT_EQ(size_at_backlog(1'000, 4'000), 32U);
    EXPECT_EQ(size_at_backlog(25, 0), 32U);
}

TEST(claim_size, shrugs_off_being_descheduled) {
    claim_size size{2};
    const auto next = [&] { return std::min(32U, size.next([] { return 0U; })); };
    for (int i = 0; i < 200; ++i) {
        size.timed(300 + 20 * next(), 1, next());
    }
    size.timed(4'000'000, 1, 32);
    EXPECT_EQ(next(), 32U);
}

}  // namespace
}  // namespace tutti::model
