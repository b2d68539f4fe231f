// SPDX-License-Identifier: BSD-3-Clause
// For the comparison with tshark.
//
//     conversations write FILE    Writes a connection in each form that the tests know, and prints
//                                 the form of each frame.
//     conversations hash FILE     Prints the number of each frame, and the hash that a team gave
//     it.
#include <fstream>
#include <iostream>

#include <rte_mbuf.h>

#include <tutti/tutti.hpp>

#include "apps/common/eal.hpp"
#include "tests/capture/files.hpp"
#include "tests/flow/fragmented.hpp"
#include "tests/flow/segments.hpp"
#include "tests/flow/wrappings.hpp"

namespace {

void write_forms(const char* path) {
    using namespace tutti::test::frames;
    tutti::test::pcap_file file;
    unsigned host = 1000;
    // Each connection is also written plainly, so a form that is misread splits it.
    const auto add = [&](const std::string& name, const auto& make) {
        const way there{++host, 2000};
        for (const way w : {there, there.back()}) {
            for (const bytes& frame : make(w)) {
                file.add(0, frame);
                std::cout << name << '\n';
            }
        }
    };
    const auto plain4 = [](way w) { return ipv4(w, 6, tcp(w)); };
    const auto plain6 = [](way w) { return ipv6(w, 6, tcp(w)); };
    for (const wrapping& each : wrappings()) {
        add(each.name, [&](way w) {
            return std::array{each.wrap(w, 0x0800, plain4(w)), ethernet(w, 0x0800, plain4(w))};
        });
    }
    for (const segment& each : segments()) {
        add(each.name, [&](way w) {
            return std::array{ethernet(w, each.type, each.make(w)),
                              ethernet(w, each.type, each.type == 0x0800 ? plain4(w) : plain6(w))};
        });
    }
    for (const cutting& each : cuttings()) {
        add(std::string{"fragments of "} + each.name, [&](way w) {
            std::vector pieces = each.make(w, host, 300);
            if (w.from > w.to) {
                std::ranges::reverse(pieces);
            }
            pieces.push_back(each.make(w, 0, 0).at(0));
            return pieces;
        });
    }
    add("errors", [&](way w) {
        return std::array{
            ethernet(w, 0x0800, plain4(w)), ethernet(w, 0x86dd, plain6(w)),
            ethernet(w, 0x0800,
                     ipv4({9, w.from}, 1, u16(0x0304) + zeros(6) + plain4(w).substr(0, 28))),
            ethernet(w, 0x86dd, ipv6({9, w.from}, 58, u16(0x0200) + zeros(6) + plain6(w)))};
    });
    std::ofstream{path} << file.content;
}

void print_hashes(const char* path) {
    const tutti::app::eal eal{{}, 256U << 20U};
    const tutti::packet_pool pool{{.buffers = 16'383, .threads = 1}};
    tutti::device capture =
        tutti::open_capture({.path = path}, {.pool = pool.get(), .saturate = true});
    capture.start();
    tutti::team team{{.sources = {capture.rx_queues().data()},
                      .threads = 1,
                      .by_flow = tutti::shard_options{.stamp_positions = true}}};
    const tutti::arrival_position positions;
    team.launch([&](tutti::worker& self) {
        while (const tutti::burst got = self.receive()) {
            for (const rte_mbuf* packet : got.packets) {
                std::cout << positions.get(packet) + 1 << ' ' << packet->hash.rss << '\n';
            }
            self.consume(got.packets);
        }
    });
}

}  // namespace

int main(int argc, char** argv) try {
    if (argc != 3) {
        return 2;
    }
    std::string_view{argv[1]} == "write" ? write_forms(argv[2]) : print_hashes(argv[2]);
    return 0;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
}
