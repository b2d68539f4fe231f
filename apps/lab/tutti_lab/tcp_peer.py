# SPDX-License-Identifier: BSD-3-Clause
"""Usage: tcp_peer.py serve ADDRESS | bulk ADDRESS SECONDS | short ADDRESS SECONDS BYTES

Both ends of the TCP experiments, each run inside a namespace. A client names a size, and the server
sends that much. Clients print a sample as JSON; the server ends with its standard input.
"""

import contextlib
import json
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

PORT = 5201
FLOWS_AT_ONCE = 4
CHUNK = 1 << 18
TIMEOUT_S = 10


def answer(listener: socket.socket) -> None:
    payload = memoryview(bytes(CHUNK))
    while True:
        with contextlib.suppress(OSError), listener.accept()[0] as flow:
            left = int.from_bytes(flow.recv(8, socket.MSG_WAITALL), "big")
            while left > 0:
                left -= flow.send(payload[:min(left, CHUNK)])


def serve(address: str) -> None:
    listener = socket.create_server((address, PORT))
    for _ in range(FLOWS_AT_ONCE):
        threading.Thread(target=answer, args=[listener], daemon=True).start()
    print("listening", flush=True)
    sys.stdin.read()


def download(address: str, size: int, buffer: bytearray, seconds: float) -> tuple[int, float]:
    """The bytes that came, and how long they took from the SYN on."""
    start, received = time.perf_counter(), 0
    with socket.socket() as flow:
        flow.settimeout(TIMEOUT_S)
        flow.connect((address, PORT))
        flow.sendall(size.to_bytes(8, "big"))
        while received < size and time.perf_counter() - start < seconds:
            if (count := flow.recv_into(buffer)) == 0:
                raise ConnectionError("the server closed the flow early")
            received += count
        return received, time.perf_counter() - start


def bulk(address: str, seconds: float) -> dict[str, float]:
    received, took = download(address, 1 << 60, bytearray(CHUNK), seconds)
    return {"gbps": received * 8 / took / 1e9}


def short(address: str, seconds: float, size: int) -> dict[str, float]:
    deadline = time.monotonic() + seconds

    def one_after_another(_client: int) -> list[float]:
        buffer, times = bytearray(CHUNK), list[float]()
        while not times or time.monotonic() < deadline:
            times.append(download(address, size, buffer, TIMEOUT_S)[1] * 1e6)
        return times
    with ThreadPoolExecutor(FLOWS_AT_ONCE) as pool:
        times = sorted(sum(pool.map(one_after_another, range(FLOWS_AT_ONCE)), list[float]()))
    return {"flows": len(times), "fct_p50": times[len(times) // 2],
            "fct_p99": times[len(times) * 99 // 100]}


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        serve(sys.argv[2])
    elif sys.argv[1] == "bulk":
        print(json.dumps(bulk(sys.argv[2], float(sys.argv[3]))))
    else:
        print(json.dumps(short(sys.argv[2], float(sys.argv[3]), int(sys.argv[4]))))
