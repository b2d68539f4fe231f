# SPDX-License-Identifier: BSD-3-Clause
"""Other people's programs under tutti-run, measured from outside."""

import json
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from .. import machine, programs, switches, testpmd, veth
from ..figures import Point, Sample, Value, ratio
from ..lab import Lab
from ..views import Line, Plot, Table, View

PEER = [sys.executable, "-I", "-S", str(Path(__file__).parents[1] / "frame_peer.py")]
Launch = Callable[[], AbstractContextManager[programs.Child]]


def timed(lab: Lab, bridge: veth.Bridge, shown: str, launch: Launch, rates: Sequence[int]) -> Point:
    """One start of a forwarder, and then each rate in turn. Metrics are named as "cpu@200"."""
    seconds = lab.settings.seconds * lab.pick(4, 2)
    peer = [*PEER, bridge.namespace("client"), bridge.namespace("server"), str(machine.cpus()[0])]

    def measure() -> Sample:
        sample: Sample = {}
        with launch() as switch, programs.started(peer) as wire:
            wire.line()
            for rate in rates:
                began, used = time.monotonic(), machine.process_seconds(switch.process.pid)
                wire.tell(f"{rate} {seconds}")
                wire.line()
                used = machine.process_seconds(switch.process.pid) - used
                step = {"cpu": used / (time.monotonic() - began), **json.loads(wire.line())}
                sample |= {f"{metric}@{rate}": value for metric, value in step.items()}
        return sample
    return lab.stage(f"{shown}, with frame_peer.py", measure, len(rates) * seconds + 1)


def under_tutti(lab: Lab, target_us: int) -> list[str]:
    return [lab.settings.run, "--target", f"{target_us}us", "--"]


def unmodified(lab: Lab) -> Sequence[View]:
    """testpmd under tutti-run.

    Stock testpmd with DPDK's null PMD, which never runs dry, and with one that stays empty.
    flowgen only sends. Each rate is set against as many plain lcores in the same mode.
    """
    def row(name: str, options: Sequence[str] | None, lcores: int, mode: str) -> list[str | Value]:
        launcher = [] if options is None else [lab.settings.run, *options, "--"]
        port = "net_null0" + ",no-rx=1" * (mode == "flowgen")
        run = testpmd.stock(lab, launcher, lcores, port, mode)
        plain = testpmd.stock(lab, [], lcores, port, mode)
        idle = testpmd.stock(lab, launcher, lcores, testpmd.SILENT_PORT) if mode == "io" else None
        return [name, str(lcores), mode, run["mpps"], ratio("mpps", run, [plain]),
                idle["cpu"] if idle else ""]
    rows = [row("tutti-run", [], 1, "io")]
    if not lab.settings.quick:
        rows += [row("tutti-run", [], 1, "flowgen"), row("plain", None, 2, "io"),
                 row("tutti-run", [], 2, "io"), row("tutti-run --share", ["--share"], 2, "io")]
    return [Table("Saturated, and idle", ["Started", "Lcores", "Mode", "Rate (Mpps)",
                                          "Against plain", "Idle (cores)"], rows, printed=True)]


def wire(lab: Lab) -> Sequence[View]:
    """Timed from outside.

    Stamped frames cross a forwarder between two veth links, and the kernel stamps their arrival.
    DPDK's l2fwd runs unmodified on net_af_packet ports, and holds packets for its own 100 µs timer.
    """
    bridge, l2fwd = veth.Bridge(lab), switches.l2fwd(lab.settings)
    targets, rates = lab.pick([50, 100, 200, 500], [200]), lab.pick([0, 10, 200, 1000], [1000])

    def point(command: list[str], at: Sequence[int]) -> Point:
        return timed(lab, bridge, programs.shown(command),
                     lambda: programs.started(bridge.inside("middle", *command)), at)

    def fwd(**given: object) -> list[str]:
        return lab.command(veth.PORTS, programs.TIMEOUT_S, threads=1, **given)
    plain = {"tutti-fwd": point(fwd(poll="busy"), [1000]), "l2fwd": point(l2fwd, [1000])}
    paced = {"tutti-fwd": {t: point(fwd(target=f"{t}us"), [1000]) for t in targets},
             "l2fwd": {t: point([*under_tutti(lab, t), *l2fwd], [1000] if at else rates)
                       for at, t in enumerate(targets)}}

    def added(name: str, target: int) -> Value:
        return paced[name][target].against(plain[name], "typical@1000", lambda a, b: a - b)
    lines = [Line(name, [(t, added(name, t)) for t in targets]) for name in plain]
    lines.append(Line("target", [(t, t) for t in targets], False, "neutral"))
    first = paced["l2fwd"][targets[0]]
    return [Plot("wire", "Latency that sleeping adds, at 1 kpps", "Target (µs)",
                 "Above the same program spinning (µs)", lines),
            Table(f"l2fwd under tutti-run --target {targets[0]}us", ["Packets a second", "Cores"],
                  [[f"{rate:,}", first[f"cpu@{rate}"]] for rate in rates])]


def open_vswitch(lab: Lab) -> Sequence[View]:
    """Open vSwitch, under tutti-run and with its own sleeps.

    One PMD thread switches stamped frames between two net_af_packet ports on veth links. The CPU is
    the whole daemon's, and the latency is one way.
    """
    bridge, ovs = veth.Bridge(lab), switches.OpenVSwitch(lab.settings)
    rates = lab.pick([0, 200, 50_000], [200])
    contenders: dict[str, tuple[list[str], int]] = {
        "spinning": ([], 0),
        **{f"pmd-maxsleep={us}": ([], us) for us in lab.pick([50, 100, 200], [100])},
        **{f"tutti-run --target {us}us": (under_tutti(lab, us), 0)
           for us in lab.pick([50, 100], [50])}}

    def launch(launcher: list[str], max_sleep_us: int) -> AbstractContextManager[programs.Child]:
        return ovs.running(bridge.inside("middle", *launcher), max_sleep_us)
    runs = {name: timed(lab, bridge, f"ovs-vswitchd-dpdk, {name}", partial(launch, *how), rates)
            for name, how in contenders.items()}
    columns = {f"{rate:,} pps: {label}": f"{metric}@{rate}" for rate in rates
               for label, metric in [("cores", "cpu"), ("µs", "typical")][:2 if rate else 1]}
    return [Table("CPU and typical latency", ["Sleeping", *columns],
                  [[name, *(run[metric] for metric in columns.values())]
                   for name, run in runs.items()], printed=True)]
