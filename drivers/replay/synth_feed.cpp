// SPDX-License-Identifier: BSD-3-Clause
#include "drivers/replay/synth_feed.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <sstream>

#include <tutti/error.hpp>

#include "drivers/replay/port.hpp"
#include "drivers/replay/synth_frames.hpp"
#include "lib/flow/key.hpp"

namespace tutti {
namespace replay {
namespace {

constexpr std::int64_t burst_packets = 256;
constexpr std::int64_t burst_gap_ns = 100;
constexpr double worth_counting = 64;     // Fewer packets are as quickly generated.
constexpr double far_future_ns = 0x1p61;  // 73 years: a cap that keeps due times from overflowing.

/// How many times their mean rate `gaps` exponential gaps in a row may show, once in a billion. The
/// chance that they add up to less than x times the mean gap is at most x^gaps / gaps!.
double poisson_excess(double gaps) noexcept {
    constexpr double chance = 1e-9;
    return gaps / std::exp((std::log(chance) + std::lgamma(gaps + 1)) / gaps);
}

void validate_heavy(const synth_options& synth, const replay_options& options) {
    const heavy_traffic& heavy = synth.heavy;
    const double dwell_s = std::chrono::duration<double>{heavy.dwell}.count();
    std::ostringstream fault;
    if (heavy.flows > heavy_rota::max_flows) {
        fault << heavy.flows << " heavy flows is above the limit of " << heavy_rota::max_flows
              << "; try 2";
    } else if (!(heavy.share > 0 && heavy.share <= 0.99)) {
        fault << "a share of " << heavy.share
              << " for heavy flows must be above 0 and at most 0.99; try 0.6";
    } else if (options.saturate || synth.pattern != arrivals::poisson) {
        fault << "heavy flows come and go only in Poisson traffic that has a rate; "
                 "ask for that, or skew the flows by fixed weights";
    } else if (dwell_s * options.rate * heavy.share < heavy.flows || dwell_s > 86400) {
        fault << "a heavy flow that lasts " << dwell_s << " s is outside "
              << heavy.flows / (options.rate * heavy.share)
              << " s, the gap between its packets, to a day; change the dwell or the rate";
    } else {
        return;
    }
    throw config_error(fault.str());
}

}  // namespace

void synth_feed::instant::advance(double by_ns) noexcept {
    fraction += by_ns;
    const auto whole = static_cast<std::int64_t>(std::min(fraction, far_future_ns));
    fraction -= static_cast<double>(whole);
    ns = std::min(ns + whole, static_cast<std::int64_t>(far_future_ns));
}

void synth_feed::validate(const synth_options& synth, const replay_options& options) {
    replay::validate(options);
    if (synth.flows == 0 || synth.flows > max_flows) {
        throw config_error(std::to_string(synth.flows) + " flows is outside 1 to " +
                           std::to_string(max_flows) + ", which the generator can make; try 1024");
    }
    const std::uint32_t longest = UINT16_MAX - overhead_of(synth.tunnel);
    if (synth.frame_bytes < 60 || synth.frame_bytes > longest) {
        throw config_error("a frame size of " + std::to_string(synth.frame_bytes) +
                           " bytes is outside 60 to " + std::to_string(longest) +
                           "; try 64 or 1514");
    }
    if (!options.saturate && options.rate == 0) {
        throw config_error("a rate of 0 generates nothing; give a rate, or saturate the queue");
    }
    if (synth.heavy.flows > 0) {
        validate_heavy(synth, options);
    }
    if (!options.saturate && synth.pattern == arrivals::burst &&
        options.rate * burst_gap_ns > 1e9) {
        throw config_error(
            "a mean rate of " + std::to_string(std::llround(options.rate)) +
            " is above the 10M of a burst itself; use a lower one, or constant arrivals");
    }
}

std::vector<synth_feed> synth_feed::make(const synth_options& synth,
                                         const replay_options& options) {
    validate(synth, options);
    std::vector<synth_feed> feeds;
    for (std::uint16_t queue = 0; queue < options.queues; ++queue) {
        feeds.push_back(synth_feed{synth, options, queue});
    }
    // Flows are dealt out evenly, which is the most that a NIC's hash could hope for.
    const unsigned queues = synth.tunnel == synth_tunnel::none ? options.queues : 1;
    for (std::uint32_t flow = 0; flow < synth.flows; ++flow) {
        feeds[flow % queues].add_flow(synth, flow);
    }
    std::uint32_t place = 0;
    for (const std::uint32_t flow : synth_round(synth)) {
        feeds[flow % queues].turns_.push_back({place++, flow / queues});
    }
    for (synth_feed& one : feeds) {
        one.all_turns_ = place;
        if (!one.turns_.empty()) {
            one.total_ = options.count > 0 ? one.own_before(options.count) : UINT64_MAX;
            one.heavy_ = {synth, place};
            one.mix();
            one.schedule();
        }
    }
    return feeds;
}

synth_feed::synth_feed(const synth_options& synth, const replay_options& options,
                       std::uint16_t queue)
    : frame_bytes_{synth.frame_bytes + overhead_of(synth.tunnel)},
      start_bytes_{std::min(synth.frame_bytes, 64U) + overhead_of(synth.tunnel)},
      payload_at_{static_cast<std::uint32_t>(payload_offset) + overhead_of(synth.tunnel)},
      pattern_{synth.pattern},
      timed_{!options.saturate},
      gap_ns_{timed_ ? 1e9 / options.rate : 0},
      heavy_share_{synth.heavy.flows > 0 ? synth.heavy.share : 0},
      // Every queue sees the same bursts, but has Poisson arrivals of its own.
      at_{random_bits{random_bits{synth.seed}() + (pattern_ == arrivals::poisson ? queue : 0)}} {}

void synth_feed::add_flow(const synth_options& synth, std::uint32_t flow) {
    std::vector<std::byte> start = synth_headers(synth, flow);
    start.resize(start_bytes_);
    starts_.insert(starts_.end(), start.begin(), start.end());
    hashes_.push_back(flow::rss_tuple(start).one_way_hash());
}

fold_set synth_feed::folds() const noexcept {
    fold_set found;
    for (std::size_t at = 0; at < starts_.size(); at += start_bytes_) {
        found[flow::rss_tuple({&starts_[at], start_bytes_}).fold()] = true;
    }
    return found;
}

std::uint32_t synth_feed::next(std::span<scheduled> out) noexcept {
    out = out.first(std::min<std::uint64_t>(out.size(), total_ - at_.given));
    if (!timed_ && pattern_ != arrivals::poisson) {
        take_in_turn(out);
        return out.size();
    }
    for (scheduled& packet : out) {
        const std::uint32_t index = pattern_ == arrivals::poisson ? random_turn() : at_.turn;
        packet = {at_.due_ns, number() * max_flows + turns_[index].flow};
        step();
    }
    return out.size();
}

/// step() with no times to work out, on local copies that `out` cannot alias.
void synth_feed::take_in_turn(std::span<scheduled> out) noexcept {
    const std::span turns{turns_};
    std::uint64_t round = at_.round;
    std::uint32_t index = at_.turn;
    for (scheduled& packet : out) {
        packet = {0, (round + turns[index].place) * max_flows + turns[index].flow};
        if (++index == turns.size()) {
            index = 0;
            round += all_turns_;
        }
    }
    at_.round = round;
    at_.turn = index;
    at_.given += out.size();
}

/// Counts the packets in a long stretch instead of generating them, so that an offered rate far
/// past the receivers' costs them nothing.
std::uint64_t synth_feed::skip_before(std::int64_t ns) noexcept {
    const std::uint64_t from = at_.given;
    const double expected =
        static_cast<double>(ns - at_.due_ns) / gap_ns_ * turns_.size() / all_turns_;
    if (!ended() && expected > worth_counting && pattern_ == arrivals::constant) {
        seek(own_before(static_cast<std::uint64_t>(static_cast<double>(ns) / gap_ns_)));
    }
    while (!ended() && at_.due_ns < ns) {
        pattern_ == arrivals::poisson ? skip_poisson_toward(ns) : step();
    }
    return at_.given - from;
}

/// It counts no further than the next change of rate.
void synth_feed::skip_poisson_toward(std::int64_t ns) noexcept {
    const std::int64_t until_ns = std::min(ns, mix_.until_ns);
    const double expected = static_cast<double>(until_ns - at_.due_ns) / mix_.gap_ns;
    if (expected <= worth_counting) {
        return step();
    }
    at_.arrival = {until_ns};
    seek(at_.given + 1 + std::poisson_distribution<std::uint64_t>{expected}(at_.random));
}

double synth_feed::peak_rate(std::uint32_t packets) const noexcept {
    const double mean = 1e9 / gap_ns_;
    const double in_burst = 1e9 / burst_gap_ns;
    const std::uint32_t bursts = packets / burst_packets;
    const double own = static_cast<double>(std::max<std::size_t>(turns_.size(), 1)) / all_turns_;
    switch (pattern_) {
        case arrivals::poisson:  // Every heavy flow may be on this queue at once.
            return mean * std::lerp(own, 1.0, heavy_share_) * poisson_excess(packets);
        case arrivals::burst:
            return bursts < 2 ? in_burst : std::min(in_burst, mean * poisson_excess(bursts - 1));
        case arrivals::constant:
            break;
    }
    return mean;
}

/// How many of the packets before that number are this queue's.
std::uint64_t synth_feed::own_before(std::uint64_t number) const noexcept {
    return number / all_turns_ * turns_.size() +
           (std::ranges::lower_bound(turns_, number % all_turns_, {}, &turn::place) -
            turns_.begin());
}

inline void synth_feed::step() noexcept {
    ++at_.given;
    if (++at_.turn == turns_.size()) {
        at_.turn = 0;
        at_.round += all_turns_;
    }
    if (timed_) {
        schedule();
    }
}

void synth_feed::seek(std::uint64_t given) noexcept {
    at_.given = std::min(given, total_);
    at_.round = at_.given / turns_.size() * all_turns_;
    at_.turn = at_.given % turns_.size();
    schedule();
}

void synth_feed::schedule() noexcept {
    switch (pattern_) {
        case arrivals::constant:  // From the number, not the last time, so that it cannot drift.
            at_.due_ns = static_cast<std::int64_t>(
                std::min(static_cast<double>(number()) * gap_ns_, far_future_ns));
            break;
        case arrivals::poisson:
            at_.due_ns = poisson_due_ns();
            break;
        case arrivals::burst:
            at_.due_ns = burst_due_ns();
            break;
    }
}

void synth_feed::mix() noexcept {
    mix_.heavies = 0;
    for (const heavy_rota::flow& heavy : heavy_.flows()) {
        const std::uint64_t index = own_before(heavy.place);
        if (index < turns_.size() && turns_[index].place == heavy.place) {
            mix_.heavy_turns[mix_.heavies++] = index;
        }
    }
    // Both are measured in turns of the round.
    const double heavy =
        mix_.heavies == 0 ? 0 : heavy_share_ * all_turns_ * mix_.heavies / heavy_.flows().size();
    const double all = heavy + (1 - heavy_share_) * turns_.size();
    mix_.until_ns = heavy_.next_change_ns();
    mix_.gap_ns = gap_ns_ * all_turns_ / all;
    mix_.heavy_part = heavy / all;
}

inline std::uint32_t synth_feed::random_turn() noexcept {
    return mix_.heavies > 0 && at_.random.uniform() <= mix_.heavy_part
               ? mix_.heavy_turns[at_.random.below(mix_.heavies)]
               : at_.random.below(turns_.size());
}

/// Poisson arrivals have no memory, so a gap that spans a change of rate is drawn again from there.
std::int64_t synth_feed::poisson_due_ns() noexcept {
    for (;;) {
        at_.arrival.advance(at_.random.exponential(mix_.gap_ns));
        if (at_.arrival.ns < mix_.until_ns) [[likely]] {
            return at_.arrival.ns;
        }
        at_.arrival = {mix_.until_ns};
        heavy_.change();
        mix();
    }
}

/// A burst that starts during another waits for it, as it would on a link.
std::int64_t synth_feed::burst_due_ns() noexcept {
    for (; at_.bursts <= number() / burst_packets; ++at_.bursts) {
        at_.arrival.advance(at_.random.exponential(gap_ns_ * burst_packets));
        at_.burst_start_ns =
            std::max(at_.arrival.ns, at_.burst_start_ns + burst_packets * burst_gap_ns);
    }
    return at_.burst_start_ns + static_cast<std::int64_t>(number() % burst_packets) * burst_gap_ns;
}

}  // namespace replay

device open_synth(const synth_options& synth, const replay_options& options) {
    return replay::make_device("synth", replay::synth_feed::make(synth, options), options);
}

}  // namespace tutti
