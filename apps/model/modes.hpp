// SPDX-License-Identifier: BSD-3-Clause
// Stock RSS beside each of Tutti's modes, on one load, and the choice among them.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "apps/model/forecast.hpp"

namespace tutti::app {

/// What a program may rely on. Each includes those before it.
enum class promise {
    none,
    order,      ///< A flow's packets leave in the order of their arrival.
    exclusion,  ///< One thread at a time works on a flow, so its state needs no lock.
};

struct mode {
    std::string_view name;
    promise keeps = promise::none;
    std::string_view in_program;  ///< How a program of one's own gets it.
    std::string options;          ///< How tutti-fwd does.
    bool asked = false;           ///< The options name it.
    forecast answer;
    unsigned rank = 0;  ///< From 1, for the best.
};

/// Simulates and ranks them all, at the question's first rate and target. Stock RSS comes first.
/// The asked and the recommended modes get advice.
std::vector<mode> compare_modes(const question& asked);

/// What the options say that the program relies on.
promise needed_by(const question& asked);

/// The best of the modes that keep that promise.
const mode& best_of(std::span<const mode> modes, promise needed);

}  // namespace tutti::app
