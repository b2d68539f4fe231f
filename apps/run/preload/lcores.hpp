// SPDX-License-Identifier: BSD-3-Clause
#pragma once

namespace tutti::preload {

/// Call it on the main lcore.
void note_main_lcore() noexcept;

/// From now on, watches for lcores that spin without polling an RX queue, and names each once.
void watch_lcores() noexcept;

/// Ends that, before the EAL does.
void ignore_lcores() noexcept;

}  // namespace tutti::preload
