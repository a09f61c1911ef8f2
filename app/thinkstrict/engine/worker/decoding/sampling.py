"""Draws a token with the distribution that masking would give, while checking only the likeliest candidates."""

import hashlib
import math
from bisect import bisect_left, bisect_right
from itertools import accumulate
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from thinkstrict.engine.protocol.job import Sampling

Logits = NDArray[np.float32]
Tokens = NDArray[np.intp]
Mask = NDArray[np.bool_]

#: Checking stops once all unchecked tokens together weigh less than this share of the legal ones.
NEGLIGIBLE = 1e-4
_FIRST_WIDTH = 48
_BLOCKS = 1024
_GREEDY_BELOW = 1e-4
_LOWEST = np.finfo(np.float32).min


class TokenFilter(Protocol):
    def allows(self, token: int) -> bool: ...

    def allowed(self, tokens: Tokens) -> Mask: ...

    def plausible(self) -> Mask:
        """Over the whole vocabulary: a cheap superset of the allowed tokens."""


def chance(seed: int, position: int) -> float:
    """A number in [0, 1) that depends on nothing else, so batching and drafts can't change a reply."""
    digest = hashlib.blake2b(f"{seed} {position}".encode(), digest_size=6).digest()
    return int.from_bytes(digest) / 2**48


def adjust(logits: Logits, sampling: Sampling, written: list[int]) -> None:
    """Applies bias and penalties in place."""
    for token, bias in sampling.logit_bias.items():
        logits[token] += bias
    if written and (sampling.repeat_penalty != 1 or sampling.presence_penalty or sampling.frequency_penalty):
        tokens, counts = np.unique(written, return_counts=True)
        seen = logits[tokens]
        seen = np.where(seen > 0, seen / sampling.repeat_penalty, seen * sampling.repeat_penalty)
        logits[tokens] = seen - sampling.presence_penalty - counts * sampling.frequency_penalty


def draw(logits: Logits, sampling: Sampling, luck: float, token_filter: TokenFilter | None) -> int | None:
    """A legal token, or None if there is none. Banned tokens have a logit of minus infinity."""
    if sampling.temperature < _GREEDY_BELOW or sampling.top_k == 1:
        best = int(logits.argmax())
        if logits[best] > -np.inf and (token_filter is None or token_filter.allows(best)):
            return best
        tokens = _legal(logits, 1, 1.0, token_filter)
        return int(tokens[0]) if len(tokens) else None

    tokens = _legal(logits, sampling.top_k or len(logits), sampling.temperature, token_filter)
    if not len(tokens):
        return None
    # In plain Python: a pass leaves the processor's caches cold, and each kind of numpy call then costs 20 µs.
    values = logits[tokens].tolist()
    weights = [math.exp((value - values[0]) / sampling.temperature) for value in values]
    totals = list(accumulate(weight for weight in weights if weight >= sampling.min_p))
    last = min(bisect_left(totals, sampling.top_p * sum(weights)), len(totals) - 1)
    return int(tokens[bisect_right(totals, luck * totals[last], hi=last)])


def likeliest(logits: Logits, count: int) -> Tokens:
    """The indices of up to `count` finite logits, highest first."""
    floor = _LOWEST
    if count <= _BLOCKS // 2 and len(logits) >= 2 * _BLOCKS:
        # The highest `count` are all at or above the count-th highest of the blocks' maxima: ten times quicker.
        maxima = logits[: len(logits) - len(logits) % _BLOCKS].reshape(-1, _BLOCKS).max(axis=0)
        maxima.sort()
        floor = max(floor, maxima[-count])
    elif count < len(logits):
        floor = max(floor, np.partition(logits, -count)[-count])
    (found,) = (logits >= floor).nonzero()
    return found[(-logits[found]).argsort(kind="stable")[:count]]


def _legal(logits: Logits, wanted: int, temperature: float, token_filter: TokenFilter | None) -> Tokens:
    """The likeliest legal tokens, best first: `wanted` of them, or all but a negligible weight."""
    width = max(_FIRST_WIDTH, wanted) if wanted < _BLOCKS else _FIRST_WIDTH
    checked = likeliest(logits, width)
    legal = checked if token_filter is None else checked[token_filter.allowed(checked)]
    if len(legal) >= wanted or len(checked) < width:
        return legal[:wanted]
    # No unchecked token weighs more than the last checked one.
    if len(legal) and float(logits[checked[-1]] - logits[legal[0]]) / temperature < math.log(NEGLIGIBLE / len(logits)):
        return legal

    unchecked = logits > -np.inf
    unchecked[checked] = False
    pool = np.flatnonzero(unchecked if token_filter is None else unchecked & token_filter.plausible())
    while len(pool) and len(legal) < wanted:
        rest = logits[pool]
        if len(legal):
            best = logits[legal[0]]
            weight = np.exp((logits[legal] - best) / temperature).sum()
            if np.exp((rest - best) / temperature).sum() <= NEGLIGIBLE * weight:
                break
        width *= 4
        places = likeliest(rest, width)
        checked, pool = pool[places], np.delete(pool, places)
        legal = np.concatenate([legal, checked if token_filter is None else checked[token_filter.allowed(checked)]])
    return legal[:wanted]
