// SPDX-License-Identifier: BSD-3-Clause
// --write: a TX ring whose far end is a capture file.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include <boost/lockfree/spsc_queue.hpp>

#include <tutti/capture_writer.hpp>
#include <tutti/driver.hpp>
#include <tutti/reorder_meter.hpp>

#include "apps/fwd/output_thread.hpp"

namespace tutti::fwd {

/// Frames are copied into a queue, which a thread of its own writes out. When the queue is full,
/// transmit() takes fewer: nothing is lost, and a slow disk slows the senders. If the file stalls
/// for good, it takes all and writes no more.
class recorder final : public tx_driver, public std::enable_shared_from_this<recorder> {
public:
    /// `on_failure` may be called from any thread. Packets carry an arrival_position.
    explicit recorder(std::function<void()> on_failure);

    /// Creates or empties the file. Call it once, before any packet is sent.
    void open(const std::string& path);

    std::uint32_t transmit(std::span<rte_mbuf*> packets) noexcept override;

    /// Writes out the rest, and returns why writing failed, if it did.
    std::string finish();

    /// In the file's own order.
    [[nodiscard]] std::uint64_t reordered() const noexcept { return order_.reordered(); }

private:
    struct record {
        std::int64_t unix_ns;
        std::uint64_t length;
    };

    void wake_writer() noexcept;
    void write_until_finished();
    std::span<const std::byte> write_records(std::span<const std::byte> bytes);
    std::size_t pop(std::span<std::byte> room);
    void attempt(const auto& action);

    std::optional<capture_writer> file_;
    std::function<void()> on_failure_;
    boost::lockfree::spsc_queue<std::byte> queue_;
    order_checker order_;
    std::atomic<bool> finished_{false};
    std::atomic<bool> asleep_{false};
    std::atomic<bool> abandoned_{false};  // Relaxed, and pairs with nothing: it carries no data.
    std::string path_;
    std::string failure_;  // The writing thread's, until it is joined.
    output_thread thread_;
};

}  // namespace tutti::fwd
