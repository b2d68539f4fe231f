# SPDX-License-Identifier: BSD-3-Clause
"""Command lines that use every released option, and the keys of what they write.

Run as a program, this records in stored/ what the build in TUTTI_BUILD writes.
"""
import json
import tempfile
from pathlib import Path

from conftest import BUILD, Forwarder
from netns import wait_until
from programs import TRACE, described, eal, run, started

STORED = Path(__file__).resolve().parent / "stored"
PROGRAMS = {"fwd": Forwarder.path, "model": BUILD / "apps/model/tutti-model",
            "run": BUILD / "apps/run/tutti-run", "lab": BUILD / "apps/lab/tutti-lab"}

SYNTH = "--synth constant --rate 100k --count 500"
ROUTED = "--replay in.pcap --rate max --count 40 --threads 1 --mode l3"
FWD = [
    "--replay in.pcap --speed 100 --loop 2 --max-gap 1ms --skip 1us --count 500 --ordered",
    "--synth poisson --rate 100k --count 500 --flows 8 --size 100 --seed 2 --target 100us "
    "--peak-rate line --work exp:1us --write out.pcap --interval 1ms --stats-period 1",
    "--synth burst --rate 1M --count 500 --target-p99 200us --peak-rate 2M --mode macswap "
    "--work bimodal:1us,2us,0.1 --threads 2 --ring 1024 --burst 8 --share corec --poll adaptive",
    f"{SYNTH} --share corec-paper --poll metronome --vacation 20us --long-sleep 400us --mode io",
    f"{SYNTH} --share lock --poll fixed --sleep 20us --mode rxonly --work fixed:1us",
    f"{SYNTH} --share rss --poll ramp --nb-cores 2 --rxd 1024 --forward-mode mac",
    f"{SYNTH} --share dispatch --poll busy --threads 2",
    f"{SYNTH} --share single --threads 1",
    f"{ROUTED} --routes routes.cfg --rule_ipv4 routes.cfg --rule_ipv6 routes.cfg",
    "--vdev net_null0 --vdev net_null1 --rx ethdev:0 --tx ethdev:1 --rxq 2 --txd 512 "
    "--max-pkt-len 1518 --eth-peer 1,02:00:00:00:00:09 --mode mac --duration 20ms",
    f"{SYNTH} --by-flow balanced --shards 4 --flow-key outer --shard-full drop --zipf 1 "
    "--tunnel vxlan",
    f"{SYNTH} --by-flow pinned --flow-key hosts --shard-full pause --tunnel gtp-u",
    "--vdev net_null0 --vdev net_null1 --txq 1 --threads 2 --duration 20ms",
]
PROMPTED = f"{SYNTH} --interactive -i --auto-start"
MACHINE = "--wake-cost 8us --lateness 6us --threads 2"
MODEL = [
    f"{MACHINE} --rate 10k --target 100us --work exp:1us --synth poisson --queues 2 --ring 1024 "
    "--burst 8 --peak-rate 1M --timer-saving 1us --packet-cost 40ns --poll-cost 200ns --seed 2 "
    "--preempt-every 1s --preempt-for 1ms --poll adaptive",
    f"{MACHINE} --rate 1k..2k --target-p99 200us,1ms --synth constant",
    f"{MACHINE} --rate 10k --poll fixed --sleep 100us --synth burst",
    f"{MACHINE} --rate 10k --poll metronome --vacation 20us --long-sleep 400us",
    f"{MACHINE} --rate 10k --poll busy",
    f"{MACHINE} --replay {TRACE}",
]
RUN = [
    "--share --poll adaptive --max-sleep 2ms --target 100us --peak-rate 1M",
    "--target-p99 200us --awake 1",
    "--by-flow --flow-key outer",
    "--poll fixed --sleep 20us",
    "--poll metronome --vacation 20us --long-sleep 400us",
    "--poll busy",
]


def keys_of(value, path):
    """Yields "path.key type" for each value in it that is not null."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from keys_of(each, f"{path}.{key}")
    elif isinstance(value, list):
        for each in value:
            yield from keys_of(each, f"{path}[]")
    elif value is not None:
        yield f"{path} " + {bool: "boolean", str: "string"}.get(type(value), "number")


def forward(line, folder, **options):
    (folder / "in.pcap").write_bytes(TRACE.read_bytes())
    (folder / "routes.cfg").write_bytes((STORED / "routes.cfg").read_bytes())
    done = run(PROGRAMS["fwd"], *line.split(), "--json", "-", cwd=folder, **options)
    return Forwarder.balanced(json.loads(done.stdout))


def fwd_keys(folder):
    for line in FWD:
        yield from keys_of(forward(f"{line} --timeline steps", folder), "report")
        for step in (folder / "steps").read_text().splitlines():
            yield from keys_of(json.loads(step), "timeline")
    yield from keys_of(forward(f"{SYNTH} --write /dev/full", folder, check=False), "report")


def model_keys(folder):
    for line in MODEL:
        done = run(PROGRAMS["model"], *line.split(), "--json", "-", cwd=folder)
        yield from keys_of(json.loads(done.stdout), "model")


def described_keys(option, kinds, folder):
    words = [PROGRAMS["fwd"], *eal(2), "--vdev", "net_ring0", "--", "--tx", "ethdev:0", option]
    with started(words, folder):
        wait_until(lambda: all(described(folder, kind) for kind in kinds), "each kind of object")
        return [key for kind in kinds for key in keys_of(described(folder, kind)[0], kind)]


def telemetry_keys(folder):
    yield from described_keys("--ordered", ["rx", "tx", "link", "sequencer", "poller"], folder)
    yield from described_keys("--by-flow=balanced", ["shard"], folder)


KEYS = {"fwd": fwd_keys, "model": model_keys, "telemetry": telemetry_keys}


def routed(folder):
    forward(f"{ROUTED} --routes routes.cfg --write routed.pcap", folder)
    return folder / "routed.pcap"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name, keys in KEYS.items():
            lines = sorted(set(keys(Path(scratch))))
            (STORED / f"{name}.keys").write_text("\n".join(lines) + "\n")
        (STORED / "routed.pcap").write_bytes(routed(Path(scratch)).read_bytes())
