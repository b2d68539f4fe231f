// SPDX-License-Identifier: BSD-3-Clause
// Handing one source's packets to their shards, in order, with no dispatcher.
//
// Threads claim and hash side by side. An order_window then gives one of them at a time a turn, in
// ticket order. In it, the thread files the batch into a ring for each shard, and marks those
// shards in a ready_set. So each ring has one writer at a time, the filer, and one reader, the
// shard's holder. A turn may hold some items back, and file them in a later one.
//
// Invariants
//   1. head <= tail <= head + depth in each ring, and its items are in the order they were filed.
//   2. An item's shard is marked after its tail has moved, so no item is stranded.
//   3. While claims wait for every shard, those below a limit always fit, even if all that is
//      yet to be filed is for the fullest. A limit stays valid for ever, as heads only advance.
//   4. The items in all the rings, held back, or claimed and yet to be filed stay within the
//      budget.
//   5. While claims wait for every shard, they leave half a depth of the budget unused. At most a
//      quarter of a depth is held back, so claims that give up waiting have room to go on.
//
// A thread stalled from its claim until it has filed holds up all later claims of that source, as
// order demands. One stalled in a shard holds up only that shard, until its ring is full. Claims
// then pause, unless they have given up waiting for that shard, whose packets overflow. A shard
// then keeps no more than the budget has left, so that several full ones leave room for the rest.
#pragma once

#include <algorithm>
#include <array>
#include <memory>

#include "lib/ring/order_window.hpp"
#include "lib/ring/ready_set.hpp"

namespace tutti::ring {

/// A turn is a call of `sift(batch, summary, put)`, which returns how many items are held back
/// afterwards. `put(entry)` files one, and returns false if it does not fit.
template <class T, class Sync = native_sync>
class shard_rings {
public:
    using ready_type = ready_set<Sync>;

    struct entry {
        T item;
        std::uint32_t shard;
    };

    struct allowance {
        position limit;       ///< The position that claims must not reach.
        std::uint32_t spare;  ///< What claims that wait for every shard may still use.
    };

    /// What turns must keep to, for the budget's sake.
    static constexpr std::uint32_t most_held_back(std::uint32_t depth) noexcept {
        return depth / 4;
    }

    /// `depth` is a power of two. Several sources may share `ready`.
    shard_rings(ready_type& ready, std::uint32_t depth, std::uint32_t budget, position start = 0)
        : ready_{ready},
          depth_{depth},
          budget_{budget},
          slots_{std::make_unique<plain<T>[]>(std::size_t{shards()} * depth)},
          heads_{std::make_unique<head_line[]>(shards())},
          tails_{std::make_unique<tail_line[]>(ready.layout.lines())},
          cap_{depth},
          order_{depth, start} {
        const auto first = static_cast<count>(start);
        for (unsigned shard = 0; shard < shards(); ++shard) {
            head_of(shard).store(first, relaxed);  // Relaxed, both: there is nobody to pair with.
            tail_of(shard).store(first, relaxed);
            cursors_[shard].next = first;
            cursors_[shard].head = first;
        }
    }

    /// `waits_for(shard, head, waiting)` is asked of each shard that has items. If it says no, that
    /// shard may overflow.
    template <class WaitsFor>
    [[nodiscard]] allowance allow(WaitsFor waits_for) noexcept {
        // In this order, so that an item that moves on meanwhile is still counted (invariant 3).
        const position from = filed();
        const count held = held_back();
        count total = 0;
        count fullest = 0;
        bool waits_for_all = true;
        for (unsigned shard = 0; shard < shards(); ++shard) {
            const count items = waiting(shard);
            total += items;
            // Relaxed: it only shows whether the shard is being served.
            if (items > 0 && !waits_for(shard, head_of(shard).load(relaxed), items)) {
                waits_for_all = false;
            } else {
                fullest = std::max(fullest, items);
            }
        }
        const count spare = less(budget_, total + held + depth_ - depth_ / 2);
        const count unused = less(budget_, total + most_held_back(depth_));
        const count cap = waits_for_all ? depth_ : std::min(depth_, unused);
        // Relaxed, both: a hint, which only says where an overflow begins.
        if (cap_.load(relaxed) != cap) {
            cap_.exchange(cap, relaxed);
        }
        const count room = std::min(less(depth_, fullest + held), less(cap, fullest));
        return {from + std::min(room, waits_for_all ? spare : unused - unused / 2), spare};
    }

    /// Every ticket with a span must come here once. This call may take other tickets' turns, or
    /// leave its own to another thread. It adds to `roused` as ready_set::mark does.
    template <class Sift>
    void file(ticket claim, std::span<entry> entries, entry summary, shard_bits& roused,
              Sift sift) noexcept {
        order_.complete(turn_of(sift, roused), claim, entries, summary);
    }

    /// Takes an extra turn, as `work(put)`, unless another thread is in one. Returns whether it
    /// did. It may go on to take tickets' turns.
    template <class Sift, class Work>
    bool try_extra_turn(shard_bits& roused, Sift sift, Work work) noexcept {
        return order_.try_between(turn_of(sift, roused), [&] { turn(work, roused); });
    }

    /// Every position before this one has had its turn, and its shard has been marked.
    [[nodiscard]] position filed() const noexcept { return order_.limit() - depth_; }

    /// Of the items before filed(), if that was read first.
    [[nodiscard]] std::uint32_t held_back() const noexcept {
        // [withheld] Acquire; pairs with turn(). An item that it no longer counts is in a ring.
        return held_back_.load(acquire);
    }

    /// For the shard's holder.
    [[nodiscard]] std::uint32_t readable(unsigned shard) const noexcept {
        // [tail] Acquire; pairs with turn(). [ready] is not enough, since a tail may be seen
        // before its mark.
        const count tail = tail_of(shard).load(acquire);
        return tail - head_of(shard).load(relaxed);  // Relaxed: only holders write it.
    }

    /// For the shard's holder. Takes out the oldest items, no more than are readable().
    void read(unsigned shard, std::span<T> out) noexcept {
        count head = head_of(shard).load(relaxed);  // Relaxed: only holders write it.
        const ring_of_slots ring = slots();
        for (T& item : out) {
            item = ring.at(shard, head++);
        }
        // [head] Release; pairs with turn(). Without it, a slot could be refilled as we read it.
        head_of(shard).store(head, release);
    }

    /// For any thread. It counts all that was filed before the call and is still unread.
    [[nodiscard]] std::uint32_t waiting(unsigned shard) const noexcept {
        // Relaxed, both: no item is read on the strength of them, and a stale head counts more.
        const count tail = tail_of(shard).load(relaxed);
        return std::max(static_cast<std::int32_t>(tail - head_of(shard).load(relaxed)), 0);
    }

private:
    using count = std::uint32_t;  // Runs free, as a position does.
    using shared_count = typename Sync::template atomic<count>;
    template <class U>
    using plain = typename Sync::template plain<U>;

    /// The filer's view of a ring.
    struct cursor {
        plain<count> next{};
        plain<count> head{};  // As it last saw it.
    };

    struct alignas(cache_line) tail_line {
        std::array<shared_count, shard_layout::widest> tails{};  // Written by the filer.
    };

    struct alignas(cache_line) head_line {
        shared_count head{0};  // Written by the shard's holder.
    };

    /// A loop copies this, so that its stores do not make the compiler load the fields again.
    struct ring_of_slots {
        /// The rings advance together, so each begins a line further on, in another cache set.
        plain<T>& at(unsigned shard, count index) const noexcept {
            return first[std::size_t{shard} * depth + ((index + 8 * shard) & (depth - 1))];
        }

        plain<T>* first;
        count depth;
    };

    template <class Sift>
    auto turn_of(Sift& sift, shard_bits& roused) noexcept {
        return [&](auto batch, entry summary) {
            turn([&](auto& put) { return sift(batch, summary, put); }, roused);
        };
    }

    template <class Work>
    void turn(Work work, shard_bits& roused) noexcept {
        shard_bits touched;
        const auto put = [&, ring = slots(), cap = cap_.load(relaxed)](entry each) {
            cursor& own = cursors_[each.shard];
            const count at = own.next;
            if (at - own.head >= cap) [[unlikely]] {
                // [head] Acquire; pairs with read().
                own.head = head_of(each.shard).load(acquire);
                if (at - own.head >= cap) {
                    return false;
                }
            }
            ring.at(each.shard, at) = each.item;
            own.next = at + 1;
            touched.add(each.shard);
            return true;
        };
        const count held = work(put);
        touched.for_each([&](unsigned shard) {
            // [tail] Release; pairs with readable(). It publishes the items.
            tail_of(shard).store(cursors_[shard].next, release);
        });
        ready_.mark(touched, roused);
        if (held_back_.load(relaxed) != held) {  // Relaxed: only turns write it.
            // [withheld] Release; pairs with held_back().
            held_back_.store(held, release);
        }
    }

    static count less(count whole, count part) noexcept { return whole - std::min(part, whole); }
    unsigned shards() const noexcept { return ready_.layout.shards; }
    ring_of_slots slots() const noexcept { return {slots_.get(), depth_}; }
    shared_count& head_of(unsigned shard) const noexcept { return heads_[shard].head; }
    shared_count& tail_of(unsigned shard) const noexcept {
        const shard_layout::place at = ready_.layout.place_of(shard);
        return tails_[at.line].tails[at.index];
    }

    ready_type& ready_;
    const count depth_;
    const count budget_;
    const std::unique_ptr<plain<T>[]> slots_;
    const std::unique_ptr<head_line[]> heads_;
    const std::unique_ptr<tail_line[]> tails_;
    shared_count cap_;           // The most that a ring is filled to. Written by any claimer.
    shared_count held_back_{0};  // Written in a turn.
    alignas(cache_line) std::array<cursor, shard_bits::size> cursors_;  // Used in a turn.
    order_window<entry, Sync> order_;
};

}  // namespace tutti::ring
