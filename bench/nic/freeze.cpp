// SPDX-License-Identifier: BSD-3-Clause
#include "bench/nic/freeze.hpp"

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <thread>

#include <tutti/pool.hpp>

namespace tutti::bench {
namespace {

constexpr unsigned freezes = 200;
constexpr std::uint32_t burst = 32;

enum class state : std::uint8_t { running, signalled, frozen };

// Sequentially consistent. The two threads take turns at `victim`, each pairing with the other's
// last store. `receiving` is between the victim and its own signal handler.
std::atomic<state> victim{state::running};
std::atomic<bool> receiving{false};

void freeze(int) {
    victim = receiving ? state::frozen : state::running;
    while (victim == state::frozen) {
        rte_pause();
    }
}

/// One burst, as the victim or as the other thread.
std::size_t take(contender& port, bool is_victim) {
    std::array<rte_mbuf*, burst> room{};
    if (is_victim) {
        receiving = true;
    }
    const std::span got = port.own.how == method::spinlock ? port.receive<method::spinlock>(0, room)
                                                           : port.receive<method::queue>(0, room);
    if (is_victim) {
        receiving = false;
    }
    rte_pktmbuf_free_bulk(got.data(), got.size());
    return got.size();
}

bool is_held_up(contender& port) {
    if (port.is_locked()) {
        return true;  // To ask for it would be to spin for good.
    }
    std::size_t received = 0;
    for (std::uint32_t offered = 0; offered < 2 * slots; offered += 8 * burst) {
        port.offer(8 * burst);
        while (const std::size_t count = take(port, false)) {
            received += count;
        }
    }
    return received < 2 * slots;
}

}  // namespace

double share_of_freezes_that_stall(contender& port) {
    std::signal(SIGUSR1, freeze);
    std::jthread thread{[&](const std::stop_token& stop) {
        const eal_thread registered;
        place_thread(two_cores(), 1);
        while (!stop.stop_requested()) {
            port.offer(8 * burst);
            while (take(port, true) > 0) {
            }
        }
    }};
    unsigned stalls = 0;
    for (unsigned frozen = 0; frozen < freezes;) {
        rte_delay_us_block(20 + frozen % 17);
        victim = state::signalled;
        pthread_kill(thread.native_handle(), SIGUSR1);
        while (victim == state::signalled) {
            rte_pause();
        }
        if (victim == state::frozen) {
            ++frozen;
            stalls += is_held_up(port) ? 1 : 0;
            victim = state::running;
        }
    }
    return static_cast<double>(stalls) / freezes;
}

}  // namespace tutti::bench
