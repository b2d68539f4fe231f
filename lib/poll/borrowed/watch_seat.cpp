// SPDX-License-Identifier: BSD-3-Clause
#include "lib/poll/borrowed/watch_seat.hpp"

#include <sys/eventfd.h>

#include <thread>

#include <rte_lcore.h>

#include "lib/base/clock.hpp"

namespace tutti {
namespace {

/// Never freed, and its bell is never closed, so a watcher may ring it at any time.
struct alignas(ring::cache_line) seat {
    bool in_use = false;                // For the roster's thread.
    int bell = -1;                      // An eventfd.
    std::atomic<eventfd_t> unheard{0};  // Writes to it not yet read. Relaxed: only a hint.

    // For whoever has the seat's queues in hand.
    const merged_queues* queues = nullptr;
    unsigned lcore = LCORE_ID_ANY;
    std::span<rte_mbuf*> room;
    std::size_t received = 0;
};

struct all_seats {
    /// A PMD that receives takes mbufs from the calling lcore's cache, and a program may have a
    /// pool that is for one lcore only. So the watcher borrows the sleeper's lcore id.
    bool has_packets(unsigned index) noexcept {
        seat& theirs = seats[index];
        const unsigned own = std::exchange(RTE_PER_LCORE(_lcore_id), theirs.lcore);
        const sighting seen = theirs.queues->look(theirs.room);
        RTE_PER_LCORE(_lcore_id) = own;
        theirs.received = seen.received;
        return seen.waits;
    }

    void wake(unsigned index) noexcept {
        seats[index].unheard.fetch_add(1, ring::relaxed);
        eventfd_write(seats[index].bell, 1);
    }

    model::watch watch;
    std::array<seat, model::watch::most_seats> seats;
};

all_seats& all() {
    static auto* const instance = new all_seats;  // Never destroyed: lcores may outlive main().
    return *instance;
}

}  // namespace

std::unique_ptr<watch_seat> watch_seat::make(const merged_queues& queues) {
    for (unsigned index = 0; index < all().seats.size(); ++index) {
        seat& place = all().seats[index];
        if (std::exchange(place.in_use, true)) {
            continue;
        }
        std::unique_ptr<watch_seat> made{new watch_seat{index}};
        place.queues = &queues;
        place.bell = place.bell >= 0 ? place.bell : eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        std::atomic<unsigned>& used = all().watch.seats;
        used.store(std::max(used.load(ring::relaxed), index + 1), ring::relaxed);
        return place.bell >= 0 ? std::move(made) : nullptr;
    }
    return nullptr;
}

watch_seat::watch_seat(unsigned index) noexcept : look{all().watch, index}, index_{index} {}

watch_seat::~watch_seat() {
    all().seats[index_].in_use = false;
}

int watch_seat::descriptor() const noexcept {
    return look.watches() ? -1 : all().seats[index_].bell;
}

bool watch_seat::arm() noexcept {
    if (look.watches()) {
        return false;
    }
    entrusted_ = true;
    const bool watched = look.entrust(now_ns());
    if (!watched) {
        disarm();
    }
    return watched;
}

void watch_seat::disarm() noexcept {
    while (!look.take_back(now_ns())) {
        // The watcher is inside one call of the PMD, and may need this very CPU.
        std::this_thread::sleep_for(std::chrono::microseconds{1});
    }
    entrusted_ = false;
    seat& own = all().seats[index_];
    if (eventfd_t rings = 0;
        own.unheard.load(ring::relaxed) > 0 && eventfd_read(own.bell, &rings) == 0) {
        own.unheard.fetch_sub(rings, ring::relaxed);
    }
}

void watch_seat::idled(std::int64_t now, std::uint64_t packets, std::int64_t beat) noexcept {
    look.idled(all(), now, packets, beat);
}

/// A signal handler may end the thread in the middle of its sleep.
void watch_seat::leave() noexcept {
    if (entrusted_) {
        disarm();
    }
    look.pass_on(all());
}

void watch_seat::lend(std::span<rte_mbuf*> room) noexcept {
    all().seats[index_].lcore = rte_lcore_id();
    all().seats[index_].room = room;
}

std::size_t watch_seat::finish_report(bool idle, std::uint64_t packets) noexcept {
    if (!idle && look.watches()) {
        look.received(all(), packets);
    }
    return idle ? std::exchange(all().seats[index_].received, 0) : 0;
}

}  // namespace tutti
