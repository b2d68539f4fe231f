// SPDX-License-Identifier: BSD-3-Clause
// What ends a borrowed loop's block, when a packet arrives on any of its queues.
#pragma once

#include <sys/epoll.h>

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include <tutti/pollable.hpp>

#include "lib/base/unique_fd.hpp"

namespace tutti {

/// The calls are those of a pollable.
class wakeup_source {
public:
    virtual ~wakeup_source() = default;

    [[nodiscard]] virtual int descriptor() const noexcept = 0;
    [[nodiscard]] virtual bool arm() noexcept = 0;
    virtual void disarm() noexcept = 0;
};

/// The RX interrupts of several queues. It has no descriptor unless every queue has one.
class interrupt_set final : public wakeup_source {
public:
    explicit interrupt_set(std::vector<pollable*> queues) : queues_{std::move(queues)} {
        const auto lacks_one = [](const pollable* queue) { return queue->descriptor() < 0; };
        if (queues_.empty() || std::ranges::any_of(queues_, lacks_one)) {
            return;
        }
        if (queues_.size() == 1) {
            descriptor_ = queues_.front()->descriptor();
            return;
        }
        any_ = unique_fd{epoll_create1(EPOLL_CLOEXEC)};
        const auto added = [&](const pollable* queue) {
            epoll_event readable{.events = EPOLLIN};
            return epoll_ctl(any_.get(), EPOLL_CTL_ADD, queue->descriptor(), &readable) == 0;
        };
        descriptor_ = std::ranges::all_of(queues_, added) ? any_.get() : -1;
    }

    int descriptor() const noexcept override { return descriptor_; }

    bool arm() noexcept override {
        const auto refused = std::ranges::find_if_not(queues_, &pollable::arm);
        if (refused != queues_.end()) {
            std::ranges::for_each(queues_.begin(), refused, &pollable::disarm);
        }
        return refused == queues_.end();
    }

    void disarm() noexcept override { std::ranges::for_each(queues_, &pollable::disarm); }

private:
    std::vector<pollable*> queues_;
    unique_fd any_;
    int descriptor_ = -1;
};

}  // namespace tutti
