# SPDX-License-Identifier: BSD-3-Clause
"""tutti-lab as its users run it. Nothing here depends on how fast the machine is."""

import csv
import hashlib
import json
import math
import os
import shutil
import signal
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from conftest import BUILD
from netns import require, write_pcap

pytest.importorskip("matplotlib")

LAB = BUILD / "apps/lab/tutti-lab"
BRIEFLY = ["--quick", "--rounds", "1", "--duration", "20ms"]
FRAME = bytes.fromhex("020000000002 020000000001 88b5").ljust(200, b"x")
LINKS = ["ip", "ethtool", "the privilege to make networks"]
NEEDS = {"energy": ["RAPL energy counters"], "testpmd": ["dpdk-testpmd"],
         "tutti-run": ["dpdk-testpmd"], "tcp": LINKS, "wire": LINKS, "ovs": LINKS,
         "peers": [str(BUILD / "bench/bench-moving")]}


def lab(*words, program=LAB, **options):
    return subprocess.run([program, *words], capture_output=True, text=True, errors="replace",
                          timeout=240, **options)


def run(out, *words, **options):
    done = lab(*words, *BRIEFLY, "--out", out, **options)
    assert done.returncode == 0, done.stderr
    return json.loads((out / "results.json").read_text())["experiments"]


def refusal(*words):
    done = lab(*words)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    (line,) = done.stderr.splitlines()
    return line


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    out = tmp_path_factory.mktemp("lab")
    return out, run(out)


def assert_ran(name, result):
    assert result["status"] == "done", (name, result["reason"])
    assert all(len(point["samples"]) == 1 and point["samples"][0]
               for point in result["points"]), name
    for view in result["views"]:
        # A stall of the machine can swallow any one step of a timeline.
        if name != "varying-load":
            assert all(line["points"] for line in view.get("lines", [])), view["title"]
        for rows in view["panels"].values() if "panels" in view else [view.get("rows", [])]:
            assert all(None not in row for row in rows), view["title"]


def test_every_experiment_that_needs_nothing_runs(everything):
    for name in everything[1].keys() - NEEDS.keys():
        assert_ran(name, everything[1][name])


@pytest.mark.parametrize("name", NEEDS)
def test_an_experiment_runs_where_the_machine_has_what_it_needs(everything, name):
    require(*NEEDS[name])
    assert_ran(name, everything[1][name])


def assert_runs_again(point, folder):
    path = os.pathsep.join([*map(str, (BUILD / "apps").iterdir()), os.environ["PATH"]])
    done = subprocess.run(point["command"], shell=True, cwd=folder, capture_output=True, text=True,
                          env={**os.environ, "PATH": path}, timeout=240)
    assert done.returncode == 0, (point["command"], done.stderr)


@pytest.mark.parametrize("name", ["published", "varying-load", "many-cores", "no-loss"])
def test_a_recorded_command_runs_again(everything, name):
    assert_runs_again(everything[1][name]["points"][0], everything[0])


def test_the_sheets_have_the_figures_and_the_samples(everything):
    def rows(file):
        with (everything[0] / file).open(encoding="utf-8", newline="") as sheet:
            return [row for row in csv.DictReader(sheet) if row["experiment"] == "elephant"]
    result = everything[1]["elephant"]
    assert [float(row["median"]) for row in rows("figures.csv")] == [
        cell["median"] for row in result["views"][0]["rows"] for cell in row[1:]]
    assert [float(row["value"]) for row in rows("samples.csv")] == [
        value for point in result["points"] for value in point["samples"][0].values()]


def test_the_help_names_every_experiment(everything):
    listed = lab("--help").stdout
    assert len(everything[1]) >= 16
    assert [name for name in everything[1] if f"\n  {name} " not in listed] == []


def test_the_page_needs_no_other_file(everything):
    page = Page(everything[0] / "report.html")
    assert "img" in page.tags and not page.tags & {"script", "link"}
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert "tutti-fwd --synth poisson" in page.text and "Kernel" in page.text


def test_simulated_figures_are_marked(everything):
    for view in everything[1]["many-cores"]["views"]:
        assert "Simulated" in view["title"]
        assert not any(line["measured"] for line in view["lines"])


def test_measured_and_simulated_peers_are_kept_apart(everything):
    require(*NEEDS["peers"])
    measured, simulated, _ = everything[1]["peers"]["views"]
    assert list(measured["panels"]) == ["RSS", "RSS++, 100 ms", "RSS++, 1 ms", "event_dsw"]
    assert "Simulated" in simulated["title"] and "Simulated" not in measured["title"]
    assert list(simulated["panels"]) == ["4 cores"]


def test_simulated_private_queues_have_the_tail_of_one_server(everything):
    shared, private = everything[1]["many-cores"]["views"][0]["lines"]
    service_us = 5.13  # The work, and what the simulator charges for a claim and a packet.
    ideal_us = service_us / (1 - 0.8 * service_us / 5) * math.log(100)
    assert private["points"][-1]["y"]["median"] == pytest.approx(ideal_us, rel=0.3)
    assert shared["points"][-1]["y"]["median"] < ideal_us / 3


def test_a_plot_is_saved_as_a_small_svg(everything):
    out = everything[0]
    assert lab("--out", out, "--svg", "cpu-load").returncode == 0
    text = "".join(ElementTree.parse(out / "cpu-load.svg").getroot().itertext())
    assert "CPU (cores)" in text and "the figures are rough" in text
    assert (out / "cpu-load.svg").stat().st_size < 30_000
    assert "they have cpu-load" in refusal("--out", out, "--svg", "../other")


def test_a_capture_is_the_traffic_and_its_name_stays_text(tmp_path):
    name = "-<script>$(touch hit) 'a\" &amp;.pcap"
    write_pcap(tmp_path / name, [FRAME] * 100)
    results = run(tmp_path / "out", "reordering", f"--replay={name}", cwd=tmp_path)
    assert all("--replay slice.pcap" in point["command"]
               for point in results["reordering"]["points"])
    page = Page(tmp_path / "out/report.html")
    assert f"the first 100 packets of {name}" in page.text and "script" not in page.tags
    assert hashlib.sha256((tmp_path / name).read_bytes()).hexdigest() in page.text
    assert "widened" in page.text and "DPDK " in page.text and "Commit" in page.text
    assert not (tmp_path / "hit").exists()
    assert_runs_again(results["reordering"]["points"][0], tmp_path / "out")
    assert "its own slice" in refusal("--replay", tmp_path / "out/slice.pcap", "--out",
                                      tmp_path / "out")
    assert "would mix results" in refusal("elephant", "--keep", "--out", tmp_path / "out")


def test_keep_adds_to_earlier_results_and_an_interrupt_leaves_them_whole(tmp_path, everything):
    shutil.copy(everything[0] / "results.json", tmp_path)
    with subprocess.Popen([LAB, "elephant", "--keep", "--duration", "60s", "--out", tmp_path],
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        assert "elephant: trial 1 of" in process.stderr.readline()
        process.send_signal(signal.SIGTERM)
        assert process.communicate(timeout=30)[1] == "tutti-lab: interrupted\n"
    assert process.returncode == 1
    assert json.loads((tmp_path / "results.json").read_text())["experiments"] == everything[1]
    assert "CPU against load" in Page(tmp_path / "report.html").text


def test_an_installed_lab_uses_the_programs_beside_it_and_reports_their_failure(tmp_path):
    installed = json.loads((BUILD / "meson-info/intro-installed.json").read_text())
    launcher = next(path for path in installed if path.endswith("lab-launcher"))
    package = next(path for path in installed if path.endswith("tutti_lab"))
    program = tmp_path / os.path.dirname(installed[launcher]).lstrip("/") / "tutti-lab"
    program.parent.mkdir(parents=True)
    shutil.copy(launcher, program)
    shutil.copytree(package, tmp_path / installed[package].lstrip("/"))
    for name in ("tutti-fwd", "tutti-model", "tutti-run"):
        program.with_name(name).write_text(
            f'#!/bin/sh\ncase "$*" in *--count*) exec {BUILD}/apps/fwd/tutti-fwd "$@"; esac\n'
            'echo "out of <luck>" >&2; exit 1\n')
        program.with_name(name).chmod(0o755)
    done = lab("elephant", *BRIEFLY, "--out", tmp_path / "out", program=program)
    assert done.returncode == 1 and "status 1: out of <luck>" in done.stderr
    assert "out of <luck>" in Page(tmp_path / "out/report.html").text


@pytest.mark.parametrize("words, says", [
    (["speed"], "'speed' is not an experiment; choose from ratios"),
    (["--rounds", "0"], "'0' is not a whole number from 1 to 99"),
    (["--duration", "5"], "'5' is not a time from 20ms to 60s, with its unit"),
    (["--fast"], "unrecognized arguments: --fast"),
    (["--replay", "missing.pcap"], "missing.pcap"),
    (["--replay", __file__], "test_lab_program.py"),
    (["--svg", "cpu-load"], "results.json' cannot be read"),
    (["--out", __file__], "is not a folder that can be written")])
def test_bad_input_gets_one_line_and_writes_nothing(tmp_path, words, says):
    assert says in refusal("--out", tmp_path / "out", *words)
    assert not (tmp_path / "out").exists()
