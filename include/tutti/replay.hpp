// SPDX-License-Identifier: BSD-3-Clause
// Sources that need no NIC: a capture, or generated traffic. They behave as a NIC of `slots`
// slots whose packets arrive by the clock, counted from device::start().
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <tutti/device.hpp>

namespace tutti {

struct replay_options {
    rte_mempool* pool = nullptr;  ///< Required. It must outlive the device.
    std::uint32_t slots = 4096;   ///< Per queue. A power of two.
    std::uint16_t queues = 1;     ///< Flows are split among them by hash, as by RSS.

    /// The mean packets a second. 0 keeps a capture's own timing.
    double rate = 0;

    /// Keep every queue full instead: nothing is dropped, and there are no arrival times.
    bool saturate = false;

    std::chrono::nanoseconds duration{0};  ///< No packet falls due after this. 0 for no limit.
    std::uint64_t count = 0;               ///< Packets to generate, or to take from the capture.

    /// Stands in for CLOCK_MONOTONIC in tests: nanoseconds, callable from any thread.
    std::int64_t (*clock)() noexcept = nullptr;

    bool symmetric_rss = false;  ///< Splits a capture as device_options::symmetric_rss would.
};

/// What it took to replay a capture. Packets are counted once, however often they are looped.
struct capture_summary {
    std::uint64_t packets = 0;
    std::uint64_t converted = 0;        ///< Given an Ethernet header.
    std::uint64_t padded = 0;           ///< Snapped, so padded with zeros to their wire length.
    std::uint64_t oversize = 0;         ///< Longer than 65,535 bytes, so dropped.
    std::uint64_t unsupported = 0;      ///< Without an Ethernet form, so dropped.
    std::uint64_t backward_stamps = 0;  ///< Sent right after the packet before.
    std::uint64_t wild_stamps = 0;      ///< Likewise: the stamp undoes a jump.
    std::uint64_t shortened_gaps = 0;   ///< Silences cut to max_gap.
    bool cut_off = false;               ///< The file ends in the middle of a packet.
    bool streamed = false;              ///< Read by a thread during the run, not held in memory.
    std::uint64_t reader_stalls = 0;    ///< Times that a queue had to wait for that thread.
    std::string failure;                ///< Why that thread stopped short of the end, if it did.
};

/// Holds a capture's summary, which goes on changing if the capture streams. Any thread may ask.
class capture_monitor {
public:
    [[nodiscard]] capture_summary get() const {
        const std::lock_guard held{lock_};
        return summary_;
    }

    void set(const capture_summary& summary) {
        const std::lock_guard held{lock_};
        summary_ = summary;
    }

private:
    mutable std::mutex lock_;
    capture_summary summary_;
};

struct capture_options {
    std::string path;  ///< "-" is standard input.
    double speed = 1;
    std::uint64_t loops = 1;  ///< 0 repeats for ever.
    std::chrono::nanoseconds skip{0};
    std::chrono::nanoseconds max_gap = std::chrono::seconds{1};

    /// A capture that needs more than this streams through it instead of being held whole.
    std::uint64_t memory_bytes = 256U << 20U;

    /// Called often while the file loads, with bytes read and in all (0 if unknown). It may throw,
    /// to abandon the load.
    std::function<void(std::uint64_t, std::uint64_t)> progress;

    std::shared_ptr<capture_monitor> monitor;  ///< Optional.
};

/// What sizing a pool needs to know of a capture.
struct frame_census {
    std::uint64_t packets = 0;
    std::uint64_t longest_bytes = 0;
    std::uint64_t long_frame_bytes = 0;  ///< In all the frames that need more than one usual mbuf.
};

/// Reads the file through. Nothing if it is a pipe, is damaged, or holds over 64 MiB.
TUTTI_API std::optional<frame_census> take_census(const std::string& path) noexcept;

enum class arrivals {
    poisson,
    constant,
    burst,  ///< 256 packets at 10 Mpps, with Poisson starts.
};

/// One tunnel around every flow, with one outer 5-tuple. So RSS puts them all on one queue.
enum class synth_tunnel { none, vxlan, gtp_u };

/// Heavy flows that come and go, while the total rate stays the same. When one ends, the flow of a
/// packet picked at random takes its place, on whichever queue that is. They need Poisson arrivals
/// at a rate.
struct heavy_traffic {
    std::uint32_t flows = 0;  ///< At any one time, up to 64.
    double share = 0.6;       ///< Of all the packets, which they split evenly. Up to 0.99.

    /// How long each lasts, give or take a half.
    std::chrono::nanoseconds dwell = std::chrono::milliseconds{5};
};

struct synth_options {
    arrivals pattern = arrivals::poisson;
    std::uint32_t flows = 1024;
    std::uint32_t frame_bytes = 64;  ///< Before a tunnel adds its headers.
    std::uint64_t seed = 1;
    synth_tunnel tunnel = synth_tunnel::none;

    /// Each flow's share of the packets, if they are not even. Flow n is on queue n mod `queues`.
    std::vector<double> weights;

    heavy_traffic heavy;
};

/// Each returns a stopped device that only receives.
TUTTI_API device open_capture(const capture_options& capture, const replay_options& options);
TUTTI_API device open_synth(const synth_options& synth, const replay_options& options);

}  // namespace tutti
