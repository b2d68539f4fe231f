// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <optional>
#include <span>
#include <vector>

#include <tutti/team.hpp>

#include "lib/stats/counter.hpp"
#include "lib/worker/patient_queue.hpp"

namespace tutti {

/// A way out of a team, for one thread at a time: packets are timed, sent or freed, and counted.
/// Each worker has one, and so has each source of an ordered team.
class alignas(128) sender {
public:
    /// `turn` picks its queue among each destination's. `latency` is null if it is not measured.
    sender(const team_options& options, unsigned turn, latency_meter* latency);

    void send(unsigned destination, std::span<rte_mbuf*> packets) noexcept {
        if (destination >= routes_.size()) [[unlikely]] {
            return drop(packets);
        }
        measure(packets);
        patient_queue* queue = routes_[destination].chosen;
        if (queue == nullptr || tap_.chosen != nullptr) {
            return send_or_tap(queue, packets);
        }
        count(packets, queue->send(packets));
    }

    void consume(std::span<rte_mbuf*> packets) noexcept;
    void drop(std::span<rte_mbuf*> packets) noexcept;
    void drop_for_want_of_room(std::span<rte_mbuf*> packets) noexcept;

    /// Sends on that shard's queues from now on, whichever thread it is that sends.
    void keep_to(unsigned shard) noexcept;

    /// This thread has delivered through that ordered source's sender, and so must flush for it.
    void touch(unsigned source) noexcept;

    /// One try. False if packets are left.
    bool flush() noexcept;
    void flush_patiently() noexcept;

    /// Any thread may call it.
    [[nodiscard]] team_counters counters() const noexcept;
    [[nodiscard]] std::uint64_t refused() const noexcept;  ///< By a full queue, at the first try.

private:
    /// This sender's queues of one destination. `chosen` is null if it has none.
    struct route {
        std::size_t first = 0;  // In queues_.
        std::size_t count = 0;
        patient_queue* chosen = nullptr;
    };

    route add_queues(const destination& to, const team_options& options, unsigned turn);
    void send_or_tap(patient_queue* queue, std::span<rte_mbuf*> packets) noexcept;
    void send_and_tap_copies(patient_queue& queue, std::span<rte_mbuf*> packets) noexcept;
    static void discard(std::span<rte_mbuf*> packets, stats::counter& cause) noexcept;

    void measure(std::span<rte_mbuf*> packets) noexcept {
        if (latency_) {
            latency_->record(packets);
        }
    }

    void count(std::span<rte_mbuf*> packets, std::size_t taken) noexcept {
        sent_.add(taken);
        if (taken < packets.size()) [[unlikely]] {
            discard(packets.subspan(taken), tx_full_);
        }
    }

    std::vector<route> routes_;  // By destination.
    route tap_;
    bool taps_copies_ = false;  // Some queue would free a packet that the other still refers to.
    std::optional<latency_meter::probe> latency_;
    stats::counter sent_;
    stats::counter consumed_;
    stats::counter dropped_;
    stats::counter tx_full_;
    stats::counter no_buffer_;
    stats::counter tap_full_;
    std::vector<std::unique_ptr<patient_queue>> queues_;  // All that it flushes.
};

}  // namespace tutti
