// SPDX-License-Identifier: BSD-3-Clause
// The libFuzzer target of scripts/fuzz: any bytes, from the file to the frames in memory.
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include <tutti/error.hpp>

#include "drivers/replay/capture_store.hpp"
#include "lib/capture/reader.hpp"
#include "lib/capture/timeline.hpp"
#include "tests/capture/files.hpp"

namespace tutti::test {
namespace {

void require(bool holds) {
    if (!holds) {
        std::abort();
    }
}

void load(const std::string& path) {
    static replay::capture_store store;
    capture::reader file{path};
    capture::timeline line;
    while (const auto packet = file.next()) {
        require(packet->unix_ns >= 0 && packet->bytes.size() <= packet->wire_bytes);
        require(line.advance(packet->unix_ns).gap_ns >= 0);
        require(store.make_room(0));
        const replay::scheduled stored{0, store.add(capture::to_ethernet(*packet))};
        const replay::frame frame = replay::capture_store::open(stored.token);
        require(frame.bytes.size() <= frame.length);
        require(frame.verdict != replay::verdict::carry || frame.length >= 14);
        replay::capture_store::close({&stored, 1});
    }
}

/// Every kind of block, option and link type, for the fuzzer to start from.
bytes pcapng_seed(byte_order order) {
    const bytes frame = udp_frame(1);
    const bytes ip = frame.substr(14);
    pcapng_section file{order};
    file.interface(ethernet, file.option(9, "\x09") + file.option(0, {}), 64)
        .interface(cooked, file.option(9, "\x8a") + file.option(14, order.u64(5)))
        .interface(cooked_v2)
        .interface(bsd_loopback)
        .interface(raw_ip)
        .interface(ppp)
        .interface(cisco_hdlc)
        .interface(nflog);
    file.add(0, 1, frame)
        .add(1, 2, big_endian.u32(1) + big_endian.u16(6) + "sender.." + frame.substr(12))
        .add(2, 3, big_endian.u16(0x0800) + bytes(18, '\6') + ip)
        .add(3, 4, order.u32(2) + ip)
        .add(4, 5, ip)
        .add(5, 6, big_endian.u32(0xff030021) + ip)
        .add(6, 7, big_endian.u32(0x0f000800) + ip)
        .add(7, 8, logged(order, ip));
    file.block(2, bytes(12, '\0') + order.u32(60) + order.u32(60) + frame);
    return file.block(3, order.u32(60) + frame).block(5, "statistics").content;
}

}  // namespace
}  // namespace tutti::test

/// Writes the seeds into the corpus, if the last argument names one.
extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
    using namespace tutti::test;
    const std::filesystem::path corpus = (*argv)[*argc - 1];
    if (std::filesystem::is_directory(corpus)) {
        int number = 0;
        for (const bytes& seed :
             {pcapng_seed({}), pcapng_seed(big_endian) + pcapng_seed({}), gzipped(pcapng_seed({})),
              tutti::test::pcap_file{}.add(1, udp_frame(1)).add(2, udp_frame(2), 100).content}) {
            std::ofstream{corpus / ("seed-" + std::to_string(number++))} << seed;
        }
    }
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
    try {
        tutti::test::load(tutti::test::scratch_file{{data, size}}.path());
    } catch (const tutti::config_error& refusal) {
        tutti::test::require(std::string_view{refusal.what()}.find('\n') == std::string_view::npos);
    }
    return 0;
}
