// SPDX-License-Identifier: BSD-3-Clause
// When a loop that is not ours may sleep, judging only by the polls that it makes.
//
// A round ends when each of the loop's queues has come back empty, with no packet in between. The
// first round after traffic ends without a sleep: the loop gets to flush what it has buffered.
//
// Nobody says which queues the loop has, and they can change, so they are learnt from its polls.
// Time is counted in empty polls, since any amount of traffic on one queue says nothing of another.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace tutti {

/// `Queue` identifies a queue: it can be copied, and compared for equality.
template <class Queue>
class rounds {
public:
    /// A round does not wait for a queue that has been left out of this many polls. That is well
    /// above the weights of any loop that favours a queue, and still only microseconds of spinning.
    static constexpr std::uint64_t longest_gap = 256;

    /// A queue that is left out of this many polls is forgotten. Even a loop that sleeps gets there
    /// in under a second.
    static constexpr std::uint64_t memory = 1U << 17U;

    /// Notes a poll, and returns whether the loop may sleep now. A new queue may allocate.
    bool note(const Queue& queue, std::size_t received) {
        find(queue);
        now_ += received == 0 ? 1 : 0;
        known_[cursor_].polled = now_;
        if (received > 0) {
            began_ = now_;
            flushed_ = false;
            return false;
        }
        if (!round_ended()) {
            return false;
        }
        began_ = now_;
        if (known_.size() > 1) {
            forget_old();
        }
        return std::exchange(flushed_, true);
    }

    /// Drops at once the queues for which `gone` holds.
    template <class Predicate>
    void forget_if(Predicate gone) {
        changed_ |= std::erase_if(known_, [&](const entry& e) { return gone(e.queue); }) > 0;
    }

    /// Whether queues() has changed since the last call.
    bool take_change() noexcept { return std::exchange(changed_, false); }

    [[nodiscard]] std::size_t size() const noexcept { return known_.size(); }

    std::vector<Queue> queues() const {
        std::vector<Queue> all(known_.size());
        std::ranges::transform(known_, all.begin(), &entry::queue);
        return all;
    }

private:
    struct entry {
        Queue queue;
        std::uint64_t polled = 0;
    };

    std::uint64_t age(const entry& e) const noexcept { return now_ - e.polled; }
    std::size_t after(std::size_t at) const noexcept { return at + 1 < known_.size() ? at + 1 : 0; }

    // Loops go round in order, so both of these searches mostly end at their first step.
    void find(const Queue& queue) {
        for (std::size_t left = known_.size(); left > 0; --left) {
            cursor_ = after(cursor_);
            if (known_[cursor_].queue == queue) {
                return;
            }
        }
        learn(queue);
    }

    [[gnu::noinline]] void learn(const Queue& queue) {
        known_.push_back({queue});
        cursor_ = known_.size() - 1;
        changed_ = true;
        flushed_ = false;  // More may follow, so one more round passes before a sleep.
    }

    [[gnu::noinline]] void forget_old() {
        const auto forgotten = [&](const entry& e) { return age(e) > memory + known_.size(); };
        changed_ |= std::erase_if(known_, forgotten) > 0;
    }

    bool round_ended() const noexcept {
        for (std::size_t at = after(cursor_); at != cursor_; at = after(at)) {
            if (known_[at].polled <= began_ && age(known_[at]) <= longest_gap + known_.size()) {
                return false;
            }
        }
        return true;
    }

    std::vector<entry> known_;
    std::size_t cursor_ = 0;  // The queue that was polled last.
    std::uint64_t now_ = 0;
    std::uint64_t began_ = 0;  // When this round began.
    bool flushed_ = false;
    bool changed_ = false;
};

}  // namespace tutti
