// SPDX-License-Identifier: BSD-3-Clause
#include "apps/run/options.hpp"

#include <tutti/error.hpp>

#include "apps/common/sleep_options.hpp"
#include "lib/poll/option_checks.hpp"

namespace tutti::preload {
namespace {

// clang-format off
constexpr app::option own_options[] = {
    {"Sharing", "--share", "", "", "Let lcores help with each other's RX queues, and have more queues than the port has; flows are then not tied to one lcore"},
    {"Sharing", "--by-flow", "", "", "As --share, but each flow keeps to one of the program's queues, in order: RSS in software, which sees into tunnels"},
    {"Sharing", "--flow-key", "inner|outer|hosts", "", "by-flow: the innermost or outermost 5-tuple, or the innermost addresses; default: the innermost of the fields that the program asks RSS to hash"},
    {"Sharing", "--native", "", "", "With --share or --by-flow: claim an Intel NIC's descriptors"},
    {"Sleeping", "--poll", "POLICY", "adaptive", "adaptive, busy, fixed or metronome"},
    {"Sleeping", "--max-sleep", "T", "1ms", "The longest that a receive call may sleep"},
    {"Sleeping", "--awake", "LCORES", "", "Lcores that never sleep, such as 2,4-7"},
};
// clang-format on

app::syntax syntax() {
    return {.program = "tutti-run",
            .summary =
                "Runs an unmodified DPDK program, whose lcores then sleep while their RX queues\n"
                "are empty. To share the queues of one that has DPDK linked in statically, link\n"
                "it again with the options of `pkg-config --libs tutti-run`.\n",
            .footer =
                "Times take a unit (ns us ms s), rates a suffix (k M).\n"
                "Example: tutti-run --share -- dpdk-testpmd -l 0-2 -- --rxq=2 --txq=2 --nb-cores=2",
            .tables = {own_options, app::sleep_options},
            .wraps_a_command = true};
}

lcore_set parse_lcores(std::string_view text) {
    const auto number = [](std::string_view word) {
        return app::parse_count("--awake", word, 0, RTE_MAX_LCORE - 1, "2,4-7");
    };
    lcore_set lcores;
    for (std::size_t at = 0; at <= text.size();) {
        const std::string_view item = text.substr(at, text.find(',', at) - at);
        at += item.size() + 1;
        const std::size_t dash = item.find('-');
        const auto from = number(item.substr(0, dash));
        const auto to = dash == item.npos ? from : number(item.substr(dash + 1));
        for (auto lcore = std::min(from, to); lcore <= std::max(from, to); ++lcore) {
            lcores[lcore] = true;
        }
    }
    return lcores;
}

poll_options read_polling(const app::command_line& in) {
    poll_options poll = app::read_sleep_options(in, poll_policy_named(in.text("--poll")));
    for (const app::option& row : app::sleep_options) {
        if (in.has(row.names) && app::policy_of(row) != poll.policy) {
            in.refuse(row.names, "has no effect with --poll " + in.text("--poll") +
                                     "; use --poll " + std::string{name_of(app::policy_of(row))});
        }
    }
    poll.max_sleep = app::parse_sleep_time("--max-sleep", in.text("--max-sleep"));
    return poll::checked(poll, 1);
}

settings read_settings(const app::command_line& in) {
    settings wanted{.share = in.has("--share") || in.has("--by-flow"),
                    .native = in.has("--native"),
                    .by_flow = in.has("--by-flow"),
                    .poll = read_polling(in)};
    if (wanted.native && !wanted.share) {
        throw config_error("--native is a way of sharing a queue; add --share or --by-flow");
    }
    in.only_if(wanted.by_flow, {"--flow-key"}, "with --by-flow");
    if (in.has("--flow-key")) {
        wanted.key = flow_scope_named(in.text("--flow-key"));
    }
    if (in.has("--awake")) {
        wanted.awake = parse_lcores(in.text("--awake"));
    }
    return wanted;
}

std::vector<std::string> read_command(std::vector<std::string> rest) {
    if (!rest.empty() && rest.front() == "--") {
        rest.erase(rest.begin());
    } else if (!rest.empty() && rest.front().starts_with('-')) {
        throw config_error(app::quoted(rest.front()) + " is not an option; see tutti-run --help");
    }
    if (rest.empty()) {
        throw config_error("no program is named; use tutti-run [OPTIONS] -- PROGRAM ARGUMENTS...");
    }
    return rest;
}

}  // namespace

std::optional<options> parse_options(std::vector<std::string> arguments) {
    const auto in = app::command_line::read(syntax(), std::move(arguments));
    if (!in) {
        return std::nullopt;
    }
    // First, since an unknown option hides the options that follow it.
    std::vector<std::string> command = read_command(in->rest);
    return options{read_settings(*in), std::move(command)};
}

}  // namespace tutti::preload
