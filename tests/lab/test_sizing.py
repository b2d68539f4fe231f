# SPDX-License-Identifier: BSD-3-Clause
"""How the experiment `sizing` judges tutti-model's ranking."""

import sys

from conftest import ROOT

sys.path.insert(0, str(ROOT / "apps/lab"))
from tutti_lab.experiments.sizing import clear_pairs  # noqa: E402
from tutti_lab.figures import Point  # noqa: E402


def point(sample):
    return Point("", dict, 1, samples=[sample])


def test_only_clear_differences_count_for_or_against_a_ranking():
    runs = {name: point({"loss_percent": loss, "typical": typical, "cpu": cpu})
            for name, loss, typical, cpu in [("frugal", 0, 50, 1), ("alike", 0.1, 40, 1.1),
                                             ("spinning", 0, 1, 2), ("late", 0, 500, 0.5),
                                             ("lossy", 20, 1, 0.1)]}

    def counts(*ranking):
        model = point({f"{name}: rank": rank for rank, name in enumerate(ranking)})
        return [clear_pairs(model, runs, agreed)().median for agreed in (True, False)]
    assert counts("frugal", "alike", "spinning", "late", "lossy") == [9, 0]
    assert counts("alike", "frugal", "spinning", "late", "lossy") == [9, 0]
    assert counts("frugal", "alike", "late", "spinning", "lossy") == [8, 1]
    assert counts("lossy", "frugal", "alike", "spinning", "late") == [5, 4]
