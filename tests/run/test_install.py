# SPDX-License-Identifier: BSD-3-Clause
"""What `meson install` gives, as its users take it."""
import json
import re

import pytest

from conftest import ROOT, read_pcap
from installed import LIBRARIES
from netns import TIMEOUT, require, wait_until
from programs import TRACE, ask, assert_counts, described, eal, environment, run, started

pytestmark = pytest.mark.unsanitized  # A sanitized library cannot be used with pkg-config alone.

COUNT = ROOT / "apps/examples/count.c"


def test_a_c_program_needs_only_pkg_config(prefix, tmp_path):
    count = tmp_path / "count"
    run("cc", "-Wall", "-Werror", COUNT, *prefix.flags("tutti"), "-o", count)
    assert_counts(run(count, *eal(2), "--", TRACE, env=prefix.environment(tmp_path)).stdout)


def test_a_cpp_program_needs_only_pkg_config_and_shows_in_telemetry(prefix, tmp_path):
    run("c++", "-std=c++20", "-Wall", "-Werror", "-Wno-volatile",  # DPDK's spinlocks have that.
        ROOT / "tests/run/consumer/ordered.cpp", *prefix.flags("tutti"),
        "-o", tmp_path / "ordered")
    words = [tmp_path / "ordered", *eal(1)]
    with started(words, tmp_path, prefix.environment(tmp_path)) as program:
        delivered = [{"window": 4096, "delivered": 1000, "window_full": 0, "no_buffer": 0}]
        wait_until(lambda: described(tmp_path, "sequencer") == delivered, "the packets")
        rx, = described(tmp_path, "rx")
        assert (rx["received"], rx["dropped"], rx["slots"]) == (1000, 0, 4096)
        poller, = described(tmp_path, "poller")
        assert {"load_permille", "beat_ns", "wakeups", "paced_by"} < poller.keys()
        for wrong in "", ",1", ",-1", ",0x", ",99999999999":
            assert ask(tmp_path, "/tutti/rx/stats" + wrong) is None
        program.stdin.close()
        assert program.wait(TIMEOUT) == 0
    assert "received 1000" in (tmp_path / "log").read_text()


def test_a_cmake_project_finds_the_package_and_receives(prefix, tmp_path):
    env = {**prefix.environment(tmp_path), "PKG_CONFIG_PATH": str(prefix.packages)}
    run("cmake", "-S", ROOT / "tests/run/consumer", "-B", tmp_path / "build",
        f"-DCMAKE_PREFIX_PATH={prefix.path}", env=env)
    run("cmake", "--build", tmp_path / "build", env=env, timeout=300)
    assert "received 1000" in run(tmp_path / "build/ordered", *eal(1), env=env, input="").stdout


def test_the_c_header_is_strict_c99(prefix):
    run("cc", "-std=c99", "-pedantic", "-Wall", "-Werror", "-fsyntax-only", "-x", "c", "-",
        f"-I{prefix.path}/include", input="#include <tutti/tutti.h>\n")


@pytest.mark.parametrize("name", LIBRARIES)
def test_a_library_is_versioned_and_exports_only_the_api(prefix, name):
    library = prefix.lib / f"lib{name}.so"
    dynamic = run("readelf", "-d", library).stdout
    assert re.search(rf"soname: \[lib{name}\.so\.\d", dynamic)
    assert not re.search("fmt|gtest|crypto" + ("" if name == "tutti" else r"|library: \[libtutti"),
                         dynamic)

    headers = "".join(path.read_text() for path in (prefix.path / "include/tutti").rglob("*.h*"))
    public = set(re.findall(r"class TUTTI_API (\w+)|TUTTI_API [^(;{]*?(\w+)\(", headers))
    public = {name for pair in public for name in pair} | set(
        re.findall(r"TUTTI_API (\w+)& operator", headers))
    symbols = run("nm", "-DCj", "--defined-only", library).stdout.splitlines()
    assert len(symbols) > 10
    for symbol in symbols:
        owner = re.match(r"(?:[a-z ]+ for )?(?:tutti::)?(\w+)", symbol)[1]
        assert owner in public | {"TUTTI_0"} and "::state::" not in symbol, symbol


def test_nothing_installed_looks_for_a_library_in_the_checkout(prefix):
    for file in [*(prefix.path / "bin").iterdir(), *prefix.lib.rglob("*.so*")]:
        dynamic = run("readelf", "-d", file, check=False).stdout
        assert str(ROOT) not in dynamic and "$ORIGIN/.." not in dynamic, file


def test_the_programs_run(prefix, tmp_path):
    require("dpdk-testpmd")
    report = run(prefix.path / "bin/tutti-fwd", "--replay", TRACE, "--rate", "max", "--json", "-")
    assert json.loads(report.stdout)["forwarded"] == len(read_pcap(TRACE))
    shared = run(prefix.path / "bin/tutti-run", "--share", "--", "dpdk-testpmd", "--version",
                 check=False, env=environment(tmp_path))
    assert "help with each other's queues" in shared.stderr
