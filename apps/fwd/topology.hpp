// SPDX-License-Identifier: BSD-3-Clause
// The devices of a run, and the way from each RX queue to its destination.
#pragma once

#include <deque>
#include <memory>
#include <optional>

#include <tutti/device.hpp>
#include <tutti/pool.hpp>
#include <tutti/reorder_meter.hpp>

#include "apps/fwd/l3/router.hpp"
#include "apps/fwd/options.hpp"

namespace tutti::fwd {

struct port {
    tutti::device device;
    std::size_t index;  ///< Its place among the topology's ports.
    unsigned number;    ///< As --eth-peer counts: a DPDK port's own, or else the order given.
    mac_address own;
    mac_address peer;
};

/// One RX queue, as the threads see it.
struct source {
    rx_queue queue;
    port* from;
    unsigned number;  ///< Its place among the topology's sources.
    unsigned exit;    ///< Where its packets go, as an index into the topology's exits.

    std::unique_ptr<order_checker> sequenced;  ///< With --ordered.
};

class topology {
public:
    /// Opens every device, stopped. Throws config_error or device_error.
    topology(const options& wanted, unsigned threads);

    /// What the EAL must have, before it is known how many ports it will find.
    static std::uint64_t memory_needed(const options& wanted);

    /// What a capture may take, if the whole process is to stay within 512 MB.
    static std::uint64_t capture_memory(const options& wanted, unsigned threads);

    /// The RX queues that there could be for threads to own, before their number is chosen.
    static unsigned most_sources(const options& wanted);

    /// The slots of each RX ring: those asked for, or as many as let the threads sleep to the
    /// target.
    static std::uint32_t ring_slots(const options& wanted, unsigned threads);

    /// The NUMA node of the first DPDK port to be used, or -1.
    static int numa_node(const options& wanted);

    [[nodiscard]] std::deque<port>& ports() noexcept { return ports_; }
    [[nodiscard]] std::vector<source>& sources() noexcept { return sources_; }
    [[nodiscard]] std::vector<source*> all_sources();
    [[nodiscard]] const std::vector<std::string>& rx_names() const noexcept { return rx_names_; }
    [[nodiscard]] rte_mempool* pool() const noexcept { return pool_.get(); }

    /// The ports that packets leave by. If they are freed instead, there is one, which is null.
    [[nodiscard]] const std::vector<port*>& exits() const noexcept { return exits_; }

    /// With --mode l3: the router, and the exit that a route's port leads to.
    [[nodiscard]] const l3::router* router() const noexcept { return router_.get(); }
    [[nodiscard]] unsigned exit_of(unsigned route_port) const noexcept {
        return route_exits_[route_port];
    }

    /// Of the smallest frames on the fastest source, a second. Throws config_error if unknown.
    [[nodiscard]] double line_rate() const;

private:
    device open_replay() const;
    void open_device(const std::string& name, bool receives, bool sends);
    void add_port(device opened, unsigned number);
    void add_sources(port& from, port* to);
    unsigned add_exit(port* to);
    void add_router();
    mac_address peer_on(unsigned number) const;

    const options& wanted_;
    const unsigned threads_;
    const std::vector<std::string> rx_names_;
    packet_pool pool_;
    std::deque<port> ports_;
    std::vector<source> sources_;
    std::vector<port*> exits_;
    std::unique_ptr<l3::router> router_;
    std::array<unsigned, l3::max_ports> route_exits_{};
};

}  // namespace tutti::fwd
