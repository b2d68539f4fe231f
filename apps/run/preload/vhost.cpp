// SPDX-License-Identifier: BSD-3-Clause
// vhost-user devices that a program polls through DPDK's vhost library, as Open vSwitch does. They
// are no ethdev queues, but a loop's sleep must wait for them and fit their rings all the same.
#include <rte_config.h>

#ifdef RTE_LIB_VHOST
#include <array>
#include <atomic>
#include <climits>
#include <map>
#include <mutex>
#include <string>

#include <rte_vhost.h>

#include "apps/run/preload/interpose.hpp"
#include "apps/run/preload/process.hpp"

namespace tutti::preload {
namespace {

// The library's own limits, which its header does not give.
constexpr unsigned max_devices = 1024;
constexpr unsigned max_queue_pairs = 128;

constexpr std::uint32_t usual_slots = 256;

class guest_ring final : public borrowed_ring {
public:
    explicit guest_ring(std::uint32_t slots) noexcept : slots_{slots} {}

    std::uint32_t slots() const noexcept override { return slots_; }
    std::uint32_t backlog() noexcept override { return 0; }  // A count could race a disconnect.

private:
    const std::uint32_t slots_;
};

using device_queues = std::array<borrowed_queue, max_queue_pairs>;

// By the library's number for a device. The release in attach() pairs with queue_of().
std::array<std::atomic<device_queues*>, max_devices> devices;

/// Null for a device of the vhost PMD, whose polls are seen as those of its port.
borrowed_queue* queue_of(unsigned device, unsigned pair) noexcept {
    device_queues* found = device < max_devices ? devices[device].load(ring::acquire) : nullptr;
    return found != nullptr && pair < max_queue_pairs ? &(*found)[pair] : nullptr;
}

/// All its queues, since the guest may enable more of them later.
int attach(unsigned device) {
    if (device >= max_devices) {
        return 0;
    }
    if (devices[device].load(ring::relaxed) == nullptr) {
        devices[device].store(new device_queues, ring::release);
    }
    rte_vhost_vring sent{};  // A guest sends on the odd rings.
    const bool known = rte_vhost_get_vhost_vring(device, 1, &sent) == 0 && sent.size > 0;
    const auto ring = std::make_shared<guest_ring>(known ? sent.size : usual_slots);
    for (borrowed_queue& queue : *devices[device].load(ring::relaxed)) {
        queue.attach(ring, wanted().poll, RTE_MAX_ETHPORTS);
    }
    return 0;
}

/// The program's callbacks for one socket, and the copy that the library has in their place.
struct socket_callbacks {
    const rte_vhost_device_ops* program;
    rte_vhost_device_ops ours;
};

std::mutex sockets_mutex;

std::map<std::string, socket_callbacks>& sockets() {
    static auto* const instance = new std::map<std::string, socket_callbacks>;  // Never destroyed.
    return *instance;
}

/// A device goes by the path of its socket.
rte_vhost_device_ops callbacks_of(int device) {
    std::array<char, PATH_MAX> path{};
    rte_vhost_get_ifname(device, path.data(), path.size());
    const std::lock_guard held{sockets_mutex};
    const auto found = sockets().find(path.data());
    return found != sockets().end() ? *found->second.program : rte_vhost_device_ops{};
}

int new_device(int device) {
    guarded([&] { return attach(device); });
    const auto next = callbacks_of(device).new_device;
    return next != nullptr ? next(device) : 0;
}

void destroy_device(int device) {
    if (const auto next = callbacks_of(device).destroy_device) {
        next(device);
    }
    for (unsigned pair = 0; borrowed_queue* queue = queue_of(device, pair); ++pair) {
        queue->detach();
    }
}

}  // namespace

INTERPOSED int rte_vhost_driver_callback_register(const char* path,
                                                  const rte_vhost_device_ops* const callbacks) {
    if (inside_dpdk::active() || path == nullptr || callbacks == nullptr ||
        wanted().poll.policy == poll_policy::busy) {
        return REAL(rte_vhost_driver_callback_register, path, callbacks);
    }
    return guarded([&] {
        std::unique_lock held{sockets_mutex};
        socket_callbacks& own = sockets()[path] = {callbacks, *callbacks};
        own.ours.new_device = new_device;
        own.ours.destroy_device = destroy_device;
        held.unlock();
        return REAL(rte_vhost_driver_callback_register, path, &own.ours);
    });
}

INTERPOSED std::uint16_t rte_vhost_dequeue_burst(int device, std::uint16_t ring, rte_mempool* pool,
                                                 rte_mbuf** packets, std::uint16_t room) {
    const std::uint16_t received =
        DPDK_OWN(rte_vhost_dequeue_burst)(device, ring, pool, packets, room);
    if (borrowed_queue* queue = queue_of(device, ring / 2)) {
        note_poll(*queue, received, {packets, room});
    }
    return received;
}

INTERPOSED std::uint16_t rte_vhost_enqueue_burst(int device, std::uint16_t ring, rte_mbuf** packets,
                                                 std::uint16_t count) {
    if (const borrowed_queue* queue = queue_of(device, 0); queue != nullptr && queue->attached()) {
        note_send(count);
    }
    return DPDK_OWN(rte_vhost_enqueue_burst)(device, ring, packets, count);
}

}  // namespace tutti::preload
#endif
