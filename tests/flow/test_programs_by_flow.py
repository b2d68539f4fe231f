# SPDX-License-Identifier: BSD-3-Clause
"""tutti-fwd and tutti-run with --by-flow."""
import collections
import os
import re
import signal
import struct
from ipaddress import IPv4Address
from pathlib import Path

import pytest

from conftest import BUILD, Forwarder, read_pcap
from netns import TIMEOUT, require, wait_until, write_pcap
from programs import described, eal, environment, run, started

TUTTI_RUN = BUILD / "apps/run/tutti-run"
MODES = pytest.mark.parametrize("mode", ["balanced", "pinned"])
FLOWS, PACKETS = 64, 20_000
FULL = ["--synth", "constant", "--rate", "max"]


def udp(hosts: tuple[int, ...], ports: tuple[int, ...], payload: bytes) -> bytes:
    return bytes(12) + struct.pack("!HHHIBBHIIHHHH", 0x0800, 0x4500, 28 + len(payload), 0, 64, 17,
                                   0, *hosts, *ports, 8 + len(payload), 0) + payload


def tunnelled(number: int) -> bytes:
    """Flows take turns inside one tunnel, and change direction with each turn."""
    flow, way = number % FLOWS, 1 if number // FLOWS % 2 else -1
    inside = udp((1, 2)[::way], (1000 + flow, 9)[::way], struct.pack("=II", flow, number))
    return udp((3, 4), (50000, 4789), b"\x08" + bytes(7) + inside)


@pytest.fixture(scope="module")
def tunnel(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("flows") / "tunnel.pcap"
    write_pcap(path, map(tunnelled, range(PACKETS)))
    return path


def shards_used(report: dict) -> int:
    return sum(shard["packets"] > 0 for shard in report["shards"])


@MODES
def test_each_flow_of_a_tunnel_is_written_in_order(
        fwd: Forwarder, tunnel: Path, tmp_path: Path, mode: str) -> None:
    report = fwd.report("--replay", tunnel, "--rate", "max", "--threads", 3, "--by-flow", mode,
                        "--work", "exp:1us", "--write", tmp_path / "out.pcap")
    written = [struct.unpack("=II", frame[-8:]) for frame in read_pcap(tmp_path / "out.pcap")]
    assert sorted(written, key=lambda pair: pair[0]) == \
        sorted((number % FLOWS, number) for number in range(PACKETS))
    assert report["reordered"] == 0
    assert len(report["shards"]) == report["config"]["shards"] == (3 if mode == "pinned" else 24)
    assert shards_used(report) > len(report["shards"]) / 2


@pytest.mark.parametrize("key, used", [("inner", 4), ("outer", 1), ("hosts", 1)])
def test_the_key_says_what_a_flow_is(fwd: Forwarder, key: str, used: int) -> None:
    report = fwd.report(*FULL, "--count", 5000, "--flows", 200, "--tunnel", "gtp-u", "--by-flow",
                        "balanced", "--shards", 4, "--flow-key", key)
    assert (shards_used(report), report["forwarded"]) == (used, 5000)


def test_a_pinned_thread_gets_the_flows_of_its_own_queue(fwd: Forwarder) -> None:
    """The generator deals flows to the queues in turn."""
    report = fwd.report(*FULL, "--flows", 4095, "--count", 8190, "--rxq", 2, "--threads", 2,
                        "--by-flow", "pinned")
    assert [shard["packets"] for shard in report["shards"]] == [4096, 4094]


def test_zipf_flows_load_one_shard_most(fwd: Forwarder) -> None:
    report = fwd.report(*FULL, "--count", 65536, "--zipf", 2, "--by-flow", "balanced")
    assert max(shard["packets"] for shard in report["shards"]) > 0.6 * 65536
    assert report["config"]["zipf"] == 2


@pytest.mark.parametrize("dwell, stays", [("60s", True), ("1ms", False)])
def test_a_heavy_flow_loads_one_shard_until_it_ends(fwd: Forwarder, dwell: str,
                                                    stays: bool) -> None:
    report = fwd.report("--synth", "poisson", "--rate", "40k", "--count", 4000, "--heavy", 1,
                        "--heavy-share", 0.9, "--dwell", dwell, "--by-flow", "balanced")
    assert (max(shard["packets"] for shard in report["shards"]) > 0.85 * 4000) == stays
    assert [report["config"][key] for key in ("heavy", "heavy_share", "dwell")] == [1, 0.9, dwell]


@pytest.mark.parametrize("full", ["auto", "pause", "drop"])
def test_an_elephant_pauses_claims_or_is_dropped_and_counted(fwd: Forwarder, full: str) -> None:
    report = fwd.report(*FULL, "--flows", 1, "--duration", "300ms", "--work", "fixed:20us",
                        "--threads", 2, "--poll", "busy", "--by-flow", "balanced",
                        "--shard-full", full)
    assert report["dropped"]["shard_full"] == sum(shard["full"] for shard in report["shards"])
    assert (report["dropped"]["shard_full"] > 0) == (full == "drop")
    assert any(shard["pauses"] for shard in report["shards"]) == (full != "drop")


def test_telemetry_shows_each_shard(fwd: Forwarder, tmp_path: Path) -> None:
    words = fwd.command(*eal(1), "--", "--synth", "poisson", "--rate", "10k", "--threads", 2,
                        "--by-flow", "balanced", "--shards", 5)
    with started(words, tmp_path) as process:
        wait_until(lambda: [each["index"] for each in described(tmp_path, "shard")
                            if each["served"] > 0] == list(range(5)), "every shard to be served")
        process.send_signal(signal.SIGINT)
        assert process.wait(TIMEOUT) == 0


@pytest.mark.parametrize("words, said", [
    ("--by-flow sticky", "use one of balanced, pinned"),
    ("--by-flow pinned --threads 2 --shards 3", "3 shards cannot be pinned to 2 threads"),
    ("--by-flow balanced --shards 0", "--shards"),
    ("--by-flow balanced --flow-key all", "use one of inner, outer, hosts"),
    ("--by-flow balanced --share rss", "applies only with --share corec"),
    ("--by-flow balanced --ordered", "applies only without --ordered"),
    ("--shards 4", "applies only with --by-flow"),
    ("--tunnel vxlan --size 65535", "outside 60 to 65485"),
])
def test_the_forwarder_refuses(fwd: Forwarder, words: str, said: str) -> None:
    assert said in fwd.refusal(*FULL, *words.split())


def capture(name: str) -> Path:
    require("TUTTI_CAPTURES")
    return Path(os.environ["TUTTI_CAPTURES"], name)


def monitored(path: Path) -> dict[str, int]:
    rows = run(BUILD / "apps/examples/flow-monitor", *eal(2), "--no-shconf", "--no-telemetry", "--",
               path).stdout.splitlines()[1:-1]
    return {name: int(packets) for packets, _, name in (row.split(maxsplit=2) for row in rows)}


def test_the_flows_inside_a_real_gtp_tunnel_are_found() -> None:
    """They are pings, behind a GTP header with a sequence number."""
    path = capture("gtp-u.pcap")
    assert monitored(path) == collections.Counter(
        f"IP {IPv4Address(frame[66:70])} > {IPv4Address(frame[70:74])}"
        for frame in read_pcap(path))


def test_both_directions_of_real_tcp_connections_reach_one_shard(
        fwd: Forwarder, tmp_path: Path) -> None:
    by_way = collections.defaultdict(list)
    for frame in read_pcap(capture("example.pcap")):
        if frame[12:14] == b"\x08\x00" and frame[23] == 6:
            ports = 14 + 4 * (frame[14] & 15)
            by_way[frame[26:30] + frame[ports:ports + 2],
                   frame[30:34] + frame[ports + 2:ports + 4]].append(frame)
    pairs = [(frames[0], by_way[to, sender][0])
             for (sender, to), frames in by_way.items() if sender < to and (to, sender) in by_way]
    assert len(pairs) > 50

    def shards(way: int) -> list[int]:
        """Connection n is sent n times, so that no two can change places unnoticed."""
        write_pcap(tmp_path / "in.pcap",
                   (pair[way] for n, pair in enumerate(pairs, 1) for _ in range(n)))
        report = fwd.report("--replay", tmp_path / "in.pcap", "--rate", "max", "--by-flow",
                            "balanced", "--shards", 256)
        return [shard["packets"] for shard in report["shards"]]
    assert shards(0) == shards(1)


def plain_program(tunnel: Path, folder: Path, queues: int, *options: str) -> tuple[list, int]:
    """Each (lcore, flow, packets, late) that it saw on two lcores, and the drops."""
    done = run(TUTTI_RUN, "--by-flow", *options, "--", BUILD / "tests/flow/lcore-tables", *eal(2),
               "--vdev", f"net_pcap0,rx_pcap={tunnel},tx_pcap={folder}/out.pcap", "--", queues,
               PACKETS, env=environment(folder))
    rows = [tuple(map(int, row)) for row in
            re.findall(r"lcore (\d) flow (\d+) packets (\d+) late (\d+)", done.stdout)]
    drops = re.findall(r"dropped (\d+) packets while it was full, and (\d+)",
                       done.stdout + done.stderr)
    return rows, sum(int(full) + int(stopped) for full, stopped in drops)


def test_a_plain_program_gets_whole_flows_in_order_on_both_lcores(
        tunnel: Path, tmp_path: Path) -> None:
    rows, dropped = plain_program(tunnel, tmp_path, 2)
    lcores, flows, packets, late = zip(*rows)
    assert sorted(flows) == list(range(FLOWS)), "a flow was split, or lost"
    assert min(lcores.count(0), lcores.count(1)) > FLOWS / 4
    assert (sum(packets) + dropped, sum(late)) == (PACKETS, 0)


def test_the_outer_key_gives_a_tunnel_to_one_lcore(tunnel: Path, tmp_path: Path) -> None:
    rows, _ = plain_program(tunnel, tmp_path, 2, "--flow-key", "outer")
    assert len({lcore for lcore, *_ in rows}) == 1


def test_a_queue_that_nobody_polls_does_not_stall_the_rest(tunnel: Path, tmp_path: Path) -> None:
    rows, dropped = plain_program(tunnel, tmp_path, 3)
    assert dropped > PACKETS / 6
    assert sum(packets for *_, packets, _ in rows) + dropped == PACKETS


@pytest.mark.parametrize("words, said", [("--flow-key hosts", "applies only with --by-flow"),
                                         ("--by-flow --flow-key all", "'all' is not a flow key")])
def test_tutti_run_refuses(words: str, said: str) -> None:
    done = run(TUTTI_RUN, *words.split(), "--", "true", check=False)
    assert done.returncode == 2 and said in done.stderr
