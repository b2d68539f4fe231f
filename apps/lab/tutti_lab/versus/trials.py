# SPDX-License-Identifier: BSD-3-Clause
"""The command that runs a case on the clock NIC, and what the NIC saw."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import forwarder, machine, programs
from ..errors import Failed
from ..views import Json
from .cases import Capacity, Case, Traffic
from .verdict import Run

STOCK = "stock"
RUN_OPTIONS: dict[str, list[str]] = {"plain": [], "share": ["--share"], "by-flow": ["--by-flow"]}
MODES = [*RUN_OPTIONS, "fwd"]
KEEP_ORDER = [STOCK, "plain", "by-flow"]
EAL = ["--no-huge", "--no-pci", "--no-shconf", "--no-telemetry", "--vdev", "net_null0"]
CAPACITY_S = 0.03


def private_file(name: str, beside: Path) -> str:
    """One that is beside its program in a build, and under the prefix's lib/ once installed."""
    places = [beside / name, *beside.parent.glob(f"lib*/tutti/{name}"),
              *beside.parent.glob(f"lib*/*/tutti/{name}")]
    if not (found := next((str(place) for place in places if place.is_file()), "")):
        raise Failed(f"{name} is neither in {beside} nor in that prefix's lib; run scripts/build")
    if name.endswith(".so") and set(found) & set(" :"):
        raise Failed(f"LD_PRELOAD cannot name {found!r}; use a folder with no space or colon")
    return found


def nic_settings(case: Case, traffic: Traffic, seconds: float) -> str:
    pmd = case.pmd
    words = {"rate": f"{traffic.rate:.0f}", "gaps": traffic.gaps}
    if traffic.off_us:
        words |= {"on": f"{traffic.on_us:.2f}us", "off": f"{traffic.off_us:.0f}us",
                  "base": f"{traffic.base:.0f}"}
    abilities = {"count": pmd.count, "ring-info": pmd.ring_info, "interrupts": pmd.interrupts}
    return " ".join(f"{key}={value}" for key, value in {
        **words, "duration": forwarder.duration(seconds), "flows": case.pattern.flows,
        "zipf": case.pattern.zipf, "seed": case.seed, "gbps": pmd.gbps, "queues": pmd.queues,
        **{name: "yes" if able else "no" for name, able in abilities.items()},
        "quick-start": "yes", "delay": "10ms"}.items())


def report_of(command: Sequence[str], seconds: float) -> Json:
    if found := re.search(rb'\{"offered".*', programs.output_of(command, seconds)):
        return dict(json.loads(found[0]))
    raise Failed(f"`{programs.shown(command)}` ended before its traffic did")


def run_of(report: Json, mode: str, stolen_ms: float) -> Run:
    faults = [(report["strays"], "packets were sent twice or damaged"),
              (report["overlaps"], "times, two threads were in one queue of the PMD"),
              (report["reordered"] * (mode in KEEP_ORDER), "packets were reordered")]
    return Run(report["loss_percent"], report["latency_us"]["typical"], report["cpu_cores"],
               "; ".join(f"{count} {what}" for count, what in faults if count), stolen_ms)


def capacity_of(report: Json, lcores: int) -> Capacity:
    """The rate at which the first lcore would be full, from a run that overloads it."""
    queues: list[Json] = report["queues"]
    offered = report["offered"]
    limits = []
    for own in (queues[lcore::lcores] for lcore in range(lcores)):
        # An lcore with next to no packets says little, and is far from full.
        if (share := sum(queue["offered"] for queue in own) / offered) >= 0.5 / lcores:
            seconds = max(1, *[queue["last_sent_us"] for queue in own]) / 1e6
            limits.append(sum(queue["sent"] for queue in own) / seconds / share)
    return Capacity(min(limits), max(queue["offered"] for queue in queues) / offered)


@dataclass(frozen=True)
class Rig:
    """The lab's own files are `beside` it, and the programs under test are near `tutti`."""
    beside: Path
    tutti: Path
    cpus: Sequence[int]
    seconds: float

    def command(self, case: Case, mode: str, traffic: Traffic, seconds: float = 0) -> list[str]:
        preloads = [private_file("libtutti-clock-nic.so", self.beside)]
        words = self._tutti_fwd(case) if mode == "fwd" else self._stock_fwd(case)
        if mode in RUN_OPTIONS:
            launcher = programs.find("tutti-run", self.tutti)
            # tutti-run would put its library last, and the NIC must lie below it.
            preloads.insert(0, private_file("libtutti-run.so", Path(launcher).resolve().parent))
            words = [launcher, *RUN_OPTIONS[mode], "--", *words]
        return ["env", f"TUTTI_NIC={nic_settings(case, traffic, seconds or self.seconds)}",
                f"LD_PRELOAD={' '.join(preloads)}", *words]

    def run(self, case: Case, mode: str, traffic: Traffic) -> Run:
        """If Tutti fails, that is a result. If stock does, the search cannot go on."""
        command = self.command(case, mode, traffic)
        stolen_s = machine.stolen_seconds()
        try:
            report = report_of(command, self.seconds)
            run = run_of(report, mode, 1e3 * len(self.cpus) * (machine.stolen_seconds() - stolen_s))
        except Failed as error:
            run = Run(100, 0, 0, "it " + str(error).rpartition("` ")[2])
        if run.fault and mode == STOCK:
            raise Failed(f"with no Tutti, {run.fault}: {programs.shown(command)}")
        return run

    def capacity(self, case: Case) -> Capacity:
        program = case.program
        overload = min(case.pmd.most_pps, 2e9 * program.lcores / max(program.work_ns, 1))
        command = self.command(case, STOCK, Traffic("overload", overload, "even"), CAPACITY_S)
        found = capacity_of(report_of(command, CAPACITY_S), program.lcores)
        kept_up = found.pps > 0.99 * overload  # The link is the limit, then.
        return Capacity(overload, found.busiest_queue) if kept_up else found

    def _eal(self, case: Case) -> list[str]:
        places = enumerate(self.cpus[-case.program.lcores:])
        return [*EAL, "--lcores", ",".join(f"{lcore}@{cpu}" for lcore, cpu in places)]

    def _stock_fwd(self, case: Case) -> list[str]:
        shape = case.program
        return [private_file("stock-fwd", self.beside), *self._eal(case), "-m", "256", "--",
                *forwarder.options(queues=shape.queues, ring=shape.ring, pools=shape.pools,
                                   work=f"{shape.work_ns}ns", hold=shape.hold or None,
                                   flush_every=f"{shape.flush_us}us" if shape.flush_us else None,
                                   flush_turns=shape.flush_turns or None,
                                   interrupts=shape.interrupts)]

    def _tutti_fwd(self, case: Case) -> list[str]:
        shape = case.program
        return [programs.find("tutti-fwd", self.tutti), *self._eal(case), "--",
                *forwarder.options(rx="ethdev:0", tx="ethdev:0", ring=shape.ring,
                                   rxq=min(shape.queues, case.pmd.queues),
                                   work=f"fixed:{shape.work_ns}ns" if shape.work_ns else None)]
