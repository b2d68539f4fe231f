// SPDX-License-Identifier: BSD-3-Clause
// Captures that are held in memory.
#include <cmath>

#include "drivers/replay/capture_feed.hpp"
#include "lib/flow/key.hpp"
#include "tests/capture/replaying.hpp"

namespace tutti::test {
namespace {

using namespace std::chrono_literals;
using testing::IsSubstring;

class held : public replaying {};

constexpr std::int64_t epoch = 1'700'000'000 * second;

/// Packets numbered from 0, at these times after `epoch`.
bytes stamped(const times& offsets) {
    pcap_file file;
    std::uint32_t number = 0;
    for (const std::int64_t offset : offsets) {
        file.add(epoch + offset, udp_frame(number++));
    }
    return file.content;
}

std::vector<bytes> numbered(std::initializer_list<std::uint32_t> numbers) {
    std::vector<bytes> frames;
    for (const std::uint32_t number : numbers) {
        frames.push_back(udp_frame(number));
    }
    return frames;
}

TEST_F(held, keeps_the_recorded_timing_to_the_nanosecond) {
    const outcome seen = replay(stamped({0, 1, 1, 999'999'999}));
    EXPECT_EQ(seen.frames, numbered({0, 1, 2, 3}));
    EXPECT_EQ(seen.due_ns, (times{0, 1, 1, 999'999'999}));
}

TEST_F(held, its_peak_rate_is_that_of_its_densest_half_ring) {
    options.slots = 4;
    const bytes content = stamped({0, 1000, 1001, 1200, 9000, 20'000});
    EXPECT_DOUBLE_EQ(open(content).rx_queues()[0].peak_rate(), 2 / 200e-9);
    capture.speed = 0.5;
    EXPECT_DOUBLE_EQ(open(content).rx_queues()[0].peak_rate(), 2 / 400e-9);
    options.slots = 64;
    EXPECT_EQ(open(content).rx_queues()[0].peak_rate(), 1) << "it can never fill that ring";
    capture.loops = 0;
    EXPECT_NEAR(open(content).rx_queues()[0].peak_rate(), 1 / 8e-6, 40'000);
}

TEST_F(held, speed_scales_the_gaps) {
    capture.speed = 4;
    EXPECT_EQ(replay(stamped({0, 400, 2000})).due_ns, (times{0, 100, 500}));
}

TEST_F(held, rate_keeps_the_shape_and_sets_the_mean) {
    options.rate = 1e6;
    capture.loops = 2;
    EXPECT_EQ(replay(stamped({0, 10, 100})).due_ns, (times{0, 200, 2000, 3000, 3200, 5000}));
    EXPECT_EQ(replay(stamped({7, 7})).due_ns, (times{0, 1000, 2000, 3000})) << "no shape: even";
}

TEST_F(held, each_loop_is_paced_like_the_first) {
    capture.loops = 3;
    const outcome seen = replay(stamped({0, 100, 400}));
    EXPECT_EQ(seen.frames, numbered({0, 1, 2, 0, 1, 2, 0, 1, 2}));
    EXPECT_EQ(seen.due_ns, (times{0, 100, 400, 600, 700, 1000, 1200, 1300, 1600}));
    EXPECT_EQ(summary().packets, 3U);
}

TEST_F(held, time_passes_between_loops_of_one_stamp) {
    capture.loops = 0;
    options.duration = 2500us;
    EXPECT_EQ(replay(stamped({0})).due_ns, (times{0, 1'000'000, 2'000'000}));
}

TEST_F(held, does_not_drift_in_a_month) {
    capture.loops = 0;
    options.rate = 3e6;  // A loop of 666.67 ns, so any rounding that added up would show.
    options.slots = 64;
    device port = open(stamped({0, 1}));
    rx_queue& queue = port.rx_queues()[0];
    fake_clock::advance(30 * 24h + 100ns);
    outcome seen;
    while (take(queue, seen)) {
    }
    EXPECT_EQ(seen.frames.size() + queue.counters().ring_full, 30ULL * 86400 * 3'000'000 + 1);

    seen = {};
    fake_clock::advance(1us);
    take(queue, seen);
    constexpr std::int64_t month = std::chrono::nanoseconds{30 * 24h}.count();
    ASSERT_EQ(seen.due_ns.size(), 3U);
    EXPECT_LE(std::abs(seen.due_ns.back() - (month + 1000)), 1);
}

TEST_F(held, overflow_is_counted_to_the_last_loop) {
    capture.loops = 1000;
    options.slots = 16;
    device port = open(stamped({0, 5, 50}));
    EXPECT_EQ(drain(port.rx_queues()[0]).frames.size(), 1U + 16) << "one is due at the start";
    EXPECT_EQ(port.rx_queues()[0].counters().ring_full, 3000U - 17);
}

TEST_F(held, a_slice_starts_at_once_and_is_what_loops) {
    capture.skip = 20s;
    capture.loops = 2;
    options.count = 2;
    const outcome seen =
        replay(stamped({0, 10 * second, 21 * second, 21 * second + 5, 22 * second}));
    EXPECT_EQ(seen.frames, numbered({2, 3, 2, 3}));
    EXPECT_EQ(seen.due_ns, (times{0, 5, 10, 15}));
    EXPECT_EQ(summary().shortened_gaps, 0U);
}

TEST_F(held, a_count_stops_the_reading) {
    options.count = 2;
    const scratch_pipe never_closed;
    never_closed.send(stamped({0, 1}));
    EXPECT_EQ(drain(open_path(never_closed.reading_path()).rx_queues()[0]).frames,
              numbered({0, 1}));
    EXPECT_EQ(replay(stamped({0, 1}) + bytes(100, '\xff')).frames, numbered({0, 1}));
}

TEST_F(held, odd_stamps_neither_reorder_nor_stall) {
    const outcome seen = replay(stamped({0, 50, 20, 60, -epoch, 70, 80, epoch, 90, 95}));
    EXPECT_EQ(seen.frames, numbered({0, 1, 2, 3, 4, 5, 6, 7, 8, 9}));
    EXPECT_EQ(seen.due_ns,
              (times{0, 50, 50, 60, 60, 60, 70, second + 70, second + 70, second + 75}));
    EXPECT_EQ(summary().backward_stamps, 2U);
    EXPECT_EQ(summary().wild_stamps, 2U);
    EXPECT_EQ(summary().shortened_gaps, 1U);
}

TEST_F(held, times_cannot_overflow) {
    pcapng_section wild;
    wild.interface(ethernet).add(0, 0, udp_frame(0)).add(0, UINT64_MAX, udp_frame(1));
    capture = {.path = file.emplace(wild.content).path(), .speed = 1e-6, .loops = 0};
    capture.max_gap = std::chrono::nanoseconds::max();
    std::array<replay::scheduled, 16> packets{};
    ASSERT_EQ(replay::load_capture(capture, options)[0].next(packets), packets.size());
    EXPECT_TRUE(std::ranges::is_sorted(packets, {}, &replay::scheduled::due_ns));
    EXPECT_EQ(packets.back().due_ns, replay::horizon_ns);
}

TEST_F(held, pads_snapped_packets_with_zeros) {
    const bytes start = udp_frame(1, 96);
    pcap_file snapped;
    snapped.add(0, udp_frame(0, 9000)).add(second, start, 1514).add(second, start, 9000);
    const outcome seen = replay(snapped.content);  // The first leaves the mbufs dirty.
    ASSERT_EQ(seen.frames.size(), 3U);
    EXPECT_EQ(seen.frames[1], start + bytes(1514 - 96, '\0'));
    EXPECT_EQ(seen.frames[2], start + bytes(9000 - 96, '\0'));
    EXPECT_EQ(summary().padded, 2U);
}

TEST_F(held, carries_65535_bytes_and_counts_what_is_longer) {
    pcap_file big;
    big.add(0, udp_frame(0, 65535)).add(0, udp_frame(1, 65536)).add(0, udp_frame(2), 1U << 31U);
    device port = open(big.add(0, udp_frame(3)).content);
    EXPECT_EQ(drain(port.rx_queues()[0]).frames, (std::vector{udp_frame(0, 65535), udp_frame(3)}));
    EXPECT_EQ(port.rx_queues()[0].counters().oversize, 2U);
}

TEST_F(held, reports_each_adjustment_once_with_its_count) {
    const bytes ip = udp_frame(0).substr(14);
    pcapng_section mixed;
    mixed.interface(ethernet).interface(raw_ip).interface(netlink);
    mixed.add(1, 9, ip).add(1, 8, ip).add(2, 9, ip).add(2, 9, ip).add(2, 9, ip);
    mixed.add(0, 5'000'000, udp_frame(1, 70'000));
    capture.loops = 2;
    testing::internal::CaptureStderr();
    device port = open(mixed.content + "cut");
    EXPECT_EQ(drain(port.rx_queues()[0]).frames.size(), 4U);
    const std::string log = testing::internal::GetCapturedStderr();

    EXPECT_EQ(port.rx_queues()[0].counters().unsupported, 6U);
    EXPECT_EQ(std::ranges::count(log, '\n'), 6) << log;
    for (const char* words :
         {"header to 2 packets", "1 backward stamp;", "shortened 1 silence ", "dropping 1 frame ",
          "dropping 3 packets", "253 (Linux netlink)", "cut off; replaying the 6 whole packets"}) {
        EXPECT_PRED_FORMAT2(IsSubstring, words, log);
    }
    EXPECT_TRUE(summary().cut_off);
}

TEST_F(held, splits_flows_as_its_queues_folds_say_under_symmetric_rss) {
    pcap_file flows;
    for (std::uint32_t number = 0; number < 300; ++number) {
        flows.add(number, udp_frame(number, 60, number));
    }
    options.queues = 3;
    options.symmetric_rss = true;
    device port = open(flows.content);
    for (rx_queue& queue : port.rx_queues()) {
        const fold_set folds = queue.folds();
        const outcome seen = drain(queue);
        EXPECT_NEAR(folds.count(), 65536 / 3.0, 1);
        EXPECT_NEAR(seen.frames.size(), 100, 30);
        for (const bytes& frame : seen.frames) {
            EXPECT_TRUE(folds[flow::rss_tuple(std::as_bytes(std::span{frame})).fold()]);
        }
    }
}

TEST_F(held, splits_flows_among_queues_by_hash) {
    pcap_file flows;
    std::vector<outcome> expected(3);
    for (std::uint32_t number = 0; number < 300; ++number) {
        const bytes frame = udp_frame(number, 60, number % 50);
        flows.add(number, frame);
        outcome& share =
            expected[flow::rss_tuple(std::as_bytes(std::span{frame})).one_way_hash() * 3ULL >> 32U];
        share.frames.push_back(frame);
        share.due_ns.push_back(number);
    }
    options.queues = 3;
    device port = open(flows.content);
    for (std::size_t queue = 0; queue < 3; ++queue) {
        const outcome seen = drain(port.rx_queues()[queue]);
        EXPECT_FALSE(seen.frames.empty());
        EXPECT_EQ(seen.frames, expected[queue].frames);
        EXPECT_EQ(seen.due_ns, expected[queue].due_ns);
    }
}

TEST_F(held, a_queue_with_no_flow_ends_even_in_an_endless_loop) {
    options.queues = 2;
    capture.loops = 0;
    device port = open(stamped({0, 1}));
    EXPECT_NE(port.rx_queues()[0].exhausted(), port.rx_queues()[1].exhausted());
}

TEST_F(held, refuses_a_capture_that_would_send_nothing) {
    EXPECT_PRED_FORMAT2(IsSubstring, "has no packets;", refusal(pcap_file{}.content));
    EXPECT_PRED_FORMAT2(IsSubstring, "has no packets;", refusal(pcapng_section{}.content));
    EXPECT_PRED_FORMAT2(IsSubstring, "cut off before", refusal(stamped({0}).substr(0, 50)));
    EXPECT_PRED_FORMAT2(IsSubstring, "253 (Linux netlink)",
                        refusal(pcap_file{.link = netlink}.add(0, "x").content));
    EXPECT_PRED_FORMAT2(IsSubstring, "253 (Linux netlink)",
                        refusal(pcapng_section{}.interface(netlink).add(0, 0, "x").content));
    capture.skip = 3s;
    EXPECT_PRED_FORMAT2(IsSubstring, "which lasts 2.5 s", refusal(stamped({0, 5 * second / 2})));
}

TEST_F(held, refuses_a_pace_that_cannot_work) {
    for (const double speed : {0.0, -1.0, std::nan(""), HUGE_VAL}) {
        capture.speed = speed;
        EXPECT_PRED_FORMAT2(IsSubstring, "is outside", refusal(stamped({0})));
    }
    capture.speed = 2;
    options.rate = 1000;
    EXPECT_PRED_FORMAT2(IsSubstring, "give one of them", refusal(stamped({0})));
}

}  // namespace
}  // namespace tutti::test
