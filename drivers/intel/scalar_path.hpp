// SPDX-License-Identifier: BSD-3-Clause
// The four loops of the data path, a descriptor at a time. They define what vector_path must do.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstring>

#include <rte_mbuf.h>

#include "drivers/intel/ring.hpp"

namespace tutti::intel {

inline std::byte* image_in(rte_mbuf* packet) noexcept {
    constexpr std::size_t start = offsetof(rte_mbuf, data_off);
    static_assert(offsetof(rte_mbuf, ol_flags) == start + offsetof(mbuf_image, ol_flags) &&
                  offsetof(rte_mbuf, packet_type) == start + offsetof(mbuf_image, packet_type) &&
                  offsetof(rte_mbuf, pkt_len) == start + offsetof(mbuf_image, pkt_len) &&
                  offsetof(rte_mbuf, data_len) == start + offsetof(mbuf_image, data_len) &&
                  offsetof(rte_mbuf, vlan_tci) == start + offsetof(mbuf_image, vlan_tci) &&
                  offsetof(rte_mbuf, hash) == start + offsetof(mbuf_image, hash));
    return reinterpret_cast<std::byte*>(packet) + start;
}

/// The ring from one slot on. A run of slots never wraps around its end.
template <const format& F>
struct slot_run {
    word* descriptors;
    rte_mbuf** buffers;

    slot_run operator+(std::size_t slots) const noexcept {
        return {descriptors + slots * F.words, buffers + slots};
    }
};

/// Every access to the ring is relaxed, and pairs with nothing: format_ring's barriers order them
/// against the NIC, and read_claim's against other threads.
template <const format& F>
struct scalar_path {
    template <auto Receive>
    static constexpr auto compiled = Receive;

    /// How many of the first are done.
    static std::uint32_t count_done(slot_run<F> from, std::uint32_t count) noexcept {
        constexpr word done = RTE_LE64(word{1} << F.done.first % 64);
        std::uint32_t i = 0;
        while (i < count && (shared((from + i).descriptors[F.done.first / 64]) & done) != 0) {
            ++i;
        }
        return i;
    }

    /// Whether all are. `count` is a multiple of every vector's width.
    static bool are_done(slot_run<F> from, std::uint32_t count) noexcept {
        return count_done(from, count) == count;
    }

    /// Copies the slots' mbuf pointers, and makes their images as if every descriptor were usual.
    /// Returns whether that was so.
    static bool read(slot_run<F> from, std::uint32_t count, const mbuf_recipe& recipe,
                     mbuf_image* images, rte_mbuf** packets) noexcept {
        constexpr pattern expected = usual(F);
        word surprises = 0;
        for (std::size_t i = 0; i < count; ++i) {
            std::array<word, F.words> d;
            copy(from + i, d.data());
            for (std::size_t w = 0; w < F.words; ++w) {
                surprises |= (rte_le_to_cpu_64(d[w]) ^ expected.value[w]) & expected.mask[w];
            }
            make_image(d.data(), recipe, images[i]);
            packets[i] = shared(from.buffers[i]);
        }
        return surprises == 0;
    }

    static void stamp(const mbuf_image* images, rte_mbuf* const* packets,
                      std::uint32_t count) noexcept {
        for (std::size_t i = 0; i < count; ++i) {
            std::memcpy(image_in(packets[i]), images + i, sizeof(mbuf_image));
        }
    }

    /// Puts `fresh` mbufs in a multiple of arm_unit slots. Each buffer's IOVA is its mbuf's address
    /// plus `data_offset`, if there is one. Without one, the cost is a miss on each mbuf.
    static void arm(slot_run<F> to, rte_mbuf* const* fresh, std::uint32_t count,
                    std::optional<word> data_offset) noexcept {
        for (std::size_t i = 0; i < count; ++i) {
            const word iova = data_offset
                                  ? reinterpret_cast<std::uintptr_t>(fresh[i]) + *data_offset
                                  : rte_mbuf_data_iova_default(fresh[i]);
            std::atomic_ref{to.buffers[i]}.store(fresh[i], ring::relaxed);
            std::atomic_ref{(to + i).descriptors[0]}.store(rte_cpu_to_le_64(iova), ring::relaxed);
            std::atomic_ref{(to + i).descriptors[1]}.store(0, ring::relaxed);
        }
    }

    /// One descriptor.
    static void copy(slot_run<F> from, word* to) noexcept {
#pragma GCC unroll 4
        for (std::size_t w = 0; w < F.words; ++w) {
            to[w] = shared(from.descriptors[w]);
        }
    }

private:
    template <class T>
    static T shared(T& in_ring) noexcept {
        return std::atomic_ref{in_ring}.load(ring::relaxed);
    }

    static void make_image(const word* d, const mbuf_recipe& recipe, mbuf_image& image) noexcept {
        // Without branches, which a mix of traffic would mispredict.
        const std::uint32_t hashed = F.hashed_kinds >> F.hash_kind.of(d) & 1U;
        const std::uint32_t checked = F.checked.exists() ? F.checked.of(d) : 1;
        image.rearm = recipe.rearm;
        image.ol_flags = hashed * RTE_MBUF_F_RX_RSS_HASH | (-F.tagged.of(d) & recipe.tag_flags) |
                         (-checked & F.good_flags);
        image.packet_type = F.type.exists() ? recipe.packet_types[F.type.of(d)] : 0;
        image.pkt_len = F.length.of(d);
        image.data_len = F.length.of(d);
        image.vlan_tci = F.tag.of(d);
        image.hash = F.hash.of(d);
    }
};

}  // namespace tutti::intel
