# SPDX-License-Identifier: BSD-3-Clause
"""Whether stock wins, on a machine whose stalls make any one run lose packets.

Each of Tutti's runs is paired with each of stock's, and stock wins a pair if Tutti is worse by
more than the margin. That is the Mann-Whitney test, ended as soon as its answer is plain.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

LOSS_MARGIN_PERCENT = 0.5
TARGET_US = 50  # Tutti's default.

MOST_ROUNDS = 10
LEAST_WON = 0.8  # Of the last round's pairs. A contender right at the margin does so once in 90.
CLEAN_SWEEP_ROUNDS = 5  # By chance, once in 252.
ROUT_ROUNDS, ROUT_MARGINS = 3, 10


@dataclass(frozen=True)
class Run:
    loss_percent: float
    typical_us: float
    cpu_cores: float
    fault: str = ""  # What no stall explains, so that it needs no repeating.
    stolen_ms: float = 0  # By a hypervisor, from all CPUs, start-up included.


class Verdict(Enum):
    HOLDS = "holds"
    OPEN = "needs another round"
    BEATEN = "is beaten"


def on_measure(ours: Sequence[float], stock: Sequence[float], margin: float) -> Verdict:
    excesses = [mine - theirs for mine in ours for theirs in stock]
    held, rounds = sum(excess <= margin for excess in excesses), len(ours)
    hopeless = len(excesses) / (2 if rounds < 3 else 3)  # More than one stalled run explains.
    if held > min(hopeless, round((1 - LEAST_WON) * MOST_ROUNDS ** 2)):
        return Verdict.HOLDS
    if (rounds >= MOST_ROUNDS or (rounds >= CLEAN_SWEEP_ROUNDS and held == 0) or
            (rounds >= ROUT_ROUNDS and min(excesses) > ROUT_MARGINS * margin)):
        return Verdict.BEATEN
    return Verdict.OPEN


def judge(ours: Sequence[Run], stock: Sequence[Run], added_us: float) -> tuple[Verdict, str]:
    """The verdict, and what it is about. Tutti may add `added_us` to the typical latency."""
    if any(run.fault for run in ours):
        return Verdict.BEATEN, "fault"
    on_loss = on_measure([run.loss_percent for run in ours], [run.loss_percent for run in stock],
                         LOSS_MARGIN_PERCENT)
    if on_loss is not Verdict.HOLDS:
        return on_loss, "loss"
    on_latency = on_measure([run.typical_us for run in ours], [run.typical_us for run in stock],
                            added_us)
    return on_latency, "" if on_latency is Verdict.HOLDS else "latency"
