// SPDX-License-Identifier: BSD-3-Clause
// What every contender is given: saturated traffic, and a handler with state for each flow.
#pragma once

#include <array>
#include <cmath>
#include <cstring>

#include <rte_mbuf.h>
#include <rte_spinlock.h>

#include <tutti/replay.hpp>

#include "bench/race.hpp"
#include "drivers/replay/synth_feed.hpp"
#include "drivers/replay/synth_frames.hpp"
#include "lib/flow/key.hpp"

namespace tutti::bench {

inline constexpr unsigned burst = 32;
inline constexpr unsigned flow_count = 256;  // The generator gives these a source port each.

enum traffic : std::uint8_t {
    even,
    tunnel,     ///< Even, inside one VXLAN tunnel.
    two_heavy,  ///< Two flows that RSS puts on one queue have 30% of the packets each.
    zipf,
};

inline synth_options synth_of(traffic kind) {
    synth_options synth{.pattern = arrivals::constant,
                        .flows = flow_count,
                        .tunnel = kind == tunnel ? synth_tunnel::vxlan : synth_tunnel::none};
    for (unsigned flow = 0; flow < flow_count; ++flow) {
        const double heavy = flow == 0 || flow == 2 ? 0.3 : 0.4 / (flow_count - 2);
        synth.weights.push_back(kind == zipf ? 1.0 / (flow + 1) : kind == two_heavy ? heavy : 1);
    }
    return synth;
}

class rig {
public:
    struct alignas(64) flow_state {
        std::uint64_t next = 0;  // The least number that may come.
        std::uint64_t late = 0;
        rte_spinlock_t lock{};
    };

    /// A fresh pool for each run, so that what a contender still holds at the end goes with it.
    explicit rig(benchmark::State& run, std::uint16_t queues = 1)
        : synth{synth_of(static_cast<traffic>(run.range(0)))},
          per_packet{run.range(1)},
          source{open_synth(synth, {.pool = pool.get(), .queues = queues, .saturate = true})},
          state_{run} {
        source.start();
    }

    ~rig() {
        double late = 0;
        for (const flow_state& flow : flows_) {
            late += static_cast<double>(flow.late);
        }
        state_.counters["reordered"] = late;
    }

    /// Races two threads, and notes how long a cache line took between them, before or after. On a
    /// virtual machine that changes from run to run.
    template <class Body>
    void race_two(Body body) {
        double line_ns = 0;
        race(state_, 2, [&](unsigned thread) {
            const double before = bounce_line(thread);
            const std::int64_t done = body(thread);
            if (const double after = bounce_line(thread); thread == 0) {
                line_ns = std::max(before, after);
            }
            return done;
        });
        state_.counters["line_ns"] = line_ns;
    }

    /// A peer gets the NIC's hash for nothing, where that tells the flows apart.
    [[nodiscard]] std::uint32_t hash_of(const rte_mbuf* packet) const noexcept {
        const std::span frame{rte_pktmbuf_mtod(packet, const std::byte*), packet->data_len};
        return synth.tunnel == synth_tunnel::none ? packet->hash.rss
                                                  : flow::tuple_of(frame, flow_scope::inner).hash();
    }

    [[nodiscard]] flow_state& flow_of(const rte_mbuf* packet) noexcept {
        return flows_[rte_be_to_cpu_16(read<rte_be16_t>(packet, payload_at_ - 8)) % flow_count];
    }

    void update(flow_state& flow, const rte_mbuf* packet) const noexcept {
        const std::uint64_t number = rte_be_to_cpu_64(read<rte_be64_t>(packet, payload_at_));
        flow.late += number < flow.next ? 1 : 0;
        flow.next = number + 1;
    }

    /// The caller must have these packets' flows to itself. Returns how many there were.
    std::int64_t handle(std::span<rte_mbuf*> packets) noexcept {
        for (const rte_mbuf* packet : packets) {
            update(flow_of(packet), packet);
        }
        per_packet.spend(packets.size());
        rte_pktmbuf_free_bulk(packets.data(), packets.size());
        return std::ssize(packets);
    }

    const synth_options synth;
    const work per_packet;
    packet_pool pool{{.buffers = 16383}};
    device source;
    rx_queue& queue = source.rx_queues()[0];

private:
    double bounce_line(unsigned thread) noexcept {
        constexpr unsigned rounds = 128;
        std::int64_t began = 0;
        for (unsigned round = 0; round <= rounds; ++round) {
            while (ball_ % 2 != thread) {
            }
            began = round == 1 ? now_ns() : began;
            ++ball_;
        }
        return static_cast<double>(now_ns() - began) / (2 * (rounds - 1));
    }

    template <class Word>
    static Word read(const rte_mbuf* packet, std::size_t at) noexcept {
        Word word = 0;
        std::memcpy(&word, rte_pktmbuf_mtod_offset(packet, const char*, at), sizeof word);
        return word;
    }

    benchmark::State& state_;
    const std::size_t payload_at_ =
        replay::synth_feed::payload_offset + replay::overhead_of(synth.tunnel);
    std::vector<flow_state> flows_{flow_count};
    alignas(128) std::atomic<unsigned> ball_{0};  // Pairs with nothing: it carries no data.
};

inline void flow_cases(benchmark::internal::Benchmark* contender) {
    contender->Apply(one_race)
        ->ArgNames({"traffic", "work_ns"})
        ->ArgsProduct({{even, tunnel, two_heavy, zipf}, {100, 1000}});
}

}  // namespace tutti::bench
