// SPDX-License-Identifier: BSD-3-Clause
// Nobody can know when the last thread has left an RX callback that was removed: DPDK reads it
// before the call, and again afterwards. So a queue's callback is added once and stays for good, as
// DPDK lets it even through a close. While the queue is detached it does nothing.
#include "lib/poll/borrowed/attach.hpp"

#include <array>
#include <mutex>
#include <string>

#include <tutti/attach.hpp>
#include <tutti/error.hpp>

#include "lib/base/deferred_log.hpp"
#include "lib/base/ethdev_queue.hpp"
#include "lib/poll/borrowed/loop.hpp"
#include "lib/poll/option_checks.hpp"
#include "lib/ring/published_list.hpp"

namespace tutti {
namespace {

/// A queue that has our callback.
struct hook {
    std::uint16_t id;
    borrowed_queue* queue;
    const rte_eth_rxtx_callback* callback;
};

std::array<ring::published_list<hook>, RTE_MAX_ETHPORTS> hooks;  // By port. They only grow.
std::recursive_mutex attaching;

std::uint16_t after_burst(std::uint16_t, std::uint16_t, rte_mbuf** packets, std::uint16_t received,
                          std::uint16_t room, void* queue) noexcept {
    return note_poll(*static_cast<borrowed_queue*>(queue), received, {packets, room});
}

std::string name_of(std::uint16_t port, std::uint16_t queue) {
    return "RX queue " + std::to_string(queue) + " of port " + std::to_string(port);
}

hook find(std::uint16_t port, std::uint16_t queue) noexcept {
    hook found{};
    if (port < hooks.size()) {
        hooks[port].for_each([&](const hook& each) { found = each.id == queue ? each : found; });
    }
    return found;
}

bool is_attached(std::uint16_t port, std::uint16_t queue) noexcept {
    const borrowed_queue* found = find(port, queue).queue;
    return found != nullptr && found->attached();
}

hook hooked(std::uint16_t port, std::uint16_t queue) {
    if (const hook found = find(port, queue); found.queue != nullptr) {
        return found;
    }
    auto made = std::make_unique<borrowed_queue>();
    auto entry = std::make_unique<ring::published_list<hook>::entry>();
    // First in line, so that a callback which filters cannot make a busy queue look idle.
    const auto* callback = rte_eth_add_first_rx_callback(port, queue, after_burst, made.get());
    if (callback == nullptr) {
        throw device_error(name_of(port, queue) + " takes no RX callback (" +
                           rte_strerror(rte_errno) + "); call a pacer from the loop instead");
    }
    const hook added = entry->value = {queue, made.release(), callback};
    hooks[port].push_front(*entry.release());
    return added;
}

}  // namespace

void attach_queue(std::uint16_t port, std::uint16_t queue, const poll_options& options,
                  const queue_terms& terms) {
    require_queue(port, queue, true, "watching");
    const std::lock_guard held{attaching};
    const hook ours = hooked(port, queue);
    ours.queue->attach(std::make_shared<polled_ring>(port, queue, ours.callback, terms), options,
                       port);
}

bool detach_queue(std::uint16_t port, std::uint16_t queue) noexcept {
    const bool was_attached = is_attached(port, queue);
    if (was_attached) {
        find(port, queue).queue->detach();
    }
    return was_attached;
}

void detach_port(std::uint16_t port) noexcept {
    hooks[port].for_each([](const hook& each) { each.queue->detach(); });
}

void attach_poller(std::uint16_t port, std::uint16_t queue, const poll_options& options) {
    poll_options alone = options;
    alone.threads = 1;  // The roster counts the threads.
    poll::checked(alone, 1);
    const std::lock_guard held{attaching};
    if (is_attached(port, queue)) {
        throw config_error(name_of(port, queue) + " has a poller already; detach that one first");
    }
    attach_queue(port, queue, options, {});
    std::uint16_t each = 0;
    RTE_ETH_FOREACH_DEV(each) {
        watch_sends(each);
    }
}

void detach_poller(std::uint16_t port, std::uint16_t queue) {
    const std::lock_guard held{attaching};
    if (!detach_queue(port, queue)) {
        throw config_error(name_of(port, queue) + " has no poller to detach; attach one first");
    }
    log::deferred::get().flush();
}

}  // namespace tutti
