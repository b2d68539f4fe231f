// SPDX-License-Identifier: BSD-3-Clause
// Preloaded into a one-thread forwarder, it times that program on the first emulated NIC.
//
// The NIC runs inside a TX callback, off the clock. Once the program has sent a ring's worth, it
// completes those frames and fills the RX ring again. In the end it prints the Mpps and exits.
#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include <rte_cycles.h>
#include <rte_ethdev.h>

#include "bench/nic/huge_pool.hpp"
#include "bench/nic/traffic.hpp"
#include "tests/nic/bus.hpp"

namespace tutti::bench {
namespace {

class treadmill {
public:
    explicit treadmill(emulated::nic& nic) : nic_{nic} { begin_round(); }

    void count(std::uint32_t sent) {
        sent_ += sent;
        if (sent_ >= round_frames) {
            end_round();
        }
    }

private:
    void begin_round() {
        nic_.transmit_unread();
        // Fewer arrive if the program has yet to refill the ring, and the round is then shorter.
        offered_ = traffic_.offer(nic_, round_frames);
        sent_ = round_frames - offered_;
        began_ = rte_rdtsc_precise();
    }

    void end_round() {
        rates_[rounds_++] = mpps(offered_, rte_rdtsc_precise() - began_);
        if (rounds_ == rates_.size()) {
            std::ranges::sort(rates_);
            std::printf("treadmill: %.1f\n", rates_[rates_.size() / 2]);
            std::fflush(stdout);
            std::_Exit(0);
        }
        begin_round();
    }

    emulated::nic& nic_;
    traffic traffic_{64};
    std::uint32_t offered_ = 0;
    std::uint32_t sent_ = 0;
    std::uint64_t began_ = 0;
    std::size_t rounds_ = 0;
    std::array<double, 501> rates_{};
};

std::uint16_t on_send(std::uint16_t, std::uint16_t, rte_mbuf**, std::uint16_t count, void* mill) {
    static_cast<treadmill*>(mill)->count(count);
    return count;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int rte_mempool_populate_default(rte_mempool* pool) {
    return populate_in_hugepages(pool);
}

extern "C" [[gnu::visibility("default")]] int rte_eth_dev_start(std::uint16_t port) {
    const auto real = reinterpret_cast<int (*)(std::uint16_t)>(dlsym(RTLD_NEXT, __func__));
    const int result = real(port);
    if (result == 0) {
        static treadmill mill{emulated::find(std::getenv("TUTTI_NICS"))};
        rte_eth_add_tx_callback(port, 0, on_send, &mill);
    }
    return result;
}

}  // namespace tutti::bench
