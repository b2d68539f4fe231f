// SPDX-License-Identifier: BSD-3-Clause
#include "lib/poll/option_checks.hpp"

#include <cmath>
#include <string>

#include <tutti/error.hpp>

namespace tutti::poll {
namespace {

using std::chrono::nanoseconds;

void check_time(const char* what, nanoseconds time, const char* example) {
    if (time.count() <= 0 || time > std::chrono::minutes{1}) {
        throw config_error(std::string{what} + " of " + std::to_string(time.count()) +
                           "ns is out of range: it must be above zero and at most 60s; try " +
                           example);
    }
}

void check_policy(const poll_options& options, std::size_t queues) {
    switch (options.policy) {
        case poll_policy::adaptive:
            return check_target(options.target);
        case poll_policy::busy:
            return;
        case poll_policy::fixed:
            return check_time("a sleep", options.sleep, "50us");
        case poll_policy::metronome:
            check_time("a vacation", options.vacation, "10us");
            check_time("a long sleep", options.long_sleep, "500us");
            if (options.threads < queues) {
                throw config_error("metronome needs a thread for each of its " +
                                   std::to_string(queues) + " queues, and has " +
                                   std::to_string(options.threads) +
                                   "; add threads, or use the adaptive policy");
            }
            return;
    }
    throw config_error("poll policy " + std::to_string(static_cast<int>(options.policy)) +
                       " does not exist; use adaptive, busy, fixed or metronome");
}

}  // namespace

void check_target(nanoseconds target) {
    check_time("a latency target", target, "50us");
}

poll_options checked(const poll_options& options, std::size_t queues) {
    if (options.threads == 0) {
        throw config_error("a poller with 0 threads would drain nothing; give it at least 1");
    }
    if (!std::isfinite(options.peak_rate) || options.peak_rate < 0) {
        throw config_error("a peak rate of " + std::to_string(options.peak_rate) +
                           " is out of range: give packets a second, or 0 for the link's");
    }
    if (options.max_sleep.count() != 0) {
        check_time("a longest sleep", options.max_sleep, "1ms, or 0 for no limit");
    }
    check_policy(options, queues);
    return options;
}

}  // namespace tutti::poll
