// SPDX-License-Identifier: BSD-3-Clause
#include <algorithm>

#include <fmt/core.h>

#include "apps/common/units.hpp"
#include "apps/model/report.hpp"

namespace tutti::app {
namespace {

std::string time_or_dash(double ns) {
    return ns > 0 ? format_time(ns) : "-";
}

std::string percent(double share) {
    return share == 0 ? "0%" : share < 1e-4 ? "<0.01%" : fmt::format("{:.2f}%", 100 * share);
}

std::string describe_machine(const question& asked) {
    const model::machine& host = asked.asked.host;
    const model::wakeup wakeup = host.wakeup_after(usual_beat(asked.asked));
    const std::string given = asked.given_costs.empty() ? "" : ", except for" + asked.given_costs;
    return fmt::format(
        "{}{}:\n"
        "  A wake-up costs {} of CPU ({} less with its timer set ahead), and comes {} late.\n"
        "  A poll costs {}, a packet {} or {} by flow, and a cache line's move {}.\n",
        asked.timed_here ? "Timed on this machine" : "Assumed and not timed", given,
        format_time(wakeup.cost), format_time(host.timer_saving), format_time(wakeup.lateness),
        format_time(host.poll_cost), format_time(host.packet_cost),
        format_time(host.packet_cost + host.flow_cost),
        host.line_transfer > 0 ? format_time(host.line_transfer) : "is left out");
}

std::string advice_line(const forecast& answer) {
    return answer.advice.empty()
               ? ""
               : fmt::format("At {}{}, {}.\n", format_rate(answer.rate),
                             answer.target > 0 ? " and " + format_time(answer.target) : "",
                             answer.advice);
}

std::string sweep_table(std::span<const forecast> answers) {
    constexpr auto row = "{:>10} {:>8} {:>7} {:>9} {:>9} {:>10} {:>9}  {}\n";
    std::string text = "Simulated:\n\n";
    text += fmt::format(row, "rate", answers.front().setup.aim.p99 ? "p99 aim" : "target", "cores",
                        "typical", "p99", "wake-ups/s", "min ring", "paced by");
    std::string notes;
    for (const forecast& answer : answers) {
        const model::outcome& run = answer.run;
        text += fmt::format(
            row, format_rate(answer.rate), time_or_dash(answer.target),
            fmt::format("{:.3f}", run.cpu_cores), time_or_dash(run.latency.typical),
            time_or_dash(run.latency.p99), fmt::format("{:.0f}", run.wakeups_per_second),
            answer.ring_needed ? std::to_string(*answer.ring_needed) : "-", paced_by(answer));
        notes += advice_line(answer);
    }
    return text + "\n" + notes + "Give one rate and one target to compare the modes.\n";
}

std::string describe_load(const question& asked, const forecast& answer) {
    const double length = answer.setup.duration;
    std::string text = fmt::format(
        "Simulated, with no NIC: {} of {} in {} flow(s), which is work for {:.2f} of {} threads.\n",
        format_time(length), format_rate(answer.rate), asked.load.flows(), answer.load,
        asked.asked.aim.threads);
    if (const auto& synth = asked.load.synth();
        synth && synth->heavy.flows > 0 && 4.0 * synth->heavy.dwell.count() > length) {
        text += "Few heavy flows come and go in that time, so try other values of --seed too.\n";
    }
    if (const auto& gaps = answer.setup.offered.gaps; gaps && answer.run.offered < gaps->size()) {
        text += fmt::format(
            "That covers only the capture's first {} packets. To ask about a later part, cut it "
            "out with editcap.\n",
            answer.run.offered);
    }
    return text;
}

std::string mode_table(std::span<const mode> modes) {
    constexpr auto row = "{:<18} {:>6} {:>6} {:>9} {:>9} {:>7} {:>9} {:>4}\n";
    std::string text =
        fmt::format(row, "mode", "queues", "cores", "typical", "p99", "lost", "reordered", "rank");
    for (const mode& each : modes) {
        const model::outcome& run = each.answer.run;
        text += fmt::format(row, each.name, each.answer.setup.aim.queues,
                            fmt::format("{:.2f}", run.cpu_cores), time_or_dash(run.latency.typical),
                            time_or_dash(run.latency.p99), percent(each.answer.loss()),
                            percent(each.answer.reordered()), each.rank);
    }
    return text;
}

std::string gain(const forecast& ours, const forecast& stock) {
    return fmt::format(
        "  From stock RSS, cores go from {:.2f} to {:.2f}, p99 from {} to {}, and loss from {} to "
        "{}.\n",
        stock.run.cpu_cores, ours.run.cpu_cores, time_or_dash(stock.run.latency.p99),
        time_or_dash(ours.run.latency.p99), percent(stock.loss()), percent(ours.loss()));
}

std::string recommendation(const question& asked, std::span<const mode> modes) {
    const mode& best = best_of(modes, needed_by(asked));
    std::string text = fmt::format("Recommended: {}.\n", best.name);
    text += &best == &modes.front() ? "" : gain(best.answer, modes.front().answer);
    text += fmt::format("  For your own program: {}.\n  To try it: {}\n", best.in_program,
                        command_for(asked, best));
    text += best.answer.advice.empty() ? "" : "  " + advice_line(best.answer);
    if (best.keeps < promise::exclusion) {
        const mode& exclusive = best_of(modes, promise::exclusion);
        text += fmt::format("If two threads must never work on one flow at once: {} ({}).\n",
                            exclusive.name, exclusive.options);
    }
    const mode& named = *std::ranges::find(modes, true, &mode::asked);
    if (!named.answer.advice.empty() && named.answer.advice != best.answer.advice) {
        text += fmt::format("For the options as given ({}):\n  {}", named.name,
                            advice_line(named.answer));
    }
    return text;
}

}  // namespace

std::string as_text(const question& asked, const findings& found) {
    if (found.modes.empty()) {
        return describe_machine(asked) + sweep_table(found.points);
    }
    return fmt::format("{}{}\n{}\n{}", describe_machine(asked),
                       describe_load(asked, found.points.front()), mode_table(found.modes),
                       recommendation(asked, found.modes));
}

}  // namespace tutti::app
