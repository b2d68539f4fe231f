// SPDX-License-Identifier: BSD-3-Clause
#include "apps/fwd/recorder.hpp"

#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <vector>

#include <rte_mbuf.h>

#include "apps/common/runtime_folder.hpp"
#include "apps/common/units.hpp"

namespace tutti::fwd {

using namespace std::chrono_literals;

// The writer naps when the queue is empty, and waits to be woken only if it still is. So a busy
// link costs the senders no system call. The queue holds what 30 Gbit/s brings in a nap.
constexpr auto nap = 2ms;
constexpr std::size_t queue_bytes = 8U << 20U;

// The writer takes this much from the queue at once, and so reads the clock once for many frames.
constexpr std::size_t batch_bytes = 32U << 10U;

/// exit() ends by flushing every stdio stream, and would wait for ever at that of a stalled file.
static void exit_without_flushing(int status, void*) {
    app::runtime_folder::remove();
    _exit(status);
}

recorder::recorder(std::function<void()> on_failure)
    : on_failure_{std::move(on_failure)}, queue_{queue_bytes} {}

void recorder::open(const std::string& path) {
    path_ = path;
    if (std::error_code absent; !std::filesystem::is_fifo(path, absent)) {
        file_.emplace(path);
    }
    thread_.start([own = shared_from_this()] { own->write_until_finished(); });
}

std::uint32_t recorder::transmit(std::span<rte_mbuf*> packets) noexcept {
    const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
    std::uint32_t taken = 0;
    for (const rte_mbuf* packet : packets) {
        const record header{now.count(), packet->pkt_len};
        if (queue_.write_available() < sizeof header + header.length) {
            break;
        }
        queue_.push(reinterpret_cast<const std::byte*>(&header), sizeof header);
        for (const rte_mbuf* segment = packet; segment != nullptr; segment = segment->next) {
            queue_.push(rte_pktmbuf_mtod(segment, const std::byte*), segment->data_len);
        }
        ++taken;
    }
    wake_writer();
    if (taken < packets.size() &&
        (abandoned_.load(std::memory_order_relaxed) || thread_.stalled())) {
        taken = packets.size();
        if (!abandoned_.exchange(true, std::memory_order_relaxed)) {
            on_failure_();
        }
    }
    order_.passed(packets.first(taken));
    rte_pktmbuf_free_bulk(packets.data(), taken);
    return taken;
}

std::string recorder::finish() {
    // [finished] Release; pairs with pop(), which must then see all that was queued.
    finished_.store(true, std::memory_order_release);
    wake_writer();
    const bool stalled = abandoned_.load(std::memory_order_relaxed) || !thread_.join();
    if (stalled) {
        on_exit(exit_without_flushing, nullptr);
    }
    return stalled ? output_thread::stall_of("--write " + app::quoted(path_)) : failure_;
}

void recorder::wake_writer() noexcept {
    // [asleep] Pairs with the exchange in pop(): either it sees our news, or we see it asleep.
    if (asleep_.exchange(false, std::memory_order_acq_rel)) {
        asleep_.notify_one();
    }
}

/// After a failure the queue is still emptied, so that no sender waits on it for ever.
void recorder::attempt(const auto& action) {
    if (!failure_.empty()) {
        return;
    }
    try {
        thread_.attempt(action);
    } catch (const std::exception& error) {
        failure_ = error.what();
        on_failure_();
    }
}

void recorder::write_until_finished() {
    if (!file_) {
        attempt([&] { file_.emplace(path_); });  // A FIFO waits here for its reader.
    }
    std::vector<std::byte> batch(batch_bytes);
    std::size_t kept = 0;  // The start of a record whose end has yet to come.
    while (const std::size_t popped = pop(std::span{batch}.subspan(kept))) {
        std::span<const std::byte> rest{batch.data(), 0};
        attempt([&] { rest = write_records(std::span{batch}.first(kept + popped)); });
        kept = rest.size();
        std::memmove(batch.data(), rest.data(), kept);
        batch.resize(std::max(batch.size(), 2 * kept));
    }
    attempt([&] { file_->close(); });
}

/// Returns what is left after the last whole record.
std::span<const std::byte> recorder::write_records(std::span<const std::byte> bytes) {
    for (record header{}; bytes.size() >= sizeof header;) {
        std::memcpy(&header, bytes.data(), sizeof header);
        if (bytes.size() < sizeof header + header.length) {
            break;
        }
        file_->write(header.unix_ns, bytes.subspan(sizeof header, header.length));
        bytes = bytes.subspan(sizeof header + header.length);
    }
    return bytes;
}

/// Waits for some bytes, and returns how many it has put in `room`. 0 if no more will come.
std::size_t recorder::pop(std::span<std::byte> room) {
    for (;;) {
        // [finished] Acquire; pairs with finish().
        const bool finishing = finished_.load(std::memory_order_acquire);
        if (const std::size_t popped = queue_.pop(room.data(), room.size());
            popped > 0 || finishing) {
            return popped;
        }
        attempt([&] { file_->flush(); });
        std::this_thread::sleep_for(nap);
        if (queue_.read_available() == 0) {
            // [asleep] Pairs with wake_writer().
            asleep_.exchange(true, std::memory_order_acq_rel);
            if (queue_.read_available() == 0 && !finished_.load(std::memory_order_relaxed)) {
                asleep_.wait(true, std::memory_order_relaxed);
            }
        }
    }
}

}  // namespace tutti::fwd
