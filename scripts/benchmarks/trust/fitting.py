"""Fits the weights of `confidence` to marked fields, by logistic regression."""

import numpy as np
from numpy.typing import NDArray

from scripts.benchmarks.harness.client import Json
from scripts.benchmarks.trust.asking import PLAIN, THOUGHT
from scripts.benchmarks.trust.report import fields_of
from thinkstrict.trust.confidence import Signals

_RIDGE = 0.5
_STEPS = 50


def fit(signals: NDArray[np.float64], right: NDArray[np.float64]) -> NDArray[np.float64]:
    """Newton's method, with a small penalty on large weights."""
    weights = np.zeros(signals.shape[1])
    for _ in range(_STEPS):
        chances = 1 / (1 + np.exp(-signals @ weights))
        curvature = (signals.T * chances * (1 - chances)) @ signals + _RIDGE * np.eye(len(weights))
        weights += np.linalg.solve(curvature, signals.T @ (right - chances) - _RIDGE * weights)
    return weights


def fitted(results: list[Json]) -> str:
    fields = [each for arm in (PLAIN, THOUGHT) for each in fields_of(results, arm) if each["signals"]]
    weights = fit(np.array([each["signals"] for each in fields]), np.array([float(each["right"]) for each in fields]))
    return f"Fitted on {len(fields)} fields: {Signals(*weights.round(2).tolist())}"
