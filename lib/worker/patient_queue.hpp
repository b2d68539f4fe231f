// SPDX-License-Identifier: BSD-3-Clause
// The one answer to a full TX queue.
#pragma once

#include <cstdint>
#include <span>
#include <thread>
#include <utility>

#include <tutti/tx_queue.hpp>

#include "lib/base/clock.hpp"
#include "lib/stats/counter.hpp"

namespace tutti {

/// One thread's use of a TX queue. A queue that refuses packets is tried again for as long as it
/// keeps taking some, so a moment's congestion loses nothing. Once it has taken none for
/// `patience`, it is not waited for again until it recovers.
class patient_queue {
public:
    /// `alone` promises that no other thread uses the queue.
    patient_queue(tx_queue& queue, std::chrono::nanoseconds patience, bool alone) noexcept
        : queue_{&queue}, patience_ns_{patience.count()}, alone_{alone} {}

    /// Returns the length of the prefix that was taken.
    std::size_t send(std::span<rte_mbuf*> packets) noexcept {
        return send(packets, [] { return true; });
    }

    /// The same, but it waits only for as long as `worth_waiting()` holds.
    template <class Condition>
    std::size_t send(std::span<rte_mbuf*> packets, Condition worth_waiting) noexcept {
        unflushed_ = true;
        std::size_t taken = offer(packets);
        if (taken < packets.size()) [[unlikely]] {
            refused_.add(packets.size() - taken);
        }
        while (taken < packets.size() && worth_waiting() && wait()) {
            taken += offer(packets.subspan(taken));
        }
        return taken;
    }

    /// Makes the next flush look at the queue, which was sent on by other means.
    void touch() noexcept { unflushed_ = true; }

    /// One try. False if packets are left.
    bool flush() noexcept {
        unflushed_ = unflushed_ && !queue_->flush();
        return !unflushed_;
    }

    void flush_patiently() noexcept {
        while (!flush() && wait()) {
        }
    }

    /// Packets that it did not take at the first try. Any thread may call it.
    [[nodiscard]] std::uint64_t refused() const noexcept { return refused_.get(); }

private:
    // A device that has taken nothing for this long is not about to, and is not worth a core.
    static constexpr std::int64_t nap_after_ns = 1'000'000;
    static constexpr std::chrono::microseconds nap{100};

    std::uint32_t offer(std::span<rte_mbuf*> packets) noexcept {
        const std::uint32_t taken = alone_ ? queue_->send_alone(packets) : queue_->send(packets);
        refused_since_ns_ = taken > 0 ? 0 : refused_since_ns_;
        return taken;
    }

    /// Lets a moment pass, unless the patience has run out.
    [[gnu::noinline]] bool wait() noexcept {
        const std::int64_t now = now_ns();
        const std::uint64_t sent = queue_->counters().sent;  // Any thread's packets are progress.
        if (std::exchange(sent_, sent) != sent || refused_since_ns_ == 0) {
            refused_since_ns_ = now;
        } else if (now - refused_since_ns_ >= patience_ns_) {
            return false;
        }
        queue_->flush();
        if (now - refused_since_ns_ > nap_after_ns) {
            std::this_thread::sleep_for(nap);
        } else {
            std::this_thread::yield();  // What it waits for may need this very CPU.
        }
        return true;
    }

    tx_queue* queue_;
    std::int64_t patience_ns_;
    std::int64_t refused_since_ns_ = 0;
    std::uint64_t sent_ = 0;
    stats::counter refused_;
    bool alone_;
    bool unflushed_ = true;  // Packets may have been staged before the team began.
};

}  // namespace tutti
