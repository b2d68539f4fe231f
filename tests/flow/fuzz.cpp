// SPDX-License-Identifier: BSD-3-Clause
// A libFuzzer target of scripts/fuzz: any bytes as a frame, and the promises of its key. Then
// as a run of frames, and the promises of the fragment sorter.
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "tests/flow/fragmented.hpp"
#include "tests/flow/segments.hpp"
#include "tests/flow/sorting.hpp"
#include "tests/flow/wrappings.hpp"

namespace tutti::test {
namespace {

void require(bool holds) {
    if (!holds) {
        std::abort();
    }
}

/// Between the frames of a run.
constexpr std::string_view separator = "NEXT";

void check_key(std::vector<std::byte> frame, flow_scope scope) {
    const flow::key_rule rule = flow::key_rule::of(scope);
    const flow::headers at = flow::dissect(frame, {rule.tunnels});
    const packet_flow there = flow::tuple{frame.data(), at, rule}.describe();
    require(there.key.ends[0] <= there.key.ends[1] && there.tunnels <= max_tunnels);
    require((there.key.address_bytes == 0) == (frame.size() < 14));
    require(there.transport_at == 0 || there.transport_at + 8U <= frame.size());
    require(!(there.fragment || there.quoted) || there.transport_at == 0);
    require(scope != flow_scope::outer || there.tunnels == 0);

    if (flow::cursor in{frame}; take_shortcut(in, rule.tunnels)) {
        const packet_flow quick = flow::tuple{frame.data(), in.found, rule}.describe();
        require(quick.key == there.key && quick.hash == there.hash &&
                quick.sender == there.sender && quick.network_at == there.network_at &&
                quick.transport_at == there.transport_at && quick.tunnels == there.tunnels &&
                !there.fragment && !there.quoted);
    }

    // The reply has the same key, unless the change makes a guess come out otherwise. A route or a
    // quote is not turned round by changing two addresses.
    if (at.quoted || at.destination.elided != 0 ||
        std::abs(std::int64_t{at.source.address} - at.destination.address) != at.address_bytes) {
        return;
    }
    const auto swap = [start = frame.data()](unsigned one, unsigned other, unsigned bytes) {
        std::swap_ranges(start + one, start + one + bytes, start + other);
    };
    swap(at.source.address, at.destination.address, at.address_bytes);
    if (at.transport != 0) {
        swap(at.source.port, at.destination.port, 2);
    }
    const packet_flow back = flow::tuple_of(frame, scope).describe();
    require(back.network_at != there.network_at ||
            (back.key == there.key && back.hash == there.hash));
}

/// Each frame comes out once, however small the sorter's room. Its last byte moves the clock.
void check_sorter(std::string_view input) {
    sorting run{4, 2};
    for (std::size_t at = 0; at < input.size();) {
        const std::string_view frame = input.substr(at, input.find(separator, at) - at);
        at += frame.size() + separator.size();
        const auto last = static_cast<std::uint8_t>(frame.empty() ? 0 : frame.back());
        run.add(frames::bytes{frame});
        run.sorter.passed(8 * last, run.now, run.out());
        if (last % 4 == 1) {
            run.wait(last * 100'000);
        }
        require(run.sorter.held() <= 4 && run.sorter.held() + run.order.size() == run.added.size());
    }
    run.wait(2 * sorting::sorter_type::hold_ns);
    std::ranges::sort(run.order);
    require(run.order.size() == run.added.size() &&
            std::ranges::adjacent_find(run.order) == run.order.end());
}

void write_seeds(const std::filesystem::path& corpus) {
    using namespace frames;
    for (const wrapping& outside : wrappings()) {
        std::ofstream{corpus / outside.name} << outside.wrap({}, 0x0800, ipv4({}, 6, tcp({})));
    }
    for (const segment& inside : segments()) {
        const bytes error = u8(3) + zeros(7) + inside.make({});
        std::ofstream{corpus / inside.name}
            << vxlan({}, ethernet({}, inside.type, inside.make({})));
        std::ofstream{corpus / (std::string{"error about "} + inside.name)}
            << ethernet({}, inside.type,
                        inside.type == 0x0800 ? ipv4({9, 1}, 1, error) : ipv6({9, 1}, 58, error));
    }
    for (const cutting& each : cuttings()) {
        std::ofstream file{corpus / (std::string{"fragments of "} + each.name)};
        const std::vector<bytes> pieces = each.make({}, 1, 300);
        std::for_each(pieces.rbegin(), pieces.rend(),
                      [&](const bytes& piece) { file << piece << separator; });
    }
}

}  // namespace
}  // namespace tutti::test

/// Writes the seeds into the corpus, if the last argument names one.
extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
    if (const std::filesystem::path corpus = (*argv)[*argc - 1]; is_directory(corpus)) {
        tutti::test::write_seeds(corpus);
    }
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, std::size_t size) {
    using enum tutti::flow_scope;
    for (const auto scope : {inner, outer, hosts}) {
        tutti::test::check_key({data, data + size}, scope);
    }
    tutti::test::check_sorter({reinterpret_cast<const char*>(data), size});
    return 0;
}
