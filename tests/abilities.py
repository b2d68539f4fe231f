# SPDX-License-Identifier: BSD-3-Clause
"""What one machine can do and another cannot, found without asking Tutti.

These are the only reasons for which CI lets a case skip. The case says "needs NAME", and
count_cases.py checks that the machine lacks it. Packages are not among them, since CI installs
those.
"""
import os
import platform
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CAP_NET_ADMIN, CAP_NET_RAW, CAP_IPC_LOCK, CAP_SYS_ADMIN = 12, 13, 14, 21


def capable(*capabilities):
    held = int(re.search(r"CapEff:\s*(\w+)", Path("/proc/self/status").read_text())[1], 16)
    return all(held >> each & 1 for each in capabilities)


def in_first_user_namespace():
    return Path("/proc/self/uid_map").read_text().split() == ["0", "0", str(2**32 - 1)]


def opens(path, flags=os.O_RDONLY):
    try:
        os.close(os.open(path, flags))
    except OSError:
        return False
    return True


def makes_networks():
    return (capable(CAP_NET_ADMIN, CAP_NET_RAW) and
            subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode == 0)


def gives_files_away():
    return (os.geteuid() == 0 and in_first_user_namespace() and
            not os.statvfs(tempfile.gettempdir()).f_flag & os.ST_NOSUID)


def reads_energy():
    zones = Path("/sys/class/powercap").glob("intel-rapl:*")
    return any(opens(zone / "energy_uj") and (zone / "name").read_text().startswith("package")
               for zone in zones)


def has_history():
    """It does not look for the released commit, so that a wrong name for that is a failure."""
    ask = ["git", "-C", ROOT, "rev-parse", "--is-shallow-repository"]
    return bool((ROOT / ".git").exists() and shutil.which("git") and
                subprocess.run(ask, capture_output=True).stdout == b"false\n")


ABILITIES = {
    "the privilege to make networks": makes_networks,
    "the privilege to use XDP":
        lambda: capable(CAP_SYS_ADMIN, CAP_IPC_LOCK) and in_first_user_namespace(),
    "the privilege to make set-user-ID files": gives_files_away,
    "/dev/net/tun": lambda: opens("/dev/net/tun", os.O_RDWR),
    "/dev/kmsg": lambda: opens("/dev/kmsg"),
    "x86-64": lambda: platform.machine() == "x86_64",
    "AVX2": lambda: "avx2" in Path("/proc/cpuinfo").read_text().split(),
    "AVX-512": lambda: "avx512bw" in Path("/proc/cpuinfo").read_text().split(),
    "RAPL energy counters": reads_energy,
    "git history": has_history,
    "TUTTI_CAPTURES": lambda: "TUTTI_CAPTURES" in os.environ,
}
