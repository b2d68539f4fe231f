// SPDX-License-Identifier: BSD-3-Clause
// Standing in for a library's function, and calling the one below.
#pragma once

#include <dlfcn.h>

#include <tutti/export.h>

#include "apps/lab/nic/settings.hpp"

#define STAND_IN extern "C" TUTTI_API

/// The definition of `function` that ours hides.
#define BELOW(function)                                                           \
    [] {                                                                          \
        static auto* const below =                                                \
            reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function)); \
        return below;                                                             \
    }()

namespace tutti::lab {

/// What TUTTI_NIC said when the EAL started, which is before there is any port.
const settings& wanted() noexcept;

}  // namespace tutti::lab
