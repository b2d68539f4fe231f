// SPDX-License-Identifier: BSD-3-Clause
// Whether a poller has met its target, and if not, why and what would help.
#pragma once

#include <tutti/poller.hpp>

#include "model/sleep/verdict.hpp"

namespace tutti::poll {

/// The worst power saving among the CPUs that the threads run on.
struct power_saving {
    bool wakes_late = false;  ///< One may enter an idle state that is too slow to leave.
    double speed = 1;         ///< The least share of its top frequency that a governor gives one.
};

struct findings {
    model::verdict estimated;
    poll_evidence seen;
    double lost_share = 0;            ///< Of the packets, at full rings.
    std::function<bool()> throttled;  ///< Whether the cgroup has run out of its quota.
    unsigned threads = 1;
    unsigned cpus = 1;
    std::function<power_saving()> power = [] { return power_saving{}; };
};

/// Fills in `target_met`, `cause`, `remedy`, `paced_by` and `reason`, from the status's target.
void diagnose(const findings& found, poll_status& status);

}  // namespace tutti::poll
