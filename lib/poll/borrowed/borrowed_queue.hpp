// SPDX-License-Identifier: BSD-3-Clause
// A queue that the program's own loops poll, and those queues as a poller sees them.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include <tutti/poller.hpp>

#include "lib/ring/sync.hpp"

namespace tutti {

/// Throws config_error if no poller could have these options.
void require_valid(poll_options options);

/// Make one with `new`, and never destroy it: a thread may come to it at any time after a detach.
/// It can be attached again. One thread at a time attaches and detaches it.
class borrowed_queue {
public:
    /// What one attach() gave.
    struct attachment {
        const borrowed_queue* queue = nullptr;
        std::uint32_t epoch = 0;
        std::shared_ptr<pollable> ring;
        poll_options options;
        std::uint16_t port = 0;

        /// Ask it inside a read_section, and use `ring` only if it holds.
        [[nodiscard]] bool lasts() const noexcept {
            return queue->epoch_.load(ring::seq_cst) == epoch;
        }

        bool operator==(const attachment& other) const noexcept {
            return queue == other.queue && epoch == other.epoch;
        }
    };

    /// `ring` must know its slots and peak rate without asking. It is asked for its backlog only by
    /// a thread that has just polled this queue. Its losses are those of the whole `port`. The
    /// options must be valid.
    void attach(std::shared_ptr<pollable> ring, const poll_options& options, std::uint16_t port);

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
};

}  // namespace tutti
