// SPDX-License-Identifier: BSD-3-Clause
// What each interface and mode costs beside a stock loop. One thread forwards on the null PMD,
// where a burst is at its cheapest. The loops take turns, and each ratio is the median over those
// rounds.
#include <algorithm>
#include <array>
#include <cstdio>
#include <functional>
#include <vector>

#include <rte_ethdev.h>

#include <tutti/tutti.h>
#include <tutti/tutti.hpp>

#include "apps/common/eal.hpp"
#include "drivers/replay/synth_frames.hpp"
#include "lib/base/clock.hpp"

namespace {

constexpr int packets_in_round = 32'000;
constexpr int rounds = 101;

enum class mode : std::uint8_t { plain, ordered, by_flow };

/// Each has a port of its own, so that none finds another's packets staged.
struct contender {
    std::string name;
    std::function<double()> ns_per_packet;
    std::vector<double> ratios;
};

/// `one()` forwards a burst, and returns its size.
template <class Burst>
std::function<double()> timed(Burst one) {
    return [one]() mutable {
        const std::int64_t began = tutti::now_ns();
        std::size_t packets = 0;
        while (packets < packets_in_round) {
            packets += one();
        }
        return static_cast<double>(tutti::now_ns() - began) / static_cast<double>(packets);
    };
}

void free_unsent(std::span<rte_mbuf*> packets, std::size_t sent) {
    if (sent < packets.size()) {
        rte_pktmbuf_free_bulk(&packets[sent], packets.size() - sent);
    }
}

/// The null PMD leaves buffers as it finds them, so each is given a UDP flow of its own.
void write_frame(rte_mempool* /*pool*/, void* /*argument*/, void* object, unsigned index) {
    std::ranges::copy(tutti::replay::synth_headers({}, index),
                      rte_pktmbuf_mtod(static_cast<rte_mbuf*>(object), std::byte*));
}

void require(int result) {
    if (result != 0) {
        throw std::runtime_error(tutti_last_error());
    }
}

class field {
public:
    field(unsigned frame_bytes, std::uint16_t burst) : frame_bytes_{frame_bytes}, burst_{burst} {
        rte_mempool_obj_iter(pool_.get(), write_frame, nullptr);
        add_stock();
        add_queues();
        for (const mode each : {mode::plain, mode::ordered, mode::by_flow}) {
            add_worker(each);
            add_c_worker(each);
        }
    }

    field(const field&) = delete;

    ~field() {
        for (all.clear(); !owned_.empty();) {
            owned_.pop_back();
        }
    }

    std::vector<contender> all;

private:
    std::string plug() {
        const std::string name = "net_null" + std::to_string(owned_.size());
        const std::string arguments = "size=" + std::to_string(frame_bytes_);
        require(rte_eal_hotplug_add("vdev", name.c_str(), arguments.c_str()));
        owned_.emplace_back(nullptr,
                            [name](void*) { rte_eal_hotplug_remove("vdev", name.c_str()); });
        return "ethdev:" + name;
    }

    template <class T, class... Arguments>
    T& make(Arguments&&... arguments) {
        const auto made = std::make_shared<T>(std::forward<Arguments>(arguments)...);
        owned_.push_back(made);
        return *made;
    }

    tutti::device& open() {
        auto& port = make<tutti::device>(plug(), tutti::device_options{.pool = pool_.get()});
        port.start();
        return port;
    }

    void add_stock() {
        const std::uint16_t port = tutti::dpdk_port_of(open().name()).value_or(0);
        all.push_back(
            {"stock", timed([port, burst = burst_, room = room_]() mutable {
                 const std::span got{room.data(), rte_eth_rx_burst(port, 0, room.data(), burst)};
                 free_unsent(got, rte_eth_tx_burst(port, 0, got.data(), got.size()));
                 return got.size();
             })});
    }

    void add_queues() {
        tutti::device& port = open();
        all.push_back({"queues", timed([&rx = port.rx_queues()[0], &tx = port.tx_queues()[0],
                                        burst = burst_, room = room_]() mutable {
                           const std::span got = rx.receive({room.data(), burst}).packets;
                           free_unsent(got, tx.send(got));
                           return got.size();
                       })});
    }

    void add_worker(mode how) {
        tutti::device& port = open();
        tutti::team_options options{.sources = {port.rx_queues().data()},
                                    .destinations = {port},
                                    .threads = 1,
                                    .burst = burst_,
                                    .ordered = how == mode::ordered};
        options.destinations[0].exclusive = true;
        options.by_flow = how == mode::by_flow ? tutti::shard_options{} : options.by_flow;
        auto& self = make<tutti::worker>(make<tutti::team>(options));
        all.push_back({names[static_cast<int>(how)], timed([&self] {
                           const tutti::burst got = self.receive();
                           self.send(0, got.packets);
                           return got.packets.size();
                       })});
    }

    void add_c_worker(mode how) {
        tutti_device* port = nullptr;
        require(tutti_device_open(plug().c_str(), pool_.get(), nullptr, &port));
        owned_.emplace_back(port, tutti_device_close);
        require(tutti_device_start(port));
        tutti_rx_queue* const source = tutti_device_rx_queue(port, 0);
        const tutti_destination to{.size = sizeof to, .device = port, .exclusive = 1};
        const tutti_shard_options by_flow{.size = sizeof by_flow};
        const tutti_team_options options{.size = sizeof options,
                                         .sources = &source,
                                         .destinations = &to,
                                         .source_count = 1,
                                         .destination_count = 1,
                                         .threads = 1,
                                         .burst = burst_,
                                         .flags = how == mode::ordered ? TUTTI_TEAM_ORDERED : 0,
                                         .by_flow = how == mode::by_flow ? &by_flow : nullptr};
        tutti_team* team = nullptr;
        require(tutti_team_create(&options, &team));
        owned_.emplace_back(team, tutti_team_free);
        tutti_worker* self = nullptr;
        require(tutti_worker_create(team, &self));
        owned_.emplace_back(self, tutti_worker_free);
        all.push_back({"in C", timed([self] {
                           const tutti_burst* got = tutti_worker_receive(self);
                           tutti_worker_send(self, 0, got->packets, got->count);
                           return got->count;
                       })});
    }

    static constexpr std::array names{"worker", "ordered", "by flow"};

    const unsigned frame_bytes_;
    const std::uint16_t burst_;
    const tutti::packet_pool pool_{{.buffers = 8191}};
    const std::array<rte_mbuf*, 32> room_{};
    std::vector<std::shared_ptr<void>> owned_;
};

double median(std::vector<double> values) {
    std::ranges::sort(values);
    return values[values.size() / 2];
}

void print_row(unsigned frame_bytes, std::uint16_t burst, bool is_first) {
    field race{frame_bytes, burst};
    std::vector<double> stock_ns;
    for (int round = 0; round < rounds; ++round) {
        stock_ns.push_back(race.all.front().ns_per_packet());
        for (contender& each : std::span{race.all}.subspan(1)) {
            each.ratios.push_back(stock_ns.back() / each.ns_per_packet());
        }
    }
    if (is_first) {
        std::printf("Stock's ns for each packet, and the others' rates over stock's.\nbytes burst");
        for (const contender& each : race.all) {
            std::printf(" %8s", each.name.c_str());
        }
    }
    std::printf("\n%5u %5u %8.2f", frame_bytes, burst, median(stock_ns));
    for (const contender& each : std::span{race.all}.subspan(1)) {
        std::printf(" %8.3f", median(each.ratios));
    }
}

}  // namespace

int main() try {
    const tutti::app::eal eal{{"--no-huge", "--no-pci"}, 128U << 20U};
    for (const unsigned frame_bytes : {64, 1514}) {
        for (const std::uint16_t burst : {32, 8, 1}) {
            print_row(frame_bytes, burst, frame_bytes == 64 && burst == 32);
        }
    }
    std::puts("");
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
