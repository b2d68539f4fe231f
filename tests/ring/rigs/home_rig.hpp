// SPDX-License-Identifier: BSD-3-Clause
// The real schedule on several NIC queues, by a clock that the device moves. In each microsecond
// every thread that is awake makes one claim, or finds that there is none to make.
#pragma once

#include <deque>

#include "model/schedule/schedule.hpp"
#include "tests/ring/rigs/receive_rig.hpp"

namespace tutti::test {

/// No ring may fill, even while a worker is frozen. `Sync` is the schedule's, and `QueueSync` the
/// queues'. All the rig's own atomics are relaxed, so that they lend the protocols no ordering.
template <class Sync, class QueueSync = Sync>
class home_rig {
public:
    static constexpr std::uint32_t slots = 1024;
    static constexpr std::uint32_t packets = 3 * slots;  ///< On queue 0. The rest share half that.

    home_rig(unsigned workers, unsigned queues, model::sleep_rule rule)
        : crew_{{.rule = rule, .threads = workers, .queues = queues, .slots = slots}} {
        for (unsigned queue = 0; queue < queues; ++queue) {
            const std::uint32_t count = queue == 0 ? packets : packets / 2 / queues;
            queues_.emplace_back(shape{.slots = slots, .burst = 7, .packets = count});
            offered_ += count;
        }
        for (unsigned index = 0; index < workers; ++index) {
            workers_.emplace_back(crew_, index, now());
        }
    }

    bool step(unsigned thread) noexcept { return thread == device_thread ? tick() : work(thread); }
    [[nodiscard]] bool finished(unsigned /*thread*/) const noexcept {
        return delivered() == offered_;
    }

    [[nodiscard]] std::uint32_t delivered() const noexcept {
        std::uint32_t sum = 0;
        for (const auto& queue : queues_) {
            sum += queue.delivered();
        }
        return sum;
    }

    [[nodiscard]] std::uint32_t offered() const noexcept { return offered_; }
    void verify() const noexcept { std::ranges::for_each(queues_, &nic_queue::verify); }

    /// The clock no longer waits for that worker, and it gets no more turns.
    void freeze(unsigned thread) noexcept {
        workers_[thread - 1].frozen.store(true, ring::relaxed);
    }

    /// Whether it owned queue 0 when it last polled that.
    [[nodiscard]] bool owns_first_queue(unsigned thread) const noexcept {
        return workers_[thread - 1].owns_first;
    }

    // The schedule's host, with devices that cannot count.
    [[nodiscard]] std::int64_t now() const noexcept { return now_.load(ring::relaxed); }
    static model::queue_depth depth(unsigned /*queue*/) noexcept { return {}; }
    static bool has_more(unsigned /*queue*/) noexcept { return false; }
    static bool can_block() noexcept { return false; }
    void wake(unsigned index) noexcept { workers_[index].roused.store(true, ring::relaxed); }

private:
    using nic_queue = receive_rig<QueueSync, read_claimer<QueueSync>>;

    struct worker {
        worker(model::crew<Sync>& all, unsigned index, std::int64_t now) : turns{all, index, now} {}

        model::schedule<Sync> turns;
        std::int64_t deadline = 0;  // While it sleeps.
        bool owns_first = false;
        std::atomic<std::int64_t> done_until{0};
        std::atomic<bool> roused{false};
        std::atomic<bool> frozen{false};
    };

    /// Queue 0 gets a packet a microsecond, in bursts.
    bool tick() noexcept {
        if (std::ranges::any_of(workers_, [&](const worker& each) { return is_due(each); })) {
            return false;
        }
        constexpr unsigned burst = 32;
        const std::uint32_t tick = ticks_++;
        for (unsigned count = 0; tick % burst == 0 && count < burst; ++count) {
            offer(queues_[0]);
        }
        if (queues_.size() > 1 && tick % 2 == 0) {
            offer(queues_[1 + tick / 2 % (queues_.size() - 1)]);
        }
        Sync::require(tick < 4 * packets, "a queue was left with no owner");
        now_.fetch_add(1'000, ring::relaxed);
        return tick < 4 * packets;
    }

    static void offer(nic_queue& queue) noexcept {
        Sync::require(queue.finished(device_thread) || queue.step(device_thread), "a ring filled");
    }

    [[nodiscard]] bool is_due(const worker& self) const noexcept {
        return !self.frozen.load(ring::relaxed) &&
               (self.done_until.load(ring::relaxed) <= now() || self.roused.load(ring::relaxed));
    }

    bool work(unsigned thread) noexcept {
        worker& self = workers_[thread - 1];
        if (!is_due(self)) {
            return false;
        }
        const bool roused = self.roused.exchange(false, ring::relaxed);
        if (const std::int64_t deadline = std::exchange(self.deadline, 0)) {
            self.turns.woke(*this, roused ? model::roused : deadline);
        }
        model::step next = self.turns.next(*this);
        for (; next.what == model::step::kind::poll && !poll(thread, next);) {
            next = self.turns.next(*this);
        }
        self.deadline = next.until;
        self.done_until.store(std::max(next.until, now() + 1), ring::relaxed);
        return true;
    }

    bool poll(unsigned thread, const model::step& chosen) noexcept {
        worker& self = workers_[thread - 1];
        self.owns_first = chosen.queue == 0 ? !chosen.helps : self.owns_first;
        std::uint32_t won = 0;
        queues_[chosen.queue].step(thread, {}, [&](ticket claim, auto) { won = claim.span; });
        self.turns.polled(*this, {won, 1});  // Only an empty claim shows the queue to be empty.
        return won > 0;
    }

    std::atomic<std::int64_t> now_{1'000'000'000};
    std::uint32_t ticks_ = 0;
    std::uint32_t offered_ = 0;
    model::crew<Sync> crew_;
    std::deque<nic_queue> queues_;
    std::deque<worker> workers_;
};

}  // namespace tutti::test
