# SPDX-License-Identifier: BSD-3-Clause
"""tutti-model's comparison of the modes, held against tutti-fwd's runs of them."""

import itertools
import json
import operator
import statistics
from collections.abc import Callable, Mapping, Sequence

from .. import programs
from ..figures import Figure, Point, Sample, Value, summary
from ..forwarder import options
from ..lab import Lab
from ..views import Cell, Table, View

TARGET_US = 50
TRAFFIC: dict[str, dict[str, object]] = {
    "even": {"flows": 1024}, "Zipf": {"zipf": "1.5"}, "one flow": {"flows": 1}}

# By tutti-model's names. Each has a queue for each thread, unless it says otherwise.
MODES: dict[str, dict[str, object]] = {
    "stock RSS": {"share": "rss", "poll": "busy"},
    "RSS with sleep": {"share": "rss"},
    "home queues": {},
    "ordered": {"ordered": True},
    "by flow, balanced": {"by_flow": "balanced"},
    "by flow, pinned": {"by_flow": "pinned"},
    "one shared queue": {"rxq": 1},
    "one queue, ordered": {"rxq": 1, "ordered": True},
}


def forecast(lab: Lab, words: Sequence[str]) -> Point:
    """Every mode's figures, named as "ordered: cpu". It runs in each round, because the cost of a
    wake-up drifts."""
    command = [lab.settings.model, *words]

    def measure() -> Sample:
        answer = json.loads(programs.output_of([*command, "--json", "-"]))
        return {f"{mode['mode']}: {metric}": value for mode in answer["modes"]
                for metric, value in [("cpu", mode["cpu_cores"]), ("rank", mode["rank"]),
                                      ("typical", mode["latency_us"]["typical"]),
                                      ("loss_percent", 100 * mode["loss"])]}
    return lab.add(programs.shown(command), measure, 2)


def is_clearly_better(one: Sample, other: Sample) -> bool:
    """By loss, then by latency beyond the target, and then by CPU, as tutti-model ranks. A smaller
    difference than these may be the machine's noise, and decides nothing."""
    if max(one["loss_percent"], other["loss_percent"]) > 1:
        return one["loss_percent"] + 3 < other["loss_percent"]
    late, other_late = (max(each["typical"], 1.1 * TARGET_US) for each in (one, other))
    return 1.5 * late < other_late or (late <= other_late and 1.2 * one["cpu"] < other["cpu"])


def clear_pairs(model: Point, runs: Mapping[str, Point], agreed: bool) -> Value:
    """How many pairs of modes the runs tell apart, and the model ranks alike or the other way."""
    def median(point: Point, metric: str) -> float:
        return statistics.median(sample.get(metric, 0) for sample in point.samples)

    def count() -> Figure | None:
        if not all(point.samples for point in (model, *runs.values())):
            return None
        usual = {name: {key: median(run, key) for key in ("cpu", "typical", "loss_percent")}
                 for name, run in runs.items()}
        rank = {name: median(model, f"{name}: rank") for name in runs}
        return summary([sum((rank[better] < rank[worse]) == agreed
                            for better, worse in itertools.permutations(runs, 2)
                            if is_clearly_better(usual[better], usual[worse]))])
    return count


def figures(model: Point, name: str, run: Point) -> list[Cell]:
    def against(metric: str, combine: Callable[[float, float], float]) -> Value:
        return lambda: summary([combine(ours[f"{name}: {metric}"], theirs[metric])
                                for ours, theirs in zip(model.samples, run.samples)
                                if metric in theirs])
    return [model[f"{name}: rank"], run["cpu"], against("cpu", operator.truediv),
            run["typical"], against("typical", operator.truediv),
            run["loss_percent"], against("loss_percent", operator.sub)]


def sizing(lab: Lab) -> Sequence[View]:
    """tutti-model beside tutti-fwd.

    Each packet takes 1 µs, and the target is 50 µs. The model's figures are simulated, from costs
    that it times in each round. It should be within 3 points of the loss, and within 20% of the
    CPU and the latency where nothing is overloaded.
    """
    rows: list[Sequence[Cell]] = []
    rankings: list[Sequence[Cell]] = []
    threads = max(lab.threads, 2)
    lab.note_if_crowded(threads)
    for load, traffic in lab.pick(list(itertools.product([0.25, 0.8], TRAFFIC)), [(0.25, "Zipf")]):
        source = lab.source(load * threads * 1e6, **TRAFFIC[traffic])
        common = {"work": "fixed:1us", "threads": threads, "rxq": threads}
        model = forecast(lab, [*source, *options(**common)])
        runs = {name: lab.fwd(source, **{**common, **given}) for name, given in MODES.items()}
        setting = f"{traffic}, {load:.0%} load"
        rows += [[setting, name, *figures(model, name, run)] for name, run in runs.items()]
        rankings.append([setting, clear_pairs(model, runs, True), clear_pairs(model, runs, False)])
    return [Table("Pairs of modes that tutti-fwd's runs tell apart",
                  ["Traffic", "The model ranks them alike", "The other way"], rankings,
                  printed=True),
            Table(f"Each mode on {threads} threads",
                  ["Traffic", "Mode", "Model's rank", "CPU (cores)", "Model / that",
                   "Typical latency (µs)", "Model / that", "Loss (%)", "Model - that"], rows,
                  printed=True)]
