// SPDX-License-Identifier: BSD-3-Clause
// The hashes of the datagrams whose first fragments came lately. All of a team's sources share it,
// since a NIC may put a datagram's fragments on different queues.
//
// A datagram is open until all its bytes have come, or for a second. After that, a fragment with
// its name may be a duplicate, or may be of another datagram that has the same id.
//
// Every access is relaxed and pairs with nothing. A name and its hash are one word, and the other
// fields only say whether the datagram is open. One source's threads are ordered by their turns.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

#include "lib/ring/sync.hpp"

namespace tutti::flow {

class datagram_table {
public:
    /// With four datagrams to a row, about one in 10,000 is forgotten after 1,000 later ones.
    static constexpr std::size_t usual_rows = 4096;

    struct memory {
        std::uint32_t hash;
        bool open;
    };

    /// `rows` is a power of two.
    explicit datagram_table(std::size_t rows = usual_rows) : rows_(rows) {}

    /// It takes the place of one with that name, or else of the oldest in its row.
    void begin(std::uint64_t name, std::uint32_t hash, std::int64_t now) noexcept {
        datagram* place = find(name);
        if (place == nullptr) {
            row& own = row_of(name);
            place = &own.places[own.begun.fetch_add(1, ring::relaxed) % own.places.size()];
        }
        place->begun_ns.store(now, ring::relaxed);
        place->seen.store(0, ring::relaxed);
        place->length.store(UINT32_MAX, ring::relaxed);
        place->label.store(tag_of(name) << 32U | hash, ring::relaxed);
    }

    /// Counts a fragment of it, the first too.
    void count(std::uint64_t name, std::uint32_t offset, std::uint32_t bytes, bool last) noexcept {
        if (datagram* known = find(name)) {
            known->seen.fetch_add(bytes, ring::relaxed);
            if (last) {
                known->length.store(offset + bytes, ring::relaxed);
            }
        }
    }

    [[nodiscard]] std::optional<memory> recall(std::uint64_t name, std::int64_t now) noexcept {
        for (const datagram& each : row_of(name).places) {
            if (const std::uint64_t label = each.label.load(ring::relaxed);
                label >> 32U == tag_of(name)) {
                return memory{static_cast<std::uint32_t>(label),
                              each.seen.load(ring::relaxed) < each.length.load(ring::relaxed) &&
                                  now - each.begun_ns.load(ring::relaxed) < longest_open_ns};
            }
        }
        return std::nullopt;
    }

private:
    static constexpr std::int64_t longest_open_ns = 1'000'000'000;

    struct datagram {
        std::atomic<std::uint64_t> label{0};  // The name's tag, and the hash.
        std::atomic<std::int64_t> begun_ns{0};
        std::atomic<std::uint32_t> seen{0};    // In bytes.
        std::atomic<std::uint32_t> length{0};  // Known from the last fragment.
    };

    struct row {
        std::array<datagram, 4> places;
        std::atomic<std::uint32_t> begun{0};
    };

    /// Never 0, which is that of an unused place.
    static std::uint64_t tag_of(std::uint64_t name) noexcept { return name >> 32U | 1U; }

    row& row_of(std::uint64_t name) noexcept { return rows_[name & (rows_.size() - 1)]; }

    datagram* find(std::uint64_t name) noexcept {
        auto& places = row_of(name).places;
        const auto found = std::ranges::find(places, tag_of(name), [](const datagram& each) {
            return each.label.load(ring::relaxed) >> 32U;
        });
        return found != places.end() ? &*found : nullptr;
    }

    std::vector<row> rows_;
};

}  // namespace tutti::flow
