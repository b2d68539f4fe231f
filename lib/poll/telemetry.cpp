// SPDX-License-Identifier: BSD-3-Clause
#include "lib/poll/telemetry.hpp"

#include <cmath>
#include <ctime>

namespace tutti::telemetry {
namespace {

struct poller_kind {
    static constexpr const char* name = "poller";
    static constexpr const char* subject = "poller";
};

std::uint64_t process_cpu_ns() noexcept {
    timespec used{};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return used.tv_sec * std::uint64_t{1'000'000'000} + used.tv_nsec;
}

}  // namespace

listing list_poller(const poller& source, const poll_options& options) {
    return table<poller_kind>::add([&source, options](reply& out) {
        const poll_status status = source.status();
        out.add("policy", std::string{name_of(options.policy)});
        out.add("threads", options.threads);
        out.add("wakeups", status.wakeups);
        out.add("own", status.own);
        out.add("helped", status.helped);
        out.add("load_permille", std::llround(status.load * 1000));  // Telemetry has no fractions.
        out.add("beat_ns", status.beat.count());
        out.add("paced_by", std::string{status.paced_by});
        out.add("target_ns", status.target.count());
        out.add("measure", status.measure == latency_measure::p99 ? "p99" : "mean");
        out.add("process_cpu_ns", process_cpu_ns());
        if (const auto& latency = status.latency) {
            out.add("latency_typical_ns", std::llround(latency->typical_ns));
            out.add("latency_mean_ns", std::llround(latency->mean_ns));
            out.add("latency_p99_ns", std::llround(latency->p99_ns));
        }
        out.add("target_met", status.target_met ? 1 : 0);
        out.add("cause", std::string{status.cause});
        out.add("remedy", std::string{status.remedy});
    });
}

}  // namespace tutti::telemetry
