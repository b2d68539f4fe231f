// SPDX-License-Identifier: BSD-3-Clause
#include "apps/run/preload/own_interrupts.hpp"

#include <filesystem>

#include "apps/run/preload/interpose.hpp"
#include "apps/run/preload/process.hpp"
#include "lib/base/ethdev_queue.hpp"

namespace tutti::preload {
namespace {

/// A UIO device has one vector, which the link's events would lose.
bool is_bound_to_uio(const rte_eth_dev_info& info) {
    const std::filesystem::path devices = "/sys/bus/pci/devices";
    std::error_code ignored;
    return info.device != nullptr && exists(devices / rte_dev_name(info.device) / "uio", ignored);
}

/// They are no use under --by-flow, where a queue's packets may arrive on any other queue. Nor are
/// they safe on a PMD, such as vhost, whose queue count can race with a peer's disconnect.
bool are_worth_trying(std::uint16_t port) {
    rte_eth_dev_info info{};
    return wanted().poll.policy == poll_policy::adaptive && !wanted().by_flow && !wanted().native &&
           REAL(rte_eth_dev_info_get, port, &info) == 0 &&
           quirks_of(info.driver_name).interrupts == interrupt_use::not_uio &&
           !quirks_of(info.driver_name).count_is_unguarded && !is_bound_to_uio(info);
}

}  // namespace

int own_interrupts::configure(std::uint16_t port, const rte_eth_conf& conf,
                              const std::function<int(const rte_eth_conf&)>& configure) {
    rte_eth_conf with_them = conf;
    with_them.intr_conf.rxq = 1;
    const bool tried =
        conf.intr_conf.rxq == 0 && are_worth_trying(port) && configure(with_them) == 0;
    on_ = tried && ethdev_configuration(port).intr_conf.rxq != 0;  // Views have none.
    return tried ? 0 : configure(conf);
}

rte_eth_conf own_interrupts::without_them(rte_eth_conf conf) noexcept {
    conf.intr_conf.rxq = std::exchange(on_, false) ? 0 : conf.intr_conf.rxq;
    return conf;
}

int own_interrupts::set_up(bool rx, std::uint16_t queue, std::function<int()> call) {
    const int failed = call();
    if (failed == 0) {
        set_ups_[{rx, queue}] = std::move(call);
    }
    return failed;
}

int own_interrupts::start(std::uint16_t port) {
    const int failed = REAL(rte_eth_dev_start, port);
    if (failed == 0 || !on_ || turn_off(port) != 0) {
        return failed;
    }
    log::notice("port " + std::to_string(port) +
                " did not start with RX interrupts, so it is tried as the program configured it");
    return REAL(rte_eth_dev_start, port);
}

int own_interrupts::turn_off(std::uint16_t port) {
    rte_eth_conf conf = without_them(ethdev_configuration(port));
    rte_eth_dev_info info{};
    std::uint16_t mtu = 0;
    int failed = std::min(REAL(rte_eth_dev_info_get, port, &info), rte_eth_dev_get_mtu(port, &mtu));
    if (failed == 0) {
        conf.rxmode.mtu = mtu;  // The program may have changed it since.
        failed = REAL(rte_eth_dev_configure, port, info.nb_rx_queues, info.nb_tx_queues, &conf);
    }
    for (const auto& [queue, call] : set_ups_) {
        const auto [rx, id] = queue;
        if (failed == 0 && id < (rx ? info.nb_rx_queues : info.nb_tx_queues)) {
            failed = call();
        }
    }
    return failed;
}

}  // namespace tutti::preload
