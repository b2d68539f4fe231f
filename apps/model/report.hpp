// SPDX-License-Identifier: BSD-3-Clause
// tutti-model's answer, for a reader and for a script.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "apps/model/modes.hpp"

namespace tutti::app {

struct findings {
    std::vector<forecast> points;  ///< Of the mode that the options name.
    std::vector<mode> modes;       ///< None for a sweep.
};

std::string as_text(const question& asked, const findings& found);

/// Every forecast is under "points". A lone one also stands at the top, as in tutti-fwd's report.
std::string as_json(const question& asked, const findings& found);

/// What set the time between drains, in the words of tutti-fwd's report.
inline std::string_view paced_by(const forecast& answer) {
    constexpr std::array policies{"", "busy", "fixed", "metronome"};
    return answer.target > 0 ? name_of(answer.run.limit)
                             : policies[static_cast<int>(answer.setup.poll)];
}

/// A command that runs that mode on the same load.
inline std::string command_for(const question& asked, const mode& chosen) {
    return "tutti-fwd " + chosen.options + asked.traffic_options +
           (asked.load.synth() ? " --duration 5s" : "");
}

}  // namespace tutti::app
