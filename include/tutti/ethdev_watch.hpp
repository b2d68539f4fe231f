// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <cstdint>
#include <memory>

#include <tutti/export.h>
#include <tutti/pollable.hpp>

namespace tutti {

class rx_interrupt;

/// Lets a poller pace a plain ethdev queue, from which the application itself receives with
/// rte_eth_rx_burst(). A poller hands it to one thread at a time, from next() to pace().
class TUTTI_API ethdev_watch final : public pollable {
public:
    /// The port must have started, and must not stop while this lives. If it was configured with
    /// `intr_conf.rxq`, an idle poller blocks on the queue's interrupt. Throws config_error.
    ethdev_watch(std::uint16_t port, std::uint16_t queue);

    [[nodiscard]] std::uint32_t slots() const noexcept override { return slots_; }
    [[nodiscard]] double peak_rate() const noexcept override { return peak_rate_; }
    [[nodiscard]] std::uint32_t backlog() noexcept override;
    [[nodiscard]] bool concurrent() const noexcept override { return false; }
    [[nodiscard]] std::uint64_t overflowed() const noexcept override;  ///< Of the whole port.
    [[nodiscard]] int descriptor() const noexcept override;
    [[nodiscard]] bool arm() noexcept override;
    void disarm() noexcept override;

private:
    std::uint16_t port_;
    std::uint16_t queue_;
    bool may_count_ = false;
    std::uint32_t slots_ = 0;
    double peak_rate_ = 0;
    std::shared_ptr<rx_interrupt> interrupt_;
};

}  // namespace tutti
