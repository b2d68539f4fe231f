// SPDX-License-Identifier: BSD-3-Clause
#include "model/shard_simulator.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>
#include <optional>
#include <random>
#include <utility>

#include "lib/ring/shard_layout.hpp"
#include "model/random.hpp"

namespace tutti::model {
namespace {

constexpr std::uint32_t most_claimed = 128;
constexpr double misses_at_once = 8;     // Cores have 10 to 24 fill buffers.
constexpr double look_again_ns = 4'000;  // While claims are paused. Sooner only slows the run.

/// Each bin's share of the packets, with the flows hashed to them at random.
std::vector<double> shares_of(const shard_scenario& scenario, unsigned bins) {
    random_bits random{scenario.seed};
    const double sum = std::accumulate(scenario.weights.begin(), scenario.weights.end(), 0.0);
    std::vector<double> shares(bins);
    for (const double weight : scenario.weights) {
        shares[random() % bins] += weight / sum;
    }
    return shares;
}

/// Something that one thread at a time can use. It costs a cache line's move only if another thread
/// used it last.
struct turnstile {
    /// Returns when a thread that came at `now` is through.
    double pass(unsigned thread, double now, double move, double time = 0) {
        return free_at = std::max(now, free_at) + time +
                         (std::exchange(last, thread) != thread ? move : 0);
    }

    double free_at = 0;
    unsigned last = 0;
};

/// The link always has more, and every queue gets its share of that. So a queue may fall a ring's
/// length behind, but then the link waits for it: the rate is the highest that loses nothing.
class simulation {
public:
    explicit simulation(const shard_scenario& scenario)
        : s_{scenario},
          layout_{s_.shards, s_.through == intake::one_queue ? 1 : std::gcd(s_.threads, s_.shards)},
          threads_(s_.threads),
          shards_(s_.shards),
          words_(layout_.lines()),
          queues_(s_.through == intake::rss ? layout_.groups : 1) {
        const std::vector<double> shares = shares_of(s_, s_.shards);
        pick_ = {shares.begin(), shares.end()};
    }

    double run() {
        double now = 0;
        while (served_ < s_.packets) {
            const auto next = std::ranges::min_element(threads_, {}, &thread::busy_until);
            now = next->busy_until;
            publish(now);
            next->busy_until = turn(next - threads_.begin(), now);
        }
        return static_cast<double>(served_) / now * 1e9;
    }

private:
    static constexpr std::size_t ring_slots = 1024;

    struct thread {
        double busy_until = 0;
        std::optional<unsigned> shard;
        unsigned queue = 0;  // That it last claimed from.
    };

    struct shard {
        std::uint32_t waiting = 0;  // With those that its holder is serving.
        std::uint32_t in_hand = 0;
        unsigned filer = 0;
    };

    struct claim {
        double filed_at;
        unsigned filer;
        std::vector<unsigned> shards;  // Of each packet.
    };

    struct queue {
        std::deque<unsigned> ring;  // The shard of each packet.
        turnstile cursor;
        turnstile filing;
        std::deque<claim> unfiled;
    };

    void publish(double now) {
        for (queue& each : queues_) {
            for (auto& all = each.unfiled; !all.empty() && all.front().filed_at <= now;
                 all.pop_front()) {
                for (const unsigned index : all.front().shards) {
                    shards_[index].waiting += 1;
                    shards_[index].filer = all.front().filer;
                }
            }
        }
        while (queues_[arriving_ % queues_.size()].ring.size() < ring_slots) {
            queues_[arriving_ % queues_.size()].ring.push_back(arriving_);
            arriving_ = pick_(random_);
        }
    }

    /// Returns when the thread is next free.
    double turn(unsigned self, double now) {
        if (const auto index = std::exchange(threads_[self].shard, std::nullopt)) {
            shard& done = shards_[*index];
            served_ += done.in_hand;
            done.waiting -= std::exchange(done.in_hand, 0);
            return write_word(self, *index, now);
        }
        const std::optional own = find_takeable(self, s_.threads);
        const std::optional any = own ? own : find_takeable(threads_[self].queue, queues_.size());
        return any ? serve(self, *any, now) : fill(self, now);
    }

    [[nodiscard]] std::optional<unsigned> find_takeable(unsigned first, unsigned step) const {
        for (unsigned index = first; index < s_.shards; index += step) {
            if (shards_[index].waiting > 0 && shards_[index].in_hand == 0) {
                return index;
            }
        }
        return std::nullopt;
    }

    /// After another thread's filing, it fetches the shard's tail, its head, its slots and the
    /// mbufs.
    double serve(unsigned self, unsigned index, double now) {
        shard& taken = shards_[index];
        taken.in_hand = taken.waiting;
        threads_[self].shard = index;
        const double fetching = 3 * s_.costs.line + taken.in_hand * s_.costs.read;
        return write_word(self, index, now) + (taken.filer != self ? fetching : 0) +
               taken.in_hand * s_.costs.work;
    }

    /// From its own queue, or if that has less than a claim, from the fullest.
    double fill(unsigned self, double now) {
        const auto backlog = [](const queue& each) { return each.ring.size(); };
        unsigned& index = threads_[self].queue = self % queues_.size();
        if (backlog(queues_[index]) < most_claimed) {
            index = std::ranges::max_element(queues_, {}, backlog) - queues_.begin();
        }
        queue& from = queues_[index];
        const std::uint32_t count = std::min(most_claimed, room_in_shards(index));
        if (count == 0 || (count < most_claimed && !from.unfiled.empty())) {
            return now + look_again_ns;
        }
        const shard_costs& cost = s_.costs;
        const double serial = s_.serial_receive ? cost.receive : 0;
        now = from.cursor.pass(self, now, 2 * cost.line, count * serial) +
              count * (cost.receive - serial + cost.hash);
        claim made{0, self, {from.ring.begin(), from.ring.begin() + count}};
        from.ring.erase(from.ring.begin(), from.ring.begin() + count);
        // The filer fetches the window, and the cursors while it fills the slots.
        const double began = std::max(now, from.filing.free_at);
        const double filled = from.filing.pass(self, now, 2 * cost.line, count * cost.file);
        made.filed_at = from.filing.free_at = mark(self, made.shards, filled);
        return now + from.unfiled.emplace_back(std::move(made)).filed_at - began;
    }

    [[nodiscard]] std::uint32_t room_in_shards(unsigned index) const {
        std::uint32_t used = 0;
        for (unsigned each = index; each < s_.shards; each += queues_.size()) {
            used = std::max(used, shards_[each].waiting);
        }
        for (const claim& each : queues_[index].unfiled) {
            used += each.shards.size();
        }
        return s_.depth - used;
    }

    /// It writes the tails and the word of each line that the claim has touched.
    double mark(unsigned self, const std::vector<unsigned>& shards, double now) {
        std::vector<bool> touched(words_.size());
        for (const unsigned index : shards) {
            touched[layout_.place_of(index).line] = true;
        }
        unsigned moves = 0;
        for (unsigned line = 0; line < words_.size(); ++line) {
            moves += touched[line] && std::exchange(words_[line].last, self) != self ? 2 : 0;
        }
        return now + std::ceil(moves / misses_at_once) * s_.costs.line;
    }

    double write_word(unsigned self, unsigned index, double now) {
        return words_[layout_.place_of(index).line].pass(self, now, s_.costs.line);
    }

    const shard_scenario& s_;
    const ring::shard_layout layout_;
    std::vector<thread> threads_;
    std::vector<shard> shards_;
    std::vector<turnstile> words_;
    std::vector<queue> queues_;
    unsigned arriving_ = 0;  // The shard of the link's next packet.
    std::uint64_t served_ = 0;
    random_bits random_{s_.seed + 1};
    std::discrete_distribution<unsigned> pick_;
};

}  // namespace

double simulate_shards(const shard_scenario& scenario) {
    return simulation{scenario}.run();
}

double rss_rate(const shard_scenario& scenario) {
    const double busiest = scenario.through == intake::tunnel
                               ? 1
                               : std::ranges::max(shares_of(scenario, scenario.threads));
    return 1e9 / (busiest * (scenario.costs.receive + scenario.costs.work));
}

}  // namespace tutti::model
