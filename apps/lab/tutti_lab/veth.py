# SPDX-License-Identifier: BSD-3-Clause
"""A client and a server whose only path is through a forwarder.

    client [eth0] --veth-- [left] forwarder [right] --veth-- [eth0] server

Each of the three has a network namespace with no name and no route out. It lasts as long as a
process that reads a pipe from the lab, so the kernel removes it however the lab ends.
"""

import contextlib
import json
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from . import forwarder, programs
from .errors import Failed, Skipped
from .figures import Point, Sample
from .lab import Lab

SERVER = "192.0.2.2"
PEER = [sys.executable, "-I", "-S", str(Path(__file__).with_name("tcp_peer.py"))]
PORTS = ["--rx", "af_packet:left", "--rx", "af_packet:right"]
SET_UP_S = 0.4
CONTENDERS: dict[str, dict[str, object]] = {
    "one thread": {"threads": 1}, "shared": {}, "shared and ordered": {"ordered": True}}


class Bridge:
    def __init__(self, lab: Lab):
        for program, package in [("unshare", "util-linux"), ("nsenter", "util-linux"),
                                 ("ip", "iproute2"), ("ethtool", "ethtool")]:
            if shutil.which(program) is None:
                raise Skipped(f"{program} is not on the PATH; Debian has it in {package}")
        try:
            programs.output_of(["unshare", "--net", "true"])
        except Failed:
            raise Skipped("making network namespaces needs root; or run the lab under "
                          "`unshare -Urn`") from None
        self._lab = lab
        self._pids: dict[str, int] = {}
        lab.apparatus.append(self._wired())

    def namespace(self, host: str) -> str:
        """A path that leads to it while the trials run."""
        return str(self._lab.settings.scratch / f"{host}.net")

    def inside(self, host: str, *words: str) -> list[str]:
        return ["nsenter", f"--net={self.namespace(host)}", *words]

    def _run(self, host: str, command: str) -> None:
        programs.output_of(self.inside(host, *command.split()))

    def _join(self, host: str, port: str, number: int) -> None:
        self._run("middle", f"ip link add {port} type veth peer name eth0 "
                            f"address 02:00:00:00:00:0{number} netns {self._pids[host]}")
        for side, link in [("middle", port), (host, "eth0")]:
            # Finished frames of at most the MTU, as a cable would carry them.
            self._run(side, f"ethtool -K {link} tx off")
            self._run(side, f"ip link set {link} up")
        self._run(host, f"ip addr add 192.0.2.{number}/24 dev eth0")
        self._run(host, f"ip neigh add 192.0.2.{3 - number} lladdr 02:00:00:00:00:0{3 - number} "
                        "dev eth0")

    @contextlib.contextmanager
    def _wired(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for host in ("client", "middle", "server"):
                holder = stack.enter_context(
                    programs.started(["unshare", "--net", "sh", "-c", "echo made; exec cat"]))
                holder.line()
                self._pids[host] = holder.process.pid
                Path(self.namespace(host)).symlink_to(f"/proc/{holder.process.pid}/ns/net")
                stack.callback(Path(self.namespace(host)).unlink)
            self._join("client", "left", 1)
            self._join("server", "right", 2)
            yield

    def _trial(self, fwd: list[str], client: list[str], seconds: float) -> Sample:
        def download() -> Sample:
            answer = programs.output_of(self.inside("client", *PEER, *client), seconds)
            return dict(json.loads(answer))
        with programs.started(self.inside("server", *PEER, "serve", SERVER)) as server:
            server.line()
            return forwarder.attended_trial(self.inside("middle", *fwd), seconds, download)

    def point(self, contender: str, flow_bytes: int | None = None) -> Point:
        """One endless flow, or short ones of `flow_bytes`."""
        seconds = self._lab.settings.seconds * self._lab.pick(3, 2)
        fwd = self._lab.command(PORTS, seconds + programs.TIMEOUT_S, **CONTENDERS[contender])
        client = ["short" if flow_bytes else "bulk", SERVER, f"{seconds:g}"]
        client += [str(flow_bytes)] if flow_bytes else []
        return self._lab.stage(f"{programs.shown(fwd)}, with tcp_peer.py {' '.join(client)}",
                               lambda: self._trial(fwd, client, seconds), seconds + SET_UP_S)
