// SPDX-License-Identifier: BSD-3-Clause
#include "apps/model/options.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/core.h>

#include <tutti/error.hpp>

#include "apps/common/sleep_options.hpp"

namespace tutti::app {
namespace {

// clang-format off
constexpr option own_options[] = {
    {"Traffic", "--rate", "PPS", "10k..10M", "One rate compares the modes; A,B,C or FROM..TO sweeps"},
    {"Traffic", "--work", "SHAPE", "fixed:0ns", "CPU time a packet: fixed:T, exp:T or bimodal:T1,T2,P"},
    {"Traffic", "--replay", "FILE", "", "A capture's timing and flows, at its own rate unless --rate is given"},
    {"Traffic", "--synth", "KIND", "poisson", "Or generated arrivals: poisson, constant or burst"},
    {"Traffic", "--flows", "N", "1024", "Generated flows, which are dealt evenly to the queues"},
    {"Traffic", "--zipf", "S", "", "Skew them: the nth has a share of 1/n^S"},
    {"Traffic", "--heavy", "N", "", "Make N of them at a time elephants, which come and go"},
    {"Traffic", "--heavy-share", "X", "0.6", "The elephants' part of all packets"},
    {"Traffic", "--dwell", "T", "5ms", "How long an elephant lasts, give or take a half"},
    {"Traffic", "--tunnel", "vxlan|gtp-u", "", "Put every generated flow inside one tunnel"},
    {"Traffic", "--seed", "N", "1", "Seed of the simulation"},
    {"Threads", "--threads", "N", "", "Up to 64; default: as tutti-fwd here"},
    {"Threads", "--rxq,--queues", "N", "", "The NIC's RX queues; default: 1, and one for each thread in the other modes"},
    {"Threads", "--ring", "N", "4096", "Slots of each RX ring"},
    {"Threads", "--burst", "N", "32", "The most packets in one claim"},
    {"Threads", "--share", "HOW", "corec", "corec, or rss, in which no thread helps another"},
    {"Threads", "--ordered", "", "", "Packets must leave in arrival order"},
    {"Threads", "--by-flow", "balanced|pinned", "", "One thread at a time must serve each flow, in order"},
    {"Threads", "--shards", "N", "", "by-flow: default 8 for each thread, or 1 if pinned"},
    {"Threads", "--flow-key", "inner|outer|hosts", "inner", "by-flow: what the shards hash"},
    {"Sleeping", "--poll", "POLICY", "adaptive", "adaptive, busy, metronome or fixed"},
};

constexpr option machine_options[] = {
    {"Machine", "--wake-cost", "T", "", "The CPU time of one wake-up"},
    {"Machine", "--lateness", "T", "", "How late a sleep ends, on average"},
    {"Machine", "--timer-saving", "T", "", "The part of a wake-up that a timer set ahead saves"},
    {"Machine", "--rouse-cost", "T", "", "The time that one thread spends on waking another"},
    {"Machine", "--packet-cost", "T", "", "The time to receive and send one packet"},
    {"Machine", "--poll-cost", "T", "", "The time of one call to receive"},
    {"Machine", "--line-transfer", "T", "", "The time to move a cache line between two cores"},
    {"Machine", "--preempt-every", "T", "", "The mean time between preemptions of each thread"},
    {"Machine", "--preempt-for", "T", "3ms", "The length of each"},
    {"Output", "--json", "FILE", "", "Write the answer as JSON; - is standard output"},
};
// clang-format on

/// Both ends, and between them 1, 2 and 5 times the powers of ten.
void append_range(std::vector<double>& values, double low, double high) {
    values.push_back(low);
    for (std::int64_t decade = 1; static_cast<double>(decade) < high; decade *= 10) {
        for (const double step : {1.0 * decade, 2.0 * decade, 5.0 * decade}) {
            if (step > low && step < high) {
                values.push_back(step);
            }
        }
    }
    if (high > low) {
        values.push_back(high);
    }
}

std::string shell_word(const std::string& text) {
    const auto is_plain = [](char c) {
        return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
               std::string_view{"+,-./:_"}.find(c) != std::string::npos;
    };
    std::string escaped;
    for (const char c : text) {
        escaped += c == '\'' ? R"('\'')" : std::string{c};
    }
    return std::ranges::all_of(text, is_plain) ? text : "'" + escaped + "'";
}

}  // namespace

std::optional<command_line> read_command_line(std::vector<std::string> words) {
    std::optional line = command_line::read(
        {.program = "tutti-model",
         .summary = "Simulates stock RSS and each of Tutti's modes on a load, and recommends one.",
         .footer = "It times this machine first, unless --wake-cost and --lateness are both "
                   "given.\nA target sweeps as --rate does.\nExample: tutti-model --threads 16 "
                   "--rxq 16 --rate 6M --work fixed:1us --heavy 1 --heavy-share 0.2",
         .tables = {own_options, sleep_options, machine_options}},
        std::move(words));
    if (line && !line->rest.empty()) {
        throw config_error(app::quoted(line->rest.front()) + " is not an option; see --help");
    }
    return line;
}

std::vector<double> sweep(const command_line& given, const char* name,
                          const std::function<double(std::string_view, std::string_view)>& parse) {
    const std::string_view list = given.text(name);
    std::vector<double> values;
    for (std::size_t at = 0; at <= list.size();) {
        const std::string_view item = list.substr(at, list.find(',', at) - at);
        at += item.size() + 1;
        const std::size_t dots = item.find("..");
        const double from = parse(name, item.substr(0, dots));
        const double to = dots == item.npos ? from : parse(name, item.substr(dots + 2));
        append_range(values, std::min(from, to), std::max(from, to));
    }
    return values;
}

std::string repeat(const command_line& given, std::initializer_list<const char*> names) {
    std::string words;
    for (const char* name : names) {
        words += given.has(name) ? fmt::format(" {} {}", name, shell_word(given.text(name))) : "";
    }
    return words;
}

}  // namespace tutti::app
