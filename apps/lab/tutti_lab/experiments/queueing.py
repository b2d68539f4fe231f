# SPDX-License-Identifier: BSD-3-Clause
"""One queue for all threads against a queue for each: COREC's question."""

import functools
import operator
from collections.abc import Callable, Sequence

from ..figures import Point, Value, exactly, ratio
from ..lab import Lab
from ..theory import BIMODAL, EXPONENTIAL, FIXED, Work, ideal_latencies
from ..views import Line, Map, Plot, Table, View
from .sleeping import TARGET_US

SHARES = ["corec", "corec-paper", "lock", "rss", "dispatch", "single"]
PERCENTILES = {"p10": 0.1, "p25": 0.25, "p50": 0.5, "p75": 0.75, "p90": 0.9, "p95": 0.95,
               "p99": 0.99, "p999": 0.999}
WORK_NAMES = {FIXED: "fixed work of 5 µs", EXPONENTIAL: "exponential work of 5 µs",
              BIMODAL: "work of 1 µs, with 2% at 100 µs"}
P99 = "p99 latency (µs)"


def workers(share: str, threads: int) -> int:
    return {"single": 1, "dispatch": threads - 1}.get(share, threads)


@functools.cache
def ideal_percentiles(work: Work, load: float, servers: int, packets: int) -> dict[str, float]:
    latencies = ideal_latencies(work, load, servers, packets)
    return {name: latencies[int(share * packets)] for name, share in PERCENTILES.items()}


def latency_plots(lab: Lab, work: Work) -> list[Plot]:
    loads, shown = lab.pick(([0.2, 0.4, 0.6, 0.8], 0.4), ([0.4, 0.8], 0.4))
    shares = lab.pick(SHARES, ["corec", "rss"])
    runs = {(share, load): lab.fwd(lab.source(work.rate(load, lab.threads), synth="poisson"),
                                   share=share, work=work, poll="busy")
            for load in loads for share in shares
            if load * lab.threads < workers(share, lab.threads)}
    queues = [(f"M/G/{lab.threads}", lab.threads, "corec"), (f"{lab.threads} × M/G/1", 1, "rss")]

    def ideal(load: float, servers: int, name: str) -> Value:
        return lambda: exactly(
            ideal_percentiles(work, load, servers, lab.pick(200_000, 50_000))[name])()
    tails = [Line(share, [(100 * load, runs[share, load]["p99"])
                          for load in loads if (share, load) in runs]) for share in shares]
    tails += [Line(label, [(100 * load, ideal(load, servers, "p99")) for load in loads],
                   False, like) for label, servers, like in queues]
    spread = [Line(share, [(runs[share, shown][name], 100 * (1 - below))
                           for name, below in PERCENTILES.items()])
              for share in shares if (share, shown) in runs]
    spread += [Line(label, [(ideal(shown, servers, name), 100 * (1 - below))
                            for name, below in PERCENTILES.items()], False, like)
               for label, servers, like in queues]
    return [Plot(f"p99-{work.shape}", f"p99 against load: {WORK_NAMES[work]}",
                 f"Load (% of {lab.threads} threads)", P99, tails, "y"),
            Plot(f"distribution-{work.shape}", f"Latency at {shown:.0%} load: {WORK_NAMES[work]}",
                 "Latency (µs)", "Packets that took longer (%)", spread, "xy")]


def latency(lab: Lab) -> Sequence[View]:
    """Latency under every sharing scheme.

    Poisson arrivals and busy threads. The dashed lines are ideal queues with no overhead: one for
    all threads, and one for each. A scheme with fewer workers is left out of loads beyond them.
    """
    lab.note_if_crowded(lab.threads)
    return [plot for work in lab.pick([FIXED, EXPONENTIAL, BIMODAL], [EXPONENTIAL])
            for plot in latency_plots(lab, work)]


def sharing(lab: Lab) -> Sequence[View]:
    """Where sharing wins and loses.

    Tutti's latency over that of a hashed queue for each thread, with Poisson arrivals and busy
    threads: first with home queues, and then with one queue that all share. Blue is a win. Load
    counts the work alone, so with the cheapest packets the cost of receiving them can take both
    past their capacity.
    """
    lab.note_if_crowded(lab.threads)
    loads = lab.pick([0.3, 0.5, 0.7, 0.8, 0.85], [0.5])
    times: list[float] = lab.pick([0.2, 0.5, 1, 2, 5], [1, 5])
    works = [Work(shape, us) for shape in lab.pick(["fixed", "exp"], ["exp"]) for us in times]
    labels = {work: f"{work.shape} {work.usual_us:g} µs" for work in works}

    def run(work: Work, load: float, **given: object) -> Point:
        return lab.fwd(lab.source(work.rate(load, lab.threads), synth="poisson"), work=work,
                       **given)

    def busy(work: Work, load: float, queues: int) -> tuple[Point, Point]:
        return run(work, load, rxq=queues, poll="busy"), run(work, load, share="rss", poll="busy")

    def against_rss(metric: str, queues: int, work: Work, load: float) -> Value:
        ours, hashed = busy(work, load, queues)
        return ratio(metric, ours, [hashed])

    def against_target(work: Work, load: float) -> Value:
        ours, awake = run(work, load, rxq=lab.threads), busy(work, load, lab.threads)[0]
        return ours.against(awake, "typical", lambda own, least: own / max(TARGET_US, least))

    def drawn(name: str, title: str, panels: dict[str, Callable[[Work, float], Value]]) -> Map:
        return Map(name, title, "Load", [f"{load:.0%}" for load in loads], list(labels.values()),
                   {label: [[cell(work, load) for load in loads] for work in works]
                    for label, cell in panels.items()})

    def row(work: Work, load: float) -> list[str | Value]:
        ours, hashed = busy(work, load, lab.threads)
        return [labels[work], f"{load:.0%}", hashed["p50"],
                ours.against(hashed, "p50", operator.sub),
                *(ratio(metric, ours, [hashed]) for metric in ("p50", "p90"))]
    maps = [drawn(name, f"Latency of {what} over RSS's: {lab.threads} threads",
                  {title: functools.partial(against_rss, metric, queues)
                   for title, metric in [("Median", "p50"), ("p90", "p90"), ("p99", "p99")]})
            for name, what, queues in [("sharing-home", "home queues", lab.threads),
                                       ("sharing", "a shared queue", 1)]]
    return [*maps,
            drawn("sharing-asleep", "The default poller on home queues",
                  {"Typical latency over the target, or over busy's if that is higher":
                   against_target}),
            Table("Home queues against RSS",
                  ["Work", "Load", "RSS's median (µs)", "Added to it (µs)", "Median", "p90"],
                  [row(work, load) for work in works for load in loads], printed=True)]


def many_cores(lab: Lab) -> Sequence[View]:
    """4 to 64 cores (simulated).

    Nothing here is measured. tutti-model simulates the threads with exponential work of 5 µs. A
    claim costs a fixed time, and its turn at the queue's cache line, which the cores contend for.
    """
    cores = lab.pick([4, 8, 16, 32, 64], [4, 64])

    def point(n: int, load: float, **given: object) -> Point:
        return lab.model(threads=n, rate=EXPONENTIAL.rate(load, n), work=EXPONENTIAL,
                         wake_cost="8us", lateness="10us", **given)
    # Hashed Poisson traffic gives independent queues, so one thread with its share stands for all.
    tails = [Line(label, [(n, point(n if shared else 1, 0.8, poll="busy", burst=1)["p99"])
                          for n in cores], False, "corec" if shared else "rss")
             for label, shared in [("one queue", True), ("a queue each", False)]]
    cpu = [Line(policy, [(n, point(n, 0.1, poll=policy)["cpu"]) for n in cores], False, policy)
           for policy in ("adaptive", "busy")]
    return [Plot("many-cores-p99", "Simulated: p99 at 80% load", "Cores", P99, tails, "x"),
            Plot("many-cores-cpu", "Simulated: CPU at 10% load, with wake-ups of 8 µs", "Cores",
                 "CPU (cores)", cpu, "xy")]
