// SPDX-License-Identifier: BSD-3-Clause
// The loop that each thread of a team runs:
//
//     tutti::team team{{.sources = {&left_rx, &right_rx}, .destinations = {right, left}}};
//     team.launch([](tutti::worker& worker) {
//         while (const tutti::burst got = worker.receive()) {
//             worker.send(got.source, process(got.packets));
//         }
//     });
#pragma once

#include <memory>
#include <span>

#include <tutti/team.hpp>

namespace tutti {

/// The program owns the packets. Their array is the worker's, and lasts until its next receive().
struct burst {
    std::span<rte_mbuf*> packets;  ///< None in a tick.
    tutti::ticket ticket;          ///< Their positions in the source, unless the team goes by flow.
    unsigned source = 0;           ///< An index into team_options::sources.
    unsigned shard = 0;  ///< By flow: this worker's alone, until its next receive() or flush().
    bool ended = false;

    explicit operator bool() const noexcept { return !ended; }
};

/// Make, use and destroy it on one thread. A thread that is no lcore gets mempool caches meanwhile.
class TUTTI_API worker {
public:
    /// Takes the least index that is free. Throws config_error if the team has all its workers.
    explicit worker(team& mine);
    worker(team& mine, unsigned index);

    /// Completes the last burst, and gives the destinations their patience to take what is staged.
    ~worker();

    /// Completes the last burst, and waits for the next or for a tick, sleeping as the poller
    /// allows. False once the team has stopped and drained, or every source is exhausted.
    [[nodiscard]] burst receive() noexcept;

    /// Takes the packets, for the destination of that index. While it is full, this waits out its
    /// patience. An ordered team holds up to max_sends of one burst, until that burst's turn.
    void send(unsigned destination, std::span<rte_mbuf*> packets) noexcept;
    static constexpr std::size_t max_sends = 4096;

    /// Both free the packets and count them. The first is for those whose journey ends here, and
    /// measures their latency.
    void consume(std::span<rte_mbuf*> packets) noexcept;
    void drop(std::span<rte_mbuf*> packets) noexcept;

    /// Completes the last burst and pushes out what it can, for a program that is about to block.
    /// By flow with `admit`, a worker that has other sources' bursts in hand keeps their shard.
    void flush() noexcept;

    /// From 0 to team::threads() - 1. No two workers of a team have the same one at once.
    [[nodiscard]] unsigned index() const noexcept;

private:
    struct state;
    std::unique_ptr<state> state_;
};

}  // namespace tutti
