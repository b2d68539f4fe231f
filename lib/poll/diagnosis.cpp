// SPDX-License-Identifier: BSD-3-Clause
#include "lib/poll/diagnosis.hpp"

#include <algorithm>

namespace tutti::poll {
namespace {

/// Losing a larger share of the packets misses the target. A single stall loses fewer.
constexpr double most_lost = 0.02;

/// A CPU below this share of its top frequency has been slowed. Few hold the very top under load.
constexpr double slowed = 0.75;

struct diagnosis {
    std::string_view cause;
    std::string_view reason;
    std::string_view remedy;
};

bool is_met(const findings& found, const poll_status& status) noexcept {
    if (found.lost_share + found.seen.lost_share > most_lost) {
        return false;
    }
    if (const auto& latency = found.seen.latency) {
        // `typical` gives every time window the same weight, however few packets it holds, so it
        // can flatter bursty traffic. The median of all packets does not.
        const double measured = status.measure == latency_measure::p99
                                    ? latency->p99_ns
                                    : std::max(latency->typical_ns, latency->p50_ns);
        return measured <= model::tuning::tolerance * status.target.count();
    }
    return found.estimated.target_met;
}

/// Causes outside the poller are checked first, since to the poller they look like load or work.
diagnosis cause_of(const findings& found, const poll_status& status) {
    if (found.seen.transmit_stuck) {
        return {"transmit", "threads waited for a full TX queue",
                "see why that device sends so slowly, such as a link that is down or slower"};
    }
    if (found.throttled()) {
        return {"throttled", "the cgroup was throttled, having used up its CPU quota",
                "raise the quota, or remove it"};
    }
    if (found.estimated.cause == model::delay::load ||
        found.estimated.usual_limit == model::sleep_limit::load) {
        return {"load", "the load was more than the threads could clear",
                found.threads < found.cpus ? "add threads, or lower the rate or the work"
                                           : "add CPUs and threads, or lower the rate or the work"};
    }
    const power_saving power = found.power();
    const double at_full_speed =
        found.seen.latency ? found.seen.latency->typical_ns * power.speed : 0;
    if (found.estimated.cause == model::delay::wakeups && power.wakes_late) {
        return {"idle states", "CPUs were slow to leave a deep idle state",
                "pin the threads and run as root, or lower each CPU's pm_qos_resume_latency_us"};
    }
    if (power.speed < slowed && at_full_speed < status.target.count()) {
        return {"governor", "the frequency governor slowed CPUs that mostly sleep",
                "give those CPUs the performance governor, or schedutil"};
    }
    if (found.estimated.cause == model::delay::work) {
        return {"work", "packets spent too long on their own work and on that of those ahead",
                "make the slow packets cheaper, or raise the target to allow for them"};
    }
    return {"cpus", "threads had to wait for a CPU",
            found.threads > found.cpus
                ? "use no more threads than there are CPUs"
                : "give them CPUs that nothing else uses, or raise the target"};
}

}  // namespace

void diagnose(const findings& found, poll_status& status) {
    const model::sleep_limit limit = found.estimated.usual_limit;
    status.paced_by = model::name_of(limit);
    status.reason = model::explain(limit);
    status.target_met = is_met(found, status);
    if (!status.target_met) {
        const diagnosis why = cause_of(found, status);
        status.cause = why.cause;
        status.reason = why.reason;
        status.remedy = why.remedy;
        if (limit == model::sleep_limit::target || why.cause == "load") {
            status.paced_by = why.cause;
        }
    }
}

}  // namespace tutti::poll
