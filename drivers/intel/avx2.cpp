// SPDX-License-Identifier: BSD-3-Clause
// The data path in AVX2. Only the code between the pragmas is compiled for it: with -mavx2, the
// linker could pick this file's copy of an inline function for a CPU that cannot run it.
#include <immintrin.h>

#include "drivers/intel/format_ring.hpp"

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2"))), apply_to = function)
#else
#pragma GCC push_options
#pragma GCC target("avx2")
#endif

#include "drivers/intel/avx2.hpp"

#ifdef __clang__
#pragma clang attribute pop
#else
#pragma GCC pop_options
#endif

tutti::intel::data_path tutti::intel::avx2_data_path(const format& layout) noexcept {
    return data_path_of<avx2_path>(layout);
}
