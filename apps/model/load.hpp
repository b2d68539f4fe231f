// SPDX-License-Identifier: BSD-3-Clause
// The traffic that tutti-model is asked about: when its packets come, and whose they are.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <tutti/flow.hpp>
#include <tutti/replay.hpp>

#include "model/simulator.hpp"

namespace tutti::app {

class load {
public:
    /// What tutti-fwd would generate: the same flows, with the same headers.
    load(const synth_options& synth, flow_scope key);

    /// The timing and the flows of a capture's first million packets. Throws config_error.
    load(const std::string& path, flow_scope key);

    /// The traffic at that mean rate, for the queues and the shards of `setup`.
    [[nodiscard]] model::traffic offered_to(const model::scenario& setup, double rate) const;

    /// The share of the packets that the busiest of that many queues may get for a while.
    [[nodiscard]] double busiest_share(unsigned queues) const;

    /// A capture's own.
    [[nodiscard]] double mean_rate() const { return arrivals_.phases.front().rate; }
    [[nodiscard]] std::size_t flows() const noexcept { return flows_.size(); }
    [[nodiscard]] const std::optional<synth_options>& synth() const noexcept { return synth_; }

private:
    /// The packets that have the same two hashes.
    struct flow {
        std::uint32_t nic_hash = 0;
        std::uint32_t key_hash = 0;

        friend auto operator<=>(const flow&, const flow&) = default;
    };

    static flow flow_in(std::span<const std::byte> frame, flow_scope key) noexcept;
    [[nodiscard]] std::uint16_t queue_of(std::uint32_t number, unsigned queues) const noexcept;

    std::optional<synth_options> synth_;
    model::traffic arrivals_;
    std::vector<flow> flows_;
    std::vector<std::uint32_t> round_;  // The flow of each packet in a round, which repeats.
};

}  // namespace tutti::app
