// SPDX-License-Identifier: BSD-3-Clause
// The TX side of a port with too few TX queues, from one start to the next stop.
#pragma once

#include <deque>
#include <memory>

#include "apps/run/preload/real_queue.hpp"
#include "apps/run/preload/views.hpp"
#include "lib/worker/patient_queue.hpp"

namespace tutti::preload {

class shared_tx {
public:
    shared_tx(std::uint16_t port, const fp_ops& pmd, const program_queues<program_tx>& views);

    /// As rte_eth_tx_burst(). Programs drop what is refused, so only a full NIC may refuse. If it
    /// is the stage that is full, this waits for the thread in the PMD, as it would have spent time
    /// there itself.
    std::size_t send(const program_tx& view, std::span<rte_mbuf*> packets) noexcept;

    /// Sends what is staged. Any thread may call it. False if packets are left.
    bool flush() noexcept;

    /// Gives the NIC a moment to take what is staged, frees the rest, and returns their number. No
    /// other thread may be sending.
    std::uint64_t drain() noexcept;

private:
    class pmd_queue;

    struct real_tx {
        std::shared_ptr<pmd_queue> ring;
        tx_queue queue;
        bool one_view;
    };

    struct alignas(ring::cache_line) sender : patient_queue {
        using patient_queue::patient_queue;
    };

    std::deque<real_tx> real_;
    std::deque<sender> senders_;  // By view.
};

}  // namespace tutti::preload
