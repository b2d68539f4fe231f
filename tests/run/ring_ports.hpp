// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <rte_eth_ring.h>

#include "tests/c/loopback.hpp"

namespace tutti::test {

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
