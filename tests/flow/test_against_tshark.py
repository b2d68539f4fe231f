# SPDX-License-Identifier: BSD-3-Clause
"""The hashes that a team gives, against tshark's innermost conversations: none split or merged."""
import collections
import os
import subprocess
from pathlib import Path

from conftest import BUILD, ROOT
from netns import require
from programs import environment, run

CONVERSATIONS = BUILD / "tests/flow/conversations"
Rows = dict[int, dict[str, list[str]]]
PORTED = ("tcp", "udp", "sctp")
FIELDS = ["frame.number", "frame.protocols", "_ws.col.Source", "_ws.col.Destination",
          "ip.src", "ip.dst", "ipv6.src", "ipv6.dst",
          "ip.reassembled_in", "ipv6.reassembled.in", "capwap.reassembled.in",
          *(f"{protocol}.{end}port" for protocol in PORTED for end in ("src", "dst"))]

# The forms that tshark 4.0 reads only if it is told the link's settings, or not at all.
UNREAD = ("pseudowire", "bare pseudowire", "erspan 3 of ip", "l2tpv3", "capwap of 802.11",
          "vxlan-gpe with a shim")


def dissected(path: Path) -> Rows:
    """Each frame's fields, as lists from the outside in. Two passes find a fragment's whole."""
    require("tshark")
    done = subprocess.run(["tshark", "-n2r", path, "-Tfields", "-dudp.port==8472,vxlan",
                           *(f"-e{field}" for field in FIELDS)], capture_output=True, text=True)
    rows = [{field: values.split(",") for field, values in zip(FIELDS, line.split("\t"))}
            for line in done.stdout.splitlines()]
    assert rows, done.stderr
    return {int(row["frame.number"][0]): row for row in rows}


def conversation(rows: Rows, number: int) -> tuple | None:
    """None for what is not IP, and for a fragment whose datagram is never whole."""
    row = rows[number]
    whole = max(int(values[-1] or 0) for name, values in row.items() if "reassembled" in name)
    if whole > number:
        return conversation(rows, whole)
    # A packet in a stream, as OpenFlow carries them, is only that stream's data.
    layers = "".join(row["frame.protocols"][0].partition(":tcp")[:2]).split(":")
    at = max((at for at, name in enumerate(layers) if name in ("ip", "ipv6")), default=None)
    if at is None:
        return None
    after = [name for name in layers[at + 1:]
             if not name.startswith("ipv6.") and name not in ("ah", "shim6")]
    if not after or after[0] == "data":
        return None

    def ends(layer: str, suffix: str = "") -> list[str]:
        return [row[f"{layer}.{end}{suffix}"][layers.count(layer) - 1] for end in ("src", "dst")]
    hosts = ends(layers[at])
    if {"ipv6.routing", "ipv6.dstopts"} & set(layers[at:]):  # Only the columns follow these.
        hosts = row["_ws.col.Source"] + row["_ws.col.Destination"]
    ports = ends(after[0], "port") if after[0] in PORTED else ["", ""]
    return after[0], *sorted(zip(hosts, ports))


def compare(path: Path, folder: Path, left_out: frozenset[int] = frozenset()) -> int:
    """Returns how many conversations there were."""
    done = run(CONVERSATIONS, "hash", path, env=environment(folder), check=False)
    if "Ethernet" in done.stderr and done.returncode == 2 or "no packets" in done.stderr:
        return 0
    assert done.returncode == 0, done.stderr
    rows = dissected(path)
    hashes, conversations = collections.defaultdict(dict), collections.defaultdict(dict)
    for number, value in (map(int, line.split()) for line in done.stdout.splitlines()):
        if number not in left_out and (name := conversation(rows, number)):
            hashes[name][value] = conversations[value][name] = number
    assert not {name: found for name, found in hashes.items() if len(found) > 1}, "split"
    assert not [found for found in conversations.values() if len(found) > 1], "merged"
    return len(hashes)


def test_every_form_that_the_tests_know(tmp_path: Path) -> None:
    path = tmp_path / "forms.pcap"
    forms = dict(enumerate(run(CONVERSATIONS, "write", path).stdout.splitlines(), 1))
    rows = dissected(path)
    unread = {form for number, form in forms.items()
              if (conversation(rows, number) or [None])[0] != "tcp"}
    assert [form for form in unread if not form.startswith(UNREAD)] == []
    left_out = frozenset(number for number, form in forms.items() if form in unread)
    assert compare(path, tmp_path, left_out) >= len(set(forms.values()) - unread)


def test_the_recorded_trace(tmp_path: Path) -> None:
    assert compare(ROOT / "traces/mixed.pcap", tmp_path) > 1


def test_the_folder_of_real_captures(tmp_path: Path) -> None:
    require("TUTTI_CAPTURES")
    counts = {path.name: compare(path, tmp_path)
              for path in sorted(Path(os.environ["TUTTI_CAPTURES"]).glob("*.pcap*"))}
    print(counts)
    assert sum(counts.values()) > 0
