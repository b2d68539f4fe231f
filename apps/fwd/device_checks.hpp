// SPDX-License-Identifier: BSD-3-Clause
// The checks on a run's devices that the supervisor makes now and then.
#pragma once

#include <chrono>
#include <utility>
#include <vector>

#include <tutti/error.hpp>

#include "apps/common/log.hpp"
#include "apps/fwd/topology.hpp"

namespace tutti::fwd {

class device_checks {
public:
    /// Often enough to notice a dead link, and rarely enough to cost an idle run next to nothing.
    static constexpr std::chrono::milliseconds period{500};

    device_checks(topology& devices, bool replays)
        : devices_{devices}, replays_{replays}, links_(devices.ports().size(), link_state::up) {}

    /// Call it once a period. Throws device_error if the run cannot go on.
    void run() {
        check_links();
        if (replays_) {
            check_pool();
        }
    }

private:
    /// Says when a link goes down or comes back, and throws when one is gone for good.
    void check_links() {
        for (port& each : devices_.ports()) {
            const link_status now = each.device.link();
            if (now.state == link_state::gone) {
                throw device_error(now.cause);
            }
            if (std::exchange(links_[each.index], now.state) == now.state) {
                continue;
            }
            if (now.state == link_state::down) {
                app::warning(now.cause);
            } else {
                app::notice(each.device.name() + " is up again");
            }
        }
    }

    /// A device that holds every mbuf and sends none would keep a replay from ever ending.
    void check_pool() {
        stall now{};
        for (const source& each : devices_.sources()) {
            const stall found = each.queue.stalled();
            now = {found.why == stall::empty_pool ? found.why : now.why,
                   now.at + each.queue.claimed()};
        }
        const bool unchanged = now.why != stall::none && std::exchange(last_stall_, now) == now;
        stalled_checks_ = unchanged ? stalled_checks_ + 1 : 0;
        if (stalled_checks_ * period >= std::chrono::seconds{3}) {
            throw device_error(
                "the replay has stopped, because the device holds every mbuf and "
                "sends none; see to its link, or use a smaller --txd");
        }
    }

    topology& devices_;
    const bool replays_;
    std::vector<link_state> links_;  // By port, as last seen.
    stall last_stall_;
    int stalled_checks_ = 0;
};

}  // namespace tutti::fwd
