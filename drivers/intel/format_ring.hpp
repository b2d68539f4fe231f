// SPDX-License-Identifier: BSD-3-Clause
// The data path, compiled once for each format and instruction set.
//
//   1. Count the done descriptors.         4. Win them, with one CAS.
//   2. Read barrier.                       5. Refill, if a batch of slots is free.
//   3. Make their mbufs' images.           6. Stamp each mbuf with its image.
//
// Step 1 believes nothing but done bits, and step 3 reads the descriptors afresh. So the order in
// which a vector load reads its bytes does not matter, and no write-back is seen half made. Step 3
// writes only to the stack, so a claim that loses has changed nothing.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include <rte_io.h>
#include <rte_prefetch.h>

#include "drivers/intel/formats.hpp"
#include "drivers/intel/ring.hpp"
#include "drivers/intel/scalar_path.hpp"

namespace tutti::intel {

#if defined(RTE_LIBRTE_MEMPOOL_DEBUG) || defined(RTE_LIBRTE_MEMPOOL_STATS)
inline constexpr bool pool_is_audited = true;  ///< DPDK must see every mbuf that leaves it.
#else
inline constexpr bool pool_is_audited = false;
#endif

/// Takes whole units of mbufs, up to `wanted`, and returns how many mbufs that is.
inline std::uint32_t take_units(rte_mempool* pool, rte_mbuf** room, std::uint32_t wanted) noexcept {
    // A pool gives all or nothing, so one that is short of a batch is asked for a unit.
    for (const std::uint32_t count :
         {std::min(wanted / arm_unit * arm_unit, max_burst), arm_unit}) {
        if (rte_mempool_get_bulk(pool, reinterpret_cast<void**>(room), count) == 0) {
            return count;
        }
    }
    return 0;
}

/// One call's use of the ring, which is also the ring that it shows to read_claim. If `Full`, it
/// claims a full_burst that does not wrap, or nothing. Every loop's length is then a constant.
template <const format& F, class Path, bool Full>
class format_ring {
public:
    static batch receive(adopted_ring& self, std::span<rte_mbuf*> room,
                         claim_limit limit) noexcept {
        if (!self.is_held()) [[unlikely]] {
            return {{}, {self.claimed(), 0}};
        }
        copies made;
        format_ring ring{self, &made};
        const ticket won =
            self.claims_.claim(ring, room.first(std::min<std::size_t>(room.size(), most)), limit);
        return {ring.finish(room.first(won.span)), won};
    }

    /// Tries for a full burst, and failing that takes what there is.
    static batch receive_full(adopted_ring& self, std::span<rte_mbuf*> room,
                              claim_limit limit) noexcept {
        constexpr auto any = Path::template compiled<format_ring<F, Path, false>::receive>;
        if (room.size() != most || limit || !self.is_held()) {
            return any(self, room, limit);
        }
        copies made;
        format_ring ring{self, &made};
        const ticket won = self.claims_.claim(ring, room.first(most));
        if (won.span == 0) {
            return any(self, room.first(most), {});
        }
        const std::span packets = ring.finish(room.first(most));
        ring.look_ahead(won.end());
        return {packets, won};
    }

    static std::uint32_t backlog(adopted_ring& self) noexcept {
        format_ring ring{self, nullptr};
        return self.claims_.backlog(ring);
    }

    using entry = rte_mbuf*;

    std::uint32_t ready(position at, std::uint32_t count) noexcept {
        ++scans_;
        // An idle poll reads one descriptor, and leaves the lines behind it to the NIC.
        if (count == 0 || scalar::count_done(run_from(at), 1) == 0) {
            return 0;
        }
        const std::uint32_t done = Full ? full_burst_or_none(at, count) : count_done(at, count);
        // [write-back] The NIC sets the done bit last. Without this, read() and the application
        // could see the descriptor and the frame as they were before.
        rte_io_rmb();
        return done;
    }

    void read(position at, std::span<entry> packets) noexcept {
        mbuf_image* const images = made_->images.data();
        const std::uint32_t count = Full ? most : packets.size();
        const std::uint32_t unwrapped = Full ? most : before_wrap(at, count);
        all_usual_ = Path::read(run_from(at), unwrapped, self_.recipe_, images, packets.data());
        if (unwrapped < count) [[unlikely]] {
            all_usual_ &= scalar::read(run_from(at + unwrapped), count - unwrapped, self_.recipe_,
                                       images + unwrapped, &packets[unwrapped]);
        }
        if (!all_usual_) [[unlikely]] {
            copy_descriptors(self_, at, count, made_->descriptors.data());
        }
    }

    std::uint32_t arm(position at, std::uint32_t count) const noexcept {
        rte_mempool_cache* const cache =
            pool_is_audited ? nullptr
                            : rte_mempool_default_cache(self_.memory_.pool, rte_lcore_id());
        std::uint32_t armed = 0;
        for (; count - armed >= arm_batch; armed += arm_batch) {
            if (cache == nullptr || cache->len < arm_batch ||
                before_wrap(at + armed, arm_batch) < arm_batch) [[unlikely]] {
                return armed + arm_from_pool(self_, at + armed, count - armed);
            }
            // The mbufs are read where they lie in the cache, as in the PMDs' AVX-512 paths.
            cache->len -= arm_batch;
            Path::arm(run_from(at + armed), reinterpret_cast<rte_mbuf**>(&cache->objs[cache->len]),
                      arm_batch, self_.data_offset_);
        }
        return armed;
    }

    void publish(position posted) const noexcept {
        // [tail] rte_write32 starts with rte_io_wmb: the NIC sees the slots before the tail.
        // A write-combined store could be overtaken by the next refiller's.
        rte_write32(rte_cpu_to_le_32(self_.slot_of(posted - 1)), self_.memory_.tail);
    }

private:
    using scalar = scalar_path<F>;
    static constexpr std::uint32_t most = Full ? full_burst : max_burst;

    /// What a claim keeps of its slots, which may be armed again as soon as it has won.
    struct alignas(64) copies {
        std::array<mbuf_image, most> images;
        std::array<word, most * F.words> descriptors;  ///< Only if one of them is unusual.
    };

    format_ring(adopted_ring& self, copies* made) noexcept : self_{self}, made_{made} {}

    slot_run<F> run_from(position at) const noexcept {
        return slot_run<F>{self_.memory_.descriptors, self_.memory_.buffers} + self_.slot_of(at);
    }

    std::uint32_t before_wrap(position at, std::uint32_t count) const noexcept {
        return std::min(count, self_.slots_ - self_.slot_of(at));
    }

    std::uint32_t count_done(position at, std::uint32_t count) const noexcept {
        const std::uint32_t unwrapped = before_wrap(at, count);
        std::uint32_t done = Path::count_done(run_from(at), unwrapped);
        if (done == unwrapped && done < count) [[unlikely]] {
            done += scalar::count_done(run_from(at + done), count - done);
        }
        return done;
    }

    std::uint32_t full_burst_or_none(position at, std::uint32_t count) const noexcept {
        const bool is_full = before_wrap(at, count) == most && Path::are_done(run_from(at), most);
        return is_full ? most : 0;
    }

    /// Fetches the descriptors of the burst after the next, since a CAS waits for every miss before
    /// it. While threads race for the ring, that burst is likely our next, and goes straight to L1.
    void look_ahead(position next) const noexcept {
        const std::int64_t left = ring::distance(next, self_.raced_until_.load(ring::relaxed));
        if (scans_ > 1 && left < self_.slots_) {
            self_.raced_until_.store(next + 2 * position{self_.slots_}, ring::relaxed);
        }
        if (before_wrap(next + most, most) < most) {
            return;
        }
        const slot_run<F> ahead = run_from(next + most);
        if (left > 0) {
            for_each_line<rte_prefetch0, most * F.words>(ahead.descriptors);
            for_each_line<rte_prefetch0, most>(ahead.buffers);
        } else {
            for_each_line<rte_prefetch1, most * F.words>(ahead.descriptors);
        }
    }

    template <auto Fetch, std::size_t Words>
    static void for_each_line(const auto* words) noexcept {
        for (std::size_t w = 0; w < Words; w += RTE_CACHE_LINE_SIZE / sizeof(word)) {
            Fetch(words + w);
        }
    }

    std::span<rte_mbuf*> finish(std::span<rte_mbuf*> packets) noexcept {
        // First, or the lock would have to wait for the stores to the mbufs, which tend to miss.
        self_.claims_.refill(*this, arm_batch);
        Path::stamp(made_->images.data(), packets.data(), packets.size());
        return all_usual_ ? packets : self_.review(made_->descriptors.data(), packets);
    }

    // These two are rare. Apart, they take no registers from the rest.

    [[gnu::noinline]] static void copy_descriptors(adopted_ring& self, position at,
                                                   std::uint32_t count, word* to) noexcept {
        for (std::size_t i = 0; i < count; ++i) {
            scalar::copy(format_ring{self, nullptr}.run_from(at + i), to + i * F.words);
        }
    }

    [[gnu::noinline]] static std::uint32_t arm_from_pool(adopted_ring& self, position at,
                                                         std::uint32_t count) noexcept {
        const format_ring ring{self, nullptr};
        std::uint32_t armed = 0;
        while (count - armed >= arm_unit) {
            const slot_run<F> to = ring.run_from(at + armed);
            const std::uint32_t taken = take_units(self.memory_.pool, to.buffers,
                                                   ring.before_wrap(at + armed, count - armed));
            if (taken == 0) {
                break;
            }
            scalar::arm(to, to.buffers, taken, self.data_offset_);
            armed += taken;
        }
        return armed;
    }

    adopted_ring& self_;
    copies* const made_;
    unsigned scans_ = 0;  // More than one, if the claim lost a race.
    bool all_usual_ = true;
};

/// The data path of `layout`, which is formats[I] or a later one.
template <template <const format&> class Path, std::size_t I = 0>
data_path data_path_of(const format& layout) noexcept {
    if constexpr (I + 1 < formats.size()) {
        if (&layout != formats[I]) {
            return data_path_of<Path, I + 1>(layout);
        }
    }
    using path = Path<*formats[I]>;
    return {path::template compiled<format_ring<*formats[I], path, true>::receive_full>,
            format_ring<*formats[I], scalar_path<*formats[I]>, false>::backlog};
}

data_path sse4_data_path(const format& layout) noexcept;
data_path avx2_data_path(const format& layout) noexcept;
data_path avx512_data_path(const format& layout) noexcept;

}  // namespace tutti::intel
