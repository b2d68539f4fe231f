// SPDX-License-Identifier: BSD-3-Clause
#include "apps/fwd/peers/devices.hpp"

#include <algorithm>
#include <array>

#include <rte_spinlock.h>

#include "drivers/ethdev/port.hpp"
#include "drivers/ethdev/queues.hpp"

namespace tutti::peers {
namespace {

class owned_rx final : public rx_driver {
public:
    owned_rx(ethdev::pmd_rx pmd, std::uint32_t slots, rte_mempool* /*pool*/)
        : pmd_{pmd}, slots_{slots}, drops_{pmd.at.port, pmd.at.queue} {}

    batch receive(std::span<rte_mbuf*> room, claim_limit limit) noexcept override {
        const position first = claimed();
        std::uint32_t count = ring::claimable(first, first + max_burst, limit, room.size());
        if (left_.empty() && count >= ethdev::pmd_burst) {
            count = pmd_.receive(room.first(count - count % ethdev::pmd_burst));
        } else if (count > 0) {
            count = receive_few(room.first(count));
        }
        claimed_.add(count);
        return {room.first(count), {first, count}};
    }

    position claimed() const noexcept override { return claimed_.get(); }
    std::uint32_t slots() const noexcept override { return slots_; }
    double peak_rate() const noexcept override { return peak_rate_; }
    std::uint32_t backlog() noexcept override { return left_.size() + pmd_.backlog(); }

    rx_counters counters() override {
        rx_counters counts = drops_.read();
        counts.received = claimed();
        counts.stopped = stopped_.get();
        return counts;
    }

    void resume() override { peak_rate_ = ethdev_peak_rate(pmd_.at.port); }

    void suspend() noexcept override {
        rte_pktmbuf_free_bulk(left_.data(), left_.size());
        stopped_.add(std::exchange(left_, {}).size());
    }

private:
    /// The PMD is asked for a whole burst all the same, and the rest is kept for the next call.
    std::uint32_t receive_few(std::span<rte_mbuf*> room) noexcept {
        if (left_.empty()) {
            left_ = {burst_.data(), pmd_.receive(burst_)};
        }
        const std::size_t count = std::min(room.size(), left_.size());
        std::copy_n(left_.begin(), count, room.begin());
        left_ = left_.subspan(count);
        return count;
    }

    const ethdev::pmd_rx pmd_;
    const std::uint32_t slots_;
    const ethdev::port_drops drops_;
    double peak_rate_ = 0;
    alignas(ring::cache_line) stats::counter claimed_;
    std::span<rte_mbuf*> left_;
    std::array<rte_mbuf*, ethdev::pmd_burst> burst_{};
    stats::counter stopped_;
};

class locked_rx final : public rx_driver {
public:
    explicit locked_rx(rx_queue queue) : queue_{std::move(queue)} {}

    batch receive(std::span<rte_mbuf*> room, claim_limit limit) noexcept override {
        rte_spinlock_lock(&lock_);
        const batch claim = queue_.receive(room, limit);
        rte_spinlock_unlock(&lock_);
        return claim;
    }

    std::uint32_t backlog() noexcept override {
        rte_spinlock_lock(&lock_);
        const std::uint32_t waiting = queue_.backlog();
        rte_spinlock_unlock(&lock_);
        return waiting;
    }

    position claimed() const noexcept override { return queue_.claimed(); }
    rx_counters counters() override { return queue_.counters(); }
    bool stamps_arrivals() const noexcept override { return queue_.stamps_arrivals(); }
    std::uint32_t slots() const noexcept override { return queue_.slots(); }
    double peak_rate() const noexcept override { return queue_.peak_rate(); }

private:
    rx_queue queue_;
    alignas(ring::cache_line) rte_spinlock_t lock_ = RTE_SPINLOCK_INITIALIZER;
};

}  // namespace

device open_owned(std::string_view name, const device_options& options) {
    constexpr std::string_view prefix = "ethdev:";
    if (!name.starts_with(prefix)) {
        return {name, options};
    }
    return {std::string{name}, std::make_unique<ethdev::port_of<owned_rx>>(
                                   ethdev::find_port(name.substr(prefix.size())), options)};
}

rx_queue with_lock(rx_queue queue) {
    return rx_queue{std::make_shared<locked_rx>(std::move(queue))};
}

}  // namespace tutti::peers
