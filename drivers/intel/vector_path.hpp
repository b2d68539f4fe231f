// SPDX-License-Identifier: BSD-3-Clause
// scalar_path's four loops, on 4, 8 or 16 descriptors at a time. x86-64 only.
//
// A vector has one, two or four 16-byte parts, and each part holds 16 bytes of one descriptor. Four
// such rows, transposed, give four columns: each holds the same 32 bits of every descriptor. Any
// field of any format is then a shift and a mask. A second transpose turns the results back into
// rows, which are the mbufs' images.
//
// avx2.cpp and avx512.cpp compile this header for their own instruction sets. So everything in it
// depends on `Isa`, and it includes only what they have included before: no inline function may get
// such code by accident.
#pragma once

#include "drivers/intel/scalar_path.hpp"

namespace tutti::intel {

/// `Isa` gives the vector type, `lanes`, and the steps that differ between the widths. `Rest` takes
/// the descriptors that do not fill a vector.
template <class Isa, const format& F, class Rest = scalar_path<F>>
class vector_path {
    using lanes = typename Isa::lanes;
    static constexpr std::size_t parts = sizeof(lanes) / 16;
    static constexpr std::size_t words_in_vector = sizeof(lanes) / sizeof(word);
    static constexpr std::uint32_t width = 4 * parts;
    static_assert(arm_unit % words_in_vector == 0);

public:
    /// `Receive` and all that it calls, as one function in this instruction set.
    template <auto Receive>
    [[gnu::flatten, gnu::noinline]] static batch compiled(adopted_ring& self,
                                                          std::span<rte_mbuf*> room,
                                                          claim_limit limit) noexcept {
        return Receive(self, room, limit);
    }

    static std::uint32_t count_done(slot_run<F> from, std::uint32_t count) noexcept {
        std::uint32_t i = 0;
        while (count - i >= width && are_done(from + i, width)) {
            i += width;
        }
        return i == count ? i : i + Rest::count_done(from + i, count - i);
    }

    static bool are_done(slot_run<F> from, std::uint32_t count) noexcept {
        lanes done{};
        for (std::size_t lane = F.done.first / 32; lane < width; lane += 2 * F.words) {
            done[lane] = 1U << F.done.first % 32;
        }
        lanes all = Isa::load(from.descriptors);
        for (std::size_t w = vector_stride; w < count * F.words; w += vector_stride) {
            all &= Isa::load(from.descriptors + w);
        }
        return Isa::has_all(all, done);
    }

    static bool read(slot_run<F> from, std::uint32_t count, const mbuf_recipe& recipe,
                     mbuf_image* images, rte_mbuf** packets) noexcept {
        bool all_usual = true;
        std::size_t i = 0;
#pragma GCC unroll 2
        for (; count - i >= width; i += width) {
            all_usual &= make_images((from + i).descriptors, recipe, images + i);
            for (std::size_t w = i; w < i + width; w += words_in_vector) {
                Isa::store(packets + w, Isa::load(from.buffers + w));
            }
        }
        return (i == count || Rest::read(from + i, count - i, recipe, images + i, packets + i)) &&
               all_usual;
    }

    static void stamp(const mbuf_image* images, rte_mbuf* const* packets,
                      std::uint32_t count) noexcept {
        std::size_t i = 0;
        for (; count - i >= width; i += width) {
            for (std::size_t k = 0; k < width; ++k) {
                Isa::stamp(images[i + k], packets[i + k]);
            }
        }
        Rest::stamp(images + i, packets + i, count - i);
    }

    static void arm(slot_run<F> to, rte_mbuf* const* fresh, std::uint32_t count,
                    std::optional<word> data_offset) noexcept {
        if (!data_offset) {
            return Rest::arm(to, fresh, count, {});
        }
        const lanes offset = Isa::repeat(*data_offset, *data_offset);
        for (std::size_t i = 0; i < count; i += words_in_vector) {
            const lanes packets = Isa::load(fresh + i);
            Isa::store(to.buffers + i, packets);
            Isa::template arm<F.words>((to + i).descriptors, Isa::add64(packets, offset));
        }
    }

private:
    /// From one vector that holds done bits to the next.
    static constexpr std::size_t vector_stride = std::max<std::size_t>(words_in_vector, F.words);

    struct block {
        lanes a, b, c, d;
    };

    struct columns {
        block low;
        block high;  ///< Bytes 16-31, in the formats that have them.

        template <unsigned I>
        [[nodiscard]] lanes get() const noexcept {
            const block& half = I < 4 ? low : high;
            return I % 4 == 0 ? half.a : I % 4 == 1 ? half.b : I % 4 == 2 ? half.c : half.d;
        }
    };

    static bool make_images(const word* ring, const mbuf_recipe& recipe,
                            mbuf_image* images) noexcept {
        const columns d{transposed(rows<0>(ring)),
                        F.words == 4 ? transposed(rows<F.words / 4>(ring)) : block{}};
        write(images, Isa::repeat(recipe.rearm, recipe.rearm), flags(d, lanes{} + recipe.tag_flags),
              fields(d, types(d, ring, recipe)));
        return Isa::is_zero(surprises_in(d, std::make_index_sequence<2 * F.words>{}));
    }

    /// The descriptors' first 16 bytes, or with `Half` 1, their second.
    template <unsigned Half>
    static block rows(const word* ring) noexcept {
        constexpr std::size_t row = parts * F.words;
        return {Isa::template load_row<F.words, Half>(ring),
                Isa::template load_row<F.words, Half>(ring + row),
                Isa::template load_row<F.words, Half>(ring + 2 * row),
                Isa::template load_row<F.words, Half>(ring + 3 * row)};
    }

    static block transposed(const block& in) noexcept {
        const lanes ab_low = Isa::zip32_low(in.a, in.b);
        const lanes cd_low = Isa::zip32_low(in.c, in.d);
        const lanes ab_high = Isa::zip32_high(in.a, in.b);
        const lanes cd_high = Isa::zip32_high(in.c, in.d);
        return {Isa::zip64_low(ab_low, cd_low), Isa::zip64_high(ab_low, cd_low),
                Isa::zip64_low(ab_high, cd_high), Isa::zip64_high(ab_high, cd_high)};
    }

    template <field Bits>
    static lanes value(const columns& d) noexcept {
        constexpr unsigned shift = Bits.first % 32;
        lanes bits = d.template get<Bits.first / 32>() >> shift;
        if constexpr (shift + Bits.width > 32) {
            bits |= d.template get<Bits.first / 32 + 1>() << (32 - shift);
        }
        return bits & static_cast<std::uint32_t>(Bits.mask());
    }

    /// All ones where the bit is set.
    template <field Bit>
    static lanes is_set(const columns& d) noexcept {
        return Isa::spread_sign(d.template get<Bit.first / 32>() << (31 - Bit.first % 32));
    }

    template <std::size_t... I>
    static lanes surprises_in(const columns& d, std::index_sequence<I...>) noexcept {
        constexpr pattern expected = usual(F);
        return (((d.template get<I>() ^ std::uint32_t(expected.value[I / 2] >> I % 2 * 32)) &
                 std::uint32_t(expected.mask[I / 2] >> I % 2 * 32)) |
                ...);
    }

    /// Eight bytes of the table of ol_flags by hash_kind.
    static constexpr std::uint64_t hash_flags(unsigned first_kind) noexcept {
        static_assert((F.hashed_kinds & 1U) == 0, "a lane's upper three bytes look up kind 0");
        std::uint64_t bytes = 0;
        for (unsigned i = 0; i < 8; ++i) {
            bytes |= (F.hashed_kinds >> (first_kind + i) & 1U) * RTE_MBUF_F_RX_RSS_HASH << 8 * i;
        }
        return bytes;
    }

    static lanes flags(const columns& d, lanes tag_flags) noexcept {
        lanes all = lanes{} + F.good_flags;
        if constexpr (F.checked.exists()) {
            all &= is_set<F.checked>(d);
        }
        if constexpr (F.hash.exists()) {
            constexpr std::uint64_t low = hash_flags(0);
            constexpr std::uint64_t high = hash_flags(8);
            all |= Isa::look_up(Isa::repeat(low, high), value<F.hash_kind>(d));
        }
        return all | (is_set<F.tagged>(d) & tag_flags);
    }

    /// A column of packet types. A gather would be slower, on the CPUs that have one.
    static lanes types(const columns& d, const word* ring, const mbuf_recipe& recipe) noexcept {
        if constexpr (F.type.exists() && requires { Isa::look_up(recipe.first_types, lanes{}); }) {
            constexpr std::uint32_t known = std::tuple_size_v<decltype(recipe.first_types)>;
            if (const lanes type = value<F.type>(d); Isa::is_zero(type & ~(known - 1))) [[likely]] {
                return Isa::look_up(recipe.first_types, type);
            }
        }
        lanes all{};
        for (std::size_t i = 0; F.type.exists() && i < width; ++i) {
            all[i % parts * 4 + i / parts] = recipe.packet_types[F.type.of(ring + i * F.words)];
        }
        return all;
    }

    /// Rows of the images' second halves.
    static block fields(const columns& d, lanes type) noexcept {
        const lanes length = value<F.length>(d);
        return transposed({type, length, length | value<F.tag>(d) << 16U, value<F.hash>(d)});
    }

    static void write(mbuf_image* images, lanes rearm, lanes flags, const block& fields) noexcept {
        const lanes ab = Isa::zip32_low(flags, lanes{});
        const lanes cd = Isa::zip32_high(flags, lanes{});
        Isa::write(images, Isa::zip64_low(rearm, ab), fields.a);
        Isa::write(images + parts, Isa::zip64_high(rearm, ab), fields.b);
        Isa::write(images + 2 * parts, Isa::zip64_low(rearm, cd), fields.c);
        Isa::write(images + 3 * parts, Isa::zip64_high(rearm, cd), fields.d);
    }
};

}  // namespace tutti::intel
