// SPDX-License-Identifier: BSD-3-Clause
#include "apps/fwd/options.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <initializer_list>

#include <fmt/core.h>
#include <rte_ether.h>

#include <tutti/error.hpp>

#include "apps/common/sleep_options.hpp"
#include "apps/fwd/command_line.hpp"
#include "apps/fwd/output_paths.hpp"

namespace tutti::fwd {
namespace {

void read_replay(const command_line& in, options& out) {
    in.once("--replay", "join captures first, with mergecap");
    in.exclusive("--replay", "--synth");
    in.exclusive("--replay", "--rx");
    in.exclusive("--synth", "--rx");
    in.exclusive("--speed", "--rate");
    if (in.has("--replay")) {
        out.capture = {.path = in.path("--replay"),
                       .speed = in.number("--speed", 1e-6, 1e9),
                       .loops = in.count("--loop", 0, UINT32_MAX),
                       .skip = app::parse_time("--skip", in.text("--skip")),
                       .max_gap = app::parse_time("--max-gap", in.text("--max-gap")),
                       .monitor = std::make_shared<capture_monitor>()};
        out.census = take_census(out.capture->path);
    }
    if (in.has("--synth")) {
        using enum arrivals;
        out.synth = {
            .pattern = in.choice<arrivals>(
                "--synth", {{"poisson", poisson}, {"constant", constant}, {"burst", burst}}),
            .flows = static_cast<std::uint32_t>(in.count("--flows", 1, 1U << 20U)),
            .frame_bytes = static_cast<std::uint32_t>(in.count("--size", 60, UINT16_MAX)),
            .seed = out.seed};
        if (!in.has("--rate")) {
            throw config_error("--synth " + in.text("--synth") +
                               " needs a rate; add --rate 100k, or --rate max");
        }
    }
    in.only_if(out.capture.has_value(), {"--speed", "--loop", "--skip", "--max-gap"},
               "with --replay");
    in.only_if(out.synth.has_value(), {"--flows", "--size"}, "with --synth");
    in.only_if(out.replays(), {"--rate", "--count"}, "with --replay or --synth");
    if (in.has("--rate")) {
        out.replay.saturate = in.text("--rate") == "max";
        out.replay.rate = out.replay.saturate ? 0 : app::parse_rate("--rate", in.text("--rate"));
    }
    out.replay.count = in.has("--count") ? in.count("--count", 1, INT64_MAX) : 0;
}

void read_devices(const command_line& in, options& out) {
    out.rx = in.all("--rx");
    out.tx = in.path("--tx");
    in.once("--tx", "to forward between pairs of devices, give each as --rx");
    for (const std::string& device : in.all("--vdev")) {
        out.eal.insert(out.eal.end(), {"--vdev", device});
    }
    out.device.rx_slots = out.replay.slots = in.count("--ring", 2, 1U << 20U);
    out.has_ring = in.has("--ring");
    out.has_rxq = in.has("--rxq");
    out.device.rx_queues = out.has_rxq ? in.count("--rxq", 1, max_threads) : 1;
    if (in.has("--txq")) {
        out.txq = in.count("--txq", 1, max_threads);
    }
    out.device.tx_slots = in.count("--txd", 32, 32768);
    out.device.max_frame_bytes =
        in.has("--max-pkt-len") ? in.count("--max-pkt-len", 64, UINT16_MAX) : 0;
    for (const std::string& peer : in.all("--eth-peer")) {
        const std::size_t comma = peer.find(',');
        rte_ether_addr address{};
        if (comma == std::string::npos ||
            rte_ether_unformat_addr(peer.c_str() + comma + 1, &address) != 0) {
            throw config_error("--eth-peer " + app::quoted(peer) +
                               " is not PORT,MAC; try 0,02:00:00:00:00:01");
        }
        out.peers[app::parse_count("--eth-peer's port", peer.substr(0, comma), 0, UINT16_MAX)] =
            std::to_array(address.addr_bytes);
    }
}

void read_sharing(const command_line& in, options& out) {
    using enum sharing;
    out.share = in.choice<sharing>("--share", {{"corec", corec},
                                               {"corec-paper", corec_paper},
                                               {"lock", lock},
                                               {"rss", rss},
                                               {"dispatch", dispatch},
                                               {"single", single}});
    if (in.has("--threads")) {
        out.threads = in.count("--threads", out.share == dispatch ? 2 : 1, max_threads);
    }
    out.burst = in.count("--burst", 1, max_burst);
    out.ordered = in.has("--ordered");
    if (out.share == corec_paper && !out.replays()) {
        throw config_error(
            "--share corec-paper needs the ring's own descriptors, which it has only with "
            "--replay or --synth; on a device, use --share corec");
    }
    if (out.share == dispatch && out.ordered) {
        throw config_error(
            "--ordered needs claims on the queue itself, and --share dispatch makes none; "
            "use --share corec");
    }
}

void read_generated_flows(const command_line& in, options& out) {
    in.only_if(out.synth.has_value(), {"--zipf", "--heavy", "--tunnel"}, "with --synth");
    in.only_if(in.has("--heavy"), {"--heavy-share", "--dwell"}, "with --heavy");
    if (in.has("--heavy")) {
        out.synth->heavy = {.flows = static_cast<std::uint32_t>(in.count("--heavy", 1, 64)),
                            .share = in.number("--heavy-share", 0.01, 0.99),
                            .dwell = in.time("--dwell")};
    }
    if (in.has("--tunnel")) {
        out.synth->tunnel = in.choice<synth_tunnel>(
            "--tunnel", {{"vxlan", synth_tunnel::vxlan}, {"gtp-u", synth_tunnel::gtp_u}});
    }
    if (in.has("--zipf")) {
        out.zipf = in.number("--zipf", 0, 10);
        for (std::uint32_t rank = 1; rank <= out.synth->flows; ++rank) {
            out.synth->weights.push_back(std::pow(rank, -out.zipf));
        }
    }
}

void read_by_flow(const command_line& in, options& out) {
    in.only_if(in.has("--by-flow"), {"--shards", "--flow-key", "--shard-full"}, "with --by-flow");
    in.only_if(out.share == sharing::corec, {"--by-flow"}, "with --share corec");
    in.only_if(!out.ordered && !out.ramp, {"--by-flow"}, "without --ordered or --poll ramp");
    if (in.has("--by-flow")) {
        using enum flow_scope;
        using std::chrono::nanoseconds;
        out.by_flow = {
            .mode = in.choice<shard_mode>(
                "--by-flow", {{"balanced", shard_mode::balanced}, {"pinned", shard_mode::pinned}}),
            .shards =
                static_cast<unsigned>(in.has("--shards") ? in.count("--shards", 1, max_shards) : 0),
            .key = in.choice<flow_scope>("--flow-key",
                                         {{"inner", inner}, {"outer", outer}, {"hosts", hosts}}),
            .patience = in.choice<nanoseconds>(
                "--shard-full",
                {{"auto", nanoseconds::max()}, {"pause", nanoseconds::max()}, {"drop", {}}}),
            .stamp_positions = true,
            .always_pause = in.text("--shard-full") == "pause"};
    }
}

void read_polling(const command_line& in, options& out) {
    using enum poll_policy;
    out.ramp = in.text("--poll") == "ramp";
    const auto policy = in.choice<poll_policy>("--poll", {{"adaptive", adaptive},
                                                          {"busy", busy},
                                                          {"metronome", metronome},
                                                          {"fixed", fixed},
                                                          {"ramp", fixed}});
    out.poll = app::read_sleep_options(in, policy);
    out.peak_is_line_rate = in.has("--peak-rate") && in.text("--peak-rate") == "line";
    out.poll.max_sleep = {};  // The forwarder's threads have no timers to run.
    out.device.interrupts = out.poll.policy == adaptive && out.share == sharing::corec;
}

void read_mode(const command_line& in, options& out) {
    using enum forwarding;
    if (in.text("--mode") == "txonly" || in.text("--mode") == "flowgen") {
        in.refuse("--mode", "is not a way to forward; generate traffic with --synth and --tx");
    }
    out.mode = in.choice<forwarding>(
        "--mode", {{"io", io}, {"macswap", macswap}, {"mac", mac}, {"l3", l3}, {"rxonly", rxonly}});
    in.only_if(out.mode == l3, {"--routes"}, "with --mode l3");
    if (out.mode == l3 && !in.has("--routes")) {
        throw config_error(
            "--mode l3 needs routes; add --routes FILE, with lines such as R198.18.0.0/24 0");
    }
    for (const std::string& path : in.all("--routes")) {
        out.routes.read(path);
    }
}

void read_outputs(const command_line& in, options& out) {
    out.write = output_path(in.path("--write"));
    out.json = output_path(in.path("--json"));
    out.timeline = output_path(in.path("--timeline"));
    out.interval = in.time("--interval");
    if (out.interval < std::chrono::milliseconds{1}) {
        in.refuse("--interval", "is below the limit of 1ms; try 10ms");
    }
    if (in.has("--stats-period")) {
        out.stats_period = std::chrono::seconds{in.count("--stats-period", 0, UINT16_MAX)};
    }
    if (out.write == "-" && isatty(STDOUT_FILENO) != 0) {
        throw config_error("--write '-' would print a pcap on a terminal; name a file, or pipe it");
    }
    require_distinct_files(out, in.all("--routes"));
}

void read_prompt(const command_line& in, options& out) {
    out.interactive = in.has("--interactive");
    out.auto_start = !out.interactive || in.has("--auto-start");
    if (out.interactive && (out.stdout_taken() || (out.capture && out.capture->path == "-"))) {
        throw config_error(
            "-i needs standard input and output for its prompt; name files, not '-'");
    }
    if (out.interactive && out.share == sharing::dispatch) {
        throw config_error("-i cannot pause the rings of --share dispatch; use --share corec");
    }
}

/// Options that have no effect get a notice, and are left out of the report. They are not refused,
/// since a script may pass the same options to every policy.
void set_aside_idle(const command_line& in, options& out) {
    const auto unless = [&](bool applies, std::initializer_list<const char*> names,
                            const std::string& why) {
        for (const char* name : names) {
            if (!applies && out.text.erase(name) > 0 && in.has(name)) {
                out.idle_options.push_back(fmt::format("{} has no effect {}", name, why));
            }
        }
    };
    for (const app::option& row : app::sleep_options) {
        unless(app::policy_of(row) == out.poll.policy, {row.names},
               "with --poll " + in.text("--poll"));
    }
    unless(!in.has("--target-p99"), {"--target"}, "with --target-p99");
    unless(!out.replays() || !out.tx.empty(), {"--txq", "--txd", "--max-pkt-len"},
           "without a device");
    unless(out.mode == forwarding::mac || out.mode == forwarding::l3, {"--eth-peer"},
           "with --mode " + in.text("--mode"));
    unless(out.capture.has_value(), {"--speed", "--loop", "--skip", "--max-gap"}, "here");
    unless(out.synth.has_value(), {"--flows", "--size"}, "here");
    unless(out.by_flow.has_value(), {"--flow-key", "--shard-full"}, "here");
    unless(!out.timeline.empty(), {"--interval"}, "without --timeline");
}

}  // namespace

std::optional<options> parse_options(std::vector<std::string> arguments) {
    const auto line = read_command_line(std::move(arguments));
    if (!line) {
        return std::nullopt;
    }
    const command_line& in = *line;
    options out{.eal = in.eal, .text = in.value};
    out.seed = in.count("--seed", 0, UINT64_MAX);
    read_replay(in, out);
    read_devices(in, out);
    read_sharing(in, out);
    read_polling(in, out);
    read_generated_flows(in, out);
    read_by_flow(in, out);
    // The NIC hashes ports too, so it cannot follow a key that has none.
    out.device.symmetric_rss = out.replay.symmetric_rss =
        out.by_flow && out.by_flow->key != flow_scope::hosts;
    read_outputs(in, out);
    read_mode(in, out);
    out.work = app::work::parse(in.text("--work"));
    if (in.has("--duration")) {
        out.duration = in.time("--duration");
    }
    read_prompt(in, out);
    set_aside_idle(in, out);
    return out;
}

}  // namespace tutti::fwd
