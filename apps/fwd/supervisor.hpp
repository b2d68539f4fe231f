// SPDX-License-Identifier: BSD-3-Clause
// The thread that prints, watches the links, and decides when the run is over.
#pragma once

#include "apps/fwd/report.hpp"
#include "apps/fwd/text_output.hpp"

namespace tutti::fwd {

/// Releases the threads, and returns once they have ended and every device has stopped.
outcome supervise(forwarder& run, text_output& timeline, text_output& screen);

}  // namespace tutti::fwd
