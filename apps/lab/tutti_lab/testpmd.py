# SPDX-License-Identifier: BSD-3-Clause
"""DPDK's own forwarder, as shipped, and tutti-fwd in the same place."""

import re
import shutil
import time
from collections.abc import Sequence

from . import forwarder, machine, programs
from .errors import Failed, Skipped
from .figures import Point, Sample
from .lab import Lab

NULL_PORT = ["--vdev", "net_null0", "--rx", "ethdev:0", "--tx", "ethdev:0"]
SILENT_PORT = "net_null0,no-rx=1"
SETTLE_S = 0.1  # For the poller to learn the load.
# Without hugepages, DPDK would start each mbuf on a page of its own. They would then compete for
# one set of the cache, which more than halves testpmd's rate and which Tutti's pool avoids.
PACKED_POOL = ["--mp-alloc=anon", "--no-iova-contig"]


def rate_since_last(testpmd: programs.Child) -> int:
    """Packets sent a second, by testpmd's own count and clock."""
    testpmd.tell("show port stats 0")
    while not (found := re.search(rb"Tx-pps:\s*(\d+)", testpmd.line())):
        pass
    return int(found[1])


def stock(lab: Lab, launcher: Sequence[str] = (), lcores: int = 1, port: str = "net_null0",
          mode: str = "io") -> Point:
    """That many forwarding lcores, with a queue each. The main lcore only waits for commands."""
    program, cpus = shutil.which("dpdk-testpmd"), machine.cpus()
    if program is None:
        raise Skipped("dpdk-testpmd is not installed; Debian has it in dpdk-dev")
    places = [f"{at + 1}@{cpus[-1 - at % len(cpus)]}" for at in range(lcores)]
    command = [*launcher, program, "--lcores", ",".join([f"0@{cpus[0]}", *places]), "--no-huge",
               "--no-pci", "--no-shconf", "--no-telemetry", "-m", "128", "--vdev", port, "--", "-i",
               *(f"--{name}={lcores}" for name in ("nb-cores", "rxq", "txq")),
               f"--forward-mode={mode}", "--total-num-mbufs=8192", "--no-mlockall",
               "--no-flush-rx", "--rxd=4096", *PACKED_POOL]
    seconds = lab.settings.seconds

    def measure() -> Sample:
        with programs.started(["stdbuf", "-oL", *command]) as child:
            deadline = time.monotonic() + programs.TIMEOUT_S
            child.tell("start")
            while rate_since_last(child) == 0 and (port, mode) != (SILENT_PORT, "io"):
                if time.monotonic() > deadline:
                    raise Failed("dpdk-testpmd forwarded nothing on the null PMD")
                time.sleep(0.02)
            time.sleep(SETTLE_S if launcher else 0)
            rate_since_last(child)
            cores = forwarder.rate_of(lambda: machine.process_seconds(child.process.pid), seconds)
            rate = rate_since_last(child)
            child.tell("quit")
            child.finish()
        return {"mpps": rate / 1e6, "cpu": cores}
    return lab.stage(programs.shown(command), measure, seconds + 0.4)


def ours(lab: Lab, threads: int = 1, **given: object) -> Point:
    return lab.fwd(NULL_PORT, **{"threads": threads, "poll": "busy", "rxq": 1, **given})
