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
                      : std::invoke_result_t<Question, borrowed_ring&>{};
}

template <class Question>
auto ask_reporting(const attachments& queues, Question question) noexcept {
    const auto found = std::ranges::find(queues, merged_queues::reporting, &attachment::queue);
    return found != queues.end() ? ask(*found, question)
                                 : std::invoke_result_t<Question, borrowed_ring&>{};
}

/// None if any has been detached. Ask inside a read_section.
std::vector<pollable*> rings_of(const merged_queues& queues) {
    std::vector<pollable*> rings;
    for (const attachment& each : queues.members()) {
        rings.push_back(each.ring.get());
    }
    return queues.intact() ? rings : std::vector<pollable*>{};
}

}  // namespace

void borrowed_queue::attach(std::shared_ptr<borrowed_ring> ring, const poll_options& options,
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

bool merged_queues::has(const borrowed_queue& queue) const noexcept {
    return std::ranges::find(queues_, &queue, &attachment::queue) != queues_.end();
}

bool merged_queues::are_visible() const noexcept {
    const visibility least = queues_.size() == 1 ? visibility::in_its_call : visibility::always;
    return std::ranges::all_of(
        queues_, [&](const attachment& each) { return each.ring->visible() >= least; });
}

sighting merged_queues::look(std::span<rte_mbuf*> room) const noexcept {
    for (const attachment& each : queues_) {
        if (const sighting seen = ask(each, [&](borrowed_ring& ring) { return ring.look(room); });
            seen.waits) {
            return seen;
        }
    }
    return {};
}

int merged_queues::descriptor() const noexcept {
    return source_ != nullptr ? source_->descriptor() : -1;
}

bool merged_queues::arm() noexcept {
    return source_->arm();
}

void merged_queues::disarm() noexcept {
    source_->disarm();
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
            sum += begun_.load(ring::relaxed) ? ask(each, &pollable::overflowed)
                                              : ask(each, &borrowed_ring::overflowed_so_far);
        }
    }
    return sum;
}

queue_interrupts::queue_interrupts(const merged_queues& queues)
    : queues_{queues}, all_{rings_of(queues)} {}

bool queue_interrupts::arm() noexcept {
    const read_section section;
    return queues_.intact() && all_.arm();
}

/// An interrupt that is left enabled costs a needless wake-up at most.
void queue_interrupts::disarm() noexcept {
    const read_section section;
    if (queues_.intact()) {
        all_.disarm();
    }
}

}  // namespace tutti
