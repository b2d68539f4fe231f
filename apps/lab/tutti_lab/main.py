# SPDX-License-Identifier: BSD-3-Clause
"""The way in: every fault becomes one line and an exit status."""

import importlib.util
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from . import command_line
from .errors import BadInput, Failed
from .versus import search


def main(words: Sequence[str], beside: Path, version: str) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if words and words[0] == command_line.VERSUS_STOCK:
            return search.run(command_line.parse_versus_stock(words[1:]), beside)
        given = command_line.parse(words, version)
        if importlib.util.find_spec("matplotlib") is None:
            raise Failed("matplotlib is missing; install python3-matplotlib")
        from . import campaign
        return campaign.run(given, words, beside)
    except (BadInput, Failed, OSError) as error:
        print(f"tutti-lab: {error}", file=sys.stderr)
        return 2 if isinstance(error, BadInput) else 1
    except KeyboardInterrupt:
        print("tutti-lab: interrupted", file=sys.stderr)
        return 1
