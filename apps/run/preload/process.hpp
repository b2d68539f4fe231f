// SPDX-License-Identifier: BSD-3-Clause
// What holds for the whole process.
#pragma once

#include "apps/run/settings.hpp"

namespace tutti::preload {

/// What tutti-run was given.
const settings& wanted() noexcept;

/// Whether a secondary process could attach to this one, and poll some of its queues.
bool allows_secondaries();

}  // namespace tutti::preload
