"""Joins what is known of a field into the chance that it is right, by logistic regression."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from thinkstrict.trust.chances import Chances

#: A grounded field with less confidence than this is left absent, where it may be.
SUPPORTED = 0.1
#: The most confidence, however sure the model is, in a value that…
OVERRULED = 0.02  # it did not want
UNQUOTED = 0.35  # should have been copied, and that the sources lack
BORROWED = 0.35  # is an example's, and that the sources lack
REDATED = 0.5  # is a date that was given the year which the sources have for it
MADE_UP = 0.5  # is a number that they neither have nor give
LEFT_BEHIND = 0.5  # is from an earlier turn about something else
OVERLOOKED = 0.5  # is absent, though the sources have something after its label
_MOST_ODDS = 1000.0
_DROPPED_RIGHTLY = 0.85  # the other values that lack support are given, but were written wrongly


class Signals(NamedTuple):
    absent: float = 0.0
    absence_log_odds: float = 0.0
    absent_but_named: float = 0.0
    absent_among_absent: float = 0.0
    written: float = 0.0
    value_log_odds: float = 0.0
    no_evidence_of_its_own: float = 0.0
    not_the_quote_it_should_be: float = 0.0
    probed: float = 0.0
    reversed_absence_log_odds: float = 0.0
    claim: float = 0.0
    claim_to_unused_text: float = 0.0


#: Fitted on SmolLM3 3B, by `python -m scripts.benchmarks trust --split tune`. A trial answer has no probes.
WEIGHTS = Signals(2.61, 0.34, -2.47, -2.11, -0.24, 0.68, -1.19, -2.82)
PROBED_WEIGHTS = Signals(
    4.04, 0.07, -3.17, -3.09, reversed_absence_log_odds=0.36, claim=-1.37, claim_to_unused_text=-0.84
)


def of_absence(readings: Sequence[Chances], *, is_named: bool, absent_share: float) -> Signals:
    """`absent_share` is that of the fields of its object, itself included."""
    return Signals(1, log_odds(fmean(each.absence for each in readings)), is_named, absent_share)


def probed(signals: Signals, reversed_absence: float | None, claim: float, claim_to_unused_text: float) -> Signals:
    """An absent field's signals, with what its branches showed. A tool's arguments are not read in reverse."""
    again = signals.absence_log_odds if reversed_absence is None else log_odds(reversed_absence)
    return signals._replace(
        probed=1, reversed_absence_log_odds=again, claim=claim, claim_to_unused_text=claim_to_unused_text
    )


def of_value(readings: Sequence[Chances], *, lacks_own_evidence: bool, is_unquoted: bool) -> Signals:
    chance = fmean(each.value * (1 - each.absence) for each in readings)
    return Signals(0, 0, 0, 0, 1, log_odds(chance), lacks_own_evidence, is_unquoted)


def confidence(signals: Signals) -> float:
    weights = PROBED_WEIGHTS if signals.probed else WEIGHTS
    return 1 / (1 + math.exp(-sum(weight * each for weight, each in zip(weights, signals, strict=True))))


def confidence_of_dropping(confidence: float) -> float:
    """That a field is absent, given the confidence of the value that was dropped from it."""
    return _DROPPED_RIGHTLY * (1 - confidence)


def log_odds(chance: float) -> float:
    return math.log((chance + 1 / _MOST_ODDS) / (1 - chance + 1 / _MOST_ODDS))
