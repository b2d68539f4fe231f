# SPDX-License-Identifier: BSD-3-Clause
"""tutti-run with DPDK's own programs, and with programs that it must refuse."""
import os
import shutil
import signal

import pytest

from conftest import BUILD, ROOT, read_pcap
from netns import TIMEOUT, require, wait_until, write_pcap
from programs import (TRACE, ask, described, eal, environment, example, flags, run, started,
                      udp_to_port_0)

TUTTI_RUN = BUILD / "apps/run/tutti-run"


def forwarder(options, ports, *arguments):
    require("dpdk-testpmd")
    return [TUTTI_RUN, *options, "--", "dpdk-testpmd", *eal(3), *ports, "--", "-i",
            "--no-flush-rx", "--total-num-mbufs=8192", *arguments]


def sent(folder):
    return (ask(folder, "/ethdev/stats,0") or {}).get("opackets")


def sleeping(folder):
    """How many threads each poller that has slept has."""
    return [poller["threads"] for poller in described(folder, "poller") if poller["wakeups"] > 10]


def test_testpmd_shares_a_port_with_one_queue_and_restarts_it(tmp_path):
    frames = read_pcap(TRACE)
    port = ["--vdev", f"net_pcap0,rx_pcap={TRACE},tx_pcap=out.pcap"]
    words = forwarder(["--share"], port, "--rxq=2", "--txq=2", "--nb-cores=2")
    with started(words, tmp_path) as testpmd:
        testpmd.stdin.write("start\n")
        wait_until(lambda: sent(tmp_path) == len(frames), "every frame")
        assert sorted(read_pcap(tmp_path / "out.pcap")) == sorted(frames)
        wait_until(lambda: sleeping(tmp_path) == [2], "both lcores to keep one beat")
        rx, = described(tmp_path, "rx")
        tx, = described(tmp_path, "tx")
        assert (rx["name"], rx["received"], rx["dropped"]) == ("ethdev:0/0", len(frames), 0)
        assert (tx["sent"], tx["discarded"]) == (len(frames), 0)

        # The port opens both its files anew.
        testpmd.stdin.write("stop\nport stop all\nport start all\nstart\n")
        wait_until(lambda: sent(tmp_path) == 2 * len(frames), "every frame again")
        assert sorted(read_pcap(tmp_path / "out.pcap")) == sorted(frames)
        wait_until(lambda: sleeping(tmp_path) == [2], "the beat again")
        testpmd.stdin.write("quit\n")
        assert testpmd.wait(TIMEOUT) == 0
    assert "flows are no longer tied to one lcore" in (tmp_path / "log").read_text()


@pytest.mark.parametrize("policy", ["adaptive", "metronome"])
def test_without_share_each_lcore_sleeps_over_its_own_queues(tmp_path, policy):
    ports = ["--vdev", "net_ring0", "--vdev", "net_ring1"]
    words = forwarder(["--poll", policy], ports, "--rxq=2", "--txq=2", "--nb-cores=2")
    with started(words, tmp_path) as testpmd:
        testpmd.stdin.write("start\n")
        wait_until(lambda: sleeping(tmp_path) == [1, 1], "a poller for each lcore")
        assert {each["policy"] for each in described(tmp_path, "poller")} == {policy}
        assert not described(tmp_path, "rx")
        testpmd.stdin.write("stop\nport stop all\nport config all rxq 1\nport config all txq 1\n"
                            "port start all\nset nbcore 1\nstart tx_first\n")
        wait_until(lambda: (sent(tmp_path) or 0) > 1000, "packets to go round")
        testpmd.stdin.write("quit\n")
        assert testpmd.wait(TIMEOUT) == 0
    assert "tutti: warning" not in (tmp_path / "log").read_text()


@pytest.mark.parametrize("options", [
    [], pytest.param(["--by-flow"], marks=pytest.mark.unsanitized)], ids=str)
def test_one_lcore_keeps_the_beat_for_the_quiet_ones(tmp_path, options):
    require("dpdk-testpmd")
    ports = ["--vdev", "net_ring0"] if not options else ["--vdev", "net_null0"]
    nic = f"{BUILD}/apps/run/libtutti-run.so {BUILD}/apps/lab/libtutti-clock-nic.so"
    env = {**environment(tmp_path), "LD_PRELOAD": nic, "TUTTI_NIC": "delay=60s"}
    words = [TUTTI_RUN, *options, "--target", "300us", "--peak-rate", "100k", "--", "dpdk-testpmd",
             *eal(5), *ports, "--", "--rxq=4", "--txq=4", "--nb-cores=4", "--total-num-mbufs=16384"]
    with started(words, tmp_path, env if options else None):
        wait_until(lambda: sorted(paces(tmp_path)) == ["blocking"] * 3 + ["target"], "one watcher")


def paces(folder):
    """Not the poller of testpmd's main lcore, which only empties the queues at the start."""
    return [poller["paced_by"] for poller in described(folder, "poller") if poller["wakeups"] > 3]


@pytest.mark.parametrize("options", [[], ["--share"]], ids=str)
def test_an_lcore_blocks_on_interrupts_that_its_program_did_not_ask_for(tmp_path, network, options):
    require("dpdk-testpmd", "tcpreplay", "/dev/net/tun")
    write_pcap(tmp_path / "one.pcap", [udp_to_port_0()])
    host = network.namespace()
    words = host.command(TUTTI_RUN, *options, "--target", "200us", "--max-sleep", "60s", "--",
                         "dpdk-testpmd", *eal(2), "--vdev", "net_tap0,iface=wire", "--",
                         "--total-num-mbufs=8192")
    with started(words, tmp_path):
        wait_until(lambda: paces(tmp_path) == ["blocking"], "the lcore to block")
        host.run("tcpreplay", "-i", "wire", tmp_path / "one.pcap")
        wait_until(lambda: host.received("wire") == 1, "the packet to come back")


@pytest.mark.unsanitized
def test_a_port_that_cannot_start_with_interrupts_starts_without(tmp_path, network):
    require("dpdk-testpmd", "/dev/net/tun")
    mock = tmp_path / "no_vectors.so"
    run("cc", "-shared", "-fPIC", "-w", "-D_GNU_SOURCE=", ROOT / "tests/run/no_vectors.c",
        *flags("libdpdk"), "-o", mock)
    env = {**environment(tmp_path), "LD_PRELOAD": f"{BUILD}/apps/run/libtutti-run.so {mock}"}
    words = network.namespace().command(
        TUTTI_RUN, "--", "dpdk-testpmd", *eal(2), "--vdev", "net_tap0,iface=wire", "--",
        "--total-num-mbufs=8192")
    with started(words, tmp_path, env):
        wait_until(lambda: sleeping(tmp_path) == [1], "the lcore to sleep")
        assert paces(tmp_path) != ["blocking"]
        assert ask(tmp_path, "/ethdev/info,0")["mtu"] == 1400
    assert "did not start with RX interrupts" in (tmp_path / "log").read_text()


def test_awake_lcores_never_sleep_and_those_that_cannot_are_named(tmp_path):
    ports = ["--vdev", "net_ring0", "--vdev", "net_ring1"]
    with started(forwarder(["--awake", "0,2-5"], ports, "--nb-cores=2"), tmp_path) as testpmd:
        testpmd.stdin.write("start\n")
        wait_until(lambda: sleeping(tmp_path) == [1], "lcore 1 to sleep")
        assert len(described(tmp_path, "poller")) == 1
    with started(forwarder([], ports[:2], "--forward-mode=txonly"), tmp_path) as testpmd:
        testpmd.stdin.write("start\n")
        wait_until(lambda: "never sleep: 1\n" in (tmp_path / "log").read_text(), "the notice")


# Each sleep would outlast the test.
ENDLESS_SLEEPS = ["--poll", "fixed", "--sleep", "60s", "--max-sleep", "60s"]


@pytest.mark.parametrize("options", [[], ["--share"]])
def test_a_generator_is_not_put_to_sleep(tmp_path, options):
    port = ["--vdev", "net_null0,no-rx=1"]
    with started(forwarder([*options, *ENDLESS_SLEEPS], port, "--forward-mode=flowgen"),
                 tmp_path) as testpmd:
        testpmd.stdin.write("start\n")
        wait_until(lambda: (sent(tmp_path) or 0) > 100_000, "packets to be sent")


@pytest.mark.parametrize("name, arguments, threads", [
    ("l2fwd", ["-p", "1", "-T", "0"], 1),
    pytest.param("l3fwd", ["-p", "1", "-P", "--config", "(0,0,0),(0,1,1)", "--parse-ptype"], 2,
                 marks=pytest.mark.unsanitized),  # It is slow to build.
])
def test_a_lone_packet_leaves_a_program_that_buffers_what_it_sends(
        tmp_path, network, name, arguments, threads):
    require("tcpreplay", "/dev/net/tun")  # l3fwd needs checksum offloads, and so a TAP port.
    program = example(name, tmp_path)
    write_pcap(tmp_path / "one.pcap", [udp_to_port_0()])
    for options, pollers in [(["--share"], [threads]), ([], [1] * threads)]:
        host = network.namespace()
        words = host.command(TUTTI_RUN, *options, "--", program, *eal(2),
                             "--vdev", "net_tap0,iface=wire", "--", *arguments)
        with started(words, tmp_path) as process:
            wait_until(lambda: sleeping(tmp_path) == pollers, "the lcores to sleep")
            host.run("tcpreplay", "-i", "wire", tmp_path / "one.pcap")
            wait_until(lambda: host.received("wire") == 1, "the packet to come back")
            process.send_signal(signal.SIGTERM)
            assert process.wait(TIMEOUT) == 0


def refusal(*words):
    done = run(TUTTI_RUN, *words, check=False)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
    return done.stderr


def built(path, source, *options):
    folder = run("pkg-config", "--variable=libdir", "libdpdk").stdout.strip()
    run("cc", "-x", "c", "-", "-o", path, f"-L{folder}", "-Wl,--no-as-needed", *options,
        input=source)
    return path


MAIN = "int main(void) { return 0; }"


def test_programs_that_preloading_cannot_reach_are_given_the_remedy(tmp_path):
    other = built(tmp_path / "librte_ethdev.so.99", "int unused;", "-shared",
                  "-Wl,-soname,librte_ethdev.so.99")
    newer = built(tmp_path / "newer", MAIN, "-x", "none", other, f"-Wl,-rpath,{tmp_path}")
    foreign = tmp_path / "foreign"
    foreign.write_bytes(newer.read_bytes()[:18] + b"\x02\x00" + newer.read_bytes()[20:])  # SPARC
    foreign.chmod(0o755)
    partial = built(tmp_path / "partial", "int rte_eth_dev_is_valid_port;" + MAIN, "-rdynamic")
    call, relink = "tutti_poll_attach()", "pkg-config --libs tutti-run"
    for program, fault, remedy in [
            (built(tmp_path / "static", MAIN, "-static"), "is statically linked", relink),
            (built(tmp_path / "plain", MAIN), "neither loads DPDK nor exports", relink),
            (partial, "does not export its", relink),
            (newer, "librte_ethdev.so.99, another DPDK ABI", call),
            (foreign, "another architecture", call)]:
        line = refusal("--", program)
        assert fault in line and remedy in line
    assert relink in refusal("--share", "--", partial)
    other.unlink()
    line = refusal("--", newer)
    assert "cannot be loaded" in line and "librte_ethdev.so.99" in line


@pytest.mark.parametrize("mode, fault", [(0o4755, "set-user-ID"), (0o2755, "set-group-ID")])
def test_a_program_that_gains_privilege_is_refused(tmp_path, mode, fault):
    require("the privilege to make set-user-ID files")
    program = built(tmp_path / "program", MAIN, "-lrte_ethdev")
    os.chown(program, 65534, 65534)
    program.chmod(mode)
    line = refusal("--", program)
    assert fault in line and "tutti_poll_attach()" in line


@pytest.mark.parametrize("content, fault", [
    (b"#!/bin/sh\n", "is a script"), (b"", "not an ELF"), (None, "cut short")])
def test_a_file_that_is_no_program_is_refused(tmp_path, content, fault):
    program = tmp_path / "program"
    program.write_bytes(TUTTI_RUN.read_bytes()[:100] if content is None else content)
    program.chmod(0o755)
    assert fault in refusal("--", program)


@pytest.mark.parametrize("words, fault", [
    ([], "no program"),
    (["--", "no such\nprogram"], "not a program on the PATH"),
    (["--", "/"], "not an executable file"),
    (["--frob", "--", "true"], "'--frob' is not an option"),
    (["--target"], "needs a value"),
    (["--s", "--", "true"], "'--s' is not an option"),
    (["--max-s=1", "--", "true"], "--max-sleep '1'"),
    (["--by", "--flow", "none", "true"], "'none' is not a flow key"),
    (["--flow-key", "outer", "--", "true"], "only with --by-flow"),
    (["--", "--share"], "'--share' is not a program"),
    (["--target", "50", "--", "true"], "unit of time"),
    (["--max-sleep", "0us", "--", "true"], "--max-sleep"),
    (["--target", "100s", "--", "true"], "at most 60s"),
    (["--poll", "lazy", "--", "true"], "adaptive, busy, fixed or metronome"),
    (["--sleep", "1ms", "--", "true"], "use --poll fixed"),
    (["--target", "1ms", "--target-p99", "1ms", "--", "true"], "give one of the two"),
])
def test_bad_usage_gets_one_line(words, fault):
    assert fault in refusal(*words)


def test_the_program_gets_its_arguments_and_environment_as_they_were(tmp_path):
    """It also reaches DPDK only through a library, and tutti-run's folder has an awkward name."""
    library = built(tmp_path / "libapp.so", "int unused;", "-shared", "-lrte_ethdev")
    program = built(tmp_path / "program", """
        #include <stdio.h>
        #include <stdlib.h>
        int main(int count, char** words) {
            const char* names[] = {"LD_PRELOAD", "TUTTI_RUN", "TUTTI_RUN_LD_PRELOAD"};
            for (int i = 1; i < count; i++) puts(words[i]);
            for (int i = 0; i < 3; i++) puts(getenv(names[i]) ?: "unset");
            return 7;
        }""", "-x", "none", library)
    folder = tmp_path / "a b:c"
    folder.mkdir()
    for file in TUTTI_RUN, TUTTI_RUN.with_name("libtutti-run.so"):
        shutil.copy(file, folder)
    words = ["--help", "$x y", "--", "", "[a,b]", "++", "--sha"]
    for preload in {}, {"LD_PRELOAD": ""}:
        done = run(folder / "tutti-run", "--share", program, *words, check=False,
                   env={**environment(tmp_path), **preload})
        assert done.returncode == 7 and "no longer tied" in done.stderr
        assert done.stdout.split("\n")[:-1] == [
            *words, preload.get("LD_PRELOAD", "unset"), "unset", "unset"]
