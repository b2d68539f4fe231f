// SPDX-License-Identifier: BSD-3-Clause
// tutti-fwd: a forwarder in the manner of testpmd.
#include <unistd.h>

#include <cstdio>
#include <future>

#include <fmt/core.h>
#include <rte_eal.h>
#include <rte_pdump.h>

#include <tutti/error.hpp>

#include "apps/common/clock.hpp"
#include "apps/common/eal.hpp"
#include "apps/common/log.hpp"
#include "apps/fwd/alarm.hpp"
#include "apps/fwd/supervisor.hpp"

namespace tutti::fwd {
namespace {

enum status { done = 0, failed = 1, bad_input = 2 };

/// Shows a long load on a terminal.
void show_progress(std::uint64_t read, std::uint64_t size) {
    constexpr std::int64_t period_ns = 250'000'000;
    static std::int64_t due_ns = app::clock_ns() + period_ns;
    if (app::clock_ns() >= due_ns && isatty(STDERR_FILENO) != 0) {
        due_ns = app::clock_ns() + period_ns;
        // The cursor goes back to the start, so that the next message covers this one.
        fmt::print(stderr, "\033[KLoading: {} MB{}\r", read >> 20U,
                   size > 0 ? fmt::format(" of {}", size >> 20U) : "");
    }
}

placement place(const options& wanted, const app::eal& eal) {
    placement_options choice{.threads = wanted.threads.value_or(0),
                             .numa_node = topology::numa_node(wanted),
                             .sources = topology::most_sources(wanted)};
    for (const std::vector<unsigned>& lcore : eal.lcore_cpus()) {
        choice.cpus.push_back(lcore[choice.cpus.size() % lcore.size()]);
    }
    if (choice.threads == 0) {
        const unsigned suited = std::min(plan_placement(choice).threads, max_threads);
        if (wanted.share == sharing::single || (wanted.share == sharing::rss && wanted.has_rxq)) {
            choice.threads = std::min(suited, choice.sources);
        } else if (wanted.share == sharing::dispatch) {
            choice.threads = std::max(suited, 2U);
        }
    }
    // Spinning threads that each have a CPU stay on it, as lcores do. Sleepers go wherever is idle.
    const bool spins = !wanted.ramp && wanted.poll.policy == poll_policy::busy;
    choice.pin = spins && (choice.threads == 0 || choice.threads == choice.allowed.size()) &&
                 choice.allowed.size() <= std::max(choice.most_threads, choice.sources);
    return plan_placement(choice);
}

/// Writes the report and the summary, and then why the run failed, if it did.
status conclude(forwarder& run, outcome result, text_output& json, text_output& screen) {
    const options& wanted = run.wanted;
    const std::string damage = wanted.capture ? wanted.capture->monitor->get().failure : "";
    result.failure = result.failure.empty() ? damage : result.failure;
    const auto deliver = [&](text_output& to, const std::string& text) {
        try {
            to.write(text);
            to.finish();
            return std::string{};
        } catch (const device_error& error) {
            return std::string{error.what()};
        }
    };
    const bool mid_line =
        (alarm::signalled() || wanted.interactive) && isatty(wanted.screen()) != 0;
    deliver(screen, std::string{mid_line ? "\n" : ""}.append(summary(run, result)));
    const std::string unwritten = json ? deliver(json, json_report(run, result)) : "";
    result.failure = result.failure.empty() ? unwritten : result.failure;
    if (result.failure.empty()) {
        return done;
    }
    text_output errors{STDERR_FILENO};
    deliver(errors, fmt::format("tutti-fwd: {}\n", result.failure));
    return result.failure == damage ? bad_input : failed;
}

/// Lets dpdk-dumpcap attach, where DPDK's memory can be shared.
void allow_dumpcap() {
    if (rte_eal_has_hugepages() != 0 && rte_eal_process_type() == RTE_PROC_PRIMARY) {
        rte_pdump_init();
    }
}

/// This thread is the main lcore, which may have packets to forward, so another one supervises.
outcome launch_supervised(forwarder& run, text_output& timeline, text_output& screen) {
    auto result = std::async(std::launch::async, [&] {
        try {
            return supervise(run, timeline, screen);
        } catch (...) {
            run.stop();
            throw;
        }
    });
    run.launch();
    return result.get();
}

status forward(options wanted) {
    const app::eal eal{wanted.eal, topology::memory_needed(wanted)};
    allow_dumpcap();
    const placement places = place(wanted, eal);
    if (wanted.capture) {
        wanted.capture->progress = show_progress;
        wanted.capture->memory_bytes = topology::capture_memory(wanted, places.threads);
    }
    wanted.device.rx_slots = topology::ring_slots(wanted, places.threads);
    topology devices{wanted, places.threads};
    for (port& each : devices.ports()) {
        if (!wanted.replays() || each.device.rx_queues().empty()) {
            each.device.start();  // Before the pollers, which ask it for its descriptors.
        }
    }
    forwarder run{wanted, devices, places};

    alarm::begin_run();
    // Last, since opening a file empties it, and a refusal must lose nothing.
    text_output json{"--json", wanted.json};
    text_output timeline{"--timeline", wanted.timeline};
    if (run.recording) {
        run.recording->open(wanted.write);
    }
    if (devices.exits().front() == nullptr && !run.recording && wanted.mode != forwarding::rxonly) {
        app::notice("there is no --tx or --write, so packets count as forwarded and are freed");
    }
    for (const std::string& line : wanted.idle_options) {
        app::notice(line);
    }
    app::notice(places.reason);

    text_output screen{wanted.screen()};
    return conclude(run, launch_supervised(run, timeline, screen), json, screen);
}

}  // namespace
}  // namespace tutti::fwd

int main(int argc, char** argv) {
    using namespace tutti::fwd;
    try {
        alarm::catch_signals();
        const auto wanted = parse_options({argv + 1, argv + argc});
        // The main lcore may take a worker's name and CPU, and the process must keep its own.
        return wanted ? std::async(std::launch::async, forward, *wanted).get() : done;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "tutti-fwd: %s\n", error.what());
        return dynamic_cast<const tutti::config_error*>(&error) != nullptr ? bad_input : failed;
    }
}
