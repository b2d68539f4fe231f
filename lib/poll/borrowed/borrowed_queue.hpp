// SPDX-License-Identifier: BSD-3-Clause
// A queue that the program's own loops poll, and those queues as a poller sees them.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include <tutti/poller.hpp>

#include "lib/poll/borrowed/wakeup_source.hpp"
#include "lib/ring/sync.hpp"

struct rte_mbuf;

namespace tutti {

/// When another thread may look at a queue, while its loop is asleep.
enum class visibility : std::uint8_t {
    never,
    in_its_call,  ///< The loop is asleep inside a poll of it, so the program will not touch it.
    always,       ///< The look only reads, and the queue is detached before it stops.
};

struct sighting {
    bool waits = false;        ///< The queue has packets.
    std::size_t received = 0;  ///< Packets that were received, where that is the only way to look.
};

/// A pollable whose loop is the program's.
class borrowed_ring : public pollable {
public:
    [[nodiscard]] virtual visibility visible() const noexcept { return visibility::never; }

    /// The count of losses that a new poller starts from.
    [[nodiscard]] virtual std::uint64_t overflowed_so_far() const noexcept { return overflowed(); }

    virtual sighting look(std::span<rte_mbuf*> /*room*/) noexcept { return {}; }
};

/// Make one with `new`, and never destroy it: a thread may come to it at any time after a detach.
/// It can be attached again. One thread at a time attaches and detaches it.
class borrowed_queue {
public:
    /// What one attach() gave.
    struct attachment {
        const borrowed_queue* queue = nullptr;
        std::uint32_t epoch = 0;
        std::shared_ptr<borrowed_ring> ring;
        poll_options options;
        std::uint16_t port = 0;

        /// Whether the queue is still under this attachment. Call it inside a read_section, and use
        /// `ring` only if it is true.
        [[nodiscard]] bool lasts() const noexcept {
            return queue->epoch_.load(ring::seq_cst) == epoch;
        }

        bool operator==(const attachment& other) const noexcept {
            return queue == other.queue && epoch == other.epoch;
        }
    };

    /// `ring` must give its slots and peak rate without calling the PMD. It is asked for its
    /// backlog only by a thread that has just polled this queue. Its losses are those of the whole
    /// `port`. The options must be valid.
    void attach(std::shared_ptr<borrowed_ring> ring, const poll_options& options,
                std::uint16_t port);

    /// On return no other thread is inside `ring`, or will enter it. It takes no lock, and does not
    /// wait for a thread that is asleep. It does nothing to a queue that is not attached.
    void detach() noexcept;

    [[nodiscard]] bool attached() const noexcept { return epoch_.load(ring::relaxed) % 2 == 1; }

private:
    friend class roster;

    // Odd while attached. The store in detach() pairs with lasts(), as grace.hpp describes. Other
    // loads are hints, and pair with nothing.
    std::atomic<std::uint32_t> epoch_{0};
    attachment latest_;  // Under the roster's mutex.
};

using attachments = std::vector<borrowed_queue::attachment>;  // Sorted by queue.

/// A loop's queues as the one queue that its poller sees.
class merged_queues final : public pollable {
public:
    /// The queue whose poll this thread is reporting. Another thread may be polling any other.
    [[gnu::tls_model("initial-exec")]] static inline thread_local const borrowed_queue* reporting =
        nullptr;

    explicit merged_queues(attachments queues);

    [[nodiscard]] const attachments& members() const noexcept { return queues_; }

    /// Whether none has been detached.
    [[nodiscard]] bool intact() const noexcept;

    [[nodiscard]] bool has(const borrowed_queue& queue) const noexcept;

    /// Whether another thread can tell that they have packets, while their loop is asleep.
    [[nodiscard]] bool are_visible() const noexcept;
    sighting look(std::span<rte_mbuf*> room) const noexcept;

    /// Call it once their poller has been made.
    void begin() noexcept { begun_.store(true, ring::relaxed); }

    /// Call it before any loop has these queues.
    void wake_by(wakeup_source& source) noexcept { source_ = &source; }

    int descriptor() const noexcept override;
    bool arm() noexcept override;
    void disarm() noexcept override;

    std::uint32_t slots() const noexcept override { return slots_; }
    double peak_rate() const noexcept override { return peak_rate_; }
    std::uint32_t backlog() noexcept override;
    bool has_more() const noexcept override;
    stall stalled() const noexcept override;
    std::uint64_t overflowed() const noexcept override;

private:
    const attachments queues_;
    std::uint32_t slots_ = 1U << 16U;  // More than any ethdev ring.
    double peak_rate_ = 0;
    wakeup_source* source_ = nullptr;
    std::atomic<bool> begun_{false};  // Relaxed: it publishes nothing.
};

/// The RX interrupts of a loop's queues, while those are attached. Make it inside a read_section.
class queue_interrupts final : public wakeup_source {
public:
    explicit queue_interrupts(const merged_queues& queues);

    int descriptor() const noexcept override { return all_.descriptor(); }
    bool arm() noexcept override;
    void disarm() noexcept override;

private:
    const merged_queues& queues_;
    interrupt_set all_;
};

}  // namespace tutti
