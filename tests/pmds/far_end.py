# SPDX-License-Identifier: BSD-3-Clause
"""The other party on a port's link. It sends numbered frames, and sees which come back."""
import ctypes
import select
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor

from netns import TIMEOUT, Namespace, wait_until

CLONE_NEWNET, ETH_P_ALL, SO_RCVBUFFORCE = 0x40000000, 3, 33
SOL_PACKET, PACKET_IGNORE_OUTGOING = 263, 23
MARK = b"tutti"
PROBE = 2**32 - 1


def numbered(number: int, size: int = 60) -> bytes:
    """UDP, in one of many flows. l3fwd routes 198.18.0.0/24 to port 0."""
    ip = struct.pack("!BBHIBBH4B4B", 0x45, 0, size - 14, 0, 64, 17, 0, 192, 0, 2, 1, 198, 18, 0, 1)
    total = sum(struct.unpack("!10H", ip))
    checksum = struct.pack("!H", ~(total + (total >> 16)) & 0xFFFF)
    udp = struct.pack("!4H", number % 2**16, 9, size - 34, 0)
    return (b"\xff" * 6 + b"\x02" * 6 + b"\x08\x00" + ip[:10] + checksum + ip[12:] + udp +
            MARK + struct.pack("!I", number)).ljust(size, b"\xa5")


class FarEnd:
    def __init__(self, link: socket.socket) -> None:
        self.link = link
        self.sent = 0  # Probes too.
        self._next = 0

    @classmethod
    def on_interface(cls, host: Namespace, name: str) -> "FarEnd":
        def inside() -> socket.socket:
            with open(f"/proc/{host.pid}/ns/net") as namespace:
                assert ctypes.CDLL(None).setns(namespace.fileno(), CLONE_NEWNET) == 0
            link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
            link.setsockopt(SOL_PACKET, PACKET_IGNORE_OUTGOING, 1)
            link.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 64 << 20)
            link.bind((name, ETH_P_ALL))
            return link

        wait_until(lambda: "UP" in host.run("ip", "link", "show", name, check=False).stdout, name)
        with ThreadPoolExecutor(1) as thread:
            return cls(thread.submit(inside).result())

    @classmethod
    def on_wire(cls, path: object) -> "FarEnd":
        link = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        wait_until(lambda: link.connect_ex(str(path)) == 0, "the NIC's wire")
        return cls(link)

    def frame(self, timeout: float) -> bytes:
        """Empty if none comes."""
        return self.link.recv(1 << 16) if select.select([self.link], [], [], timeout)[0] else b""

    def _returned(self, timeout: float) -> tuple[int, int] | None:
        """The number and size of the next frame of ours."""
        while frame := self.frame(timeout):
            if frame[42:47] == MARK:
                return struct.unpack_from("!I", frame, 47)[0], len(frame)
        return None

    def _send(self, number: int, size: int = 60) -> None:
        self.link.send(numbered(number, size))
        self.sent += 1

    def wait_for_echo(self, timeout: float = TIMEOUT) -> None:
        deadline = time.monotonic() + timeout
        while self._returned(0.1) is None:
            assert time.monotonic() < deadline, "nothing came back"
            if select.select([], [self.link], [], 0)[1]:  # A NIC that is down may take none.
                self._send(PROBE)

    def send(self, count: int, size: int = 60) -> list[tuple[int, int]]:
        first, self._next = self._next, self._next + count
        for number in range(first, self._next):
            self._send(number, size)
        return [(number, size) for number in range(first, self._next)]

    def expect(self, frames: list[tuple[int, int]]) -> None:
        """Each comes back once. A repeat would take the place of a later one."""
        got: list[tuple[int, int]] = []
        while len(got) < len(frames):
            one = self._returned(TIMEOUT)
            assert one is not None, f"only {len(got)} of {len(frames)} frames came back"
            got += [one] if one[0] != PROBE else []
        assert sorted(got) == frames

    def exchange(self, count: int, size: int = 60, window: int = 50) -> None:
        for _ in range(count // window):
            self.expect(self.send(window, size))

    def expect_no_more(self) -> None:
        while one := self._returned(0.05):
            assert one[0] == PROBE, f"frame {one[0]} came back twice"
