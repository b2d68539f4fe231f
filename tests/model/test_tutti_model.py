# SPDX-License-Identifier: BSD-3-Clause
"""tutti-model, as a user runs it."""

import json
import shlex
import struct
import subprocess

import pytest

from conftest import BUILD

MACHINE = ["--wake-cost", "8us", "--lateness", "6us", "--threads", "2"]
PCAP_HEADER = struct.pack("=I2H4I", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1)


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
    assert machine["timed_here"]


def test_a_capture_gives_the_arrivals(tmp_path):
    """Clumps of 100 packets, 10 ms apart, queue behind one another as Poisson arrivals do not."""
    records = (struct.pack("=4I", 1, at // 100 * 10_000, 60, 60) + bytes(60) for at in range(5000))
    path = tmp_path / "clumps.pcap"
    path.write_bytes(PCAP_HEADER + b"".join(records))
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
    "--share lock", "--share rss --rxq 1", "--share rss --by-flow pinned", "--by-flow maybe",
    "--ordered --by-flow balanced", "--by-flow pinned --shards 3", "--shards 4", "--flows 0",
    "--zipf -1", "--dwell 1ms", "--heavy 1 --synth burst", "--heavy 1 --rate 10", "--tunnel gre",
    "--by-flow pinned --flow-key x", "--replay /dev/null --flows 2",
    "--poll metronome --queues 3", "--rate 1k --json /no/such/folder/file"])
def test_refuses_bad_usage_in_one_line(words):
    done = run(*MACHINE, *words.split())
    assert done.returncode == 2 and len(done.stderr.splitlines()) == 1, done.stderr


def modes_of(answer):
    return {each["mode"]: each for each in answer["modes"]}


def test_the_top_of_the_answer_is_the_mode_that_the_options_name():
    one_flow = "--rate 300k --work fixed:5us --flows 1 --rxq 2".split()
    for words, name in [("--share rss --poll busy", "stock RSS"), ("--share rss", "RSS with sleep"),
                        ("", "home queues"), ("--ordered", "ordered"),
                        ("--by-flow pinned", "by flow, pinned"), ("--rxq 1", "one shared queue")]:
        answer = ask(*one_flow, *words.split())
        named = modes_of(answer)[name]
        assert [answer[key] for key in ("cpu_cores", "loss")] == [named["cpu_cores"], named["loss"]]


def test_an_elephant_needs_help_and_no_ring_will_do():
    answer = ask(*"--rate 300k --work fixed:5us --flows 1 --share rss".split())
    modes = modes_of(answer)
    for name in ("stock RSS", "RSS with sleep", "by flow, balanced", "by flow, pinned"):
        assert modes[name]["loss"] == pytest.approx(1 - 1 / (300e3 * 5.06e-6), abs=0.04), name
    assert modes["home queues"]["loss"] == 0 and modes["home queues"]["reordered_share"] > 0.01
    assert answer["recommended"]["mode"] == "ordered"
    assert (modes["ordered"]["loss"], modes["ordered"]["reordered_share"]) == (0, 0)
    assert answer["ring_needed"] is None and "--ring" not in answer["advice"]


def test_a_queue_that_slowly_falls_behind_gets_no_ring_either():
    """In a short run, a large ring would hold all that it falls behind by."""
    answer = ask(*"--rate 203k --work fixed:5us --flows 1 --share rss".split())
    assert not answer["target_met"]
    assert answer["ring_needed"] is None and "--share rss" in answer["advice"]


def test_only_shards_spread_a_tunnel_and_keep_flows_to_one_thread():
    answer = ask(*"--rate 300k --work fixed:5us --tunnel vxlan --rxq 2 --by-flow pinned".split())
    assert modes_of(answer)["stock RSS"]["loss"] > 0.25
    best = answer["recommended"]
    assert best["mode"].startswith("by flow") and (best["loss"], best["reordered_share"]) == (0, 0)
    outer = ask(*"--rate 300k --work fixed:5us --tunnel vxlan --by-flow balanced".split(),
                "--flow-key", "outer")
    assert outer["loss"] > 0.25


def test_recommends_stock_where_tutti_gains_nothing():
    answer = ask(*"--rate 100k --work fixed:100ns --rxq 2 --poll busy".split())
    assert answer["recommended"]["mode"] == "stock RSS"


def test_elephants_that_come_and_go_lengthen_the_tail_of_rss():
    point = "--threads 16 --rxq 16 --rate 200k --work fixed:30us --target 500us".split()
    even = modes_of(ask(*point))
    moving = modes_of(ask(*point, *"--heavy 1 --heavy-share 0.3 --dwell 20ms".split()))
    assert moving["stock RSS"]["latency_us"]["p99"] > 20 * even["stock RSS"]["latency_us"]["p99"]
    assert moving["ordered"]["latency_us"]["p99"] < moving["stock RSS"]["latency_us"]["p99"] / 5
    assert sorted(each["rank"] for each in moving.values()) == list(range(1, 9))


def write_flows(path, flows):
    """UDP at 100 kpps, from that many ports in turn."""
    def record(at):
        udp = struct.pack("!4H", 1024 + at % flows, 9, 26, 0)
        ip = struct.pack("!2B3H2BH2I", 0x45, 0, 46, 0, 0, 64, 17, 0, 0x0A000001, 0x0A000002)
        frame = (bytes(12) + b"\x08\x00" + ip + udp).ljust(60, b"\0")
        return struct.pack("=4I", 1, 10 * at, 60, 60) + frame
    path.write_bytes(PCAP_HEADER + b"".join(map(record, range(2000))))
    return path


def test_a_capture_gives_the_flows(tmp_path):
    point = ["--work", "fixed:15us", "--share", "rss"]
    assert ask("--replay", write_flows(tmp_path / "one.pcap", 1), *point)["loss"] > 0.2
    assert ask("--replay", write_flows(tmp_path / "many.pcap", 1000), *point)["loss"] == 0


def test_an_elephant_late_in_a_capture_is_seen(tmp_path):
    calm = (struct.pack("=4I", at // 1000, at % 1000 * 1000, 60, 60) for at in range(3000))
    flood = [struct.pack("=4I", 3, 0, 60, 60)] * 1000
    path = tmp_path / "late.pcap"
    path.write_bytes(PCAP_HEADER + b"".join(each + bytes(60) for each in [*calm, *flood]))
    assert ask("--replay", path, "--ring", "512", "--poll", "fixed")["loss"] > 0.1


def test_tutti_fwd_takes_each_command_that_it_prints(tmp_path):
    path = write_flows(tmp_path / "it's $(a) name.pcap", 10)
    generated = "--rate 10k --zipf 1 --heavy 1 --tunnel gtp-u --by-flow balanced --shards 4"
    for words in (["--replay", path, "--ring", "8192"], generated.split()):
        for mode in ask(*words, "--target-p99", "1ms")["modes"]:
            program, *options = shlex.split(mode["command"])
            done = subprocess.run([BUILD / "apps/fwd" / program, *options, "--count", "10"],
                                  capture_output=True, text=True, timeout=120)
            assert done.returncode == 0, done.stderr


def test_says_what_was_timed_and_what_was_simulated():
    text = run(*MACHINE, "--rate", "10k").stdout
    assert "not timed" in text and "Simulated" in text and "Recommended: " in text
    assert not ask("--rate", "10k")["machine"]["timed_here"]
