// SPDX-License-Identifier: BSD-3-Clause
#include <nlohmann/json.hpp>

#include "apps/model/report.hpp"

namespace tutti::app {
namespace {

using json = nlohmann::ordered_json;

constexpr double us = 1e3;

json latency_of(const model::latency_summary& latency) {
    if (latency.max == 0) {
        return nullptr;
    }
    return {{"mean", latency.mean / us}, {"typical", latency.typical / us},
            {"p50", latency.p50 / us},   {"p99", latency.p99 / us},
            {"p999", latency.p999 / us}, {"max", latency.max / us}};
}

json figures_of(const forecast& answer) {
    return {{"rate", answer.rate},
            {answer.setup.aim.p99 ? "target_p99_us" : "target_us",
             answer.target > 0 ? json(answer.target / us) : json()},
            {"cpu_cores", answer.run.cpu_cores},
            {"latency_us", latency_of(answer.run.latency)},
            {"wakeups_per_second", answer.run.wakeups_per_second},
            {"load", answer.load},
            {"loss", answer.loss()},
            {"reordered_share", answer.reordered()},
            {"paced_by", paced_by(answer)},
            {"target_met", answer.target_met()}};
}

json point_of(const forecast& answer) {
    json point = figures_of(answer);
    point["ring_needed"] = answer.ring_needed ? json(*answer.ring_needed) : json();
    point["advice"] = answer.advice;
    return point;
}

json mode_of(const question& asked, const mode& each) {
    json entry{{"mode", each.name},
               {"rank", each.rank},
               {"options", each.options},
               {"command", command_for(asked, each)}};
    entry.update(figures_of(each.answer));
    return entry;
}

json machine_of(const question& asked) {
    const model::machine& host = asked.asked.host;
    json wakeups = json::array();
    for (const model::wakeup& each : host.wakeups) {
        wakeups.push_back({{"after_us", each.after / us},
                           {"cost_us", each.cost / us},
                           {"lateness_us", each.lateness / us},
                           {"jitter_us", each.jitter / us}});
    }
    return {{"timed_here", asked.timed_here},
            {"wakeups", wakeups},
            {"timer_saving_us", host.timer_saving / us},
            {"rouse_cost_us", host.rouse_cost / us},
            {"packet_cost_ns", host.packet_cost},
            {"line_transfer_ns", host.line_transfer},
            {"poll_cost_ns", host.poll_cost},
            {"ticket_cost_ns", host.ticket_cost},
            {"flow_cost_ns", host.flow_cost},
            {"shard_cost_ns", host.shard_cost}};
}

}  // namespace

std::string as_json(const question& asked, const findings& found) {
    json report{{"schema", 1}, {"simulated", true}};
    if (!found.modes.empty()) {
        const mode& best = best_of(found.modes, needed_by(asked));
        report.update(point_of(found.points.front()));
        report["recommended"] = mode_of(asked, best);
        report["recommended"].update(point_of(best.answer));
    }
    for (const mode& each : found.modes) {
        report["modes"].push_back(mode_of(asked, each));
    }
    report["machine"] = machine_of(asked);
    for (const forecast& answer : found.points) {
        report["points"].push_back(point_of(answer));
    }
    // A capture's name need not be UTF-8.
    return report.dump(2, ' ', false, json::error_handler_t::replace) + "\n";
}

}  // namespace tutti::app
