# SPDX-License-Identifier: BSD-3-Clause
"""What the user asked for."""

import argparse
import re
from collections.abc import Callable, Sequence
from typing import NoReturn

from . import machine
from .errors import BadInput
from .experiments import EXPERIMENTS, title_of
from .versus.trials import MODES

VERSUS_STOCK = "versus-stock"


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{' '.join(message.split())}; see --help")


def count(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if re.fullmatch(r"[0-9]{1,9}", text) and least <= int(text) <= most:
            return int(text)
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} to {most}")
    return parse


def seconds(text: str) -> float:
    if match := re.fullmatch(r"([0-9]+(?:\.[0-9]+)?)(ms|s)", text):
        if 0.02 <= (value := float(match[1]) / (1000 if match[2] == "ms" else 1)) <= 60:
            return value
    raise argparse.ArgumentTypeError(f"{text!r} is not a time from 20ms to 60s, with its unit")


def modes(text: str) -> list[str]:
    if set(text.split(",")) <= set(MODES):
        return [mode for mode in MODES if mode in text.split(",")]
    raise argparse.ArgumentTypeError(f"{text!r} is not a list from {','.join(MODES)}")


def parse_versus_stock(words: Sequence[str]) -> argparse.Namespace:
    parser = Parser(prog=f"tutti-lab {VERSUS_STOCK}", allow_abbrev=False,
                    description="Searches for cases in which stock DPDK does better than Tutti.",
                    epilog="The exit status is 0 if stock wins none, 3 if it wins any, and 4 if "
                    "it wins only under by-flow.")
    add = parser.add_argument
    add("--cases", type=count(1, 10**6), default=30, metavar="N", help="how many (default: 30)")
    add("--seed", type=count(0, 10**9 - 1), default=1, metavar="N",
        help="of the first case; the others follow it (default: 1)")
    add("--modes", type=modes, default=MODES, metavar="LIST",
        help=f"of tutti-run, and tutti-fwd (default: {','.join(MODES)})")
    add("--duration", type=seconds, default=0.1, metavar="T", help="of one run (default: 100ms)")
    add("--tutti", metavar="DIR", help="test the programs of this build folder or prefix")
    add("--verbose", action="store_true", help="print every run's figures")
    given = parser.parse_args(words)
    if given.duration > 5:
        raise BadInput("--duration is over 5s, which is more packets than the NIC holds; lower it")
    return given


def parse(words: Sequence[str], version: str) -> argparse.Namespace:
    listing = "\n".join(f"  {name:16}{title_of(each)}" for name, each in EXPERIMENTS.items())
    parser = Parser(prog="tutti-lab", allow_abbrev=False,
                    epilog=f"experiments:\n{listing}\n\n`tutti-lab {VERSUS_STOCK}` searches for "
                    "cases in which stock DPDK does better.\nIt has a --help of its own.",
                    description="Runs Tutti's experiments, and writes a report with plots.",
                    formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--version", action="version", version=f"tutti-lab {version}")
    add("experiments", nargs="*", metavar="EXPERIMENT", help="which to run (default: all)")
    add("--out", required=True, metavar="DIR", help="where the report and its data go")
    add("--replay", metavar="FILE", help="use the start of this capture as the traffic")
    add("--quick", action="store_true", help="fewer and shorter trials: about a minute in all")
    add("--rounds", type=count(1, 99), metavar="N", help="trials of each point (default: 9)")
    add("--duration", type=seconds, metavar="T", help="of one trial (default: 250ms)")
    add("--threads", type=count(2, 32), metavar="N", default=max(2, min(4, len(machine.cpus()))),
        help="that share a queue (default: the CPUs allowed, from 2 to 4)")
    add("--keep", action="store_true", help="keep the other experiments that are in DIR")
    add("--svg", metavar="PLOT", help="run nothing; save a plot of DIR's results as DIR/PLOT.svg")
    given = parser.parse_intermixed_args(words)
    for name in given.experiments:
        if name == VERSUS_STOCK:
            raise BadInput(f"{name} has options of its own; put it first, and see its --help")
        if name not in EXPERIMENTS:
            raise BadInput(f"{name!r} is not an experiment; choose from {', '.join(EXPERIMENTS)}")
    if given.svg is not None and given.experiments:
        raise BadInput("--svg draws from results that exist; run the experiment first, without it")
    if given.replay == "-":
        raise BadInput("--replay '-' is standard input, which the lab does not read; name a file")
    if not given.out:
        raise BadInput("--out '' names no folder; give one")
    return given
