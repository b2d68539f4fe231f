// SPDX-License-Identifier: BSD-3-Clause
// What the replay ring asks of a source of packets.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>

namespace tutti::replay {

/// A packet to come. The token means something only to its feed.
struct scheduled {
    std::int64_t due_ns;  ///< From the start of the run. Never before the last packet's.
    std::uint64_t token;
};

enum class verdict : std::uint8_t { carry, oversize, unsupported };

struct frame {
    std::span<const std::byte> bytes;  ///< May be short of `length`: the rest is zeros.
    std::uint32_t length;              ///< 1 to 65,535, if it is to be carried.
    std::uint32_t flow_hash;
    replay::verdict verdict;
};

/// Where a capture's frame with that hash goes.
constexpr std::size_t queue_for(std::uint32_t flow_hash, std::size_t queues) noexcept {
    return std::uint64_t{flow_hash} * queues >> 32U;
}

/// One queue's packets, in order. None of these calls may wait, allocate or throw.
///
/// next(out)         One thread at a time. Fills a prefix of `out` and returns its length, which
///                   is short at the end, or when a reader has fallen behind.
/// skip_before(ns)   Likewise. Passes over packets due before `ns`, and returns how many. It may
///                   stop early to bound its time. A feed that ran short left slots free, so it
///                   passes over nothing until it has caught up.
/// ended()           Likewise. Whether next() will never give another.
/// open(token)       Any thread. The frame, valid until its token is closed.
/// close(packets)    Any thread. Each packet from next() is closed at most once.
/// peak_rate(n)      At set-up. The highest rate at which n packets in a row arrive; 0 if unknown.
template <class F>
concept feed = requires(F f, std::span<scheduled> packets, std::int64_t ns, std::uint64_t token) {
    { f.next(packets) } -> std::same_as<std::uint32_t>;
    { f.skip_before(ns) } -> std::same_as<std::uint64_t>;
    { f.ended() } -> std::same_as<bool>;
    { f.open(token) } -> std::same_as<frame>;
    f.close(packets);
    { f.peak_rate(std::uint32_t{}) } -> std::same_as<double>;
};

}  // namespace tutti::replay
