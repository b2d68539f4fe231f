// SPDX-License-Identifier: BSD-3-Clause
// What tutti-run preloads into a program that has DPDK linked in. It links no DPDK itself, and so
// binds to the program's. No call of the program's can be interposed, and DPDK has no event for a
// port's start. So a thread watches rte_eth_fp_ops, and gives each queue that appears a callback.
//
// That thread cannot know when a port is about to close, and never calls a PMD. A port is sure to
// be running only while the program polls it, so a queue is described from inside its callback.
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <deque>
#include <mutex>
#include <thread>

#include <rte_ethdev.h>
#include <rte_version.h>

#include "apps/run/settings.hpp"
#include "lib/base/clock.hpp"
#include "lib/base/deferred_log.hpp"
#include "lib/base/signals.hpp"
#include "lib/poll/borrowed/polled_ring.hpp"

namespace tutti::preload {
namespace {

constexpr std::int64_t period_ns = 100'000'000;

sem_t news;

struct scouted_queue {
    using shape = std::pair<std::uint32_t, eth_rx_burst_t>;  // Its slots and its PMD.

    /// The thread that polls the queue calls it now and then, since a port may be set up again
    /// between two of the scout's looks.
    void describe(std::uint16_t port, std::uint16_t id) noexcept try {
        due.store(false, ring::relaxed);
        const shape now{ethdev_slots(port, id), rte_eth_fp_ops[port].rx_pkt_burst};
        if (std::exchange(seen, now) != now || !paced.attached()) {
            delete described.exchange(new polled_ring{port, id, callback, {.closes_seen = false}},
                                      ring::acq_rel);
            sem_post(&news);
        }
    } catch (const std::exception&) {
        seen = {};  // It is tried again.
    }

    borrowed_queue paced;
    std::atomic<bool> due{
        false};  // The release in attach_queues() publishes `callback` to describe().
    std::atomic<polled_ring*> described{nullptr};  // Its exchanges pair with each other.
    const rte_eth_rxtx_callback* callback = nullptr;
    shape seen;
};

std::uint16_t after_burst(std::uint16_t port, std::uint16_t id, rte_mbuf** packets,
                          std::uint16_t received, std::uint16_t room, void* given) noexcept {
    auto& queue = *static_cast<scouted_queue*>(given);
    if (received == 0 && queue.due.load(ring::acquire)) [[unlikely]] {
        queue.describe(port, id);
    }
    return note_poll(queue.paced, received, {packets, room});
}

class scout {
public:
    explicit scout(const poll_options& options) : options_{options} {}

    void start() {
        const signals_blocked inherited;
        std::thread{&scout::serve, this}.detach();
    }

    /// A fork before any port has run is the program turning into a daemon, so the child needs a
    /// scout.
    [[nodiscard]] bool has_seen_a_port() const noexcept { return registered_.load(ring::relaxed); }

private:
    struct scouted_port {
        std::deque<scouted_queue> queues;  // DPDK keeps their callbacks for good.
        bool released = false;             // Since it was last seen stopped.
    };

    [[noreturn]] void serve() noexcept {
        pthread_setname_np(pthread_self(), "tutti-scout");
        for (;;) {
            for (std::uint16_t port = 0; port < RTE_MAX_ETHPORTS; ++port) {
                try {
                    is_running(port) ? attach_queues(port) : detach_queues(port);
                } catch (const std::exception& error) {
                    log::warning(error.what());
                }
            }
            const timespec until = to_timespec(now_ns() + period_ns);
            sem_clockwait(&news, CLOCK_MONOTONIC, &until);
        }
    }

    void attach_queues(std::uint16_t port) {
        if (!registered_.exchange(true, ring::relaxed)) {
            rte_eth_dev_callback_register(RTE_ETH_ALL, RTE_ETH_EVENT_DESTROY, before_release, this);
        }
        add_callbacks(port);
        for (scouted_queue& queue : ports_[port].queues) {
            if (polled_ring* ring = queue.described.exchange(nullptr, ring::acq_rel)) {
                queue.paced.attach(std::shared_ptr<polled_ring>{ring}, options_, port);
            } else {
                queue.due.store(true, ring::release);
            }
        }
    }

    /// DPDK refuses a callback for the first queue that the port does not have.
    void add_callbacks(std::uint16_t port) {
        const std::lock_guard held{releasing_};
        if (std::exchange(ports_[port].released, false) || !is_running(port)) {
            return;
        }
        for (auto& queues = ports_[port].queues;;) {
            const std::uint16_t id = queues.size();
            scouted_queue& added = queues.emplace_back();
            added.callback = rte_eth_add_first_rx_callback(port, id, after_burst, &added);
            if (added.callback == nullptr) {
                queues.pop_back();
                break;
            }
        }
        watch_sends(port);
    }

    void detach_queues(std::uint16_t port) noexcept {
        for (scouted_queue& queue : ports_[port].queues) {
            queue.paced.detach();
            delete queue.described.exchange(nullptr, ring::acq_rel);
        }
    }

    /// DPDK calls it before it frees what add_callbacks() reads, and before it closes its log.
    static int before_release(std::uint16_t port, rte_eth_event_type, void* self, void*) {
        log::deferred::get().flush();
        const std::lock_guard held{static_cast<scout*>(self)->releasing_};
        static_cast<scout*>(self)->ports_[port].released = true;
        return 0;
    }

    const poll_options options_;
    std::atomic<bool> registered_{false};  // Relaxed: it publishes nothing.
    std::mutex releasing_;                 // For `released`.
    std::array<scouted_port, RTE_MAX_ETHPORTS> ports_;
};

/// DPDK begins a new ABI each November.
constexpr unsigned abi_of(unsigned year, unsigned month) noexcept {
    return year + (month >= 11 ? 1 : 0);
}

/// Before main(), so it can still refuse the program as tutti-run would have.
[[gnu::constructor]] void begin() {
    if (abi_of(rte_version_year(), rte_version_month()) != abi_of(RTE_VER_YEAR, RTE_VER_MONTH)) {
        std::fprintf(
            stderr,
            "tutti-run: the program has %s, another ABI than that of Tutti's DPDK %d.%02d; "
            "build Tutti against that DPDK\n",
            rte_version(), RTE_VER_YEAR, RTE_VER_MONTH);
        _exit(2);
    }
    const settings wanted = take_settings();
    if (wanted.poll.policy != poll_policy::busy) {
        static auto* const only = new scout{wanted.poll};  // Never destroyed.
        sem_init(&news, 0, 0);
        only->start();
        pthread_atfork(nullptr, nullptr, [] { only->has_seen_a_port() ? void() : only->start(); });
    }
}

}  // namespace
}  // namespace tutti::preload
