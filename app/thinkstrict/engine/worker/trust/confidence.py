"""Joins what is known of a field into the chance that it is right, by logistic regression."""

import math
from typing import NamedTuple

from thinkstrict.engine.worker.trust.trace import Chances

#: A grounded field with less confidence than this is left absent, where it may be.
SUPPORTED = 0.4
_MOST_ODDS = 1000.0
_OVERRULED = 0.02


class Facts(NamedTuple):
    readings: list[Chances]  # as the answer was written and then, after a thought, as it was read again
    is_absent: bool
    is_quote: bool
    is_found: bool
    is_findable: bool
    is_shared: bool  # another field has the same evidence


class Signals(NamedTuple):
    absent: float = 0.0
    written: float = 0.0
    log_odds: float = 0.0
    unfound: float = 0.0
    unfound_quote: float = 0.0
    shared: float = 0.0


WEIGHTS = Signals(absent=0.8, written=0.5, log_odds=0.5, unfound=-2.0, unfound_quote=-3.5, shared=-1.0)


def signals(facts: Facts) -> Signals:
    chances = [each.absence if facts.is_absent else each.value * (1 - each.absence) for each in facts.readings]
    log_odds = _log_odds(min(chances))
    if facts.is_absent:
        return Signals(absent=1, log_odds=log_odds)
    unfound = facts.is_findable and not facts.is_found
    return Signals(0, 1, log_odds, unfound, unfound and facts.is_quote, facts.is_shared)


def confidence(signals: Signals, *, is_overruled: bool) -> float:
    score = sum(weight * each for weight, each in zip(WEIGHTS, signals, strict=True))
    return min(1 / (1 + math.exp(-score)), _OVERRULED if is_overruled else 1.0)


def confidence_of_dropping(confidence: float) -> float:
    return 1 - confidence


def _log_odds(chance: float) -> float:
    return math.log((chance + 1 / _MOST_ODDS) / (1 - chance + 1 / _MOST_ODDS))
