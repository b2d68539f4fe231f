// SPDX-License-Identifier: BSD-3-Clause
// Generated UDP. Each packet's payload begins with its number, in 8 big-endian bytes.
#pragma once

#include <cstring>
#include <memory>
#include <vector>

#include <rte_byteorder.h>

#include <tutti/replay.hpp>

#include "drivers/replay/feed.hpp"
#include "drivers/replay/synth_heavy.hpp"
#include "lib/ring/sync.hpp"
#include "model/random.hpp"

namespace tutti::replay {

/// One queue's part of the traffic. The flows take turns in a round that repeats, so a queue finds
/// its own packets without generating the others'. Poisson traffic instead picks among the queue's
/// turns at random, at the queue's share of the rate: a split Poisson stream is exactly that.
/// Heavy flows add to that share for as long as they are on the queue.
class synth_feed {
public:
    /// One feed for each queue. Throws config_error.
    static std::vector<synth_feed> make(const synth_options& synth, const replay_options& options);

    std::uint32_t next(std::span<scheduled> out) noexcept;
    std::uint64_t skip_before(std::int64_t ns) noexcept;
    [[nodiscard]] bool ended() const noexcept { return at_.given == total_; }
    void close(std::span<scheduled> /*packets*/) const noexcept {}
    [[nodiscard]] double peak_rate(std::uint32_t packets) const noexcept;

    /// Its flows go one way only, so they are spread as symmetrically as any.
    [[nodiscard]] fold_set folds() const noexcept;

    /// An index into this queue's flows.
    static std::uint32_t flow_of(std::uint64_t token) noexcept { return token & (max_flows - 1); }

    [[nodiscard]] frame open(std::uint64_t token) const noexcept {
        const std::uint32_t flow = flow_of(token);
        const std::span start{&starts_[std::size_t{flow} * start_bytes_], start_bytes_};
        return {start, frame_bytes_, hashes_[flow], verdict::carry};
    }

    /// Writes the packet's number into its copy.
    void sign(std::uint64_t token, std::byte* data) const noexcept {
        const std::uint64_t number = rte_cpu_to_be_64(token / max_flows);
        std::memcpy(data + payload_at_, &number, sizeof number);
    }

    static constexpr std::size_t payload_offset = 42;  ///< Without a tunnel.

private:
    static constexpr std::uint32_t max_flows = 1U << 20U;  // A token's low bits.

    struct turn {
        std::uint32_t place;  // In the round.
        std::uint32_t flow;   // An index into this queue's flows.
    };

    /// A time that keeps its fraction of a nanosecond however long the run.
    struct instant {
        void advance(double by_ns) noexcept;

        std::int64_t ns = 0;
        double fraction = 0;
    };

    /// The packet that next() gives next. Only the refiller touches it.
    struct alignas(ring::cache_line) cursor {
        random_bits random;
        std::uint64_t given = 0;
        std::uint64_t round = 0;  // The number of this round's first packet.
        std::uint32_t turn = 0;   // An index into this queue's turns.
        std::int64_t due_ns = 0;
        instant arrival;  // The last of the Poisson process: a packet, or a burst.
        std::uint64_t bursts = 0;
        std::int64_t burst_start_ns = 0;
    };

    /// What the queue's Poisson traffic is made of, until a heavy flow next changes. Only the
    /// refiller touches it.
    struct mixture {
        std::int64_t until_ns = INT64_MAX;
        double gap_ns = 0;          // The mean, on this queue.
        double heavy_part = 0;      // Of this queue's packets.
        std::uint32_t heavies = 0;  // The heavy flows that are on this queue.
        std::array<std::uint32_t, heavy_rota::max_flows> heavy_turns{};
    };

    synth_feed(const synth_options& synth, const replay_options& options, std::uint16_t queue);

    static void validate(const synth_options& synth, const replay_options& options);
    void add_flow(const synth_options& synth, std::uint32_t flow);

    std::uint64_t number() const noexcept { return at_.round + turns_[at_.turn].place; }
    std::uint64_t own_before(std::uint64_t number) const noexcept;
    void step() noexcept;
    void take_in_turn(std::span<scheduled> out) noexcept;
    void seek(std::uint64_t given) noexcept;
    void schedule() noexcept;
    void mix() noexcept;
    std::uint32_t random_turn() noexcept;
    std::int64_t poisson_due_ns() noexcept;
    void skip_poisson_toward(std::int64_t ns) noexcept;
    std::int64_t burst_due_ns() noexcept;

    std::vector<turn> turns_;        // This queue's, in order.
    std::vector<std::byte> starts_;  // Of each flow's frame.
    std::vector<std::uint32_t> hashes_;
    std::uint32_t frame_bytes_;
    std::uint32_t start_bytes_;
    std::uint32_t payload_at_;
    std::uint32_t all_turns_ = 0;
    arrivals pattern_;
    bool timed_;
    double gap_ns_;  // The mean, over all queues.
    double heavy_share_;
    std::uint64_t total_ = 0;
    cursor at_;
    mixture mix_;
    heavy_rota heavy_;
};

static_assert(feed<synth_feed>);

}  // namespace tutti::replay
