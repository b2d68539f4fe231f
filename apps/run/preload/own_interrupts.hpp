// SPDX-License-Identifier: BSD-3-Clause
// RX interrupts that the program has not asked for, so that its idle lcores can block on them.
//
// Only starting shows whether a port's binding has them. So its queues' set-up calls are kept, and
// if the start fails, the port is configured again as the program wanted it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>

#include <rte_ethdev.h>

namespace tutti::preload {

class own_interrupts {
public:
    /// Calls `configure` with the interrupts on, if they are worth trying. If not, or if that
    /// fails, it calls it with the program's own configuration. Both return 0 or a negative errno.
    int configure(std::uint16_t port, const rte_eth_conf& conf,
                  const std::function<int(const rte_eth_conf&)>& configure);

    [[nodiscard]] bool are_on() const noexcept { return on_; }

    /// Takes our interrupts out of a configuration that was read back from the port. They then stay
    /// off.
    rte_eth_conf without_them(rte_eth_conf conf) noexcept;

    /// Runs the set-up call of a real queue, and keeps it if it succeeds.
    int set_up(bool rx, std::uint16_t queue, std::function<int()> call);

    /// Stands for rte_eth_dev_start().
    int start(std::uint16_t port);

    void clear() noexcept { *this = {}; }

private:
    int turn_off(std::uint16_t port);

    bool on_ = false;
    std::map<std::pair<bool, std::uint16_t>, std::function<int()>> set_ups_;
};

}  // namespace tutti::preload
