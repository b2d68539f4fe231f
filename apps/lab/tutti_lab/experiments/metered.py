# SPDX-License-Identifier: BSD-3-Clause
"""What a forwarder does to the rest of the machine, and the machine to it."""

import contextlib
from collections.abc import Callable, Sequence
from functools import partial

from .. import forwarder, machine, neighbour, programs
from ..figures import Point, Sample, Value, ratio
from ..lab import START_UP_S, Lab
from ..views import Line, Plot, Table, View
from .sleeping import CPU, LOAD, POLICIES, TYPICAL, tuned

Meter = Callable[[], contextlib.AbstractContextManager[Callable[[], float]]]


def metered(lab: Lab, meter: Meter, what: str, rate: float, given: dict[str, object]) -> Point:
    """How fast a meter runs beside a forwarder with those options, or with none at all."""
    seconds = lab.settings.seconds * 3
    longest = seconds + programs.TIMEOUT_S
    command = lab.command(lab.source(rate), longest, **given) if given else []

    def measure() -> Sample:
        with meter() as read:
            def attend() -> Sample:
                return {"metered": forwarder.rate_of(read, seconds)}
            return forwarder.attended_trial(command, seconds, attend) if command else attend()
    shown = programs.shown(command) if command else "no forwarder"
    return lab.stage(f"{shown}, {what}, for {seconds:g} s", measure, seconds + START_UP_S)


def beside_a_job(lab: Lab) -> Sequence[View]:
    """Sharing cores with a CPU-bound job.

    The job has a process on every CPU, at the forwarder's priority, while 500 kpps arrive.
    """
    policies = lab.pick(POLICIES, ["adaptive", "busy"])
    point = partial(metered, lab, neighbour.running, "beside the job", 500e3)
    alone, runs = point({}), [point(tuned(policy)) for policy in policies]
    return [Table("The job and the packets",
                  ["Policy", "Job's speed (% of alone)", CPU, TYPICAL, "p99 (µs)", "Loss (%)"],
                  [[policy, ratio("metered", run, [alone], 100), run["cpu"], run["typical"],
                    run["p99"], run["loss_percent"]]
                   for policy, run in zip(policies, runs)])]


def bound(lab: Lab) -> Sequence[View]:
    """Threads bound to queues, beside a job.

    A queue and a thread for each CPU, at 75% load, while a CPU-bound job runs on half of the CPUs.
    A bound thread's queue waits whenever that thread does. Threads that move cover for each other.
    """
    cpus = machine.cpus()
    rate = 0.75 * len(cpus) * 1e6
    contenders: dict[str, dict[str, object]] = {
        "bound, spinning": {"share": "rss", "poll": "busy"},
        "moving": {"rxq": len(cpus)},
        **lab.pick({"bound, sleeping": {"share": "rss"}, "on one shared queue": {}}, {})}
    job = partial(neighbour.running, cpus[:(len(cpus) + 1) // 2])
    runs = {name: metered(lab, job, "beside a job on half the CPUs", rate,
                          {"work": "fixed:1us", "threads": len(cpus), **given})
            for name, given in contenders.items()}
    return [Table(f"{rate / 1e6:g} Mpps at 1 µs a packet",
                  ["Threads", "Forwarded (Mpps)", "Against bound", "Loss (%)", TYPICAL],
                  [[name, run["mpps"], ratio("mpps", run, [runs["bound, spinning"]]),
                    run["loss_percent"], run["typical"]] for name, run in runs.items()])]


def energy(lab: Lab) -> Sequence[View]:
    """Energy against load.

    The power of the processor packages, by RAPL. It includes whatever else the machine is doing.
    """
    joules = machine.EnergyMeter().joules
    rates = lab.pick([10e3, 300e3, 3e6], [100e3])

    def watts(rate: float, policy: str | None) -> Value:
        return metered(lab, lambda: contextlib.nullcontext(joules), "with RAPL", rate,
                       tuned(policy) if policy else {})["metered"]
    lines = [Line(policy or "idle machine", [(r / 1e6, watts(r, policy)) for r in rates],
                  like=policy or "neutral")
             for policy in [*lab.pick(POLICIES, ["adaptive", "busy"]), None]]
    return [Plot("energy", "Power against load", LOAD, "Package power (W)", lines, "x")]
