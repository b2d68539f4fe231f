# SPDX-License-Identifier: BSD-3-Clause
"""The firewall example between two hosts: with the kernel's own VXLAN, and with single frames."""
import contextlib
import json
import re
import struct
import subprocess
from pathlib import Path

from netns import Network, require, wait_until, write_pcap
from wired import MACS, command, framed, ipv4, ipv6, packed, running, udp

INSIDE, OUTSIDE = "198.51.100.1", "198.51.100.2"


@contextlib.contextmanager
def firewall_in(middle):
    words = command("firewall", 2, "--", "af_packet:in0", "af_packet:out0")
    with running(middle.command(*words)) as stop:
        wait_until(lambda: Path(f"/proc/{middle.pid}/net/packet").read_text().count(" 0003 ") == 2,
                   "the firewall to start")
        yield stop


def test_tcp_passes_from_inside_and_not_from_outside(network: Network) -> None:
    require("iperf3", "ss")
    inside, middle, outside = (network.namespace() for _ in range(3))
    for host, link, own, other in ((inside, "in0", 1, 2), (outside, "out0", 2, 1)):
        network.link(host, "eth0", middle, link)
        host.run("ip", "addr", "add", f"192.0.2.{own}/24", "dev", "eth0")
        # One outer source port, so that RSS would see a single flow.
        host.run("ip", "link", "add", "vx0", "type", "vxlan", "id", 42, "dev", "eth0", "dstport",
                 4789, "srcport", 50000, 50001, "remote", f"192.0.2.{other}")
        host.run("ethtool", "-K", "vx0", "tx", "off")
        host.run("ip", "addr", "add", f"198.51.100.{own}/24", "dev", "vx0")
        host.run("ip", "link", "set", "vx0", "up")
        host.start("iperf3", "--server", stdout=subprocess.DEVNULL)
        wait_until(lambda: host.run("ss", "-Hlt").stdout, "iperf3 to listen")
    with firewall_in(middle) as stop:
        sent = json.loads(inside.run("iperf3", "-c", OUTSIDE, "-P", 8, "-n", "128M", "-J").stdout)
        refused = outside.run("iperf3", "-c", INSIDE, "--connect-timeout", 500, "-n", 1,
                              check=False)
        said = stop()
    print(said, sent["end"]["sum_received"])

    assert len(sent["end"]["streams"]) == 8 and sent["end"]["sum_received"]["bytes"] > 64 << 20
    assert refused.returncode != 0 and "timed out" in refused.stdout + refused.stderr
    assert int(re.search(r"(\d+) unasked for", said)[1]) >= 1
    # Whether the second lcore is ever needed depends on the machine's speed.
    first, second = map(int, re.findall(r"lcore \d: (\d+)", said))
    assert first + second > (64 << 20) / 65536


def request(port):
    return ipv4(INSIDE, OUTSIDE, 17, udp(port, 53))


def reply(port, size=32):
    return ipv4(OUTSIDE, INSIDE, 17, udp(53, port, bytes(size)))


def too_big(packet, to=INSIDE):
    return ipv4("203.0.113.9", to, 1, struct.pack("!BB4xH", 3, 4, 1280) + packet[:28])


def fragments(packet, name):
    ends, rest = (packet[12:16], packet[16:20]), packet[20:]
    return [ipv4(*ends, packet[9], rest[at:at + 128], at // 8 | 0x2000 * (at + 128 < len(rest)),
                 name) for at in range(0, len(rest), 128)]


def vxlan(frame, source="192.0.2.2", to="192.0.2.1"):
    return ipv4(source, to, 17, udp(50000, 4789, struct.pack("!B3xI", 8, 42 << 8) + frame))


def arp(operation, sender, target):
    return (b"\xff" * 6 + MACS[6:] if operation == 1 else MACS[6:] + MACS[:6]) + struct.pack(
        "!HHHBBH6x4s6x4s", 0x0806, 1, 0x0800, 6, 4, operation, packed(sender), packed(target))


def test_only_what_the_inside_asked_for_passes_from_outside(network: Network, tmp_path) -> None:
    require("tcpreplay")
    inside, middle, outside = (network.namespace() for _ in range(3))
    network.link(inside, "eth0", middle, "in0")
    network.link(outside, "eth0", middle, "out0")

    def send(host, frames):
        write_pcap(tmp_path / "frames.pcap", frames)
        host.run("tcpreplay", "-i", "eth0", tmp_path / "frames.pcap")

    v6 = ipv6("fd00::1", "fd00::2", 17, udp(1004, 53))
    outward = {"source": "192.0.2.1", "to": "192.0.2.2"}
    asked = [request(1000), vxlan(framed(request(1001)), **outward), v6,
             *fragments(ipv4(INSIDE, OUTSIDE, 17, udp(1002, 53, bytes(200))), 1),
             vxlan(arp(1, INSIDE, OUTSIDE), **outward), too_big(reply(1003), to=OUTSIDE)]
    tunnelled = vxlan(framed(reply(1001, 300)))
    answers = [reply(1000), reply(1002), tunnelled, too_big(request(1000)),
               ipv6("fd00::9", "fd00::1", 58, struct.pack("!B3xI", 2, 1280) + v6),
               *fragments(reply(1000, 300), 2), *fragments(tunnelled, 3),
               *(vxlan(framed(each)) for each in fragments(reply(1001, 300), 4)),
               vxlan(arp(2, OUTSIDE, INSIDE))]
    unasked = [reply(1003), too_big(request(2000)), *fragments(reply(2000, 300), 5),
               fragments(reply(1000, 300), 6)[-1], reply(1001), vxlan(framed(reply(1000))),
               vxlan(framed(reply(1001)), to="192.0.2.7")]
    not_ip = [vxlan(arp(1, OUTSIDE, INSIDE)), vxlan(arp(2, "198.51.100.3", INSIDE)),
              vxlan(arp(2, OUTSIDE, INSIDE), to="192.0.2.7")]

    with firewall_in(middle) as stop:
        send(inside, map(framed, asked))
        wait_until(lambda: outside.received("eth0") == len(asked), "the requests")
        send(outside, [*map(framed, answers), arp(1, OUTSIDE, INSIDE)])
        wait_until(lambda: inside.received("eth0") == len(answers) + 1, "the answers")
        send(outside, map(framed, [*unasked, *not_ip, answers[-1], reply(1000)]))
        wait_until(lambda: inside.received("eth0") >= len(answers) + 2, "the last answer")
        said = stop()
    assert said.startswith(f"passed {len(asked) + len(answers) + 2}; dropped {len(unasked)} "
                           f"unasked for, {len(not_ip) + 1} not IP,")
