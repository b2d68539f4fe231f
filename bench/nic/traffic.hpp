// SPDX-License-Identifier: BSD-3-Clause
// What arrives in one round of a timing.
#pragma once

#include <rte_cycles.h>
#include <rte_ether.h>

#include "tests/nic/nic.hpp"

namespace tutti::bench {

inline constexpr std::uint32_t slots = 4096;  ///< Of all of a port's queues together.

/// A PMD leaves up to 128 of each ring unarmed.
inline constexpr std::uint32_t round_frames = slots - 256;

inline double mpps(std::uint32_t frames, std::uint64_t ticks) noexcept {
    return frames * 1e-6 * static_cast<double>(rte_get_tsc_hz()) / static_cast<double>(ticks);
}

class traffic {
public:
    /// `frame_bytes` includes the CRC.
    explicit traffic(std::size_t frame_bytes) : frame_(frame_bytes - RTE_ETHER_CRC_LEN) {}

    /// Up to `count` frames of mixed types arrive, evenly over the queues. Returns how many.
    std::uint32_t offer(emulated::nic& nic, std::uint32_t count, std::uint32_t queues = 1) {
        std::uint32_t taken = 0;
        for (std::uint32_t i = 0; i < count; ++i) {
            const std::uint32_t hash = ++offered_ * 0x9e3779b9U;
            const auto headers = static_cast<emulated::protocols>(1 + (hash >> 20U) % 3);
            const std::span frame{frame_.data(), frame_.size() - (count - i <= queues ? 1 : 0)};
            taken += nic.receive(frame, {headers, hash}, i % queues) ? 1 : 0;
        }
        return taken;
    }

    /// The last frame that one offer() puts on each queue is a byte shorter than the others.
    [[nodiscard]] bool is_last(const rte_mbuf& packet) const noexcept {
        return packet.data_len != frame_.size();
    }

private:
    const emulated::bytes frame_;
    alignas(128) std::uint32_t offered_ = 0;
};

}  // namespace tutti::bench
