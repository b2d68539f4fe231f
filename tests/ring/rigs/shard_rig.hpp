// SPDX-License-Identifier: BSD-3-Clause
#pragma once

#include <array>
#include <deque>

#include "lib/ring/shard_rings.hpp"
#include "tests/ring/rigs/rig.hpp"

namespace tutti::test {

/// Workers that claim from two sources, file into shards, and serve them. Each shard must see its
/// packets once, in each source's order, with one thread in it at a time.
///
/// A worker looks for a shard only after it has filed, given or been woken, as if it slept the rest
/// of the time. So a packet that is filed and then overlooked counts as lost. The rings are
/// `window` deep. If buffers are scarce, claims do not wait for shard 0, which may overflow. Some
/// packets are held back for a turn, as fragments are.
template <class Sync, bool Pinned, template <class, class> class Rings = ring::shard_rings>
class shard_rig {
public:
    /// Packet n is from source n mod 2.
    explicit shard_rig(const shape& s)
        : shape_{s},
          shards_{Pinned ? s.workers : s.workers + 1},
          packets_{s.packets},
          appetites_{s.burst},
          ready_{{shards_, 2, 2}} {
        while (sources_.size() < 2) {
            sources_.emplace_back(*this);
        }
    }

    bool step(unsigned thread) noexcept {
        worker& self = workers_[thread - 1];
        if (Pinned && self.woken.exchange(false, ring::acquire)) {  // Pairs with wake().
            self.looks = true;
        }
        self.looks = self.looks && serve(thread);
        const unsigned first = self.turns++;
        const bool claimed = claim(thread, first % 2) || claim(thread, (first + 1) % 2);
        return claimed || release(thread, 0) || release(thread, 1) || self.looks;
    }

    [[nodiscard]] bool finished(unsigned thread) const noexcept {
        if (thread == device_thread) {
            return true;
        }
        return Pinned ? delivered() == shape_.packets
                      : filed_.get() == shape_.packets && !workers_[thread - 1].looks;
    }

    [[nodiscard]] std::uint32_t claimed() const noexcept { return claimed_.get(); }
    [[nodiscard]] std::uint32_t overflowed() const noexcept { return overflowed_.get(); }
    [[nodiscard]] std::uint32_t delivered() const noexcept { return served_.get() + overflowed(); }
    void verify() const noexcept { packets_.require_all(2); }

private:
    using rings = Rings<std::uint32_t, Sync>;
    using entry = typename rings::entry;

    static constexpr std::uint32_t nothing = UINT32_MAX;

    struct source {
        explicit source(shard_rig& rig)
            : next{rig.shape_.start},
              shards{rig.ready_, rig.shape_.window, UINT32_MAX, rig.shape_.start} {}

        typename Sync::template atomic<position> next;  // Relaxed: it only picks a ticket's owner.
        rings shards;
        typename Sync::template plain<std::uint32_t> held{nothing};  // Used in a turn.
        // By shard: the least number that may come next. Two threads in a shard race on it.
        std::array<typename Sync::template plain<std::uint32_t>, most_workers + 1> least{};
    };

    struct worker {
        bool looks = false;
        unsigned turns = 0;
        typename Sync::template atomic<bool> woken{false};
    };

    /// Shard 0 has more than its share, so that it fills.
    [[nodiscard]] std::uint32_t shard_of(std::uint32_t number) const noexcept {
        return number / 2 % 4 < 3 ? 0 : 1 + (number / 8 + number) % shards_;
    }

    bool claim(unsigned thread, unsigned from) noexcept {
        source& own = sources_[from];
        const auto waits_for = [&](unsigned shard, auto... /*state*/) {
            return shard > 0 || !shape_.scarce;
        };
        const position limit = own.shards.allow(waits_for).limit;
        const position end = shape_.start + (shape_.packets + 1 - from) / 2;
        position first = own.next.load(ring::relaxed);
        const std::uint32_t count = ring::claimable(first, end, limit, appetites_.next(thread));
        if (count == 0 ||
            !own.next.compare_exchange_strong(first, first + count, ring::relaxed, ring::relaxed)) {
            return false;
        }
        claimed_.add(count);
        std::array<entry, most_burst> batch;
        for (std::uint32_t i = 0; i < count; ++i) {
            const auto number = static_cast<std::uint32_t>(2 * (first + i - shape_.start) + from);
            ledger<Sync>::take_in_hand(packets_.at(number), 0);
            batch[i] = {number, shard_of(number) % shards_};
        }
        ring::shard_bits roused;
        own.shards.file({first, count}, std::span{batch}.first(count), {}, roused, sift(own));
        roused.for_each([&](unsigned shard) { wake(thread, shard); });
        return true;
    }

    bool release(unsigned thread, unsigned from) noexcept {
        source& own = sources_[from];
        ring::shard_bits roused;
        const auto work = [&](auto& put) { return let_go(own, put), 0U; };
        const bool did =
            own.shards.held_back() > 0 && own.shards.try_extra_turn(roused, sift(own), work);
        roused.for_each([&](unsigned shard) { wake(thread, shard); });
        return did;
    }

    auto sift(source& own) noexcept {
        return [&](auto batch, entry /*summary*/, auto& put) {
            for (const entry each : batch) {
                let_go(own, put);
                each.item / 2 % 3 == 1 ? void(own.held = each.item) : file(each.item, put);
            }
            return own.held != nothing ? 1U : 0U;
        };
    }

    void let_go(source& own, auto& put) noexcept {
        if (const std::uint32_t number = own.held; number != nothing) {
            own.held = nothing;
            file(number, put);
        }
    }

    void file(std::uint32_t number, auto& put) noexcept {
        if (const entry each{number, shard_of(number) % shards_}; !put(each)) {
            Sync::require(shape_.scarce && each.shard == 0, "a claim below the limit did not fit");
            ledger<Sync>::take_in_hand(packets_.at(number), 1);
            overflowed_.add(1);
        }
        filed_.add(1);
    }

    void wake(unsigned thread, unsigned shard) noexcept {
        if (Pinned) {
            workers_[shard].woken.exchange(true, ring::release);  // Pairs with step().
        } else {
            workers_[thread - 1].looks = true;
        }
    }

    bool serve(unsigned thread) noexcept {
        ring::shard_bits found;
        ready_.find_takeable(0, found);
        ready_.find_takeable(1, found);
        for (unsigned shard = 0; shard < shards_; ++shard) {
            if (!found.has(shard) || (Pinned && shard != thread - 1) || !ready_.take(shard)) {
                continue;
            }
            bool unfinished = false;
            for (source& each : sources_) {
                unfinished = read(each, shard, appetites_.next(thread)) || unfinished;
            }
            ready_.give(shard, unfinished);
            return true;
        }
        return false;
    }

    /// Returns whether it left any.
    bool read(source& from, unsigned shard, std::uint32_t most) noexcept {
        const std::uint32_t readable = from.shards.readable(shard);
        std::array<std::uint32_t, most_burst> room;
        const std::span numbers{room.data(), std::min(readable, most)};
        from.shards.read(shard, numbers);
        for (const std::uint32_t number : numbers) {
            Sync::require(shard_of(number) % shards_ == shard, "a packet is in the wrong shard");
            Sync::require(from.least[shard] <= number, "a shard's packets are out of order");
            from.least[shard] = number + 1;
            ledger<Sync>::take_in_hand(packets_.at(number), 1);
        }
        served_.add(numbers.size());
        return readable > most;
    }

    const shape shape_;
    const unsigned shards_;
    const ledger<Sync> packets_;
    appetites appetites_;
    typename rings::ready_type ready_;
    std::deque<source> sources_;
    std::array<worker, most_workers> workers_{};
    tally claimed_;
    tally filed_;
    tally served_;
    tally overflowed_;
};

}  // namespace tutti::test
