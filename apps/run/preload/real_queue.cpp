// SPDX-License-Identifier: BSD-3-Clause
#include "apps/run/preload/real_queue.hpp"

#include "apps/run/preload/process.hpp"
#include "drivers/ethdev/queues.hpp"
#include "drivers/intel/port.hpp"
#include "lib/poll/borrowed/grace.hpp"

namespace tutti::preload {
namespace {

/// The PMD's RX queue, through the row of rte_eth_fp_ops that the PMD filled in.
struct saved_row {
    std::uint32_t receive(std::span<rte_mbuf*> room) const noexcept {
        return row->rx_pkt_burst(row->rxq.data[at.queue], room.data(), room.size());
    }

    [[nodiscard]] std::uint32_t backlog() const noexcept {
        return row->rx_queue_count != nullptr
                   ? std::max(static_cast<int>(row->rx_queue_count(row->rxq.data[at.queue])), 0)
                   : 0;
    }

    ethdev_queue at;
    const fp_ops* row;
};

bool starts_with_its_port(const rx_setup* setup) noexcept {
    return setup != nullptr && !(setup->conf && setup->conf->rx_deferred_start != 0);
}

std::shared_ptr<rx_driver> open_pmd(ethdev_queue at, const fp_ops& pmd, const rx_setups& setups) {
    const rx_setup* setup = setups.real(at.queue);
    return std::make_shared<ethdev::shared_rx<saved_row>>(
        saved_row{at, &pmd}, setups.slots(at.queue), setup != nullptr ? setup->pool : nullptr);
}

}  // namespace

/// A ring can be adopted only once it has started, so a deferred queue goes through its PMD.
real_queue::real_queue(ethdev_queue at, const fp_ops& pmd, const rx_setups& setups)
    : started_{starts_with_its_port(setups.real(at.queue))},
      polled_here_{!allows_secondaries()},
      native_{wanted().native && started_},
      our_interrupt_{setups.interrupts.are_on() && !native_},
      ring_{native_ ? intel::adopt(at, pmd, "run without --native") : open_pmd(at, pmd, setups)} {
    if (our_interrupt_ && started_) {
        ring_->resume();  // It looks for the interrupt.
    }
}

void real_queue::suspend() noexcept {
    if (started_.exchange(false)) {
        read_section::wait_for_readers();
        ring_->suspend();
    }
}

void real_queue::resume() {
    if ((native_ || our_interrupt_) && !started_) {
        // Any other ring has nothing to resume but its interrupt, which belongs to the program.
        ring_->resume();
    }
    started_.store(true);
}

}  // namespace tutti::preload
