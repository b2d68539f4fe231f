// SPDX-License-Identifier: BSD-3-Clause
// The frames of a capture, in memory.
//
// They lie back to back in chunks, each behind a small record whose address is its token. Chunks
// are aligned to their size, so a token also leads to its chunk. A chunk is used again once all its
// frames are closed; a thread that stalls with a frame open holds up that one chunk only.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <memory>
#include <new>
#include <optional>
#include <vector>

#include "drivers/replay/feed.hpp"
#include "lib/base/symmetric_rss.hpp"
#include "lib/capture/ethernet.hpp"
#include "lib/flow/key.hpp"
#include "lib/ring/sync.hpp"

namespace tutti::replay {

/// One thread at a time adds frames. Any thread opens and closes them.
class capture_store {
public:
    static constexpr std::uint32_t max_frame_bytes = 65535;
    static constexpr std::size_t chunk_bytes = 1 << 20;

    explicit capture_store(bool symmetric_rss = false) noexcept : symmetric_{symmetric_rss} {}

    /// Readies room for one frame of any size. False if that would take more than `limit` bytes.
    [[nodiscard]] bool make_room(std::uint64_t limit) {
        if (free_.size() >= sizeof(record) + max_frame_bytes + alignof(record)) {
            return true;
        }
        const auto reusable = std::ranges::find_if(chunks_, &chunk::all_closed);
        if (reusable != chunks_.end()) {
            current_ = reusable->get();
        } else if ((chunks_.size() + 1) * chunk_bytes <= std::max(limit, 2 * chunk_bytes)) {
            current_ = chunks_.emplace_back(new_chunk()).get();
        } else {
            return false;
        }
        free_ = current_->records;
        return true;
    }

    /// Returns the token. Each call needs a make_room() before it.
    std::uint64_t add(const std::optional<capture::ethernet_frame>& from) noexcept {
        auto* added = new (free_.data()) record{.verdict = verdict_on(from)};
        if (from && added->verdict == verdict::carry) {
            std::byte* const bytes = free_.data() + sizeof(record);
            if (from->header) {
                std::memcpy(bytes, from->header->data(), from->header->size());
            }
            added->stored = from->captured_bytes();
            added->length = from->wire_bytes;
            std::copy_n(from->rest.data(), from->rest.size(),
                        bytes + added->stored - from->rest.size());
            const flow::tuple seen = flow::rss_tuple({bytes, added->stored});
            added->flow_hash = symmetric_ ? symmetric_rss::hash(seen.fold()) : seen.one_way_hash();
        }
        const std::size_t padded = (added->stored + alignof(record) - 1) & ~(alignof(record) - 1);
        free_ = free_.subspan(sizeof(record) + padded);
        ++current_->added;
        return reinterpret_cast<std::uintptr_t>(added);
    }

    static verdict verdict_on(const std::optional<capture::ethernet_frame>& from) noexcept {
        if (!from) {
            return verdict::unsupported;
        }
        return from->wire_bytes > max_frame_bytes ? verdict::oversize : verdict::carry;
    }

    static frame open(std::uint64_t token) noexcept {
        const auto* at = reinterpret_cast<const record*>(token);
        return {{reinterpret_cast<const std::byte*>(at + 1), at->stored},
                at->length,
                at->flow_hash,
                at->verdict};
    }

    /// One atomic addition for each run of packets from the same chunk.
    static void close(std::span<const scheduled> packets) noexcept {
        for (auto first = packets.begin(); first != packets.end();) {
            chunk* const home = chunk_of(*first);
            const auto last = std::find_if(first, packets.end(),
                                           [&](scheduled one) { return chunk_of(one) != home; });
            // [closed] Release; pairs with all_closed(). Without it, new frames could overwrite
            // these while we still copy them.
            home->closed.fetch_add(last - first, std::memory_order_release);
            first = last;
        }
    }

    /// The queue that RSS would give a frame.
    static std::size_t queue_of(std::uint64_t token, std::size_t queues) noexcept {
        return queue_for(open(token).flow_hash, queues);
    }

private:
    struct record {
        std::uint32_t flow_hash = 0;
        std::uint16_t length = 0;
        std::uint16_t stored = 0;
        replay::verdict verdict;
    };

    /// A chunk's counts of frames. They are not reset when the chunk is used again.
    struct chunk {
        [[nodiscard]] bool all_closed() const noexcept {
            return closed.load(std::memory_order_acquire) == added;  // [closed] Pairs with close().
        }

        alignas(ring::cache_line) std::uint64_t added = 0;            // Written by the adder.
        alignas(ring::cache_line) std::atomic<std::uint64_t> closed;  // Written by any consumer.
        alignas(ring::cache_line) std::array<std::byte, chunk_bytes - 2 * ring::cache_line> records;
    };

    static_assert(sizeof(chunk) == chunk_bytes);

    static constexpr std::align_val_t chunk_alignment{chunk_bytes};

    struct delete_chunk {
        void operator()(chunk* old) const noexcept { operator delete(old, chunk_alignment); }
    };

    using chunk_pointer = std::unique_ptr<chunk, delete_chunk>;

    static chunk_pointer new_chunk() {
        return chunk_pointer{new (operator new(chunk_bytes, chunk_alignment)) chunk};
    }

    static chunk* chunk_of(scheduled packet) noexcept {
        return reinterpret_cast<chunk*>(packet.token & ~std::uint64_t{chunk_bytes - 1});
    }

    bool symmetric_;
    std::vector<chunk_pointer> chunks_;
    chunk* current_ = nullptr;
    std::span<std::byte> free_;
};

}  // namespace tutti::replay
