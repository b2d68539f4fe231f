// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <cstdint>
#include <optional>

#include <rte_dev.h>
#include <rte_service.h>
#include <rte_service_component.h>

extern "C" {  // DPDK 24.11 leaves most of this header with C++ linkage.
#include <rte_eventdev.h>
}

namespace tutti::bench {

inline constexpr unsigned most_events = 128;  // In one call. Neither device takes more.

/// What a pipeline has besides its workers.
struct event_ends {
    bool injects = false;   ///< A port for new events.
    bool collects = false;  ///< A last queue that is atomic, since it has one port.
};

/// Queue 0, which ports 0 and 1 serve. A new device for each run: one that is reconfigured keeps
/// count of its old events.
class event_device {
public:
    static constexpr std::uint8_t first_port = 2;
    static constexpr std::uint8_t last_port = 3;
    static constexpr std::uint8_t last_queue = 1;

    explicit event_device(const char* name, std::uint8_t schedule = RTE_SCHED_TYPE_ATOMIC,
                          event_ends ends = {})
        : name_{name} {
        constexpr std::int32_t in_flight = 1024;
        const std::uint8_t queues = ends.collects ? 2 : 1;
        const std::uint8_t ports = ends.collects ? 4 : ends.injects ? 3 : 2;
        const rte_event_dev_config config{.nb_events_limit = 4096,
                                          .nb_event_queues = queues,
                                          .nb_event_ports = ports,
                                          .nb_event_queue_flows = 1024,
                                          .nb_event_port_dequeue_depth = most_events,
                                          .nb_event_port_enqueue_depth = most_events};
        const rte_event_queue_conf queue{.nb_atomic_flows = 1024,
                                         .nb_atomic_order_sequences = in_flight,
                                         .schedule_type = schedule};
        const rte_event_queue_conf last{.event_queue_cfg = RTE_EVENT_QUEUE_CFG_SINGLE_LINK};
        const rte_event_port_conf port{in_flight, most_events, most_events};
        started = rte_eal_hotplug_add("vdev", name, "") == 0 &&
                  rte_event_dev_configure(0, &config) == 0 &&
                  rte_event_queue_setup(0, 0, &queue) == 0 &&
                  (!ends.collects || rte_event_queue_setup(0, last_queue, &last) == 0);
        for (std::uint8_t id = 0; id < ports; ++id) {
            const std::uint8_t serves = id == last_port ? last_queue : 0;
            started = started && rte_event_port_setup(0, id, &port) == 0 &&
                      (id == first_port || rte_event_port_link(0, id, &serves, nullptr, 1) == 1);
        }
        if (std::uint32_t id = 0; rte_event_dev_service_id_get(0, &id) == 0) {
            scheduler = id;
            rte_service_runstate_set(id, 1);
            rte_service_set_runstate_mapped_check(id, 0);
        }
        started = started && rte_event_dev_start(0) == 0;
    }

    ~event_device() {
        rte_event_dev_stop(0);
        rte_eal_hotplug_remove("vdev", name_);
        if (scheduler) {
            rte_service_component_unregister(*scheduler);  // The PMD leaves it.
        }
    }

    bool started;
    std::optional<std::uint32_t> scheduler;

private:
    const char* name_;
};

}  // namespace tutti::bench
