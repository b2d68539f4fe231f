// SPDX-License-Identifier: BSD-3-Clause
// lib/capture: file formats, link types, stamps and the writer.

#include <fstream>

#include <tutti/capture_writer.hpp>

#include "lib/capture/ethernet.hpp"
#include "lib/capture/reader.hpp"
#include "lib/capture/timeline.hpp"
#include "tests/capture/files.hpp"
#include "tests/support/dpdk_test.hpp"

// NOLINTBEGIN(bugprone-throwing-static-initialization): the samples are constant strings.
namespace tutti::test {
namespace {

using namespace std::string_literals;
using testing::IsSubstring;

struct recorded {
    std::int64_t ns;
    bytes data;
    std::uint32_t link = ethernet;
    std::size_t wire_bytes = data.size();

    bool operator==(const recorded&) const = default;
};

using packets = std::vector<recorded>;

packets read_all(capture::reader& from) {
    packets all;
    while (const auto one = from.next()) {
        all.push_back({one->unix_ns, text_of(one->bytes), one->link_type, one->wire_bytes});
    }
    return all;
}

packets read_path(const std::string& path) {
    capture::reader from{path};
    packets all = read_all(from);
    EXPECT_FALSE(from.cut_off());
    return all;
}

packets read(const bytes& content) {
    return read_path(scratch_file{content}.path());
}

std::string refusal(const bytes& content) {
    return refusal_of([&] { read(content); });
}

const bytes one = udp_frame(1, 61);
const bytes two = udp_frame(2, 1514);
const bytes two_in_pcap = pcap_file{}.add(1000, one).add(2000, two).content;
const bytes two_in_pcapng =
    pcapng_section{}.interface(ethernet).add(0, 1, one).add(0, 2, two).content;
const packets both{{1000, one}, {2000, two}};

TEST(pcap, keeps_the_resolution_in_either_byte_order) {
    constexpr std::int64_t stamp = 1'700'000'000'123'456'789;
    for (const byte_order order : {byte_order{}, big_endian}) {
        EXPECT_EQ(read(pcap_file{order, true}.add(stamp, one).content), (packets{{stamp, one}}));
        EXPECT_EQ(read(pcap_file{order, false}.add(stamp, one).content),
                  (packets{{stamp - 789, one}}));
    }
}

TEST(pcap, reads_stamps_past_2038) {
    constexpr std::int64_t stamp = 0xfffffff0 * second + 5;
    EXPECT_EQ(read(pcap_file{}.add(stamp, one).content), (packets{{stamp, one}}));
}

TEST(pcap, keeps_packets_longer_than_the_stated_snap_length) {
    EXPECT_EQ(read(pcap_file{.snap_bytes = 96}.add(0, two).content), (packets{{0, two}}));
}

TEST(pcap, believes_the_bytes_over_a_wire_length_that_is_too_small) {
    EXPECT_EQ(read(pcap_file{}.add(0, two, 100).content), (packets{{0, two}}));
}

TEST(pcapng, gives_each_interface_its_own_link_type_snap_length_and_clock) {
    for (const byte_order order : {byte_order{}, big_endian}) {
        pcapng_section file{order};
        file.interface(ethernet, {}, 65535)
            .interface(cooked, file.option(2, "any") + file.option(9, "\x09"), 128)
            .interface(raw_ip, file.option(9, "\x8a") + file.option(14, order.u64(-7)))
            .interface(netlink, file.option(9, "\x0c") + file.option(0, {}));
        file.add(0, 5, one).add(1, 5, one).add(2, 10 * 1024 + 512, one).add(3, 5999, one);
        EXPECT_EQ(read(file.content), (packets{{5000, one},
                                               {5, one, cooked},
                                               {3 * second + second / 2, one, raw_ip},
                                               {5, one, netlink}}));
    }
}

TEST(pcapng, starts_afresh_in_each_section) {
    const bytes next = pcapng_section{big_endian}.interface(raw_ip).add(0, 3, one).content;
    EXPECT_EQ(read(two_in_pcapng + pcapng_section{}.content + next),
              (packets{{1000, one}, {2000, two}, {3000, one, raw_ip}}));
    EXPECT_PRED_FORMAT2(IsSubstring, "names interface 0",
                        refusal(two_in_pcapng + pcapng_section{}.add(0, 3, one).content));
}

TEST(pcapng, reads_simple_and_obsolete_packets_and_passes_over_other_blocks) {
    pcapng_section file;
    const byte_order& order = file.order;
    file.interface(ethernet, {}, 70).block(4, "names").block(0xbad, bytes(300'000, 'x'));
    file.block(2, order.u16(0) + order.u16(9) + order.u32(0) + order.u32(7) + order.u32(61) +
                      order.u32(61) + one);
    file.block(3, order.u32(61) + one).block(3, order.u32(1514) + two.substr(0, 70));
    EXPECT_EQ(read(file.content),
              (packets{{7000, one}, {7000, one}, {7000, two.substr(0, 70), ethernet, 1514}}));
}

TEST(pcapng, clamps_stamps_that_would_overflow) {
    pcapng_section file;
    file.interface(ethernet, file.option(9, "\0"s)).interface(ethernet, file.option(9, "\x7f"));
    file.add(0, (1ULL << 32U) + 1, one).add(0, UINT64_MAX, one).add(1, UINT64_MAX, one);
    EXPECT_EQ(read(file.content),
              (packets{{((1LL << 32U) + 1) * second, one}, {INT64_MAX, one}, {0, one}}));
}

TEST(input, undoes_gzip_of_several_members_and_padding) {
    for (const bytes& plain : {two_in_pcap, two_in_pcapng}) {
        EXPECT_EQ(read(gzipped(plain)), both);
        EXPECT_EQ(read(gzipped(plain.substr(0, 3)) + gzipped(plain.substr(3)) + bytes(9, '\0')),
                  both);
    }
}

TEST(input, reads_a_pipe_that_gives_a_byte_at_a_time) {
    for (const bytes& content : {two_in_pcap, two_in_pcapng, gzipped(two_in_pcap)}) {
        scratch_pipe pipe;
        capture::reader from{pipe.reading_path(), [&](std::uint64_t done, std::uint64_t total) {
                                 EXPECT_EQ(total, 0U);
                                 done < content.size() ? pipe.send(content.substr(done, 1))
                                                       : pipe.close_writing();
                             }};
        EXPECT_EQ(read_all(from), both);
        EXPECT_FALSE(from.source().repeatable());
    }
}

TEST(input, can_be_abandoned_while_a_pipe_is_silent) {
    const scratch_pipe pipe;
    pipe.send(two_in_pcap.substr(0, 50));
    int calls = 0;
    capture::reader from{pipe.reading_path(), [&](auto, auto) {
                             if (++calls == 3) {
                                 throw std::range_error{"enough"};
                             }
                         }};
    EXPECT_THROW(read_all(from), std::range_error);
}

TEST(damage, a_cut_anywhere_keeps_the_whole_packets) {
    const bytes first_in_pcap = pcap_file{}.add(1000, one).content;
    const bytes first_in_pcapng = pcapng_section{}.interface(ethernet).add(0, 1, one).content;
    for (const auto& [whole, first] : {std::pair{two_in_pcap, first_in_pcap.size()},
                                       std::pair{two_in_pcapng, first_in_pcapng.size()}}) {
        for (std::size_t size = 4; size < whole.size(); size += size < 200 ? 1 : 37) {
            capture::reader from{scratch_file{whole.substr(0, size)}.path()};
            EXPECT_EQ(read_all(from), packets(size >= first ? 1 : 0, both[0])) << size;
            EXPECT_TRUE(size < first || from.cut_off() == (size > first)) << size;
        }
    }
}

TEST(damage, a_cut_in_gzip_is_noticed_even_between_packets) {
    const bytes packed = gzipped(two_in_pcap);
    capture::reader from{scratch_file{packed.substr(0, packed.size() - 4)}.path()};
    EXPECT_EQ(read_all(from), both);
    EXPECT_TRUE(from.cut_off());
}

TEST(damage, absurd_lengths_are_refused) {
    const auto with = [](bytes content, std::size_t at, std::uint32_t length) {
        return refusal(content.replace(at, 4, byte_order{}.u32(length)));
    };
    constexpr std::size_t block = 28 + 20;
    EXPECT_PRED_FORMAT2(IsSubstring, "is damaged: ", with(two_in_pcap, 24 + 8, 0xfffffff0));
    EXPECT_PRED_FORMAT2(IsSubstring, "damaged after packet 1",
                        with(two_in_pcap, 24 + 16 + 61 + 8, 1U << 30U));
    for (const std::uint32_t length : {0U, 8U, 13U, 0xfffffff0U}) {
        EXPECT_PRED_FORMAT2(IsSubstring, "claims " + std::to_string(length) + " bytes, and must",
                            with(two_in_pcapng, block + 4, length));
    }
    EXPECT_PRED_FORMAT2(IsSubstring, "at its end", with(two_in_pcapng, block + 4, 200));
    EXPECT_PRED_FORMAT2(IsSubstring, "overruns", with(two_in_pcapng, block + 20, UINT32_MAX));
}

TEST(damage, what_is_no_capture_is_named) {
    bytes bad_checksum = gzipped(two_in_pcap);
    bad_checksum[bad_checksum.size() - 6] ^= 1;
    EXPECT_PRED_FORMAT2(IsSubstring, "damaged gzip", refusal(bad_checksum));
    EXPECT_PRED_FORMAT2(IsSubstring, "is empty", refusal(""));
    EXPECT_PRED_FORMAT2(IsSubstring, "not a capture", refusal("No.,Time,Source\n"));
    EXPECT_PRED_FORMAT2(IsSubstring, "not a capture", refusal(gzipped("x")));
    EXPECT_PRED_FORMAT2(IsSubstring, "zstdcat", refusal("\x28\xb5\x2f\xfd"));
    EXPECT_PRED_FORMAT2(IsSubstring, "xzcat",
                        refusal("\xfd"
                                "7zXZ"));
    EXPECT_PRED_FORMAT2(IsSubstring, "byte-order mark", refusal("\n\r\r\nSome plain text"));
    EXPECT_PRED_FORMAT2(IsSubstring, "a folder", refusal_of([] { read_path("/"); }));
    EXPECT_PRED_FORMAT2(IsSubstring, "No such file", refusal_of([] { read_path("/no/such"); }));
}

std::optional<bytes> as_ethernet(link_type link, const bytes& data) {
    const auto size = static_cast<std::uint32_t>(data.size());
    const auto frame = capture::to_ethernet({0, std::as_bytes(std::span{data}), size, link});
    if (!frame) {
        return {};
    }
    EXPECT_EQ(frame->wire_bytes, frame->captured_bytes());
    return (frame->header ? text_of(*frame->header) : "") + text_of(frame->rest);
}

const bytes ip4 = one.substr(14);
const bytes ip6 = "\x60" + bytes(39, '6');
const bytes receiver = "\2\0\0\0\0\2"s;
const bytes addresses = receiver + "\2\0\0\0\0\1"s;
const bytes framed4 = addresses + "\x08\x00"s + ip4;
const bytes framed6 = addresses + "\x86\xdd" + ip6;

bytes cooked_header(unsigned hardware, unsigned address_bytes, unsigned protocol) {
    return big_endian.u32(hardware) + big_endian.u16(address_bytes) + "sender.." +
           big_endian.u16(protocol);
}

TEST(link_types, raw_ip_and_loopback_get_a_header) {
    for (const auto& [link, prefix] : {std::pair{raw_ip, ""s},
                                       {ipv4, ""},
                                       {ipv6, ""},
                                       {bsd_loopback, "\2\0\0\0"s},
                                       {openbsd_loopback, "\0\0\0\x18"s}}) {
        EXPECT_EQ(as_ethernet(link, prefix + ip4), framed4);
        EXPECT_EQ(as_ethernet(link, prefix + ip6), framed6);
        EXPECT_EQ(as_ethernet(link, prefix + "\x10 is not IP"), std::nullopt);
        EXPECT_EQ(as_ethernet(link, prefix), std::nullopt);
    }
}

TEST(link_types, cooked_packets_keep_their_sender_and_protocol) {
    EXPECT_EQ(as_ethernet(cooked, cooked_header(1, 6, 0x0806) + "arp"),
              receiver + "sender\x08\x06" + "arp");
    EXPECT_EQ(as_ethernet(cooked, cooked_header(0xfffe, 0, 0x86dd) + ip6),
              addresses + "\x86\xdd" + ip6);
    EXPECT_EQ(as_ethernet(cooked, cooked_header(1, 6, 4) + "llc"), receiver + "sender\0\3llc"s);
    EXPECT_EQ(as_ethernet(cooked_v2, "\x08\0\0\0\0\0\0\7\0\1\4\6sender.."s + ip4),
              receiver + "sender\x08\0"s + ip4);
}

TEST(link_types, ppp_and_cisco_hdlc_give_their_ip_in_every_framing) {
    for (const auto& [link, before4, before6] :
         {std::tuple{ppp, "\xff\3\0\x21"s, "\xff\3\0\x57"s},
          {ppp, "\0\x21"s, "\0\x57"s},
          {ppp, "\x21", "\xff\3\x57"},
          {ppp_in_hdlc, "\xff\3\0\x21"s, "\x8f\0\x86\xdd"s},
          {pppd, "\1\3\0\x21"s, "\0\3\0\x57"s},
          {ppp_with_direction, "\1\xff\3\0\x21"s, "\0\0\x57"s},
          {cisco_hdlc, "\x0f\0\x08\0"s, "\x8f\0\x86\xdd"s},
          {cisco_hdlc_with_direction, "\1\x0f\0\x08\0"s, "\0\x0f\0\x86\xdd"s}}) {
        EXPECT_EQ(as_ethernet(link, before4 + ip4), framed4) << link;
        EXPECT_EQ(as_ethernet(link, before6 + ip6), framed6) << link;
        EXPECT_EQ(as_ethernet(link, before4), std::nullopt) << link;
    }
    EXPECT_EQ(as_ethernet(ppp, "\0\x31\0\1"s + one), one) << "bridged";
    EXPECT_EQ(as_ethernet(ppp, "\xff\3\xc0\x21 link control"), std::nullopt);
    EXPECT_EQ(as_ethernet(cisco_hdlc, "\x8f\0\x80\x35 keep-alive"s), std::nullopt);
}

TEST(link_types, nflog_gives_its_payload_in_either_byte_order) {
    for (const byte_order order : {byte_order{}, big_endian}) {
        EXPECT_EQ(as_ethernet(nflog, logged(order, ip4)), framed4);
        EXPECT_EQ(as_ethernet(nflog, logged(order, ip6)), framed6);
        EXPECT_EQ(as_ethernet(nflog, logged(order, ip4).substr(0, 16)), std::nullopt);
        EXPECT_EQ(as_ethernet(nflog, logged(order, "\0\1 is ARP"s)), std::nullopt);
    }
    EXPECT_EQ(as_ethernet(nflog, bytes(40, '\0')), std::nullopt) << "an attribute of no length";
}

TEST(link_types, the_rest_have_no_ethernet_form) {
    EXPECT_EQ(as_ethernet(netlink, one), std::nullopt);
    EXPECT_EQ(as_ethernet(cooked, cooked_header(824, 0, 0x0800) + "netlink"), std::nullopt);
    EXPECT_EQ(as_ethernet(cooked, cooked_header(280, 0, 0x000c) + "can"), std::nullopt);
    EXPECT_EQ(as_ethernet(cooked, "short"), std::nullopt);
    EXPECT_EQ(as_ethernet(ethernet, one.substr(0, 13)), std::nullopt);
}

using times = std::vector<std::int64_t>;

times gaps_of(const times& stamps) {
    capture::timeline line;
    times gaps;
    for (const std::int64_t stamp : stamps) {
        gaps.push_back(line.advance(stamp).gap_ns);
    }
    return gaps;
}

TEST(timeline, adds_no_time_for_jitter_or_wild_stamps) {
    constexpr std::int64_t t = 1'700'000'000 * second;
    EXPECT_EQ(gaps_of({t, t + 10, t + 7, t + 12}), (times{0, 10, 0, 2}));
    EXPECT_EQ(gaps_of({t, 5, 8}), (times{0, 0, 3})) << "the clock was set back";
    EXPECT_EQ(gaps_of({t, 0, t + 5, t + 9}), (times{0, 0, 0, 4})) << "one stamp from 1970";
    EXPECT_EQ(gaps_of({0, INT64_MAX, 5, 9}), (times{0, INT64_MAX, 0, 4}));
    EXPECT_EQ(gaps_of({1, t, 2, t + 1, 3, t + 2}), (times{0, t - 1, 0, 0, 0, 0})) << "two clocks";
    EXPECT_EQ(gaps_of({0, 9 * second, 11 * second}), (times{0, 9 * second, 2 * second}));
}

void write_to(capture_writer& out, const packets& all) {
    for (const recorded& packet : all) {
        out.write(packet.ns, std::as_bytes(std::span{packet.data}));
    }
    out.close();
}

std::string write_failure(capture_writer& out) {
    try {
        write_to(out, both);
    } catch (const device_error& error) {
        EXPECT_NO_THROW(out.close());
        return error.what();
    }
    return "(nothing failed)";
}

TEST(writer, carries_frames_and_nanoseconds_whole) {
    const packets all(9, {1'700'000'000'123'456'789, udp_frame(3, 65535)});
    const scratch_file file{"to be replaced"};
    capture_writer out{file.path()};
    write_to(out, all);
    EXPECT_EQ(read_path(file.path()), all);
}

TEST(writer, writes_the_released_format_and_snaps_a_frame_that_is_too_long) {
    const std::uint32_t most = capture_writer::max_frame_bytes;
    const bytes frame(most + 1, 'x');
    const std::int64_t after_2038 = 0x9000'0000 * second + 5;
    const scratch_file file{""};
    capture_writer out{file.path()};
    write_to(out, {{after_2038, frame}});
    std::ifstream in{file.path(), std::ios::binary};
    const pcap_file expected =
        pcap_file{.snap_bytes = most}.add(after_2038, frame.substr(0, most), frame.size());
    EXPECT_TRUE(bytes(std::istreambuf_iterator<char>{in}, {}) == expected.content);
}

TEST(writer, reports_a_full_disk_a_closed_pipe_and_a_bad_path) {
    capture_writer full{"/dev/full"};
    EXPECT_PRED_FORMAT2(IsSubstring, "/dev/full: No space left", write_failure(full));

    scratch_pipe pipe;
    capture_writer unread{pipe.writing_path()};
    pipe.close_reading();
    EXPECT_PRED_FORMAT2(IsSubstring, "Broken pipe", write_failure(unread));

    EXPECT_PRED_FORMAT2(IsSubstring, "cannot create /no/such",
                        refusal_of([] { const capture_writer out{"/no/such"}; }));
}

}  // namespace
}  // namespace tutti::test
// NOLINTEND(bugprone-throwing-static-initialization)
