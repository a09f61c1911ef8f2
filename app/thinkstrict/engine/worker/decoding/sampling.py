"""Draws a token with the distribution that masking would give, while checking only the likeliest candidates."""

import hashlib
import math
from bisect import bisect_left, bisect_right
from itertools import accumulate
from typing import Protocol

import numpy as np

from thinkstrict.engine.protocol.job import Sampling
from thinkstrict.engine.worker.tokens import Logits, Mask, Tokens

#: Checking stops once all unchecked tokens together weigh less than this share of the legal ones.
NEGLIGIBLE = 1e-4
_FIRST_WIDTH = 48
_HEAD, _SAMPLE = 512, 1024
_ENOUGH = 32  # legal points of the sample, or as much weight
_SHIFT = 1_000_003  # makes the sample's offset from the low digits of the draw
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


def is_greedy(sampling: Sampling) -> bool:
    return sampling.temperature < _GREEDY_BELOW or sampling.top_k == 1


def draw(logits: Logits, sampling: Sampling, luck: float, token_filter: TokenFilter | None) -> int | None:
    """A legal token, or None if there is none. Banned tokens have a logit of minus infinity."""
    if is_greedy(sampling):
        best = int(logits.argmax())
        if logits[best] > -np.inf and (token_filter is None or token_filter.allows(best)):
            return best
        tokens = likeliest_legal(logits, 1, 1.0, token_filter)
        return int(tokens[0]) if len(tokens) else None

    wanted = sampling.top_k or len(logits)
    if wanted > _HEAD and (drawn := _draw_from_many(logits, sampling, luck, token_filter)) is not None:
        return drawn
    tokens = likeliest_legal(logits, wanted, sampling.temperature, token_filter)
    if not len(tokens):
        return None
    if len(tokens) > _FIRST_WIDTH:
        weights = np.exp((logits[tokens] - logits[tokens[0]]) / sampling.temperature)
        return _draw_among(tokens, weights, weights, sampling, luck)
    # In plain Python: a pass leaves the processor's caches cold, and each kind of numpy call then costs 20 µs.
    values = logits[tokens].tolist()
    each = [math.exp((value - values[0]) / sampling.temperature) for value in values]
    totals = list(accumulate(weight for weight in each if weight >= sampling.min_p))
    last = min(bisect_left(totals, sampling.top_p * sum(each)), len(totals) - 1)
    return int(tokens[bisect_right(totals, luck * totals[last], hi=last)])


def _draw_from_many(logits: Logits, sampling: Sampling, luck: float, token_filter: TokenFilter | None) -> int | None:
    """With no top-k, checks the likeliest tokens, and a systematic sample that stands for all the rest.

    Checking and sorting a whole vocabulary takes over 100 ms. Returns None if too little of the sample is legal to
    estimate by, which is when the grammar allows few tokens, and checking all of those is quick.
    """
    head = likeliest(logits, _HEAD)
    if len(head) < _HEAD:
        return None
    weights = np.exp((logits - logits[head[0]]) / np.float32(sampling.temperature))
    head_weights, weights[head] = weights[head], 0
    totals = weights.cumsum(dtype=np.float64)
    share = totals[-1] / _SAMPLE
    points = (np.arange(_SAMPLE) + luck * _SHIFT % 1) * share
    tail, counts = np.unique(
        np.searchsorted(totals, points, side="right").clip(max=len(logits) - 1), return_counts=True
    )
    order = (-logits[tail]).argsort(kind="stable")
    tokens = np.concatenate([head, tail[order]])
    own = np.concatenate([head_weights, weights[tail[order]]])
    masses = np.concatenate([head_weights, counts[order] * share])
    legal = (own > 0) & (True if token_filter is None else token_filter.allowed(tokens))
    if masses[legal].sum() <= _ENOUGH * share:
        return None
    tokens, own, masses = tokens[legal], own[legal], masses[legal]
    # A sampled token stands for `mass / own weight` tokens of its rank.
    within = int(np.count_nonzero((masses / own).cumsum() <= (sampling.top_k or math.inf)))
    return _draw_among(tokens[: within or 1], own[: within or 1], masses[: within or 1], sampling, luck)


def _draw_among(tokens: Tokens, weights: Logits, masses: Logits, sampling: Sampling, luck: float) -> int:
    """Applies top-p and min-p to tokens that are sorted, likeliest first, and draws one."""
    totals = masses.cumsum(dtype=np.float64)
    kept = int(np.count_nonzero(weights >= sampling.min_p * weights[0]))
    last = min(int(np.searchsorted(totals, sampling.top_p * totals[-1])), kept - 1)
    return int(tokens[np.searchsorted(totals[:last], luck * totals[last], side="right")])


def keep_only(logits: Logits, tokens: Tokens) -> None:
    kept = logits[tokens]
    logits[:] = -np.inf
    logits[tokens] = kept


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


def likeliest_legal(logits: Logits, wanted: int, temperature: float, token_filter: TokenFilter | None) -> Tokens:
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
