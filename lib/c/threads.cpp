// SPDX-License-Identifier: BSD-3-Clause
// The C calls for pools and for placing threads.
#include "lib/c/skin.hpp"

using namespace tutti;
using namespace tutti::c;

namespace {

/// Undoes TUTTI_NUMA_NODE.
int node_of(std::uint32_t option) noexcept {
    return static_cast<int>(option - 1);
}

}  // namespace

int tutti_pool_create(const tutti_pool_options* options, tutti_pool** out) {
    return create(out, [&] {
        const tutti_pool_options c = read_options(options);
        pool_options chosen{.socket = node_of(c.numa_node),
                            .page_each = (c.flags & TUTTI_POOL_PAGE_EACH) != 0};
        set_if_given(chosen.buffers, c.buffers);
        set_if_given(chosen.threads, c.threads);
        set_if_given(chosen.buffer_bytes, c.buffer_bytes);
        return new packet_pool{chosen};
    });
}

void tutti_pool_free(tutti_pool* pool) {
    delete object(pool);
}

rte_mempool* tutti_pool_get(const tutti_pool* pool) {
    return object(pool)->get();
}

int tutti_eal_thread_create(tutti_eal_thread** out) {
    return create(out, [] { return new eal_thread; });
}

void tutti_eal_thread_free(tutti_eal_thread* thread) {
    delete object(thread);
}

int tutti_placement_create(const tutti_placement_options* options, tutti_placement** out) {
    return create(out, [&] {
        const tutti_placement_options c = read_options(options);
        placement_options chosen{.threads = c.threads,
                                 .cpus = cpus_of(c),
                                 .numa_node = node_of(c.numa_node),
                                 .pin = c.pin != 0,
                                 .sources = c.sources};
        set_if_given(chosen.most_threads, c.most_threads);
        return new placement{plan_placement(chosen)};
    });
}

void tutti_placement_free(tutti_placement* plan) {
    delete object(plan);
}

unsigned tutti_placement_threads(const tutti_placement* plan) {
    return object(plan)->threads;
}

const char* tutti_placement_reason(const tutti_placement* plan) {
    return object(plan)->reason.c_str();
}

bool tutti_place_thread(const tutti_placement* plan, unsigned index) {
    return place_thread(*object(plan), index);
}
