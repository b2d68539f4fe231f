// SPDX-License-Identifier: BSD-3-Clause
// The C calls for tutti::run.
#include <tutti/run.hpp>

#include "lib/c/skin.hpp"

using namespace tutti;
using namespace tutti::c;

namespace {

/// `start(queue, options, stop)` makes the run.
template <class Start>
int run_with(tutti_rx_queue* queue, const tutti_run_options* options, tutti_run_result* out,
             Start start) noexcept {
    return guarded([&] {
        const tutti_run_options c = read_options(options);
        if (out != nullptr) {
            // Checked now, so that a mistake does not cost the run's counts.
            require_size(out->size, sizeof *out);
        }
        run_options chosen{.to = object(c.to),
                           .ordered = c.ordered != 0,
                           .threads = c.threads,
                           .cpus = cpus_of(c),
                           .poll = options_of(c.poll)};
        set_if_given(chosen.burst, c.burst);
        set_if_given(chosen.tick, time_of(c.tick_ns));
        const run_result n =
            start(*object(given(queue, "queue")), chosen,
                  c.stop != nullptr ? object(c.stop)->get_token() : std::stop_token{});
        if (out != nullptr) {
            write_result(out, {.received = n.received,
                               .forwarded = n.forwarded,
                               .taken = n.taken,
                               .tx_full = n.tx_full,
                               .failed = n.failed,
                               .shard_drops = n.shard_drops});
        }
    });
}

}  // namespace

int tutti_stop_create(tutti_stop** out) {
    return create(out, [] { return new std::stop_source; });
}

void tutti_stop_request(tutti_stop* stop) {
    object(stop)->request_stop();
}

void tutti_stop_free(tutti_stop* stop) {
    delete object(stop);
}

int tutti_run(tutti_rx_queue* queue, tutti_handler_fn handler, void* argument,
              const tutti_run_options* options, tutti_run_result* out) {
    return run_with(queue, options, out, [=](rx_queue& from, const auto&... rest) {
        given(handler, "handler");
        const auto call = [=](std::span<rte_mbuf*> packets) {
            handler(packets.data(), packets.size(), argument);
        };
        return run(from, call, rest...);
    });
}

int tutti_run_by_flow(tutti_rx_queue* queue, tutti_shard_handler_fn handler, void* argument,
                      const tutti_shard_options* shards, const tutti_run_options* options,
                      tutti_run_result* out) {
    return run_with(queue, options, out, [=](rx_queue& from, const auto&... rest) {
        given(handler, "handler");
        const auto call = [=](std::span<rte_mbuf*> packets, unsigned shard) {
            handler(packets.data(), packets.size(), shard, argument);
        };
        return run_by_flow(from, call, options_of(shards), rest...);
    });
}
