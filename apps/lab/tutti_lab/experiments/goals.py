# SPDX-License-Identifier: BSD-3-Clause
"""The comparisons that Tutti is tuned toward."""

from collections.abc import Sequence

from .. import testpmd, veth
from ..errors import Skipped
from ..figures import Point, at_equal, best_of, ratio
from ..lab import Lab
from ..theory import BIMODAL, EXPONENTIAL, Work
from ..views import Cell, Goal, Table, View
from .sleeping import TARGET_US

Row = Sequence[Cell]
UNITS = {"mpps": "Mpps", "p99": "p99 us", "gbps": "Gbit/s", "cpu": "cores"}
HEADING = "Median [95% interval], or (lowest to highest)"
COLUMNS = ["Comparison", "Tutti", "Peer", "Ratio", "Goal"]


def versus(what: str, metric: str, ours: Point, peers: Sequence[Point], bound: float) -> Row:
    value = ratio(metric, ours, peers)
    return [f"{what} ({UNITS[metric]})", ours[metric], lambda: best_of(metric, peers)[metric](),
            value, Goal(value, bound, at_most=metric in ("p99", "cpu"))]


def rates(lab: Lab) -> list[Row]:
    def full(threads: int, share: str, work: str, **shape: object) -> Point:
        return lab.fwd(lab.source("max", synth="constant", **shape), threads=threads, share=share,
                       work=f"fixed:{work}", poll="busy")
    peers = lab.pick(["corec-paper", "lock", "dispatch"], ["lock"])
    return [
        versus("1 thread / single owner", "mpps", full(1, "corec", "0ns"),
               [full(1, "single", "0ns")], 0.9),
        versus("2 threads / 1, no work", "mpps", full(2, "corec", "0ns"),
               [full(1, "corec", "0ns")], 0.9),
        versus("2 threads / private queues, 100 ns", "mpps", full(2, "corec", "100ns"),
               [full(2, "rss", "100ns")], 0.9),
        versus("2 threads / best sharing peer, 100 ns", "mpps", full(2, "corec", "100ns"),
               [full(2, peer, "100ns") for peer in peers], 0.95),
        versus("8 threads / spinlock, 25 ns", "mpps", full(8, "corec", "25ns"),
               [full(8, "lock", "25ns")], 1.5),
        versus("One flow / rss, 1 us", "mpps", full(2, "corec", "1us", flows=1),
               [full(2, "rss", "1us", flows=1)], 1.9),
        *([] if lab.settings.quick else [
            versus("One flow / 2 independent threads, 1 us", "mpps",
                   full(2, "corec", "1us", flows=1), [full(2, "rss", "1us")], 0.85)])]


def tail(lab: Lab, work: Work, load: float, bound: float) -> Row:
    ours, hashed = (lab.fwd(lab.source(work.rate(load, 2), synth="poisson"), threads=2,
                            share=share, work=work, poll="busy") for share in ("corec", "rss"))
    return versus(f"{work.shape} work at {load:.0%} / rss", "p99", ours, [hashed], bound)


def idle_cpu(lab: Lab) -> list[Row]:
    source = lab.source(100e3, synth="poisson")
    ours = lab.fwd(source, threads=2)
    rows: list[Row] = [["100 kpps, default target (cores)", ours["cpu"], "", "",
                        Goal(ours["cpu"], 0.2, at_most=True, unit=" cores")]]
    if not lab.settings.quick:
        share = at_equal("typical", "cpu", ours, [
            lab.fwd(source, threads=2, poll="metronome", vacation=f"{us}us")
            for us in (30, 75, 150)])
        rows.append(["That / metronome at equal latency", "", "", share,
                     Goal(share, 0.75, at_most=True)])
    return rows


def null_pmd(lab: Lab) -> list[Row]:
    stock = testpmd.stock(lab)
    adaptive, busy = (testpmd.ours(lab, 2, work="fixed:300ns", poll=poll)
                      for poll in ("adaptive", "busy"))
    return [versus("Null PMD / testpmd", "mpps", testpmd.ours(lab), [stock], 0.95),
            versus("Null PMD, 300 ns: adaptive / busy", "mpps", adaptive, [busy], 0.95)]


def large_flow(lab: Lab) -> list[Row]:
    bridge = veth.Bridge(lab)
    ours, alone = bridge.point("shared and ordered"), bridge.point("one thread")
    worst = ours["reordered"]
    return [versus("TCP flow, ordered / 1 thread", "gbps", ours, [alone], 0.9),
            ["TCP flow, ordered (packets reordered)", worst, "", "",
             Goal(lambda: (seen := worst()) and seen._replace(interval=(seen.high, seen.high)), 0,
                  at_most=True, unit=" in any round")]]


def ratios(lab: Lab) -> Sequence[View]:
    """Same-run ratios, beside their goals.

    The goals are set for two cores. Rates are with every queue kept full and no sleeping;
    latencies are with Poisson arrivals on two busy threads.
    """
    rows = [*rates(lab), tail(lab, EXPONENTIAL, 0.8, 0.6), tail(lab, BIMODAL, 0.5, 0.55),
            *idle_cpu(lab)]
    for what, more in [("Null PMD / testpmd", null_pmd), ("TCP flow", large_flow)]:
        try:
            rows += more(lab)
        except Skipped as reason:
            rows.append([what, "", "", "", f"skipped: {reason}"])
    return [Table(HEADING, COLUMNS, rows, printed=True)]


def home_rates(lab: Lab) -> list[Row]:
    def against_rss(what: str, work: str, bound: float, flows: int | None = None,
                    **given: object) -> Row:
        source = lab.source("max", synth="constant", flows=flows)
        both = {"threads": 2, "work": f"fixed:{work}", "poll": "busy"}
        return versus(f"{what}, {work} / rss", "mpps", lab.fwd(source, rxq=2, **both, **given),
                      [lab.fwd(source, share="rss", **both)], bound)
    return [against_rss("Even flows", "25ns", 0.97), against_rss("Even flows", "100ns", 0.98),
            against_rss("Even flows, ordered", "100ns", 0.94, ordered=True),
            against_rss("One flow", "1us", 1.9, flows=1)]


def home_asleep(lab: Lab, rate: float, work: str) -> list[Row]:
    """The peer's latency shows whether RSS serves that load within the target."""
    source = lab.source(rate, synth="poisson")
    ours, hashed = (lab.fwd(source, threads=2, rxq=2, work=work, share=share)
                    for share in ("corec", "rss"))
    what = f"Asleep, {rate / 1e3:,.0f} kpps, {work}"
    held = ours.derive(lambda sample: sample["typical"] / TARGET_US, "typical")
    return [[f"{what} (reordered %)", ours["reordered_percent"], "", "",
             Goal(ours["reordered_percent"], 0.5, at_most=True, unit="%")],
            [f"{what} (typical us) / target", ours["typical"], hashed["typical"], held,
             Goal(held, 1.1, at_most=True)]]


def home_queues(lab: Lab) -> Sequence[View]:
    """Home queues, beside their goals.

    Two threads with a queue each, which help each other, against plain RSS, which does not. Rates
    are with every queue kept full and no sleeping. The other rows have Poisson arrivals and the
    default poller.
    """
    loads = [(100e3, "fixed:100ns"), (1e6, "fixed:100ns"), (4e6, "fixed:100ns"),
             (1e6, "fixed:1us"), (200e3, "exp:5us")]
    many, one = (lab.fwd(lab.source(100e3, synth="poisson"), threads=2, rxq=n) for n in (32, 1))
    rows = [*home_rates(lab),
            *(row for load in lab.pick(loads, loads[:1]) for row in home_asleep(lab, *load)),
            versus("32 queues / 1, at 100 kpps", "cpu", many, [one], 1.5)]
    return [Table(HEADING, COLUMNS, rows, printed=True)]
