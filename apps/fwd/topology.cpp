// SPDX-License-Identifier: BSD-3-Clause
#include "apps/fwd/topology.hpp"

#include <algorithm>
#include <fstream>

#include <fmt/core.h>
#include <rte_ethdev.h>

#include <tutti/error.hpp>
#include <tutti/placement.hpp>

#include "apps/common/eal.hpp"
#include "apps/common/units.hpp"
#include "apps/fwd/peers/devices.hpp"
#include "apps/fwd/peers/replays.hpp"
#include "apps/fwd/pool_size.hpp"

namespace tutti::fwd {
namespace {

bool same_device(const std::string& one, const std::string& other) {
    return one == other || (dpdk_port_of(one) && dpdk_port_of(one) == dpdk_port_of(other));
}

std::vector<std::string> source_devices(const options& wanted) {
    std::vector<std::string> names = wanted.rx;
    if (names.empty() && !wanted.replays()) {
        std::uint16_t id = 0;
        RTE_ETH_FOREACH_DEV(id) {
            names.push_back(fmt::format("ethdev:{}", id));
        }
        if (names.empty()) {
            throw config_error(
                "there is no source, and DPDK probed no port; give --replay FILE, "
                "--synth poisson --rate 100k, or --rx DEVICE (see --help)");
        }
    }
    for (auto name = names.begin(); name != names.end(); ++name) {
        if (std::any_of(names.begin(), name,
                        [&](auto& other) { return same_device(*name, other); })) {
            throw config_error("--rx " + app::quoted(*name) +
                               " names a device twice; give each once");
        }
    }
    return names;
}

/// Whether the sources are also the ways out. A router sends back even on a lone port.
bool sources_send(const options& wanted, std::size_t sources) {
    return wanted.tx.empty() && sources > (wanted.mode == forwarding::l3 ? 0 : 1);
}

unsigned rx_queues_of(const options& wanted, const std::string& name, unsigned threads) {
    return wanted.follows_rss() ? rss_queues_of(name, threads) : wanted.queues_per_source(threads);
}

/// The devices that a run opens, if these are its sources. Before the EAL has started, a DPDK port
/// is taken to have all the queues that are asked for.
std::vector<device_use> uses_of(const options& wanted, unsigned threads,
                                const std::vector<std::string>& sources, bool probed) {
    const auto tx_queues = [&](const std::string& name) {
        rte_eth_dev_info info{};
        const auto id = probed ? dpdk_port_of(name) : std::nullopt;
        const bool known = id && rte_eth_dev_info_get(*id, &info) == 0;
        return std::min<unsigned>(wanted.txq.value_or(threads),
                                  known ? info.max_tx_queues : UINT_MAX);
    };
    std::vector<device_use> uses;
    for (const std::string& name : sources) {
        uses.push_back(
            {name, probed ? rx_queues_of(wanted, name, threads) : wanted.queues_per_source(threads),
             sources_send(wanted, sources.size()) ? tx_queues(name) : 0});
    }
    if (!wanted.tx.empty()) {
        uses.push_back({wanted.tx, 0, tx_queues(wanted.tx)});
    }
    return uses;
}

std::uint64_t pool_bytes(const options& wanted, unsigned threads,
                         const std::vector<std::string>& sources) {
    return packet_pool::bytes_needed(
        pool_for(wanted, threads, uses_of(wanted, threads, sources, false)));
}

pool_options on_node(pool_options pool, int node) {
    pool.socket = node;
    return pool;
}

}  // namespace

std::uint64_t topology::memory_needed(const options& wanted) {
    // Pages that are never touched cost nothing, so guess high.
    constexpr std::size_t probed_ports = 8;
    constexpr std::uint64_t most = std::uint64_t{16} << 30U;
    const bool probes = !wanted.replays() && wanted.rx.empty();
    const auto sources = probes ? std::vector<std::string>(probed_ports, "ethdev:") : wanted.rx;
    // The EAL's options may put several lcores on each CPU.
    const unsigned threads = wanted.threads.value_or(std::clamp<std::size_t>(
        allowed_cpus().size(), app::eal::names_lcores(wanted.eal) ? 16 : 4, max_threads));
    const std::uint64_t grown_rings =
        wanted.sizes_rings() ? packet_pool::bytes_needed({.buffers = most_grown_slots}) : 0;
    return l3::route_table::bytes_needed(wanted.routes.routes) +
           std::min(pool_bytes(wanted, threads, sources) + sources.size() * grown_rings, most);
}

unsigned topology::most_sources(const options& wanted) {
    // Each queue takes some 15 MB of mbufs, so only --threads or the EAL's lcores ask for more.
    constexpr unsigned most_by_default = 16;
    unsigned queues = wanted.replays() ? wanted.device.rx_queues : 0;
    for (const std::string& name : source_devices(wanted)) {
        queues +=
            wanted.follows_rss() ? rss_queues_of(name, most_by_default) : wanted.device.rx_queues;
    }
    return std::min(queues, wanted.follows_rss() ? most_by_default : max_threads);
}

std::uint32_t topology::ring_slots(const options& wanted, unsigned threads) {
    if (!wanted.sizes_rings()) {
        return wanted.device.rx_slots;
    }
    // On average, a packet waits for half of a sleep.
    const auto sleep = wanted.poll.target * (wanted.poll.measure == latency_measure::mean ? 2 : 1);
    std::uint32_t slots = most_grown_slots;
    for (const std::string& name : source_devices(wanted)) {
        slots = std::min(slots, rx_slots_for(name, rx_queues_of(wanted, name, threads), sleep,
                                             wanted.poll.peak_rate));
    }
    return slots;
}

std::uint64_t topology::capture_memory(const options& wanted, unsigned threads) {
    // 512 MB, less what DPDK, the measurements and the reader's and the writer's queues take.
    constexpr std::uint64_t shared_with_pool = 400'000'000;
    constexpr std::uint64_t least = 32U << 20U;
    const std::uint64_t pool = pool_bytes(wanted, threads, {});
    return std::clamp(shared_with_pool - std::min(pool, shared_with_pool), least,
                      capture_options{}.memory_bytes);
}

int topology::numa_node(const options& wanted) {
    const std::vector<std::string> names = source_devices(wanted);
    const auto id = dpdk_port_of(names.empty() ? wanted.tx : names.front());
    return id ? rte_eth_dev_socket_id(*id) : -1;
}

topology::topology(const options& wanted, unsigned threads)
    : wanted_{wanted},
      threads_{threads},
      rx_names_{source_devices(wanted)},
      pool_{on_node(pool_for(wanted, threads, uses_of(wanted, threads, rx_names_, true)),
                    numa_node(wanted))} {
    const bool paired = sources_send(wanted, rx_names_.size());
    port* destination = nullptr;
    for (const std::string& name : rx_names_) {
        const bool is_tx = !wanted.tx.empty() && same_device(name, wanted.tx);
        open_device(name, true, paired || is_tx);
        destination = is_tx ? &ports_.back() : destination;
    }
    if (!wanted.tx.empty() && destination == nullptr) {
        open_device(wanted.tx, false, true);
        destination = &ports_.back();
    }
    if (wanted.replays()) {
        // With no device, --eth-peer 0 can mean only this.
        add_port(open_replay(), ports_.empty() ? 0 : UINT16_MAX);
        add_sources(ports_.back(), destination);
    }
    for (std::size_t i = 0; i < rx_names_.size(); ++i) {
        // As in testpmd, an odd port out sends back the way that it received.
        add_sources(ports_[i],
                    paired ? &ports_[std::min(i ^ 1U, rx_names_.size() - 1)] : destination);
    }
    if (wanted.mode == forwarding::l3) {
        add_router();
    }
}

double topology::line_rate() const {
    constexpr double smallest_frame_bits = (64 + 20) * 8;  // With its preamble and gap.
    std::int64_t megabits = 0;
    for (const std::string& name : rx_names_) {
        std::int64_t speed = 0;
        if (const auto id = dpdk_port_of(name)) {
            rte_eth_link link{};
            const bool known =
                rte_eth_link_get(*id, &link) == 0 && link.link_speed != RTE_ETH_SPEED_NUM_UNKNOWN;
            speed = known ? link.link_speed : 0;
        } else {
            std::ifstream{"/sys/class/net/" + name.substr(name.find(':') + 1) + "/speed"} >> speed;
        }
        megabits = std::max(megabits, speed);
    }
    if (wanted_.replays()) {
        megabits = 10'000;  // A replay has no link, and stands in for a 10 Gbit/s one.
    }
    if (megabits == 0) {
        throw config_error(
            "--peak-rate line needs a link that reports its speed, and none does; give a rate, "
            "such as 14.88M");
    }
    return static_cast<double>(megabits) * 1e6 / smallest_frame_bits;
}

device topology::open_replay() const {
    replay_options replay = wanted_.replay;
    replay.pool = pool();
    replay.queues = wanted_.queues_per_source(threads_);
    // A timed replay ends itself, on the exact packet. A saturated one is stopped from outside.
    replay.duration = replay.saturate ? replay.duration : wanted_.duration;
    if (wanted_.share != sharing::corec) {
        return peers::open_replay(wanted_, replay);
    }
    return wanted_.synth ? open_synth(*wanted_.synth, replay)
                         : open_capture(*wanted_.capture, replay);
}

void topology::open_device(const std::string& name, bool receives, bool sends) {
    device_options device = wanted_.device;
    device.pool = pool();
    device.rx_queues = receives ? rx_queues_of(wanted_, name, threads_) : 0;
    device.tx_queues = sends ? wanted_.txq.value_or(threads_) : 0;
    // A capture takes references. Long frames and other drivers' may be chains, or be attached.
    device.fast_free =
        wanted_.write.empty() && !wanted_.replays() && device.max_frame_bytes == 0 &&
        std::ranges::all_of(rx_names_, [](auto& rx) { return dpdk_port_of(rx).has_value(); });
    if (!receives) {
        device.rx_slots = device_options{}.rx_slots;  // --ring is the source's.
    }
    add_port(wanted_.share == sharing::corec ? tutti::device{name, device}
                                             : peers::open_owned(name, device),
             dpdk_port_of(name).value_or(ports_.size()));
}

void topology::add_port(device opened, unsigned number) {
    const mac_address own = opened.address();
    ports_.push_back({std::move(opened), ports_.size(), number, own, peer_on(number)});
}

mac_address topology::peer_on(unsigned number) const {
    const auto peer = wanted_.peers.find(number);
    const mac_address fallback{2, 0, 0, 0, 0, static_cast<std::uint8_t>(number)};  // testpmd's.
    return peer != wanted_.peers.end() ? peer->second : fallback;
}

/// Where all packets have one destination, a route's port picks only the next hop's address.
void topology::add_router() {
    const bool by_number = sources_send(wanted_, rx_names_.size());
    std::array<l3::next_hop, l3::max_ports> hops;
    for (unsigned number = 0; number < l3::max_ports; ++number) {
        const std::string& place = wanted_.routes.first_use[number];
        if (by_number && !place.empty()) {
            const auto found = std::ranges::find(ports_, number, &port::number);
            if (found == ports_.end() || std::ranges::count(ports_, number, &port::number) > 1) {
                std::string known;
                for (const port& each : ports_) {
                    known += fmt::format(", {} is {}", each.number, each.device.name());
                }
                throw config_error(
                    fmt::format("{}: port {} is not exactly one of the devices ({}); "
                                "change the route, or the --rx options",
                                place, number, known.substr(2)));
            }
            route_exits_[number] = add_exit(&*found);
        }
        const port* exit = exits_[route_exits_[number]];
        hops[number] = {peer_on(number), exit != nullptr ? exit->own : mac_address{}};
    }
    router_ = std::make_unique<l3::router>(wanted_.routes.routes, hops, numa_node(wanted_));
}

unsigned topology::add_exit(port* to) {
    if (std::ranges::find(exits_, to) == exits_.end()) {
        exits_.push_back(to);
    }
    return std::ranges::find(exits_, to) - exits_.begin();
}

void topology::add_sources(port& from, port* to) {
    for (const rx_queue& queue : from.device.rx_queues()) {
        sources_.push_back({queue, &from, static_cast<unsigned>(sources_.size()), add_exit(to)});
    }
}

std::vector<source*> topology::all_sources() {
    std::vector<source*> all;
    for (source& each : sources_) {
        all.push_back(&each);
    }
    return all;
}

}  // namespace tutti::fwd
