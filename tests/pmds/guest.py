#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Usage: guest.py FOLDER QEMU...

test_virtual.py's run, for a NIC that only QEMU has. scripts/test-vm gives the command, whose NIC is
joined to two sockets in FOLDER. The guest runs each program until it reads a line.
"""
import json
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from queue import Queue

from far_end import FarEnd

BOOT_TIMEOUT = 60


class Guest:
    def __init__(self, qemu: subprocess.Popen[str]) -> None:
        self._qemu = qemu
        self._lines: Queue[str] = Queue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        for line in self._qemu.stdout:
            self._lines.put(line.rstrip())

    def until(self, start: str) -> str:
        """The rest of the next line that begins so."""
        while not (line := self._lines.get(timeout=BOOT_TIMEOUT)).startswith(start):
            print(line, flush=True)
            assert not line.startswith("guest: exit"), "the guest ended early"
        return line.removeprefix(start)

    def end_program(self) -> None:
        print(file=self._qemu.stdin, flush=True)
        assert self.until("guest: status ") == "0"


def check(guest: Guest, link: socket.socket, program: str) -> None:
    guest.until("guest: started")
    far = FarEnd(link)
    try:
        far.wait_for_echo(BOOT_TIMEOUT)
        far.exchange(1000, window=20)
        if program == "forwarder":
            time.sleep(1)
            far.exchange(1, window=1)  # It wakes again.
            time.sleep(1)
        far.expect_no_more()
    finally:
        guest.end_program()  # It prints the program's log.
    if program == "forwarder":
        report = json.loads(guest.until("guest: report "))
        wakeups = sorted(map(int, guest.until("guest: wake-ups ").split()))
        print("slots", report["ports"][0]["rx_slots"], "wake-ups", wakeups)
        assert 1000 < report["forwarded"] == report["offered"] <= far.sent
        assert wakeups[2] < 5, "it did not block in the silence"


def main(folder: Path, command: list[str]) -> None:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
        link.bind(str(folder / "far"))
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                              errors="replace") as qemu:
            try:
                guest = Guest(qemu)
                guest.until("guest: ready")
                link.connect(str(folder / "near"))
                for program in ("testpmd", "shared", "forwarder", "attached"):
                    print(f"[ RUN      ] guest.{program}", flush=True)
                    check(guest, link, program)
                    print(f"[       OK ] guest.{program}", flush=True)
            finally:
                qemu.terminate()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
