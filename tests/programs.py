# SPDX-License-Identifier: BSD-3-Clause
"""Building, starting and questioning DPDK programs."""
import contextlib
import json
import os
import re
import shlex
import socket
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from conftest import ROOT, read_pcap
from netns import TIMEOUT

EXAMPLES = Path("/usr/share/dpdk/examples")
TRACE = ROOT / "traces/mixed.pcap"


def run(*words, check=True, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True,
                          **{"timeout": 4 * TIMEOUT, **options})
    assert not check or done.returncode == 0, f"{words}: {done.stdout}{done.stderr}"
    return done


def flags(*packages, **options):
    return shlex.split(run("pkg-config", "--cflags", "--libs", *packages, **options).stdout)


def eal(lcores):
    """Options that need no privilege, and put that many lcores on whatever CPUs there are."""
    cpus = sorted(os.sched_getaffinity(0))
    places = ",".join(f"{lcore}@{cpus[lcore % len(cpus)]}" for lcore in range(lcores))
    return ["--no-huge", "--no-pci", "-m", "256", "--file-prefix", "test", "--lcores", places]


def environment(folder):
    """DPDK keeps its sockets in `folder`. Leaks in others' programs are not ours to report."""
    return {**os.environ, "RUNTIME_DIRECTORY": str(folder), "ASAN_OPTIONS": "detect_leaks=0"}


@contextlib.contextmanager
def started(words, folder, env=None):
    """A program that reads a pipe and writes to folder/log. It is killed if it outlives this."""
    with open(folder / "log", "w") as log, subprocess.Popen(
            list(map(str, words)), stdin=subprocess.PIPE, stdout=log, stderr=log, text=True,
            bufsize=1, env=env or environment(folder), cwd=folder) as process:
        try:
            yield process
        finally:
            process.kill()
            print((folder / "log").read_text())


def ask(folder, command):
    """The answer of DPDK's telemetry, or None."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as link:
        link.settimeout(TIMEOUT)
        if link.connect_ex(str(folder / "dpdk/test/dpdk_telemetry.v2")) != 0:
            return None
        link.recv(1024)
        link.send(command.encode())
        return next(iter(json.loads(link.recv(1 << 16)).values()))


def described(folder, kind):
    """All the objects of a kind. One may go between the two questions."""
    ids = ask(folder, f"/tutti/{kind}/list") or []
    return list(filter(None, (ask(folder, f"/tutti/{kind}/stats,{each}") for each in ids)))


def assert_counts(said):
    """Checks what the count example said of TRACE. How many a busy machine drops is no matter."""
    received, dropped = map(int, re.search(r"received (\d+), dropped (\d+)", said).groups())
    assert received == sum(map(int, re.findall(r"(\d+) packets", said))) > 0
    assert received + dropped == len(read_pcap(TRACE))


def udp_to_port_0():
    """l3fwd routes 198.18.0.0/24 to port 0."""
    header = struct.pack("!BBHIBBH4B4B", 0x45, 0, 46, 0, 64, 17, 0, 192, 0, 2, 1, 198, 18, 0, 1)
    total = sum(struct.unpack("!10H", header))
    checksum = struct.pack("!H", ~(total + (total >> 16)) & 0xFFFF)
    return (b"\xff" * 6 + b"\x02" * 6 + b"\x08\x00" + header[:10] + checksum + header[12:] +
            struct.pack("!4H", 9, 9, 26, 0) + bytes(18))


def example(name, folder):
    """Builds one of DPDK's examples as it is, and leaves its objects in the folder."""
    if not (EXAMPLES / name).is_dir():
        pytest.skip("DPDK's examples are not installed; scripts/test installs dpdk-doc")
    dpdk = flags("libdpdk")

    def compile_one(source):
        run("cc", "-c", "-w", "-DALLOW_EXPERIMENTAL_API", f"-I{EXAMPLES}/common", source, *dpdk,
            cwd=folder)

    sources = [path for path in (EXAMPLES / name).glob("*.c") if "route_parse" not in path.name
               or path.name in (EXAMPLES / name / "Makefile").read_text()]
    with ThreadPoolExecutor(2) as workers:
        list(workers.map(compile_one, sources))
    run("cc", *folder.glob("*.o"), *dpdk, "-o", folder / name)
    return folder / name
