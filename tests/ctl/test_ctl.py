# SPDX-License-Identifier: BSD-3-Clause
"""tutti-ctl, against running programs."""
import contextlib
import json
import re
import signal
import socket
import sys
import urllib.request

import pytest
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.parser import text_string_to_metric_families

from conftest import BUILD, ROOT
from netns import TIMEOUT, require, wait_until
from programs import ask, described, eal, run, started

sys.path.insert(0, str(ROOT / "apps/ctl"))
from tutti_ctl import metrics, program, show  # noqa: E402

CTL = BUILD / "apps/ctl/tutti-ctl"
TRAFFIC = ["--synth", "poisson", "--rate", "20k", "--threads", "2"]


def refusal(*words):
    done = run(CTL, *words, check=False)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
    return done.stderr


def parsed(text):
    return {sample.name: sample for family in text_string_to_metric_families(text)
            for sample in family.samples}


def metrics_of(process):
    return parsed(run(CTL, "--pid", process.pid, "metrics", check=False).stdout)


@pytest.fixture
def start(fwd, tmp_path):
    """A tutti-fwd with no EAL option."""
    with contextlib.ExitStack() as stack:
        def start_one(*words):
            process = stack.enter_context(started(fwd.command(*TRAFFIC, *words), tmp_path))
            wait_until(lambda: "tutti_rx_packets_total" in metrics_of(process), "its telemetry")
            return process
        yield start_one


def test_shows_and_retargets_a_forwarder(start, tmp_path):
    process = start("--json", tmp_path / "report")
    shown = run(CTL, "--pid", process.pid, "show").stdout
    assert re.search(r"adaptive +2 +50 us", shown) and "RX queue" in shown and "CPU: " in shown
    run(CTL, "--pid", process.pid, "set", "target-p99", "0.7ms")
    assert "700 us p99" in run(CTL, "show", "--pid", process.pid).stdout
    run(CTL, "--pid", process.pid, "set", "target", "500us")
    wait_until(lambda: metrics_of(process)["tutti_poller_beat_seconds"].value > 300e-6, "the beat")
    now = metrics_of(process)
    assert now["tutti_poller_target_seconds"].value == 500e-6
    assert now["tutti_link_up"].value == 1 and now["tutti_cpu_seconds_total"].value > 0
    assert "tutti_poller_packets_total" in now and "helped pps" in shown
    assert all(name.startswith("tutti_") for name in now)


@pytest.mark.unsanitized
def test_shards_are_shown_and_promtool_accepts_the_metrics(start):
    process = start("--by-flow", "pinned")
    assert re.search(r"^1 +pinned", run(CTL, "--pid", process.pid, "show").stdout, re.MULTILINE)
    text = run(CTL, "--pid", process.pid, "metrics").stdout
    assert "tutti_shard_packets_total" in parsed(text)
    promtool = str(BUILD / "daemons/usr/bin/promtool")
    require(promtool)
    run(promtool, "check", "metrics", input=text)


def test_copies_run_side_by_side_and_leave_nothing_even_with_a_stalled_client(start, tmp_path):
    first, second = start("--json", tmp_path / "report"), start()
    assert f"{first.pid}" in (line := refusal("show")) and "--pid" in line
    with contextlib.ExitStack() as stack:
        for path in (tmp_path / "dpdk").glob("*/dpdk_telemetry.v2"):
            stalled = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
            stalled.connect(str(path))
            stalled.setblocking(False)
            with contextlib.suppress(BlockingIOError):
                for _ in range(10_000):
                    stalled.send(b"/tutti/poller/stats,0")
        before = metrics_of(first)["tutti_rx_packets_total"].value
        wait_until(lambda: metrics_of(first)["tutti_rx_packets_total"].value > before, "packets")
        for process in (first, second):
            process.send_signal(signal.SIGTERM)
            assert process.wait(TIMEOUT) == 0
    assert json.loads((tmp_path / "report").read_text())["forwarded"] > 0
    assert list((tmp_path / "dpdk").iterdir()) == []


def test_a_forwarder_runs_where_it_can_make_no_socket(fwd):
    report = fwd.report(*TRAFFIC, "--count", "10", env={"RUNTIME_DIRECTORY": "/proc"})
    assert report["offered"] == 10


def test_serves_metrics_on_loopback(start, tmp_path):
    process = start()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert str(port) in refusal("--pid", process.pid, "metrics", "--listen", port)

    def scraped():
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with contextlib.suppress(OSError), direct.open(f"http://127.0.0.1:{port}/metrics") as page:
            return parsed(page.read().decode())["tutti_up"].value == 1
    (tmp_path / "server").mkdir()
    with started([CTL, "--pid", process.pid, "metrics", "--listen", port], tmp_path / "server"):
        wait_until(scraped, "a scrape")


def test_retargets_an_unmodified_program_but_not_for_whoever_has_only_the_socket(tmp_path):
    require("dpdk-testpmd")
    words = [BUILD / "apps/run/tutti-run", "--", "dpdk-testpmd", *eal(2), "--vdev", "net_ring0",
             "--", "-i", "--total-num-mbufs=8192"]

    def targets():
        return {poller["target_ns"] for poller in described(tmp_path, "poller")}
    with started(words, tmp_path) as testpmd:
        testpmd.stdin.write("start\n")
        wait_until(lambda: targets() == {50_000}, "a poller")
        assert "own user" in ask(tmp_path, "/tutti/target,1234,900000,mean")["error"]
        assert targets() == {50_000}
        run(CTL, "--pid", testpmd.pid, "set", "target", "300us")
        assert targets() == {300_000}
        assert metrics_of(testpmd)["tutti_port_up"].value == 1
        testpmd.stdin.write("stop\nport stop all\nport config all rxq 2\nport config all txq 2\n"
                            "port start all\nstart\n")
        wait_until(lambda: (tmp_path / "log").read_text().count("testpmd> ") > 7, "the restart")
        wait_until(lambda: targets() == {300_000}, "the new poller to have the target too")


def test_a_policy_with_no_target_is_refused(start):
    assert "adaptive" in refusal("--pid", start("--poll", "fixed").pid, "set", "target", "1ms")


@pytest.mark.parametrize("words", [
    "", "frobnicate", "set target 0us", "set target 50", "set target -1us", "set target 61s",
    "set speed 1us", "metrics --listen 70000", "--pid x show", "--pid 4194305 show",
    "--pid -1 show", "--pid 1 show"])
def test_bad_usage_is_one_line(words):
    refusal(*words.split())


def test_names_that_users_chose_stay_text():
    name = 'a"} 1\nfake_metric{b="\\\x1b[2J'
    state = {kind: {} for kind in [*program.KINDS, "port"]}
    state["tx"] = {0: {"name": name, "sent": 7, "rejected": 0, "discarded": 0}}

    class Fixed:
        def collect(self):
            return metrics.families(state)
    registry = CollectorRegistry()
    registry.register(Fixed())
    found = parsed(generate_latest(registry).decode())
    assert set(found) == {"tutti_tx_packets_total", "tutti_tx_dropped_packets_total"}
    assert found["tutti_tx_packets_total"].labels["queue"] == name
    assert "\x1b" not in show.text(state, state, 1)
