// SPDX-License-Identifier: BSD-3-Clause
#include "bench/moving/traffic.hpp"

#include <algorithm>
#include <numeric>

#include <tutti/error.hpp>

#include "drivers/replay/port.hpp"
#include "drivers/replay/synth_feed.hpp"

namespace tutti::bench {
namespace {

constexpr std::int64_t history_ns = 100'000'000;  // The longest period of a rebalancer.
constexpr std::int64_t lead_in_ns = 3'000'000;

/// One queue's packets, whose tokens are their hashes.
class listed_feed {
public:
    void add(replay::scheduled packet) { packets_.push_back(packet); }

    std::uint32_t next(std::span<replay::scheduled> out) noexcept {
        const std::size_t count = std::min(out.size(), packets_.size() - at_);
        std::copy_n(packets_.data() + std::exchange(at_, at_ + count), count, out.begin());
        return count;
    }

    std::uint64_t skip_before(std::int64_t ns) noexcept {
        const std::size_t from = at_;
        while (!ended() && packets_[at_].due_ns < ns) {
            ++at_;
        }
        return at_ - from;
    }

    static replay::frame open(std::uint64_t token) noexcept {
        static constexpr std::array<std::byte, 64> bytes{};
        return {bytes, bytes.size(), static_cast<std::uint32_t>(token), replay::verdict::carry};
    }

    [[nodiscard]] bool ended() const noexcept { return at_ == packets_.size(); }
    static void close(std::span<replay::scheduled> /*packets*/) noexcept {}
    static double peak_rate(std::uint32_t /*packets*/) noexcept { return 0; }

private:
    std::vector<replay::scheduled> packets_;
    std::size_t at_ = 0;
};

std::vector<std::uint8_t> dealt_by(const std::vector<unsigned>& loads) {
    std::vector<unsigned> parts(loads.size());
    std::iota(parts.begin(), parts.end(), 0);
    std::ranges::stable_sort(parts, std::greater{}, [&](unsigned part) { return loads[part]; });
    std::vector<std::uint8_t> owners(loads.size());
    std::array<unsigned, threads> given{};
    for (const unsigned part : parts) {
        owners[part] = std::ranges::min_element(given) - given.begin();
        given[owners[part]] += loads[part] + 1;  // Or all the idle parts would go to one thread.
    }
    return owners;
}

}  // namespace

traffic::traffic(const workload& offered, rte_mempool* pool) : pool_{pool} {
    const synth_options synth{
        .flows = buckets,
        .seed = offered.seed,
        .heavy = {offered.skew > 0 ? offered.cores : 0, offered.skew, offered.dwell}};
    auto feeds = replay::synth_feed::make(synth, {.pool = pool, .rate = offered.rate()});
    for (replay::scheduled packet{}; feeds[0].next({&packet, 1}) > 0 &&
                                     packet.due_ns - history_ns < offered.duration.count();) {
        packets_.push_back({packet.due_ns - history_ns, replay::synth_feed::flow_of(packet.token)});
    }
    if (played() == 0) {
        throw config_error("a trial has no packets; raise --load or --duration");
    }
}

device traffic::on_nic(unsigned queues, const std::function<unsigned(arrival)>& steer) const {
    std::vector<listed_feed> feeds(queues);
    std::uint64_t number = 0;
    for (arrival packet : std::span{packets_}.last(played())) {
        packet.due_ns += lead_in_ns;
        feeds[steer(packet)].add({packet.due_ns, number++ * buckets + packet.bucket});
    }
    return replay::make_device("moving", std::move(feeds), {.pool = pool_, .slots = ring_slots});
}

timetable::timetable(const traffic& offered, unsigned parts, std::chrono::nanoseconds period)
    : period_ns_{period.count()} {
    std::vector<unsigned> loads(parts);
    for (const arrival& packet : offered.packets()) {
        const std::int64_t ns = packet.due_ns + lead_in_ns;
        while (ns >= std::ssize(owners_) * period_ns_) {
            owners_.push_back(dealt_by(std::exchange(loads, std::vector<unsigned>(parts))));
        }
        loads[packet.bucket % parts] += ns >= -period_ns_ ? 1 : 0;
    }
}

}  // namespace tutti::bench
