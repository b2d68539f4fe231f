// SPDX-License-Identifier: BSD-3-Clause
// A NIC's descriptor ring, shared by read_claim. This is the part that no format changes.
//
// The PMD fills the ring and starts it. resume() then moves the mbufs from the PMD's array to ours,
// and leaves the PMD's empty. So a stop that we are not told of frees nothing, where it would
// otherwise free mbufs that were handed out.
//
// Invariants
//   1. Position p is in slot (p - origin) mod N: the NIC starts again at slot 0, positions do not.
//   2. The tail is the last armed slot. The NIC stops short of it, so it never fills the ring.
//   3. `posted` is a multiple of arm_unit from the origin, so a unit never wraps around the ring.
//   4. Each armed mbuf is in the PMD's array or is ours to free, never both.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include <tutti/driver.hpp>

#include "drivers/ethdev/queues.hpp"
#include "drivers/intel/site.hpp"
#include "lib/ring/read_claim.hpp"
#include "lib/stats/counter.hpp"

namespace tutti::intel {

/// ice ignores the tail's low three bits. Eight mbuf pointers are also one cache line.
inline constexpr std::uint32_t arm_unit = 8;

/// Slots armed for one write of the tail, which crosses the bus. It is the PMDs' default too.
inline constexpr std::uint32_t arm_batch = 32;

/// What nearly every program asks for. A claim of just so many has code of its own.
inline constexpr std::uint32_t full_burst = 32;

/// A smaller ring could be left with too little armed, between refills.
inline constexpr std::uint32_t min_slots = 64;

/// The 32 bytes of an mbuf that receiving sets, as they lie in it.
struct alignas(32) mbuf_image {
    std::uint64_t rearm;  ///< data_off, refcnt, nb_segs and port.
    std::uint64_t ol_flags;
    std::uint32_t packet_type;
    std::uint32_t pkt_len;
    std::uint16_t data_len;
    std::uint16_t vlan_tci;
    std::uint32_t hash;
};

/// What goes into each image beside the descriptor's own fields.
struct mbuf_recipe {
    std::uint64_t rearm = 0;
    std::uint32_t tag_flags = 0;
    const std::uint32_t* packet_types = nullptr;  ///< By the descriptor's type.

    /// The start of that table, where every family has the types of untunnelled IP.
    alignas(64) std::array<std::uint32_t, 128> first_types{};
};

class adopted_ring;

/// The calls that are compiled for each format and instruction set.
struct data_path {
    batch (*receive)(adopted_ring&, std::span<rte_mbuf*>, claim_limit) noexcept;
    std::uint32_t (*backlog)(adopted_ring&) noexcept;
};

class adopted_ring final : public rx_driver {
public:
    /// Empty until it is resumed. `pmd` and `otherwise` are as for adopt(). Throws config_error for
    /// a size that positions cannot index.
    adopted_ring(ethdev_queue at, std::uint32_t slots, const fp_ops& pmd, std::string otherwise);
    ~adopted_ring() override { suspend(); }

    /// Takes over the ring, which has started and has not been polled since. If a check fails, it
    /// throws device_error and has changed nothing.
    void resume() override;

    /// Gives the armed mbufs back: to the PMD if the ring still runs, and otherwise to the pool.
    void suspend() noexcept override;

    batch receive(std::span<rte_mbuf*> room, claim_limit limit) noexcept override {
        return path_.receive(*this, room, limit);
    }

    position claimed() const noexcept override { return claims_.claimed(); }
    rx_counters counters() override;

    std::uint32_t slots() const noexcept override { return slots_; }
    double peak_rate() const noexcept override { return peak_rate_; }
    std::uint32_t backlog() noexcept override { return is_held() ? path_.backlog(*this) : 0; }
    rte_mempool* pool() const noexcept override { return memory_.pool; }
    fold_set folds() const override { return symmetric_rss::folds_of(at_.port, at_.queue); }
    stall stalled() const noexcept override;
    int descriptor() const noexcept override { return interrupt_.descriptor(); }
    bool arm() noexcept override;
    void disarm() noexcept override { interrupt_.disarm(); }

private:
    template <const format& F, class Path, bool Full>
    friend class format_ring;

    std::uint32_t slot_of(position at) const noexcept { return (at - origin_) & (slots_ - 1); }

    /// A stop replaces the port's queues in its row, and a start fills the PMD's array again.
    bool is_held() const noexcept {
        return pmd_.rxq.data == pmd_queues_ && site_.memory.buffers[0] == nullptr;
    }

    bool is_running() const noexcept;
    void attach(const ring_site& site);

    /// The slow path, for a claim with an unusual descriptor. It corrects the mbufs, drops what
    /// cannot be delivered, and returns the rest.
    std::span<rte_mbuf*> review(const word* descriptors, std::span<rte_mbuf*> packets) noexcept;

    stats::counter* fault_of(const word* descriptor) noexcept;

    // Written only by resume() and suspend().
    const fp_ops& pmd_;
    void** pmd_queues_ = nullptr;  // Null while suspended.
    data_path path_;
    const std::uint32_t slots_;
    position origin_ = 0;
    ring_memory memory_;  // As at the site, but with our own array.
    mbuf_recipe recipe_;
    std::optional<word> data_offset_;  // From any mbuf's address to its data's IOVA, if constant.
    ring_site site_;
    double peak_rate_ = 0;

    /// Claims before this position expect a race. It is a hint, which pairs with nothing, and is
    /// written at most once in a lap.
    std::atomic<position> raced_until_{0};

    ring::read_claim<> claims_;

    const ethdev_queue at_;
    const std::string otherwise_;
    const std::unique_ptr<rte_mbuf*[], decltype(&std::free)> buffers_;
    const ethdev::port_drops drops_;
    rx_interrupt interrupt_;
    std::uint8_t queue_state_ = 0;  // As DPDK gave it while the queue ran.
    stats::counter damaged_;
    stats::counter oversize_;
    stats::counter foreign_;
    stats::counter stopped_;
};

enum class simd { none, sse4, avx2, avx512 };

/// The widest that this CPU has, and that the EAL's --force-max-simd-bitwidth allows.
simd best_simd() noexcept;

}  // namespace tutti::intel
