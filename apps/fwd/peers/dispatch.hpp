// SPDX-License-Identifier: BSD-3-Clause
// The pipeline that DPDK programs use today: one thread receives, and feeds the rest through an
// rte_ring. The ring has several consumers, so a worker that is free takes the next packet.
#pragma once

#include <memory>

#include <tutti/tx_queue.hpp>

namespace tutti::peers {

class dispatch_ring;

class dispatcher {
public:
    explicit dispatcher(const rx_queue& from);

    /// Call it when the dispatching thread has sent its last.
    void close() noexcept;

private:
    std::shared_ptr<dispatch_ring> ring_;

public:
    tx_queue input;   ///< Where the dispatching thread sends.
    rx_queue output;  ///< For the workers. It cannot hold claims to a limit.
};

}  // namespace tutti::peers
