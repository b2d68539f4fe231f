# SPDX-License-Identifier: BSD-3-Clause
"""Usage: mutate.py LIB_RING OUTPUT

Writes a header with the mutants that the model checker must reject:

- a list of every line of lib/ring that asks for an ordering, for checked_sync to weaken;
- a copy of the protocols, in tutti::ring::mutant, in which each guard below can be switched off.

A guard whose code has changed stops the build, so that no mutant goes stale unnoticed.
"""

import re
import sys
from pathlib import Path

INSTEAD = "(mutant::is_broken({name}) ? ({code}) : ({found}))"
BEFORE = "if (mutant::is_broken({name})) {{ {code} }} {found}"
SKIP = "if (!mutant::is_broken({name})) {{ {found} }}"

# For each header, in the order of their dependencies: (fault, the shipped code, how, other code).
GUARDS = {
    "rx_ring.hpp": [
        ("compares a stale cursor unsigned", "distance(first, end)", INSTEAD,
         "distance(first, end) < 0 ? INT64_MAX : distance(first, end)"),
        ("compares positions without subtracting", "static_cast<std::int64_t>(to - from)", INSTEAD,
         "to > from ? static_cast<std::int64_t>((to - from) & INT64_MAX) : 0"),
        ("ignores the claim limit", "distance(first, *limit)", INSTEAD, "count"),
    ],
    "try_lock.hpp": [
        ("trusts the hint", "!held_.exchange(true, acquire)", INSTEAD,
         "held_.exchange(true, acquire), true"),
    ],
    "read_claim.hpp": [
        ("scans past posted", "claimable(first, posted(), limit, most)", INSTEAD,
         "claimable(first, posted() + 1, limit, most)"),
        ("scans more than a lap", "std::min<std::size_t>(room.size(), slots_)", INSTEAD,
         "room.size()"),
        ("keeps the copy of a lost claim",
         "claimed_.compare_exchange_strong(first, first + count, release, relaxed)", INSTEAD,
         "claimed_.compare_exchange_strong(first, first + count, release, relaxed), true"),
        ("reads after claiming", "return {first, count};", BEFORE,
         "ring.read(first, room.first(count));"),
        ("refills without the lock", "refilling_.take()", INSTEAD, "true"),
        ("arms an unclaimed slot", "claimed_.load(acquire) + slots_", INSTEAD,
         "claimed_.load(acquire) + slots_ + 1"),
        ("posts before arming", "const std::uint32_t armed =", BEFORE,
         "posted_.store(end, release);"),
        ("posts slots that got no buffer", "ring.publish(from + armed);", BEFORE,
         "posted_.store(end, release);"),
    ],
    "claim_mark.hpp": [
        ("scans past posted", "claimable(first, posted(), limit, most)", INSTEAD,
         "claimable(first, posted() + 1, limit, most)"),
        ("scans more than a lap", "std::min<std::size_t>(room, slots_)", INSTEAD, "room"),
        ("keeps a lost claim",
         "claimed_.compare_exchange_strong(first, first + count, relaxed, relaxed)", INSTEAD,
         "claimed_.compare_exchange_strong(first, first + count, relaxed, relaxed), true"),
        ("retires without the lock", "retiring_.take()", INSTEAD, "true"),
        ("arms unmarked slots", "collect() + slots_", INSTEAD, "collect(), claimed() + slots_"),
        ("clears its neighbours' marks", "~bits(at, count)", INSTEAD, "0"),
    ],
    "staged_intake.hpp": [
        ("pulls without the lock", "|| !pulling_.take()",
         "|| !(mutant::is_broken({name}) || pulling_.take())", ""),
        ("pulls over staged entries", "claimed_.load(acquire) == first", INSTEAD, "true"),
        ("keeps the copy of a lost claim",
         "claimed_.compare_exchange_strong(first, first + count, release, relaxed)", INSTEAD,
         "claimed_.compare_exchange_strong(first, first + count, release, relaxed), true"),
        ("stages before keeping its share", "claimed_.store(first + kept, relaxed);", BEFORE,
         "staged_.store(first + pulled, release);"),
        ("asks the source for an odd count", "share.size() / Burst * Burst", INSTEAD,
         "share.size()"),
    ],
    "funnel.hpp": [
        ("overtakes its own staged items", "drain(sink) == outcome::emptied", INSTEAD,
         "drain(sink), true"),
        ("does not look again after sending", "flush(sink);", SKIP, ""),
        ("does not look again after flushing", "const bool refused =", BEFORE,
         "const outcome last = drain(sink); sending_.give(); return last != outcome::refused;"),
        ("hides a refusal", "if (refused) { return false;",
         "if (refused) {{ return mutant::is_broken({name});", ""),
        ("stages past the head", "head_.load(acquire) + slots_", INSTEAD,
         "head_.load(acquire) + slots_ + 1"),
        ("sends an unfilled slot", "items[filled] == nullptr", INSTEAD, "false"),
        ("leaves a sent item in its slot", "slot_at(at++).store(nullptr, relaxed)", INSTEAD,
         "void(at++)"),
    ],
    "order_window.hpp": [
        ("lets claims pass the window", "next_.load(acquire) + size_", INSTEAD,
         "next_.load(acquire) + size_ + 1"),
        ("delivers out of turn", "next_.load(relaxed) == claim.first", INSTEAD, "true"),
        ("does not look again after draining", "drain(deliver); delivering_.give();",
         "{found} if (mutant::is_broken({name})) {{ return; }}", ""),
        ("announces a batch before parking it", "std::copy(items.begin(),", BEFORE,
         "parked.span.store(claim.span, release);"),
        ("frees a slot before delivering it", "const std::uint32_t count = parked.count;", BEFORE,
         "advance(at + span);"),
        ("leaves a delivered batch parked", "parked.span.store(0, relaxed);", SKIP, ""),
    ],
    "ready_set.hpp": [
        ("takes a held shard", "state & ~(state >> held_shift)", INSTEAD, "state"),
        ("keeps a lost shard", "state.compare_exchange_strong(seen, taken, acquire, relaxed)",
         INSTEAD, "state.compare_exchange_strong(seen, taken, acquire, relaxed), true"),
        ("forgets an unfinished shard", "state.fetch_or(ready, relaxed);", SKIP, ""),
        ("clears a mark as it gives", "~(ready << held_shift)", INSTEAD,
         "~(ready << held_shift | (unfinished ? 0 : ready))"),
        ("rouses for held shards, not idle ones", "~(before | before >> held_shift)", INSTEAD,
         "before >> held_shift"),
    ],
    "shard_rings.hpp": [
        ("lets claims pass the fullest ring", "std::max(fullest, items)", INSTEAD,
         "std::max(fullest, items - 1)"),
        ("reads the position after the tails", "from + std::min(room", "(mutant::is_broken({name}) "
         "? filed() : from) + std::min(room", ""),
        ("forgets what is held back", "fullest + held", INSTEAD, "fullest"),
        ("marks before moving the tails", "touched.for_each(", "if (mutant::is_broken({name})) "
         "{{ ready_.mark(touched, roused); }} std::exchange(touched, mutant::is_broken({name}) ? "
         "shard_bits{{}} : touched).for_each(", ""),
        ("frees slots before reading them", "for (T& item : out) {", BEFORE,
         "head_of(shard).store(head + out.size(), release);"),
        ("overwrites a full ring", "head_of(each.shard).load(acquire)", INSTEAD,
         "head_of(each.shard).load(acquire) + 1"),
    ],
    "sleep_gate.hpp": [
        ("blocks without looking again", "const std::uint32_t seen =", BEFORE,
         "block(epoch_, epoch_.load(acquire));"),
        ("reads the epoch after looking", "block(epoch_, seen)", INSTEAD,
         "block(epoch_, epoch_.load(acquire))"),
        ("rouses without advancing the epoch", "epoch_.fetch_add(1, relaxed);", SKIP, ""),
        ("rouses before advancing the epoch", "if (sleepers_.load(relaxed) == 0) {", BEFORE,
         "rouse(epoch_); epoch_.fetch_add(1, relaxed); return sleepers_.load(relaxed) > 0;"),
        ("never withdraws an announcement", "sleepers_.fetch_sub(1, relaxed);", SKIP, ""),
    ],
    "leases.hpp": [
        ("comes on duty unannounced", "!was_running", INSTEAD, "false"),
        ("announces before it holds a lease", "const bool was_running =", BEFORE,
         "announce(); lines_[thread].until.store(until, relaxed); return;"),
        ("counts before it has resigned", "const std::int64_t held =", BEFORE,
         "if (on_duty(now) > keep) { lines_[thread].until.store(0, relaxed); announce(); "
         "return true; }"),
        ("stays without a lease", "lines_[thread].until.store(held, relaxed);", SKIP, ""),
        ("honours a lease that has lapsed", "% threads_)) <= now",
         "% threads_)) <= (mutant::is_broken({name}) ? 0 : now)", ""),
        ("reads the count after the leases", "return found;", BEFORE,
         "found.changes = changes_.load(acquire);"),
    ],
    "help_board.hpp": [
        ("gives up after a lost CAS",
         "asks.compare_exchange_strong(seen, seen ^ flip, relaxed, relaxed)", INSTEAD,
         "asks.compare_exchange_strong(seen, seen ^ flip, relaxed, relaxed), true"),
        ("overwrites its neighbours' asks", "const std::uint64_t flip =", BEFORE,
         "asks.exchange(std::uint64_t{helpers} << shift(queue), relaxed); return;"),
        ("looks only from the first queue on", "find_between(0, first, suits)", INSTEAD, "none"),
        ("trusts a bell that it sees rung", "return !bells_[thread].rung.exchange(", BEFORE,
         "if (bells_[thread].rung.load(relaxed)) { return false; }"),
        ("leaves an answered bell rung", "bells_[thread].rung.exchange(false, acquire)", INSTEAD,
         "bells_[thread].rung.load(acquire)"),
    ],
    "watch_post.hpp": [
        ("looks at the post before it entrusts", "seats_[seat].give(); Sync::fence(seq_cst);",
         BEFORE, "const bool held = is_held(now); seats_[seat].give(); Sync::fence(seq_cst); "
                 "return held;"),
        ("looks after its visit", "look();", BEFORE, "seats_[seat].give(); look(); return true;"),
        ("leaves the post held", "std::ignore = renew(seat, 0);", SKIP, ""),
    ],
    "first_say.hpp": [
        ("keeps a choice that lost", "return seen; } won(", "return mutant::is_broken({name}) ? "
         "chosen : seen; }} won(", ""),
    ],
    "send_progress.hpp": [
        ("overtakes a missing ticket unmarked", "seen.missing > 0 || lead != 0", INSTEAD,
         "lead != 0"),
        ("marks again after a lost CAS", "marked = true;", SKIP, ""),
        ("forgets that a late ticket has come", "seen.missing - claim.span", INSTEAD,
         "seen.missing"),
    ],
    "published_list.hpp": [
        ("publishes an entry before its link", "added.next.store(place.load(relaxed), relaxed);",
         BEFORE, "auto* rest = place.load(relaxed); place.store(&added, release); "
                 "added.next.store(rest, release); return;"),
        ("cuts a removed entry's link", "return found != nullptr;", BEFORE,
         "if (found) { const_cast<entry*>(found)->next.store(nullptr, release); }"),
    ],
}

ORDERING = re.compile(r"[(,]\s*(acquire|release|acq_rel|seq_cst)\s*[,)]")


def orderings(path):
    """Yields a C++ initializer for each line that orders, with the [label] last given above it."""
    label = ""
    for number, line in enumerate(path.read_text().splitlines(), 1):
        code, _, comment = line.partition("//")
        if named := re.match(r"\s*(\[\w+\])", comment):
            label = named[1]
        if order := ORDERING.search(code):
            yield f'{{"{path.name}", "{label} {order[1]}", {number}}},'


def switchable(path, guards):
    """The header's code, moved to the mutants' namespace, with a switch on each guard."""
    text = re.sub(r"\s*//.*", "", path.read_text())
    text = re.sub(r'#pragma once|#include "lib/.*|static_assert\(sizeof.*', "", text)
    text = text.replace("namespace tutti::ring {", "namespace tutti::ring::mutant {")
    text = re.sub(r"^constexpr", "inline", text, flags=re.MULTILINE)
    edits = []
    for fault, shipped, how, code in guards:
        found = list(re.finditer(r"\s+".join(map(re.escape, shipped.split())), text))
        if len(found) != 1:
            sys.exit(f"{path}: `{shipped}` occurs {len(found)} times, not once; "
                     f"bring the mutant '{fault}' in {__file__} up to date")
        name = f'"{path.name}", "{fault}"'
        edits.append((*found[0].span(), how.format(name=name, code=code, found=found[0][0])))
    for start, end, replacement in sorted(edits, reverse=True):
        text = text[:start] + replacement + text[end:]
    return text


def main():
    folder, output = Path(sys.argv[1]), Path(sys.argv[2])
    lines = ["// Generated by tests/relacy/mutate.py.", "#pragma once",
             '#include "tests/relacy/mutation.hpp"']
    lines += [f'#include "lib/ring/{name}"' for name in GUARDS]
    lines += [switchable(folder / name, guards) for name, guards in GUARDS.items()]
    lines += ["namespace tutti::ring::mutant {", "inline constexpr mutation orderings[]{"]
    lines += [entry for path in sorted(folder.glob("*.hpp")) for entry in orderings(path)]
    lines += ["};", "inline constexpr mutation guards[]{"]
    lines += [f'{{"{name}", "{guard[0]}"}},' for name in GUARDS for guard in GUARDS[name]]
    output.write_text("\n".join([*lines, "};", "}", ""]))


if __name__ == "__main__":
    main()
