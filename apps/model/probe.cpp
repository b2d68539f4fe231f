// SPDX-License-Identifier: BSD-3-Clause
#include "apps/model/probe.hpp"

#include <semaphore.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <numeric>
#include <thread>

#include <rte_mbuf.h>

#include <tutti/tutti.hpp>

#include "apps/common/clock.hpp"
#include "apps/common/eal.hpp"
#include "lib/base/clock.hpp"
#include "lib/base/log.hpp"
#include "lib/poll/timers_ahead.hpp"

namespace tutti::app {
namespace {

using model::wakeup;
using std::chrono::nanoseconds;

/// Closer together around 200 us, where a hypervisor stops polling for a halted CPU.
constexpr std::array usual_sleeps{20e3, 90e3, 180e3, 240e3, 500e3, 1e6};
constexpr double longest_sleep = 20e6;  // A core gets no colder after this.
constexpr std::size_t most_sleeps = 12;

/// The trials take turns, and each figure is a median, so that a bad moment spoils none.
constexpr int rounds = 7;
constexpr double round_ns = 12e6;

double median(std::vector<double> values) {
    std::ranges::sort(values);
    return values[values.size() / 2];
}

struct trial {
    double cpu = 0;
    double packets = 0;
    double polls = 0;
    double wakeups = 0;
    std::vector<double> late;  // Of each wake-up.
};

/// One thread that sleeps between drains, and times its packets as a worker does.
class test_bed {
public:
    /// A stall may cost a trial some packets, which is no concern of the user's.
    test_bed() { rte_log_set_level(log::type(), RTE_LOG_ERR); }

    trial run(double rate, double sleep, std::size_t burst,
              poll_policy policy = poll_policy::fixed) {
        // The traffic ends, so that a machine which cannot keep up with it still comes to a sleep.
        const auto count = static_cast<std::uint64_t>(rate * (round_ns + 2 * sleep) / 1e9);
        device source = open_synth({}, {.pool = pool_.get(), .rate = rate, .count = count});
        rx_queue& queue = source.rx_queues().front();
        poller shared{{.policy = policy,
                       .target = nanoseconds{std::llround(sleep / 2)},
                       .sleep = nanoseconds{std::llround(sleep)},
                       .max_sleep = {}},
                      {&queue}};
        pacer own{shared};
        std::array<rte_mbuf*, 32> room;
        const bool sleeps_surely = policy == poll_policy::fixed;
        trial seen;
        seen.late.reserve(round_ns / sleep + 2);
        source.start();
        const std::int64_t cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        const double end = now_ns() + round_ns;
        for (std::int64_t at = now_ns(); at < end || (seen.late.empty() && sleeps_surely);) {
            if (!own.next()) {
                const std::int64_t before = std::exchange(at, now_ns());
                seen.late.push_back(std::max<double>(0, at - before - sleep));
                continue;
            }
            const std::span packets = queue.receive({room.data(), burst}).packets;
            probe_.record(packets);
            rte_pktmbuf_free_bulk(packets.data(), packets.size());
            own.pace(packets.size());
            seen.packets += packets.size();
            seen.polls += 1;
            at = now_ns();
        }
        seen.cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu;
        seen.wakeups = std::max<double>(shared.status().wakeups, 1);
        return seen;
    }

    /// The time that a team of one spends on each packet, from a ring of that size that stays full.
    double time_team(team_options options, std::uint32_t slots) {
        constexpr std::uint64_t count = 8192;
        device source =
            open_synth({}, {.pool = pool_.get(), .slots = slots, .saturate = true, .count = count});
        source.start();
        options.sources = {&source.rx_queues().front()};
        options.destinations = {destination{}};
        options.threads = 1;
        options.poll.policy = poll_policy::busy;
        team alone{options};
        worker self{alone};
        const std::int64_t cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        while (const burst got = self.receive()) {
            self.send(0, got.packets);
        }
        return static_cast<double>(clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu) / count;
    }

private:
    const eal eal_{{}, packet_pool::bytes_needed({})};
    const packet_pool pool_;
    latency_meter meter_;
    latency_meter::probe probe_ = meter_.add_probe();
};

/// Three trials with about as many wake-ups: few packets, many in bursts, and many one at a time.
void measure_packets(test_bed& bed, model::machine& host) {
    std::vector<double> polls;
    std::vector<double> packets;
    for (int round = 0; round < rounds; ++round) {
        const trial few = bed.run(10e3, 200e3, 32);
        const auto beyond_wakeups = [&](const trial& busy) {
            return busy.cpu - few.cpu / few.late.size() * busy.late.size();
        };
        const trial bursts = bed.run(3e6, 200e3, 32);
        const trial singles = bed.run(1e6, 200e3, 1);
        const double in_burst = beyond_wakeups(bursts) / bursts.packets;
        polls.push_back(std::max(beyond_wakeups(singles) / singles.packets - in_burst, 1.0));
        packets.push_back(std::max(in_burst - polls.back() * bursts.polls / bursts.packets, 0.0));
    }
    host.poll_cost = median(polls);
    host.packet_cost = median(packets);
}

/// What order and shards add to a plain team. A tiny ring shows what they add to each burst.
void measure_modes(test_bed& bed, model::machine& host) {
    constexpr std::uint32_t tiny = 2;
    const auto added = [&](const team_options& options, std::uint32_t slots) {
        std::vector<double> times(rounds);
        std::ranges::generate(
            times, [&] { return bed.time_team(options, slots) - bed.time_team({}, slots); });
        return std::max(0.0, median(times));
    };
    const team_options by_flow{.by_flow = shard_options{}};
    host.ticket_cost = tiny * added({.ordered = true}, tiny);
    host.flow_cost = added(by_flow, 1024);
    host.shard_cost = std::max(0.0, added(by_flow, tiny) - host.flow_cost);
}

std::vector<double> sleeps_for(const std::vector<double>& beats) {
    std::vector<double> sleeps{usual_sleeps.begin(), usual_sleeps.end()};
    for (auto beat = beats.rbegin(); beat != beats.rend() && sleeps.size() < most_sleeps; ++beat) {
        const double sleep = std::clamp(*beat, usual_sleeps.front(), longest_sleep);
        const auto is_near = [&](double known) { return std::abs(known - sleep) < sleep / 4; };
        if (std::ranges::none_of(sleeps, is_near)) {
            sleeps.push_back(sleep);
        }
    }
    std::ranges::sort(sleeps);
    return sleeps;
}

/// Each wake-up finds a few packets, so that its cost includes their cold caches.
void measure_wakeups(test_bed& bed, const std::vector<double>& sleeps, model::machine& host) {
    struct samples {
        std::vector<double> cost, lateness, jitter;
    };
    std::vector<samples> timed(sleeps.size());
    for (int round = 0; round < rounds; ++round) {
        for (std::size_t at = 0; at < sleeps.size(); ++at) {
            trial seen = bed.run(std::min(8e9 / sleeps[at], 30e3), sleeps[at], 32);
            const double warm = seen.packets * host.packet_cost + seen.polls * host.poll_cost;
            const double count = seen.late.size();
            const double mean = std::accumulate(seen.late.begin(), seen.late.end(), 0.0) / count;
            std::ranges::sort(seen.late);
            timed[at].cost.push_back(std::max(seen.cpu - warm, 1.0) / count);
            timed[at].lateness.push_back(mean);
            timed[at].jitter.push_back(std::max(0.0, mean - seen.late[seen.late.size() / 10]));
        }
    }
    host.wakeups.clear();
    for (std::size_t at = 0; at < sleeps.size(); ++at) {
        host.wakeups.push_back({sleeps[at], median(timed[at].cost), median(timed[at].lateness),
                                median(timed[at].jitter)});
    }
}

/// It is taken from the real policy, so it is net of what that spends on choosing each beat.
double measure_timer_saving(test_bed& bed) {
    constexpr double rate = 100e3;
    constexpr double beat = 120e3;
    const auto each = [](const trial& seen) { return seen.cpu / seen.wakeups; };
    std::vector<double> savings{0};
    for (int round = 0; round < rounds && poll::timer_is_costly(); ++round) {
        const double plain = each(bed.run(rate, beat, 32));
        savings.push_back(plain - each(bed.run(rate, beat, 32, poll_policy::adaptive)));
    }
    return std::max(0.0, median(savings));
}

/// Two threads pass a counter to and fro. 0 if they never run side by side.
double measure_line_transfer() {
    const placement places = plan_placement({.threads = 2, .pin = true});
    if (allowed_cpus().size() < 2) {
        return 0;
    }
    constexpr int batch = 64;
    alignas(128) std::atomic<int> turn{0};  // Relaxed: it carries no data. Negative to end.
    const auto pass = [&](int from) {
        int seen = 0;
        while ((seen = turn.load(std::memory_order_relaxed)) != from && seen >= 0) {
        }
        turn.store(seen < 0 ? seen : from + 1, std::memory_order_relaxed);
        return seen >= 0;
    };
    std::vector<double> times;
    const std::jthread echo{[&] {
        place_thread(places, 1);
        for (int from = 1; pass(from); from += 2) {
        }
    }};
    std::jthread{[&] {
        place_thread(places, 0);
        int from = 0;
        for (const double end = now_ns() + round_ns; times.empty() || now_ns() < end;) {
            const std::int64_t began = now_ns();
            for (const int last = from + batch; from < last; from += 2) {
                pass(from);
            }
            times.push_back(static_cast<double>(now_ns() - began) / batch);
        }
        while (turn.load(std::memory_order_relaxed) != from) {
        }
        turn.store(-1, std::memory_order_relaxed);
    }}.join();
    constexpr double slowest = 1'000;
    return median(times) < slowest ? median(times) : 0;
}

/// The time that a thread spends on waking another, which sleeps on another core if there is one.
double measure_rouse_cost() {
    constexpr int calls = 64;
    const placement places = plan_placement({.threads = 2, .pin = true});
    sem_t called;
    sem_init(&called, 0, 0);
    std::vector<double> times(calls);
    const std::jthread sleeper{[&] {
        place_thread(places, 1);
        for (int call = 0; call < calls; ++call) {
            sem_wait(&called);
        }
    }};
    std::jthread{[&] {
        place_thread(places, 0);
        std::ranges::generate(times, [&] {
            for (const std::int64_t asleep = now_ns() + 100'000; now_ns() < asleep;) {
            }
            const std::int64_t began = now_ns();
            sem_post(&called);
            return now_ns() - began;
        });
    }}.join();
    return median(times);
}

}  // namespace

model::machine measure_machine(const std::vector<double>& beats) {
    model::machine host{.line_transfer = measure_line_transfer(),
                        .rouse_cost = measure_rouse_cost()};
    test_bed bed;
    host.timer_saving = measure_timer_saving(bed);
    measure_packets(bed, host);
    measure_modes(bed, host);
    measure_wakeups(bed, sleeps_for(beats), host);
    return host;
}

}  // namespace tutti::app
