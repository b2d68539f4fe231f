// SPDX-License-Identifier: BSD-3-Clause
#include "apps/model/load.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <memory>
#include <numeric>

#include <tutti/error.hpp>

#include "apps/common/units.hpp"
#include "drivers/replay/feed.hpp"
#include "drivers/replay/synth_frames.hpp"
#include "drivers/replay/synth_heavy.hpp"
#include "lib/base/symmetric_rss.hpp"
#include "lib/capture/ethernet.hpp"
#include "lib/capture/reader.hpp"
#include "lib/capture/timeline.hpp"
#include "lib/flow/homes.hpp"

namespace tutti::app {
namespace {

using shape = model::traffic::shape;

constexpr std::size_t most_recorded = 1'000'000;

/// As much of a packet as its headers can take up. It is empty if it has no Ethernet form.
std::vector<std::byte> headers_of(const capture::packet& packet) {
    std::vector<std::byte> bytes;
    if (const std::optional frame = capture::to_ethernet(packet)) {
        if (frame->header) {
            bytes.assign(frame->header->begin(), frame->header->end());
        }
        const std::size_t length = std::min<std::size_t>(frame->rest.size(), max_header_bytes);
        std::ranges::copy(frame->rest.first(length), std::back_inserter(bytes));
    }
    return bytes;
}

model::traffic recorded_arrivals(std::vector<double> gaps, const std::string& path) {
    const double length = std::accumulate(gaps.begin(), gaps.end(), 0.0);
    if (length == 0) {
        throw config_error("--replay " + app::quoted(path) +
                           " has no timing to model, since it lacks two packets with different "
                           "stamps; use --synth");
    }
    const double mean = length / (gaps.size() - 1);
    gaps.front() = mean;  // Between two loops.
    std::ranges::for_each(gaps, [&](double& gap) { gap /= mean; });
    return {.form = shape::recorded,
            .phases = {{0, 1e9 / mean}},
            .gaps = std::make_shared<std::vector<double>>(std::move(gaps))};
}

/// Gives each packet's place in the round. Poisson packets take one at random, or that of a heavy
/// flow, and all others take them in turn.
class places {
public:
    places(const std::optional<synth_options>& synth, std::uint32_t count)
        : count_{count},
          at_random_{synth && synth->pattern == arrivals::poisson},
          heavy_share_{synth && synth->heavy.flows > 0 ? synth->heavy.share : 0},
          heavy_{synth ? replay::heavy_rota{*synth, count} : replay::heavy_rota{}},
          random_{synth ? random_bits{synth->seed}() : 0} {}

    std::uint32_t next(double time) noexcept {
        while (time >= heavy_.next_change_ns()) {
            heavy_.change();
        }
        if (random_.uniform() <= heavy_share_) {
            return heavy_.flows()[random_.below(heavy_.flows().size())].place;
        }
        return at_random_ ? random_.below(count_) : given_++ % count_;
    }

private:
    std::uint32_t count_;
    bool at_random_;
    double heavy_share_;
    replay::heavy_rota heavy_;
    random_bits random_;
    std::uint64_t given_ = 0;
};

load::flow flow_in(std::span<const std::byte> frame, flow_scope key) noexcept {
    const flow::tuple outside = flow::rss_tuple(frame);
    const flow::tuple inside = flow::tuple_of(frame, key);
    return {{outside.one_way_hash(), outside.fold()}, {inside.hash(), inside.fold()}};
}

/// A queue, as a team that chooses its shards' homes sees it.
struct nic_queue {
    [[nodiscard]] const fold_set& folds() const noexcept { return own; }

    fold_set own;
};

}  // namespace

load::load(const synth_options& synth, flow_scope key)
    : key_{key},
      synth_{synth},
      arrivals_{.form = synth.pattern == arrivals::poisson    ? shape::poisson
                        : synth.pattern == arrivals::constant ? shape::constant
                                                              : shape::burst},
      round_{replay::synth_round(synth)} {
    for (std::uint32_t number = 0; number < synth.flows; ++number) {
        std::vector<std::byte> frame = replay::synth_headers(synth, number);
        frame.resize(synth.frame_bytes + replay::overhead_of(synth.tunnel));
        flows_.push_back(flow_in(frame, key));
    }
}

load::load(const std::string& path, flow_scope key) : key_{key} {
    capture::reader file{path};
    capture::timeline clock;
    std::vector<double> gaps;
    std::map<flow, std::uint32_t> numbers;
    while (const auto packet = gaps.size() < most_recorded ? file.next() : std::nullopt) {
        gaps.push_back(
            std::min(clock.advance(packet->unix_ns).gap_ns, capture_options{}.max_gap.count()));
        const auto [known, is_new] =
            numbers.emplace(flow_in(headers_of(*packet), key), numbers.size());
        if (is_new) {
            flows_.push_back(known->first);
        }
        round_.push_back(known->second);
    }
    arrivals_ = recorded_arrivals(std::move(gaps), path);
}

/// As in tutti-fwd's replays, generated flows are dealt out evenly and all others are hashed. A
/// team that goes by flow has the hash made symmetric, so that its shards can have homes.
std::vector<model::packet_label> load::labels_in(const model::scenario& setup) const {
    const unsigned count = setup.aim.queues;
    const bool symmetric = goes_by_flow(setup.share) && key_ != flow_scope::hosts;
    std::vector<model::packet_label> labels;
    std::vector<nic_queue> queues(count);
    for (const flow& each : flows_) {
        const std::uint32_t number = labels.size();
        const std::uint32_t hash =
            symmetric ? symmetric_rss::hash(each.by_nic.fold()) : each.by_nic.hash();
        const std::uint16_t queue = !synth_ ? replay::queue_for(hash, count)
                                    : synth_->tunnel == synth_tunnel::none ? number % count
                                                                           : 0;
        labels.push_back({number, queue});
        queues[queue].own[each.by_nic.fold()] = synth_.has_value();
    }
    for (unsigned queue = 0; queue < count && symmetric && !synth_; ++queue) {
        queues[queue].own = symmetric_rss::folds_where(
            [&](std::uint32_t hash) { return replay::queue_for(hash, count) == queue; });
    }
    const tutti::flow::homes homes{queues, std::gcd(setup.shard_count(), setup.aim.threads)};
    for (model::packet_label& label : labels) {
        label.shard = homes.hash(flows_[label.flow].by_key) % setup.shard_count();
    }
    return labels;
}

/// The share of the packets that one queue may get for a while.
double load::busiest_share(std::span<const model::packet_label> labels) const {
    std::array<double, model::scenario::max_threads> shares{};
    for (const std::uint32_t number : round_) {
        shares[labels[number].queue] += 1.0 / round_.size();
    }
    // Every heavy flow may be on that queue at once.
    const double heavy = synth_ && synth_->heavy.flows > 0 ? synth_->heavy.share : 0;
    return std::lerp(std::ranges::max(shares), 1.0, heavy);
}

void load::offer(model::scenario& setup, double rate) const {
    const auto labels = std::make_shared<const std::vector<model::packet_label>>(labels_in(setup));
    setup.offered = arrivals_;
    setup.offered.phases = {{0, rate}};
    setup.offered.label_of = [this, labels,
                              turns = places(synth_, round_.size())](double time) mutable {
        return (*labels)[round_[turns.next(time)]];
    };
    // As a generator does, steady traffic tells the ring guard its own peak.
    if (arrivals_.form == shape::poisson || arrivals_.form == shape::constant) {
        setup.aim.link_rate = rate * busiest_share(*labels);
    }
}

}  // namespace tutti::app
