// SPDX-License-Identifier: BSD-3-Clause
// The data path in SSE4.1, which is part of what DPDK is compiled for.
#include <immintrin.h>

#include "drivers/intel/format_ring.hpp"
#include "drivers/intel/vector_path.hpp"

namespace tutti::intel {
namespace {

struct sse4 {
    using lanes [[gnu::vector_size(16)]] = std::uint32_t;

    static __m128i raw(lanes v) { return reinterpret_cast<__m128i>(v); }
    static lanes of(__m128i v) { return reinterpret_cast<lanes>(v); }

    static lanes repeat(word low, word high) { return of(_mm_set_epi64x(high, low)); }
    static lanes add64(lanes a, lanes b) { return of(_mm_add_epi64(raw(a), raw(b))); }
    static lanes spread_sign(lanes v) { return of(_mm_srai_epi32(raw(v), 31)); }
    static lanes zip32_low(lanes a, lanes b) { return of(_mm_unpacklo_epi32(raw(a), raw(b))); }
    static lanes zip32_high(lanes a, lanes b) { return of(_mm_unpackhi_epi32(raw(a), raw(b))); }
    static lanes zip64_low(lanes a, lanes b) { return of(_mm_unpacklo_epi64(raw(a), raw(b))); }
    static lanes zip64_high(lanes a, lanes b) { return of(_mm_unpackhi_epi64(raw(a), raw(b))); }
    static lanes look_up(lanes table, lanes i) { return of(_mm_shuffle_epi8(raw(table), raw(i))); }
    static bool has_all(lanes v, lanes bits) { return _mm_testc_si128(raw(v), raw(bits)) != 0; }
    static bool is_zero(lanes v) { return _mm_testz_si128(raw(v), raw(v)) != 0; }

    static lanes load(const void* from) {
        return of(_mm_loadu_si128(static_cast<const __m128i*>(from)));
    }
    static void store(void* to, lanes v) { _mm_storeu_si128(static_cast<__m128i*>(to), raw(v)); }

    template <unsigned Words, unsigned Half>
    static lanes load_row(const word* ring) {
        return load(ring + 2 * Half);
    }

    template <unsigned Words>
    static void arm(word* ring, lanes iovas) {
        store(ring, zip64_low(iovas, lanes{}));
        store(ring + Words, zip64_high(iovas, lanes{}));
    }

    static void write(mbuf_image* images, lanes heads, lanes fields) {
        store(&images->rearm, heads);
        store(&images->packet_type, fields);
    }

    static void stamp(const mbuf_image& image, rte_mbuf* packet) {
        std::memcpy(image_in(packet), &image, sizeof image);
    }
};

template <const format& F>
using sse4_path = vector_path<sse4, F>;

}  // namespace

data_path sse4_data_path(const format& layout) noexcept {
    return data_path_of<sse4_path>(layout);
}

}  // namespace tutti::intel
