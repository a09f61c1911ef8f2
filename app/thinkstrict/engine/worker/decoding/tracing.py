"""Keeps the model's probabilities at each step of an answer, from which its fields get their confidence."""

import math

from thinkstrict.engine.worker.decoding.filter import GrammarFilter
from thinkstrict.engine.worker.decoding.sampling import likeliest_legal
from thinkstrict.engine.worker.tokens import Logits
from thinkstrict.trust.chances import END, Step, Trace

_KEPT = 12  # tokens at each step


def record(trace: Trace, logits: Logits, legal: GrammarFilter, chosen: int) -> None:
    """Called before `chosen` is appended to the filter's state. Any later steps have been taken back."""
    state = legal.state
    tokens = list(dict.fromkeys([chosen, *likeliest_legal(logits, _KEPT, 1.0, legal).tolist()]))
    values = logits[tokens].tolist()
    if (top := max(values)) == -math.inf:
        return
    weights = [math.exp(each - top) for each in values]
    pieces = [END if token in state.vocabulary.ends else state.piece(token) for token in tokens]
    trace.forget_from(len(state.text) + bool(state.translation))  # a token of markup adds no text
    trace.steps.append(Step(len(state.text), pieces, [each / sum(weights) for each in weights]))
