// SPDX-License-Identifier: BSD-3-Clause
// What a poller tells its user through the log. Any of its threads may call these at any time, and
// each thing is said once.
#pragma once

#include <atomic>
#include <functional>
#include <string>

#include <tutti/pollable.hpp>

#include "lib/base/deferred_log.hpp"
#include "model/sleep/goal.hpp"

namespace tutti::poll {

class notices {
public:
    /// `loss` says why packets were lost, or nothing if none were. It may ask the devices.
    explicit notices(std::function<std::string()> loss) : loss_{std::move(loss)} { log_.add(job_); }

    ~notices() {
        log_.flush();
        log_.remove(job_);
    }

    /// A thread calls it as it ends. Any suspected loss is looked up now, since the program may
    /// close its ports once it has joined its threads.
    void settle() noexcept {
        if (suspected_.load(relaxed)) {
            log_.flush();
        }
    }

    /// Logs each change between spinning and sleeping.
    void spinning(bool spins, double target_ns) noexcept {
        if (spins_.load(relaxed) != spins && spins_.exchange(spins, relaxed) != spins) {
            log_.post(RTE_LOG_NOTICE, "the latency target of %gus is %s", target_ns / 1e3,
                      spins ? "below what sleeping can reach with this machine and traffic, so the "
                              "poller spins; raise the target to save CPU"
                            : "within reach again, so the poller sleeps");
        }
    }

    void stalled(stall::cause why) noexcept {
        if (why == stall::open_ticket) {
            once(open_ticket_,
                 "receiving has stopped, because a sequencer's window is full behind a ticket that "
                 "has not been submitted; submit every ticket, even with no packets");
        } else if (why == stall::empty_pool) {
            once(empty_pool_,
                 "receiving has stopped, because the queue's mbuf pool is empty; free or send the "
                 "packets that the program holds, or use a larger pool");
        } else if (why == stall::not_resumed) {
            once(not_resumed_,
                 "receiving has stopped, because a native queue's port was stopped; resume the "
                 "queue after each start of the port");
        }
    }

    /// The ring guard has been cutting the sleeps short.
    void guarded(const model::goal& aim) noexcept {
        if (!guarded_.load(relaxed) && !guarded_.exchange(true, relaxed)) {
            log_.post(RTE_LOG_NOTICE,
                      "sleeps are cut short so that a ring of %u slots cannot overflow; a larger "
                      "ring would save CPU, and so would stating a peak rate below %.3g Mpps",
                      aim.slots, (aim.peak_rate > 0 ? aim.peak_rate : aim.link_rate) / 1e6);
        }
    }

    /// A ring may have overflowed. The device is asked off the packet threads, since a PMD can take
    /// milliseconds to answer, and at most once a second.
    void suspect_loss(std::int64_t now_ns) noexcept {
        if (now_ns >= next_suspicion_ns_.load(relaxed) &&
            now_ns >= next_suspicion_ns_.exchange(now_ns + 1'000'000'000, relaxed)) {
            suspected_.store(true, relaxed);
            log_.nudge();
        }
    }

private:
    static constexpr auto relaxed = std::memory_order_relaxed;  // The flags publish nothing.

    void once(std::atomic<bool>& said, const char* text) noexcept {
        if (!said.exchange(true, relaxed)) {
            log_.post(RTE_LOG_WARNING, "%s", text);
        }
    }

    std::string look_for_loss() {
        std::string why = suspected_.load(relaxed) && !said_loss_ ? loss_() : "";
        said_loss_ = said_loss_ || !why.empty();
        suspected_.store(false, relaxed);
        return why;
    }

    const log::deferred::job job_ = [this] { return look_for_loss(); };
    std::atomic<bool> suspected_{false};
    const std::function<std::string()> loss_;
    bool said_loss_ = false;  // Under the log's lock.
    log::deferred& log_ = log::deferred::get();
    std::atomic<bool> spins_{false};
    std::atomic<bool> open_ticket_{false};
    std::atomic<bool> empty_pool_{false};
    std::atomic<bool> not_resumed_{false};
    std::atomic<bool> guarded_{false};
    std::atomic<std::int64_t> next_suspicion_ns_{0};
};

}  // namespace tutti::poll
