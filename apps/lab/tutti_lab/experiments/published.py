# SPDX-License-Identifier: BSD-3-Clause
"""COREC's own workloads, and the ratios that were published for them."""

import re
import signal
import struct
import time
from collections.abc import Sequence
from pathlib import Path

from .. import machine, programs, switches, veth
from ..errors import Failed, Skipped
from ..figures import Point, Sample, ratio
from ..lab import Lab
from ..views import Cell, Line, Plot, Table, View
from .throughput import RATE, thread_counts

Row = Sequence[Cell]


def encrypting(lab: Lab, lcores: int, size: int) -> Point:
    """The ESP gateway example, from a port that repeats one frame to a null port."""
    program = Path(lab.settings.fwd).parent.parent / "examples/esp-gateway"
    if not program.exists():
        raise Skipped("the esp-gateway example is not installed; run the lab from a build tree")
    frame = struct.pack("!12xHBxH", 0x0800, 0x45, size - 14).ljust(size, b"\0")
    capture = lab.input_file(f"frame-{size}.pcap", struct.pack(
        "<IHH8xII8xII", 0xA1B2C3D4, 2, 4, 65535, 1, size, size) + frame)
    keys = lab.input_file("test.keys", b"192.0.2.1 0x100 %b 0\n" % (72 * b"0") * 2)
    cpus, seconds = machine.cpus(), lab.settings.seconds
    places = ",".join(f"{at}@{cpus[at % len(cpus)]}" for at in range(lcores))
    command = [str(program), "--lcores", places, *switches.PLAIN_EAL, "-m", "256", "--vdev",
               f"net_pcap0,rx_pcap={capture},infinite_rx=1", "--vdev", "net_null0,no-rx=1", "--",
               "ethdev:0", "ethdev:1", "1", str(keys)]

    def measure() -> Sample:
        with programs.started(command) as child:
            while not machine.catches(child.process.pid, signal.SIGINT):  # It does once it runs.
                if child.process.poll() is not None:
                    raise Failed(f"esp-gateway ended early: {child.last_words()}")
                time.sleep(0.001)
            began = time.monotonic()
            time.sleep(seconds)
            child.process.send_signal(signal.SIGINT)
            elapsed = time.monotonic() - began
            if not (sent := re.search(rb"sent (\d+)", child.finish())):
                raise Failed(f"esp-gateway gave no count: {child.last_words()}")
        return {"mpps": int(sent[1]) / elapsed / 1e6}
    return lab.stage(programs.shown(command), measure, seconds + 0.3)


def encryption(lab: Lab) -> Sequence[View]:
    """Scaling with encryption.

    One ESP tunnel is sealed with AES-256-GCM on every lcore, and leaves in arrival order.
    """
    lab.note_if_crowded(lab.threads)
    return [Plot("encryption", "One encrypted stream, against threads", "Threads", RATE,
                 [Line(f"{size:,} bytes", [(n, encrypting(lab, n, size)["mpps"])
                                           for n in thread_counts(lab.threads)])
                  for size in lab.pick([64, 1400], [64])])]


def routing(lab: Lab) -> list[Row]:
    routes = lab.input_file("routes.cfg", b"R0.0.0.0/0 0\n")
    single, one, two = (lab.fwd(lab.source("max", synth="constant"), mode="l3", routes=routes,
                                poll="busy", share=share, threads=threads)
                        for share, threads in [("single", 1), ("corec", 1), ("corec", 2)])
    differs = "Theirs is l3fwd on an XL710. Ours is --mode l3 on the replay driver."
    return [["Routing: 1 thread / one owner", f"{17.68 / 16.43:.2f}", ratio("mpps", one, [single]),
             differs],
            ["Routing: 2 threads / 1", f"{26.4 / 17.68:.2f}", ratio("mpps", two, [one]), differs]]


def sealing(lab: Lab) -> list[Row]:
    return [["Encryption: 2 threads / 1", f"{8.18 / 5.07:.2f}",
             ratio("mpps", encrypting(lab, 2, 64), [encrypting(lab, 1, 64)]),
             "Theirs is IPsec on an XL710. Ours is ESP between virtual ports, and keeps order."]]


def one_flow(lab: Lab) -> list[Row]:
    bridge = veth.Bridge(lab)
    return [["One TCP flow: shared / 1 thread", f"{9.13 / 9.22:.2f}",
             ratio("gbps", bridge.point("shared"), [bridge.point("one thread")]),
             "Theirs is 10 GB through a NIC. Ours is veth, with both ends on the same CPUs."]]


def ratios(lab: Lab) -> Sequence[View]:
    """Beside COREC's published ratios.

    The published ones are from tables 7.1 to 7.3 of Faltelli's dissertation, "Towards resilient and
    effective Network Services". The set-ups differ, so only the direction of a ratio compares.
    """
    rows: list[Row] = []
    for more in (routing, sealing, one_flow):
        try:
            rows += more(lab)
        except Skipped as reason:
            lab.note(f"A row is left out: {reason}.")
    return [Table("Ratios of rates", ["Comparison", "Published", "Here", "Set-up"], rows)]
