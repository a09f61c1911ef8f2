"""Finds the least confidence from which values are as often right as was asked, with a bound on the chance of erring.

Inputs are independent, and the values of one input may depend on each other in any way. So what is tested is each
input's share of wrong values among those that pass. Given the confidences, the tests are exact for any number of
inputs. Thresholds are tried from the top down, and a failure ends a sequence, so that trying many costs no risk.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betainc

from thinkstrict.extraction.evaluation.shares import effective_size, wilson

RISK = 0.05  # the chance, over the draw of the labelled inputs, that a threshold is found which does not hold
_MOST_STEPS = 50
_LATER_STARTS, _LATER_SHARE = 3, 0.3
_FIRST_START = 1.8  # times the fewest inputs that could suffice, so that one error does not end it
_GROWTHS = 1.25 ** np.arange(1, 40)
Floats = NDArray[Any]


class _Step(NamedTuple):
    """The inputs that have a value at this threshold or above. Those with equal counts are together."""

    threshold: float
    passing: Floats
    wrong: Floats
    inputs: Floats


def fewest_inputs(precision: float) -> int:
    """With fewer, even no error at all proves nothing."""
    return math.ceil(math.log(RISK) / math.log(precision))


class Search:
    def __init__(self, confidences: ArrayLike, right: ArrayLike, inputs: ArrayLike, floor: float = 0.0) -> None:
        """Each has an entry for each value, and `inputs` numbers their inputs from 0."""
        self._inputs = np.asarray(inputs, int)
        self._steps = _steps(np.asarray(confidences, float), np.asarray(right, bool), self._inputs, floor)

    def threshold(self, precision: float) -> float | None:
        return _lowest(self._steps, precision, 1)

    def needed(self, precision: float) -> int | None:
        """About how many inputs like these would give a threshold, if any number would."""
        count, fewest = len(np.unique(self._inputs)), fewest_inputs(precision)
        values = [each.passing @ each.inputs for each in self._steps]
        # A few values at the very top that happen to be right promise nothing.
        wide = [step for step, own in zip(self._steps, values, strict=True) if 5 * own >= values[-1]]
        growth = next((each for each in _GROWTHS if _lowest(wide, precision, each) is not None), None)
        if growth is None:
            return fewest if count < fewest else None
        needed: int = math.ceil(count * growth)
        unit: int = 10 ** max(len(str(needed)) - 2, 0)
        return math.ceil(needed / unit) * unit


def _steps(confidences: Floats, right: NDArray[np.bool_], inputs: NDArray[np.int_], floor: float) -> list[_Step]:
    ordered = np.sort(confidences[confidences >= floor])
    places = np.linspace(0, len(ordered), _MOST_STEPS, endpoint=False).astype(int)
    steps = []
    for threshold in np.unique(ordered[places])[::-1] if len(ordered) else ():
        passes = confidences >= threshold
        passing, wrong = np.bincount(inputs[passes]), np.bincount(inputs[passes], ~right[passes]).astype(int)
        base = passing.max() + 1
        kinds, counts = np.unique((passing * base + wrong)[passing > 0], return_counts=True)
        steps.append(_Step(float(threshold), 1.0 * (kinds // base), 1.0 * (kinds % base), 1.0 * counts))
    return steps


def _lowest(steps: list[_Step], precision: float, growth: float) -> float | None:
    """The fallback procedure: the starts share the risk, and a test that succeeds hands its part on to the next."""
    if not steps:
        return None
    risks = _risks(np.array([growth * each.inputs.sum() for each in steps]), fewest_inputs(precision))
    found, risk = None, 0.0
    for step, own in zip(steps, risks, strict=True):
        risk += own
        if risk and _holds(step._replace(inputs=growth * step.inputs), precision, risk):
            found = step.threshold
        else:
            risk = 0.0
    return found


def _risks(sizes: Floats, fewest: int) -> Floats:
    """The risk that each step starts with. It goes by how many inputs pass each, and never by their errors.

    Most goes to the first step with enough inputs. The later starts are for a task whose very surest values fall short.
    """
    risks = np.zeros(len(sizes))
    first = np.argmax(sizes >= min(_FIRST_START * fewest, max(0.9 * sizes[-1], fewest), sizes[-1]))
    if first and sizes[first - 1] >= 1.1 * fewest:  # where many confidences are equal, the next step is far down
        first -= 1
    later = np.linspace(first, len(sizes), _LATER_STARTS + 1, endpoint=False).astype(int)[1:]
    share = _LATER_SHARE if sizes[-1] >= 2 * fewest else 0.0  # a small set can't spare any
    risks[first] = RISK * (1 - share)
    np.add.at(risks, later, RISK * share / _LATER_STARTS)
    return risks


def _holds(step: _Step, precision: float, risk: float) -> bool:
    """The first test weighs each input alike. The second, which is approximate, weighs each value alike."""
    total, wrong = float(step.passing @ step.inputs), float(step.wrong @ step.inputs)
    if wrong >= (1 - precision) * total:
        return False
    if step.passing.max() == 1:  # the binomial test
        return bool(betainc(total - wrong, wrong + 1, precision) <= risk)
    spread = float((step.wrong - wrong / total * step.passing) ** 2 @ step.inputs)
    size = effective_size(total - wrong, total, spread, float(step.passing**2 @ step.inputs), step.inputs.sum())
    return _wins_bet(step, precision, risk) and wilson(1 - wrong / total, size, RISK)[0] >= precision


def _wins_bet(step: _Step, precision: float, risk: float) -> bool:
    """Stakes a part of its wealth on each input's being more right than `precision`.

    If the inputs are not, the wealth is expected to be at most 1, so it reaches 1 / risk with a chance of at most risk.
    One half of it suits inputs that are all right or all wrong, and the other inputs that have an error here and there.
    """
    best = math.sqrt(2 * math.log(1 / risk) * precision / ((1 - precision) * step.inputs.sum()))
    stakes = np.minimum([best, 2 * best], [0.85, 0.999])
    returns = (1 - step.wrong / step.passing) / precision - 1
    logs = np.log1p(np.outer(stakes, returns)) @ step.inputs
    return bool(np.logaddexp(*logs) - math.log(2) >= -math.log(risk))
