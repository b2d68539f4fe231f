// SPDX-License-Identifier: BSD-3-Clause
// Closed forms from queueing theory, which the plan uses and the tests hold the simulator against.
// Times are in any one unit, and rates in its inverse.
#pragma once

#include <algorithm>
#include <cmath>

namespace tutti::model {

/// Each sleep is drawn evenly from within this share of its mean. Equal sleeps would lock in phase
/// with constant traffic.
inline constexpr double dither = 0.2;

/// E[V^2] / E[V]^2 of such sleeps.
inline constexpr double dither_inflation = 1 + dither * dither / 3;

/// The 99th percentile of the wait for such a sleep to end, over its mean: the x at which
/// E[(V - x)+] = E[V] / 100, which is 1 + dither - sqrt(4 dither / 100).
inline constexpr double dither_p99 = 1.1106;

/// The mean wait that vacations add, from their first two moments.
constexpr double vacation_wait(double mean, double mean_square) {
    return mean_square / (2 * mean);
}

constexpr double busy_period(double vacation, double load) {
    return vacation * load / (1 - load);
}

constexpr double wakeup_rate(double vacation, double load) {
    return (1 - load) / vacation;
}

constexpr double cpu_cores(double vacation, double load, double wakeup_cost) {
    return load + wakeup_cost * wakeup_rate(vacation, load);
}

/// The longest vacation in which `peak_rate` fills no more than half of a ring.
constexpr double ring_guard(double slots, double peak_rate) {
    return slots / (2 * peak_rate);
}

/// How far a delay with an exponential tail of mean `tail` pushes the 99th percentile past the end
/// of a vacation.
inline double p99_margin(double vacation, double tail) {
    return tail <= 0 ? 0 : tail * std::log(std::clamp(100 * tail / vacation, 1.0, 100.0));
}

/// The Pollaczek-Khinchine mean wait of M/G/1, from the first two moments of the service time.
constexpr double mg1_wait(double rate, double mean, double mean_square) {
    return rate * mean_square / (2 * (1 - rate * mean));
}

/// Metronome's short sleep, for a target vacation and `threads` per queue. It need not be whole.
inline double metronome_sleep(double vacation, double load, double threads) {
    constexpr double saturated = 1 - 1e-9;  // The quotient tends to 1 / threads.
    return load > saturated ? vacation
                            : threads * vacation * (1 - load) / (1 - std::pow(load, threads));
}

/// Metronome's mean vacation under heavy load: one thread takes short sleeps, the rest long ones.
inline double metronome_vacation(double short_sleep, double long_sleep, unsigned threads) {
    return long_sleep / threads * (1 - std::pow(1 - short_sleep / long_sleep, threads));
}

/// Metronome's mean wait under light load, when every thread wins and their phases drift apart.
constexpr double metronome_wait(double vacation, unsigned threads) {
    return vacation * threads / (threads + 1);
}

/// Poisson arrivals at one queue, with exponential service by `servers` threads. N hashed queues
/// are N of these with one server each.
struct mmn_queue {
    unsigned servers = 1;
    double rate = 0;
    double service = 0;

    /// Erlang's C: the chance that a packet finds every server busy.
    [[nodiscard]] double wait_probability() const;
    [[nodiscard]] double mean_latency() const;

    /// The share of packets whose wait and service together take longer than `time`.
    [[nodiscard]] double share_slower_than(double time) const;
    [[nodiscard]] double latency_quantile(double share) const;

    /// One of the queues that hashing would make of this one.
    [[nodiscard]] mmn_queue hashed() const { return {1, rate / servers, service}; }
};

}  // namespace tutti::model
