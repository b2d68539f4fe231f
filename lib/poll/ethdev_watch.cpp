// SPDX-License-Identifier: BSD-3-Clause
#include <tutti/ethdev_watch.hpp>

#include "lib/base/rx_interrupt.hpp"

namespace tutti {

ethdev_watch::ethdev_watch(std::uint16_t port, std::uint16_t queue) : port_{port}, queue_{queue} {
    require_queue(port, queue, true, "watching");
    slots_ = ethdev_slots(port, queue);
    peak_rate_ = ethdev_peak_rate(port);
    may_count_ = ethdev_may_count(port);
    interrupt_ = std::make_shared<rx_interrupt>(port, queue);
    interrupt_->discover();
    if (interrupt_->needs_a_look() && ethdev_look(port, queue, may_count_) < 0) {
        interrupt_->forget();
    }
}

std::uint32_t ethdev_watch::backlog() noexcept {
    return may_count_ ? ethdev_backlog(port_, queue_) : 0;
}

std::uint64_t ethdev_watch::overflowed() const noexcept {
    return ethdev_losses(port_);
}

int ethdev_watch::descriptor() const noexcept {
    return interrupt_->descriptor();
}

bool ethdev_watch::arm() noexcept {
    return interrupt_->arm([this] { return ethdev_look(port_, queue_, may_count_) == 0; });
}

void ethdev_watch::disarm() noexcept {
    interrupt_->disarm();
}

}  // namespace tutti
