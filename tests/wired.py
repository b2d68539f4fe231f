# SPDX-License-Identifier: BSD-3-Clause
"""For examples that sit between an inside and an outside port: frames, and files as the ports."""
import contextlib
import ipaddress
import signal
import struct
import subprocess

from conftest import BUILD
from netns import TIMEOUT
from programs import eal

MACS = bytes.fromhex("020000000002 020000000001")


def checksum(data):
    total = sum(struct.unpack(f"!{len(data) // 2}H", data)) % 0xFFFF
    return struct.pack("!H", 0xFFFF - total if total else 0)


def packed(address):
    return ipaddress.ip_address(address).packed


def ipv4(source, destination, protocol, payload, fragment=0, name=0):
    head = struct.pack("!BxHHHBB", 0x45, 20 + len(payload), name, fragment, 64, protocol)
    ends = packed(source) + packed(destination)
    return head + checksum(head + ends) + ends + payload


def ipv6(source, destination, protocol, payload):
    return (struct.pack("!IHBB", 6 << 28, len(payload), protocol, 64) + packed(source) +
            packed(destination) + payload)


def udp(source, destination, payload=bytes(32)):
    return struct.pack("!HHHxx", source, destination, 8 + len(payload)) + payload


def framed(packet):
    return MACS + (b"\x08\x00" if packet[0] >> 4 == 4 else b"\x86\xdd") + packet


def command(example, lcores, *options):
    return list(map(str, [BUILD / "apps/examples" / example, *eal(lcores), "--no-shconf",
                          "--no-telemetry", *options]))


@contextlib.contextmanager
def running(words):
    """Yields a function that stops the program, and returns what it printed."""
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        def stop():
            process.send_signal(signal.SIGINT)
            said = process.communicate(timeout=TIMEOUT)[0]
            assert process.returncode == 0
            return said
        try:
            yield stop
        finally:
            process.kill()
