// SPDX-License-Identifier: BSD-3-Clause
// The C calls for devices.
#include <tutti/replay.hpp>

#include "lib/c/skin.hpp"

using namespace tutti;
using namespace tutti::c;

namespace {

std::uint16_t queue_count(std::uint32_t wanted, bool none) {
    if (wanted > UINT16_MAX) {
        throw config_error(std::to_string(wanted) + " queues are more than any device has; try 1");
    }
    return none ? 0 : std::max<std::uint16_t>(wanted, 1);
}

device_options options_of(const tutti_device_options& c, rte_mempool* pool) {
    require_known(c.flags, 2 * TUTTI_DEVICE_FAST_FREE - 1, "device");
    device_options options{.pool = pool,
                           .rx_queues = queue_count(c.rx_queues, c.flags & TUTTI_DEVICE_NO_RX),
                           .tx_queues = queue_count(c.tx_queues, c.flags & TUTTI_DEVICE_NO_TX),
                           .max_frame_bytes = c.max_frame_bytes,
                           .promiscuous = (c.flags & TUTTI_DEVICE_NOT_PROMISCUOUS) == 0,
                           .interrupts = (c.flags & TUTTI_DEVICE_INTERRUPTS) != 0,
                           .fast_free = (c.flags & TUTTI_DEVICE_FAST_FREE) != 0,
                           .symmetric_rss = (c.flags & TUTTI_DEVICE_SYMMETRIC_RSS) != 0};
    set_if_given(options.rx_slots, c.rx_slots);
    set_if_given(options.tx_slots, c.tx_slots);
    return options;
}

replay_options options_of(const tutti_replay_options& c, rte_mempool* pool) {
    replay_options options{.pool = pool,
                           .rate = c.rate,
                           .saturate = c.saturate != 0,
                           .duration = time_of(c.duration_ns),
                           .count = c.count};
    set_if_given(options.slots, c.slots);
    return options;
}

template <class Queue>
auto* queue_at(std::span<Queue> queues, unsigned index) noexcept {
    return handle(index < queues.size() ? &queues[index] : nullptr);
}

}  // namespace

int tutti_device_open(const char* name, rte_mempool* pool, const tutti_device_options* options,
                      tutti_device** out) {
    return create(out, [&] {
        return new device{given(name, "name"), options_of(read_options(options), pool)};
    });
}

int tutti_device_open_capture(const char* path, rte_mempool* pool,
                              const tutti_replay_options* options, tutti_device** out) {
    return create(out, [&] {
        const tutti_replay_options c = read_options(options);
        const capture_options capture{
            .path = given(path, "path"),
            .loops = c.loops == TUTTI_NO_LIMIT ? 0 : std::max<std::uint64_t>(c.loops, 1)};
        return new device{open_capture(capture, options_of(c, pool))};
    });
}

int tutti_device_open_synth(rte_mempool* pool, const tutti_replay_options* options,
                            tutti_device** out) {
    return create(
        out, [&] { return new device{open_synth({}, options_of(read_options(options), pool))}; });
}

void tutti_device_close(tutti_device* device) {
    delete object(device);
}

int tutti_device_start(tutti_device* device) {
    return guarded([&] { object(given(device, "device"))->start(); });
}

void tutti_device_stop(tutti_device* device) {
    object(device)->stop();
}

tutti_rx_queue* tutti_device_rx_queue(tutti_device* device, unsigned index) {
    return queue_at(object(device)->rx_queues(), index);
}

tutti_tx_queue* tutti_device_tx_queue(tutti_device* device, unsigned index) {
    return queue_at(object(device)->tx_queues(), index);
}

int tutti_device_link_get(tutti_device* device, tutti_link_status* out) {
    static_assert(link_state{TUTTI_LINK_UP} == link_state::up &&
                  link_state{TUTTI_LINK_DOWN} == link_state::down &&
                  link_state{TUTTI_LINK_GONE} == link_state::gone);
    return guarded([&] {
        const link_status now = object(given(device, "device"))->link();
        tutti_link_status status{.state = static_cast<tutti_link_state>(now.state)};
        now.cause.copy(status.cause, sizeof status.cause - 1);
        write_result(out, status);
    });
}

int tutti_device_address_get(const tutti_device* device, uint8_t out[6]) {
    return guarded(
        [&] { std::ranges::copy(object(given(device, "device"))->address(), given(out, "out")); });
}
