"""One job's trial answers: when the next is due, when one is given up, and whether it is the reply."""

from dataclasses import replace

from thinkstrict.engine.protocol.events import Trial
from thinkstrict.engine.worker.decoding.constrained import ConstrainedAnswer
from thinkstrict.engine.worker.settling import rule
from thinkstrict.trust.verdict import Appraisal, Verdict

_UNSETTLED = "the thought was cut before its answer had settled, so the answer may be a guess"
_UNSETTLED_CONFIDENCE = 0.3
_SENTENCE_ENDS = tuple(each.encode() for each in ".?!")
_BREAKS = tuple(each.encode() for each in "\n。？！")
_FIXED_COST = 3
_DRAFTED_COST = 0.25  # of a token that the last trial's draft carries
_LEAST_LONG = 32  # tokens beyond the last trial's
_MOST_GUESSES, _TOKENS_PER_GUESS = 4, 12


def cost_of(tokens: int, *, is_drafted: bool) -> float:
    """A trial's cost is counted in tokens of thought, and not in seconds, so that a seed gives the same reply."""
    return _FIXED_COST + tokens * (_DRAFTED_COST if is_drafted else 1.0)


class Trials:
    def __init__(self, thought_limit: int, *, drafts: bool) -> None:
        self._limit = thought_limit
        self._cost = 0.0
        self._drafts = drafts
        self._finished: list[Appraisal] = []
        self._due = 0  # in tokens of thought
        self.count = 0
        self.draft: list[int] = []  # the last trial's tokens

    def is_due(self, thought_tokens: int, last: bytes, coming: bytes) -> bool:
        """The first is before any thought. The others wait for the end of a line or a sentence, and not of "3."."""
        if not self._due <= thought_tokens < self._limit - 2 * self._cost:
            return False
        is_break = last.endswith(_BREAKS) or (last.endswith(_SENTENCE_ENDS) and coming[:1].isspace())
        return is_break or not thought_tokens

    def is_hopeless(self, answer: ConstrainedAnswer, thought_tokens: int) -> bool:
        """A model that keeps guessing is composing text, which never settles. A long trial costs more than it saves."""
        is_long = answer.length > max(2 * (self._limit - thought_tokens), len(self.draft) + _LEAST_LONG)
        guesses = sum(step.chances[0] < 0.5 for step in answer.trace.steps) if answer.trace else 0
        return is_long or guesses > _MOST_GUESSES + answer.length / _TOKENS_PER_GUESS

    def end(self, answer: ConstrainedAnswer, trial: Appraisal | None, thought_tokens: int) -> tuple[Trial | None, bool]:
        """The event that shows a trial, if it was finished and so appraised, and whether it is to be the reply."""
        self.count += 1
        self.draft = answer.state.tokens
        sureness = rule.sureness(trial) if trial else 0.0
        self._cost = cost_of(answer.length, is_drafted=self._drafts and answer.finished)
        self._due = thought_tokens + rule.wait(self._cost, sureness)
        if not trial:
            return None, False
        self._finished.append(trial)
        return Trial(trial.text, sureness), rule.has_settled(self._finished)

    def after_cut(self, last: Appraisal, verdict: Verdict) -> Verdict:
        """For the answer to a thought that was cut. Unless it has settled, its notes and fields warn of that."""
        if rule.has_settled([*self._finished, last]):
            return verdict
        unsettled = rule.unsettled_fields(last)
        fields = tuple(
            replace(each, confidence=min(each.confidence, _UNSETTLED_CONFIDENCE)) if each.pointer in unsettled else each
            for each in verdict.fields
        )
        return verdict._replace(fields=fields, notes=(*verdict.notes, _UNSETTLED))
