# SPDX-License-Identifier: BSD-3-Clause
"""The rules of docs/design.md, held against the source."""
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def sources(folder):
    return [path for path in (ROOT / folder).rglob("*")
            if path.suffix in (".c", ".cpp", ".hpp", ".h")]


def layout():
    """Each row of the page's table: its folders, and the folders that they may include."""
    page = (ROOT / "docs/design.md").read_text().partition("## Layout")[2].partition("\n## ")[0]
    rows = [[re.findall(r"`([\w/]+/)`", cell) for cell in line.split("|")[1:-1]]
            for line in page.splitlines() if line.startswith("| `")]
    return {folder: own + uses for own, _, uses in rows for folder in own}


def row_of(path):
    return max((folder for folder in layout() if str(path).startswith(folder)), key=len)


@pytest.mark.parametrize("top", ["apps", "drivers", "include", "lib", "model"])
def test_a_folder_includes_only_what_the_layout_says(top):
    allowed = layout()
    for path in sources(top):
        name = path.relative_to(ROOT)
        for included in re.findall(r'#include "(\w+/[^"]+)"', path.read_text()):
            assert included.startswith(tuple(allowed[row_of(name)])), f"{name}: {included}"


def test_the_peers_keep_private_headers_from_the_forwarder():
    for path in (ROOT / "apps/fwd").glob("*.?pp"):
        for included in re.findall(r'#include "(apps/fwd/peers/[^"]+)"', path.read_text()):
            assert not re.search('#include "(?!apps/)', (ROOT / included).read_text()), included


def test_the_model_and_the_protocols_need_no_dpdk():
    for path in sources("model") + sources("lib/ring") + sources("lib/stats"):
        assert "<rte_" not in path.read_text(), path


def test_every_compare_and_swap_and_every_fence_is_in_lib_ring():
    for path in [path for top in ("drivers", "lib", "model", "apps/run") for path in sources(top)]:
        if path.parent.name != "ring":
            assert not re.search("[.>]compare_exchange|atomic_thread_fence", path.read_text()), path


def test_the_loops_log_only_through_another_thread():
    for path in [*sources("lib/worker"), *sources("lib/poll"), *sources("lib/tx")]:
        assert not re.search(r"rte_log\(|log::(notice|warning)", path.read_text()), path
