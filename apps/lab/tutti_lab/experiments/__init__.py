# SPDX-License-Identifier: BSD-3-Clause
"""An experiment lays its points out on a Lab and returns its views. Its docstring is its title and
its introduction in the report."""

import inspect
from collections.abc import Callable, Sequence

from ..lab import Lab
from ..views import View
from . import (flows, goals, idle, metered, order, outside, peers, published, queueing,
               sizing, sleeping, throughput)

Experiment = Callable[[Lab], Sequence[View]]

EXPERIMENTS: dict[str, Experiment] = {
    "ratios": goals.ratios,
    "home-queues": goals.home_queues,
    "cpu-load": sleeping.cpu_load,
    "cpu-latency": sleeping.cpu_latency,
    "target": sleeping.target,
    "grid": sleeping.grid,
    "sizing": sizing.sizing,
    "varying-load": sleeping.varying_load,
    "neighbour": metered.beside_a_job,
    "bound": metered.bound,
    "unbalanced": flows.unbalanced,
    "wire": outside.wire,
    "ovs": outside.open_vswitch,
    "many-lcores": idle.many_lcores,
    "ring-guard": idle.ring_guard,
    "energy": metered.energy,
    "sharing": queueing.sharing,
    "peers": peers.peers,
    "latency": queueing.latency,
    "no-loss": throughput.no_loss,
    "scaling": throughput.scaling,
    "elephant": throughput.elephant,
    "by-flow": flows.by_flow,
    "oversubscribed": throughput.oversubscribed,
    "testpmd": throughput.against_testpmd,
    "tutti-run": outside.unmodified,
    "encryption": published.encryption,
    "published": published.ratios,
    "reordering": order.reordering,
    "tcp": order.tcp,
    "many-cores": queueing.many_cores,
}


def title_of(experiment: Experiment) -> str:
    return inspect.cleandoc(experiment.__doc__ or "").partition("\n")[0].removesuffix(".")


def about(experiment: Experiment) -> str:
    return " ".join((experiment.__doc__ or "").partition("\n")[2].split())
