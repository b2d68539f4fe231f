// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include <tutti/export.h>
#include <tutti/latency_meter.hpp>
#include <tutti/pollable.hpp>

namespace tutti {

enum class poll_policy { adaptive, busy, fixed, metronome };

/// Throws config_error unless `name` is a policy's.
TUTTI_API poll_policy poll_policy_named(std::string_view name);
TUTTI_API std::string_view name_of(poll_policy policy) noexcept;

enum class latency_measure { mean, p99 };

struct poll_options {
    poll_policy policy = poll_policy::adaptive;
    unsigned threads = 1;  ///< How many pacers will share the poller.

    std::chrono::nanoseconds target = std::chrono::microseconds{50};  ///< adaptive
    latency_measure measure = latency_measure::mean;                  ///< adaptive

    /// adaptive: packets a second that one queue may start at, with no warning. 0 takes the queues'
    /// own peak_rate(), or that of 10 Gbit/s. A lower one lets a small ring sleep for longer.
    double peak_rate = 0;

    std::chrono::nanoseconds vacation = std::chrono::microseconds{10};     ///< metronome
    std::chrono::nanoseconds long_sleep = std::chrono::microseconds{500};  ///< metronome
    std::chrono::nanoseconds sleep = std::chrono::microseconds{50};        ///< fixed

    /// No call sleeps or blocks for longer, so that the loop can run timers. 0 for no limit.
    std::chrono::nanoseconds max_sleep = std::chrono::milliseconds{1};

    /// A queue that stays full sends away the helpers that it is faster without.
    bool stand_aside = true;

    /// adaptive: threads hand packets to each other, as with pinned shards. While most beats bring
    /// each some, all keep the beat, and wake_thread() leaves a thread to that.
    bool hands_over = false;
};

struct poll_status {
    std::uint64_t wakeups = 0;
    double load = 0;                   ///< The estimated work, in threads.
    std::chrono::nanoseconds beat{0};  ///< The current time between drains.

    /// What has set that time for most packets. For adaptive: "target", "work", "ring guard",
    /// "max sleep", "blocking", "spinning", "load", or another `cause`. For the others, their name.
    std::string_view paced_by;
    std::string_view reason;  ///< The same as a sentence, or why the target was missed.

    std::chrono::nanoseconds target{0};  ///< 0 for a policy that has none.
    latency_measure measure = latency_measure::mean;

    /// False if latency is over 10% above the target, or full rings lost over 2% of the packets.
    bool target_met = true;
    std::string_view cause;   ///< If not, a word or two for why, such as "work" or "load".
    std::string_view remedy;  ///< And what would help.

    std::optional<latency_summary> latency;  ///< Where it is measured.

    std::uint64_t own = 0;     ///< Packets that threads took from queues that they owned.
    std::uint64_t helped = 0;  ///< Packets that they took from other threads' queues.
};

/// What a program knows, and its poller cannot see.
struct poll_evidence {
    std::optional<latency_summary> latency;
    bool transmit_stuck = false;  ///< Many packets have had to wait for a full TX queue.
    double lost_share = 0;        ///< Of the packets received, those that could not be sent.
};

/// The poll that a thread should make next. It is false if there is none.
struct turn {
    unsigned queue = 0;
    std::uint32_t most = 0;  ///< The largest claim that leaves other threads their share.
    bool helps = false;      ///< The queue is another thread's.

    /// A poll that comes back full may be made again at once, for as long as such polls have
    /// brought fewer packets than this. See pacer::pace_streak().
    std::uint32_t streak = 0;

    explicit operator bool() const noexcept { return most > 0; }
};

/// Decides which queue each thread polls, and when it sleeps. Any thread may make these calls.
///
/// Queue n has its home at the pacer whose index is n modulo `threads`. A pacer polls its own
/// queues, and another's only while that asks for help, or its owner is asleep or has stopped
/// polling. The metronome policy has no homes.
class TUTTI_API poller {
public:
    /// Every thread may drain every one of `queues`, which must outlive the poller. Throws
    /// config_error.
    poller(const poll_options& options, std::vector<pollable*> queues);
    ~poller();

    /// Ends every pacer's sleep, or its next one if it is awake. Safe in a signal handler.
    void wake() noexcept;

    /// As wake(), for the pacer that was made with that index alone.
    void wake_thread(unsigned index) noexcept;

    /// As wake(), and no pacer sleeps from now on.
    void stop() noexcept;

    /// Takes effect at once, and status() judges from here on. Throws config_error unless `target`
    /// is above zero.
    void set_target(std::chrono::nanoseconds target);
    void set_target(std::chrono::nanoseconds target, latency_measure measure);

    /// Reports that `packets` waited this long after they were received, as for another thread to
    /// wake. Sleeps shorten by the mean of such waits, by up to half the target.
    void waited(std::chrono::nanoseconds time, std::size_t packets) noexcept;

    /// Off the data path: it may ask the kernel.
    [[nodiscard]] poll_status status() const noexcept;

    /// Has status() judge by what `measure` returns, and not by the poller's own estimates. No
    /// sleep depends on it. It must not throw; an empty one ends this. A team does it for you.
    void check_against(std::function<poll_evidence()> measure);

private:
    friend class pacer;
    friend struct poller_access;
    struct state;
    std::unique_ptr<state> state_;
};

/// One thread's side of a poller. Make, use and destroy it on that thread, whose timer slack and
/// time slice it shortens meanwhile.
///
///     while (running) {
///         std::size_t received = 0;
///         if (auto queue = pacer.next()) {
///             received = receive_and_process(*queue);
///             pacer.pace(received);
///         }
///         if (received == 0) {
///             flush();
///         }
///     }
class TUTTI_API pacer {
public:
    explicit pacer(poller& shared);         ///< Takes the least index that is free.
    pacer(poller& shared, unsigned index);  ///< From 0 to its `threads` - 1.
    ~pacer();

    /// The index of the queue to poll, or nothing if the thread has slept or is about to. This is
    /// the only call that sleeps, and only after pace(0) or after it has returned nothing: a loop
    /// that sends what it holds on both occasions never sleeps on a packet.
    [[nodiscard]] std::optional<unsigned> next() noexcept {
        const turn chosen = choose();
        return chosen ? std::optional{chosen.queue} : std::nullopt;
    }

    /// As next(), with the size of the claim. Every round of empty polls ends with a false turn.
    [[nodiscard]] turn choose() noexcept;

    /// Reports what that poll brought. Where the queue is concurrent(), help comes sooner if this
    /// is called before the packets are processed.
    void pace(std::size_t received) noexcept;

    /// With the most that it could have brought. That helps where the queue shows no backlog.
    void pace(std::size_t received, std::size_t room) noexcept;

    /// Reports the full polls of a turn's streak, before pace() reports the poll that ended it.
    /// This spares the cheapest packets two calls for each burst.
    void pace_streak(std::uint32_t polls, std::uint32_t each) noexcept;

    /// No sleep lasts past `time`, until another is set. It is for the loop's own timers.
    void wake_by(std::chrono::steady_clock::time_point time) noexcept;

private:
    struct state;
    std::unique_ptr<state> state_;
};

}  // namespace tutti
