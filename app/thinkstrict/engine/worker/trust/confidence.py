"""Joins what is known of a field into the chance that it is right, by logistic regression."""

import math
from statistics import fmean
from typing import NamedTuple

from thinkstrict.engine.worker.trust.trace import Chances

#: A grounded field with less confidence than this is left absent, where it may be.
SUPPORTED = 0.1
_MOST_ODDS = 1000.0
_OVERRULED = 0.02
_UNQUOTED = 0.35  # at most, however sure the model is of a free string that the sources lack
_DROPPED_RIGHTLY = 0.85  # the other values that lack support are given, but were written wrongly


class Facts(NamedTuple):
    readings: list[Chances]  # as the answer was written and then, after a thought, as it was read again
    is_absent: bool
    is_quote: bool
    is_found: bool
    is_findable: bool
    is_shared: bool  # another field has the same evidence
    is_named: bool  # the sources have a word of its key
    absent_share: float  # of the fields of its object, itself included


class Signals(NamedTuple):
    absent: float = 0.0
    absence_log_odds: float = 0.0
    absent_but_named: float = 0.0
    absent_among_absent: float = 0.0
    written: float = 0.0
    value_log_odds: float = 0.0
    no_evidence_of_its_own: float = 0.0
    not_the_quote_it_should_be: float = 0.0


#: Fitted on SmolLM3 3B, by `python -m scripts.benchmarks trust --split tune`.
WEIGHTS = Signals(2.61, 0.34, -2.47, -2.11, -0.24, 0.68, -1.19, -2.82)


def signals(facts: Facts) -> Signals:
    if facts.is_absent:
        absence = fmean(each.absence for each in facts.readings)
        return Signals(1, _log_odds(absence), facts.is_named, facts.absent_share)
    chance = fmean(each.value * (1 - each.absence) for each in facts.readings)
    is_unfound = facts.is_findable and not facts.is_found
    return Signals(0, 0, 0, 0, 1, _log_odds(chance), is_unfound or facts.is_shared, is_unfound and facts.is_quote)


def confidence(signals: Signals, *, is_overruled: bool) -> float:
    score = sum(weight * each for weight, each in zip(WEIGHTS, signals, strict=True))
    most = _OVERRULED if is_overruled else _UNQUOTED if signals.not_the_quote_it_should_be else 1.0
    return min(1 / (1 + math.exp(-score)), most)


def confidence_of_dropping(confidence: float) -> float:
    """That a field is absent, given the confidence of the value that was dropped from it."""
    return _DROPPED_RIGHTLY * (1 - confidence)


def _log_odds(chance: float) -> float:
    return math.log((chance + 1 / _MOST_ODDS) / (1 - chance + 1 / _MOST_ODDS))
