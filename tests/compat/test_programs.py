# SPDX-License-Identifier: BSD-3-Clause
"""The release's options, keys and files, with today's programs."""
import json
import os
import re
import sys

import pytest

import usage
from conftest import read_pcap
from netns import require
from programs import eal, environment, run
from usage import PROGRAMS, STORED

LAB = "--quick --rounds 1 --duration 20ms --threads 2 --replay in.pcap --out out"

# Where the release declares each program's options, and the words that these tests give it.
OPTIONS = {
    "fwd": ("fwd/command_line.cpp", r'\{"\w+", "(--[^"]+)"',
            [*usage.FWD, usage.PROMPTED, "--json --timeline"]),
    "model": ("model/main.cpp", r'option\{"(--[^"]+)"', [*usage.MODEL, "--json"]),
    # --native needs an Intel NIC, and tests/run gives it an emulated one.
    "run": ("run/main.cpp", r"(?m)^  (--[\w-]+)", [*usage.RUN, "--help --native"]),
    "lab": ("lab/tutti_lab/command_line.py", r'add\("(--[^"]+)"', [LAB, "--keep --svg --version"]),
}


@pytest.mark.parametrize("program", OPTIONS)
def test_these_tests_use_every_released_option(release, program):
    source, pattern, lines = OPTIONS[program]
    declared = ",".join(re.findall(pattern, (release / "apps" / source).read_text())).split(",")
    assert set(declared) - set(" ".join(lines).split()) == set()


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_program_gives_its_help_and_version(program):
    assert f"tutti-{program}" in run(PROGRAMS[program], "--help").stdout
    assert re.match(rf"tutti-{program} \d", run(PROGRAMS[program], "--version").stdout)


@pytest.mark.parametrize("name", usage.KEYS)
def test_the_released_command_lines_give_the_released_keys(name, tmp_path):
    released = (STORED / f"{name}.keys").read_text().splitlines()
    assert set(released) - set(usage.KEYS[name](tmp_path)) == set()


@pytest.mark.parametrize("line", usage.RUN)
def test_tutti_run_starts_a_program_with_the_released_options(line, tmp_path):
    require("dpdk-testpmd")
    done = run(PROGRAMS["run"], *line.split(), "--", "dpdk-testpmd", *eal(2), "--vdev", "net_ring0",
               "--", "--total-num-mbufs=8192", input="\n", env=environment(tmp_path))
    assert "Forward statistics for port 0" in done.stdout


def test_the_prompt_takes_the_released_options(fwd):
    done = fwd.run(*usage.PROMPTED.split(), input="quit\n")
    assert done.returncode == 0, done.stderr


def test_a_released_route_file_routes_as_it_did(tmp_path):
    assert read_pcap(usage.routed(tmp_path)) == read_pcap(STORED / "routed.pcap")


def test_a_capture_that_the_release_wrote_replays(fwd, tmp_path):
    fwd.report("--replay", STORED / "routed.pcap", "--ordered", "--write", tmp_path / "out.pcap")
    assert read_pcap(tmp_path / "out.pcap") == read_pcap(STORED / "routed.pcap") != []


def test_results_that_a_released_lab_wrote_are_drawn_and_kept(any_release, prefix, tmp_path):
    """It drives today's tutti-fwd, as any script that was written for the release would."""
    pytest.importorskip("matplotlib")
    (tmp_path / "in.pcap").symlink_to(usage.TRACE)
    launch = ("import pathlib, sys; from tutti_lab.main import main; "
              "given = sys.argv[2:], pathlib.Path(sys.argv[1]), 'its version'; "
              "sys.exit(main(*given[:main.__code__.co_argcount]))")  # 0.1 takes no version.
    run(sys.executable, "-c", launch, prefix.path / "bin", "cpu-load", "reordering", *LAB.split(),
        cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(any_release / "apps/lab")})
    results = tmp_path / "out/results.json"
    stored = json.loads(results.read_text())["experiments"]

    run(PROGRAMS["lab"], "--out", "out", "--svg", "cpu-load", cwd=tmp_path)
    assert "CPU (cores)" in (tmp_path / "out/cpu-load.svg").read_text()
    (tmp_path / "out/report.html").unlink()
    run(PROGRAMS["lab"], "elephant", "--keep", *LAB.split(), cwd=tmp_path)
    kept = json.loads(results.read_text())["experiments"]
    assert kept.pop("elephant")["status"] == "done" and kept == stored
    assert stored["cpu-load"]["title"] in (tmp_path / "out/report.html").read_text()
