# SPDX-License-Identifier: BSD-3-Clause
"""The ESP gateway example between ports that are capture files, and on live links."""
import collections
import random
import re
import struct

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from conftest import read_pcap
from netns import require, wait_until, write_pcap
from programs import run
from wired import MACS, command, framed, ipv4, ipv6, running, udp

NEAR, FAR = "192.0.2.1", "192.0.2.2"
OUT_SPI, IN_SPI = 0x1001, 0x2002
OUT_KEY, IN_KEY = bytes(range(20)), bytes(range(100, 136))
CAUSES = ["not IP", "with no sequence number left", "forged or unfit", "replayed", "on receive",
          "on transmit"]
Outcome = collections.namedtuple("Outcome", "inside outside dropped")


def plain(number, queue=0):
    """Lengths vary, so that every amount of padding is needed."""
    payload = udp(1000 + queue, 9, number.to_bytes(4, "big") + bytes(number * 37 % 1369))
    return ipv4("10.0.0.1", "10.0.1.1", 17, payload) if number % 3 else \
        ipv6("fd00::1", "fd00::2", 17, payload)


def sealed(number, packet=None, key=IN_KEY, spi=IN_SPI, to=NEAR, trailer=None, fragment=0):
    packet = plain(number % 5000) if packet is None else packet
    padding = -(len(packet) + 2) % 4
    trailer = trailer or bytes([*range(1, padding + 1), padding, 4 if packet[0] >> 4 == 4 else 41])
    head, iv = struct.pack("!II", spi, number), number.to_bytes(8, "little")
    text = AESGCM(key[:-4]).encrypt(key[-4:] + iv, packet + trailer, head)
    return framed(ipv4(FAR, to, 50, head + iv + text, fragment))


def opened(frame, key=OUT_KEY):
    """Checks all of a frame that the gateway sealed. Returns its sequence number and packet."""
    assert frame == framed(ipv4(NEAR, FAR, 50, frame[34:], fragment=0x4000))
    spi, number = struct.unpack_from("!II", frame, 34)
    text = AESGCM(key[:-4]).decrypt(key[-4:] + frame[42:50], frame[50:], frame[34:42])
    packet = text[:-2 - text[-2]]
    assert spi == OUT_SPI and len(text) % 4 == 0 and text[-1] == {4: 4, 6: 41}[packet[0] >> 4]
    assert list(text[len(packet):-2]) == list(range(1, text[-2] + 1))
    return number, packet


def gateway(folder, inside=((), ()), outside=((), ()), *, sends, key=OUT_KEY, used=(0, 0)):
    """Runs until it has sent that many frames. Each side has a list of frames for each queue."""
    (folder / "keys").write_text(f"{FAR} {OUT_SPI:#x} {key.hex()} {used[0]}\n"
                                 f"{NEAR} {IN_SPI:#x} {IN_KEY.hex()} {used[1]}\n")
    ports, outputs = [], [folder / "inside.pcap", folder / "outside.pcap"]
    for port, queues in enumerate([inside, outside]):
        ports.append(f"--vdev=net_pcap{port},tx_pcap={outputs[port]}")
        outputs[port].write_bytes(b"")
        for queue, frames in enumerate(queues):
            write_pcap(folder / f"{port}-{queue}.pcap", frames)
            ports[-1] += f",rx_pcap={folder}/{port}-{queue}.pcap"

    def has_sent_all():
        try:
            return sum(len(read_pcap(each)) for each in outputs) >= sends
        except struct.error:  # It is in the middle of a record.
            return False
    with running(command("esp-gateway", 3, *ports, "--", "ethdev:0", "ethdev:1", 2,
                         folder / "keys")) as stop:
        wait_until(has_sent_all, "the gateway to send")
        said = stop()
    assert said.startswith(f"sent {sends};")
    counts = {cause: int(re.search(rf"(\d+) {cause}", said)[1]) for cause in CAUSES}
    return Outcome(*map(read_pcap, outputs), {cause: n for cause, n in counts.items() if n})


def test_two_queues_share_one_sequence_while_traffic_goes_both_ways(tmp_path):
    queues = [[plain(n, queue) for n in range(4000)] for queue in (0, 1)]
    got = gateway(tmp_path, [map(framed, each) for each in queues],
                  [map(sealed, range(1, 3001)), []], sends=11000)
    numbers, packets = zip(*map(opened, got.outside))
    assert list(numbers) == list(range(1, 8001))
    for queue in queues:
        own = set(queue)
        assert [each for each in packets if each in own] == queue
    assert len({frame[42:50] for frame in got.outside}) == 8000
    assert got.inside == [framed(plain(n)) for n in range(1, 3001)] and not got.dropped


@pytest.mark.parametrize("size", [16, 24, 32])
def test_tshark_decrypts_what_it_sends(tmp_path, size):
    require("tshark")
    key = bytes(range(size + 4))
    queues = [[framed(plain(n, queue)) for n in range(50)] for queue in (0, 1)]
    gateway(tmp_path, queues, sends=100, key=key)
    rows = run("tshark", "-r", tmp_path / "outside.pcap", "-o", "esp.enable_encryption_decode:TRUE",
               "-o", "esp.enable_authentication_check:TRUE", "-o",
               f'uat:esp_sa:"IPv4","{NEAR}","{FAR}","{OUT_SPI:#010x}",'
               f'"AES-GCM with 16 octet ICV [RFC4106]","0x{key.hex()}","NULL",""',
               "-T", "fields", "-e", "esp.sequence", "-e", "esp.icv_good", "-e", "udp.srcport",
               "-e", "udp.payload").stdout
    numbers, good, ports, payloads = zip(*map(str.split, rows.splitlines()))
    assert list(map(int, numbers)) == list(range(1, 101)) and set(good) <= {"1", "True"}
    assert sorted((int(port), int(text[:8], 16)) for port, text in zip(ports, payloads)) == \
        [(port, n) for port in (1000, 1001) for n in range(50)]


def test_a_second_run_under_the_same_key_uses_other_ivs(tmp_path):
    runs = [gateway(tmp_path, [[framed(plain(1))] * 100, []], sends=100) for _ in range(2)]
    assert len({frame[42:50] for each in runs for frame in each.outside}) == 200


def test_a_replay_on_either_queue_is_dropped(tmp_path):
    frames = [sealed(n) for n in range(1, 1001)]
    mixed = random.Random(1).sample(frames * 2, 2000)
    got = gateway(tmp_path, outside=[[*frames, sealed(1001)], [*mixed, sealed(1002)]], sends=1002)
    assert sorted(got.inside) == sorted(framed(plain(n)) for n in range(1, 1003))
    assert got.dropped == {"replayed": 2000}


def test_the_window_takes_late_packets_as_far_as_its_edge(tmp_path):
    last = 2**32 - 1
    offered = [0, 10, 9, 12, 11, 12, 2000, 976, 977, 977, 1999, last, 2001, last, 0, last - 1]
    got = gateway(tmp_path, outside=[map(sealed, offered), []], sends=7, used=(0, 10))
    taken = [12, 11, 2000, 977, 1999, last, last - 1]
    assert got.inside == [framed(plain(n % 5000)) for n in taken]
    assert got.dropped == {"replayed": 9}


def test_forgeries_are_dropped_and_do_not_move_the_window(tmp_path):
    good = sealed(5001)
    bad = [good[:at] + bytes([good[at] ^ 1 << bit]) + good[at + 1:]
           for at in range(12, len(good)) for bit in range(8)]
    bad += [good[:size] for size in range(1, len(good))]
    bad += [framed(ipv4(FAR, NEAR, 50, good[34:size])) for size in range(34, len(good))]
    bad += [sealed(5001, key=OUT_KEY), sealed(5001, spi=OUT_SPI), sealed(5001, to=FAR),
            sealed(5001, fragment=0x2000), framed(plain(1))]
    # These are authentic, but have too much padding, no IP, the other version, or half a packet.
    bad += [sealed(5001, trailer=each) for each in (b"\xff\x04", b"\0\x3b", b"\0\x29")]
    bad += [sealed(5001, plain(1)[:-1])]
    padded = sealed(2, plain(2) + bytes(9))  # To hide its length, as RFC 4303 allows.
    got = gateway(tmp_path, outside=[[*bad, sealed(1), padded], []], sends=2)
    assert got.inside == [framed(plain(1)), framed(plain(2))]
    assert got.dropped == {"forged or unfit": len(bad)}


def test_only_whole_ip_packets_that_fit_are_sealed(tmp_path):
    short, longest = ipv4("10.0.0.1", "10.0.1.1", 59, b""), ipv4(NEAR, FAR, 59, bytes(2014))
    frames = [MACS + b"\x08\x06" + bytes(46), framed(plain(1))[:-1], MACS + b"\x08\x00" + plain(3),
              MACS[:5], framed(short).ljust(60, b"\xee"), framed(longest), framed(plain(1))]
    got = gateway(tmp_path, [frames, []], sends=2)
    assert list(map(opened, got.outside)) == [(1, short), (3, plain(1))]
    assert got.dropped == {"not IP": 4, "forged or unfit": 1}


def test_sequence_numbers_end_rather_than_wrap(tmp_path):
    got = gateway(tmp_path, [[framed(plain(1))] * 20] * 2, [[sealed(1)], []], sends=31,
                  used=(2**32 - 31, 0))
    assert [opened(each)[0] for each in got.outside] == list(range(2**32 - 30, 2**32))
    assert got.dropped == {"with no sequence number left": 10} and len(got.inside) == 1


def test_two_gateways_carry_pings_between_two_hosts(network, tmp_path):
    require("ping")
    middle, hosts = network.namespace(), [network.namespace(), network.namespace()]
    network.link(middle, "out0", middle, "out1", mtu=1557)
    lines = [f"{FAR} {OUT_SPI:#x} {OUT_KEY.hex()} 0", f"{NEAR} {IN_SPI:#x} {IN_KEY.hex()} 0"]
    for own, host in enumerate(hosts):
        network.link(host, "eth0", middle, f"in{own}")
        host.run("ip", "addr", "add", f"10.0.0.{1 + own}/24", "dev", "eth0")
        host.run("ip", "neigh", "add", f"10.0.0.{2 - own}", "dev", "eth0", "lladdr",
                 "ff:ff:ff:ff:ff:ff")
        (tmp_path / f"keys{own}").write_text(f"{lines[own]}\n{lines[1 - own]}\n")
        middle.start(*command("esp-gateway", 2, "--", f"af_packet:in{own}", f"af_packet:out{own}",
                              1, tmp_path / f"keys{own}"))
    wait_until(lambda: not hosts[0].run("ping", "-c1", "-W0.2", "10.0.0.2", check=False).returncode,
               "the tunnel to come up")
    hosts[0].run("ping", "-c20", "-i0.02", "-w20", "-s1472", "10.0.0.2")


@pytest.mark.parametrize("line", [
    "", f"192.0.2 0x100 {OUT_KEY.hex()} 0", f"{NEAR} 0xff {OUT_KEY.hex()} 0",
    f"{NEAR} 0x100 {OUT_KEY.hex()}00 0", f"{NEAR} 0x100 {OUT_KEY.hex()} {2**32}"])
def test_a_bad_line_is_refused_without_showing_its_key(tmp_path, line):
    (tmp_path / "keys").write_text(f"{FAR} 0x100 {IN_KEY.hex()} 0\n{line}")
    done = run(*command("esp-gateway", 1, "--", "ethdev:0", "ethdev:1", 1, tmp_path / "keys"),
               check=False)
    assert done.returncode == 2 and "line 2 of" in done.stderr and OUT_KEY.hex() not in done.stderr
