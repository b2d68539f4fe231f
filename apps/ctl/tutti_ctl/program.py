# SPDX-License-Identifier: BSD-3-Clause
"""Finding a program that uses Tutti, and questioning it."""

import contextlib
import json
import os
import re
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import Any

TIMEOUT_S = 2
KINDS = ["rx", "tx", "link", "poller", "sequencer", "shard"]

Row = dict[str, Any]
State = dict[str, dict[int, Row]]  # By kind, and then by id.


class BadInput(Exception):
    """Exit status 2."""


class Failed(Exception):
    """Exit status 1."""


def open_files(pid: int) -> Iterator[str]:
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            yield os.readlink(descriptor)


def socket_of(pid: int) -> Path | None:
    """The way to its telemetry socket from here, even if it is in a container."""
    held = set(open_files(pid))
    if not any(name.startswith("socket:") for name in held):
        return None
    for line in os.fsdecode(Path(f"/proc/{pid}/net/unix").read_bytes()).split("\n")[1:]:
        *_, inode, path = line.split(maxsplit=7) or ["", ""]
        if f"socket:[{inode}]" in held and re.search(r"/dpdk_telemetry\.v2(:\d+)?$", path):
            return Path(f"/proc/{pid}/{'root' if path.startswith('/') else 'cwd'}/{path}")
    return None


class Program:
    def __init__(self, pid: int, path: Path):
        self.pid, self._path = pid, path

    @contextlib.contextmanager
    def _connected(self) -> Iterator[socket.socket]:
        try:
            with contextlib.ExitStack() as stack:
                link = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
                link.settimeout(TIMEOUT_S)
                # A socket's address is short, and the folder's descriptor keeps it so.
                folder = os.open(self._path.parent, os.O_PATH)
                stack.callback(os.close, folder)
                link.connect(f"/proc/self/fd/{folder}/{self._path.name}")
                link.recv(1024)
                yield link
        except TimeoutError:
            raise Failed(f"process {self.pid} has not answered in {TIMEOUT_S} s; "
                         "see whether it is stopped") from None
        except (OSError, ValueError):
            raise Failed(f"process {self.pid} has ended, or has ten clients already") from None

    @staticmethod
    def _ask(link: socket.socket, command: str) -> Any:
        link.send(command.encode())
        return next(iter(json.loads(link.recv(1 << 16).decode(errors="replace")).values()))

    def uses_tutti(self) -> bool:
        with self._connected() as link:
            return any(command.startswith("/tutti/") for command in self._ask(link, "/"))

    def state(self) -> State:
        """All its objects, and its ethdev ports. One may go between the list and the question."""
        with self._connected() as link:
            def rows(path: str) -> dict[int, Row]:
                return {at: row for at in self._ask(link, f"{path}/list") or []
                        if (row := self._ask(link, f"{path}/stats,{at}"))}
            found = {kind: rows(f"/tutti/{kind}") for kind in KINDS} | {"port": rows("/ethdev")}
            for port, row in found["port"].items():
                row |= self._ask(link, f"/ethdev/link_status,{port}") or {}
        return found

    def set_target(self, ns: int, measure: str) -> int:
        """Returns how many pollers took it."""
        keys = [found[1] for name in open_files(self.pid)
                if (found := re.match(r"/memfd:tutti-key-(\d+)", name))]
        if not keys:
            raise BadInput(f"process {self.pid} has no target; only the adaptive policy has one")
        with self._connected() as link:
            answer = self._ask(link, f"/tutti/target,{keys[0]},{ns},{measure}")
        if "error" in answer:
            raise Failed(f"process {self.pid} refused: {answer['error']}")
        return int(answer["pollers"])


def with_pid(pid: int) -> Program:
    try:
        path = socket_of(pid)
    except PermissionError:
        raise BadInput(f"process {pid} is another user's; run tutti-ctl as that user") from None
    except OSError:
        raise BadInput(f"there is no process {pid}; leave out --pid to search for one") from None
    if path is None:
        raise BadInput(f"process {pid} has no telemetry socket; name a DPDK program that was "
                       "started without --no-telemetry")
    if not (program := Program(pid, path)).uses_tutti():
        raise BadInput(f"process {pid} does not use Tutti yet; start it under tutti-run, and "
                       "start its ports")
    return program


def the_only_one() -> Program:
    found = []
    for pid in sorted(int(entry.name) for entry in Path("/proc").glob("[0-9]*")):
        with contextlib.suppress(BadInput, Failed):
            found.append(with_pid(pid))
    if not found:
        raise BadInput("no program of yours that uses Tutti is running with telemetry; start one")
    if len(found) > 1:
        pids = ", ".join(str(each.pid) for each in found)
        raise BadInput(f"several programs use Tutti ({pids}); choose one with --pid")
    return found[0]
