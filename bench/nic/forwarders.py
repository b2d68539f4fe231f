#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Usage: forwarders.py BUILD [KIND...]

Times tutti-fwd beside dpdk-testpmd, each on one thread, in `io` mode on an emulated NIC. The two
programs take turns on treadmill.cpp, and each ratio is the median over the turns.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

TURNS = 5


def mpps(build: Path, kind: str, program: str, options: str) -> float:
    preloads = [build / "bench/libtreadmill.so", build / "tests/nic/libtutti-nic.so"]
    device = "0000:01:00.0" + (",safe-mode-support=1" if kind == "ice" else "")
    eal = ("--no-huge -m 512 --iova-mode=va --no-shconf --no-telemetry "
           f"--force-max-simd-bitwidth=512 -a {device}")
    with tempfile.TemporaryDirectory() as folder:
        run = subprocess.run([program, *f"{eal} {options}".split()], text=True, timeout=10,
                             stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                             env=os.environ | {"LD_PRELOAD": ":".join(map(str, preloads)),
                                               "TUTTI_NICS": kind, "TMPDIR": folder})
    found = re.search(r"treadmill: ([\d.]+)", run.stdout)
    if not found:
        sys.exit(f"{program} did not forward on {kind}:\n{run.stdout}")
    return float(found[1])


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    build = Path(sys.argv[1]).resolve()
    fwd = str(build / "apps/fwd/tutti-fwd")
    rings = "--rxd=4096 --txd=4096"
    testpmd = (f"-l 0,1 -- {rings} --stats-period=9 --no-flush-rx --disable-link-check "
               "--total-num-mbufs=10240")
    # The pool's handler is the one that tutti-fwd picks on hugepages.
    ours = f"-l 1 --mbuf-pool-ops-name=lf_stack -- {rings} --threads 1"
    contenders = {"testpmd": ("dpdk-testpmd", testpmd)} | {
        f"tutti-fwd on {port}": (fwd, f"{ours} --rx {port} --tx {port}")
        for port in ("intel:0", "ethdev:0")}
    print("Mpps. The NIC's side is emulated and untimed: nothing here runs on hardware.")
    for kind in sys.argv[2:] or ["ixgbe", "i40e", "ice", "iavf", "iavf_flex"]:
        turns = [[mpps(build, kind, *each) for each in contenders.values()] for _ in range(TURNS)]
        print(f"{kind}:", ", ".join(
            f"{name} {median(t[i] for t in turns):.1f} ({median(t[i] / t[0] for t in turns):.2f}x)"
            for i, name in enumerate(contenders)), flush=True)


if __name__ == "__main__":
    main()
