// SPDX-License-Identifier: BSD-3-Clause
#include <tutti/flow.hpp>

#include <string>
#include <type_traits>

#include <tutti/error.hpp>

#include "lib/flow/header_bytes.hpp"
#include "lib/flow/key.hpp"

namespace tutti {
namespace {

[[gnu::noinline]] packet_flow by_whole_walk(const rte_mbuf* packet, flow_scope scope) noexcept {
    flow::header_room room;
    return flow::tuple_of(flow::header_bytes(packet, room), scope).describe();
}

}  // namespace

static_assert(std::has_unique_object_representations_v<flow_key>, "tables compare it as bytes");

flow_scope flow_scope_named(std::string_view name) {
    constexpr std::array<std::string_view, 3> names{"inner", "outer", "hosts"};
    const auto* found = std::ranges::find(names, name);
    if (found == names.end()) {
        throw config_error("'" + std::string{name} +
                           "' is not a flow key; use inner, outer or hosts");
    }
    return static_cast<flow_scope>(found - names.begin());
}

[[gnu::flatten]] packet_flow flow_of(const rte_mbuf* packet, flow_scope scope) noexcept {
    const flow::key_rule rule = flow::key_rule::of(scope);
    if (flow::cursor in{flow::first_segment(packet)}; take_shortcut(in, rule.tunnels)) [[likely]] {
        return flow::tuple{in.frame, in.found, rule}.describe();
    }
    return by_whole_walk(packet, scope);
}

}  // namespace tutti
