// SPDX-License-Identifier: BSD-3-Clause
#include <fmt/core.h>

#include "apps/common/units.hpp"
#include "apps/fwd/report.hpp"

namespace tutti::fwd {

using app::format_rate;
using app::format_time;

namespace {

std::string causes(const tally& counts) {
    std::string parts;
    for (const auto& [cause, count] : counts.dropped) {
        if (count > 0) {
            parts += fmt::format("{}{} {}", parts.empty() ? "" : ", ", cause, count);
        }
    }
    return parts.empty() ? "" : " (" + parts + ")";
}

}  // namespace

std::string summary(const forwarder& run, const outcome& result) {
    const tally& total = result.total;
    std::string text;
    const auto row = [&](std::string_view label, const std::string& value) {
        text += fmt::format("{:<11}{}\n", label, value);
    };
    row("Forwarded",
        fmt::format("{} of {} packets in {}, {}", total.forwarded, total.offered,
                    format_time(total.wall_ns), format_rate(total.forwarded / total.seconds())));
    row("Dropped", fmt::format("{}{}", total.all_dropped(), causes(total)));
    row("Reordered", run.wanted.ordered
                         ? fmt::format("{}; the ordering window filled {} times", total.reordered,
                                       run.threads().counters().window_full)
                         : std::to_string(total.reordered));
    if (const auto& l = result.latency) {
        row("Latency",
            fmt::format("typical {}, mean {}, p99 {}, max {}", format_time(l->typical_ns),
                        format_time(l->mean_ns), format_time(l->p99_ns), format_time(l->max_ns)));
    }
    row("CPU",
        fmt::format("{:.3f} cores, {:.0f} wake-ups a second", total.cores(total.process_cpu_ns),
                    total.polling.wakeups / total.seconds()));
    std::string shares;
    for (const thread_packets& thread : total.threads) {
        shares += (shares.empty() ? "" : " + ") + std::to_string(thread.received);
    }
    row("Threads", shares + " packets");
    if (total.helped > 0) {
        row("Helped", fmt::format("{} packets ({:.1f}%) were claimed from another thread's queue",
                                  total.helped, 100.0 * total.helped / total.received));
    }
    if (const poll_status& poll = total.polling; !run.wanted.replay.saturate) {
        if (!poll.target_met) {
            row("Target", fmt::format("missed ({}): {}; {}", poll.cause, poll.reason, poll.remedy));
        } else if (!poll.reason.empty()) {
            row("Pace", std::string{poll.reason});
        }
    }
    return text;
}

std::string live_line(const tally& step, double elapsed_s) {
    const std::string latency =
        step.latency.packets > 0 ? format_time(step.latency.sum_ns / step.latency.packets) : "-";
    return fmt::format("{:6.0f} s  {:>11}  latency {:>9}  CPU {:5.3f}  dropped {}{}\n", elapsed_s,
                       format_rate(step.forwarded / step.seconds()), latency,
                       step.cores(step.process_cpu_ns), step.all_dropped(), causes(step));
}

}  // namespace tutti::fwd
