// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <algorithm>
#include <chrono>

#include <rte_eth_ring.h>

#include "tests/c/loopback.hpp"

namespace tutti::test {

using namespace std::chrono_literals;

/// Polls a queue until it has given `count` packets, or for as long as `most`. On a shared port,
/// one poll may leave waiting packets to the lcore that owns their real queue.
inline std::vector<rte_mbuf*> collect(const loopback& port, std::uint16_t queue, std::size_t count,
                                      std::chrono::milliseconds most = 20s) {
    std::vector<rte_mbuf*> all(count);
    std::size_t got = 0;
    for (const auto end = std::chrono::steady_clock::now() + most;
         got < count && std::chrono::steady_clock::now() < end;) {
        got += rte_eth_rx_burst(port.id, queue, &all[got], std::min<std::size_t>(count - got, 32));
    }
    all.resize(got);
    return all;
}

inline std::size_t take(const loopback& port, std::uint16_t queue, std::size_t count,
                        std::chrono::milliseconds most = 20s) {
    std::vector all = collect(port, queue, count, most);
    free_all(all);
    return all.size();
}

/// A net_ring device with only one queue. Declare it before its loopback.
class narrow_device {
public:
    narrow_device() { EXPECT_GE(rte_eth_from_rings("narrow", &ring_, 1, &ring_, 1, 0), 0); }
    narrow_device(const narrow_device&) = delete;
    ~narrow_device() { rte_ring_free(ring_); }

    static constexpr const char* name = "net_ring_narrow";

private:
    rte_ring* ring_ = rte_ring_create("narrow", 1024, 0, RING_F_SP_ENQ | RING_F_SC_DEQ);
};

}  // namespace tutti::test
