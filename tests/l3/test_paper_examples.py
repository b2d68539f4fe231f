# SPDX-License-Identifier: BSD-3-Clause
"""The flow-monitor example, on three lcores."""

import collections
import ipaddress
import os
import struct
import subprocess

from conftest import BUILD, ROOT, read_pcap
from netns import write_pcap

MIXED = ROOT / "traces/mixed.pcap"


def run(example, *arguments):
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))))
    eal = ["--no-huge", "-m", "256", "--no-pci", "--no-shconf", "--no-telemetry",
           f"--lcores=(0-2)@({cpus})"]
    return subprocess.run([BUILD / "apps/examples" / example, *eal, "--", *arguments],
                          capture_output=True, text=True, timeout=60)


def monitored(capture):
    done = run("flow-monitor", capture)
    assert done.returncode == 0, done.stderr
    *rows, last = done.stdout.splitlines()[1:]
    assert last == "dropped before counting: 0"
    return [(name, int(packets), int(size))
            for packets, size, name in (row.split(maxsplit=2) for row in rows)]


def flow_name(frame):
    """For untagged frames, with no IP options, fragments or extension headers before a port."""
    if frame[12:14] not in (b"\x08\x00", b"\x86\xdd"):
        return "not IP"
    protocol, at, size = (frame[23], 26, 4) if frame[12] == 8 else (frame[20], 22, 16)
    ends = [str(ipaddress.ip_address(frame[start:start + size])) for start in (at, at + size)]
    if protocol not in (6, 17):
        return "IP {} > {}".format(*ends)
    ports = struct.unpack_from("!HH", frame, at + 2 * size)
    return f"{'TCP' if protocol == 6 else 'UDP'} {ends[0]}.{ports[0]} > {ends[1]}.{ports[1]}"


def udp(source, fragment=0):
    return bytes(12) + struct.pack("!HBBHHHBBHIIHHI", 0x0800, 0x45, 0, 28, 0, fragment, 64, 17, 0,
                                   source, 0x0A000002, 1000, 53, 0)


def test_the_monitor_counts_each_flow_of_a_capture():
    sizes = collections.defaultdict(list)
    for frame in read_pcap(MIXED):
        sizes[flow_name(frame)].append(len(frame))
    rows = monitored(MIXED)
    assert sorted(rows) == sorted((name, len(s), sum(s)) for name, s in sizes.items())
    assert [size for *_, size in rows] == sorted((size for *_, size in rows), reverse=True)


def test_the_monitor_sees_past_tags_and_not_into_fragments(tmp_path):
    plain = udp(0x0A000001)
    ipv6 = bytes(12) + struct.pack("!HIHBB15xB15xBHHI", 0x86DD, 6 << 28, 8, 17, 64, 1, 2, 7, 9, 0)
    write_pcap(tmp_path / "in.pcap", [plain, plain[:12] + b"\x81\x00\x00\x05" + plain[12:], ipv6,
                                      udp(0x0A000001, fragment=10), plain[:20]])
    assert monitored(tmp_path / "in.pcap") == [
        ("UDP 10.0.0.1.1000 > 10.0.0.2.53", 2, 88), ("UDP ::1.7 > ::2.9", 1, 62),
        ("IP 10.0.0.1 > 10.0.0.2", 1, 42), ("not IP", 1, 20)]


def test_the_monitor_counts_what_its_tables_cannot_hold(tmp_path):
    flows = 3 * 65536 + 100
    write_pcap(tmp_path / "in.pcap", map(udp, range(flows)))
    rows = monitored(tmp_path / "in.pcap")
    assert rows[0][0] == "past the table's limit" and rows[0][1] >= 100
    assert sum(packets for _, packets, _ in rows) == flows
