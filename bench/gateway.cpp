// SPDX-License-Identifier: BSD-3-Clause
// The ESP gateway example's outbound path, beside one plain thread and an event device.
//
// All take 1,400-byte frames from two saturated generator queues, and seal them with the example's
// own code. A contender fails its run unless the sequence numbers leave as 1, 2, 3 and so on.
#include <tutti/replay.hpp>
#include <tutti/worker.hpp>

#include "apps/examples/esp.hpp"
#include "bench/event_pipeline.hpp"

namespace tutti::bench {
namespace {

namespace esp = example::esp;

constexpr unsigned gateway_burst = 64;

/// Checks and frees what would be transmitted.
struct far_end final : tx_driver {
    std::uint32_t transmit(std::span<rte_mbuf*> packets) noexcept override {
        for (const rte_mbuf* packet : packets) {
            sound &= rte_be_to_cpu_32(rte_pktmbuf_mtod(packet, esp::headers*)->esp.seq) == ++sent;
        }
        rte_pktmbuf_free_bulk(packets.data(), packets.size());
        return packets.size();
    }

    alignas(128) std::uint32_t sent = 0;
    bool sound = true;
};

struct rig {
    explicit rig(benchmark::State& run) : state{run} { source.start(); }

    ~rig() {
        if (!wire->sound) {
            state.SkipWithError("a sequence number was skipped, repeated or out of order");
        }
    }

    /// These two are for one thread at a time.
    void number(std::span<rte_mbuf*> packets) noexcept {
        std::ranges::for_each(packets, [&](rte_mbuf* each) { numbers.number(each); });
    }

    std::span<rte_mbuf*> receive_and_number(std::span<rte_mbuf*> room) noexcept {
        const std::span packets = source.rx_queues()[turn++ % 2].receive(room).packets;
        number(packets);
        return packets;
    }

    /// For one thread.
    [[nodiscard]] auto sealer() const {
        return [cipher = esp::cipher{sa}](std::span<rte_mbuf*> packets) mutable {
            std::ranges::for_each(packets, [&](rte_mbuf* each) { cipher.seal(each, 0); });
        };
    }

    std::int64_t serve_alone() {
        auto seal = sealer();
        for (std::array<rte_mbuf*, gateway_burst> room; running();) {
            const std::span packets = receive_and_number(room);
            seal(packets);
            std::ignore = wire->transmit(packets);
        }
        return wire->sent;
    }

    benchmark::State& state;
    const esp::association sa{.spi = 256, .key = std::vector<std::uint8_t>(32 + esp::salt_bytes)};
    const packet_pool pool;
    device source = open_synth({.pattern = arrivals::constant, .frame_bytes = 1400},
                               {.pool = pool.get(), .queues = 2, .saturate = true});
    const std::shared_ptr<far_end> wire = std::make_shared<far_end>();
    alignas(128) esp::numbering numbers{};
    unsigned turn = 0;
};

void one_thread(benchmark::State& state) {
    rig r{state};
    race(state, 1, [&](unsigned) { return r.serve_alone(); });
}

/// The most that two cores can do: a tunnel on each, with nothing shared.
void two_tunnels(benchmark::State& state) {
    std::array rigs{rig{state}, rig{state}};
    race(state, 2, [&](unsigned thread) { return rigs.at(thread).serve_alone(); });
}

/// With the example's options.
void tutti_team(benchmark::State& state) {
    rig r{state};
    tx_queue out{r.wire};
    team all{{.sources = {r.source.rx_queues().data(), &r.source.rx_queues()[1]},
              .destinations = {out},
              .threads = static_cast<unsigned>(state.range(0)),
              .burst = gateway_burst,
              .ordered = true,
              .admit = [&](unsigned, std::span<rte_mbuf*> packets) { r.number(packets); },
              .in_order = [](unsigned, std::span<rte_mbuf*>) {},
              .drain = {}}};
    race(state, all.threads(), [&](unsigned thread) {
        auto seal = r.sealer();
        worker self{all, thread};
        while (const burst got = self.receive()) {
            seal(got.packets);
            self.send(0, got.packets);
            if (!running()) {
                all.stop();
            }
        }
        return 0;
    });
    state.SetItemsProcessed(r.wire->sent);
}

/// Packets are numbered as they are injected, and sealed in the ordered stage.
void dpdk_event_sw(benchmark::State& state) {
    rig r{state};
    event_pipeline pipeline{
        {.takes_turns = state.range(0) != 0, .burst = static_cast<unsigned>(state.range(1))}};
    if (!pipeline.started()) {
        return state.SkipWithError("the software event device did not start");
    }
    race(state, 2, [&](unsigned thread) {
        return pipeline.run(
            thread, [&](auto room) { return r.receive_and_number(room); }, r.sealer(),
            [&](auto packets) { std::ignore = r.wire->transmit(packets); });
    });
    state.SetItemsProcessed(r.wire->sent);
}

BENCHMARK(one_thread)->Apply(one_race);
BENCHMARK(two_tunnels)->Apply(one_race);
BENCHMARK(tutti_team)->Apply(one_race)->ArgName("threads")->DenseRange(1, 3);
BENCHMARK(dpdk_event_sw)
    ->Apply(one_race)
    ->ArgNames({"takes_turns", "burst"})
    ->ArgsProduct({{0, 1}, {32, 64, 128}});

}  // namespace
}  // namespace tutti::bench

int main(int argc, char** argv) {
    return tutti::bench::run_all(argc, argv);
}
