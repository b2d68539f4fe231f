// SPDX-License-Identifier: BSD-3-Clause
// The C calls for flow keys and shards.
#include <bit>

#include "lib/c/skin.hpp"

using namespace tutti;
using namespace tutti::c;

shard_options c::options_of(const tutti_shard_options* theirs) {
    const tutti_shard_options c = read_options(theirs);
    // A number too large for the C++ type stays one that the team refuses.
    shard_options options{.mode = static_cast<shard_mode>(std::min(c.mode, 255U)),
                          .shards = c.shards,
                          .key = static_cast<flow_scope>(std::min(c.key, 255U)),
                          .always_pause = c.always_pause != 0};
    set_if_given(options.depth, c.depth);
    set_if_given(options.patience, time_of(c.patience_ns));
    if (c.drop_when_full != 0) {
        options.patience = {};
    }
    if (c.hash != nullptr) {
        options.hash = [call = c.hash, with = c.argument](const rte_mbuf* packet, unsigned source) {
            return call(packet, source, with);
        };
    }
    return options;
}

int tutti_flow_of(const rte_mbuf* packet, tutti_flow_scope scope, tutti_packet_flow* out) {
    return guarded([&] {
        const packet_flow found = flow_of(packet, static_cast<flow_scope>(scope));
        write_result(out, {.key = std::bit_cast<tutti_flow_key>(found.key),
                           .hash = found.hash,
                           .network_at = found.network_at,
                           .transport_at = found.transport_at,
                           .sender = found.sender,
                           .tunnels = found.tunnels,
                           .fragment = found.fragment,
                           .quoted = found.quoted});
    });
}

unsigned tutti_team_shards(const tutti_team* team) {
    return object(team)->shards();
}

int tutti_team_shard_stats_get(const tutti_team* team, unsigned shard, tutti_shard_stats* out) {
    return guarded([&] {
        const shard_counters n = object(given(team, "team"))->counters_of(shard);
        write_result(out, {.served = n.served,
                           .waiting = n.waiting,
                           .full = n.full,
                           .stopped = n.stopped,
                           .pauses = n.pauses,
                           .moves = n.moves});
    });
}
