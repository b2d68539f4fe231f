// SPDX-License-Identifier: BSD-3-Clause
// The generator's traffic, whose heavy flows come and go, on a NIC whose table can be rewritten.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <vector>

#include <tutti/device.hpp>

namespace tutti::bench {

inline constexpr unsigned threads = 2;
inline constexpr unsigned buckets = 512;       // Of the NIC's RSS table. Each has one flow.
inline constexpr unsigned ring_slots = 16384;  // An overload shows as a wait, rarely as a loss.
inline constexpr unsigned burst_size = 32;

/// What every contender is given in one round. There is a heavy flow for each core.
struct workload {
    unsigned cores = threads;
    double load = 0.7;  ///< The work alone, over the time of all the cores.
    double skew = 0.6;  ///< The heavy flows' share of the packets.
    std::int64_t work_ns = 1000;
    std::chrono::nanoseconds dwell{};
    std::chrono::nanoseconds duration{};
    std::uint64_t seed = 1;
    unsigned replays = 5;  ///< Of the same packets, in one trial.

    [[nodiscard]] double rate() const noexcept { return load * cores * 1e9 / work_ns; }
};

struct arrival {
    std::int64_t due_ns;
    unsigned bucket;
};

/// The packets of a workload. A rebalancer is given those before time 0 as history. The first that
/// is played comes a little later, once the threads are polling.
class traffic {
public:
    traffic(const workload& offered, rte_mempool* pool);

    /// A stopped device, which puts each packet on the queue that `steer` names. A packet's hash is
    /// its number times `buckets`, plus its bucket.
    [[nodiscard]] device on_nic(unsigned queues,
                                const std::function<unsigned(arrival)>& steer) const;

    [[nodiscard]] std::size_t played() const noexcept {
        return packets_.end() - std::ranges::lower_bound(packets_, 0, {}, &arrival::due_ns);
    }

    [[nodiscard]] const std::vector<arrival>& packets() const noexcept { return packets_; }

private:
    rte_mempool* pool_;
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
