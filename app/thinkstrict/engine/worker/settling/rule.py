"""Decides whether an answer has settled, by its fields' confidence and by how it changes between trials.

The numbers were chosen on SmolLM3's traces, with `python -m scripts.benchmarks settle --tune`.
"""

from thinkstrict.trust.confidence import Signals
from thinkstrict.trust.fields import Field
from thinkstrict.trust.verdict import Appraisal

_SURE = 0.94  # a model is often 99% sure of a sum that it goes on to correct
_LIKELY = 0.5
# An answer of many fields is mostly copied, and a thought spoils as many of those as it mends. So each field after the
# first lowers the mean confidence that is needed.
_LEEWAY_PER_FIELD, _LEAST_MEAN = 0.1, 0.6
_STEADY_TRIALS = 3  # two that agree are no evidence, since early guesses repeat
_SOONEST, _LATEST = 6, 24  # tokens of thought before the next trial, for each that a trial costs


def sureness(trial: Appraisal) -> float:
    """The share of the fields that are expected to be right."""
    chances = [each.confidence for each in trial.fields]
    return trial.lead * (sum(chances) / len(chances) if chances else 1.0)


def has_settled(trials: list[Appraisal]) -> bool:
    """`trials` are the finished ones so far. The last is sure by itself, or is a likely answer that keeps coming."""
    last, recent = trials[-1], trials[-_STEADY_TRIALS:]
    steady = [each for each in recent if each.text == last.text and sureness(each) >= _LIKELY]
    bar = _LIKELY if len(steady) == _STEADY_TRIALS else _SURE
    mean = min(bar, max(_LEAST_MEAN, _SURE - _LEEWAY_PER_FIELD * (len(last.fields) - 1)))
    # A value that has to be worked out is what a thought is for, so other fields can't make up for doubt in it.
    worked_out = filter(_is_worked_out, last.fields)
    has_each = all(each.confidence >= (bar if each.pointer in last.figures else _LIKELY) for each in worked_out)
    return has_each and sureness(last) >= mean and last.lead >= bar


def wait(cost: float, sureness: float) -> int:
    """Tokens of thought until the next trial. An answer that is still a guess is seldom about to settle."""
    return round(cost * (_LATEST + (_SOONEST - _LATEST) * sureness))


def unsettled_fields(answer: Appraisal) -> set[str]:
    return {each.pointer for each in answer.fields if each.confidence < _SURE}


def _is_worked_out(field: Field) -> bool:
    """Whether it has a value that is neither in the messages nor meant to be a quote from them."""
    signals = Signals(*field.signals)
    return bool(signals.written) and not (field.evidence or signals.not_the_quote_it_should_be)
