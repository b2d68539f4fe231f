# SPDX-License-Identifier: BSD-3-Clause
"""Every PMD that runs without hardware. What plain testpmd forwards, so must we.

Each program has the one port, and sends back what it receives. docs/drivers.md has this table.
"""
import contextlib
import json
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

import pytest
from far_end import FarEnd

from conftest import BUILD, Forwarder
from netns import TIMEOUT, Namespace, Network, require, wait_until
from programs import ask, described, eal, run, started

SHARE = [BUILD / "apps/run/tutti-run", "--share", "--"]
ON_VETH = "net_af_packet0,iface=near"
TO_VHOST = "net_virtio_user0,path=../socket,server=1"


@dataclass(frozen=True)
class Port:
    devices: list[str]
    slots: int
    blocks: bool = False
    peer: str = ""  # The device of a second testpmd, which joins this one to the veth.
    needs: str = "the privilege to make networks"
    number: int = 0


def bond(mode: int) -> Port:
    old = run("pkg-config", "--max-version=23.07", "libdpdk", check=False).returncode == 0
    member = "slave" if old else "member"
    return Port([ON_VETH, f"net_bonding0,mode={mode},{member}=net_af_packet0"], 256, number=1)


PORTS = {
    "af_packet": Port([ON_VETH], 512),
    "af_xdp": Port(["net_af_xdp0,iface=near"], 2048, needs="the privilege to use XDP"),
    "bonding": bond(mode=1),
    "failsafe": Port([f"net_failsafe0,dev({ON_VETH})"], 256),
    "memif": Port(["net_memif0,role=server"], 1024, peer="net_memif0,role=client"),
    "pcap": Port(["net_pcap0,rx_iface_in=near,tx_iface=near"], 4096),
    "tap": Port(["net_tap0,iface=far"], 1000, blocks=True, needs="/dev/net/tun"),
    "vhost": Port(["net_vhost0,iface=../socket,client=1"], 256, blocks=True, peer=TO_VHOST),
    "virtio_user": Port([TO_VHOST + ",queue_size=128"], 128, blocks=True,
                        peer="net_vhost0,iface=../socket,client=1"),
}


def vdevs(devices: list[str]) -> list[str]:
    return [f"--vdev={device}" for device in devices]


def pmd_words(devices: list[str], lcores: int, *arguments: object) -> list[object]:
    require("dpdk-testpmd")
    return ["dpdk-testpmd", *eal(lcores), *vdevs(devices), "--", "--total-num-mbufs=16384",
            "--no-flush-rx", "--disable-link-check", *arguments]


def forwarder_words(devices: list[str], *arguments: object) -> list[object]:
    return [Forwarder.path, *eal(2), *vdevs(devices), "--", "--json", "report", *arguments]


@contextlib.contextmanager
def running(host: Namespace, folder: Path, words: list[object]) -> Iterator[subprocess.Popen[str]]:
    folder.mkdir()
    with started(host.command(*words), folder) as process:
        yield process


@contextlib.contextmanager
def linked(network: Network, folder: Path, port: Port,
           words: list[object]) -> Iterator[tuple[subprocess.Popen[str], FarEnd]]:
    require(port.needs)
    host = network.namespace()
    if "iface=far" not in port.devices[0]:
        network.link(host, "near", host, "far")
    with contextlib.ExitStack() as all_of:
        process = all_of.enter_context(running(host, folder / "own", words))
        if port.peer:
            if "memif" in port.peer:  # Its client tries only once.
                wait_until(lambda: (ask(folder / "own", "/ethdev/info,0") or {}).get("dev_started"),
                           "the server")
            bridge = pmd_words([port.peer, ON_VETH], 2)
            all_of.enter_context(running(host, folder / "peer", [*SHARE[:1], "--", *bridge]))
        far = FarEnd.on_interface(host, "far")
        all_of.enter_context(far.link)
        yield process, far


def final_report(forwarder: subprocess.Popen[str], folder: Path) -> dict:
    forwarder.send_signal(signal.SIGTERM)
    assert forwarder.wait(TIMEOUT) == 0
    return Forwarder.balanced(json.loads((folder / "own/report").read_text()))


def is_quiet(folder: Path) -> bool:
    """Whether its threads go 200 ms with hardly a wake-up. On the beat there would be thousands."""
    def wakeups() -> int:
        return described(folder / "own", "poller")[0]["wakeups"]

    before = wakeups()
    time.sleep(0.2)
    return wakeups() - before < 10


@pytest.mark.parametrize("shared", [False, True], ids=["plain", "shared"])
@pytest.mark.parametrize("name", PORTS)
def test_testpmd_forwards(network: Network, tmp_path: Path, name: str, shared: bool) -> None:
    port, lcores = PORTS[name], 2 if shared else 1
    words = pmd_words(port.devices, 1 + lcores, f"--portmask={1 << port.number}",
                      f"--rxq={lcores}", f"--txq={lcores}", f"--nb-cores={lcores}")
    with linked(network, tmp_path, port, SHARE + words if shared else words) as (_, far):
        far.wait_for_echo()
        far.exchange(500, window=20)
        far.expect_no_more()


@pytest.mark.parametrize("name", PORTS)
def test_the_forwarder_forwards_sleeps_and_counts(
        network: Network, tmp_path: Path, name: str) -> None:
    port = PORTS[name]
    device = f"ethdev:{port.number}"
    # At a link's full rate, a virtqueue would not outlast a wake-up.
    words = forwarder_words(port.devices, "--rx", device, "--tx", device, "--peak-rate", "1M")
    with linked(network, tmp_path, port, words) as (forwarder, far):
        far.wait_for_echo()
        far.exchange(500, window=20)
        if port.blocks:
            wait_until(lambda: is_quiet(tmp_path), "the threads to stop waking")
            far.exchange(1, window=1)

        # The ring holds as many as it is said to. A bridge would drop some by itself.
        waiting = port.slots - 16 if not port.peer and name != "pcap" else 0
        forwarder.send_signal(signal.SIGSTOP)
        frames = far.send(waiting)
        forwarder.send_signal(signal.SIGCONT)
        far.expect(frames)
        far.expect_no_more()
        report = final_report(forwarder, tmp_path)
    assert report["ports"][0]["rx_slots"] == [port.slots]
    assert 500 + waiting < report["forwarded"] == report["offered"] <= far.sent
    assert port.blocks or report["poll"]["paced_by"] != "blocking"


@pytest.mark.parametrize("program", ["plain", "shared", "forwarder"])
@pytest.mark.parametrize("device", ["net_null0", "net_ring0"])
def test_a_port_with_no_far_end_sends(tmp_path: Path, device: str, program: str) -> None:
    """null makes its own packets, and ring receives what it sends."""
    source = ["--rx", "ethdev:0"] if "null" in device else ["--synth", "constant", "--rate", "max",
                                                            "--count", 1000, "--duration", "30s"]
    words = {"plain": pmd_words([device], 2, "--tx-first"),
             "shared": SHARE + pmd_words([device], 3, "--tx-first", "--rxq=2", "--txq=2",
                                         "--nb-cores=2"),
             "forwarder": forwarder_words([device], *source, "--tx", "ethdev:0")}[program]
    with started(words, tmp_path) as process:
        if program == "forwarder" and "ring" in device:
            assert process.wait(TIMEOUT) == 0
            assert json.loads((tmp_path / "report").read_text())["forwarded"] == 1000
        else:
            wait_until(lambda: (ask(tmp_path, "/ethdev/stats,0") or {}).get("opackets", 0) > 10_000,
                       "packets to leave")


def test_two_taps_are_joined_by_two_threads(network: Network, tmp_path: Path) -> None:
    require("/dev/net/tun")
    host = network.namespace()
    words = forwarder_words(["net_tap0,iface=left", "net_tap1,iface=right"], "--threads", 2)
    with running(host, tmp_path / "own", words) as forwarder:
        wait_until(lambda: described(tmp_path / "own", "poller"), "the threads")
        left, right = (FarEnd.on_interface(host, name) for name in ("left", "right"))
        with left.link, right.link:
            right.expect(left.send(200))
            left.expect(right.send(200))
        assert final_report(forwarder, tmp_path)["forwarded"] == 400


def test_a_bond_can_be_the_way_out_alone(network: Network, tmp_path: Path) -> None:
    port = bond(mode=1)
    words = forwarder_words(port.devices, "--synth", "constant", "--rate", "2k", "--threads", 2,
                            "--tx", "ethdev:1")
    with linked(network, tmp_path, port, words) as (forwarder, far):
        assert all(far.frame(TIMEOUT) for _ in range(100))
        assert final_report(forwarder, tmp_path)["forwarded"] >= 100


@pytest.mark.parametrize("roles", [["--rx", "ethdev:1"], ["--rx", "ethdev:1", "--tx", "ethdev:1"],
                                   ["--rx", "ethdev:2", "--tx", "ethdev:1"]],
                         ids=["source", "both", "destination"])
def test_an_idle_lacp_bond_keeps_speaking(network: Network, tmp_path: Path,
                                          roles: list[str]) -> None:
    port = bond(mode=4)
    words = forwarder_words([*port.devices, "net_null0,no-rx=1"], *roles)
    with linked(network, tmp_path, port, words) as (forwarder, far):
        for _ in range(2):
            assert far.frame(TIMEOUT)[12:15] == b"\x88\x09\x01"
        assert final_report(forwarder, tmp_path)["forwarded"] == 0
