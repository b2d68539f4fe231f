// SPDX-License-Identifier: BSD-3-Clause
// The traffic that tutti-model is asked about: when its packets come, and whose they are.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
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

    /// Puts the traffic, at that mean rate, into `setup`. It is spread over the queues and the
    /// shards that `setup` has, and refers to this object.
    void offer(model::scenario& setup, double rate) const;

    /// A capture's own.
    [[nodiscard]] double mean_rate() const { return arrivals_.phases.front().rate; }
    [[nodiscard]] std::size_t flows() const noexcept { return flows_.size(); }
    [[nodiscard]] const std::optional<synth_options>& synth() const noexcept { return synth_; }

    /// What the NIC, or a team, makes of a flow's headers. See lib/flow/homes.hpp.
    struct digest {
        [[nodiscard]] std::uint32_t hash() const noexcept { return strong; }
        [[nodiscard]] std::uint16_t fold() const noexcept { return folded; }
        friend auto operator<=>(const digest&, const digest&) = default;

        std::uint32_t strong = 0;
        std::uint16_t folded = 0;
    };

    struct flow {
        friend auto operator<=>(const flow&, const flow&) = default;

        digest by_nic;
        digest by_key;
    };

private:
    [[nodiscard]] std::vector<model::packet_label> labels_in(const model::scenario& setup) const;
    [[nodiscard]] double busiest_share(std::span<const model::packet_label> labels) const;

    const flow_scope key_;
    std::optional<synth_options> synth_;
    model::traffic arrivals_;
    std::vector<flow> flows_;
    std::vector<std::uint32_t> round_;  // The flow of each packet in a round, which repeats.
};

}  // namespace tutti::app
