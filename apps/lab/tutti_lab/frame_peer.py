# SPDX-License-Identifier: BSD-3-Clause
"""Usage: frame_peer.py FROM_NAMESPACE TO_NAMESPACE CPU

Times frames from eth0 in one network namespace to eth0 in another. Each holds the time at which it
was sent, and the kernel stamps its arrival, so the forwarder between them has no say in the result.
It prints a line once a frame gets through. Then it answers each "RATE SECONDS" with a sample.
"""

import ctypes
import json
import os
import random
import select
import socket
import statistics
import struct
import sys
import time
from collections.abc import Iterator

ETHERTYPE = 0x88B5  # For local experiments.
HEADER = bytes.fromhex("020000000002 020000000001 88b5")
CLONE_NEWNET, SO_RCVBUFFORCE, SO_TIMESTAMPNS = 0x40000000, 33, 35
WINDOW_NS = 10_000_000
TIMEOUT_S = 30


def socket_in(namespace: str, protocol: int) -> socket.socket:
    with open(namespace, "rb") as handle:
        if ctypes.CDLL(None, use_errno=True).setns(handle.fileno(), CLONE_NEWNET) != 0:
            sys.exit(f"{namespace}: {os.strerror(ctypes.get_errno())}")
    link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
    link.bind(("eth0", protocol))
    return link


def send(link: socket.socket) -> None:
    link.send(HEADER + struct.pack("=q38x", time.time_ns()))


def arrivals(link: socket.socket) -> Iterator[tuple[int, int]]:
    """When each waiting frame was sent, and how long it took."""
    while select.select([link], [], [], 0.02)[0]:
        frame, ((_, _, stamp),), _, _ = link.recvmsg(64, 64)
        (sent,), (seconds, ns) = struct.unpack_from("=q", frame, 14), struct.unpack("@ll", stamp)
        yield sent, seconds * 10**9 + ns - sent


def offer(link: socket.socket, rate: float, seconds: float) -> int:
    """Poisson arrivals, which cannot fall into step with a forwarder's sleeps."""
    draw, sent = random.Random(), 0
    due = time.monotonic()
    end = due + seconds
    while rate > 0 and (due := due + draw.expovariate(rate)) < end:
        while (left := due - time.monotonic()) > 0:
            if left > 200e-6:
                time.sleep(left - 100e-6)
        send(link)
        sent += 1
    time.sleep(max(end - time.monotonic(), 0))
    return sent


def sample_of(sent: int, timed: list[tuple[int, int]]) -> dict[str, float]:
    windows: dict[int, list[int]] = {}
    for at, took in timed:
        windows.setdefault(at // WINDOW_NS, []).append(took)
    if not windows:
        return {"loss_percent": 100} if sent else {}
    return {"typical": statistics.median(map(statistics.fmean, windows.values())) / 1e3,
            "loss_percent": max(100 - 100 * len(timed) / max(sent, 1), 0)}


def main() -> None:
    os.sched_setaffinity(0, {int(sys.argv[3])})
    out, back = socket_in(sys.argv[1], 0), socket_in(sys.argv[2], ETHERTYPE)
    back.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
    try:
        back.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 29)
    except PermissionError:
        sys.exit("holding a trial's frames takes a receive buffer that only root may have")
    deadline = time.monotonic() + TIMEOUT_S
    while not list(arrivals(back)):
        if time.monotonic() > deadline:
            sys.exit(f"no frame got through in {TIMEOUT_S} s")
        send(out)
    print("through", flush=True)
    for line in sys.stdin:
        sent = offer(out, *map(float, line.split()))
        print("sent", flush=True)
        print(json.dumps(sample_of(sent, list(arrivals(back)))), flush=True)


if __name__ == "__main__":
    main()
