"""The model's own probabilities, before bias, grammar and temperature."""

from collections.abc import Callable

import numpy as np

from thinkstrict.engine.protocol.events import Logprob
from thinkstrict.engine.worker.decoding.sampling import likeliest
from thinkstrict.engine.worker.tokens import Logits

Report = Callable[[int], Logprob] | None

_FLOOR = -9999.0  # JSON has no infinity


def reporter(logits: Logits, alternatives: int, pieces: list[bytes]) -> Callable[[int], Logprob]:
    """Reads the logits now, since sampling changes them, and reports on whichever token is then chosen."""
    shifted = logits - logits.max()
    logprobs = np.maximum(shifted - np.log(np.exp(shifted).sum()), _FLOOR)
    top = likeliest(logprobs, alternatives) if alternatives else ()
    others = tuple(Logprob(pieces[token], float(logprobs[token])) for token in top)
    return lambda token: Logprob(pieces[token], float(logprobs[token]), others)
