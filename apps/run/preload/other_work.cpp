// SPDX-License-Identifier: BSD-3-Clause
// The program's rte_rings and RCU variables. An lcore that drains a ring has work, however empty
// its RX queues are, and so has one that a writer is waiting for.
#include <pthread.h>

#include <deque>
#include <span>
#include <string_view>

#include <rte_memory.h>
#include <rte_rcu_qsbr.h>
#include <rte_ring.h>

#include "apps/run/preload/interpose.hpp"
#include "apps/run/preload/ring_witness.hpp"
#include "apps/run/preload/watch_list.hpp"
#include "lib/base/ethdev_queue.hpp"
#include "lib/poll/borrowed/loop.hpp"

#ifdef RTE_NET_RING
#include <rte_eth_ring.h>
#endif

namespace tutti::preload {
namespace {

/// A thread that the program has registered with an RCU variable.
struct rcu_reader {
    const rte_rcu_qsbr* variable;
    unsigned id;
    pthread_t registered_by;
};

constinit watch_list<const rte_ring> rings;
constinit watch_list<const rcu_reader> readers;

/// Relaxed, and pairs with nothing: all that is read here is a hint.
template <class Word>
Word peek(const volatile Word& word) noexcept {
    return __atomic_load_n(&word, __ATOMIC_RELAXED);
}

ring_reading read(const rte_ring& ring) noexcept {
    const std::uint32_t taken = peek(ring.cons.tail);
    return {taken, peek(ring.prod.tail) != taken, ring.cons.sync_type == RTE_RING_SYNC_ST};
}

class lcore_watch final : public work_watch {
public:
    other_work enter(const loop_totals& done) noexcept override {
        other_work seen;
        rings.for_each([&](std::size_t index, const rte_ring& ring) {
            seen.drains_a_ring = witnesses_[index].drained(read(ring)) || seen.drains_a_ring;
        });
        seen.awaited = is_awaited(done);
        return seen;
    }

    void leave(std::int64_t slept_ns) noexcept override {
        rings.for_each([&](std::size_t index, const rte_ring& ring) {
            witnesses_[index].resume(read(ring), slept_ns >= shortest_sleep_ns);
        });
    }

private:
    static constexpr std::int64_t shortest_sleep_ns = 5'000;

    /// A loop that has not reported a quiescent state in this many rounds does not count its turns,
    /// so it may sleep again.
    static constexpr std::uint64_t most_rounds = 1U << 16U;

    /// Programs either register each thread from itself, or use its lcore as its id.
    [[nodiscard]] static bool is_this_thread(const rcu_reader& reader) noexcept {
        return pthread_equal(reader.registered_by, pthread_self()) != 0 ||
               reader.id == rte_lcore_id();
    }

    bool is_awaited(const loop_totals& done) noexcept {
        std::uint64_t reported = 0;  // Summed over the variables on which this thread lags.
        readers.for_each([&](std::size_t, const rcu_reader& reader) {
            if (is_this_thread(reader)) {
                const std::uint64_t own = peek(reader.variable->qsbr_cnt[reader.id].cnt);
                reported += own < peek(reader.variable->token) ? own : 0;  // 0 when offline.
            }
        });
        if (std::exchange(reported_, reported) != reported) {
            awaited_since_ = done.rounds;
        }
        return reported > 0 && done.rounds - awaited_since_ < most_rounds;
    }

    std::array<ring_witness, decltype(rings)::capacity> witnesses_;
    std::uint64_t reported_ = 0;
    std::uint64_t awaited_since_ = 0;
};

std::unique_ptr<work_watch> make_watch() {
    return std::make_unique<lcore_watch>();
}

[[maybe_unused]] const auto installed = hints().make_watch = make_watch;

/// DPDK's free lists move with every packet, and a PMD's rings are already seen as queues.
bool carries_work(std::string_view name, const void* caller) noexcept {
    Dl_info found{};
    const bool by_pmd = dladdr(caller, &found) != 0 &&
                        std::string_view{found.dli_fname}.find("librte_net_") != std::string::npos;
    return !inside_dpdk::active() && !by_pmd && !name.starts_with("MP_") &&
           !name.starts_with("HT_") && !name.starts_with("ETH_RXTX");
}

rte_ring* watched(rte_ring* ring, const void* caller) noexcept {
    if (ring != nullptr && carries_work(ring->name, caller)) {
        rings.add(ring);
    }
    return ring;
}

void forget(const rte_ring* ring) noexcept {
    rings.remove_if([ring](const rte_ring* each) { return each == ring; });
}

/// No call tells us that an RCU variable has been freed. But DPDK's memory stays readable until it
/// is unmapped, so the variable is forgotten then.
void before_unmapping(rte_mem_event event, const void* start, std::size_t length, void*) {
    const auto first = reinterpret_cast<std::uintptr_t>(start);
    const auto overlaps = [&](const rcu_reader* each) {
        const auto at = reinterpret_cast<std::uintptr_t>(each->variable);
        return at < first + length && first < at + rte_rcu_qsbr_get_memsize(each->id + 1);
    };
    if (event == RTE_MEM_EVENT_FREE) {
        readers.remove_if(overlaps);
    }
}

int watch_reader(const rte_rcu_qsbr* variable, unsigned id) {
    // It is refused with legacy memory, which is never unmapped.
    [[maybe_unused]] static const int hooked =
        rte_mem_event_callback_register("tutti-run", before_unmapping, nullptr);
    static std::mutex adding;
    static auto* const made =
        new std::deque<rcu_reader>;  // Never freed: lcores may outlive main().
    const std::lock_guard held{adding};
    const auto same = [&](const rcu_reader& each) {
        return each.variable == variable && each.id == id &&
               pthread_equal(each.registered_by, pthread_self()) != 0;
    };
    const auto found = std::ranges::find_if(*made, same);
    readers.add(found != made->end()
                    ? &*found
                    : &made->emplace_back(rcu_reader{variable, id, pthread_self()}));
    return 0;
}

}  // namespace

INTERPOSED rte_ring* rte_ring_create(const char* name, unsigned count, int socket, unsigned flags) {
    return watched(REAL(rte_ring_create, name, count, socket, flags), __builtin_return_address(0));
}

INTERPOSED rte_ring* rte_ring_create_elem(const char* name, unsigned size, unsigned count,
                                          int socket, unsigned flags) {
    return watched(REAL(rte_ring_create_elem, name, size, count, socket, flags),
                   __builtin_return_address(0));
}

INTERPOSED rte_ring* rte_ring_lookup(const char* name) {
    return watched(REAL(rte_ring_lookup, name), __builtin_return_address(0));
}

INTERPOSED void rte_ring_free(rte_ring* ring) {
    forget(ring);
    REAL(rte_ring_free, ring);
}

#ifdef RTE_NET_RING
INTERPOSED int rte_eth_from_rings(const char* name, rte_ring* const rx[], unsigned rx_count,
                                  rte_ring* const tx[], unsigned tx_count, unsigned socket) {
    const int port = REAL(rte_eth_from_rings, name, rx, rx_count, tx, tx_count, socket);
    if (port >= 0 && rx_count > 0) {
        const std::span given{rx, rx_count};
        std::ranges::for_each(given, forget);
        given_slots[port] = std::ranges::min(given, {}, rte_ring_get_capacity)->capacity;
    }
    return port;
}
#endif

INTERPOSED int rte_rcu_qsbr_thread_register(rte_rcu_qsbr* variable, unsigned id) {
    const int failed = REAL(rte_rcu_qsbr_thread_register, variable, id);
    const rte_memseg_list* memory = failed == 0 ? rte_mem_virt2memseg_list(variable) : nullptr;
    if (memory != nullptr && memory->external == 0) {
        guarded([&] { return watch_reader(variable, id); });
    }
    return failed;
}

}  // namespace tutti::preload
