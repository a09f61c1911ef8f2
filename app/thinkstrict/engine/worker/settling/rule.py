"""Decides whether an answer has settled, by its fields' confidence."""

from thinkstrict.engine.worker.trust.review import Appraisal

_SETTLED = 0.85


def sureness(trial: Appraisal) -> float:
    """The share of the fields that are expected to be right."""
    chances = [each.confidence for each in trial.fields]
    return trial.lead * (sum(chances) / len(chances) if chances else 1.0)


def has_settled(trial: Appraisal) -> bool:
    return sureness(trial) >= _SETTLED


def unsettled_fields(answer: Appraisal) -> set[str]:
    return {each.pointer for each in answer.fields if each.confidence < _SETTLED}
