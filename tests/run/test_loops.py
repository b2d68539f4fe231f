# SPDX-License-Identifier: BSD-3-Clause
"""tutti-run with loops and ports of the shapes that real programs have."""
import json
from pathlib import Path

import pytest

from conftest import BUILD
from netns import TIMEOUT, require, wait_until
from programs import TRACE, ask, described, eal, environment, flags, run, started

TUTTI_RUN = BUILD / "apps/run/tutti-run"
PRELOAD = BUILD / "apps/run/libtutti-run.so"
SILENT_PORT = ["--vdev", "net_null0,no-rx=1"]
MODES = pytest.mark.parametrize("mode", [[], ["--share"], ["--by-flow"]], ids=str)

# A loop that slept at each of its turns would outlast the test.
LONG_SLEEPS = ["--poll", "fixed", "--sleep", "50ms", "--max-sleep", "60s"]


@pytest.fixture(scope="module")
def loops(tmp_path_factory):
    program = tmp_path_factory.mktemp("loops") / "loops"
    run("cc", Path(__file__).with_name("loops.c"), *flags("libdpdk"), "-o", program)
    return program


def log(folder):
    return (folder / "log").read_text()


def has_slept(folder):
    return any(poller["wakeups"] > 10 for poller in described(folder, "poller"))


@pytest.mark.parametrize("shape", ["ring", "rcu"])
def test_an_lcore_with_other_work_is_not_put_to_sleep(tmp_path, loops, shape):
    with started([TUTTI_RUN, *LONG_SLEEPS, "--", loops, *eal(2), *SILENT_PORT, "--", shape],
                 tmp_path) as program:
        assert program.wait(TIMEOUT) == 0


def test_an_lcore_does_not_sleep_on_a_busy_vhost_user_port(tmp_path, loops):
    require("dpdk-testpmd")
    (tmp_path / "guest").mkdir()
    with started([TUTTI_RUN, *LONG_SLEEPS, "--", loops, *eal(1), *SILENT_PORT, "--", "vhost"],
                 tmp_path) as switch:
        wait_until((tmp_path / "socket").exists, "the socket")
        with started(["dpdk-testpmd", *eal(2), "--vdev", "net_virtio_user0,path=../socket", "--",
                      "--forward-mode=txonly", "--total-num-mbufs=4096"], tmp_path / "guest"):
            assert switch.wait(TIMEOUT) == 0


@MODES
def test_a_vhost_port_with_no_guest_logs_nothing_at_a_wakeup(tmp_path, mode):
    require("dpdk-testpmd")
    with started([TUTTI_RUN, *mode, "--peak-rate", "100k", "--", "dpdk-testpmd", *eal(2), "--vdev",
                  "net_vhost0,iface=socket", "--", "--total-num-mbufs=4096",
                  "--disable-link-check"], tmp_path):
        wait_until(lambda: has_slept(tmp_path), "the lcore to sleep")
    assert "device not found" not in log(tmp_path)


@pytest.mark.parametrize("shape, said", [
    ("long-turns", "lcore 0 is not put to sleep, because it spends its time outside its polls"),
    ("no-polls", "poll no RX queue, and so never sleep: 0\n")])
def test_a_loop_that_cannot_sleep_is_named_once(tmp_path, loops, shape, said):
    with started([TUTTI_RUN, "--", loops, *eal(1), *SILENT_PORT, "--", shape], tmp_path):
        wait_until(lambda: said in log(tmp_path), "the notice")
    assert log(tmp_path).count("tutti:") == 1


@pytest.mark.unsanitized
@pytest.mark.parametrize("mode", [[], ["--share"]], ids=str)
def test_a_secondary_process_sleeps_and_does_not_share(tmp_path, loops, mode):
    mock = tmp_path / "secondary.so"
    run("cc", "-shared", "-fPIC", "-D_GNU_SOURCE=", Path(__file__).with_name("as_secondary.c"),
        *flags("libdpdk"), "-o", mock)
    env = {**environment(tmp_path), "LD_PRELOAD": f"{PRELOAD} {mock}"}
    with started([TUTTI_RUN, *mode, "--", loops, *eal(1), *SILENT_PORT, "--", "secondary"],
                 tmp_path, env):
        wait_until(lambda: has_slept(tmp_path), "the lcore to sleep")
    assert ("cannot share" in log(tmp_path)) == bool(mode)


@MODES
def test_sleeps_fit_the_ring_that_was_set_up_where_the_pmd_does_not_say(tmp_path, mode):
    require("dpdk-testpmd")
    with started([TUTTI_RUN, *mode, "--target", "5ms", "--max-sleep", "10ms", "--peak-rate", "100k",
                  "--", "dpdk-testpmd", *eal(2), "--vdev", "net_ring0", "--", "--rxd=128",
                  "--total-num-mbufs=4096"], tmp_path):
        wait_until(lambda: has_slept(tmp_path), "the lcore to sleep")
        beat = max(poller["beat_ns"] for poller in described(tmp_path, "poller")) / 1e9
    assert beat * 100e3 < 128


def forwarded(folder, mode, nic, *shape):
    """What the clock NIC saw of a stock forwarder. Its rings have room for every packet."""
    env = {**environment(folder), "LD_PRELOAD": f"{PRELOAD} {BUILD}/apps/lab/libtutti-clock-nic.so",
           "TUTTI_NIC": f"rate=100k duration=35ms quick-start=yes out={folder}/nic.json {nic}"}
    run(TUTTI_RUN, *mode, "--", BUILD / "apps/lab/stock-fwd", *eal(2), "--no-shconf", "--vdev",
        "net_null0", "--", "--ring", 4096, *shape, env=env)
    return json.loads((folder / "nic.json").read_text())


@pytest.mark.unsanitized
@pytest.mark.parametrize("mode", [["--share"], ["--by-flow"]], ids=str)
@pytest.mark.parametrize("nic, shape", [
    ("flows=1", "--pools each --hold 1500"),
    ("flows=64", "--pools private"),
    ("flows=64 queues=1", "--pools private --hold 1500"),
    ("flows=64 interrupts=yes", "--interrupts"),
    ("flows=64 queues=1 interrupts=yes", "--interrupts")])
def test_a_program_keeps_its_pools_and_interrupts(tmp_path, mode, nic, shape):
    seen = forwarded(tmp_path, mode, nic, *shape.split())
    assert seen["sent"] == seen["offered"] > 3000
    assert (seen["strays"], seen["overlaps"]) == (0, 0)


def test_what_a_full_shard_drops_is_missed_and_warned_of(tmp_path):
    require("dpdk-testpmd")
    port = ["--vdev", f"net_pcap0,rx_pcap={TRACE},infinite_rx=1"]
    words = [TUTTI_RUN, "--by-flow", "--", "dpdk-testpmd", *eal(2), *port, "--log-level", "warning",
             "--", "-i", "--rxq=2", "--txq=2", "--no-flush-rx", "--total-num-mbufs=32768",
             "--forward-mode=rxonly"]
    with started(words, tmp_path) as testpmd:
        testpmd.stdin.write("port 0 rxq 1 stop\nstart\n")
        wait_until(lambda: "warning: port 0 drops packets" in log(tmp_path), "the warning")
        assert ask(tmp_path, "/ethdev/stats,0")["imissed"] > 0
        assert ask(tmp_path, "/ethdev/xstats,0")["rx_missed_errors"] > 0
        assert described(tmp_path, "rx")[0]["ring_full"] > 0
