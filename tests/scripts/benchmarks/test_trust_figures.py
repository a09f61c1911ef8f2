import numpy as np
import pytest

from scripts.benchmarks.trust.fitting import fit
from scripts.benchmarks.trust.report import auroc, tables


def field(confidence, right, *, given=True, filled=True):
    return {"confidence": confidence, "right": right, "given": given, "filled": filled}


def test_auroc_is_the_share_of_pairs_in_the_right_order():
    assert auroc([field(0.9, True), field(0.5, True), field(0.5, False), field(0.1, False)]) == 3.5 / 4
    assert auroc([field(0.9, True)]) is None


def test_each_share_has_its_own_denominator():
    fields = [
        field(0.95, True),
        field(0.2, False, filled=False),
        field(0.95, False, given=False),
        *[field(0.5, True, given=False, filled=False)] * 3,
    ]
    shown = tables([{"arm": "plain", "set": "a", "fields": fields}])
    assert "| plain | all | 67% of 6 | 25% of 4 | 50% of 2 | 0.562 | 50% of 2 |" in shown


def test_fitting_finds_the_weights_that_made_the_data():
    random = np.random.default_rng(0)
    signals = random.normal(size=(5000, 2))
    right = random.random(5000) < 1 / (1 + np.exp(-signals @ [2.0, -1.0]))
    assert fit(signals, right.astype(float)) == pytest.approx([2.0, -1.0], abs=0.15)
