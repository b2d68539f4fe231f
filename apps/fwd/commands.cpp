// SPDX-License-Identifier: BSD-3-Clause
#include "apps/fwd/commands.hpp"

#include <fmt/core.h>

#include <tutti/error.hpp>

#include "apps/common/clock.hpp"
#include "apps/common/units.hpp"
#include "apps/fwd/tally.hpp"

namespace tutti::fwd {
namespace {

using words = std::vector<std::string>;

/// The ports' counts, in testpmd's words. Clearing them leaves the report whole.
class port_stats {
public:
    explicit port_stats(std::deque<port>& ports)
        : ports_{ports}, cleared_(ports.size()), shown_(ports.size(), {{}, app::clock_ns()}) {}

    std::string show(const std::string& which) {
        std::string text;
        for (port* each : named(which)) {
            const reading now{port_counts::of(*each), app::clock_ns()};
            const reading last = std::exchange(shown_[each->index], now);
            const port_counts& zero = cleared_[each->index];
            const double seconds = (now.at_ns - last.at_ns) / 1e9;
            text += fmt::format(
                "Port {} ({})\n  RX-packets: {:<14} RX-missed: {:<14} Rx-pps: {:.0f}\n"
                "  TX-packets: {:<14} TX-errors: {:<14} Tx-pps: {:.0f}\n",
                number_of(*each), each->device.name(), now.counts.received - zero.received,
                now.counts.dropped - zero.dropped,
                (now.counts.received - last.counts.received) / seconds, now.counts.sent - zero.sent,
                now.counts.unsent - zero.unsent, (now.counts.sent - last.counts.sent) / seconds);
        }
        return text;
    }

    std::string clear(const std::string& which) {
        std::string text;
        for (port* each : named(which)) {
            cleared_[each->index] = port_counts::of(*each);
            text += fmt::format("The counts of port {} are cleared\n", number_of(*each));
        }
        return text;
    }

private:
    struct reading {
        port_counts counts;
        std::int64_t at_ns = 0;
    };

    /// A replay beside a device has no number of its own, and takes the one after the device's.
    [[nodiscard]] unsigned number_of(const port& each) const {
        return each.number != UINT16_MAX ? each.number : ports_.front().number + 1;
    }

    std::vector<port*> named(const std::string& which) {
        std::vector<port*> found;
        for (port& each : ports_) {
            if (which == "all" || which == std::to_string(number_of(each))) {
                found.push_back(&each);
            }
        }
        if (found.empty()) {
            throw config_error(app::quoted(which) + " is no port's number; try all");
        }
        return found;
    }

    std::deque<port>& ports_;
    std::vector<port_counts> cleared_;
    std::vector<reading> shown_;
};

}  // namespace

std::vector<prompt::command> commands_for(forwarder& run) {
    const auto stats = std::make_shared<port_stats>(run.devices.ports());
    const auto on_stats = [stats](const words& typed) {
        const std::string which = typed.size() > 3 ? typed[3] : "all";
        return typed[0] == "show" ? stats->show(which) : stats->clear(which);
    };
    const auto set_target = [&run](const words& typed) {
        if (run.wanted.poll.policy != poll_policy::adaptive) {
            throw config_error("--poll " + run.wanted.text.at("--poll") +
                               " has no target; start with --poll adaptive");
        }
        const auto target = app::parse_sleep_time(typed[1], typed[2]);
        run.threads().set_target(
            target, typed[1] == "target" ? latency_measure::mean : latency_measure::p99);
        return fmt::format("The {} is now {}\n", typed[1], app::format_time(target.count()));
    };
    return {{{"start"},
             "start: begin to forward",
             [&run](auto&) { return run.resume() ? "Forwarding\n" : "Already forwarding\n"; }},
            {{"stop"},
             "stop: pause forwarding, and a replay's clock",
             [&run](auto&) { return run.pause() ? "Stopped\n" : "Not forwarding\n"; }},
            {{"show#clear", "port", "stats", nullptr}, "show|clear port stats PORT|all", on_stats},
            {{"show#clear", "port", "stats"}, "show|clear port stats: of all ports", on_stats},
            {{"set", "target#target-p99", nullptr},
             "set target|target-p99 TIME: such as 500us",
             set_target}};
}

}  // namespace tutti::fwd
