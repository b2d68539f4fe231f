// SPDX-License-Identifier: BSD-3-Clause
// Poisson traffic whose heavy flows come and go, and the NIC that spreads it over queues.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <vector>

#include <tutti/device.hpp>

namespace tutti::bench {

inline constexpr unsigned threads = 2;
inline constexpr unsigned buckets = 512;  // Of the NIC's RSS table. A flow's hash is its bucket.

struct arrival {
    std::int64_t due_ns;
    unsigned bucket;
};

/// Two flows carry 30% of the packets each, and the rest are spread evenly. After `dwell`, give or
/// take a half, a heavy flow ends and another begins. A rebalancer is given the packets before time
/// 0 as history. The first that is played comes a little later, once the threads are polling.
class traffic {
public:
    traffic(double rate, std::chrono::nanoseconds dwell, std::chrono::nanoseconds duration,
            std::uint64_t seed);

    /// A stopped device, which puts each packet on the queue that `steer` names.
    [[nodiscard]] device on_nic(unsigned queues, const std::function<unsigned(arrival)>& steer,
                                rte_mempool* pool) const;

    [[nodiscard]] const std::vector<arrival>& packets() const noexcept { return packets_; }

private:
    std::vector<arrival> packets_;
};

/// Which thread has each part of the traffic, in each period. A part is a bucket, or a whole queue
/// of them. At the end of a period the parts are dealt out anew by that period's load: heaviest
/// first, each to the thread that has the least so far.
///
/// It is worked out before the run, which flatters a rebalancer. It sees the offered load exactly,
/// takes no CPU, acts at once, and does not wait for a moved flow's earlier packets.
class timetable {
public:
    timetable(const traffic& offered, unsigned parts, std::chrono::nanoseconds period);

    /// The thread of each part, at that time of the run.
    [[nodiscard]] const std::vector<std::uint8_t>& at(std::int64_t ns) const noexcept {
        return owners_[std::min<std::size_t>(ns / period_ns_, owners_.size() - 1)];
    }

private:
    std::int64_t period_ns_;
    std::vector<std::vector<std::uint8_t>> owners_;
};

}  // namespace tutti::bench
