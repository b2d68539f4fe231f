# SPDX-License-Identifier: BSD-3-Clause
"""Programs that have DPDK linked in: under tutti-run, linked again with it, and linked to Tutti."""
import os
import signal

import pytest

from conftest import ROOT
from netns import TIMEOUT, require, wait_until, write_pcap
from programs import (TRACE, assert_counts, described, eal, environment, example, flags, run,
                      started, udp_to_port_0)

pytestmark = pytest.mark.unsanitized  # A sanitized library cannot be used with pkg-config alone.

COUNT = ROOT / "apps/examples/count.c"
CONSUMER = ROOT / "tests/run/consumer"
ARGUMENTS = {"l2fwd": ["-p", "1", "-T", "0"],
             "l3fwd": ["-p", "1", "-P", "--config", "(0,0,0),(0,1,1)", "--parse-ptype"]}


def static_dpdk():
    return flags("--static", "libdpdk")


def loads(program):
    return run("readelf", "-d", program).stdout


def pollers(folder):
    return [poller["threads"] for poller in described(folder, "poller") if poller["wakeups"] > 10]


def assert_sleeps_and_forwards(network, folder, words, expected):
    write_pcap(folder / "some.pcap", [udp_to_port_0()] * 100)
    host = network.namespace()
    with started(host.command(*words), folder) as process:
        wait_until(lambda: pollers(folder) == expected, "the lcores to sleep")
        host.run("tcpreplay", "--pps", "2000", "-i", "wire", folder / "some.pcap")
        wait_until(lambda: host.received("wire") == 100, "every frame to come back")
        process.send_signal(signal.SIGTERM)
        assert process.wait(TIMEOUT) == 0


@pytest.mark.parametrize("name, lcores", [("l2fwd", 1), ("l3fwd", 2)])
def test_an_example_sleeps_as_it_is_and_shares_once_it_is_linked_again(
        tmp_path, prefix, network, name, lcores):
    require("tcpreplay", "/dev/net/tun")
    example(name, tmp_path)
    objects, program = list(tmp_path.glob("*.o")), tmp_path / "static"
    words = ["--", program, *eal(2), "--vdev", "net_tap0,iface=wire", "--", *ARGUMENTS[name]]
    tutti_run = prefix.path / "bin/tutti-run"

    run("cc", *objects, *static_dpdk(), "-o", program)
    assert "librte" not in loads(program)
    assert_sleeps_and_forwards(network, tmp_path, [tutti_run, *words], [1] * lcores)

    hidden = [word for word in static_dpdk() if "export-dynamic" not in word]
    run("cc", "-s", *objects, *prefix.flags("tutti-run"), *hidden, "-o", program)
    assert "librte" not in loads(program) and "libtutti" not in loads(program)
    assert_sleeps_and_forwards(network, tmp_path, [tutti_run, "--share", *words], [lcores])
    assert_sleeps_and_forwards(network, tmp_path, [tutti_run, "--by-flow", *words], [1] * lcores)


def test_ports_may_come_and_go(tmp_path, prefix):
    run("cc", "-D_GNU_SOURCE=", ROOT / "tests/run/hotplug.c", *static_dpdk(), "-o", tmp_path / "it")
    done = run(prefix.path / "bin/tutti-run", "--peak-rate", "1M", "--", tmp_path / "it", *eal(1),
               env=environment(tmp_path))
    assert "tutti: warning" not in done.stdout + done.stderr


def test_a_c_program_links_statically_with_what_pkg_config_names(prefix, tmp_path):
    count = tmp_path / "count"
    run("cc", COUNT, *prefix.flags("--static", "tutti"), "-o", count)
    assert "librte" not in loads(count) and "libtutti" not in loads(count)
    assert_counts(run(count, *eal(2), "--", TRACE, env=environment(tmp_path)).stdout)


@pytest.mark.parametrize("tool", ["pkg-config", "cmake"])
def test_a_cpp_program_links_statically(prefix, tmp_path, tool):
    program = tmp_path / "ordered-static"
    if tool == "cmake":
        env = {**os.environ, "PKG_CONFIG_PATH": str(prefix.packages)}
        run("cmake", "-S", CONSUMER, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix.path}", env=env)
        run("cmake", "--build", tmp_path, "--target", program.name, env=env, timeout=300)
    else:
        run("c++", "-std=c++20", "-w", CONSUMER / "ordered.cpp", *prefix.flags("--static", "tutti"),
            "-o", program)
    assert "librte" not in loads(program) and "libtutti" not in loads(program)
    assert "received 1000" in run(program, *eal(1), env=environment(tmp_path), input="").stdout


def test_a_static_dpdk_with_the_shared_tutti_is_told_so(prefix, tmp_path):
    count = tmp_path / "count"
    run("cc", COUNT, *static_dpdk(), *prefix.flags("tutti"), "-o", count)
    done = run(count, *eal(1), check=False, env=prefix.environment(tmp_path))
    assert (done.returncode, done.stderr.count("\n")) == (127, 1), done.stderr
    assert "pkg-config --static --libs tutti" in done.stderr
