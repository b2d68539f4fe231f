// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include "apps/fwd/scheme.hpp"

namespace tutti::peers {

/// The scheme that --share or --poll ramp names. Throws config_error.
std::unique_ptr<fwd::scheme> teams_for(fwd::forwarder& run);

}  // namespace tutti::peers
