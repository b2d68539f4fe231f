// SPDX-License-Identifier: BSD-3-Clause
#include "bench/moving/traffic.hpp"

#include <algorithm>
#include <numeric>

#include "drivers/replay/port.hpp"
#include "model/random.hpp"

namespace tutti::bench {
namespace {

constexpr double heavy_share = 0.3;
constexpr double history_ns = 100e6;  // The longest period of a rebalancer.
constexpr std::int64_t lead_in_ns = 5'000'000;
constexpr std::uint32_t ring_slots = 16384;  // An overload shows as a wait, and rarely as a loss.

/// One queue's packets, whose tokens are their buckets.
class listed_feed {
public:
    void add(arrival packet) { packets_.push_back({packet.due_ns + lead_in_ns, packet.bucket}); }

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

traffic::traffic(double rate, std::chrono::nanoseconds dwell, std::chrono::nanoseconds duration,
                 std::uint64_t seed) {
    random_bits random{seed};
    struct heavy_flow {
        unsigned bucket = 0;
        double until_ns = -history_ns;
    };
    std::array<heavy_flow, 2> heavy;
    for (double now = -history_ns; now < duration.count();) {
        const auto pick = static_cast<std::size_t>(random.uniform() / heavy_share);
        if (pick < heavy.size() && now >= heavy[pick].until_ns) {
            heavy[pick] = {random.below(buckets), now + dwell.count() * (0.5 + random.uniform())};
        }
        packets_.push_back({static_cast<std::int64_t>(now),
                            pick < heavy.size() ? heavy[pick].bucket : random.below(buckets)});
        now += random.exponential(1e9 / rate);
    }
}

device traffic::on_nic(unsigned queues, const std::function<unsigned(arrival)>& steer,
                       rte_mempool* pool) const {
    std::vector<listed_feed> feeds(queues);
    for (const arrival& packet : packets_) {
        if (packet.due_ns >= 0) {
            feeds[steer({packet.due_ns + lead_in_ns, packet.bucket})].add(packet);
        }
    }
    return replay::make_device("moving", std::move(feeds), {.pool = pool, .slots = ring_slots});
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
