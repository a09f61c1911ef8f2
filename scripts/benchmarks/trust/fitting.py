"""Fits the weights of `confidence` to marked fields, by logistic regression."""

import numpy as np
from numpy.typing import NDArray

from scripts.benchmarks.harness.client import Json
from scripts.benchmarks.trust.asking import PLAIN, THOUGHT
from scripts.benchmarks.trust.report import fields_of
from thinkstrict.extraction.evaluation import fitting
from thinkstrict.trust.confidence import Signals

_RIDGE = 0.5


def fit(signals: NDArray[np.float64], right: NDArray[np.float64]) -> NDArray[np.float64]:
    return fitting.fit(signals, right, np.zeros(signals.shape[1]), _RIDGE)


def fitted(results: list[Json]) -> str:
    """The first weights are for all fields without their probes, and the second for the absent ones that had probes."""
    fields = [each for arm in (PLAIN, THOUGHT) for each in fields_of(results, arm) if each["signals"]]
    signals, right = np.array([each["signals"] for each in fields]), np.array([float(each["right"]) for each in fields])
    first = Signals._fields.index("probed")
    is_probed = signals[:, first] > 0
    signals[:, first] = 0  # it says the same as `absent`
    fits = [(signals[:, :first], right), (signals[is_probed], right[is_probed])]
    return "\n".join(f"Fitted on {len(each[1])} fields: {Signals(*fit(*each).round(2).tolist())}" for each in fits)
