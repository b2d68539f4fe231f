# SPDX-License-Identifier: BSD-3-Clause
"""Runs the cases, repeats what looks bad, and says what stock won."""

import argparse
import shlex
import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .. import machine
from ..errors import BadInput
from ..runner import MOST_FOREIGN_CORES
from . import cases
from .cases import Capacity, Case, Traffic
from .trials import RUN_OPTIONS, STOCK, Rig
from .verdict import LOSS_MARGIN_PERCENT, TARGET_US, Run, Verdict, judge

APART = "by-flow"  # Filing by flow costs each packet more, so it is offered less.
APART_LOAD = 0.8
STOCK_WON, STOCK_WON_APART = 3, 4  # Exit statuses.


@dataclass
class Match:
    """One mode against stock. Modes that get the same traffic share stock's runs."""
    mode: str
    traffic: Traffic
    added_us: float
    stock: list[Run]
    ours: list[Run] = field(default_factory=list)
    verdict: Verdict = Verdict.OPEN
    about: str = ""


def matches_of(case: Case, capacity: Capacity, modes: Sequence[str]) -> list[Match]:
    stock: dict[Traffic, list[Run]] = {}
    matches = []
    for mode in modes:
        traffic = case.traffic(capacity, APART_LOAD if mode == APART else cases.MOST_LOAD)
        added_us = TARGET_US + (case.program.flush_us if mode in RUN_OPTIONS else 0)
        matches.append(Match(mode, traffic, added_us, stock.setdefault(traffic, [])))
    return matches


def play_round(matches: Sequence[Match], run: Callable[[str, Traffic], Run]) -> None:
    for match in matches:
        if len(match.stock) <= len(match.ours):
            match.stock.append(run(STOCK, match.traffic))
        match.ours.append(run(match.mode, match.traffic))
    for match in matches:
        # A stall in stock's only run could hide what Tutti does worse.
        loss = max(match.ours[0].loss_percent, match.stock[0].loss_percent)
        if len(match.stock) == 1 and loss > LOSS_MARGIN_PERCENT:
            match.stock.append(run(STOCK, match.traffic))
    for match in matches:
        match.verdict, match.about = judge(match.ours, match.stock, match.added_us)


def play(matches: Sequence[Match], run: Callable[[str, Traffic], Run]) -> None:
    while undecided := [match for match in matches if match.verdict is Verdict.OPEN]:
        play_round(undecided, run)


def figures(runs: Sequence[Run]) -> str:
    loss, typical, cores = (statistics.median(getattr(run, name) for run in runs)
                            for name in ("loss_percent", "typical_us", "cpu_cores"))
    stolen_ms = statistics.mean(run.stolen_ms for run in runs)  # The kernel counts it in tens.
    return f"{loss:.2f}% lost, {typical:.1f} us, {cores:.2f} cores, {stolen_ms:.0f} ms stolen"


def describe(rig: Rig, case: Case, capacity: Capacity, match: Match) -> str:
    fault = next((run.fault for run in match.ours if run.fault), "")
    ours = fault or f"{figures(match.ours)}, over {len(match.ours)} runs"
    return "\n".join([
        f"seed {case.seed}, {match.mode}: stock wins on {match.about}, with {match.traffic.kind} "
        f"at {match.traffic.rate / capacity.pps:.0%} of the {capacity.pps / 1e6:.2f} Mpps that it "
        "sustains",
        f"  stock: {figures(match.stock)}",
        f"    {shlex.join(rig.command(case, STOCK, match.traffic))}",
        f"  Tutti: {ours}",
        f"    {shlex.join(rig.command(case, match.mode, match.traffic))}"])


def summary(title: str, count: int, lost: Sequence[tuple[int, Match]]) -> str:
    seeds = sorted({seed for seed, _ in lost})
    kinds = Counter((match.mode, match.about, match.traffic.kind) for _, match in lost)
    listed = f": seeds {' '.join(map(str, seeds))}" if seeds else ""
    return "\n".join([f"{title}: stock wins {len(seeds)} of {count} cases{listed}", *(
        f"  {times:4}  {mode:8} {about:8} {kind}"
        for (mode, about, kind), times in sorted(kinds.items()))])


def lost_matches(rig: Rig, case: Case, given: argparse.Namespace) -> list[Match]:
    def run(mode: str, traffic: Traffic) -> Run:
        result = rig.run(case, mode, traffic)
        if given.verbose:
            print(f"seed {case.seed}, {mode}: {result.fault or figures([result])}", file=sys.stderr)
        return result

    capacity = rig.capacity(case)
    matches = matches_of(case, capacity, given.modes)
    play(matches, run)
    lost = [match for match in matches if match.verdict is Verdict.BEATEN]
    for match in lost:
        print(describe(rig, case, capacity, match), flush=True)
    return lost


def conclude(modes: Sequence[str], count: int, lost: Sequence[tuple[int, Match]]) -> int:
    """Prints the summaries, and returns the exit status."""
    status = 0
    for group, won in (([mode for mode in modes if mode != APART], STOCK_WON),
                       ([mode for mode in modes if mode == APART], STOCK_WON_APART)):
        if group:
            theirs = [each for each in lost if each[1].mode in group]
            print(summary(", ".join(group), count, theirs))
            status = status or (won if theirs else 0)
    return status


def programs_of(folder: str) -> Path:
    """Where the lab would be in that build tree or prefix."""
    for place in (Path(folder, "apps/lab"), Path(folder, "bin")):
        if (place / "tutti-lab").exists():
            return place.resolve()
    raise BadInput(f"--tutti {folder!r} is neither a build folder nor a prefix with Tutti in it")


def run(given: argparse.Namespace, beside: Path) -> int:
    rig = Rig(beside, beside if given.tutti is None else programs_of(given.tutti), machine.cpus(),
              given.duration)
    start, foreign = time.monotonic(), machine.foreign_seconds()
    lost: list[tuple[int, Match]] = []
    done = 0
    try:
        for seed in range(given.seed, given.seed + given.cases):
            case = cases.draw(seed, len(rig.cpus))
            lost += [(seed, match) for match in lost_matches(rig, case, given)]
            if (done := done + 1) % 10 == 0:
                print(f"{done} of {given.cases} cases, in {time.monotonic() - start:.0f} s",
                      file=sys.stderr)
    finally:  # An interrupted search still says what it found.
        status = conclude(given.modes, done, lost)
    cores = (machine.foreign_seconds() - foreign) / (time.monotonic() - start)
    if cores > MOST_FOREIGN_CORES:
        print(f"warning: other programs used {cores:.1f} cores meanwhile", file=sys.stderr)
    return status
