// SPDX-License-Identifier: BSD-3-Clause
// The roster knows which borrowed loops poll which queues. Loops that poll the same set share a
// poller, and so wake about as often as one would. Loops that have their queues to themselves share
// a watcher instead (watch_seat.hpp).
//
// Making or destroying a poller takes mutexes, and asks the PMD for its statistics. So a loop only
// says which queues it polls, and stays awake until the roster's own thread hands it a poller.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "lib/poll/borrowed/borrowed_queue.hpp"
#include "lib/poll/borrowed/watch_seat.hpp"
#include "lib/ring/try_lock.hpp"

namespace tutti {

class mailbox;

/// How a group's queues relate to those of the other loops.
enum class company : std::uint8_t {
    none,
    neighbours,  ///< Other loops could watch its queues, or be watched by it.
    overlap,     ///< Another loop polls one of its queues, and does not wait for this one.
};

/// A poller for a fixed set of loops. When one comes or goes, the others move to a new one.
struct loop_group {
    loop_group(const attachments& set, std::vector<mailbox*> members, company others);

    merged_queues queues;
    const std::vector<mailbox*> loops;
    const company others;
    const poll_options options;
    poller shared;
    std::optional<queue_interrupts> interrupts;
    std::unique_ptr<watch_seat> seat;  ///< For a lone loop whose queues have no interrupts.
};

/// Carries one loop's list of queues to the roster's thread, and its place in a group back. The
/// loop never waits for the lock.
class mailbox {
public:
    using queue_list = std::vector<borrowed_queue*>;

    /// A loop's place in a group. The roster keeps the group until every loop has let go of it.
    struct place {
        std::shared_ptr<loop_group> group;  ///< Null if none of its queues is attached.
        unsigned index = 0;
        bool dropped = false;  ///< It had stopped polling, and must post its queues again.
    };

    /// Says that the loop now polls these queues. False if it must try again.
    [[nodiscard]] bool post(queue_list queues) noexcept;

    /// Says that the loop still polls.
    void note_polling() noexcept { has_polled_.store(true, ring::relaxed); }

    [[nodiscard]] bool has_answer() const noexcept { return answered_.load(ring::relaxed); }

    /// The place that the loop should move to, unless it must try again.
    [[nodiscard]] std::optional<place> take_answer() noexcept;

private:
    friend class roster;

    queue_list read();
    void drop_if_stopped();
    void answer(const queue_list& asked, const place& given);

    ring::try_lock<> lock_;  // For these three.
    queue_list queues_;
    place answer_;
    const loop_group* last_given_ = nullptr;
    std::atomic<bool> answered_{false};    // Relaxed: only a hint to take the lock.
    std::atomic<bool> has_polled_{false};  // Relaxed: it publishes nothing.
};

class roster {
public:
    /// The first call starts its thread, and may throw device_error. It is never destroyed, since
    /// lcores may still be polling while the process exits.
    static roster& get();

    /// Has the thread look at every mailbox and queue again. Safe in a signal handler.
    static void changed() noexcept;

    /// The body of its thread.
    [[noreturn]] void serve() noexcept;

    std::mutex mutex;  ///< For each borrowed_queue's attachment. No packet thread takes it.

private:
    struct request {
        mailbox* loop;
        mailbox::queue_list asked;
        attachments attached;
    };

    roster();

    std::vector<request> read_requests();
    void wait_for_changes() const;
    void regroup();
    static company company_of(const request& one, const std::vector<request>& all);
    std::shared_ptr<loop_group> group_for(const attachments& queues,
                                          const std::vector<mailbox*>& loops, company others);

    std::vector<std::shared_ptr<loop_group>> groups_;
    bool overlaps_ = false;  // As of the last regroup().
};

}  // namespace tutti
