// SPDX-License-Identifier: BSD-3-Clause
// Threads that drain the same queues. Each of them runs a worker, from <tutti/worker.hpp>.
//
// Source n has its home at worker n modulo the number of threads. A worker claims from another's
// source only while that asks for help, or its owner is asleep or has stopped polling.
#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>
#include <vector>

#include <tutti/device.hpp>
#include <tutti/latency_meter.hpp>
#include <tutti/poller.hpp>
#include <tutti/shards.hpp>

namespace tutti {

class worker;

/// Where a team sends: one TX queue, or the several of one port. They must outlive the team.
struct destination {
    /// With no queue, packets count as sent and are freed.
    destination() noexcept = default;
    destination(tx_queue& queue) noexcept : queues{&queue, 1} {}
    destination(device& port) noexcept : queues{port.tx_queues()} {}

    /// Thread n sends on queue n modulo their number. An ordered team picks the queue by source
    /// instead, and a team that goes by flow picks it by shard.
    std::span<tx_queue> queues;

    /// A full queue is tried again until it has taken nothing for this long. Then packets are
    /// dropped at once, as `tx_full`, until it takes one again. The default outlasts a descheduled
    /// sender.
    std::chrono::nanoseconds patience = std::chrono::milliseconds{50};

    /// Nothing outside the team uses the queues, so a thread that has one to itself needs no
    /// atomic operation to send.
    bool exclusive = false;
};

/// What a team calls with packets that are in order, one call at a time: each call sees what the
/// one before wrote. It is given their source's index, and at least one packet. It must not throw.
///
/// It may change packets, or replace them by copies. To drop one, it frees it and sets its entry to
/// null. Or, as an ethdev callback does, it frees those that it drops, moves the others to the
/// front, and returns their number. Either way, the team counts them.
class packet_step : public std::function<void(unsigned source, std::span<rte_mbuf*> packets)> {
public:
    packet_step() noexcept = default;
    packet_step(std::nullptr_t) noexcept {}

    template <std::invocable<unsigned, std::span<rte_mbuf*>> Step>
    packet_step(Step step) : function{with_null_entries(std::move(step))} {}

private:
    template <class Step>
    static function with_null_entries(Step step) {
        using result = std::invoke_result_t<Step&, unsigned, std::span<rte_mbuf*>>;
        if constexpr (std::is_void_v<result>) {
            return step;
        } else {
            static_assert(std::integral<result> && !std::same_as<result, bool>,
                          "a step returns nothing, or the number of packets that go on");
            return [step = std::move(step)](unsigned source, std::span<rte_mbuf*> all) mutable {
                const std::size_t kept = std::min<std::size_t>(step(source, all), all.size());
                std::ranges::fill(all.subspan(kept), nullptr);
            };
        }
    }
};

struct team_options {
    std::vector<rx_queue*> sources;
    std::vector<destination> destinations;

    unsigned threads = 0;        ///< 0 suits the machine, as plan_placement() does.
    std::vector<unsigned> cpus;  ///< If there are any, launch() pins its threads to these in turn.
    poll_options poll;           ///< Its `threads` and `stand_aside` are ignored.
    std::uint32_t burst = 32;    ///< The most packets in one burst, up to max_burst.

    /// Each source's packets leave in the order of their arrival. Nothing else may then receive
    /// from the sources.
    bool ordered = false;
    std::uint32_t window = 4096;  ///< ordered: as in sequencer_options.

    /// Sees the packets of all the sources before any worker does, each source's in order. It runs
    /// inside some worker's receive(), and no other can claim meanwhile, so keep it short.
    ///
    /// The sources then act as one queue, in the order of admission. Tickets count its positions,
    /// and `ordered` and `by_flow` keep that order across sources. A burst is still of one source.
    /// Nothing else may receive from them.
    packet_step admit;

    /// ordered: sees a source's packets in order, just before they leave. Calls for different
    /// sources may overlap, unless the team has `admit`.
    packet_step in_order;

    /// Bursts come from shards, and each flow's packets leave in order. Nothing else may then
    /// receive from the sources. shard_depths() says how many more mbufs the pool needs.
    std::optional<shard_options> by_flow;

    /// Each worker, or by flow each shard, gets an empty burst this often, for its timers. 0 gives
    /// one after every poll.
    std::optional<std::chrono::nanoseconds> tick;

    /// After stop(), workers take what has arrived for at most this long, and one ring's worth.
    /// They then serve what is left in the shards.
    std::chrono::nanoseconds drain = std::chrono::milliseconds{100};

    /// Also gets a reference to each packet that a destination took, for a capture. Beside a queue
    /// that ignores_references(), it gets a copy from the packet's own pool.
    std::optional<destination> tap;

    /// Latency is measured where every source has arrival times. A packet that the program makes
    /// must then be given an arrival_time too.
    bool measure_latency = true;
    std::shared_ptr<latency_meter> latency;  ///< For teams that share a meter.

    bool fair_shares =
        true;  ///< Size claims to share a queue fairly. Otherwise, take whole bursts.
    bool stand_aside = true;  ///< As in poll_options.
};

/// Each packet that was sent, consumed or dropped is in one of the five counts after `received`.
/// So they add up to it, if the program keeps no packet and makes none.
struct team_counters {
    std::uint64_t received = 0;   ///< By workers, or by `admit` if it went no further.
    std::uint64_t sent = 0;       ///< Taken by a destination.
    std::uint64_t consumed = 0;   ///< By worker::consume().
    std::uint64_t dropped = 0;    ///< By worker::drop() or a step, or sent to no such destination.
    std::uint64_t tx_full = 0;    ///< Their destination was full for longer than its patience.
    std::uint64_t no_buffer = 0;  ///< There was no room to hold them until their turn.

    std::uint64_t tap_full = 0;     ///< Sent, but missed by the tap.
    std::uint64_t window_full = 0;  ///< ordered: times that claims had to pause.

    // By flow: packets that shards dropped, and so were never received.
    std::uint64_t shard_full = 0;
    std::uint64_t stopped = 0;  ///< Left when the last worker ended.

    /// Packets that workers claimed from sources that they did not own. The rest were their own.
    std::uint64_t helped = 0;

    // The two steps' shares of `dropped`.
    std::uint64_t admit_dropped = 0;
    std::uint64_t in_order_dropped = 0;

    TUTTI_API team_counters& operator+=(const team_counters& more) noexcept;
};

/// Any thread may make these calls. The team must outlive its workers.
class TUTTI_API team {
public:
    /// Make it after the sources' devices have started, so that it can block on them when idle.
    /// Throws config_error.
    explicit team(const team_options& options);
    ~team();

    /// Calls `body` on threads() new threads, each with a worker, and waits for them all. If one
    /// throws, the team stops and the exception is thrown here. So is a config_error for a CPU that
    /// the kernel refuses, before any packet is received.
    void launch(const std::function<void(worker&)>& body);

    /// Likewise on the first threads() lcores, which must be idle. Call it on the main lcore.
    void launch_on_lcores(const std::function<void(worker&)>& body);

    /// Every worker drains, then ends. It is for good, and safe in a signal handler.
    void stop() noexcept;

    [[nodiscard]] unsigned threads() const noexcept;

    /// Exact once the workers have ended.
    [[nodiscard]] team_counters counters() const noexcept;
    [[nodiscard]] std::uint64_t received_by(unsigned index) const noexcept;
    [[nodiscard]] std::uint64_t helped_by(unsigned index) const noexcept;

    [[nodiscard]] unsigned shards() const noexcept;                  ///< 0 unless it goes by flow.
    [[nodiscard]] shard_counters counters_of(unsigned shard) const;  ///< Throws config_error.

    [[nodiscard]] latency_meter& latency() const noexcept;
    [[nodiscard]] tutti::poller& poller() const noexcept;

private:
    friend class worker;
    struct state;
    std::unique_ptr<state> state_;
};

}  // namespace tutti
