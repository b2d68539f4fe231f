// SPDX-License-Identifier: BSD-3-Clause
// A simulated packet's way from its ring to the exit, in each way of sharing. It stands in for
// lib/worker/intake.hpp, and likewise decides nothing: a policy says what each thread claims.
// All times are nanoseconds.
#pragma once

#include <deque>
#include <optional>
#include <random>
#include <vector>

#include "model/simulated_shards.hpp"
#include "model/sleep/policy.hpp"

namespace tutti::model {

class simulated_intake {
public:
    simulated_intake(const scenario& setup, simulated_tally& tally, random_bits& random);

    /// A packet comes from the wire.
    void arrive(double time);

    [[nodiscard]] std::uint32_t backlog(unsigned queue) const noexcept;
    [[nodiscard]] bool rings_are_empty() const noexcept;

    /// What a thread has started on, and the time that it takes without its cache lines.
    struct task {
        poll_result brought;
        double time = 0;
    };

    /// One poll, for at most that many packets if they go straight to the program.
    task claim(unsigned thread, unsigned queue, std::uint32_t most);

    /// By flow: a burst from a shard, if the thread can have one.
    std::optional<task> take(unsigned thread);

    /// Ends the thread's last task. Returns a bit for each thread that has been handed packets in
    /// a pinned shard that had none.
    std::uint64_t complete(unsigned thread);

private:
    using packets = std::vector<simulated_packet>;

    /// A claim that must keep its place among those from its queue.
    struct ticket {
        packets claimed;
        std::optional<unsigned> open_for;  // The thread that is still at work on it.
    };

    struct ring {
        std::deque<simulated_packet> arrivals;
        std::deque<ticket> tickets;
        std::uint32_t in_tickets = 0;
        simulated_line cursor;
        simulated_line window;
        std::uint64_t last_claimer = 0;
    };

    struct hand {
        packets held;                       // They leave when the task ends.
        std::optional<unsigned> ticket_of;  // Or else the queue in which it has a ticket open.
    };

    packet_label random_label();
    std::uint32_t room_in_window(unsigned queue, std::uint32_t asked) noexcept;
    static void pass_lines(ring& from) noexcept;
    std::uint64_t pass_on(ring& from);

    const scenario& setup_;
    simulated_tally& tally_;
    random_bits& random_;
    std::function<packet_label(double)> label_of_ = setup_.offered.label_of;
    std::discrete_distribution<unsigned> pick_;
    std::vector<ring> rings_;
    std::vector<hand> hands_;
    std::optional<simulated_shards> shards_;
};

}  // namespace tutti::model
