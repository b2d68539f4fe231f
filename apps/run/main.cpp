// SPDX-License-Identifier: BSD-3-Clause
// tutti-run: executes an unmodified DPDK program with libtutti-run.so preloaded.
#include <getopt.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <map>
#include <string>

#include <tutti/error.hpp>

#include "apps/common/units.hpp"
#include "apps/run/program.hpp"
#include "apps/run/settings.hpp"
#include "lib/poll/borrowed/loop.hpp"

namespace tutti::preload {
namespace {

namespace fs = std::filesystem;

constexpr const char* usage = R"(Usage: tutti-run [OPTIONS] -- PROGRAM [ARGUMENTS...]

Runs an unmodified DPDK program, whose lcores then sleep while their RX queues
are empty. To share the queues of one that has DPDK linked in statically, link
it again with the options of `pkg-config --libs tutti-run`.

  --share          Let lcores help with each other's RX queues, and have more
                   queues than the port has. Flows are then not tied to one lcore.
  --by-flow        As --share, but each flow keeps to one of the program's
                   queues, in order: RSS in software, which sees into tunnels
  --flow-key KEY   inner or outer 5-tuple, or the innermost hosts (default: the
                   innermost of the fields that the program asks RSS to hash)
  --native         With --share or --by-flow: claim an Intel NIC's descriptors
  --poll POLICY    adaptive (default), busy, fixed or metronome
  --max-sleep T    The longest that a receive call may sleep (default 1ms)
  --awake LCORES   Lcores that never sleep, such as 2,4-7
  --target T       adaptive: the mean wait to aim at (default 50us)
  --target-p99 T   adaptive: aim at the 99th percentile instead
  --peak-rate PPS  adaptive: the fastest that traffic can start (default: the link's)
  --sleep T        fixed: the length of each sleep (default 50us)
  --vacation T     metronome: the target vacation (default 10us)
  --long-sleep T   metronome: a loser's sleep (default 500us)
  --help, --version

Times take a unit (ns, us, ms, s), and rates a suffix (k, M). For example:

  tutti-run --share -- dpdk-testpmd -l 0-2 -- --rxq=2 --txq=2 --nb-cores=2
)";

constexpr std::array<option, 16> known_options{{
    {"share", no_argument},
    {"by-flow", no_argument},
    {"flow-key", required_argument},
    {"native", no_argument},
    {"poll", required_argument},
    {"max-sleep", required_argument},
    {"awake", required_argument},
    {"target", required_argument},
    {"target-p99", required_argument},
    {"peak-rate", required_argument},
    {"sleep", required_argument},
    {"vacation", required_argument},
    {"long-sleep", required_argument},
    {"help", no_argument, nullptr, 'h'},
    {"version", no_argument},
    {},
}};

using given_options = std::map<std::string, std::string>;

/// Reads up to the program's name, where it leaves `optind`.
given_options read_options(int argc, char** argv) {
    given_options given;
    for (int index = 0, word = 1;; word = optind) {
        const int found = getopt_long(argc, argv, "+:h", known_options.data(), &index);
        if (found == -1) {
            return given;
        }
        if (found == ':' || found == '?') {
            throw config_error(app::quoted(argv[word]) +
                               (found == ':' ? " needs a value" : " is not an option") +
                               "; see tutti-run --help");
        }
        const std::string name = found == 'h' ? "help" : known_options.at(index).name;
        given["--" + name] = optarg != nullptr ? optarg : "";
    }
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

settings settings_of(const given_options& given) {
    const std::string policy = given.contains("--poll") ? given.at("--poll") : "adaptive";
    settings wanted{.share = given.contains("--share") || given.contains("--by-flow"),
                    .native = given.contains("--native"),
                    .by_flow = given.contains("--by-flow"),
                    .poll = {.policy = poll_policy_named(policy)}};
    if (wanted.native && !wanted.share) {
        throw config_error("--native is a way of sharing a queue; add --share or --by-flow");
    }
    if (given.contains("--flow-key")) {
        wanted.key = flow_scope_named(given.at("--flow-key"));
        if (!wanted.by_flow) {
            throw config_error("--flow-key has no effect without --by-flow; add that");
        }
    }
    const auto has = [&](const std::string& name, const std::string& owner) {
        if (given.contains(name) && owner != policy) {
            throw config_error(name + " has no effect with --poll " + policy + "; use --poll " +
                               owner);
        }
        return given.contains(name);
    };
    const auto read_time = [&](const std::string& name, const std::string& owner, auto& time) {
        if (has(name, owner)) {
            time = app::parse_sleep_time(name, given.at(name));
        }
    };
    read_time("--max-sleep", policy, wanted.poll.max_sleep);
    read_time("--target", "adaptive", wanted.poll.target);
    read_time("--target-p99", "adaptive", wanted.poll.target);
    read_time("--sleep", "fixed", wanted.poll.sleep);
    read_time("--vacation", "metronome", wanted.poll.vacation);
    read_time("--long-sleep", "metronome", wanted.poll.long_sleep);
    if (has("--peak-rate", "adaptive")) {
        wanted.poll.peak_rate = app::parse_rate("--peak-rate", given.at("--peak-rate"));
    }
    if (given.contains("--target-p99")) {
        if (given.contains("--target")) {
            throw config_error("--target and --target-p99 both set the target; give one");
        }
        wanted.poll.measure = latency_measure::p99;
    }
    if (given.contains("--awake")) {
        wanted.awake = parse_lcores(given.at("--awake"));
    }
    require_valid(wanted.poll);
    return wanted;
}

/// Beside this program in a build, and at a fixed way from it in a prefix, which may have moved.
fs::path find_library(const char* name) {
    const fs::path here = fs::read_symlink("/proc/self/exe").parent_path();
    const fs::path installed = fs::path{TUTTI_PRELOAD_DIR}.lexically_relative(TUTTI_BIN_DIR);
    fs::path file;
    for (const fs::path& folder : {here, here / installed, fs::path{TUTTI_PRELOAD_DIR}}) {
        if (file = (folder / name).lexically_normal(); fs::exists(file)) {
            return file;
        }
    }
    throw device_error(app::quoted(file.native()) + " is missing; install Tutti again");
}

[[noreturn]] void execute(const settings& wanted, char** words) {
    const fs::path program = find_program(words[0]);
    const preloads needed = require_preloadable(program, wanted, find_library);
    std::string list = needed.first;
    if (const char* earlier = std::getenv("LD_PRELOAD")) {
        list += std::string{" "} + earlier;
        setenv(earlier_preload_variable, earlier, 1);
    }
    setenv("LD_PRELOAD", (list + " " + needed.last).c_str(), 1);
    setenv(settings_variable, encode(wanted).c_str(), 1);
    execv(program.c_str(), words);
    throw device_error(app::quoted(program.native()) + " cannot be run: " + std::strerror(errno));
}

int launch(int argc, char** argv) {
    const given_options given = read_options(argc, argv);
    if (given.contains("--help") || given.contains("--version")) {
        std::fputs(given.contains("--help") ? usage : "tutti-run " TUTTI_VERSION "\n", stdout);
        return 0;
    }
    const settings wanted = settings_of(given);
    if (optind == argc) {
        throw config_error("no program is named; use tutti-run [OPTIONS] -- PROGRAM ARGUMENTS...");
    }
    execute(wanted, argv + optind);
}

}  // namespace
}  // namespace tutti::preload

int main(int argc, char** argv) {
    try {
        return tutti::preload::launch(argc, argv);
    } catch (const std::exception& error) {
        std::fprintf(stderr, "tutti-run: %s\n", error.what());
        return dynamic_cast<const tutti::config_error*>(&error) != nullptr ? 2 : 1;
    }
}
