# SPDX-License-Identifier: BSD-3-Clause
"""What a quiet link costs an unmodified program, measured from outside on the clock NIC."""

from collections.abc import Sequence
from pathlib import Path

from .. import forwarder, machine, programs
from ..figures import Point, Sample, Value, ratio
from ..lab import START_UP_S, Lab
from ..versus.trials import EAL, private_file, report_of
from ..views import Table, View

SILENT = 1  # Packets a second: the NIC has no lower rate.
RAMP_US = 80  # With a wake-up's lateness, it gives about the default target.


def stock_fwd(lab: Lab, lcores: int, rate: int, run: Sequence[str] | None, ring: int = 4096,
              ramp: str | None = None) -> Point:
    """The lcores share the CPUs. `run` is tutti-run's options, or None for no Tutti."""
    seconds, settle = lab.settings.seconds * lab.pick(4, 1), lab.pick(0.5, 0.05)
    nic = (f"rate={rate} duration={forwarder.duration(seconds)} "
           f"delay={forwarder.duration(settle)} quick-start=yes")
    cpus = ",".join(map(str, machine.cpus()))
    words = [*EAL, "--lcores", f"(0-{lcores - 1})@({cpus})", "-m", str(64 + 16 * lcores), "--",
             *forwarder.options(ring=ring, ramp=ramp)]
    launcher = [] if run is None else [lab.settings.run, *run, "--"]

    def measure() -> Sample:
        folder = Path(lab.settings.run).resolve().parent
        beside = folder.parent / "lab" if folder.name == "run" else folder  # As in a build tree.
        preloads = [private_file("libtutti-run.so", folder)] * bool(launcher)
        preloads.append(private_file("libtutti-clock-nic.so", beside))
        report = report_of(["env", f"TUTTI_NIC={nic}", f"LD_PRELOAD={' '.join(preloads)}",
                            *launcher, private_file("stock-fwd", beside), *words], seconds)
        return {"cpu": report["cpu_cores"], "p50": report["latency_us"]["p50"],
                "loss": report["loss_percent"]}
    shown = f"{programs.shown([*launcher, 'stock-fwd', *words])}, on the clock NIC with {nic}"
    return lab.stage(shown, measure, seconds + settle + START_UP_S)


def many_lcores(lab: Lab) -> Sequence[View]:
    """Many lcores on a quiet link.

    Each lcore has a queue of 4,096 slots, and they share this machine's CPUs. The peer is the same
    program with Open vSwitch's way of sleeping, a ramp, set for about the same latency.
    """
    def row(lcores: int, rate: int) -> list[str | Value]:
        ours = stock_fwd(lab, lcores, rate, [])
        ramp = stock_fwd(lab, lcores, rate, None, ramp=f"{RAMP_US}us")
        traffic: list[str | Value] = [ours["p50"], ramp["p50"], ours["loss"]]
        return [str(lcores), "Silent" if rate == SILENT else f"{rate:,} pps", ours["cpu"],
                ramp["cpu"], ratio("cpu", ours, [ramp]), *(traffic if rate > SILENT else [""] * 3)]
    return [Table("tutti-run beside a ramp",
                  ["Lcores", "Link", "Cores", "The ramp's", "Ratio", "Median (µs)", "The ramp's",
                   "Lost (%)"],
                  [row(lcores, rate) for lcores in lab.pick([1, 4, 16, 64], [4])
                   for rate in lab.pick([SILENT, 2000], [2000])], printed=True)]


def ring_guard(lab: Lab) -> Sequence[View]:
    """The price of the ring guard.

    One lcore on a silent link of 10 Gbit/s, under tutti-run with the default target.
    """
    options: list[list[str]] = [[], ["--peak-rate", "1M"]]
    return [Table("Idle CPU by ring size (cores)", ["Slots", "Default", "--peak-rate 1M"],
                  [[f"{ring:,}", *(stock_fwd(lab, 1, SILENT, run, ring=ring)["cpu"]
                                   for run in options)]
                   for ring in lab.pick([128, 256, 512, 1024, 2048, 4096], [1024])], printed=True)]
