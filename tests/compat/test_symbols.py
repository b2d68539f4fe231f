# SPDX-License-Identifier: BSD-3-Clause
"""The libraries export what lib/symbols/ lists."""
import pytest

from conftest import ROOT
from installed import LIBRARIES
from programs import run


@pytest.mark.parametrize("name", LIBRARIES)
def test_a_library_exports_what_is_listed(prefix, name):
    library = prefix.lib / f"lib{name}.so"
    exported = run(ROOT / "scripts/list-symbols", library).stdout.splitlines()
    listed = (ROOT / f"lib/symbols/lib{name}.txt").read_text().splitlines()
    assert set(exported) == set(listed), "if this is meant, run scripts/list-symbols"

    abi = library.readlink().name.partition(".so.")[2]
    assert f"TUTTI_{abi}" in run("nm", "-Dj", library).stdout.split(), "see lib/exports.map"
