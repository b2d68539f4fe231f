// SPDX-License-Identifier: BSD-3-Clause
#include "apps/fwd/peers/dispatch.hpp"

#include <array>
#include <atomic>

#include <rte_mbuf.h>
#include <rte_ring.h>

#include <tutti/reorder_meter.hpp>

#include "lib/ring/sync.hpp"
#include "lib/stats/counter.hpp"

namespace tutti::peers {

class dispatch_ring final : public rx_driver, public tx_driver {
public:
    explicit dispatch_ring(rx_queue source) : source_{std::move(source)} {
        rte_ring_init(ring(), "dispatch", ring_slots, RING_F_SP_ENQ);
    }

    std::uint32_t transmit(std::span<rte_mbuf*> packets) noexcept override {
        const auto fit = packets.first(std::min<std::size_t>(packets.size(), room()));
        position_.stamp(fit, fed_.get());
        fed_.add(fit.size());
        return rte_ring_sp_enqueue_burst(ring(), reinterpret_cast<void**>(fit.data()), fit.size(),
                                         nullptr);
    }

    void close() noexcept {
        // [closed] Release; pairs with exhausted(), which must then see all that was fed.
        closed_.store(true, std::memory_order_release);
    }

    batch receive(std::span<rte_mbuf*> room, claim_limit /*limit*/) noexcept override {
        const unsigned count = rte_ring_mc_dequeue_burst(
            ring(), reinterpret_cast<void**>(room.data()), room.size(), nullptr);
        return {room.first(count), {count > 0 ? position_.get(room[0]) : 0, count}};
    }

    bool exhausted() const noexcept override {
        // [closed] Acquire; pairs with close().
        return closed_.load(std::memory_order_acquire) && rte_ring_empty(ring()) != 0;
    }

    position claimed() const noexcept override { return fed_.get() - rte_ring_count(ring()); }
    rx_counters counters() override { return source_.counters(); }
    bool stamps_arrivals() const noexcept override { return source_.stamps_arrivals(); }
    std::uint32_t slots() const noexcept override { return ring_slots; }
    double peak_rate() const noexcept override { return source_.peak_rate(); }
    std::uint32_t backlog() noexcept override { return rte_ring_count(ring()); }

private:
    static constexpr std::uint32_t ring_slots = 1024;

    rte_ring* ring() const noexcept { return reinterpret_cast<rte_ring*>(memory_.data()); }
    std::uint32_t room() const noexcept { return rte_ring_free_count(ring()); }

    rx_queue source_;
    const arrival_position position_;
    std::atomic<bool> closed_{false};
    alignas(ring::cache_line) stats::counter fed_;
    alignas(ring::cache_line) mutable std::array<
        std::byte, sizeof(rte_ring) + ring_slots * sizeof(void*)> memory_{};
};

dispatcher::dispatcher(const rx_queue& from)
    : ring_{std::make_shared<dispatch_ring>(from)}, input{ring_, "dispatch"}, output{ring_} {}

void dispatcher::close() noexcept {
    ring_->close();
}

}  // namespace tutti::peers
