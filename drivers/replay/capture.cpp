// SPDX-License-Identifier: BSD-3-Clause
// Opens a capture: loads as much as fits, then plays it from memory or goes on to stream it.
#include <sstream>

#include <tutti/error.hpp>

#include "drivers/replay/capture_feed.hpp"
#include "drivers/replay/capture_stream.hpp"
#include "drivers/replay/port.hpp"
#include "lib/base/log.hpp"

namespace tutti::replay {
namespace {

/// A pipe that is still open after this long may be a live capture, which never ends.
constexpr std::chrono::seconds live_after{1};

void validate(const capture_options& capture, const replay_options& options) {
    replay::validate(options);
    std::ostringstream line;
    if (!(capture.speed >= 1e-6 && capture.speed <= 1e9)) {
        line << "a speed of " << capture.speed << " is outside 1e-06 to 1e+09; try 1";
    } else if (capture.speed != 1 && options.rate > 0) {
        line << "a speed of " << capture.speed << " and a rate both set the pace; give one of them";
    } else if (capture.skip.count() < 0) {
        line << "a skip of " << capture.skip.count() << " ns is negative; use 0 to skip nothing";
    } else if (capture.max_gap.count() < 0) {
        line << "a maximum gap of " << capture.max_gap.count() << " ns is negative; try 1 s";
    } else {
        return;
    }
    throw config_error(line.str());
}

/// Reads until the capture ends or memory is full, or with `may_stream` until a pipe seems live.
loaded_capture load(const capture_options& capture, const replay_options& options,
                    bool may_stream) {
    validate(capture, options);
    loaded_capture loaded{std::make_unique<capture_pass>(capture, options.count),
                          capture_store{options.symmetric_rss}};
    const bool may_be_live = may_stream && !loaded.pass->source().repeatable();
    const auto deadline = std::chrono::steady_clock::now() + live_after;
    const auto seems_live = [&] {
        return may_be_live && (std::chrono::steady_clock::now() > deadline ||
                               !loaded.pass->source().speaks_before(deadline));
    };
    const auto left_for_frames = [&] {
        const std::uint64_t listed = loaded.packets.size() * sizeof(scheduled);
        return capture.memory_bytes - std::min(capture.memory_bytes, listed);
    };
    while (!loaded.whole && loaded.store.make_room(left_for_frames()) && !seems_live()) {
        if (const auto packet = loaded.pass->next(loaded.store)) {
            loaded.packets.push_back(*packet);
        } else {
            loaded.whole = true;
        }
    }
    return loaded;
}

/// Gives the packets their final times, and returns the length of a loop.
double set_pace(loaded_capture& loaded, double speed, double rate) {
    const auto packets = static_cast<double>(loaded.packets.size());
    const double recorded_ns = loaded.pass->loop_ns();
    // No loop is shorter than a nanosecond a packet, or time could stand still.
    const double loop_ns = std::max(rate > 0 ? packets * 1e9 / rate : recorded_ns / speed, packets);
    const bool evenly = rate > 0 && loaded.packets.back().due_ns == 0;
    const double scale = loop_ns / (evenly ? packets : recorded_ns);
    std::int64_t index = 0;
    for (scheduled& packet : loaded.packets) {
        packet.due_ns =
            within_horizon(scale * static_cast<double>(evenly ? index++ : packet.due_ns));
    }
    return loop_ns;
}

std::vector<std::vector<scheduled>> split(const std::deque<scheduled>& packets,
                                          std::size_t queues) {
    std::vector<std::size_t> sizes(queues);
    for (const scheduled& packet : packets) {
        ++sizes[capture_store::queue_of(packet.token, queues)];
    }
    std::vector<std::vector<scheduled>> lists(queues);
    for (const scheduled& packet : packets) {
        const std::size_t queue = capture_store::queue_of(packet.token, queues);
        lists[queue].reserve(
            sizes[queue]);  // Growing by doubling would overshoot the memory limit.
        lists[queue].push_back(packet);
    }
    return lists;
}

std::vector<capture_feed> make_feeds(loaded_capture loaded, const capture_options& capture,
                                     const replay_options& options) {
    loaded.pass->log_adjustments();
    if (capture.monitor) {
        capture.monitor->set(loaded.pass->summary());
    }
    const double loop_ns = set_pace(loaded, capture.speed, options.rate);
    const auto store = std::make_shared<const capture_store>(std::move(loaded.store));
    std::vector<capture_feed> feeds;
    for (auto& packets : split(loaded.packets, options.queues)) {
        feeds.emplace_back(store, std::move(packets), loop_ns, capture.loops);
    }
    return feeds;
}

std::string too_large(const loaded_capture& loaded, const capture_options& capture) {
    return loaded.pass->source().name() + " does not fit in the " +
           std::to_string(capture.memory_bytes >> 20U) + " MiB kept for a capture";
}

std::string slice_that_fits(const loaded_capture& loaded) {
    return "replay a count of " + std::to_string(loaded.packets.size() - 1) + " or less";
}

}  // namespace

std::vector<capture_feed> load_capture(const capture_options& capture,
                                       const replay_options& options) {
    loaded_capture loaded = load(capture, options, false);
    if (!loaded.whole) {
        throw config_error(too_large(loaded, capture) + ", and only the shared queue can stream; " +
                           slice_that_fits(loaded));
    }
    return make_feeds(std::move(loaded), capture, options);
}

}  // namespace tutti::replay

namespace tutti {

device open_capture(const capture_options& capture, const replay_options& options) {
    // A slow pipe is streamed only with options under which streaming gives the same replay.
    const bool streams_alike = capture.loops == 1 && options.rate == 0;
    replay::loaded_capture loaded = replay::load(capture, options, streams_alike);
    if (loaded.whole) {
        return replay::make_device(
            capture.path, replay::make_feeds(std::move(loaded), capture, options), options);
    }
    if (capture.loops != 1 && !loaded.pass->source().repeatable()) {
        throw config_error(replay::too_large(loaded, capture) +
                           ", and cannot be read again to loop; name a file, or " +
                           replay::slice_that_fits(loaded));
    }
    log::notice(loaded.pass->source().name() + ": streaming the rest after " +
                std::to_string(loaded.packets.size()) + " packets" +
                (options.rate > 0 ? "; a stream's packets are spaced evenly at the rate" : ""));
    return replay::stream_capture(std::move(loaded), capture, options);
}

}  // namespace tutti
