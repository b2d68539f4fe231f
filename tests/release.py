# SPDX-License-Identifier: BSD-3-Clause
"""Released source, taken from git's history."""
import pytest

from conftest import ROOT
from netns import require
from programs import run

COMMITS = {"0.1": "d80e422", "0.2": "2c42fe5"}  # The latest is last.


def unpacked(commit, folder):
    require("git history")
    run("git", "-C", ROOT, "archive", "--output", folder / "source.tar", commit)
    run("tar", "-xf", "source.tar", cwd=folder)
    return folder


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """The folder of the last release's source."""
    return unpacked([*COMMITS.values()][-1], tmp_path_factory.mktemp("release"))


@pytest.fixture(params=COMMITS)
def any_release(request, tmp_path_factory):
    """The same for each release in turn, since stored files outlive the one that wrote them."""
    return unpacked(COMMITS[request.param], tmp_path_factory.mktemp("release"))
