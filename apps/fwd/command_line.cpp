// SPDX-License-Identifier: BSD-3-Clause
#include "apps/fwd/command_line.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include <tutti/error.hpp>

#include "apps/common/sleep_options.hpp"

namespace tutti::fwd {
namespace {

// clang-format off
constexpr app::option own_options[] = {
    {"Sources", "--replay", "FILE", "", "A capture, at its recorded timing; - is standard input"},
    {"Sources", "--synth", "poisson|constant|burst", "", "Generated UDP; needs --rate"},
    {"Sources", "--rx", "DRIVER:ADDRESS", "", "ethdev:PORT, intel:PORT, af_xdp:IF or af_packet:IF; repeatable"},
    {"Sources", "--vdev", "DEVICE", "", "A virtual DPDK port, as in the EAL's options; repeatable"},
    {"Replay", "--rate", "PPS|max", "", "A mean rate, or every queue always full"},
    {"Replay", "--speed", "X", "1", "Scale a capture's timing"},
    {"Replay", "--loop", "N", "1", "Times to play a capture; 0 is for ever"},
    {"Replay", "--max-gap", "T", "1s", "Shorten a capture's longer silences to this"},
    {"Replay", "--skip", "T", "0s", "Leave out the start of a capture"},
    {"Replay", "--count", "N", "", "Packets to take from a capture, or to generate"},
    {"Replay", "--flows", "N", "1024", "Generated flows"},
    {"Replay", "--zipf", "S", "", "Skew generated flows: the nth has a share of 1/n^S"},
    {"Replay", "--heavy", "N", "", "Make N generated flows at a time heavy; they come and go"},
    {"Replay", "--heavy-share", "X", "0.6", "The heavy flows' part of all packets"},
    {"Replay", "--dwell", "T", "5ms", "How long a heavy flow lasts, give or take a half"},
    {"Replay", "--tunnel", "vxlan|gtp-u", "", "Put every generated flow inside one tunnel"},
    {"Replay", "--size", "BYTES", "64", "Generated frame size"},
    {"Replay", "--seed", "N", "1", "Seed of generated arrivals and of --work"},
    {"Devices", "--tx", "DRIVER:ADDRESS", "", "Where packets go; without it, devices forward in pairs"},
    {"Devices", "--rxq", "N", "", "RX queues on each port; default: one for each thread, with RSS"},
    {"Devices", "--txq", "N", "", "The most TX queues on each port; default: one for each thread"},
    {"Devices", "--txd", "N", "1024", "Slots of each TX ring"},
    {"Devices", "--max-pkt-len", "BYTES", "", "The longest frame that a port receives"},
    {"Devices", "--eth-peer", "PORT,MAC", "", "The next hop's address on that port; repeatable"},
    {"Threads", "--threads,--nb-cores", "N", "", "Default: the EAL's lcores, or the CPUs allowed, at most 4 or one for each RX queue"},
    {"Threads", "--ring,--rxd", "N", "4096", "Slots of each RX ring; by default, more if the target needs them"},
    {"Threads", "--burst", "N", "32", "The most packets in one claim"},
    {"Threads", "--share", "HOW", "corec", "corec, or a peer: corec-paper, lock, rss, dispatch, single"},
    {"Threads", "--by-flow", "balanced|pinned", "", "One thread at a time for each flow, in order"},
    {"Threads", "--shards", "N", "", "by-flow: default 8 for each thread, or 1 if pinned"},
    {"Threads", "--flow-key", "inner|outer|hosts", "inner", "by-flow: the innermost or outermost 5-tuple, or the innermost addresses"},
    {"Threads", "--shard-full", "auto|pause|drop", "auto", "by-flow: what a full shard does"},
    {"Sleeping", "--poll", "POLICY", "adaptive", "adaptive, busy, metronome, fixed, or ramp (up to --sleep)"},
    {"Forwarding", "--mode,--forward-mode", "MODE", "io", "io, macswap, mac, l3 or rxonly"},
    {"Forwarding", "--routes,--rule_ipv4,--rule_ipv6", "FILE", "", "l3: routes in l3fwd's format; repeatable"},
    {"Forwarding", "--work", "SHAPE", "fixed:0ns", "CPU time a packet: fixed:T, exp:T or bimodal:T1,T2,P"},
    {"Forwarding", "--ordered", "", "", "Packets leave in arrival order"},
    {"Forwarding", "--duration", "T", "", "Stop after this long"},
    {"Forwarding", "--interactive,-i", "", "", "Give a prompt, and wait there for start"},
    {"Forwarding", "--auto-start", "", "", "With -i: do not wait"},
    {"Output", "--write", "FILE", "", "Write the forwarded packets as a pcap"},
    {"Output", "--json", "FILE", "", "Write the report; - is standard output"},
    {"Output", "--timeline", "FILE", "", "Write a JSON line every --interval"},
    {"Output", "--interval", "T", "1s", "The timeline's step"},
    {"Output", "--stats-period", "SECONDS", "", "Print a live line this often, even off a terminal"},
};

/// What to use in place of options that belong to testpmd, or before the "--".
constexpr std::array<std::array<std::string_view, 2>, 7> equivalents{{
    {" -l -c -n -m -a -b -d --lcores --no-huge --no-pci --in-memory --file-prefix --log-level "
     "--allow --block --socket-mem --no-shconf --iova-mode --main-lcore --proc-type ",
     "it is the EAL's: put it first, and -- after it"},
    {" --portmask --portlist --nb-ports --port-topology ", "name the ports with --rx and --tx"},
    {" --coremask --numa --no-numa --socket-num ", "place threads with the EAL's -l, or use --threads"},
    {" --no-flush-rx --disable-device-start --cmdline-file ",
     "it flushes nothing, and starts its ports: leave it out, or use -i"},
    {" --total-num-mbufs --mbuf-size --mbcache --mp-alloc ",
     "the pool is sized for you: use --ring and --max-pkt-len"},
    {" --tx-first --txpkts --txonly-multi-flow --flowgen-flows ",
     "generate traffic with --synth, --size and --flows"},
    {" --rss-ip --rss-udp --disable-rss --eth-peers-configfile ",
     "use --share rss, --rxq or --eth-peer"},
}};
// clang-format on

[[noreturn]] void refuse_unknown(const std::string& argument) {
    const std::string name = argument.substr(0, argument.find('='));
    std::string_view advice = name.starts_with('-') ? "see --help for those that it has"
                                                    : "a capture goes after --replay; see --help";
    for (const auto& [names, instead] : equivalents) {
        if (names.find(" " + name + " ") != std::string_view::npos) {
            advice = instead;
        }
    }
    throw config_error(app::quoted(argument) + " is not an option of tutti-fwd; " +
                       std::string{advice});
}

app::syntax syntax() {
    return {.program = "tutti-fwd",
            .summary = "Forwards packets with threads that share a queue, and sleep.",
            .footer =
                "EAL options go first, before a --. Times take a unit (ns us ms s), rates a suffix "
                "(k M).\nExample: tutti-fwd --synth poisson --rate 100k --threads 2 --duration 5s",
            .tables = {own_options, app::sleep_options}};
}

}  // namespace

std::optional<command_line> read_command_line(std::vector<std::string> arguments) {
    std::vector<std::string> eal;
    if (const auto divide = std::ranges::find(arguments, "--"); divide != arguments.end()) {
        eal.assign(arguments.begin(), divide);
        arguments.erase(arguments.begin(), divide + 1);
    }
    const auto own = app::command_line::read(syntax(), std::move(arguments));
    if (!own) {
        return std::nullopt;
    }
    for (const std::string& word : own->rest) {
        if (word != "--") {
            refuse_unknown(word);
        }
    }
    return command_line{*own, eal};
}

}  // namespace tutti::fwd
