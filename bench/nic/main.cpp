// SPDX-License-Identifier: BSD-3-Clause
// Tutti's data path beside the stock PMD's fastest, on emulated NICs. --help lists the options.
//
// Off the clock, the NIC fills the ring. On the clock, threads take bursts until it is empty,
// and read and free each packet, or send it. The descriptors are in a CPU's cache and the tail is
// plain memory, so a real NIC would add its costs to every contender.
#include <algorithm>
#include <cstdio>
#include <ranges>

#include <CLI/CLI.hpp>

#include "bench/nic/drain.hpp"
#include "bench/nic/field.hpp"
#include "bench/nic/freeze.hpp"

namespace tutti::bench {
namespace {

/// Races the named setups, and prints each one's rate and its ratio to the first's.
class table {
public:
    using row = std::vector<std::pair<const char*, setup>>;

    explicit table(course shared) : shared_{std::move(shared)} {}

    std::vector<rates> print(const char* title, const row& entries, int work_ns = 0) const {
        std::vector<setup> setups;
        std::ranges::copy(entries | std::views::values, std::back_inserter(setups));
        std::vector<rates> got = race(shared_, setups, work_ns);
        std::printf("  %-27s%s %.1f", title, entries[0].first, median(got[0]));
        for (std::size_t i = 1; i < got.size(); ++i) {
            std::printf(", %s %.1f (%.2fx)", entries[i].first, median(got[i]),
                        ratio(got[i], got[0]));
        }
        std::puts("");
        return got;
    }

    /// The stock PMD on its fastest path. Where it or the CPU lacks a width, it takes the next
    /// down. A vector path gives nothing to a request that is smaller than its vectors.
    [[nodiscard]] setup fastest_pmd(std::uint16_t most_bits) const {
        row widths{{"scalar", {.simd_bits = 64}},
                   {"128 bits", {.simd_bits = 128}},
                   {"256 bits", {.simd_bits = 256}},
                   {"512 bits", {.simd_bits = 512}}};
        std::erase_if(widths, [&](const auto& each) {
            return each.second.simd_bits > (shared_.burst % 8 == 0 ? most_bits : 64);
        });
        for (auto& [name, each] : widths) {
            each.fast_free = shared_.forwards;
        }
        const std::vector<rates> got = print("the PMD by vector width:", widths);
        const auto gain = [&](const rates& one) { return ratio(one, got[0]); };
        return widths.at(std::ranges::max_element(got, {}, gain) - got.begin()).second;
    }

private:
    const course shared_;
};

setup with(setup base, method how, std::uint16_t threads = 1, std::uint16_t queues = 1) {
    base.how = how;
    base.threads = threads;
    base.queues = queues;
    return base;
}

void one_thread(const table& out, const setup& pmd, const setup& native) {
    out.print("one thread:", {{"PMD", pmd},
                              {"native", with(native, method::queue)},
                              {"by the worker", with(native, method::worker)},
                              {"ethdev", with(pmd, method::queue)},
                              {"by the worker", with(pmd, method::worker)}});
}

/// The PMD's loop is testpmd's `io` mode, and the worker's is tutti-fwd's.
void forwarding(const table& out, setup native) {
    const setup pmd = out.fastest_pmd(native.simd_bits);
    const setup careful = with(native, method::worker);
    native.fast_free = true;
    out.print("forwarding:", {{"PMD", pmd},
                              {"native", with(native, method::queue)},
                              {"by the worker", with(native, method::worker)},
                              {"without fast free", careful}});
}

void two_threads(const table& out, const setup& pmd, const setup& native) {
    const setup lcores = with(pmd, method::pmd, 2, 2);
    const setup locked = with(pmd, method::spinlock, 2);
    const setup shared = with(native, method::queue, 2);
    const setup staged = with(pmd, method::queue, 2);
    out.print("a ring each:", {{"PMD", lcores},
                               {"native", with(native, method::queue, 2, 2)},
                               {"by the worker", with(native, method::worker, 2, 2)}});
    out.print(
        "one ring:",
        {{"spinlock", locked}, {"native", shared}, {"ethdev", staged}, {"two rings", lcores}});
    out.print("one ring, 100 ns a packet:",
              {{"two rings", lcores}, {"native", shared}, {"ethdev", staged}, {"spinlock", locked}},
              100);
}

/// A frozen thread can block DPDK's default pool, so these ports have Tutti's.
void frozen_thread(const std::string& kind, const setup& native) {
    const setup pmd{.simd_bits = native.simd_bits};
    const std::vector shares = on_fresh_ports(
        {.kind = kind, .small_pages = true},
        {with(pmd, method::spinlock), with(pmd, method::queue), with(native, method::queue)},
        [](std::span<contender* const> ports) {
            return std::vector{share_of_freezes_that_stall(*ports[0]),
                               share_of_freezes_that_stall(*ports[1]),
                               share_of_freezes_that_stall(*ports[2])};
        });
    std::printf("  freezes that stall others: spinlock %.0f%%, ethdev %.0f%%, native %.0f%%\n",
                100 * shares.at(0), 100 * shares.at(1), 100 * shares.at(2));
}

struct options {
    std::vector<std::string> kinds{"ixgbe", "i40e", "ice", "iavf", "iavf_flex"};
    std::vector<std::string> parts{"one", "forward", "two", "freeze"};
    course shared;
    std::uint16_t simd_bits = 512;

    [[nodiscard]] bool has(const char* part) const { return std::ranges::count(parts, part) > 0; }
};

void run_family(const std::string& kind, const options& wanted) {
    std::printf("%s\n", kind.c_str());
    course shared = wanted.shared;
    shared.kind = kind;
    const setup native{.native = true, .simd_bits = wanted.simd_bits};
    if (wanted.has("one") || wanted.has("two")) {
        const table out{shared};
        const setup pmd = out.fastest_pmd(wanted.simd_bits);
        if (wanted.has("one")) {
            one_thread(out, pmd, native);
        }
        if (wanted.has("two")) {
            two_threads(out, pmd, native);
        }
    }
    if (wanted.has("forward")) {
        shared.forwards = true;
        forwarding(table{shared}, native);
    }
    if (wanted.has("freeze")) {
        frozen_thread(kind, native);
    }
}

}  // namespace
}  // namespace tutti::bench

int main(int argc, char** argv) try {
    tutti::bench::options wanted;
    CLI::App line{"Tutti's data path beside the stock PMD's, on emulated NICs"};
    line.option_defaults()->always_capture_default();
    line.add_option("kinds", wanted.kinds, "The kinds of NIC");
    line.add_option("--only", wanted.parts, "The parts to run")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->check(CLI::IsMember(std::vector{wanted.parts}));
    line.add_option("--burst", wanted.shared.burst, "The packets that one call asks for")
        ->check(CLI::Range(1, 32));  // The PMDs' vector paths refill too little for more.
    line.add_option("--frame", wanted.shared.frame_bytes, "A frame's bytes")
        ->check(CLI::Range(64, 1518));
    line.add_option("--simd", wanted.simd_bits, "The widest vectors; DPDK's default is 256")
        ->check(CLI::IsMember({64, 128, 256, 512}));
    line.add_flag("--small-pages", wanted.shared.small_pages, "Use Tutti's pool, in 4 kB pages");
    CLI11_PARSE(line, argc, argv);
    std::puts("Mpps. The NIC's side is emulated and untimed: nothing here runs on hardware.");
    for (const std::string& kind : wanted.kinds) {
        run_family(kind, wanted);
    }
} catch (const std::exception& error) {
    std::fprintf(stderr, "bench-nic: %s\n", error.what());
    return 1;
}
