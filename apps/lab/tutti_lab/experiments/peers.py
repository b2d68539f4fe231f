# SPDX-License-Identifier: BSD-3-Clause
"""Home queues beside the other ways of evening out threads, which bench-moving holds."""

import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from .. import programs
from ..errors import Skipped
from ..figures import Point, Sample, Value
from ..lab import START_UP_S, Lab
from ..views import Map, Table, View

PEERS = ["RSS", "RSS++, 100 ms", "RSS++, 1 ms", "event_dsw"]
CONTENDERS = 9  # That bench-moving runs in a round.


def find_bench(lab: Lab) -> str:
    in_build_tree = Path(lab.settings.fwd).parent / "../../bench"
    folders = os.pathsep.join([str(in_build_tree), *os.get_exec_path()])
    if found := shutil.which("bench-moving", path=folders):
        return found
    raise Skipped("it needs bench-moving, which is not installed; run the lab from a build tree "
                  "that has the benchmarks")


def sample_of(output: bytes) -> Sample:
    """Each p99 is named as "RSS@2/60/70", for its cores, skew and load."""
    sample: Sample = {}
    for line in map(json.loads, output.splitlines()):
        if "p99_us" not in line:
            sample |= line  # The calibration.
        for name, p99 in line.get("p99_us", {}).items():
            scheme = "event_dsw" if name.startswith("event_dsw") else name
            key = f"{scheme}@{line['cores']}/{line['skew']}/{line['load']}"
            sample[key] = min(p99, sample.get(key, p99))
    return sample


def peers(lab: Lab) -> Sequence[View]:
    """Where each way of evening out threads wins.

    There is a heavy flow for each core, and each lasts about 5 ms. Threads are busy, and a packet
    takes 1 µs. Each cell is Tutti's p99 over a peer's. Tutti wins where every panel is blue, and
    elsewhere the reddest peer does. To take the machine's stalls out, each packet has the second
    lowest of its latencies in five replays. event_dsw has the best of its settings in each round.
    The second picture is simulated, with two costs fitted to median latencies on two cores. It
    leaves out RSS++ and event_dsw, of which the simulator has no model.
    """
    bench = [find_bench(lab), "--json", "--dwell", "5"]
    skews, loads = lab.pick([0, 20, 40, 60, 80], [60]), lab.pick([30, 50, 70, 85], [70])
    cores = lab.pick([4, 16, 64], [4])
    trial_ms = max(round(lab.settings.seconds * 160), 10)
    replays = lab.pick(5, 1)
    bench += ["--duration", str(trial_ms), "--replays", str(replays)]
    lab.note_if_crowded(2)

    def measured(skew: int, load: int) -> Point:
        command = [*bench, "--rounds", "1", "--skew", str(skew), "--load", str(load)]

        def measure() -> Sample:
            return sample_of(programs.output_of([*command, "--seed", str(len(point.samples) + 1)]))
        point = lab.add(programs.shown(command), measure,
                        CONTENDERS * replays * (trial_ms + 10) / 1000 + START_UP_S)
        return point

    command = [*bench, "--rounds", lab.pick("7", "1"), "--skew", *map(str, skews),
               "--load", *map(str, loads), "--simulate", *map(str, cores)]
    seconds = lab.pick(90, 0.5)
    simulated = lab.add(programs.shown(command),
                        lambda: sample_of(programs.output_of(command, 5 * seconds)), seconds,
                        timed=False)

    def over(peer: str, n: int, skew: int, load: int) -> Value:
        point, at = measured(skew, load) if n == 2 else simulated, f"@{n}/{skew}/{load}"
        return point.derive(lambda sample: sample["Tutti" + at] / sample[peer + at], peer + at)

    def drawn(name: str, title: str, panels: dict[str, tuple[str, int]]) -> Map:
        return Map(name, title, "Load (%)", [str(load) for load in loads],
                   [f"{skew}% heavy" for skew in skews],
                   {label: [[over(*against, skew, load) for load in loads] for skew in skews]
                    for label, against in panels.items()})
    return [drawn("peers", "Tutti's p99 over each peer's: measured on two cores",
                  {peer: (peer, 2) for peer in PEERS}),
            drawn("peers-simulated", "Simulated: Tutti's p99 over RSS's, calibrated on two cores",
                  {f"{n} cores": ("RSS", n) for n in cores}),
            Table("The simulator's calibration, at 70% load on two cores",
                  ["Cost", "Fitted (ns)", "To the median of", "Measured (µs)", "Simulated (µs)"],
                  [[cost, simulated[key], case, simulated[f"{who}_measured_us"],
                    simulated[f"{who}_simulated_us"]]
                   for cost, key, case, who in [
                       ("Receiving a packet", "packet_ns", "RSS, even flows", "rss"),
                       ("Moving a cache line", "line_ns", "Tutti, 60% heavy", "tutti")]],
                  printed=True)]
