// SPDX-License-Identifier: BSD-3-Clause
// vector_path's steps in AVX2. avx512.cpp uses them too, for what does not fill its own vectors.
// They have no linkage, so that the linker cannot give its copies to a CPU that has only AVX2.
#pragma once

#include <immintrin.h>

#include "drivers/intel/vector_path.hpp"

namespace tutti::intel {
namespace {  // NOLINT(cert-dcl59-cpp,misc-anonymous-namespace-in-header)

struct avx2 {
    using lanes [[gnu::vector_size(32)]] = std::uint32_t;

    static __m256i raw(lanes v) { return reinterpret_cast<__m256i>(v); }
    static lanes of(__m256i v) { return reinterpret_cast<lanes>(v); }

    static lanes repeat(word low, word high) { return of(_mm256_set_epi64x(high, low, high, low)); }
    static lanes add64(lanes a, lanes b) { return of(_mm256_add_epi64(raw(a), raw(b))); }
    static lanes spread_sign(lanes v) { return of(_mm256_srai_epi32(raw(v), 31)); }
    static lanes zip32_low(lanes a, lanes b) { return of(_mm256_unpacklo_epi32(raw(a), raw(b))); }
    static lanes zip32_high(lanes a, lanes b) { return of(_mm256_unpackhi_epi32(raw(a), raw(b))); }
    static lanes zip64_low(lanes a, lanes b) { return of(_mm256_unpacklo_epi64(raw(a), raw(b))); }
    static lanes zip64_high(lanes a, lanes b) { return of(_mm256_unpackhi_epi64(raw(a), raw(b))); }
    static lanes look_up(lanes in, lanes i) { return of(_mm256_shuffle_epi8(raw(in), raw(i))); }
    static bool has_all(lanes v, lanes bits) { return _mm256_testc_si256(raw(v), raw(bits)) != 0; }
    static bool is_zero(lanes v) { return _mm256_testz_si256(raw(v), raw(v)) != 0; }

    // DPDK's -march=corei7 has GCC split the usual unaligned loads and stores into halves.
    static lanes load(const void* from) {
        return of(_mm256_lddqu_si256(static_cast<const __m256i*>(from)));
    }
    static void store(void* to, lanes v) {
        asm("vmovdqu %1, %0" : "=m"(*static_cast<__m256i_u*>(to)) : "x"(v));
    }

    /// One half of each of two descriptors.
    template <unsigned Words, unsigned Half>
    static lanes load_row(const word* ring) {
        const auto* const first = reinterpret_cast<const __m128i*>(ring) + Half;
        return Words == 2 ? load(ring) : of(_mm256_loadu2_m128i(first + Words / 2, first));
    }

    template <unsigned Words>
    static void arm(word* ring, lanes iovas) {
        const auto slot = [ring](int i) { return reinterpret_cast<__m128i*>(ring + i * Words); };
        _mm256_storeu2_m128i(slot(2), slot(0), raw(zip64_low(iovas, lanes{})));
        _mm256_storeu2_m128i(slot(3), slot(1), raw(zip64_high(iovas, lanes{})));
    }

    static void write(mbuf_image* images, lanes heads, lanes fields) {
        store(images, of(_mm256_permute2x128_si256(raw(heads), raw(fields), 0x20)));
        store(images + 1, of(_mm256_permute2x128_si256(raw(heads), raw(fields), 0x31)));
    }

    static void stamp(const mbuf_image& image, rte_mbuf* packet) {
        store(image_in(packet), load(&image));
    }
};

template <const format& F>
using avx2_path = vector_path<avx2, F>;

}  // namespace
}  // namespace tutti::intel
