# SPDX-License-Identifier: BSD-3-Clause
"""Bad usage is status 2 and one line, with the value, the rule and the remedy."""

import json

import pytest

SYNTH = "--synth constant --rate 1k --count 1"
NULL = "--vdev net_null0 --"


@pytest.mark.parametrize("arguments, value, remedy", [
    ("--replay absent.pcap", "absent.pcap", ";"),
    ("", "no source", "--replay"),
    (f"{SYNTH} --frobnicate", "--frobnicate", "--help"),
    (f"{SYNTH} --no-huge", "--no-huge", "EAL"),
    (f"{SYNTH} --target 50", "'50'", "50us"),
    (f"{SYNTH} --target 0us", "'0us'", "50us"),
    (f"{SYNTH} --target -5us", "'-5us'", "50us"),
    (f"{SYNTH} --duration 1e400s", "1e400s", "try"),
    (f"{SYNTH} --threads 0", "'0'", "try 1"),
    (f"{SYNTH} --threads 1.5", "'1.5'", "whole number"),
    (f"{SYNTH} --threads", "--threads", "--help"),
    (f"{SYNTH} --ring 1000", "1000", "try 1024"),
    (f"{SYNTH} --ring 0", "'0'", "try 4096"),
    (f"{SYNTH} --share single --threads 2", "--threads 2", "--share corec"),
    (f"{SYNTH} --poll nap", "'nap'", "adaptive"),
    (f"{SYNTH} --work bimodal:1us,2us", "bimodal:1us,2us", "try"),
    (f"{SYNTH} --loop 2", "--loop", "--replay"),
    (f"{SYNTH} --json no/such/folder", "no/such/folder", "folder"),
    (f"{SYNTH} --json - --write -", "--json", "another name"),
    (f"{SYNTH} --target 0", "'0'", "50us"),
    (f"{SYNTH} --target 100s", "'100s'", "60s"),
    (f"{SYNTH} --ordered=false", "ordered", "--help"),
    (f"{SYNTH} --forward-mode=txonly", "txonly", "--synth"),
    ("--replay a.pcap --replay b.pcap", "b.pcap", "mergecap"),
    ("--vdev net_pcap0,rx_pcap=absent.pcap -- --rx ethdev:0", "absent.pcap", "correct"),
    (f"--vdev net_pcap0,tx_pcap=no/such/folder {NULL}", "no/such/folder", "correct"),
    ("--vdev net_pcap0,tx_pcap=in.pcap -- --replay in.pcap", "tx_pcap", "another name"),
    (f"--vdev net_null1 {NULL} --share rss --poll metronome --threads 2", "rss", "--share corec"),
    (f"{SYNTH} --heavy 2", "heavy flows", "Poisson"),
    (f"{SYNTH} --dwell 1ms", "--dwell", "--heavy"),
    ("--synth poisson --rate 1k --heavy 65", "'65'", "64"),
    ("--synth poisson --rate 1k --heavy 2 --heavy-share 60", "'60'", "0.99"),
    ("--synth poisson --rate 1k --heavy 2 --dwell 1ms", "0.001 s", "change the dwell"),
    ("--synth poisson", "poisson", "--rate"),
    ("--synth poisson --rate nan", "'nan'", "100k"),
    ("--rx ethdev:7", "'7'", "--vdev"),
    ("--rx eth0", "'eth0'", "af_packet:"),
    (f"{NULL} --ring 100000", "100000", "try 1024"),
    (f"{NULL} --rx ethdev:0 --rx ethdev:net_null0", "twice", "once"),
    ("--bogus-eal-option -- --rx ethdev:0", "--bogus-eal-option", "--log-level"),
    ("--vdev net_nothing0 -- --rx ethdev:0", "net_nothing0", "--log-level"),
])
def test_refusal(fwd, tmp_path, arguments, value, remedy):
    line = fwd.refusal(*arguments.split(), cwd=tmp_path)
    assert value in line and remedy in line


def test_a_refusal_leaves_existing_outputs_alone(fwd, tmp_path):
    report = tmp_path / "report.json"
    report.write_text("precious")
    fwd.refusal(*SYNTH.split(), "--json", report, "--write", tmp_path / "no/such/folder")
    fwd.refusal(*SYNTH.split(), "--write", report, "--ring", "1000")
    assert report.read_text() == "precious"


def test_an_option_with_no_effect_is_named_and_left_out_of_the_report(fwd):
    done = fwd.run(*SYNTH.split(), "--poll", "fixed", "--target", "10us", "--json", "-")
    assert done.returncode == 0 and "--target has no effect with --poll fixed" in done.stderr
    config = json.loads(done.stdout)["config"]
    assert not {"target", "vacation", "loop"} & config.keys()
    assert [config[key] for key in ("sleep", "rate", "flows", "rxq")] == ["50us", 1000, 1024, 1]


def test_text_with_a_newline_stays_on_one_line(fwd):
    assert "a\\x0ab" in fwd.refusal(*SYNTH.split(), "--poll", "a\nb")
