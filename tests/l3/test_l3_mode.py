# SPDX-License-Identifier: BSD-3-Clause
"""tutti-fwd --mode l3, against a router written from the RFCs."""

import collections
import ipaddress
import json
import signal
import struct
import subprocess

import pytest

from conftest import read_pcap
from netns import require, wait_until, write_pcap

ROUTES = "R198.18.0.0/16 0\nR198.18.1.0/24 1\nR198.18.1.128/25 2\n" \
         "R2001:db8::/32 2\nR2001:db8:0:1::/64 1\n"
PORTS = {"198.18.9.9": 0, "198.18.1.127": 1, "198.18.1.128": 2, "2001:db8::1": 2,
         "2001:db8:0:1::1": 1, "198.19.0.1": None, "2001:db9::": None}


def frame(destination, number, ttl, ethernet=bytes(range(12))):
    address = ipaddress.ip_address(destination).packed
    payload = struct.pack("!I", number).ljust(26, b".")
    if len(address) == 16:
        header = struct.pack("!IHBB16s16s", 6 << 28, len(payload), 253, ttl, bytes(16), address)
        return ethernet + b"\x86\xdd" + header + payload
    header = struct.pack("!BBHIBBH4s4s", 0x45, 0, 46, 0, ttl, 253, 0, bytes(4), address)
    checksum = -sum(struct.unpack("!10H", header)) % 0xFFFF
    header = header[:10] + struct.pack("!H", checksum) + header[12:]
    return ethernet + b"\x08\x00" + header + payload


class Traffic:
    """A capture and a route file, with the port and the frame that each packet must leave as."""

    def __init__(self, folder):
        self.routes, self.capture = folder / "routes.cfg", folder / "in.pcap"
        self.routes.write_text(ROUTES)
        self.dropped, self.routed, offered = collections.Counter(not_ip=1), [], [bytes(60)]
        for number in range(700):
            destination, ttl = list(PORTS)[number % len(PORTS)], number % 50
            offered.append(frame(destination, number, ttl))
            port = PORTS[destination]
            if ttl <= 1 or port is None:
                self.dropped["ttl_expired" if ttl <= 1 else "no_route"] += 1
            else:
                peer = bytes([2, 0, 0, 0, 0, port])
                self.routed.append((port, frame(destination, number, ttl - 1, peer + bytes(6))))
        write_pcap(self.capture, offered)
        self.options = ["--mode", "l3", "--routes", self.routes]
        self.replay = ["--replay", self.capture, "--rate", "max"]


@pytest.fixture
def traffic(tmp_path):
    return Traffic(tmp_path)


@pytest.mark.parametrize("order", [[], ["--ordered"]])
def test_a_replay_is_routed_and_drops_have_causes(fwd, traffic, tmp_path, order):
    out = tmp_path / "out.pcap"
    report = fwd.report(*traffic.replay, *traffic.options, "--threads", 3, *order, "--write", out)
    arrange = list if order else sorted
    assert arrange(read_pcap(out)) == arrange(sent for _, sent in traffic.routed)
    assert {cause: n for cause, n in report["dropped"].items() if n} == traffic.dropped


@pytest.mark.parametrize("order", [[], ["--ordered"]])
def test_each_packet_leaves_by_its_routes_port(fwd, traffic, tmp_path, order):
    write_pcap(tmp_path / "silent.pcap", [])
    ports = [f"--vdev=net_pcap{n},rx_pcap={tmp_path / 'silent.pcap' if n else traffic.capture},"
             f"tx_pcap={tmp_path}/{n}.pcap" for n in range(3)]
    command = fwd.command(*ports, *traffic.options, "--threads", 2, *order, "--duration", "60s",
                          "--eth-peer", "2,0a:00:00:00:00:0b")
    size = 3 * 24 + sum(16 + len(sent) for _, sent in traffic.routed)
    with subprocess.Popen(command) as running:
        try:
            wait_until(lambda: sum(f.stat().st_size for f in tmp_path.glob("?.pcap")) >= size,
                       "every routed frame to be written")
        finally:
            running.terminate()
    assert running.returncode == 0
    arrange = list if order else sorted
    sources = set()
    for port, peer in enumerate(["020000000000", "020000000001", "0a000000000b"]):
        left = read_pcap(tmp_path / f"{port}.pcap")
        assert arrange(f[12:] for f in left) == \
            arrange(f[12:] for to, f in traffic.routed if to == port)
        assert {f[:6].hex() for f in left} == {peer}
        sources |= {f[6:12] for f in left}
    assert len(sources) == 3


def test_l3fwds_two_files_read_however_they_were_saved(fwd, traffic, tmp_path):
    lines = ROUTES.splitlines()
    for name, part in [("v4", lines[:3]), ("v6", lines[3:])]:
        text = "\ufeff# routes\r\n\r\n" + "".join(f"  {line} \t# to a port\r\n" for line in part)
        (tmp_path / name).write_bytes(text.encode())
    fwd.report(*traffic.replay, "--mode", "l3", "--rule_ipv4", tmp_path / "v4",
               "--rule_ipv6", tmp_path / "v6", "--ordered", "--write", tmp_path / "out.pcap")
    assert read_pcap(tmp_path / "out.pcap") == [sent for _, sent in traffic.routed]


def test_refusals_name_the_fault_and_lose_nothing(fwd, traffic, tmp_path):
    assert "add --routes FILE" in fwd.refusal(*traffic.replay, "--mode", "l3")
    assert "only with --mode l3" in fwd.refusal(*traffic.replay, "--routes", traffic.routes)
    assert "overwrite" in fwd.refusal(*traffic.replay, *traffic.options, "--write", traffic.routes)
    assert traffic.routes.read_text() == ROUTES
    assert "line 3: port 2 is not exactly one of the devices (0 is ethdev:0, 1 is ethdev:1)" in \
        fwd.refusal("--vdev=net_null0", "--vdev=net_null1", *traffic.options)

    kept = tmp_path / "kept.pcap"
    kept.write_text("precious")
    traffic.routes.write_text(ROUTES + "\nR198.18.2.0/42 1\n")
    assert "line 7: prefix length '42'" in \
        fwd.refusal(*traffic.replay, *traffic.options, "--write", kept)
    assert kept.read_text() == "precious"


def test_linux_hosts_ping_through_it(fwd, network, tmp_path):
    require("ping")
    router, hosts = network.namespace(), [network.namespace(), network.namespace()]
    options = []
    for n, host in enumerate(hosts):
        network.link(router, f"r{n}", host, "eth0")
        host.run("ip", "addr", "add", f"198.18.{n}.2/24", "dev", "eth0")
        host.run("ip", "neigh", "add", f"198.18.{n}.1", "dev", "eth0",
                 "lladdr", router.describe(f"r{n}")["address"])
        host.run("ip", "route", "add", "198.18.0.0/16", "via", f"198.18.{n}.1")
        options += ["--rx", f"af_packet:r{n}",
                    "--eth-peer", f"{n},{host.describe('eth0')['address']}"]
    (tmp_path / "routes").write_text("R198.18.0.0/24 0\nR198.18.1.0/24 1\n")
    running = router.start(
        fwd.path, *options, "--mode", "l3", "--routes", tmp_path / "routes", "--threads", 2,
        "--duration", "60s", "--json", "-", stdout=subprocess.PIPE)

    def ping(ttl, timeout):
        return hosts[0].run("ping", "-c1", "-W", timeout, "-t", ttl, "198.18.1.2", check=False)

    wait_until(lambda: "ttl=63" in ping(64, 0.2).stdout, "a reply through the router")
    assert ping(1, 0.1).returncode == 1
    assert ping(2, 10).returncode == 0
    running.send_signal(signal.SIGTERM)
    report = fwd.balanced(json.loads(running.communicate(timeout=30)[0]))
    assert report["dropped"]["ttl_expired"] == 1
