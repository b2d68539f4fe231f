// SPDX-License-Identifier: BSD-3-Clause
#include "apps/fwd/supervisor.hpp"

#include <unistd.h>

#include <functional>

#include <tutti/error.hpp>

#include "apps/common/clock.hpp"
#include "apps/common/log.hpp"
#include "apps/fwd/alarm.hpp"
#include "apps/fwd/commands.hpp"
#include "apps/fwd/output_thread.hpp"

namespace tutti::fwd {
namespace {

using namespace std::chrono_literals;

// Often enough to notice a dead link, and rarely enough to cost an idle run next to nothing.
constexpr auto housekeeping_period = 500ms;

struct chore {
    std::int64_t period_ns;
    std::function<void()> run;
    std::int64_t due_ns = 0;
};

/// Says when a link goes down or comes back, and throws when one is gone for good.
void check_links(std::deque<port>& ports, std::vector<link_state>& known) {
    for (port& each : ports) {
        const link_status now = each.device.link();
        if (now.state == link_state::gone) {
            throw device_error(now.cause);
        }
        if (std::exchange(known[each.index], now.state) == now.state) {
            continue;
        }
        if (now.state == link_state::down) {
            app::warning(now.cause);
        } else {
            app::notice(each.device.name() + " is up again");
        }
    }
}

/// A device that holds every mbuf and sends none would keep a replay from ever ending.
class dry_pool_watch {
public:
    void check(const std::vector<source>& sources) {
        stall now{};
        for (const source& each : sources) {
            const stall found = each.queue.stalled();
            now = {found.why == stall::empty_pool ? found.why : now.why,
                   now.at + each.queue.claimed()};
        }
        checks_ = now.why != stall::none && std::exchange(last_, now) == now ? checks_ + 1 : 0;
        if (checks_ * housekeeping_period >= 3s) {
            throw device_error(
                "the replay has stopped, because the device holds every mbuf and "
                "sends none; see to its link, or use a smaller --txd");
        }
    }

private:
    stall last_;
    int checks_ = 0;
};

/// Until the alarm rings, the time is up, or the user quits.
void run_chores(std::vector<chore>& chores, std::int64_t began_ns, std::int64_t end_ns,
                const std::function<void()>& print_counts, prompt* user) {
    for (chore& each : chores) {
        each.due_ns = began_ns + each.period_ns;
    }
    for (;;) {
        chore& next = *std::ranges::min_element(chores, {}, &chore::due_ns);
        const alarm::event woke =
            alarm::wait_until(std::min(next.due_ns, end_ns), user != nullptr ? STDIN_FILENO : -1);
        const std::int64_t now = app::clock_ns();
        if (woke == alarm::event::rung || now >= end_ns ||
            (woke == alarm::event::input && user != nullptr && !user->read())) {
            return;
        }
        if (woke == alarm::event::counts_wanted) {
            print_counts();
        }
        if (now >= next.due_ns) {
            next.run();
            next.due_ns += ((now - next.due_ns) / next.period_ns + 1) * next.period_ns;
        }
    }
}

/// A timed replay ends itself. The margin is for receivers too slow to empty its ring.
std::int64_t end_of(const options& wanted, std::int64_t began_ns) {
    const bool ends_itself = wanted.replays() && !wanted.replay.saturate;
    return wanted.duration == 0ns ? INT64_MAX
                                  : began_ns + (wanted.duration + (ends_itself ? 1s : 0s)).count();
}

}  // namespace

outcome supervise(forwarder& run, text_output& timeline, text_output& screen) {
    const options& wanted = run.wanted;
    std::deque<port>& ports = run.devices.ports();
    run.await_threads();
    for (port& each : ports) {
        if (wanted.auto_start) {
            each.device.start();  // Filling a replay's ring is no part of the run.
        }
    }
    const tally start{.wall_ns = app::clock_ns(),
                      .process_cpu_ns = app::clock_ns(CLOCK_PROCESS_CPUTIME_ID)};
    if (wanted.auto_start) {
        run.resume();
    }

    // Makes a line of all that has happened since the last one.
    const auto next_line = [&](auto format, tally& last) {
        const tally now = tally::take(run);
        return format(now.since(std::exchange(last, now)), now.since(start).seconds());
    };
    // Nobody need be looking at the screen, so its failure ends nothing.
    const auto show = [&](const std::string& text) {
        try {
            screen.write(text);
        } catch (const device_error&) {
            return;
        }
    };
    const auto print_counts = [&] {
        show(summary(run,
                     {.total = tally::take(run).since(start), .latency = run.latency->summary()}));
    };
    tally last_live = start;
    tally last_timeline = start;
    dry_pool_watch dry_pool;
    std::vector<link_state> links(ports.size(), link_state::up);
    std::vector<chore> chores{{std::chrono::nanoseconds{housekeeping_period}.count(), [&] {
                                   run.latency->totals();  // `typical` needs a call now and then.
                                   check_links(ports, links);
                                   if (wanted.replays()) {
                                       dry_pool.check(run.devices.sources());
                                   }
                               }}};
    const bool watched = !wanted.interactive && isatty(wanted.screen()) != 0;
    if (const std::chrono::nanoseconds period = wanted.stats_period.value_or(watched ? 1s : 0s);
        period > 0ns) {
        chores.push_back({period.count(), [&] { show(next_line(live_line, last_live)); }});
    }
    if (timeline) {
        chores.push_back({wanted.interval.count(),
                          [&] { timeline.write(next_line(timeline_line, last_timeline)); }});
    }

    outcome result;
    const auto attempt = [&](auto action) {
        try {
            action();
        } catch (const device_error& error) {
            result.failure = result.failure.empty() ? error.what() : result.failure;
        }
    };
    attempt([&] {
        const auto user =
            wanted.interactive ? std::make_unique<prompt>(commands_for(run)) : nullptr;
        run_chores(chores, start.wall_ns, end_of(wanted, start.wall_ns), print_counts, user.get());
    });
    if (wanted.duration > 0ns || wanted.interactive) {
        output_thread::hurry();
    }
    run.stop();
    const tally ended = tally::take(run);
    if (timeline) {
        attempt([&] { timeline.write(next_line(timeline_line, last_timeline)); });
        attempt([&] { timeline.finish(); });
    }
    for (port& each : ports) {
        each.device.stop();
    }
    if (const std::string failure = run.recording ? run.recording->finish() : "";
        !failure.empty()) {
        result.failure = failure;
    }
    // Stopping a device settles its counts, but its time is not the traffic's.
    tally settled = tally::take(run);
    settled.wall_ns = ended.wall_ns;
    settled.process_cpu_ns = ended.process_cpu_ns;
    result.total = settled.since(start);
    result.latency = run.latency->summary();
    return result;
}

}  // namespace tutti::fwd
