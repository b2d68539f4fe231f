// SPDX-License-Identifier: BSD-3-Clause
// A pipeline on DPDK's software event device, in the manner of its eventdev_pipeline example.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include <rte_mbuf.h>

#include "bench/event_device.hpp"
#include "bench/race.hpp"
#include "lib/ring/try_lock.hpp"

namespace tutti::bench {

struct pipeline_options {
    /// An ordered stage is followed by one that sends. A parallel one frees its own packets.
    bool ordered = true;

    /// Whether either thread may receive, schedule and send, or only the first.
    bool takes_turns = false;
    unsigned burst = 32;  ///< Of a worker.
};

/// Both threads work, so no core is set aside.
class event_pipeline {
public:
    explicit event_pipeline(const pipeline_options& options)
        : options_{options},
          device_{"event_sw0",
                  options.ordered ? std::uint8_t{RTE_SCHED_TYPE_ORDERED}
                                  : std::uint8_t{RTE_SCHED_TYPE_PARALLEL},
                  {.injects = true, .collects = options.ordered}} {}

    [[nodiscard]] bool started() const noexcept { return device_.started; }

    /// Runs one of the two threads, and returns how many packets it worked on. `receive(room)` and
    /// `send(packets)` are called by one thread at a time, and `work(packets)` by both.
    std::int64_t run(unsigned thread, auto receive, auto work, auto send) {
        std::int64_t done = 0;
        for (burst own; running();) {
            if ((thread == 0 || options_.takes_turns) && serving_.take()) {
                serve(own, receive, send);
                serving_.give();
            }
            const std::span packets = own.dequeue(thread, options_.burst);
            work(packets);
            options_.ordered ? own.forward(thread, packets.size())
                             : rte_pktmbuf_free_bulk(packets.data(), packets.size());
            done += std::ssize(packets);
        }
        return done;
    }

private:
    struct burst {
        std::span<rte_mbuf*> dequeue(std::uint8_t port, unsigned most) {
            const unsigned count = rte_event_dequeue_burst(0, port, events.data(), most, 0);
            std::ranges::transform(std::span{events}.first(count), packets.begin(),
                                   [](const rte_event& each) { return each.mbuf; });
            return std::span{packets}.first(count);
        }

        void forward(std::uint8_t port, unsigned count) {
            for (rte_event& each : std::span{events}.first(count)) {
                each.queue_id = event_device::last_queue;
                each.sched_type = RTE_SCHED_TYPE_ATOMIC;
                each.op = RTE_EVENT_OP_FORWARD;
            }
            for (unsigned sent = 0; sent < count && running();) {
                sent += rte_event_enqueue_forward_burst(0, port, &events[sent], count - sent);
            }
        }

        std::array<rte_event, most_events> events;
        std::array<rte_mbuf*, most_events> packets;
    };

    /// It moves more than one worker's burst, so that the other has work until the next time.
    void serve(burst& own, auto& receive, auto& send) {
        for (int turn = 0; turn < 3; ++turn) {
            if (unsent_.empty()) {
                const std::span packets = receive(std::span{own.packets}.first(options_.burst));
                unsent_ = std::span{fresh_}.first(packets.size());
                for (std::size_t i = 0; i < packets.size(); ++i) {
                    unsent_[i].sched_type =
                        options_.ordered ? RTE_SCHED_TYPE_ORDERED : RTE_SCHED_TYPE_PARALLEL;
                    unsent_[i].mbuf = packets[i];
                }
            }
            unsent_ = unsent_.subspan(rte_event_enqueue_new_burst(0, event_device::first_port,
                                                                  unsent_.data(), unsent_.size()));
            rte_service_run_iter_on_app_lcore(*device_.scheduler, 0);
            if (options_.ordered) {
                send(own.dequeue(event_device::last_port, options_.burst));
            }
        }
    }

    const pipeline_options options_;
    const event_device device_;
    alignas(ring::cache_line) ring::try_lock<> serving_;
    alignas(ring::cache_line) std::array<rte_event, most_events> fresh_{};
    std::span<rte_event> unsent_;
};

}  // namespace tutti::bench
