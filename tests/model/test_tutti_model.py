# SPDX-License-Identifier: BSD-3-Clause
"""tutti-model, as a user runs it."""

import json
import struct
import subprocess

import pytest

from conftest import BUILD

MACHINE = ["--wake-cost", "8us", "--lateness", "6us", "--threads", "2"]


def run(*words):
    return subprocess.run([BUILD / "apps/model/tutti-model", *words], capture_output=True,
                          text=True, timeout=120)


def ask(*words, machine=MACHINE):
    done = run(*machine, *words, "--json", "-")
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def test_one_point_follows_the_closed_form():
    answer = ask("--rate", "100k", "--work", "fixed:1us", "--target", "50us")
    assert answer["latency_us"]["typical"] == pytest.approx(0.95 * 50, rel=0.05)
    load = 100e3 * (1 + 0.05 + 0.3) / 1e6
    assert answer["cpu_cores"] == pytest.approx(load + 8 * (1 - load) / 96, rel=0.08)
    assert answer["target_met"] and answer["advice"] == ""


def test_measures_the_machine_unless_told():
    machine = ask("--rate", "1k", "--target", "2ms", machine=[])["machine"]
    assert all(each["cost_us"] > 0 for each in machine["wakeups"])
    assert machine["wakeups"][-1]["after_us"] == 4000
    assert (machine["packet_cost_ns"], machine["poll_cost_ns"]) != (50, 300)


def test_a_capture_gives_the_arrivals(tmp_path):
    """Clumps of 100 packets, 10 ms apart, queue behind one another as Poisson arrivals do not."""
    records = (struct.pack("=4I", 1, at // 100 * 10_000, 60, 60) + bytes(60) for at in range(5000))
    path = tmp_path / "clumps.pcap"
    path.write_bytes(struct.pack("=I2H4I", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1) + b"".join(records))
    point = ["--work", "fixed:2us", "--poll", "busy"]
    answer = ask("--replay", path, *point)
    assert answer["rate"] == pytest.approx(4999 / 0.49)
    assert answer["latency_us"]["mean"] > 50
    assert ask("--rate", "10k", *point)["latency_us"]["mean"] < 5
    assert ask("--replay", path, "--rate", "1k")["rate"] == 1000


def test_a_sweep_has_a_row_and_a_point_for_each_pair(tmp_path):
    done = run(*MACHINE, "--rate", "10k..50k", "--target-p99", "200us,1ms",
               "--json", tmp_path / "sweep.json")
    points = json.loads((tmp_path / "sweep.json").read_text())["points"]
    assert [(each["target_p99_us"], each["rate"]) for each in points] == [
        (target, rate) for target in (200, 1000) for rate in (10e3, 20e3, 50e3)]
    assert done.stdout.count("kpps") == 6


def test_says_when_a_target_cannot_be_met():
    slow = ask("--rate", "1k", "--work", "fixed:80us")
    assert not slow["target_met"] and "cannot be met" in slow["advice"]
    heavy = ask("--rate", "250k", "--work", "fixed:10us")
    assert not heavy["target_met"] and "at least 3" in heavy["advice"]
    assert heavy["ring_needed"] is None and heavy["loss"] > 0.1


def test_names_the_smallest_ring_that_lets_the_target_set_the_pace():
    point = ["--rate", "200k", "--target", "500us", "--ring"]
    needed = ask(*point, "64")["ring_needed"]
    assert ask(*point, str(needed))["paced_by"] == "target"
    small = ask(*point, str(needed // 2))
    assert small["paced_by"] == "ring guard" and f"--ring {needed}" in small["advice"]


@pytest.mark.parametrize("words", [
    "--target 0us", "--target -5us", "--target 50", "--target 61s", "--rate 0", "--rate 1k,,2k",
    "--rate 5000M", "--threads 65", "--threads 0", "--ring 1000", "--poll ramp", "--work slow",
    "--target 1us --target-p99 2us", "--rate 1..1000M --target 1us..1s", "--frobnicate", "--rate",
    "--replay /dev/null", "--replay /no/such/file",
    "--poll metronome --queues 3", "--rate 1k --json /no/such/folder/file"])
def test_refuses_bad_usage_in_one_line(words):
    done = run(*MACHINE, *words.split())
    assert done.returncode == 2 and len(done.stderr.splitlines()) == 1, done.stderr
