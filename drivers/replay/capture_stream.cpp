// SPDX-License-Identifier: BSD-3-Clause
// The feed of a capture that is read while it plays.
//
//     reader thread --> capture_store --> one lane for each queue --> the queue's refiller
//
// The reader runs ahead until the store or a lane is full, then naps. Consumers never wait for it,
// nor wake it. If it falls behind, packets are late but none is dropped for that, and the summary
// says so.
#include "drivers/replay/capture_stream.hpp"

#include <pthread.h>

#include <thread>

#include <boost/lockfree/spsc_queue.hpp>

#include "drivers/replay/port.hpp"
#include "lib/base/log.hpp"
#include "lib/base/signals.hpp"

namespace tutti::replay {
namespace {

/// The room of all the lanes together. It takes 16 MiB, and lasts 50 ms at 20 Mpps.
constexpr std::size_t lane_packets = 1 << 20;

/// Packets go into a lane in batches. One at a time, a consumer that had caught up would contend
/// with the reader for each packet's cache lines.
constexpr std::size_t batch_packets = 256;

/// A small part of the time that the lanes last.
constexpr std::chrono::milliseconds nap{4};

/// Its push releases and its pop acquires, which is what publishes the frames in the store.
using lane = boost::lockfree::spsc_queue<scheduled>;

class stream {
public:
    stream(loaded_capture start, const capture_options& capture, const replay_options& options)
        : capture_{capture}, options_{options}, loaded_{std::move(start)} {
        const std::size_t room =
            std::max<std::size_t>(lane_packets / options.queues, options.slots + 1);
        for (std::size_t i = 0; i < options.queues; ++i) {
            lanes_.emplace_back(room);
            batches_.emplace_back().reserve(batch_packets);
        }
        capture_.progress = [this](std::uint64_t, std::uint64_t) { check_in(); };
        loaded_.pass->on_progress(capture_.progress);
        while (!loaded_.packets.empty() && try_send(loaded_.packets.front())) {
            loaded_.packets.pop_front();
        }
        hand_over_all();
        publish();
        const signals_blocked inherited;
        reader_ = std::thread{&stream::run, this};
    }

    stream(const stream&) = delete;
    stream& operator=(const stream&) = delete;

    ~stream() {
        stopping_.store(true, ring::relaxed);  // Relaxed: the join orders the rest.
        reader_.join();
        publish();
        if (stalls.get() > 0) {
            log::warning(name_ + ": the reader fell behind " + std::to_string(stalls.get()) +
                         " time(s), and packets waited for it; slow the replay, or replay a slice");
        }
    }

    [[nodiscard]] lane& lane_of(std::size_t queue) noexcept { return lanes_[queue]; }

    [[nodiscard]] bool finished() const noexcept {
        return finished_.load(std::memory_order_acquire);  // [finished] Pairs with run().
    }

    stats::counter stalls;  // Written by any queue's refiller.

private:
    struct stopped {};

    void run() noexcept {
        pthread_setname_np(pthread_self(), "tutti-reader");
        try {
            read_until_end_or_failure();
            wait_until([this] { return hand_over_all(); });
        } catch (const stopped&) {  // NOLINT(bugprone-empty-catch): it only unwinds.
        }
        end_first_loop();
        publish();
        // [finished] Release; pairs with finished(). Without it, a queue could end with packets
        // still to appear in its lane.
        finished_.store(true, std::memory_order_release);
    }

    void read_until_end_or_failure() {
        try {
            read_all_loops();
        } catch (const std::exception& error) {
            failure_ = error.what();
            if (!capture_.monitor) {
                log::warning(failure_);
            }
        }
    }

    void read_all_loops() {
        for (; !loaded_.packets.empty(); loaded_.packets.pop_front()) {
            send(loaded_.packets.front());
        }
        read_to_end();
        end_first_loop();
        for (std::uint64_t loop = 1; loop != capture_.loops; ++loop) {
            loop_start_ns_ += loaded_.pass->loop_ns();
            loaded_.pass = std::make_unique<capture_pass>(capture_, options_.count);
            read_to_end();
        }
    }

    void read_to_end() {
        for (;;) {
            wait_until([&] { return loaded_.store.make_room(capture_.memory_bytes); });
            const auto packet = loaded_.pass->next(loaded_.store);
            if (!packet) {
                return;
            }
            send(*packet);
        }
    }

    void end_first_loop() {
        if (!first_loop_) {
            first_loop_ = loaded_.pass->summary();
            loaded_.pass->log_adjustments();
        }
    }

    void send(scheduled packet) {
        wait_until([&] { return try_send(packet); });
    }

    /// A stream's own mean rate is unknown until it ends, so a rate spaces its packets evenly.
    bool try_send(scheduled packet) noexcept {
        const double due_ns =
            options_.rate > 0
                ? static_cast<double>(sent_) * 1e9 / options_.rate
                : (loop_start_ns_ + static_cast<double>(packet.due_ns)) / capture_.speed;
        const std::size_t queue = capture_store::queue_of(packet.token, lanes_.size());
        if (batches_[queue].size() == batch_packets && !hand_over(queue)) {
            return false;
        }
        batches_[queue].push_back({within_horizon(due_ns), packet.token});
        ++sent_;
        return true;
    }

    /// Whether the lane had room for all of its batch.
    bool hand_over(std::size_t queue) noexcept {
        std::vector<scheduled>& batch = batches_[queue];
        batch.erase(batch.begin(), lanes_[queue].push(batch.begin(), batch.end()));
        return batch.empty();
    }

    bool hand_over_all() noexcept {
        bool all = true;
        for (std::size_t queue = 0; queue < lanes_.size(); ++queue) {
            all = hand_over(queue) && all;
        }
        return all;
    }

    template <class Condition>
    void wait_until(Condition condition) {
        while (!condition()) {
            check_in();
            std::this_thread::sleep_for(nap);
        }
    }

    /// The reader calls this before each read and each nap, so that no packet is held back
    /// meanwhile.
    void check_in() {
        if (stopping_.load(ring::relaxed)) {  // Relaxed: it publishes nothing.
            throw stopped{};
        }
        hand_over_all();
        publish();
    }

    void publish() const {
        if (capture_.monitor) {
            capture_summary summary = first_loop_.value_or(loaded_.pass->summary());
            summary.streamed = true;
            summary.reader_stalls = stalls.get();
            summary.failure = failure_;
            capture_.monitor->set(summary);
        }
    }

    // The reader's alone while it runs.
    alignas(ring::cache_line) capture_options capture_;
    const replay_options options_;
    loaded_capture loaded_;
    const std::string name_ = loaded_.pass->source().name();
    std::optional<capture_summary> first_loop_;
    std::string failure_;
    double loop_start_ns_ = 0;
    std::uint64_t sent_ = 0;
    std::vector<std::vector<scheduled>> batches_;

    alignas(ring::cache_line) std::deque<lane> lanes_;
    std::atomic<bool> stopping_{false};
    std::atomic<bool> finished_{false};
    std::thread reader_;
};

class stream_feed {
public:
    stream_feed(std::shared_ptr<stream> source, std::size_t queue, bool saturate) noexcept
        : stream_{std::move(source)},
          lane_{&stream_->lane_of(queue)},
          now_ns_{saturate ? INT64_MAX : 0} {}

    std::uint32_t next(std::span<scheduled> out) noexcept {
        const std::size_t given = lane_->pop(out.data(), out.size());
        if (given > 0 && out.front().due_ns >= now_ns_) {
            state_ = state::ahead;
        } else if (given > 0 && state_ == state::dry) {
            state_ = state::behind;
            stream_->stalls.add_shared(1);
        }
        if (given < out.size() && state_ == state::ahead) {
            state_ = state::dry;
        }
        return given;
    }

    /// Unknown, since most of the capture has yet to be read.
    static double peak_rate(std::uint32_t /*packets*/) noexcept { return 0; }

    std::uint64_t skip_before(std::int64_t ns) noexcept {
        now_ns_ = ns;
        std::uint64_t skipped = 0;
        // Only as many as are there now, or a fast reader could keep us here.
        const std::size_t most = state_ == state::ahead ? lane_->read_available() : 0;
        for (; skipped < most && lane_->front().due_ns < ns; ++skipped) {
            capture_store::close({&lane_->front(), 1});
            lane_->pop();
        }
        return skipped;
    }

    bool ended() noexcept { return stream_->finished() && lane_->read_available() == 0; }
    static frame open(std::uint64_t token) noexcept { return capture_store::open(token); }
    static void close(std::span<scheduled> packets) noexcept { capture_store::close(packets); }

private:
    enum class state {
        ahead,   ///< The reader keeps up, so an overdue packet must have found the ring full.
        dry,     ///< The lane ran out, which is harmless if the next packet comes in time.
        behind,  ///< The next packet came late, and none has come in time since.
    };

    std::shared_ptr<stream> stream_;
    lane* lane_;
    std::int64_t now_ns_;  ///< A queue that is to be kept full wants every packet at once.
    state state_ = state::ahead;
};

}  // namespace

device stream_capture(loaded_capture start, const capture_options& capture,
                      const replay_options& options) {
    const auto source = std::make_shared<stream>(std::move(start), capture, options);
    std::vector<stream_feed> feeds;
    feeds.reserve(options.queues);
    for (std::size_t queue = 0; queue < options.queues; ++queue) {
        feeds.emplace_back(source, queue, options.saturate);
    }
    return make_device(capture.path, std::move(feeds), options);
}

}  // namespace tutti::replay
