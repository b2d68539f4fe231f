// SPDX-License-Identifier: BSD-3-Clause
// Gives one source's fragments the hashes of their flows.
//
// Only a datagram's first fragment has the headers that name its flow. Its hash goes into the
// datagram_table, for the rest. A fragment that comes before its first is held, and comes out just
// ahead of it. One whose first does not come is let go, with the hash of its own addresses.
//
// It is used by one thread at a time, in its source's turns, and so sees the packets in order.
#pragma once

#include "lib/flow/datagram_table.hpp"
#include "lib/flow/homes.hpp"

namespace tutti::flow {

/// What a team's sources have in common.
struct fragment_context {
    key_rule rule;
    std::uint64_t seed = 0;  ///< Secret, so that a sender cannot aim at a row of the table.
    datagram_table table;
    flow::homes homes;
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

    [[nodiscard]] std::uint32_t held() const noexcept { return held_; }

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

    /// Call it after each batch while any is held. It goes by the time of the last look, because a
    /// thread that was stalled has yet to see what came meanwhile.
    template <class Out>
    void passed(std::uint32_t packets, std::int64_t now, Out&& out) noexcept {
        if (since_look_ += packets; since_look_ >= packets_between_looks) {
            since_look_ = 0;
            release(std::exchange(looked_ns_, now), now, out);
        }
    }

    /// Lets go of those whose time was up at `until_ns`, and of those whose first fragments have
    /// come from another source.
    template <class Out>
    void release(std::int64_t until_ns, std::int64_t now, Out&& out) noexcept {
        std::array<std::pair<std::int64_t, std::uint32_t>, most_held> ripe;
        std::size_t count = 0;
        for (std::uint32_t slot = 0; slot < capacity_; ++slot) {
            const waiter& each = slots_[slot];
            if (each.packet == nullptr) {
                continue;
            }
            const std::optional known = shared_.table.recall(each.awaits, now);
            if (each.due_ns <= until_ns || (known && known->open)) {
                ripe[count++] = {each.due_ns, slot};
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

    struct waiter : taken {
        std::uint64_t awaits;  // The name of its datagram.
        std::uint32_t sender;  // As the hash of its addresses.
    };

    reading read(const Packet* packet) const noexcept {
        header_room room;
        const std::span<const std::byte> frame = Bytes{}(packet, room);
        fragment_list found;
        reading seen;
        seen.hash = shared_.homes.hash(
            {frame.data(), dissect(frame, {shared_.rule.tunnels}, &found), shared_.rule});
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
        for (std::uint32_t slot = 0; slot < capacity_ && held_ > 0; ++slot) {
            if (slots_[slot].packet != nullptr && slots_[slot].awaits == datagram) {
                room[count++] = take(slot);
            }
        }
        return count;
    }

    taken take(std::uint32_t slot) noexcept {
        held_ -= 1;
        return {std::exchange(slots_[slot].packet, nullptr), slots_[slot].due_ns};
    }

    /// The slot is empty if its fragment has just gone out with another.
    template <class Out>
    void let_go(std::uint32_t slot, std::int64_t now, Out& out) noexcept {
        if (slots_[slot].packet != nullptr) {
            const reading seen = read(slots_[slot].packet);
            settle(take(slot), seen, recall(seen, now).hash, now, out);
        }
    }

    template <class Out>
    void hold(Packet* packet, const reading& seen, std::int64_t now, Out& out) noexcept {
        const std::uint32_t slot = free_slot(seen.hash, now, out);
        last_due_ns_ = std::max(now + hold_ns, last_due_ns_ + 1);
        slots_[slot] = {{packet, last_due_ns_}, seen.all().back().datagram, seen.hash};
        held_ += 1;
    }

    /// If all are full, an old fragment makes way. It is one of the sender that has half of them,
    /// if any has, so that one sender's flood pushes out only its own.
    template <class Out>
    std::uint32_t free_slot(std::uint32_t sender, std::int64_t now, Out& out) noexcept {
        if (held_ < capacity_) {
            return turn_hand([](const waiter& each) { return each.packet == nullptr; });
        }
        const auto has_half = [&](std::uint32_t one) {
            const std::span all{slots_.data(), capacity_};
            return 2 * std::ranges::count(all, one, &waiter::sender) >= capacity_;
        };
        const bool floods = has_half(sender);
        flooder_ = floods ? sender : flooder_;
        const bool any = !floods && !has_half(flooder_);
        const std::uint32_t slot =
            turn_hand([&](const waiter& each) { return any || each.sender == flooder_; });
        let_go(slot, now, out);
        return slot;
    }

    /// The next slot that will do. There must be one.
    template <class WillDo>
    std::uint32_t turn_hand(WillDo will_do) noexcept {
        do {
            hand_ = hand_ + 1 < capacity_ ? hand_ + 1 : 0;
        } while (!will_do(slots_[hand_]));
        return hand_;
    }

    fragment_context& shared_;
    const std::uint32_t capacity_;
    std::uint32_t held_ = 0;
    std::uint32_t flooder_ = 0;
    std::uint32_t hand_ = 0;
    std::uint32_t since_look_ = 0;
    std::int64_t looked_ns_ = 0;
    std::int64_t last_due_ns_ = 0;
    std::array<waiter, most_held> slots_{};
};

}  // namespace tutti::flow
