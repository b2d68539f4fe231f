# SPDX-License-Identifier: BSD-3-Clause
"""Finding and running the programs that the lab drives."""

import contextlib
import os
import select
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from .errors import Failed

TIMEOUT_S = 60  # Beyond a trial's own length, before a program counts as stuck.


def find(name: str, beside: Path) -> str:
    """Looks beside the lab as installed, then as in the build tree, then on the PATH."""
    folders = [str(beside), str(beside.parent / name.removeprefix("tutti-")), *os.get_exec_path()]
    if found := shutil.which(name, path=os.pathsep.join(folders)):
        return found
    raise Failed(f"{name} is neither beside tutti-lab nor on the PATH; run scripts/build")


def shown(command: Sequence[str]) -> str:
    return shlex.join([Path(command[0]).name, *command[1:]])


class Child:
    """A running program. Its output is not buffered here, so line() and finish() can be mixed."""

    def __init__(self, command: Sequence[str], process: "subprocess.Popen[bytes]", log: IO[bytes]):
        assert process.stdin and process.stdout
        self.command, self.process, self.log = command, process, log
        self.stdin, self.stdout = process.stdin, process.stdout

    def finish(self, seconds: float = 0) -> bytes:
        """Waits for a clean exit, and returns the rest of its output."""
        try:
            output, _ = self.process.communicate(timeout=seconds + TIMEOUT_S)
        except subprocess.TimeoutExpired:
            raise Failed(f"`{shown(self.command)}` did not end in time") from None
        if self.process.returncode != 0:
            raise Failed(f"`{shown(self.command)}` ended with status {self.process.returncode}: "
                         f"{self.last_words()}")
        return output

    def tell(self, line: str) -> None:
        with contextlib.suppress(BrokenPipeError):  # If it has died, line() or finish() says why.
            self.stdin.write(f"{line}\n".encode())

    def line(self) -> bytes:
        """Its next line, which must come."""
        if not select.select([self.stdout], [], [], TIMEOUT_S)[0]:
            raise Failed(f"`{shown(self.command)}` has said nothing for {TIMEOUT_S} s")
        if line := self.stdout.readline():
            return line
        self.finish()
        raise Failed(f"`{shown(self.command)}` ended early: {self.last_words()}")

    def messages(self) -> list[str]:
        self.log.seek(0)
        return self.log.read().decode(errors="replace").strip().splitlines()

    def last_words(self) -> str:
        return (self.messages() or ["it said nothing"])[-1]


@contextlib.contextmanager
def started(command: Sequence[str]) -> Iterator[Child]:
    """Whatever happens, the program does not outlive the block."""
    with tempfile.TemporaryFile() as log, subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, bufsize=0) as child:
        try:
            yield Child(command, child, log)
        finally:
            child.kill()


def output_of(command: Sequence[str], seconds: float = 0) -> bytes:
    with started(command) as child:
        return child.finish(seconds)
