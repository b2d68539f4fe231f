// SPDX-License-Identifier: BSD-3-Clause
#include "lib/poll/borrowed/borrowed_queue.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "lib/poll/borrowed/grace.hpp"
#include "lib/poll/borrowed/roster.hpp"

namespace tutti {
namespace {

using attachment = borrowed_queue::attachment;

/// The queue may have been detached, and its port set up anew, while this thread slept in it.
template <class Question>
auto ask(const attachment& of, Question question) noexcept {
    const read_section section;
    return of.lasts() ? std::invoke(question, *of.ring)
                      : std::invoke_result_t<Question, pollable&>{};
}

template <class Question>
auto ask_reporting(const attachments& queues, Question question) noexcept {
    const auto found = std::ranges::find(queues, merged_queues::reporting, &attachment::queue);
    return found != queues.end() ? ask(*found, question)
                                 : std::invoke_result_t<Question, pollable&>{};
}

}  // namespace

void require_valid(poll_options options) {
    options.threads = 1;
    if (options.target.count() > 0) {
        // Any positive target is valid. The poller that has to meet it says if it cannot.
        options.target =
            std::max<std::chrono::nanoseconds>(options.target, std::chrono::seconds{1});
    }
    merged_queues none{{}};
    const poller trial{options, {&none}};
}

void borrowed_queue::attach(std::shared_ptr<pollable> ring, const poll_options& options,
                            std::uint16_t port) {
    detach();
    roster& all = roster::get();
    const std::lock_guard held{all.mutex};
    latest_ = {this, epoch_.load(ring::relaxed) + 1, std::move(ring), options, port};
    epoch_.store(latest_.epoch, ring::seq_cst);
    all.changed();
}

void borrowed_queue::detach() noexcept {
    if (attached()) {
        epoch_.fetch_add(1, ring::seq_cst);
        read_section::wait_for_readers();
        roster::changed();
    }
}

merged_queues::merged_queues(attachments queues) : queues_{std::move(queues)} {
    for (const attachment& each : queues_) {
        slots_ = std::min(slots_, each.ring->slots());
        peak_rate_ = std::max(peak_rate_, each.ring->peak_rate());
    }
}

bool merged_queues::intact() const noexcept {
    return std::ranges::all_of(queues_, &attachment::lasts);
}

std::uint32_t merged_queues::backlog() noexcept {
    return ask_reporting(queues_, &pollable::backlog);
}

bool merged_queues::has_more() const noexcept {
    return ask_reporting(queues_, &pollable::has_more);
}

stall merged_queues::stalled() const noexcept {
    return ask_reporting(queues_, &pollable::stalled);
}

std::uint64_t merged_queues::overflowed() const noexcept {
    std::uint64_t sum = 0;
    for (const attachment& each : queues_) {
        if (&each == &*std::ranges::find(queues_, each.port, &attachment::port)) {
            sum += ask(each, &pollable::overflowed);
        }
    }
    return sum;
}

}  // namespace tutti
