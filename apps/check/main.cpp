// SPDX-License-Identifier: BSD-3-Clause
// tutti-check: whether native claims work on a port, in a form fit for a bug report.
#include <sys/utsname.h>

#include <algorithm>
#include <array>

#include <fmt/core.h>
#include <rte_version.h>

#include <tutti/error.hpp>
#include <tutti/pool.hpp>

#include "apps/check/trial.hpp"
#include "apps/common/eal.hpp"
#include "apps/common/units.hpp"
#include "drivers/ethdev/port.hpp"
#include "drivers/intel/ring.hpp"

namespace tutti::check {
namespace {

constexpr const char* usage = R"(Usage: tutti-check [EAL OPTIONS --] PORT [TIME]

Adopts the RX ring of an Intel port, and compares each mbuf with the one that
the PMD makes of the same descriptor. It stops the port, starts it, and does
so again. Send the port varied traffic meanwhile; it sends none itself.

  PORT   A DPDK port's number or PCI address
  TIME   The longest that each of the two rounds waits (default 10s)

Status 0 is a pass, 1 a failure or too little traffic, and 2 bad usage.
)";

/// More than a whole ring is received, since a tail register that does not work shows only then.
constexpr std::uint64_t frames_wanted = 4 * ring_slots;

void say(std::string_view key, const std::string& value) {
    fmt::print("{:<12}{}\n", key, value);
    std::fflush(stdout);
}

void describe(std::uint16_t port) {
    utsname system{};
    uname(&system);
    const rte_eth_dev_info info = ethdev::port_info(port);
    std::array<char, 128> firmware{"unknown"};
    std::ignore = rte_eth_dev_fw_version_get(port, firmware.data(), firmware.size());
    constexpr std::array paths{"scalar", "SSE4", "AVX2", "AVX-512"};
    say("Versions", fmt::format("Tutti {}, {}, Linux {} on {}", TUTTI_VERSION, rte_version(),
                                system.release, system.machine));
    say("Port", fmt::format("{}, {}, arguments '{}'", rte_dev_name(info.device), info.driver_name,
                            ethdev_arguments(port)));
    const char* const ids = rte_dev_bus_info(info.device);
    say("Device",
        fmt::format("{}, firmware {}", ids != nullptr ? ids : "virtual", firmware.data()));
    say("Data path",
        fmt::format("{}, with {} addresses", paths.at(static_cast<std::size_t>(intel::best_simd())),
                    rte_eal_iova_mode() == RTE_IOVA_VA ? "virtual" : "physical"));
}

/// Returns why the round fails, or nothing.
std::string round(std::uint16_t port, rte_mempool* pool, std::chrono::nanoseconds time_limit) {
    trial live{port, pool};
    say("Adopted",
        fmt::format("{} descriptors of {}'s layout, in a queue of {} bytes", live.site().slots,
                    live.site().layout->name, live.site().pmd_queue.size_bytes()));
    const findings found = live.run(frames_wanted, time_limit);
    say("Frames", fmt::format("{} compared, {} different, {} missed, {} bad; flags seen {:#x}",
                              found.compared, found.different, found.counts.ring_full,
                              found.counts.dropped() - found.counts.ring_full, found.flags_seen));
    for (const std::string& example : found.examples) {
        say("Difference", example);
    }
    if (found.different > 0) {
        return "Tutti's mbufs differ from the PMD's";
    }
    if (found.compared <= ring_slots) {
        const std::string link = live.link().cause;
        return fmt::format("{} frames do not show that the ring of {} is refilled; {}",
                           found.compared, ring_slots, link.empty() ? "send more" : link);
    }
    return {};
}

std::string verdict(std::uint16_t port, std::chrono::nanoseconds time_limit) try {
    const packet_pool pool;
    for (int each = 0; each < 2; ++each) {
        if (std::string failure = round(port, pool.get(), time_limit); !failure.empty()) {
            return failure;
        }
        if (rte_mempool_full(pool.get()) == 0) {
            return fmt::format("after the stop, the pool has {} mbufs of {}",
                               rte_mempool_avail_count(pool.get()), pool.get()->size);
        }
    }
    return {};
} catch (const std::exception& refusal) {
    return refusal.what();
}

int run(const std::vector<std::string>& words) {
    const auto dashes = std::ranges::find(words, "--");
    const bool has_eal = dashes != words.end();
    const std::vector<std::string> own{has_eal ? dashes + 1 : words.begin(), words.end()};
    if (own.size() == 1 && (own[0] == "--help" || own[0] == "--version")) {
        std::fputs(own[0] == "--help" ? usage : "tutti-check " TUTTI_VERSION "\n", stdout);
        return 0;
    }
    if (own.empty() || own.size() > 2 || own[0].starts_with('-')) {
        throw config_error("it takes a port, and perhaps a time; try: tutti-check -a ADDRESS -- 0");
    }
    const auto time_limit = app::parse_positive_time("TIME", own.size() > 1 ? own[1] : "10s");
    const app::eal eal{{words.begin(), has_eal ? dashes : words.begin()},
                       packet_pool::bytes_needed({})};
    const std::uint16_t port = ethdev::find_port(own[0]);
    describe(port);
    const std::string failure = verdict(port, time_limit);
    say("Result", failure.empty() ? "PASS" : "FAIL: " + failure);
    return failure.empty() ? 0 : 1;
}

}  // namespace
}  // namespace tutti::check

int main(int argc, char** argv) try {
    return tutti::check::run({argv + 1, argv + argc});
} catch (const tutti::config_error& error) {
    fmt::print(stderr, "tutti-check: {}\n", error.what());
    return 2;
} catch (const std::exception& error) {
    fmt::print(stderr, "tutti-check: {}\n", error.what());
    return 1;
}
