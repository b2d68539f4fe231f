// SPDX-License-Identifier: BSD-3-Clause
// The data path in AVX-512F and BW, compiled as avx2.cpp is.
#ifndef __clang__
// GCC 12 warns of the operands that its own AVX-512 intrinsics leave undefined.
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#include <immintrin.h>

#include "drivers/intel/format_ring.hpp"

// Not VL: with it, GCC moves the claim's 64-bit arithmetic into vectors, where it is slower.
#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512f,avx512bw"))), apply_to = function)
#else
#pragma GCC push_options
#pragma GCC target("avx512f,avx512bw")
#endif

#include "drivers/intel/avx2.hpp"

namespace tutti::intel {
namespace {

struct avx512 {
    using lanes [[gnu::vector_size(64)]] = std::uint32_t;

    static __m512i raw(lanes v) { return reinterpret_cast<__m512i>(v); }
    static lanes of(__m512i v) { return reinterpret_cast<lanes>(v); }

    static lanes repeat(word low, word high) { return of(_mm512_set4_epi64(high, low, high, low)); }
    static lanes add64(lanes a, lanes b) { return of(_mm512_add_epi64(raw(a), raw(b))); }
    static lanes spread_sign(lanes v) { return of(_mm512_srai_epi32(raw(v), 31)); }
    static lanes zip32_low(lanes a, lanes b) { return of(_mm512_unpacklo_epi32(raw(a), raw(b))); }
    static lanes zip32_high(lanes a, lanes b) { return of(_mm512_unpackhi_epi32(raw(a), raw(b))); }
    static lanes zip64_low(lanes a, lanes b) { return of(_mm512_unpacklo_epi64(raw(a), raw(b))); }
    static lanes zip64_high(lanes a, lanes b) { return of(_mm512_unpackhi_epi64(raw(a), raw(b))); }
    static lanes look_up(lanes in, lanes i) { return of(_mm512_shuffle_epi8(raw(in), raw(i))); }
    static bool has_all(lanes v, lanes bits) { return is_zero(~v & bits); }
    static bool is_zero(lanes v) { return _mm512_test_epi32_mask(raw(v), raw(v)) == 0; }
    static lanes load(const void* from) { return of(_mm512_loadu_si512(from)); }
    static void store(void* to, lanes v) { _mm512_storeu_si512(to, raw(v)); }

    static lanes look_up(const std::array<std::uint32_t, 128>& table, lanes i) {
        const lanes low = (i & 32) == 0 ? among_32(table.data(), i) : among_32(&table[32], i);
        const lanes high = (i & 32) == 0 ? among_32(&table[64], i) : among_32(&table[96], i);
        return (i & 64) == 0 ? low : high;
    }

    static lanes among_32(const std::uint32_t* table, lanes i) {
        return of(_mm512_permutex2var_epi32(raw(load(table)), raw(i), raw(load(table + 16))));
    }

    /// One half of each of four descriptors.
    template <unsigned Words, unsigned Half>
    static lanes load_row(const word* ring) {
        constexpr int picks = Half == 0 ? _MM_SHUFFLE(2, 0, 2, 0) : _MM_SHUFFLE(3, 1, 3, 1);
        return Words == 2 ? load(ring)
                          : of(_mm512_shuffle_i64x2(raw(load(ring)), raw(load(ring + 8)), picks));
    }

    /// Whole cache lines, with an IOVA in each descriptor's first word and zero in the others.
    template <unsigned Words>
    static void arm(word* ring, lanes iovas) {
        constexpr __mmask8 first_words = Words == 2 ? 0x55 : 0x11;
        const __m512i slots =
            Words == 2 ? __m512i{0, 0, 1, 1, 2, 2, 3, 3} : __m512i{0, 0, 0, 0, 1, 1, 1, 1};
        for (unsigned line = 0; line < Words; ++line) {
            const __m512i from = slots + line * 8 / Words;
            store(ring + 8 * line,
                  of(_mm512_maskz_permutexvar_epi64(first_words, from, raw(iovas))));
        }
    }

    static void write(mbuf_image* images, lanes heads, lanes fields) {
        const __m512i two{0, 1, 8, 9, 2, 3, 10, 11};
        store(images, of(_mm512_permutex2var_epi64(raw(heads), two, raw(fields))));
        store(images + 2, of(_mm512_permutex2var_epi64(raw(heads), two + 4, raw(fields))));
    }

    static void stamp(const mbuf_image& image, rte_mbuf* packet) { avx2::stamp(image, packet); }
};

template <const format& F>
using avx512_path = vector_path<avx512, F, avx2_path<F>>;

}  // namespace
}  // namespace tutti::intel

#ifdef __clang__
#pragma clang attribute pop
#else
#pragma GCC pop_options
#endif

tutti::intel::data_path tutti::intel::avx512_data_path(const format& layout) noexcept {
    return data_path_of<avx512_path>(layout);
}
