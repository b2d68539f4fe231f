// SPDX-License-Identifier: BSD-3-Clause
#include <tutti/tx_queue.hpp>

#include <utility>

#include <rte_mbuf.h>

#include "lib/ring/funnel.hpp"
#include "lib/rx/telemetry.hpp"
#include "lib/stats/counter.hpp"

namespace tutti {
namespace {

/// A PMD counts in 16 bits.
std::span<rte_mbuf*> one_burst(std::span<rte_mbuf*> packets) noexcept {
    return packets.first(std::min<std::size_t>(packets.size(), UINT16_MAX));
}

}  // namespace

struct tx_queue::state {
    explicit state(std::shared_ptr<tx_driver> ring) : driver{std::move(ring)} {}
    ~state() { discard(); }

    /// The funnel's sink.
    std::uint32_t operator()(std::span<rte_mbuf*> packets) noexcept {
        const std::uint32_t count = driver->transmit(packets);
        taken.add(count);
        return count;
    }

    void discard() noexcept {
        funnel.flush([this](std::span<rte_mbuf*> packets) {
            rte_pktmbuf_free_bulk(packets.data(), packets.size());
            discarded.add(packets.size());
            return static_cast<std::uint32_t>(packets.size());
        });
    }

    tx_counters counters() const noexcept {
        const std::uint64_t rejected = driver->rejected();
        const std::uint64_t all = taken.get();
        return {all - std::min(rejected, all), rejected, discarded.get()};
    }

    const std::shared_ptr<tx_driver> driver;
    ring::funnel<rte_mbuf*> funnel{staging_slots};
    stats::counter taken;  // Both are written under the funnel's lock.
    stats::counter discarded;
    telemetry::listing listing;
};

tx_queue::tx_queue(std::shared_ptr<tx_driver> driver, std::string name)
    : state_{std::make_unique<state>(std::move(driver))} {
    state_->listing = telemetry::list_tx(std::move(name), [&s = *state_] { return s.counters(); });
}

tx_queue::tx_queue(tx_queue&&) noexcept = default;
tx_queue& tx_queue::operator=(tx_queue&&) noexcept = default;
tx_queue::~tx_queue() = default;

std::uint32_t tx_queue::send(std::span<rte_mbuf*> packets) noexcept {
    return state_->funnel.send(*state_, one_burst(packets));
}

std::uint32_t tx_queue::send_alone(std::span<rte_mbuf*> packets) noexcept {
    return (*state_)(one_burst(packets));  // Only a second sender could have staged anything.
}

bool tx_queue::flush() noexcept {
    state& s = *state_;
    // If another thread is inside the driver, the duty is its own: it flushes before it sleeps.
    bool pushed = true;
    s.funnel.flush(s);
    const std::uint64_t taken = s.taken.get();
    s.funnel.try_exclusive([&] { pushed = s.driver->flush(); });
    // A sender may have left packets to us meanwhile, and those have not been pushed.
    return s.funnel.flush(s) && pushed && s.taken.get() == taken;
}

void tx_queue::discard() noexcept {
    state_->discard();
}

tx_counters tx_queue::counters() const noexcept {
    return state_->counters();
}

bool tx_queue::ignores_references() const noexcept {
    return state_->driver->ignores_references();
}

}  // namespace tutti
