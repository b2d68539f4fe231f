// SPDX-License-Identifier: BSD-3-Clause
// Gives one source's fragments the hashes of their flows.
//
// Only a datagram's first fragment has the headers that name its flow. Its hash goes into the
// datagram_table, for the rest. A fragment that comes before its first is held, and comes out just
// ahead of it. One whose first does not come is let go, with the hash of its own addresses.
//
// One thread at a time has the turn, and sees the source's packets in order. Only it fills a slot.
// Any thread may empty one, so that a silent source keeps no fragment for ever.
//
// Invariants
//   1. Every fragment comes out once: whoever exchanges it out of its slot owns it.
//   2. `held_` is at least the number of full slots, so below the capacity one is free.
//   3. A datagram's held fragments are taken before it is put in the table. So no other thread lets
//      them go on the strength of that, behind later packets of their flow.
//
// A stalled thread holds up only the fragments that it has taken.
#pragma once

#include "lib/flow/datagram_table.hpp"
#include "lib/flow/key.hpp"

namespace tutti::flow {

/// What a team's sources have in common.
struct fragment_context {
    key_rule rule;
    std::uint64_t seed = 0;  ///< Secret, so that a sender cannot aim at a row of the table.
    datagram_table table;
};

/// `Bytes{}(packet, room)` gives the start of a packet in one piece. In the calls below,
/// `out(packet, hash)` is given each packet that comes out, in order.
template <class Packet, class Bytes>
class fragment_sorter {
public:
    /// Nearly three datagrams of the largest size.
    static constexpr std::uint32_t most_held = 128;

    /// Routers hash a first fragment by its ports and the rest without, so their paths can differ.
    static constexpr std::int64_t hold_ns = 10'000'000;

    /// A source that never runs dry has its fragments looked at after this many packets.
    static constexpr std::uint32_t packets_between_looks = 1024;

    fragment_sorter(fragment_context& shared, std::uint32_t capacity) noexcept
        : shared_{shared}, capacity_{std::min(capacity, most_held)} {}

    /// For any thread. Relaxed: a thread that has had the turn sees what it held there.
    [[nodiscard]] std::uint32_t held() const noexcept { return held_.load(ring::relaxed); }

    /// For the thread that has the turn.
    template <class Out>
    void sort(Packet* packet, std::int64_t now, Out&& out) noexcept {
        const reading seen = read(packet);
        const datagram_table::memory known = recall(seen, now);
        if (known.open || capacity_ == 0) {
            settle({packet, INT64_MAX}, seen, known.hash, now, out);
        } else {
            hold(packet, seen, now, out);
        }
    }

    /// For the thread that has the turn, after each batch while any is held. It goes by the time of
    /// the last look, because a thread that was stalled has yet to see what came meanwhile.
    template <class Out>
    void passed(std::uint32_t packets, std::int64_t now, Out&& out) noexcept {
        if (since_look_ += packets; since_look_ >= packets_between_looks) {
            since_look_ = 0;
            release(std::exchange(looked_ns_, now), now, out);
        }
    }

    /// For any thread. Lets go of those whose time was up at `until_ns`, and of those whose first
    /// fragments have come from another source.
    template <class Out>
    void release(std::int64_t until_ns, std::int64_t now, Out&& out) noexcept {
        std::array<std::pair<std::int64_t, std::uint32_t>, most_held> ripe;
        std::size_t count = 0;
        for (std::uint32_t slot = 0; slot < capacity_; ++slot) {
            if (packets_[slot].load(ring::acquire) == nullptr) {  // [held] Pairs with hold().
                continue;
            }
            const std::int64_t due_ns = due_ns_[slot].load(ring::relaxed);
            const std::optional known =
                shared_.table.recall(awaits_[slot].load(ring::relaxed), now);
            if (due_ns <= until_ns || (known && known->open)) {
                ripe[count++] = {due_ns, slot};
            }
        }
        std::sort(ripe.begin(), ripe.begin() + count);
        for (const auto& each : std::span{ripe}.first(count)) {
            let_go(each.second, now, out);
        }
    }

private:
    /// A fragment as the table knows it.
    struct piece {
        std::uint64_t datagram;
        std::uint32_t offset;
        std::uint32_t bytes;
        bool last;
    };

    struct reading {
        [[nodiscard]] std::span<const piece> all() const noexcept { return {pieces.data(), count}; }
        [[nodiscard]] bool is_later() const noexcept {
            return count > 0 && all().back().offset > 0;
        }

        std::array<piece, fragment_list::most> pieces;
        std::size_t count = 0;
        std::uint32_t hash = 0;  // Of the headers that the packet itself has.
    };

    struct taken {
        Packet* packet;
        std::int64_t due_ns;  // No two are the same, so they also give the order of arrival.
    };

    reading read(const Packet* packet) const noexcept {
        header_room room;
        const std::span<const std::byte> frame = Bytes{}(packet, room);
        fragment_list found;
        reading seen;
        seen.hash =
            tuple{frame.data(), dissect(frame, {shared_.rule.tunnels}, &found), shared_.rule}
                .hash();
        for (const fragment& each : found.all()) {
            seen.pieces[seen.count++] = {
                tuple{frame.data(), each.sender}.datagram(each.id, shared_.seed), each.offset,
                each.bytes, each.last};
        }
        return seen;
    }

    /// The best hash that is known. It is certain if it is `open`.
    datagram_table::memory recall(const reading& seen, std::int64_t now) noexcept {
        const datagram_table::memory own{seen.hash, !seen.is_later()};
        return own.open ? own : shared_.table.recall(seen.all().back().datagram, now).value_or(own);
    }

    /// Sends out a packet, with all that have waited for it. Those may be first fragments too, of a
    /// tunnel that was cut up again, so others may have waited for them.
    template <class Out>
    void settle(taken first, reading seen, std::uint32_t hash, std::int64_t now,
                Out& out) noexcept {
        std::array<taken, most_held + 1> group;
        group[0] = first;
        std::size_t count = 1;
        for (std::size_t next = 0; next < count; ++next) {
            if (next > 0) {
                seen = read(group[next].packet);
            }
            for (const piece& each : seen.all()) {
                if (each.offset == 0) {
                    count += gather(each.datagram, std::span{group}.subspan(count));
                    shared_.table.begin(each.datagram, hash, now);
                }
                shared_.table.count(each.datagram, each.offset, each.bytes, each.last);
            }
        }
        std::ranges::sort(std::span{group}.first(count), {}, &taken::due_ns);
        for (const taken& each : std::span{group}.first(count)) {
            out(each.packet, hash);
        }
    }

    /// Takes the fragments that wait for that datagram, and returns how many.
    std::size_t gather(std::uint64_t datagram, std::span<taken> room) noexcept {
        std::size_t count = 0;
        const std::uint32_t slots = held() > 0 ? capacity_ : 0;
        for (std::uint32_t slot = 0; slot < slots && count < room.size(); ++slot) {
            if (awaits_[slot].load(ring::relaxed) == datagram) {
                room[count] = take(slot);
                count += room[count].packet != nullptr ? 1 : 0;
            }
        }
        return count;
    }

    /// Its packet is null if the slot was empty.
    taken take(std::uint32_t slot) noexcept {
        const std::int64_t due_ns = due_ns_[slot].load(ring::relaxed);
        // [held] Acquire; pairs with hold(). It is followed by reads of the packet.
        Packet* packet = packets_[slot].exchange(nullptr, ring::acquire);
        if (packet != nullptr) {
            // [freed] Release; pairs with free_slot(), which must find this slot empty.
            held_.fetch_sub(1, ring::release);
        }
        return {packet, due_ns};
    }

    template <class Out>
    void let_go(std::uint32_t slot, std::int64_t now, Out& out) noexcept {
        if (const taken one = take(slot); one.packet != nullptr) {
            const reading seen = read(one.packet);
            settle(one, seen, recall(seen, now).hash, now, out);
        }
    }

    template <class Out>
    void hold(Packet* packet, const reading& seen, std::int64_t now, Out& out) noexcept {
        const std::uint32_t slot = free_slot(seen.hash, now, out);
        last_due_ns_ = std::max(now + hold_ns, last_due_ns_ + 1);
        senders_[slot] = seen.hash;
        awaits_[slot].store(seen.all().back().datagram, ring::relaxed);  // These three are ordered
        due_ns_[slot].store(last_due_ns_, ring::relaxed);                // by [held].
        held_.fetch_add(1, ring::relaxed);
        // [held] Release; pairs with take() and release(). It publishes the packet.
        packets_[slot].store(packet, ring::release);
    }

    /// If all are full, an old fragment makes way. It is one of the sender that has half of them,
    /// if any has, so that one sender's flood pushes out only its own.
    template <class Out>
    std::uint32_t free_slot(std::uint32_t sender, std::int64_t now, Out& out) noexcept {
        if (held_.load(ring::acquire) < capacity_) {  // [freed] Pairs with take().
            // Relaxed: [freed] keeps it fresh, and no other thread fills a slot.
            return turn_hand(
                [&](auto slot) { return packets_[slot].load(ring::relaxed) == nullptr; });
        }
        const auto has_half = [&](std::uint32_t one) {
            return 2 * std::count(senders_.data(), senders_.data() + capacity_, one) >= capacity_;
        };
        const bool floods = has_half(sender);
        flooder_ = floods ? sender : flooder_;
        const bool any = !floods && !has_half(flooder_);
        const std::uint32_t slot =
            turn_hand([&](auto at) { return any || senders_[at] == flooder_; });
        let_go(slot, now, out);
        return slot;
    }

    /// The next slot that will do. There must be one.
    template <class WillDo>
    std::uint32_t turn_hand(WillDo will_do) noexcept {
        do {
            hand_ = hand_ + 1 < capacity_ ? hand_ + 1 : 0;
        } while (!will_do(hand_));
        return hand_;
    }

    fragment_context& shared_;
    const std::uint32_t capacity_;

    // Written by any thread.
    std::atomic<std::uint32_t> held_{0};
    std::array<std::atomic<Packet*>, most_held> packets_{};

    // Written in the turn. Others read the atomics, relaxed, but only to choose a slot.
    std::array<std::atomic<std::uint64_t>, most_held> awaits_{};
    std::array<std::atomic<std::int64_t>, most_held> due_ns_{};
    std::array<std::uint32_t, most_held> senders_{};  // As the hashes of their addresses.
    std::uint32_t flooder_ = 0;
    std::uint32_t hand_ = 0;
    std::uint32_t since_look_ = 0;
    std::int64_t looked_ns_ = 0;
    std::int64_t last_due_ns_ = 0;
};

}  // namespace tutti::flow
