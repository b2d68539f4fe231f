# SPDX-License-Identifier: BSD-3-Clause
"""tutti-fwd and the example forwarders, end to end. Nothing here depends on the machine's speed."""

import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import pytest

from conftest import BUILD, ROOT, read_pcap
from netns import wait_until

MIXED = ROOT / "traces/mixed.pcap"
FRAMES = read_pcap(MIXED)
FLAT_OUT = ["--synth", "constant", "--rate", "max"]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.pcap"


def interrupt_when(command, condition, number=signal.SIGINT):
    """Runs until the condition holds of the process, then signals it, and returns its output."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: condition(process), "the moment to interrupt")
            process.send_signal(number)
            output = process.communicate(timeout=60)[0]
        finally:
            process.kill()
    assert process.returncode == 0
    return output


def is_whole(path):
    return lambda _: path.exists() and path.stat().st_size == MIXED.stat().st_size


@pytest.mark.parametrize("share, poll, threads", [
    ("corec", "adaptive", 4), ("corec", "busy", 4), ("corec", "metronome", 4),
    ("corec", "fixed", 4), ("corec", "ramp", 4), ("corec-paper", "busy", 4),
    ("lock", "adaptive", 4), ("rss", "adaptive", 4), ("dispatch", "adaptive", 4),
    ("single", "busy", 1),
])
def test_a_capture_is_written_once_byte_for_byte(fwd, out, share, poll, threads):
    report = fwd.report("--replay", MIXED, "--rate", "max", "--share", share, "--poll", poll,
                        "--threads", threads, "--ring", 256, "--write", out)
    assert sorted(read_pcap(out)) == sorted(FRAMES)
    assert (report["forwarded"], report["latency_us"]) == (len(FRAMES), None)


@pytest.mark.parametrize("share, threads",
                         [("corec", 4), ("lock", 4), ("dispatch", 3), ("single", 1)])
def test_a_dpdk_port_is_written_once_byte_for_byte(fwd, out, share, threads):
    output = interrupt_when(
        fwd.command("--vdev", f"net_pcap0,rx_pcap={MIXED}", "--", "--rx", "ethdev:0",
                    "--share", share, "--threads", threads, "--work", "fixed:2us",
                    "--write", out, "--json", "-"),
        is_whole(out), signal.SIGTERM)
    assert fwd.balanced(json.loads(output))["forwarded"] == len(FRAMES)
    assert sorted(read_pcap(out)) == sorted(FRAMES)


def test_probed_ports_forward_in_pairs_through_one_tx_queue(fwd, out, tmp_path):
    copy = tmp_path / "copy.pcap"
    interrupt_when(
        fwd.command("--vdev", f"net_pcap0,rx_pcap={MIXED}", "--vdev", f"net_pcap1,tx_pcap={out}",
                    "--", "--nb-cores", 4, "--ordered", "--forward-mode=mac",
                    "--eth-peer=1,02:00:00:00:00:2a", "--write", copy),
        is_whole(copy))
    sent = read_pcap(out)
    assert [frame[12:] for frame in sent] == [frame[12:] for frame in FRAMES]
    assert {frame[:6].hex() for frame in sent} == {"02000000002a"}
    assert read_pcap(copy) == sent


def test_ordered_output_equals_the_input(fwd, out):
    report = fwd.report("--replay", MIXED, "--rate", "max", "--loop", 5, "--threads", 4,
                        "--ordered", "--work", "exp:2us", "--write", out)
    assert read_pcap(out) == FRAMES * 5
    assert report["reordered"] == 0


def test_reordered_is_what_the_file_shows(fwd, out):
    report = fwd.report(*FLAT_OUT, "--count", 20000, "--flows", 1, "--threads", 4,
                        "--work", "exp:2us", "--write", out)
    latest, late = -1, 0
    for number in (int.from_bytes(frame[42:50], "big") for frame in read_pcap(out)):
        late += number < latest
        latest = max(latest, number)
    assert (latest, late) == (19999, report["reordered"])


@pytest.mark.parametrize("share", ["corec", "rss"])
def test_one_flow_on_two_queues_is_helped_except_under_rss(fwd, share):
    done = fwd.run(*FLAT_OUT, "--count", 20000, "--flows", 1, "--threads", 2, "--rxq", 2,
                   "--work", "fixed:10us", "--poll", "busy", "--share", share, "--json", "-")
    report = fwd.balanced(json.loads(done.stdout))
    assert report["helped"] == sum(thread["helped"] for thread in report["threads"])
    assert all(thread["helped"] <= thread["packets"] for thread in report["threads"])
    assert (report["helped"] > 0) == ("Helped" in done.stderr) == (share == "corec")


def test_macswap_swaps_and_rxonly_drops(fwd, out):
    fwd.report("--replay", MIXED, "--rate", "max", "--threads", 1, "--mode", "macswap",
               "--write", out)
    assert read_pcap(out) == [frame[6:12] + frame[:6] + frame[12:] for frame in FRAMES]
    assert fwd.report(*FLAT_OUT, "--count", 100, "--mode", "rxonly")["dropped"]["by_handler"] == 100


def test_an_overload_is_counted_and_is_no_error(fwd):
    report = fwd.report("--synth", "constant", "--rate", "10M", "--count", "100k", "--ring", 64,
                        "--work", "fixed:20us")
    assert report["offered"] == 100_000
    assert report["dropped"]["ring_full"] > 90_000


def test_a_paced_run_reports_latency_and_a_timeline_that_adds_up(fwd, tmp_path):
    timeline = tmp_path / "timeline"
    report = fwd.report("--synth", "constant", "--rate", "10k", "--duration", "200ms",
                        "--timeline", timeline, "--interval", "20ms")
    latency = report["latency_us"]
    assert report["offered"] == 2001
    assert 0 < latency["p50"] <= latency["p99"] <= latency["p999"] <= latency["max"]
    lines = [json.loads(line) for line in timeline.read_text().splitlines()]
    assert sum(line["received"] for line in lines) == report["received"]


@pytest.mark.parametrize("share", ["corec", "dispatch"])
def test_stopping_an_endless_source_drops_nothing(fwd, share):
    report = fwd.report("--vdev", "net_null0", "--", "--tx", "ethdev:0", "--duration", "100ms",
                        "--threads", 3, "--work", "fixed:2us", "--share", share)
    assert report["offered"] == report["forwarded"]


@pytest.mark.parametrize("words, queues", [
    ("--vdev net_null0", 3), ("--vdev net_null0 --by-flow balanced", 3),
    ("--vdev net_null0 --rxq 2", 2), ("--vdev net_null0 --ordered", 1),
    ("--vdev net_null0 --poll metronome", 1), ("--vdev net_ring0", 1),
    ("--synth poisson --rate 1k", 1)])
def test_a_port_with_rss_has_a_queue_for_each_thread_by_default(fwd, words, queues):
    report = fwd.report(*words.split(), "--threads", 3, "--duration", "20ms")
    assert report["config"]["rxq"] == len(report["ports"][0]["rx_slots"]) == queues


@pytest.mark.parametrize("words, slots", [
    ("", 4096), ("--target 200us", 16384), ("--target-p99 200us", 8192), ("--target 1s", 16384),
    ("--target 200us --peak-rate 1M", 4096), ("--target 200us --ring 512", 512)])
def test_a_ports_rings_are_sized_for_the_target(fwd, words, slots):
    report = fwd.report("--vdev", "net_null0", *words.split(), "--threads", 2, "--duration", "20ms")
    assert report["config"]["ring"] == slots and report["ports"][0]["rx_slots"] == [slots] * 2


def test_memory_does_not_grow_with_the_run(fwd):
    def peak_kb(count):
        process = subprocess.Popen(fwd.command(*FLAT_OUT, "--count", count, "--threads", 2),
                                   stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        assert status == 0
        return usage.ru_maxrss

    assert peak_kb("10M") - peak_kb("100k") < 2048


def test_threads_keep_every_allowed_cpu_unless_lcores_are_given(fwd):
    def affinities(process):
        tasks = Path(f"/proc/{process.pid}/task").iterdir()
        return [os.sched_getaffinity(int(task.name)) for task in tasks
                if (task / "comm").read_text().startswith("tutti-rx")]

    allowed = os.sched_getaffinity(0)
    quiet = ["--synth", "constant", "--rate", "1"]
    interrupt_when(fwd.command(*quiet, "--threads", 2), lambda p: affinities(p) == [allowed] * 2)
    interrupt_when(fwd.command("--lcores", f"0@{max(allowed)}", "--", *quiet),
                   lambda p: affinities(p) == [{max(allowed)}])


@pytest.mark.parametrize("share", ["corec", "rss"])
def test_threads_are_the_eals_own_lcores_and_the_process_keeps_its_name(fwd, share):
    def on_lcores(process):
        names = {task.name: (task / "comm").read_text().strip()
                 for task in Path(f"/proc/{process.pid}/task").iterdir()}
        return (names[str(process.pid)] == "tutti-fwd" and
                {"tutti-rx0", "tutti-rx1"} <= set(names.values()) and
                not any("worker" in name for name in names.values()))  # DPDK's name for an lcore.

    interrupt_when(fwd.command("--lcores", f"(0-1)@{min(os.sched_getaffinity(0))}", "--", "--synth",
                               "constant", "--rate", "1", "--share", share), on_lcores)


def test_a_terminal_gets_live_lines_and_a_summary(fwd):
    screen, terminal = pty.openpty()
    with subprocess.Popen(fwd.command("--synth", "constant", "--rate", "1k", "--duration", "60s"),
                          stdout=terminal) as process, os.fdopen(screen) as lines:
        os.close(terminal)
        assert "latency" in lines.readline()
        process.send_signal(signal.SIGINT)
        assert any(line.startswith("Forwarded") for line in lines)


@pytest.mark.parametrize("name", ["shared-queue", "paced-loop", "forwarder"])
def test_an_example_forwards_a_capture(name, out):
    output = interrupt_when(
        [BUILD / "apps/examples" / name, "--no-huge", "--no-pci", "--no-shconf", "--no-telemetry",
         "-m", "128", "--lcores", f"(0-1)@{min(os.sched_getaffinity(0))}",
         "--vdev", f"net_pcap0,rx_pcap={MIXED},tx_pcap={out}"],
        is_whole(out))
    assert f"received {len(FRAMES)}, sent {len(FRAMES)}" in output
    assert sorted(read_pcap(out)) == sorted(FRAMES)


def test_standard_output_by_another_name_is_spared_the_summary(fwd, out):
    with open(out, "wb") as file:
        subprocess.run(fwd.command("--replay", MIXED, "--rate", "max", "--threads", 1,
                                   "--write", "/dev/stdout"), stdout=file, check=True, timeout=60)
    assert read_pcap(out) == FRAMES
    done = fwd.run("--replay", MIXED, "--rate", "max", "--json", "/dev/fd/1")
    assert json.loads(done.stdout)["forwarded"] == len(FRAMES)


def test_a_replay_with_no_device_is_port_0_to_eth_peer(fwd, out):
    fwd.report("--replay", MIXED, "--rate", "max", "--count", 1, "--mode", "mac",
               "--eth-peer", "0,02:11:22:33:44:55", "--write", out)
    assert read_pcap(out)[0][:6].hex() == "021122334455"


@pytest.mark.parametrize("size", [61, 9000, 65535])
def test_frames_of_any_size_are_written_whole(fwd, out, size):
    done = fwd.run(*FLAT_OUT, "--count", "700", "--flows", "1", "--size", str(size), "--ring", "64",
                   "--write", out)
    assert done.returncode == 0, done.stderr
    assert [len(frame) for frame in read_pcap(out)] == [size] * 700
