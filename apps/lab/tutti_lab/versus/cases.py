# SPDX-License-Identifier: BSD-3-Clause
"""What a seed stands for: a program, a PMD, and traffic that is scaled to what stock sustains."""

import math
import random
from dataclasses import dataclass

MOST_PPS = 15e6
MOST_LOAD = 0.95
BITS_ON_LINK = 84 * 8  # The shortest frame, with its preamble and its gap.


@dataclass(frozen=True)
class Program:
    """The shape of stock-fwd."""
    lcores: int
    queues: int
    ring: int
    pools: str
    work_ns: int
    hold: int
    flush_us: int
    flush_turns: int
    interrupts: bool


@dataclass(frozen=True)
class Pmd:
    count: bool
    ring_info: bool
    interrupts: bool
    queues: int
    gbps: int

    @property
    def most_pps(self) -> float:
        return min(self.gbps * 1e9 / BITS_ON_LINK, MOST_PPS)


@dataclass(frozen=True)
class Capacity:
    """What the program does under stock DPDK, with this case's flows."""
    pps: float
    busiest_queue: float  # Its share of the packets.


@dataclass(frozen=True)
class Traffic:
    """The clock NIC's settings of those names, and the kind of traffic that they make."""
    kind: str
    rate: float
    gaps: str
    on_us: float = 0
    off_us: float = 0
    base: float = 0


@dataclass(frozen=True)
class Pattern:
    """Traffic before it is scaled."""
    form: str  # steady, steps or bursts
    load: float  # Of what stock sustains. For bursts, of the ring that stock may fill.
    gaps: str
    flows: int
    zipf: float
    on_us: float
    off_us: float
    burst_pps: float
    burst_rings: float
    base_load: float


@dataclass(frozen=True)
class Case:
    seed: int
    program: Program
    pmd: Pmd
    pattern: Pattern

    def traffic(self, stock: Capacity, most_load: float = MOST_LOAD) -> Traffic:
        pattern, load = self.pattern, min(self.pattern.load, most_load)
        if pattern.form == "bursts":
            return self._bursts(stock, load)
        times = (pattern.on_us, pattern.off_us) if pattern.form == "steps" else ()
        return Traffic(pattern.form, load * stock.pps, pattern.gaps, *times)

    def _bursts(self, stock: Capacity, fill: float) -> Traffic:
        """A burst that outruns stock ends before its backlog fills that much of a ring."""
        pattern = self.pattern
        rate = min(pattern.burst_pps, self.pmd.most_pps)
        room = self.program.ring / stock.busiest_queue
        packets = min(pattern.burst_rings * room, stock.pps * 0.005)
        outruns = rate > stock.pps
        if outruns:
            packets = min(packets, fill * room / (1 - stock.pps / rate))
        return Traffic("bursts over capacity" if outruns else "bursts", rate, "even",
                       1e6 * packets / rate, max(pattern.off_us, 2e6 * packets / stock.pps),
                       pattern.base_load * stock.pps)


def log_uniform(dice: random.Random, least: float, most: float) -> float:
    return math.exp(dice.uniform(math.log(least), math.log(most)))


def draw_pmd(dice: random.Random) -> Pmd:
    return Pmd(count=dice.random() < 0.6, ring_info=dice.random() < 0.6,
               interrupts=dice.random() < 0.4, queues=dice.choice([1, 2, 16, 16, 16, 128]),
               gbps=dice.choice([1, 10, 10, 10, 25, 100]))


def draw_program(dice: random.Random, pmd: Pmd, cpus: int) -> Program:
    lcores = min(dice.choice([1, 1, 2, 2, 3, 4]), cpus)
    flush = dice.choice(["", "", "", "timer", "turns"])
    return Program(
        lcores=lcores, queues=dice.choice([lcores, lcores, lcores, lcores + 1, 2 * lcores]),
        ring=2 ** dice.randint(6, 12), pools=dice.choice(["one", "one", "one", "each", "private"]),
        work_ns=dice.choice([0, 0, 25, 50, 100, 200, 500, 1000, 2000, 5000]),
        hold=dice.choice([0, 0, 0, 0, 256, 1500]),
        flush_us=dice.choice([20, 100, 100, 500]) * (flush == "timer"),
        flush_turns=dice.choice([16, 256, 1024]) * (flush == "turns"),
        interrupts=dice.random() < 0.2 and pmd.interrupts)


def draw_pattern(dice: random.Random) -> Pattern:
    form = dice.choice(["steady", "steady", "steps", "bursts", "bursts"])
    loads = [dice.uniform(0.05, MOST_LOAD), dice.uniform(0.8, MOST_LOAD)]
    if form == "steady":
        loads.append(log_uniform(dice, 0.01, 0.1))
    flows, zipf = dice.choice([(1024, 0), (1024, 0), (1024, 0), (64, 0), (1024, 1), (64, 1.5),
                               (4, 0), (1, 0)])
    bursts = form == "bursts"
    return Pattern(
        form=form, load=loads[0] if bursts else dice.choice(loads),
        gaps=dice.choice(["poisson", "poisson", "even"]), flows=flows, zipf=zipf,
        on_us=log_uniform(dice, 2e3, 20e3), off_us=log_uniform(dice, 500 if bursts else 2e3, 20e3),
        burst_pps=dice.choice([MOST_PPS, log_uniform(dice, 1e6, MOST_PPS)]),
        burst_rings=log_uniform(dice, 0.25, 4), base_load=dice.choice([0, 0, 0.01, 0.1]))


def draw(seed: int, cpus: int) -> Case:
    """No case has more lcores than there are CPUs."""
    dice = random.Random(seed)
    pmd = draw_pmd(dice)
    return Case(seed, draw_program(dice, pmd, cpus), pmd, draw_pattern(dice))
