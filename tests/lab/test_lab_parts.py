# SPDX-License-Identifier: BSD-3-Clause
"""The lab's arithmetic and its plans, with nothing measured."""

import math
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

pytest.importorskip("matplotlib")
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "apps/lab"))

from tutti_lab import campaign, forwarder, machine, plots, report, runner  # noqa: E402
from tutti_lab import switches, theory  # noqa: E402
from tutti_lab.errors import Failed, Skipped  # noqa: E402
from tutti_lab.experiments import EXPERIMENTS, throughput  # noqa: E402
from tutti_lab.figures import Point, at_equal, median_interval, ratio  # noqa: E402
from tutti_lab.lab import Lab, Settings  # noqa: E402
from tutti_lab.views import Goal, Line, Plot  # noqa: E402


def measured(*rates, timed=True):
    return Point("", dict, 1, timed, [{"mpps": rate} for rate in rates])


def settings(quick=False, capture=None):
    return Settings("tutti-fwd", "tutti-model", "tutti-run", Path("scratch"), quick,
                    0.04 if quick else 0.25,
                    2 if quick else 3, 2, capture)


def test_a_figure_is_the_median_with_its_spread():
    assert measured(3, 100, 1)["mpps"]() == (3, 1, 100, None)
    assert measured(3)["p99"]() is None


def test_a_ratio_is_taken_within_each_round_against_the_best_peer():
    slow, best = measured(1, 1, 50), measured(2, 10, 4)
    assert ratio("mpps", measured(4, 10, 2), [slow, best])() == (1, 0.5, 2, None)


@pytest.mark.parametrize("count, ranks", [(5, None), (6, (1, 6)), (8, (1, 8)), (9, (2, 8)),
                                          (20, (6, 15)), (30, (10, 21))])
def test_the_interval_has_the_ranks_of_the_sign_test(count, ranks):
    assert median_interval(range(count, 0, -1)) == ranks


@pytest.mark.parametrize("values, at_most, verdict", [
    ([0.9] * 6, False, "met"), ([0.89] * 6, False, "MISSED"), ([0.9] * 6, True, "met"),
    ([0.91] * 6, True, "MISSED"), ([2] * 5, False, "undecided"), ([2] * 8 + [0], False, "met"),
    ([2] * 7 + [0, 0], False, "undecided")])
def test_a_goal_is_met_only_if_its_interval_is(values, at_most, verdict):
    assert Goal(measured(*values)["mpps"], 0.9, at_most).resolve().startswith(verdict)


def test_a_peer_is_read_at_our_latency_and_never_beyond_its_points():
    def run(latency, cpu):
        return Point("", dict, 1, True, [{"typical": latency, "cpu": cpu}])
    curve = [run(100, 0.1), run(25, 0.4)]
    assert at_equal("typical", "cpu", run(50, 0.1), curve)().median == pytest.approx(0.5)
    assert at_equal("typical", "cpu", run(200, 0.1), curve)() is None


def test_a_goal_with_no_figure_is_not_met():
    assert Goal(lambda: None, 0.9).resolve().startswith("not measured")


def test_contenders_take_turns_and_simulations_run_once():
    a, b, simulated = measured(1), measured(2), measured(3, timed=False)
    assert runner.schedule([a, simulated, b], 3) == [simulated, a, b, b, a, a, b]


def test_time_left_follows_the_pace_so_far():
    now, point = [0], measured()
    progress = runner.Progress([point] * 100, lambda: now[0])
    assert progress.text("x") == "x: trial 1 of 100, 1:40 left"
    for _ in range(49):
        now[0] += 2
        progress.passed(point)
    assert progress.text("x") == "x: trial 50 of 100, 1:41 left"


def test_a_trial_that_the_hypervisor_disturbed_is_run_again(monkeypatch):
    steal, rates = iter([0, 5, 5, 5, 5, 5]), iter([1, 2, 3, 4])
    monkeypatch.setattr(machine, "stolen_seconds", lambda: next(steal))
    lab = Lab(settings())
    point = lab.add("trial", lambda: {"mpps": next(rates)}, 1)
    runner.measure("x", lab, runner.Progress([point]))
    assert [sample["mpps"] for sample in point.samples] == [2, 3, 4]
    assert any("hypervisor" in note for note in lab.notes)


def test_a_busy_machine_is_noted(monkeypatch):
    foreign = iter([0, 1000])
    monkeypatch.setattr(machine, "foreign_seconds", lambda: next(foreign))
    lab = Lab(settings())
    runner.measure("x", lab, runner.Progress([lab.add("trial", dict, 1)]))
    assert any("do not trust" in note for note in lab.notes)


@pytest.mark.parametrize("limit, found", [(70, 68.75), (1, 0), (200, 96.875)])
def test_the_rate_with_no_loss_is_one_that_passed(limit, found):
    assert throughput.highest_passing(lambda rate: rate <= limit, 100, 5) == found


def test_a_report_that_loses_packets_uncounted_fails_the_experiment():
    with pytest.raises(Failed, match="offered 10 packets, but accounts for 9"):
        forwarder.sample_of({"offered": 10, "forwarded": 8, "dropped": {"ring_full": 1}})


def test_ideal_queues_agree_with_closed_forms():
    def mean(values):
        return sum(values) / len(values)
    single = theory.ideal_latencies(theory.EXPONENTIAL, 0.5, 1, 100_000)
    assert single[99_000] == pytest.approx(5 / 0.5 * math.log(100), rel=0.05)
    assert mean(theory.ideal_latencies(theory.EXPONENTIAL, 0.5, 2, 100_000)) == pytest.approx(
        5 / (1 - 0.5**2), rel=0.03)
    second_moment = 0.98 * 1 + 0.02 * 100**2
    assert mean(theory.ideal_latencies(theory.BIMODAL, 0.5, 1, 200_000)) == pytest.approx(
        2.98 + 0.5 / 2.98 * second_moment / (2 * 0.5), rel=0.1)


def test_the_floor_pays_for_one_wake_up_a_vacation_and_never_passes_a_core():
    assert theory.cpu_floor(0.1, 10, 50) == pytest.approx(0.1 + 0.9 * 0.1)
    assert theory.cpu_floor(0.1, 10, 1) == pytest.approx(1)


def test_energy_counts_each_package_once_and_survives_a_wrap(tmp_path):
    with pytest.raises(Skipped, match="no RAPL"):
        machine.EnergyMeter(tmp_path)
    zones = {"intel-rapl:0": "package-0", "intel-rapl:0:0": "core", "intel-rapl:1": "package-1"}
    for zone, name in zones.items():
        (tmp_path / zone).mkdir()
        for file, text in [("name", name), ("energy_uj", 9e6), ("max_energy_range_uj", 10e6)]:
            (tmp_path / zone / file).write_text(text if file == "name" else f"{text:.0f}\n")
    meter = machine.EnergyMeter(tmp_path)
    for zone in zones:
        (tmp_path / zone / "energy_uj").write_text("2000000\n")
    assert meter.joules() == 6


@pytest.fixture
def equipped(monkeypatch):
    monkeypatch.setattr(switches, "l2fwd", lambda settings: ["l2fwd"])  # It would be compiled.
    monkeypatch.setattr(machine.EnergyMeter, "__init__", lambda self: None)


@pytest.mark.parametrize("capture", [None, Path("scratch/slice.pcap")])
def test_every_full_experiment_can_be_laid_out_with_plots_that_have_axes(capture, equipped):
    plans = [campaign.Plan(name, settings(capture=capture)) for name in EXPERIMENTS]
    assert [(plan.name, plan.obstacle) for plan in plans
            if not plan.lab.points and not isinstance(plan.obstacle, Skipped)] == []
    drawn = [view for plan in plans for view in plan.views if isinstance(view, Plot)]
    assert len({plot.name for plot in drawn}) == len(drawn)
    assert all(plot.x and plot.y and plot.lines for plot in drawn)


def test_a_quick_run_plans_about_a_minute(equipped):
    plans = [campaign.Plan(name, settings(quick=True)) for name in EXPERIMENTS]
    assert sum(trial.seconds for plan in plans
               for trial in runner.schedule(list(plan.lab.points.values()), 2)) < 75


def test_tcp_is_skipped_with_its_reason_without_the_privilege(tmp_path, monkeypatch):
    for name in ("unshare", "nsenter", "ip", "ethtool"):
        (tmp_path / name).write_text("#!/bin/sh\nexit 1\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    result = campaign.Plan("tcp", settings()).carry_out(runner.Progress([]), "")
    assert result["status"] == "skipped" and "needs root" in result["reason"]
    assert "needs root" in report.section_html("tcp", result)


@pytest.mark.parametrize("points", [[], [(1, 0), (2, 0)], [(1, 5)], [(1, 5), (1000, lambda: None)]])
def test_a_plot_copes_with_zeros_and_missing_figures(points):
    plot = Plot("p", "a <b> & $c$", "x (s)", "y (m)", [Line("line", points)], "xy")
    texts = "".join(ElementTree.fromstring(plots.svg(plot.resolve())).itertext())
    assert "a <b> & $c$" in texts and "x (s)" in texts and "y (m)" in texts
