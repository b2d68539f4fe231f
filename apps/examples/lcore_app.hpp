// SPDX-License-Identifier: BSD-3-Clause
// What the examples on lcores have in common: start-up, a source, a filter, and signals.
#pragma once

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <functional>
#include <span>
#include <string>

#include <rte_eal.h>
#include <rte_lcore.h>

#include <tutti/error.hpp>
#include <tutti/replay.hpp>
#include <tutti/worker.hpp>

namespace example {

/// A capture, played once with no loss, or else a device such as "ethdev:0".
inline tutti::device open_source(const std::string& name, rte_mempool* pool) {
    if (access(name.c_str(), F_OK) == 0 || name.find(':') == std::string::npos) {
        return tutti::open_capture({.path = name}, {.pool = pool, .saturate = true});
    }
    return {name, {.pool = pool, .tx_queues = 0}};
}

/// Sends the packets that pass, in their order, and drops the others.
void send_if(tutti::worker& worker, unsigned destination, std::span<rte_mbuf*> packets,
             auto passes) {
    std::size_t passed = 0;
    for (rte_mbuf*& packet : packets) {
        if (passes(packet)) {
            std::swap(packet, packets[passed++]);
        }
    }
    worker.send(destination, packets.first(passed));
    worker.drop(packets.subspan(passed));
}

/// Runs `body` on every lcore, until the team's sources end or a signal comes.
inline void launch(tutti::team& team, const std::function<void(tutti::worker&)>& body) {
    static tutti::team* running = nullptr;
    running = &team;
    const auto on_signals = [](void (*handler)(int)) {
        std::signal(SIGINT, handler);
        std::signal(SIGTERM, handler);
    };
    on_signals([](int) { running->stop(); });
    team.launch_on_lcores(body);
    on_signals(SIG_IGN);  // `timeout` signals twice, and the counts have yet to be printed.
}

/// Starts the EAL, gives `program` the `count` arguments after the "--", and returns an exit
/// status.
inline int main(int argc, char** argv, int count, const char* usage,
                void (*program)(std::span<char*>)) {
    const int used = rte_eal_init(argc, argv);
    int status = 0;
    try {
        if (used < 0 || argc - used != 1 + count) {
            throw tutti::config_error(std::string{"usage: "} + usage);
        }
        program({argv + used + 1, argv + argc});
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s\n", error.what());
        status = dynamic_cast<const tutti::config_error*>(&error) != nullptr ? 2 : 1;
    }
    if (used >= 0) {
        rte_eal_cleanup();
    }
    return status;
}

}  // namespace example
