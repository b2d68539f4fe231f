// SPDX-License-Identifier: BSD-3-Clause
#include "apps/fwd/supervisor.hpp"

#include <unistd.h>

#include <functional>

#include <tutti/error.hpp>

#include "apps/common/clock.hpp"
#include "apps/fwd/alarm.hpp"
#include "apps/fwd/commands.hpp"
#include "apps/fwd/device_checks.hpp"
#include "apps/fwd/output_thread.hpp"

namespace tutti::fwd {
namespace {

using namespace std::chrono_literals;

struct chore {
    std::chrono::nanoseconds period;
    std::function<void()> run;
    std::int64_t due_ns = 0;
};

class supervisor {
public:
    supervisor(forwarder& run, text_output& timeline, text_output& screen)
        : run_{run}, wanted_{run.wanted}, timeline_{timeline}, screen_{screen} {}

    outcome supervise() {
        start();
        attempt([this] { run_chores(chores()); });
        if (wanted_.duration > 0ns || wanted_.interactive) {
            output_thread::hurry();
        }
        run_.stop();
        const tally ended = tally::take(run_);
        finish_outputs_and_stop_devices();
        // Stopping a device settles its counts, but the time that it takes is not the traffic's.
        tally settled = tally::take(run_);
        settled.wall_ns = ended.wall_ns;
        settled.process_cpu_ns = ended.process_cpu_ns;
        return {settled.since(start_), run_.latency->summary(), failure_};
    }

private:
    void start() {
        run_.await_threads();
        for (port& each : run_.devices.ports()) {
            if (wanted_.auto_start) {
                each.device.start();  // Before the clock starts, since a replay fills its ring.
            }
        }
        start_ = last_live_ = last_step_ = {
            .wall_ns = app::clock_ns(), .process_cpu_ns = app::clock_ns(CLOCK_PROCESS_CPUTIME_ID)};
        if (wanted_.auto_start) {
            run_.resume();
        }
    }

    std::vector<chore> chores() {
        const auto housekeeping = [this] {
            run_.latency->totals();  // The meter closes its windows only when it is read.
            checks_.run();
        };
        std::vector<chore> all{{device_checks::period, housekeeping}};
        const bool on_terminal = !wanted_.interactive && isatty(wanted_.screen()) != 0;
        if (const auto period = wanted_.stats_period.value_or(on_terminal ? 1s : 0s); period > 0s) {
            all.push_back({period, [this] { show(next_line(live_line, last_live_)); }});
        }
        if (timeline_) {
            all.push_back({wanted_.interval, [this] { write_step(); }});
        }
        for (chore& each : all) {
            each.due_ns = start_.wall_ns + each.period.count();
        }
        return all;
    }

    /// Returns when the alarm rings, the time is up, or the user quits.
    void run_chores(std::vector<chore> all) {
        const auto user =
            wanted_.interactive ? std::make_unique<prompt>(commands_for(run_)) : nullptr;
        for (;;) {
            chore& next = *std::ranges::min_element(all, {}, &chore::due_ns);
            const alarm::event woke =
                alarm::wait_until(std::min(next.due_ns, end_ns()), user ? STDIN_FILENO : -1);
            const std::int64_t now = app::clock_ns();
            if (woke == alarm::event::rung || now >= end_ns() ||
                (woke == alarm::event::input && user && !user->read())) {
                return;
            }
            if (woke == alarm::event::counts_wanted) {
                show(summary(run_, {tally::take(run_).since(start_), run_.latency->summary()}));
            }
            if (const std::int64_t period_ns = next.period.count(); now >= next.due_ns) {
                next.run();
                next.due_ns += ((now - next.due_ns) / period_ns + 1) * period_ns;
            }
        }
    }

    /// A timed replay ends itself. The margin is for receivers too slow to empty its ring.
    [[nodiscard]] std::int64_t end_ns() const {
        const auto margin = wanted_.replays() && !wanted_.replay.saturate ? 1s : 0s;
        return wanted_.duration == 0ns ? INT64_MAX
                                       : start_.wall_ns + (wanted_.duration + margin).count();
    }

    void finish_outputs_and_stop_devices() {
        if (timeline_) {
            attempt([this] { write_step(); });
            attempt([this] { timeline_.finish(); });
        }
        for (port& each : run_.devices.ports()) {
            each.device.stop();
        }
        const std::string unwritten = run_.recording ? run_.recording->finish() : "";
        failure_ = unwritten.empty() ? failure_ : unwritten;
    }

    /// Formats all that has happened since `last`, and moves that on to now.
    std::string next_line(std::string (*format)(const tally&, double), tally& last) {
        const tally now = tally::take(run_);
        return format(now.since(std::exchange(last, now)), now.since(start_).seconds());
    }

    void write_step() { timeline_.write(next_line(timeline_line, last_step_)); }

    /// Nobody need be looking at the screen, so its failure does not end the run.
    void show(const std::string& text) try { screen_.write(text); } catch (const device_error&) {
        return;
    }

    /// Keeps the first failure for the report.
    void attempt(const std::function<void()>& action) try {
        action();
    } catch (const device_error& error) {
        failure_ = failure_.empty() ? error.what() : failure_;
    }

    forwarder& run_;
    const options& wanted_;
    text_output& timeline_;
    text_output& screen_;
    device_checks checks_{run_.devices, wanted_.replays()};
    tally start_;
    tally last_live_;
    tally last_step_;
    std::string failure_;
};

}  // namespace

outcome supervise(forwarder& run, text_output& timeline, text_output& screen) {
    return supervisor{run, timeline, screen}.supervise();
}

}  // namespace tutti::fwd
