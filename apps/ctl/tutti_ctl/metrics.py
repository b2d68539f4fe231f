# SPDX-License-Identifier: BSD-3-Clause
"""A program's state for Prometheus."""

from collections.abc import Iterator
from typing import Any

from prometheus_client import registry
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from .program import Failed, Program, Row, State
from .show import DROP_CAUSES

# By kind: the label that tells its objects apart, and the key that has its value, if not the id.
LABELS = {"rx": ("queue", "name"), "tx": ("queue", "name"), "link": ("device", "name")}

# Kind, name, help, and by key of the telemetry, the label that goes with it.
METRICS: list[tuple[str, str, str, dict[str, dict[str, str]]]] = [
    ("rx", "rx_packets_total", "Packets received", {"received": {}}),
    ("rx", "rx_dropped_packets_total", "Packets dropped before any thread had them",
     {cause: {"cause": cause} for cause in DROP_CAUSES}),
    ("rx", "rx_slots", "The size of the ring", {"slots": {}}),
    ("tx", "tx_packets_total", "Packets sent", {"sent": {}}),
    ("tx", "tx_dropped_packets_total", "Packets that were taken and not sent",
     {cause: {"cause": cause} for cause in ("rejected", "discarded")}),
    ("link", "link_up", "Whether the link is up", {"up": {}}),
    ("port", "port_up", "Whether the ethdev port's link is up", {"up": {}}),
    ("port", "port_rx_packets_total", "Packets received, as ethdev counts", {"ipackets": {}}),
    ("port", "port_rx_missed_packets_total", "Packets lost to a full ring", {"imissed": {}}),
    ("port", "port_tx_packets_total", "Packets sent, as ethdev counts", {"opackets": {}}),
    ("sequencer", "sequencer_window_full_total", "Times that claims paused", {"window_full": {}}),
    ("shard", "shard_packets_total", "Packets served", {"served": {}}),
    ("shard", "shard_dropped_packets_total", "Packets dropped at a shard",
     {cause: {"cause": cause} for cause in ("full", "stopped")}),
    ("shard", "shard_waiting_packets", "Packets in the shard now", {"waiting": {}}),
    ("shard", "shard_pauses_total", "Times that a full shard paused claims", {"pauses": {}}),
    ("poller", "poller_threads", "Threads that share the poller", {"threads": {}}),
    ("poller", "poller_wakeups_total", "Ends of a sleep", {"wakeups": {}}),
    ("poller", "poller_packets_total", "Packets taken from a thread's own queues, or as help",
     {source: {"source": source} for source in ("own", "helped")}),
    ("poller", "poller_load", "The estimated work, in threads", {"load_permille": {}}),
    ("poller", "poller_beat_seconds", "The time between drains", {"beat_ns": {}}),
    ("poller", "poller_target_seconds", "The latency target", {"target_ns": {}}),
    ("poller", "poller_target_met", "Whether it is being met", {"target_met": {}}),
    ("poller", "poller_latency_seconds", "Latency since the start, where it is measured",
     {f"latency_{name}_ns": {"measure": name} for name in ("typical", "mean", "p99")}),
]


def value_of(row: Row, key: str) -> float | None:
    if key == "up":
        return float(row.get("state", row.get("status", "")).lower() == "up")
    scale = 1e9 if key.endswith("_ns") else 1e3 if key.endswith("_permille") else 1
    return row[key] / scale if key in row else None


def families(state: State) -> Iterator[Any]:
    for kind, name, about, keys in METRICS:
        label, source = LABELS.get(kind, (kind, ""))
        more = list(next(iter(keys.values())))
        # Two queues may have one name, so the id is a label too.
        family = (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(
            f"tutti_{name}", about, labels=[label, *(["id"] if source else []), *more])
        for at, row in state[kind].items():
            own = [row[source], str(at)] if source else [str(at)]
            for key, labels in keys.items():
                if (value := value_of(row, key)) is not None:
                    family.add_metric([*own, *labels.values()], value)
        if family.samples:
            yield family
    for row in list(state["poller"].values())[:1]:
        yield CounterMetricFamily("tutti_cpu_seconds_total", "CPU time of the whole process",
                                  value=value_of(row, "process_cpu_ns") or 0)


class Collector(registry.Collector):
    def __init__(self, program: Program):
        self._program = program

    def collect(self) -> Iterator[Any]:
        try:
            found = list(families(self._program.state()))
            answered = 1
        except Failed:
            found, answered = [], 0
        yield GaugeMetricFamily("tutti_up", "Whether the program answered", value=answered)
        yield from found
