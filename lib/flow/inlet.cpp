// SPDX-License-Identifier: BSD-3-Clause
#include "lib/flow/inlet.hpp"

#include "lib/base/clock.hpp"

namespace tutti::flow {

[[gnu::always_inline]] inline void inlet::put_or_drop(entry each, auto& put) noexcept {
    if (!put(each)) [[unlikely]] {
        rte_pktmbuf_free(each.item);
        overflows_[each.shard].add_shared(1);
    }
}

auto inlet::sorted_into(auto& put) noexcept {
    return [&](rte_mbuf* packet, std::uint32_t hash) {
        put_or_drop(entry_for(packet, hash, overflows_.size()), put);
    };
}

/// It takes a copy of `put`, so that the usual turn can keep its own in registers.
[[gnu::noinline]] std::uint32_t inlet::sort(std::span<entry> batch, auto put) noexcept {
    const std::int64_t now = now_ns();
    for (const entry each : batch) {
        each.shard == unsorted ? sorter_.sort(each.item, now, sorted_into(put))
                               : put_or_drop(each, put);
    }
    sorter_.passed(batch.size(), now, sorted_into(put));
    return sorter_.held();
}

auto inlet::sift() noexcept {
    return [this](std::span<entry> batch, entry summary, auto& put) {
        if (summary.shard == unsorted || sorter_.held() > 0) [[unlikely]] {
            return sort(batch, put);
        }
        for (const entry each : batch) {
            put_or_drop(each, put);
        }
        return 0U;
    };
}

void inlet::file(ticket claim, std::span<entry> entries, bool has_fragments,
                 shard_bits& roused) noexcept {
    rings_.file(claim, entries, {nullptr, has_fragments ? unsorted : 0}, roused, sift());
}

bool inlet::try_release(std::int64_t until_ns, shard_bits& roused) noexcept {
    return rings_.try_extra_turn(roused, sift(), [&](auto& put) {
        sorter_.release(until_ns, now_ns(), sorted_into(put));
        return sorter_.held();
    });
}

}  // namespace tutti::flow
