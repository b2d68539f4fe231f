// SPDX-License-Identifier: BSD-3-Clause
#include "lib/flow/inlet.hpp"

#include "lib/base/clock.hpp"

namespace tutti::flow {

/// Collects what comes out of the sorter, and passes it on in batches.
class inlet::outflow {
public:
    outflow(inlet& owner, shard_bits& roused) noexcept : owner_{owner}, roused_{roused} {}
    outflow(const outflow&) = delete;
    ~outflow() { flush(); }

    void operator()(rte_mbuf* packet, std::uint32_t hash) noexcept {
        add(entry_for(packet, hash, owner_.overflows_.size()));
    }

    void add(entry one) noexcept {
        entries_[count_++] = one;
        if (count_ == entries_.size()) {
            flush();
        }
    }

private:
    void flush() noexcept {
        if (const std::uint32_t count = std::exchange(count_, 0); count > 0) {
            owner_.pass_on({entries_.data(), count}, count, roused_);
        }
    }

    inlet& owner_;
    shard_bits& roused_;
    std::uint32_t count_ = 0;
    std::array<entry, 128> entries_;
};

/// Held fragments count against the depth, so they may have only a quarter of it.
inlet::inlet(shard_rings& rings, fragment_context& fragments, std::span<stats::counter> overflows,
             std::uint32_t depth)
    : rings_{rings},
      overflows_{overflows},
      depth_{depth},
      turns_{depth, rings.filed()},
      sorter_{fragments, depth / 4} {}

void inlet::file(ticket claim, std::span<entry> entries, bool has_fragments,
                 shard_bits& roused) noexcept {
    if (entries.size() < claim.span) [[unlikely]] {  // The driver has dropped some.
        pass_on({}, claim.span - entries.size(), roused);
    }
    const auto in_turn = [&](std::span<entry> batch, entry summary) {
        if (summary.shard == unsorted || holds_fragments()) [[unlikely]] {
            sort(batch, roused);
        } else if (!batch.empty()) {
            pass_on(batch, batch.size(), roused);
        }
    };
    turns_.complete(in_turn, claim, entries, {nullptr, has_fragments ? unsorted : 0});
}

void inlet::sort(std::span<entry> batch, shard_bits& roused) noexcept {
    const std::int64_t now = now_ns();
    outflow out{*this, roused};
    for (const entry each : batch) {
        each.shard == unsorted ? sorter_.sort(each.item, now, out) : out.add(each);
    }
    sorter_.passed(batch.size(), now, out);
}

void inlet::release(std::int64_t until_ns, shard_bits& roused) noexcept {
    outflow out{*this, roused};
    sorter_.release(until_ns, now_ns(), out);
}

void inlet::pass_on(std::span<entry> entries, std::uint32_t span, shard_bits& roused) noexcept {
    // [issued] Pairs with itself. The limit that allows this ticket may be one that the claimer of
    // an earlier ticket saw. Without it, we could park in a slot that is still being filed.
    const position first = turns_.issued.fetch_add(span, ring::acq_rel);
    rings_.file({first, span}, entries, roused, [&](entry lost) {
        rte_pktmbuf_free(lost.item);
        overflows_[lost.shard].add_shared(1);
    });
}

}  // namespace tutti::flow
