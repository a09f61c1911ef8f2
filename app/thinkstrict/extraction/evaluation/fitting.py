"""Logistic regression, which rescales confidences to a task's labels."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from thinkstrict.extraction.calibration import log_odds

Floats = NDArray[np.float64]
_PULL = 1.0  # toward leaving the confidences as they are, which counts where labels are few
_SLOPES = (0.05, 5.0)  # above 0, so that the values keep their order


def fit(
    signals: Floats, right: Floats, prior: Floats, pull: float, bounds: Sequence[tuple[float, float]] | None = None
) -> Floats:
    """The likeliest weights, with a penalty on their distance from `prior`."""

    def loss(weights: Floats) -> tuple[float, Floats]:
        logits, away = signals @ weights, weights - prior
        value = (np.logaddexp(0, logits) - right * logits).sum() + pull / 2 * away @ away
        return value, signals.T @ (expit(logits) - right) + pull * away

    return np.asarray(minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=bounds).x)


def rescaling(confidences: Sequence[float], right: Sequence[bool]) -> tuple[float, float]:
    """The slope and the intercept, on log odds."""
    signals = np.array([(log_odds(each), 1.0) for each in confidences])
    slope, intercept = fit(signals, np.array(right, float), np.array([1.0, 0.0]), _PULL, [_SLOPES, (-20, 20)])
    return float(slope), float(intercept)
