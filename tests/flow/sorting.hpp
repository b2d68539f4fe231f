// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <deque>

#include "lib/flow/fragment_sorter.hpp"
#include "tests/flow/frames.hpp"

namespace tutti::test {

/// A fragment_sorter with a clock of its own, and a record of what comes out.
struct sorting {
    struct packet {
        std::vector<std::byte> frame;
        unsigned number;
        std::uint32_t hash = 0;
    };

    struct bytes_of {
        std::span<const std::byte> operator()(const packet* one,
                                              flow::header_room& /*room*/) const {
            return one->frame;
        }
    };

    using sorter_type = flow::fragment_sorter<packet, bytes_of>;

    explicit sorting(unsigned capacity = sorter_type::most_held,
                     std::size_t rows = flow::datagram_table::usual_rows)
        : own{{}, 1, flow::datagram_table{rows}}, sorter{own, capacity} {}

    /// Another source of the same team.
    explicit sorting(flow::fragment_context& shared)
        : own{{}, 1, flow::datagram_table{1}}, sorter{shared, sorter_type::most_held} {}

    auto out() {
        return [this](packet* one, std::uint32_t hash) {
            one->hash = hash;
            order.push_back(one->number);
        };
    }

    const packet& add(const frames::bytes& frame) {
        const std::span bytes = frames::view(frame);
        added.push_back({{bytes.begin(), bytes.end()}, static_cast<unsigned>(added.size())});
        sorter.sort(&added.back(), now, out());
        return added.back();
    }

    /// The source is silent for that long.
    void wait(std::int64_t ns) {
        now += ns;
        sorter.release(now, now, out());
    }

    flow::fragment_context own;
    sorter_type sorter;
    std::int64_t now = 1;
    std::deque<packet> added;
    std::vector<unsigned> order;  ///< The numbers of those that have come out.
};

}  // namespace tutti::test
