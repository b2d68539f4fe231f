# SPDX-License-Identifier: BSD-3-Clause
"""tutti-lab versus-stock and its instrument. Nothing here depends on how fast the machine is."""

import dataclasses
import itertools
import os
import re
import shlex
import sys

import pytest

from conftest import BUILD, ROOT
from netns import require
from programs import run

sys.path.insert(0, str(ROOT / "apps/lab"))

from tutti_lab import machine  # noqa: E402
from tutti_lab.versus import cases, search, trials  # noqa: E402
from tutti_lab.versus.cases import Capacity, Traffic  # noqa: E402
from tutti_lab.versus.verdict import Run, Verdict  # noqa: E402

BESIDE = BUILD / "apps/lab"
LAB = [BESIDE / "tutti-lab", "versus-stock"]
RIG = trials.Rig(BESIDE, BESIDE, machine.cpus(), 0.02)
DRAWN = [cases.draw(seed, 2) for seed in range(500)]
CAPACITY = Capacity(pps=2e6, busiest_queue=0.5)

# All of it fits in the plain case's ring, so a stall of the machine loses nothing.
LIGHT = Traffic("steady", 25e3, "even")
PLAIN = dataclasses.replace(
    DRAWN[0], pmd=cases.Pmd(True, True, True, 16, 10),
    program=cases.Program(min(2, len(RIG.cpus)), 2, 1024, "one", 0, 0, 0, 0, False))


def shaped(**shape):
    return dataclasses.replace(PLAIN, program=dataclasses.replace(PLAIN.program, **shape))


def test_a_seed_always_draws_the_same_case():
    assert cases.draw(7, 2) == DRAWN[7] != DRAWN[8]


def test_lcores_never_outnumber_the_cpus():
    for cpus in 1, 2, 3:
        assert max(cases.draw(seed, cpus).program.lcores for seed in range(100)) == cpus


def test_the_draws_cover_what_the_manual_says():
    assert {case.program.ring for case in DRAWN} == {64, 128, 256, 512, 1024, 2048, 4096}
    for part in "program", "pmd", "pattern":
        for values in zip(*(dataclasses.astuple(getattr(case, part)) for case in DRAWN)):
            assert len(set(values)) > 1
    assert {case.traffic(CAPACITY).kind for case in DRAWN} == {
        "steady", "steps", "bursts", "bursts over capacity"}


@pytest.mark.parametrize("mode, most", [("plain", 0.95), ("by-flow", 0.8)])
def test_stock_can_carry_all_the_traffic(mode, most):
    loads, fills = [], []
    for case in DRAWN:
        traffic = search.matches_of(case, CAPACITY, [mode])[0].traffic
        if traffic.kind.startswith("bursts"):
            assert traffic.rate <= case.pmd.most_pps <= 15e6
            backlog = (traffic.rate - CAPACITY.pps) * traffic.on_us / 1e6
            fills.append(backlog * CAPACITY.busiest_queue / case.program.ring)
        else:
            loads.append(traffic.rate / CAPACITY.pps)
    assert most - 0.02 < max(loads) < most + 1e-9 and most - 0.1 < max(fills) < most + 1e-9


def test_capacity_is_set_by_the_lcore_that_fills_first():
    def queue(offered, sent):
        return {"offered": offered, "sent": sent, "last_sent_us": 1000 * (sent > 0)}

    report = {"offered": 4000, "queues": [queue(2000, 500), queue(1000, 1000), queue(1000, 400)]}
    assert trials.capacity_of(report, 2) == Capacity(pytest.approx(1.2e6), 0.5)
    report = {"offered": 4000, "queues": [queue(0, 0), queue(4000, 1000)]}
    assert trials.capacity_of(report, 2) == Capacity(pytest.approx(1e6), 1)


def played(stock, ours, case=PLAIN, mode="plain"):
    """Each list repeats. Returns the match, and who ran in turn."""
    runs, order = {"stock": itertools.cycle(stock), mode: itertools.cycle(ours)}, []
    matches = search.matches_of(case, CAPACITY, [mode])
    search.play(matches, lambda who, _: order.append(who) or next(runs[who]))
    return matches[0], order


def losing(*percents):
    return [Run(percent, 1, 1) for percent in percents]


@pytest.mark.parametrize("stock, ours, about", [
    ([0], [0.5], ""),
    ([0], [0.6], "loss"),
    ([3], [3.4], ""),
    ([0], [40, 0, 0], ""),  # A stall.
    ([0], [9, 9, 0, 0, 0], ""),
    ([9, *[0] * 20], [2], "loss"),  # A stall in stock's first run hides nothing.
    ([0], [2, 2, 0, *[2] * 7], "loss"),  # Nor does one lucky run.
    ([1, 4, 2, 5, 3], [5, 2, 4, 1, 3], ""),  # Noise that both have.
])
def test_a_loss_counts_only_if_it_repeats(stock, ours, about):
    match, _ = played(losing(*stock), losing(*ours))
    assert (match.verdict, match.about) == (Verdict.BEATEN if about else Verdict.HOLDS, about)


def test_a_clear_case_takes_one_round_and_a_repeat_alternates_with_stock():
    assert played(losing(0), losing(0))[1] == ["stock", "plain"]
    assert played(losing(0), losing(30))[1] == ["stock", "plain"] * 3


@pytest.mark.parametrize("mode, timer_us, allowed_us", [
    ("plain", 0, 50), ("share", 100, 150), ("fwd", 100, 50)])
def test_latency_may_grow_by_the_target_and_the_programs_timer(mode, timer_us, allowed_us):
    def about(added_us):
        return played([Run(0, 20, 1)], [Run(0, 20 + added_us, 1)], shaped(flush_us=timer_us),
                      mode)[0].about

    assert (about(allowed_us), about(allowed_us + 1)) == ("", "latency")


def test_a_loss_is_named_before_the_latency_that_comes_with_it():
    assert played([Run(0, 1, 1), Run(4, 1, 1)], [Run(6, 900, 1)])[0].about == "loss"


def test_a_fault_needs_no_repeating():
    match, order = played(losing(0), [Run(0, 1, 1, "3 packets were reordered")])
    assert (match.verdict, match.about, len(order)) == (Verdict.BEATEN, "fault", 2)


def test_by_flow_is_reported_apart(capsys):
    share, by_flow = ((5, played(losing(0), losing(9), mode=mode)[0])
                      for mode in ("share", "by-flow"))
    assert [search.conclude(trials.MODES, 9, lost)
            for lost in ([], [share], [share, by_flow], [by_flow])] == [0, 3, 3, 4]
    assert ("plain, share, fwd: stock wins 0 of 9 cases\n"
            "by-flow: stock wins 1 of 9 cases: seeds 5\n") in capsys.readouterr().out


def report(case=PLAIN, mode="stock", traffic=LIGHT):
    return trials.report_of(RIG.command(case, mode, traffic), 0)


def assert_all_forwarded(seen):
    assert seen["sent"] == seen["offered"] == 499
    assert seen["loss_percent"] == seen["strays"] == seen["overlaps"] == 0


@pytest.mark.parametrize("mode", ["stock", *trials.MODES])
def test_the_nic_lies_under_every_mode(mode):
    assert_all_forwarded(report(mode=mode))


@pytest.mark.parametrize("shape", [
    {"queues": 3, "pools": "each", "hold": 100}, {"pools": "private"}, {"flush_us": 100},
    {"flush_turns": 256}, {"interrupts": True}, {"queues": 20}], ids=str)
def test_every_shape_of_the_forwarder_forwards(shape):
    seen = report(shaped(**shape))
    assert_all_forwarded(seen)
    assert seen["reordered"] == 0 and len(seen["queues"]) == min(shape.get("queues", 2), 16)


def test_work_shows_as_latency_and_overload_as_loss():
    seen = report(shaped(lcores=1, queues=1, ring=64, work_ns=200_000))
    assert seen["missed"] == seen["offered"] - seen["sent"] >= 499 - 100 - 32 - 64
    assert seen["latency_us"]["p50"] > 200


def test_packets_that_a_program_never_sends_are_lost_though_none_is_missed():
    words = RIG.command(PLAIN, "fwd", LIGHT)
    at = words.index("--tx")
    words[at:at + 2] = "--mode", "rxonly"
    seen = trials.report_of(words, 0)
    assert (seen["loss_percent"], seen["missed"]) == (100, 0)


def test_the_nic_lies_under_testpmd():
    require("dpdk-testpmd")
    preload = RIG.command(PLAIN, "stock", LIGHT)[:3]
    cpu = RIG.cpus[0]
    assert_all_forwarded(trials.report_of([
        *preload, "dpdk-testpmd", *trials.EAL, "-m", "128", f"--lcores=0@{cpu},1@{cpu}", "--",
        "--forward-mode=macswap", "--total-num-mbufs=4096", "--rxd=1024", "--no-mlockall",
        "--no-flush-rx", "--stats-period=1"], 0))


def test_the_nic_and_the_forwarder_name_bad_input():
    words = RIG.command(PLAIN, "stock", LIGHT)
    done = run(words[0], "TUTTI_NIC=count=maybe", *words[2:], check=False)
    assert done.returncode == 1 and "count 'maybe' is not yes or no" in done.stderr
    done = run(*words, "--pools", "two", check=False)
    assert done.returncode == 2 and "'two' is not one, each or private" in done.stderr


def test_the_search_prints_a_command_for_what_stock_wins(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/tutti-lab").touch()
    (tmp_path / "bin/tutti-fwd").write_text("#!/bin/sh\necho out of order >&2; exit 9\n")
    (tmp_path / "bin/tutti-fwd").chmod(0o755)
    done = run(*LAB, "--cases=2", "--seed=4", "--modes=fwd", "--duration=20ms", "--tutti", tmp_path,
               check=False)
    assert done.returncode == 3, done.stderr
    assert "fwd: stock wins 2 of 2 cases: seeds 4 5" in done.stdout
    assert "Tutti: it ended with status 9: out of order" in done.stdout
    stock, ours = map(shlex.split, re.findall(r"^    (env .*)", done.stdout, re.MULTILINE)[:2])
    assert '"loss_percent"' in run(*stock).stdout and run(*ours, check=False).returncode == 9


@pytest.mark.parametrize("words", ["--cases 0", "--seed -1", "--modes share,rss", "--duration 9s",
                                   f"--tutti {os.devnull}", "--out here"])
def test_the_search_refuses_bad_usage(words):
    done = run(*LAB, *words.split(), check=False)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)


def test_the_installed_lab_finds_its_instrument(prefix):
    rig = trials.Rig(prefix.path / "bin", prefix.path / "bin", RIG.cpus, RIG.seconds)
    words = rig.command(PLAIN, "share", LIGHT)
    assert str(BUILD) not in " ".join(words)
    assert '"sent":499' in run(*words, env=prefix.environment(prefix.path)).stdout
