// SPDX-License-Identifier: BSD-3-Clause
// An IPsec gateway between two ports, whose one tunnel runs on every lcore.
//
//     esp-gateway --no-huge -m 256 --no-pci -l 0,1 -- af_packet:inside0 af_packet:outside0 1 keys
//
// The number is of RX queues on each port. The file has a line for what is sent, and then one for
// what is received. Each has the destination, the SPI, the key with its salt, and the last sequence
// number that was used:
//
//     192.0.2.2 0x1001 000102030405060708090a0b0c0d0e0fcafe0001 0
//     192.0.2.1 0x2002 101112131415161718191a1b1c1d1e1fcafe0002 0
//
// A tunnel is one flow, so RSS would give it one core. But its state is touched only at the ends:
// `admit` numbers packets before they are encrypted, and `in_order` checks for replays after they
// are decrypted. The cipher runs between the two, in parallel.
#include <arpa/inet.h>

#include <cinttypes>
#include <fstream>
#include <regex>

#include <tutti/pool.hpp>

#include "esp.hpp"
#include "lcore_app.hpp"

namespace {

namespace esp = example::esp;

enum side : unsigned { inside, outside };

/// The message does not quote the line, since that may hold a key.
esp::association read_association(std::istream& file, const std::string& where) {
    const std::regex form{
        R"(\s*(\S+)\s+0x([\da-f]{1,8})\s+((?:[\da-f]{16}){2,4}[\da-f]{8})\s+(\d{1,10})\s*)",
        std::regex::icase};
    esp::association sa;
    std::string line;
    std::smatch word;
    if (!std::getline(file, line) || !std::regex_match(line, word, form) ||
        inet_pton(AF_INET, word.str(1).c_str(), &sa.destination) != 1 ||
        std::stoul(word[2], nullptr, 16) < 256 || std::stoull(word[4]) > UINT32_MAX) {
        throw tutti::config_error(
            where +
            " is missing or malformed; give an IPv4 address, an SPI from 0x100, a key and salt of "
            "40, 56 or 72 hex digits, and a 32-bit sequence number");
    }
    for (auto digit = word[3].first; digit != word[3].second; digit += 2) {
        sa.key.push_back(std::stoul(std::string{digit, digit + 2}, nullptr, 16));
    }
    sa.spi = std::stoul(word[2], nullptr, 16);
    sa.last_used = std::stoul(word[4]);
    return sa;
}

void drop_unless(std::span<rte_mbuf*> packets, auto passes) {
    for (rte_mbuf*& packet : packets) {
        if (!passes(packet)) {
            rte_pktmbuf_free(std::exchange(packet, nullptr));
        }
    }
}

void print(const tutti::team_counters& counts, const esp::numbering& numbers,
           std::uint64_t missed) {
    std::printf("sent %" PRIu64 "; dropped %" PRIu64 " not IP, %" PRIu64
                " with no sequence number left, %" PRIu64 " forged or unfit, %" PRIu64
                " replayed, %" PRIu64 " on receive, %" PRIu64 " on transmit\n",
                counts.sent, counts.admit_dropped - numbers.too_late, numbers.too_late,
                counts.dropped - counts.admit_dropped - counts.in_order_dropped,
                counts.in_order_dropped, missed, counts.tx_full + counts.no_buffer);
    std::printf("last sequence number sent: %" PRIu32 "\n", numbers.last_used);
}

void gateway(std::span<char*> arguments) {
    if (!std::regex_match(arguments[2], std::regex{"[1-8]"})) {
        throw tutti::config_error(std::string{"'"} + arguments[2] +
                                  "' is not a number of queues from 1 to 8; try 1");
    }
    const std::uint16_t queues = std::stoul(arguments[2]);
    const std::string path = arguments[3];
    std::ifstream file{path};
    const esp::association outbound = read_association(file, "line 1 of '" + path + "'");
    const esp::association inbound = read_association(file, "line 2 of '" + path + "'");

    // The rings and the ordering window may all be full.
    const tutti::packet_pool pool{
        {.buffers = 2 * queues * 4096U + 8191, .threads = rte_lcore_count()}};
    std::array ports{tutti::device{arguments[inside], {.pool = pool.get(), .rx_queues = queues}},
                     tutti::device{arguments[outside], {.pool = pool.get(), .rx_queues = queues}}};
    tutti::team_options options{.destinations = {ports[inside], ports[outside]},
                                .threads = rte_lcore_count(),
                                .burst = 64,  // Each burst costs both steps a few cache misses.
                                .ordered = true};
    for (tutti::device& port : ports) {
        port.start();
        for (tutti::rx_queue& queue : port.rx_queues()) {
            options.sources.push_back(&queue);
        }
    }
    const auto from_inside = [first = ports[inside].rx_queues().size()](unsigned source) {
        return source < first;
    };

    alignas(RTE_CACHE_LINE_SIZE) esp::numbering numbers{outbound.last_used};
    alignas(RTE_CACHE_LINE_SIZE) esp::replay_window window{inbound.last_used};
    options.admit = [&](unsigned source, std::span<rte_mbuf*> packets) {
        if (from_inside(source)) {
            drop_unless(packets, [&](rte_mbuf* packet) { return numbers.number(packet); });
        }
    };
    options.in_order = [&](unsigned source, std::span<rte_mbuf*> packets) {
        if (!from_inside(source)) {
            drop_unless(packets, [&](rte_mbuf* packet) { return window.accept(packet); });
        }
    };
    tutti::team team{options};
    example::launch(team, [&](tutti::worker& worker) {
        esp::cipher sealer{outbound};
        esp::cipher opener{inbound};
        while (const tutti::burst got = worker.receive()) {
            const bool out = from_inside(got.source);
            example::send_if(worker, out ? outside : inside, got.packets, [&](rte_mbuf* packet) {
                return out ? sealer.seal(packet, inbound.destination) : opener.open(packet);
            });
        }
    });

    std::uint64_t missed = 0;
    for (const tutti::rx_queue* queue : options.sources) {
        missed += queue->counters().dropped();
    }
    print(team.counters(), numbers, missed);
}

}  // namespace

int main(int argc, char** argv) {
    return example::main(argc, argv, 4,
                         "esp-gateway [EAL options] -- INSIDE OUTSIDE QUEUES KEY_FILE", gateway);
}
