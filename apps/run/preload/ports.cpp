// SPDX-License-Identifier: BSD-3-Clause
// The calls that concern a whole port. DPDK has the program make them one at a time for each port.
#include "apps/run/preload/ports.hpp"

#include <vector>

#include "apps/run/preload/configure.hpp"
#include "apps/run/preload/interpose.hpp"
#include "apps/run/preload/lcores.hpp"
#include "apps/run/preload/process.hpp"
#include "lib/base/pmd_quirks.hpp"
#include "lib/poll/borrowed/attach.hpp"

namespace tutti::preload {
namespace {

struct port_state {
    rx_setups setups;
    bool is_shared = false;  // As it is now configured.
    bool started = false;

    // Never freed, since lcores may poll while the process exits. The release in configure() pairs
    // with the acquire of a thread that reads the port's statistics.
    std::atomic<shared_port*> sharing{nullptr};
};

// Never destroyed, since lcores may poll while the process exits.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): without it nothing here can work.
auto& ports = *new std::array<port_state, RTE_MAX_ETHPORTS>;

bool is_programs_call(std::uint16_t port) noexcept {
    return !inside_dpdk::active() && port < ports.size();
}

shared_port* ever_shared(std::uint16_t port) noexcept {
    return port < ports.size() ? ports[port].sharing.load(ring::acquire) : nullptr;
}

int configure(std::uint16_t port, queue_counts asked, const rte_eth_conf& conf) {
    port_state& state = ports[port];
    if (shared_port* before = ever_shared(port)) {
        before->finish_stop();
    }
    configuration made{.real = asked, .shared = false};
    const int failed = state.setups.interrupts.configure(port, conf, [&](const rte_eth_conf& with) {
        return wanted().share ? (made = configure_to_share(port, asked, with)).failed
                              : REAL(rte_eth_dev_configure, port, asked.rx, asked.tx, &with);
    });
    if (failed != 0) {
        return failed;
    }
    state.setups.configuration = conf;
    state.setups.resize(port, asked.rx, made.real.rx);
    if (made.shared && ever_shared(port) == nullptr) {
        state.sharing.store(new shared_port{port, state.setups}, ring::release);
    }
    if (made.shared) {
        ever_shared(port)->rx.resize(asked.rx, made.real.rx);
        ever_shared(port)->tx.resize(asked.tx, made.real.tx);
    }
    state.is_shared = made.shared;
    return 0;
}

/// A program that asks for no queues at all gets the PMD's default numbers, as in DPDK.
queue_counts or_default(std::uint16_t port, queue_counts asked) noexcept {
    rte_eth_dev_info info{};
    if (asked != queue_counts{} || REAL(rte_eth_dev_info_get, port, &info) != 0) {
        return asked;
    }
    return {std::max<std::uint16_t>(info.default_rxportconf.nb_queues, 1),
            std::max<std::uint16_t>(info.default_txportconf.nb_queues, 1)};
}

void attach(std::uint16_t port, std::uint16_t queue) noexcept {
    if (wanted().poll.policy != poll_policy::busy) {
        // One that fails, as a hairpin queue does, does not keep the others from sleeping.
        guarded([&] {
            const rx_setups& setups = ports[port].setups;
            const inside_dpdk real_queues;
            attach_queue(port, queue, wanted().poll,
                         {.slots = setups.slots(queue),
                          .stops_seen = rte_eal_process_type() == RTE_PROC_PRIMARY,
                          .our_interrupt = setups.interrupts.are_on()});
            return 0;
        });
    }
}

void attach_all(std::uint16_t port) noexcept {
    rte_eth_dev_info info{};
    if (REAL(rte_eth_dev_info_get, port, &info) == 0) {
        for (std::uint16_t queue = 0; queue < info.nb_rx_queues; ++queue) {
            attach(port, queue);
        }
    }
}

int set_up_rx(std::uint16_t port, std::uint16_t queue, const rx_setup& given) {
    port_state& state = ports[port];
    const auto set_up = [&] { return state.setups.set_up(queue, given, state.started); };
    if (shared_port* sharing = shared(port)) {
        return sharing->set_up_rx(queue, given, set_up);
    }
    detach_queue(port, queue);
    const int failed = set_up();
    if (failed == 0 && state.started) {
        attach(port, queue);
    }
    return failed;
}

}  // namespace

shared_port* shared(std::uint16_t port) noexcept {
    return is_programs_call(port) && ports[port].is_shared ? ever_shared(port) : nullptr;
}

void after_start(std::uint16_t port) {
    shared_port* sharing = shared(port);
    const inside_dpdk real_queues;
    ports[port].started = true;
    sharing != nullptr ? sharing->start() : attach_all(port);
    if (wanted().poll.policy != poll_policy::busy) {
        watch_sends(port);
        watch_lcores();
    }
}

void before_stop(std::uint16_t port) noexcept {
    if (port < ports.size() && std::exchange(ports[port].started, false)) {
        ports[port].is_shared ? ever_shared(port)->stop() : detach_port(port);
    }
}

int set_up_tx(std::uint16_t port, std::uint16_t queue, std::function<int()> call) {
    return is_programs_call(port)
               ? ports[port].setups.interrupts.set_up(false, queue, std::move(call))
               : call();
}

int start_plain_queue(std::uint16_t port, std::uint16_t queue) noexcept {
    const int failed = REAL(rte_eth_dev_rx_queue_start, port, queue);
    if (failed == 0 && is_programs_call(port) && ports[port].started && !ports[port].is_shared) {
        attach(port, queue);
    }
    return failed;
}

int stop_plain_queue(std::uint16_t port, std::uint16_t queue) noexcept {
    const bool was_attached = detach_queue(port, queue);
    const int failed = REAL(rte_eth_dev_rx_queue_stop, port, queue);
    if (failed != 0 && was_attached) {
        attach(port, queue);
    }
    return failed;
}

INTERPOSED int rte_eth_dev_info_get(std::uint16_t port, rte_eth_dev_info* info) {
    const int result = REAL(rte_eth_dev_info_get, port, info);
    if (result == 0 && wanted().share && is_programs_call(port) &&
        !quirks_of(info->driver_name).rewrites_fp_ops) {
        const auto raise = [](std::uint16_t& count, std::uint16_t least) {
            count = count > 0 ? std::max(count, least) : 0;
        };
        raise(info->max_rx_queues, max_queues);
        raise(info->max_tx_queues, max_queues);
        if (const shared_port* sharing = shared(port)) {
            raise(info->nb_rx_queues, sharing->rx.count);
            raise(info->nb_tx_queues, sharing->tx.count);
        }
    }
    return result;
}

INTERPOSED int rte_eth_dev_configure(std::uint16_t port, std::uint16_t rx, std::uint16_t tx,
                                     const rte_eth_conf* conf) {
    if (inside_dpdk::active() && port < ports.size() && conf != nullptr && !ports[port].started) {
        // A bond that takes the port over starts from the configuration that it finds.
        const rte_eth_conf theirs = ports[port].setups.interrupts.without_them(*conf);
        return REAL(rte_eth_dev_configure, port, rx, tx, &theirs);
    }
    if (!is_programs_call(port) || conf == nullptr || ports[port].started) {
        return REAL(rte_eth_dev_configure, port, rx, tx, conf);
    }
    return guarded([&] { return configure(port, or_default(port, {rx, tx}), *conf); });
}

INTERPOSED int rte_eth_rx_queue_setup(std::uint16_t port, std::uint16_t queue, std::uint16_t slots,
                                      unsigned socket, const rte_eth_rxconf* conf,
                                      rte_mempool* pool) {
    if (!is_programs_call(port) || queue >= ports[port].setups.asked_count()) {
        return REAL(rte_eth_rx_queue_setup, port, queue, slots, socket, conf, pool);
    }
    const rx_setup given{slots, socket, conf != nullptr ? std::optional{*conf} : std::nullopt,
                         pool};
    return guarded([&] { return set_up_rx(port, queue, given); });
}

INTERPOSED int rte_eth_dev_start(std::uint16_t port) {
    if (!is_programs_call(port) || ports[port].started) {
        return REAL(rte_eth_dev_start, port);
    }
    if (const int unfinished = guarded([&] { return ports[port].setups.finish(); })) {
        return unfinished;
    }
    if (const int refused = guarded([&] { return ports[port].setups.interrupts.start(port); })) {
        return refused;
    }
    const int failed = guarded([&] { return after_start(port), 0; });
    if (failed != 0) {
        rte_eth_dev_stop(port);
    }
    return failed;
}

/// This acts for every caller, not only the program: a PMD that is being closed or reset stops its
/// own port.
INTERPOSED int rte_eth_dev_stop(std::uint16_t port) {
    before_stop(port);
    return REAL(rte_eth_dev_stop, port);
}

INTERPOSED int rte_eth_dev_close(std::uint16_t port) {
    if (rte_eal_process_type() == RTE_PROC_SECONDARY) {
        before_stop(port);  // Only there does DPDK close a port that runs.
    }
    const bool closes = port < ports.size() && !ports[port].started;
    if (shared_port* sharing = ever_shared(port); closes && sharing != nullptr) {
        sharing->close();
    }
    const int result = REAL(rte_eth_dev_close, port);
    if (closes) {
        ports[port].is_shared = false;
        ports[port].setups.clear();
        given_slots[port] = 0;
    }
    return result;
}

/// Under --by-flow a shard takes the place of a queue's ring, so what a full one drops counts as
/// missed, and not as received. This acts for every caller, including DPDK's telemetry and extended
/// statistics.
INTERPOSED int rte_eth_stats_get(std::uint16_t port, rte_eth_stats* counts) {
    const int result = REAL(rte_eth_stats_get, port, counts);
    if (const shared_port* sharing = ever_shared(port); result == 0 && sharing != nullptr) {
        const std::uint64_t dropped = sharing->missed();
        counts->imissed += dropped;
        counts->ipackets -= std::min(dropped, counts->ipackets);
    }
    return result;
}

INTERPOSED int rte_eth_stats_reset(std::uint16_t port) {
    const int result = REAL(rte_eth_stats_reset, port);
    if (shared_port* sharing = ever_shared(port); result == 0 && sharing != nullptr) {
        sharing->reset_missed();
    }
    return result;
}

/// A hash that the program sends to a view goes to the real queue behind it.
INTERPOSED int rte_eth_dev_rss_reta_update(std::uint16_t port, rte_eth_rss_reta_entry64* table,
                                           std::uint16_t size) {
    const shared_port* sharing = shared(port);
    if (sharing == nullptr || !sharing->rx.are_views() || table == nullptr) {
        return REAL(rte_eth_dev_rss_reta_update, port, table, size);
    }
    return guarded([&] {
        const std::size_t groups = (size + RTE_ETH_RETA_GROUP_SIZE - 1) / RTE_ETH_RETA_GROUP_SIZE;
        std::vector real(table, table + groups);
        for (rte_eth_rss_reta_entry64& group : real) {
            for (std::uint16_t& queue : group.reta) {
                queue %= sharing->rx.real_count;
            }
        }
        return REAL(rte_eth_dev_rss_reta_update, port, real.data(), size);
    });
}

}  // namespace tutti::preload
