# SPDX-License-Identifier: BSD-3-Clause
"""Flows that hashing spreads well or badly: shards, and RSS."""

from collections.abc import Sequence

from .. import forwarder, programs
from ..figures import Point, ratio
from ..lab import START_UP_S, Lab
from ..views import Cell, Table, View

MODES = ("balanced", "pinned")
TRAFFIC: dict[str, dict[str, object]] = {
    "inside one VXLAN tunnel": {"tunnel": "vxlan"},
    "even": {},
    "Zipf, exponent 1": {"zipf": 1},
    "Zipf, exponent 1.5": {"zipf": "1.5"},
}


def to_the_last_packet(lab: Lab, shape: dict[str, object], work_ns: int, **given: object) -> Point:
    """A fixed count, because queues that are always full would hide RSS's imbalance."""
    seconds = lab.settings.seconds
    count = round(seconds * 1e9 / (work_ns + 50))
    command = lab.command(lab.source("max", count=count, **shape), 20 * seconds, poll="busy",
                          work=f"fixed:{work_ns}ns", **given)
    return lab.add(programs.shown(command), lambda: forwarder.trial(command, 20 * seconds),
                   seconds + START_UP_S)


def by_flow(lab: Lab) -> Sequence[View]:
    """One thread at a time for each flow.

    Shards beside RSS, which also keeps each flow exclusive and in order. The rate is that at which
    a fixed number of packets from 1,024 flows is finished.
    """
    rates: list[Sequence[Cell]] = []
    costs: list[Sequence[Cell]] = []
    for name in lab.pick(list(TRAFFIC), list(TRAFFIC)[:1]):
        for work in lab.pick([100, 1000], [1000]):
            rss = to_the_last_packet(lab, TRAFFIC[name], work, share="rss")
            runs = [to_the_last_packet(lab, TRAFFIC[name], work, by_flow=mode) for mode in MODES]
            rates.append((name, f"{work:,}", rss["mpps"],
                          *(ratio("mpps", run, [rss]) for run in runs)))
    plain = lab.fwd(lab.source(100e3))
    for mode in (None, *MODES):
        run = lab.fwd(lab.source(100e3), by_flow=mode)
        costs.append((mode or "no shards", run["typical"], run["mean"], run["cpu"],
                      ratio("cpu", run, [plain])))
    return [Table(f"Rate on {lab.threads} threads",
                  ["Flows", "Work (ns)", "RSS (Mpps)", *(f"{mode}, against RSS" for mode in MODES)],
                  rates),
            Table("At 100 kpps, with a target of 50 µs",
                  ["Shards", "Typical latency (µs)", "Mean (µs)", "CPU (cores)",
                   "Against no shards"], costs)]


def unbalanced(lab: Lab) -> Sequence[View]:
    """Unbalanced queues.

    Three hashed queues get 1,024 Zipf flows, of which the largest has 30% of the packets. Each
    packet takes 1 µs, and all threads together are at 60% load.
    """
    source = lab.source(0.6 * lab.threads * 1e6, zipf="1.35")
    contenders: dict[str, dict[str, object]] = {
        "adaptive, with home queues": {"rxq": 3},
        "a spinning thread for each queue": {"share": "rss", "threads": 3, "poll": "busy"},
        **lab.pick({"metronome": {"rxq": 3, "threads": 3, "poll": "metronome", "vacation": "75us"},
                    "adaptive, on one queue": {}}, {})}
    lab.note_if_crowded(3)
    runs = {name: lab.fwd(source, work="fixed:1us", **given) for name, given in contenders.items()}
    return [Table("Three queues",
                  ["Threads", "CPU (cores)", "Typical latency (µs)", "p99 (µs)", "Loss (%)"],
                  [[name, run["cpu"], run["typical"], run["p99"], run["loss_percent"]]
                   for name, run in runs.items()])]
