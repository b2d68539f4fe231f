// SPDX-License-Identifier: BSD-3-Clause
// Which of the generator's flows are heavy, as time goes by.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include <tutti/replay.hpp>

#include "model/random.hpp"

namespace tutti::replay {

/// Every queue has its own copy. They draw the same numbers, so they agree without sharing memory.
class heavy_rota {
public:
    static constexpr std::uint32_t max_flows = 64;

    struct flow {
        std::int64_t until_ns;
        std::uint32_t place;  ///< In the round of turns. The flow whose turn that is, is heavy.
    };

    heavy_rota() = default;

    /// The first flows are already part of the way through their time.
    heavy_rota(const synth_options& synth, std::uint32_t places) noexcept
        : random_{~synth.seed},
          dwell_ns_{static_cast<double>(synth.heavy.dwell.count())},
          places_{places},
          count_{synth.heavy.flows} {
        for (flow& each : std::span{flows_}.first(count_)) {
            each = draw(0, random_.uniform());
        }
    }

    [[nodiscard]] std::span<const flow> flows() const noexcept { return {flows_.data(), count_}; }

    [[nodiscard]] std::int64_t next_change_ns() const noexcept {
        return count_ == 0 ? INT64_MAX : flows_[first_to_end()].until_ns;
    }

    /// Moves on to next_change_ns(), where one heavy flow ends and another begins.
    void change() noexcept {
        flow& ended = flows_[first_to_end()];
        ended = draw(ended.until_ns, 0.5 + random_.uniform());
    }

private:
    flow draw(std::int64_t from_ns, double dwells) noexcept {
        return {from_ns + std::llround(dwells * dwell_ns_), random_.below(places_)};
    }

    [[nodiscard]] std::size_t first_to_end() const noexcept {
        return std::ranges::min_element(flows(), {}, &flow::until_ns) - flows().begin();
    }

    random_bits random_{0};
    double dwell_ns_ = 0;
    std::uint32_t places_ = 0;
    std::uint32_t count_ = 0;
    std::array<flow, max_flows> flows_{};
};

}  // namespace tutti::replay
