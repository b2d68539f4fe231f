// SPDX-License-Identifier: BSD-3-Clause
// One RX ring of the clock NIC, and the fate of each packet that was meant for it. No DPDK.
//
// Nothing runs between calls. Whoever looks at the ring first files the packets that have arrived
// since the last look. No packet left the ring in that time, so it ends up as a real one would.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "apps/lab/nic/traffic.hpp"
#include "lib/stats/counter.hpp"

namespace tutti::lab {

/// A packet's number is its place in the trace. One thread at a time may use the ring, except that
/// any may call depart(), departure_ns(), trace(), received() and missed().
class clocked_ring {
public:
    explicit clocked_ring(std::vector<arrival> trace)
        : trace_{std::move(trace)}, stays_ns_(trace_.size()) {}

    /// Gives the ring that many empty slots. What arrived while it had none is lost.
    void start(std::uint32_t slots, std::int64_t now_ns) {
        stop(now_ns);
        numbers_.resize(std::bit_ceil(slots));
        slots_ = slots;
    }

    /// What waits in the ring is lost.
    void stop(std::int64_t now_ns) noexcept {
        advance(now_ns);
        head_ = tail_;
        slots_ = 0;
    }

    /// Brings the ring up to that time, and returns how many packets wait in it.
    std::uint32_t advance(std::int64_t now_ns) noexcept {
        for (; is_due(now_ns) && waiting() < slots_; ++next_) {
            slot(tail_++) = next_;
        }
        if (is_due(now_ns)) {
            const auto rest = trace().subspan(next_);
            const auto has_come = [&](arrival each) { return each.ns <= now_ns; };
            const auto overflow = std::ranges::partition_point(rest, has_come) - rest.begin();
            missed_.add(slots_ > 0 ? overflow : 0);
            next_ += overflow;
        }
        return waiting();
    }

    /// Takes the oldest of the packets that wait, and returns its number.
    std::uint32_t take() noexcept {
        received_.add(1);
        return slot(head_++);
    }

    /// The time from which there is a packet to take. Nothing, once there will be no more.
    [[nodiscard]] std::optional<std::int64_t> ready_ns() noexcept {
        const std::uint32_t number = waiting() > 0 ? slot(head_) : next_;
        return number < trace_.size() ? std::optional<std::int64_t>{+trace_[number].ns}
                                      : std::nullopt;
    }

    /// Notes that a packet has been sent. Returns false if it had been already.
    bool depart(std::uint32_t number, std::int64_t now_ns) noexcept {
        if (departure_ns(number)) {
            return false;
        }
        const auto stay = std::clamp<std::int64_t>(now_ns - trace_[number].ns, 1, UINT32_MAX);
        stays_ns_[number].store(stay, std::memory_order_relaxed);
        return true;
    }

    [[nodiscard]] std::optional<std::int64_t> departure_ns(std::uint32_t number) const noexcept {
        const std::int64_t stay = stays_ns_[number].load(std::memory_order_relaxed);
        return stay > 0 ? std::optional{trace_[number].ns + stay} : std::nullopt;
    }

    [[nodiscard]] std::span<const arrival> trace() const noexcept { return trace_; }
    [[nodiscard]] std::uint32_t waiting() const noexcept { return tail_ - head_; }
    [[nodiscard]] std::uint64_t received() const noexcept { return received_.get(); }

    /// The packets that found the ring full.
    [[nodiscard]] std::uint64_t missed() const noexcept { return missed_.get(); }

private:
    [[nodiscard]] bool is_due(std::int64_t now_ns) const noexcept {
        return next_ < trace_.size() && trace_[next_].ns <= now_ns;
    }

    std::uint32_t& slot(std::uint32_t at) noexcept { return numbers_[at & (numbers_.size() - 1)]; }

    // Senders read these, so they are not on the line that each receive writes.
    const std::vector<arrival> trace_;
    // Each packet's latency, or 0 until it is sent. Relaxed, and pairs with nothing: an entry
    // publishes nothing else. Senders share no other state, so measuring does not slow them.
    std::vector<std::atomic<std::uint32_t>> stays_ns_;

    alignas(64) std::vector<std::uint32_t> numbers_;
    std::uint32_t slots_ = 0;
    std::uint32_t head_ = 0;
    std::uint32_t tail_ = 0;
    std::uint32_t next_ = 0;  // The first packet that has yet to arrive.
    stats::counter received_;
    stats::counter missed_;
};

}  // namespace tutti::lab
